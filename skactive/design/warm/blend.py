"""Weigh the past's belief against a model that knows only the new results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from skactive.design.warm.process import DISAGREEMENT, WarmProcess
from skactive.inputs import Floats
from skactive.models.gp.latent import LatentProcess
from skactive.models.gp.warping import Warp
from skactive.models.posterior import Posterior

_NEGLIGIBLE_SHARE = 0.05
# Hyperparameters fitted to the results flatter their density by about this much, in nats.
_FLATTERY_PER_RUN, _MOST_FLATTERY = 1.0, 10.0
_RUNS_TO_HALF_SHARE = 40


@dataclass(frozen=True)
class Blend:
    """A mixture of two beliefs about the standardised response, as one Gaussian.

    Parameters
    ----------
    warm : WarmProcess
    cold : callable or None
        The posterior, at runs in unit form, of a model of the new results alone.
    cold_share : float
    warp : Warp
        The map from results to ``targets``.
    unit, targets : ndarray
        The runs that have a result.
    """

    warm: WarmProcess
    cold: Callable[[Floats], Posterior] | None
    cold_share: float
    warp: Warp
    unit: Floats
    targets: Floats

    @property
    def trust(self) -> float:
        """The probability that the campaign follows the past."""
        return (1 - self.cold_share) * self.warm.trust

    def posterior(self, unit: Floats) -> Posterior:
        """The joint belief at runs in unit form."""
        if self.cold is None or self.cold_share < _NEGLIGIBLE_SHARE:
            return self.warm.posterior(unit)
        if self.cold_share > 1 - _NEGLIGIBLE_SHARE:
            return self.cold(unit)
        return mix(self.warm.posterior(unit), self.cold(unit), self.cold_share)


def share_by_evidence(warm: WarmProcess, cold: LatentProcess) -> float:
    """The probability that the library's own process explains the results better."""
    white, n = cold.whitener @ cold.targets, len(cold.targets)
    fit = np.log(cold.whitener.diagonal()).sum() - (white @ white + n * np.log(2 * np.pi)) / 2
    return float(expit(fit - min(_FLATTERY_PER_RUN * n, _MOST_FLATTERY) - warm.log_evidence))


def share_by_count(warm: WarmProcess, n: int) -> float:
    """The share of a model with no likelihood: it grows with the results and with distrust."""
    return n / (n + _RUNS_TO_HALF_SHARE * max(warm.trust, 0.25))


def standardised(posterior: Posterior, centre: float, spread: float) -> Posterior:
    """The belief about ``(response - centre) / spread``."""
    return replace(
        posterior,
        mean=(posterior.mean - centre) / spread,
        variance=posterior.variance / spread**2,
        noise=posterior.noise / spread**2,
        scale=_scale(posterior) / spread,
    )


def mix(first: Posterior, second: Posterior, share: float) -> Posterior:
    """Merge two beliefs about the same rows; ``share`` is the weight of the second."""
    gap = second.mean - first.mean
    rivalry = gap * np.sqrt(DISAGREEMENT * share * (1 - share))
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
