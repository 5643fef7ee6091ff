"""The integral of prior times likelihood, by importance sampling from Laplace fits.

Each of n imagined results has its own integral, taken over the ``free`` parameters. Arrays are
(n, starts or draws, d).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from skactive.inputs import Bools, Floats, Rng
from skactive.linalg import safe_cholesky
from skactive.models.inference.likelihoods import Gaussian, Predictive
from skactive.models.inference.normals import (
    Normal,
    assign_components,
    log_sum_exp,
    standard_log_density,
)
from skactive.models.inference.particles import ParticlePosterior, Results, with_free

_STEP = 1e-6
_MOST_ITERATIONS = 20
_WIDENING = 2.0
#: The shares of draws from widened fits, and from the posterior before the imagined results.
_WIDE_SHARE, _BROAD_SHARE = 3 / 16, 1 / 16


@dataclass(frozen=True)
class Bracket:
    """Two estimates for each imagined result, on average below and above the truth."""

    low: Floats
    high: Floats

    @classmethod
    def exact(cls, values: Floats) -> "Bracket":
        """A bracket without width."""
        return cls(values, values)

    def __sub__(self, other: "Bracket") -> "Bracket":
        return Bracket(self.low - other.high, self.high - other.low)


def bracket(log_sum: Floats, count: int, log_own: Floats) -> Bracket:
    """Average importance weights without and with that of the draw that produced the result.

    The log of the first is too low on average and that of the second too high, provided the
    proposal knew nothing of that draw.
    """
    return Bracket(log_sum - np.log(count), np.logaddexp(log_sum, log_own) - np.log(count + 1))


def nudged(z: Floats, free: Bools) -> Floats:
    """Scores, then copies with each free one raised a little, along a new first axis."""
    nudges = np.vstack([np.zeros(len(free)), _STEP * np.eye(len(free))[free]])
    return z + nudges.reshape(len(nudges), *[1] * (z.ndim - 1), -1)


def sensitivities(
    outcomes: Predictive, steps: Floats | float, y: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Turn predictions at ``nudged`` parameters into rows J (..., rows, free) and residuals r.

    The Fisher information is J'J, and the gradient of the log likelihood of ``y`` is J'r. A
    measurement has a second row if its noise depends on the parameters.
    """
    mean, scale = outcomes.mean, outcomes.scale
    with np.errstate(all="ignore"):
        sd = np.sqrt(outcomes.variance[:, :1])
        rows, residuals = (mean[:, 1:] - mean[:, :1]) / (sd * steps), (y - mean[:, :1]) / sd
        if isinstance(outcomes, Gaussian) and scale.shape[1] > 1:
            widening = np.sqrt(2) * (scale[:, 1:] - scale[:, :1]) / (sd * steps)
            rows = np.stack([rows, widening], axis=1).reshape(-1, *rows.shape[1:])
            residuals = np.stack([residuals, (residuals**2 - 1) / np.sqrt(2)], axis=1)
    rows, residuals = (np.where(np.abs(part) < 1e100, part, 0.0) for part in (rows, residuals))
    residuals = residuals.reshape(len(rows), *mean.shape[2:])
    return np.moveaxis(rows, (0, 1), (-2, -1)), np.moveaxis(residuals, 0, -1)


