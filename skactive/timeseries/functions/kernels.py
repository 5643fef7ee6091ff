"""Pooled responses of dilated kernels.

After Rocket (Dempster, Petitjean and Webb, 2020) and Hydra (Dempster, Schmidt and Webb, 2023), but
with nothing fitted. The standardised series, padded with zeros, meets 64 fixed random kernels of
nine points at each of six scales. The dilation grows geometrically with the scale, from one to
where a kernel spans the whole series. Kernels compete in groups of eight.
"""

from functools import cache

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, compiled, shared
from skactive.timeseries.function import feature, grid

_SCALES, _GROUPS, _RIVALS, _POINTS = 6, 8, 8, 9
_ALL = grid(scale=range(_SCALES), kernel=range(_GROUPS * _RIVALS))
_HALF = grid(scale=range(_SCALES), kernel=range(_GROUPS * _RIVALS // 2))


@cache
def kernel_weights(of_diff: bool) -> Array:
    """Draw (scale, group, rival, tap) weights that sum to zero, and drop the implied centre."""
    # Unlike a Generator's, this stream is the same in every version of NumPy.
    weights = np.random.RandomState(of_diff).normal(size=(_SCALES, _GROUPS, _RIVALS, _POINTS))
    weights -= weights.mean(axis=-1, keepdims=True)
    weights /= np.abs(weights).sum(axis=-1, keepdims=True)
    return np.delete(weights, _POINTS // 2, axis=-1).astype(np.float32)


@shared
def _pooled(x: SeriesBatch, of_diff: bool) -> dict[str, Array]:
    """Give a table of (series, scale, kernel) for each way of pooling."""
    x = x.diff if of_diff else x
    dilations = x.dilations(_POINTS, np.linspace(0, 1, _SCALES))
    weights = kernel_weights(of_diff).transpose(0, 3, 2, 1).reshape(_SCALES, -1)
    sums = compiled("sliding").pool_kernels(x.standardised.values, x.lengths, dilations, weights)
    sums = sums.reshape(len(sums), _SCALES, -1, _RIVALS, _GROUPS).transpose(2, 0, 1, 4, 3)
    peak, wins, strength, positive, mass, moment = sums.reshape(*sums.shape[:3], -1)
    n = np.where(x.lengths > 0, x.lengths, np.nan)[..., None]
    return {
        "wins": wins / n,
        "strength": np.sqrt(strength / n),
        "positive": positive / n,
        "peak": peak + 0 * n,
        "position": np.where(mass > 0, moment / mass + 0.5, n / 2) / n,
    }


@feature(_ALL, cost=90, vectorised=True, shares="kernels", family="kernels")
def kernel_wins(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """Share of the points where a kernel has its group's lowest response, below zero."""
    return _pooled(x, False)["wins"][:, scale, kernel]


@feature(_ALL, cost=90, vectorised=True, shares="kernels", family="kernels")
def kernel_strength(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """Root of the mean size of a kernel's response, counted where it is its group's highest."""
    return _pooled(x, False)["strength"][:, scale, kernel]


@feature(_ALL, cost=90, vectorised=True, shares="kernels", family="kernels")
def kernel_positive(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """Share of the points where a kernel's response is positive."""
    return _pooled(x, False)["positive"][:, scale, kernel]


@feature(_HALF, cost=90, vectorised=True, shares="kernels", family="kernels")
def kernel_peak(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """A kernel's highest response, or zero."""
    return _pooled(x, False)["peak"][:, scale, kernel]


@feature(_HALF, cost=90, vectorised=True, shares="kernels", family="kernels")
def kernel_position(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """Centre of a kernel's squared positive response, as a share of the length."""
    return _pooled(x, False)["position"][:, scale, kernel]


@feature(_ALL, cost=90, vectorised=True, shares="diff_kernels", family="diff_kernels")
def kernel_diff_wins(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """`kernel_wins` of the first differences."""
    return _pooled(x, True)["wins"][:, scale, kernel]


@feature(_ALL, cost=90, vectorised=True, shares="diff_kernels", family="diff_kernels")
def kernel_diff_strength(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """`kernel_strength` of the first differences."""
    return _pooled(x, True)["strength"][:, scale, kernel]


@feature(_ALL, cost=90, vectorised=True, shares="diff_kernels", family="diff_kernels")
def kernel_diff_positive(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """`kernel_positive` of the first differences."""
    return _pooled(x, True)["positive"][:, scale, kernel]


@feature(_HALF, cost=90, vectorised=True, shares="diff_kernels", family="diff_kernels")
def kernel_diff_peak(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """`kernel_peak` of the first differences."""
    return _pooled(x, True)["peak"][:, scale, kernel]


@feature(_HALF, cost=90, vectorised=True, shares="diff_kernels", family="diff_kernels")
def kernel_diff_position(x: SeriesBatch, scale: Array, kernel: Array) -> Array:
    """`kernel_position` of the first differences."""
    return _pooled(x, True)["position"][:, scale, kernel]
