"""Pooled responses of dilated kernels.

After Rocket (Dempster, Petitjean and Webb, 2020) and Hydra (Dempster, Schmidt and Webb, 2023), but
with nothing fitted. The standardised series, padded with zeros, meets 64 fixed random kernels of
nine points at each of six scales. The dilation grows geometrically with the scale, from one to
where a kernel spans the whole series. Kernels compete in groups of eight.
"""

from functools import cache

import numpy as np

from skactive.timeseries.batch import Array, Batch, compiled, shared
from skactive.timeseries.function import feature, grid

_SCALES, _GROUPS, _RIVALS, _POINTS = 6, 8, 8, 9
_ALL = grid(scale=range(_SCALES), kernel=range(_GROUPS * _RIVALS))
_HALF = grid(scale=range(_SCALES), kernel=range(_GROUPS * _RIVALS // 2))
_WINS, _STRENGTH, _POSITIVE, _PEAK, _POSITION = range(5)


@cache
def kernel_weights(of_diff: bool) -> Array:
    """Draw kernels whose weights sum to zero, and leave out the centre that this implies."""
    # Unlike a Generator's, this stream is the same in every version of NumPy.
    weights = np.random.RandomState(of_diff).normal(size=(_SCALES, _GROUPS, _RIVALS, _POINTS))
    weights -= weights.mean(axis=-1, keepdims=True)
    weights /= np.abs(weights).sum(axis=-1, keepdims=True)
    return np.ascontiguousarray(np.delete(weights, _POINTS // 2, axis=-1), dtype=np.float32)


@shared
def _pooled(x: Batch, of_diff: bool) -> Array:
    """Give a table of (series, scale, kernel, way of pooling)."""
    x = x.diff if of_diff else x
    widest = np.maximum((x.lengths - 1) / (_POINTS - 1), 1)
    # The margin keeps a whole power from rounding down on some processors.
    dilations = (widest ** np.linspace(0, 1, _SCALES) + 1e-9).astype(np.intp)
    z, weights = x.standardised.values, kernel_weights(of_diff)
    pooled: Array = compiled().pool_kernels(z, x.lengths, dilations, weights)
    pooled[x.lengths[:, 0] == 0] = np.nan
    return pooled.reshape(len(z), _SCALES, _GROUPS * _RIVALS, -1)


@feature(_ALL, cost=280, vectorised=True)
def kernel_wins(x: Batch, scale: Array, kernel: Array) -> Array:
    """Share of the points where a kernel has its group's lowest response, below zero."""
    return _pooled(x, False)[:, scale, kernel, _WINS]


@feature(_ALL, cost=280, vectorised=True)
def kernel_strength(x: Batch, scale: Array, kernel: Array) -> Array:
    """Root of the mean size of a kernel's response, counted where it is its group's highest."""
    return _pooled(x, False)[:, scale, kernel, _STRENGTH]


@feature(_ALL, cost=280, vectorised=True)
def kernel_positive(x: Batch, scale: Array, kernel: Array) -> Array:
    """Share of the points where a kernel's response is positive."""
    return _pooled(x, False)[:, scale, kernel, _POSITIVE]


@feature(_HALF, cost=290, vectorised=True)
def kernel_peak(x: Batch, scale: Array, kernel: Array) -> Array:
    """A kernel's highest response, or zero."""
    return _pooled(x, False)[:, scale, kernel, _PEAK]


@feature(_HALF, cost=280, vectorised=True)
def kernel_position(x: Batch, scale: Array, kernel: Array) -> Array:
    """Centre of a kernel's squared positive response, as a share of the length."""
    return _pooled(x, False)[:, scale, kernel, _POSITION]


@feature(_ALL, cost=290, vectorised=True)
def kernel_diff_wins(x: Batch, scale: Array, kernel: Array) -> Array:
    """`kernel_wins` of the first differences."""
    return _pooled(x, True)[:, scale, kernel, _WINS]


@feature(_ALL, cost=290, vectorised=True)
def kernel_diff_strength(x: Batch, scale: Array, kernel: Array) -> Array:
    """`kernel_strength` of the first differences."""
    return _pooled(x, True)[:, scale, kernel, _STRENGTH]


@feature(_ALL, cost=290, vectorised=True)
def kernel_diff_positive(x: Batch, scale: Array, kernel: Array) -> Array:
    """`kernel_positive` of the first differences."""
    return _pooled(x, True)[:, scale, kernel, _POSITIVE]


@feature(_HALF, cost=280, vectorised=True)
def kernel_diff_peak(x: Batch, scale: Array, kernel: Array) -> Array:
    """`kernel_peak` of the first differences."""
    return _pooled(x, True)[:, scale, kernel, _PEAK]


@feature(_HALF, cost=280, vectorised=True)
def kernel_diff_position(x: Batch, scale: Array, kernel: Array) -> Array:
    """`kernel_position` of the first differences."""
    return _pooled(x, True)[:, scale, kernel, _POSITION]