def log_integral(
    posterior: ParticlePosterior,
    more: Sequence[Results],
    own: Floats,
    free: Bools,
    starts: Floats,
    n_draws: int,
    rng: Rng,
) -> Bracket:
    """Integrate over the free parameters, holding the rest at those of ``own`` (n, d)."""
    anchor, size = own[:, None], len(own)
    modes, roots, heights = _fit(posterior, more, with_free(anchor, free, starts[..., free]), free)
    volumes = np.log(np.diagonal(roots, axis1=-2, axis2=-1)).sum(axis=-1)
    # A poor fit can misjudge the mass of its mode, so the weights are flattened.
    weights = softmax(np.maximum(heights - volumes, -1e300) / 2, axis=1)
    broad = posterior.overall
    if not free.all():
        broad = broad.given(~free, own[:, ~free])

    n_wide, n_broad = int(_WIDE_SHARE * n_draws), int(_BROAD_SHARE * n_draws)
    normals = rng.standard_normal((size, n_draws, free.sum()))
    normals[:, :n_wide] *= _WIDENING
    chosen = assign_components(weights, (size, n_draws), rng)
    draws, spreads = np.empty_like(normals), np.linalg.inv(roots)
    for start in range(modes.shape[1]):
        from_start = modes[:, start, None] + normals @ spreads[:, start]
        np.copyto(draws, from_start, where=(chosen == start)[..., None])
    draws[:, -n_broad:] = broad.colour(normals[:, -n_broad:])

    points = np.concatenate([draws, anchor[..., free]], axis=1)
    proposal = np.log(_BROAD_SHARE) + broad.log_density(points)
    for start in range(modes.shape[1]):
        whitened = (points - modes[:, start, None]) @ roots[:, start]
        level = (np.log(weights[:, start] + 1e-300) + volumes[:, start])[:, None]
        proposal = np.logaddexp(proposal, level + _log_fit_density(whitened))
    log_weights = posterior.log_density(with_free(anchor, free, points), more) - proposal
    return bracket(log_sum_exp(log_weights[:, :-1]), n_draws, log_weights[:, -1])


def _log_fit_density(whitened: Floats) -> Floats:
    wide = standard_log_density(whitened / _WIDENING) - whitened.shape[-1] * np.log(_WIDENING)
    plain = standard_log_density(whitened) + np.log(1 - _WIDE_SHARE - _BROAD_SHARE)
    return np.logaddexp(plain, wide + np.log(_WIDE_SHARE))


def _fit(
    posterior: ParticlePosterior, more: Sequence[Results], z: Floats, free: Bools
) -> tuple[Floats, Floats, Floats]:
    """Climb by Fisher scoring; return the modes, Cholesky factors of their precisions, heights."""
    height, length = posterior.log_density(z, more), np.ones(z.shape[:-1])
    for _ in range(_MOST_ITERATIONS):
        gradient, precision = _local_quadratic(posterior, more, z, free)
        root = safe_cholesky(precision)
        step = np.linalg.solve(root @ root.mT, gradient[..., None])[..., 0]
        promised = length * np.einsum("...i,...i->...", step, gradient)
        if np.mean(promised > 0.05) < 0.002:
            break
        # A step of more than a few prior standard deviations is never to be trusted.
        step *= (length / np.maximum(np.abs(step).max(axis=-1) / 3, 1.0))[..., None]
        trial = with_free(z, free, z[..., free] + step)
        reached = posterior.log_density(trial, more)
        is_better = reached > height
        z, height = np.where(is_better[..., None], trial, z), np.maximum(reached, height)
        length = np.where(is_better, np.minimum(2 * length, 1.0), length / 4)
    return z[..., free], root, height


def _local_quadratic(
    posterior: ParticlePosterior, more: Sequence[Results], z: Floats, free: Bools
) -> tuple[Floats, Floats]:
    prior: Normal = posterior.simulator.prior.whitened.overall
    inverse = np.linalg.inv(prior.root @ prior.root.T)
    gradient, precision = (prior.mean - z) @ inverse[:, free], inverse[np.ix_(free, free)]
    precision = np.broadcast_to(precision, (*z.shape[:-1], *precision.shape))
    with np.errstate(all="ignore"):
        for results in (*posterior.results, *more):
            for outcomes, y, made in results.pieces(posterior.simulator, nudged(z, free)):
                rows, residuals = sensitivities(outcomes.take(made), _STEP, y[made])
                rows = np.ascontiguousarray(rows)
                gradient = gradient + np.einsum("...ri,...r->...i", rows, residuals)
                precision = precision + rows.mT @ rows
    return gradient, precision
