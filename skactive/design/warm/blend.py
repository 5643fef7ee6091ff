"""Weigh the past's belief against a model that knows only the new results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from skactive.design.warm.process import WarmProcess, log_slope
from skactive.inputs import Floats
from skactive.models.beliefs import RegressionBelief
from skactive.models.gp.latent import LatentProcess
from skactive.models.posterior import Posterior, rescaled
from skactive.spaces import Space

# Optimism correction, in nats by the number of results: fitted hyperparameters inflate the
# evidence.
_OPTIMISM = (0, 15), (3.0, 15.0)
_RUNS_TO_HALF_SHARE = 40
_LEAST_TRUST = 0.25


def share_by_evidence(warm: WarmProcess, cold: LatentProcess) -> float:
    """The probability that the library's own process explains the results better."""
    white, n = cold.whitener @ cold.targets, len(cold.targets)
    fit = np.log(cold.whitener.diagonal()).sum() - (white @ white + n * np.log(2 * np.pi)) / 2
    fit += log_slope(warm.scaled, cold.warp.warping) - np.interp(n, *_OPTIMISM)
    return float(expit(fit - warm.log_evidence))


def share_by_count(warm: WarmProcess) -> float:
    """The share of a model with no likelihood: it grows with the results and with distrust."""
    n = len(warm.targets)
    return n / (n + _RUNS_TO_HALF_SHARE * max(warm.trust, _LEAST_TRUST))


@dataclass(frozen=True)
class Blend:
    """The warm process mixed with the belief of a user's estimator, which has the given share."""

    warm: WarmProcess
    cold: RegressionBelief
    space: Space
    share: float

    def posterior(self, unit: Floats) -> Posterior:
        """The joint belief about the standardised response, at runs in unit form."""
        cold = self.cold.posterior(self.space.decode(unit))
        centre, spread = (float(part[0]) for part in self.warm.warp.inverse(np.zeros(1)))
        standardised = rescaled(cold, (cold.mean - centre) / spread, 1 / spread)
        return mix(self.warm.posterior(unit), standardised, self.share)


def mix(first: Posterior, second: Posterior, share: float) -> Posterior:
    """Merge two beliefs about the same rows; ``share`` is the weight of the second."""
    gap = second.mean - first.mean
    rivalry = gap * np.sqrt(share * (1 - share))
    loadings, explained, inputs, kernels = [rivalry[:, None]], [], [], []
    for part, weight in (first, 1 - share), (second, share):
        scale = (np.sqrt(weight) * _scale(part))[:, None]
        if part.loadings is not None:
            loadings.append(scale * part.loadings)
        if part.explained is not None:
            explained.append(scale * part.explained)
        if part.kernel is not None:
            inputs += [scale, part.inputs]
            kernels.append((part.kernel, 1 + part.inputs.shape[1]))
    return Posterior(
        mean=first.mean + share * gap,
        variance=(1 - share) * first.variance + share * second.variance + rivalry**2,
        noise=(1 - share) * first.noise + share * second.noise,
        loadings=np.hstack(loadings),
        explained=np.hstack(explained) if explained else None,
        kernel=partial(_sum_of_kernels, kernels) if kernels else None,
        inputs=np.hstack(inputs) if kernels else None,
    )


def _scale(posterior: Posterior) -> Floats:
    return np.ones(len(posterior)) if posterior.scale is None else posterior.scale


def _sum_of_kernels(
    kernels: list[tuple[Callable[[Floats, Floats], Floats], int]], a: Floats, b: Floats
) -> Floats:
    """Each kernel has its own block of columns: a scale for each row, then its inputs."""
    total = np.zeros((len(a), len(b)))
    for kernel, width in kernels:
        total += np.outer(a[:, 0], b[:, 0]) * kernel(a[:, 1:width], b[:, 1:width])
        a, b = a[:, width:], b[:, width:]
    return total
