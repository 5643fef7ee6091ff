"""Fractal dimension and long memory."""

from collections.abc import Sequence

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch
from skactive.timeseries.function import feature
from skactive.timeseries.functions.changes import turning_rate

_STRIDES = range(1, 9)
_WINDOWS = [4, 8, 16, 32, 64, 128, 256]


def _log_log_slope(scales: Sequence[int], sizes: list[Array]) -> Array:
    """Regress log size on log scale, over the scales at which a series has a size."""
    y = np.log(np.hstack(sizes))
    known = np.isfinite(y)
    t = np.log(scales) * known
    t = (t - t.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)) * known
    covariance = (t * np.where(known, y, 0.0)).sum(axis=1, keepdims=True)
    return covariance / (t * t).sum(axis=1, keepdims=True)


@feature(cost=4)
def higuchi_dimension(x: SeriesBatch) -> Array:
    """Two minus the log-log slope of the mean absolute change over strides 1 to 8."""
    changes = (x.shortened(np.abs(x.window(k, k) - x.window(0, k)), k) for k in _STRIDES)
    return 2 - _log_log_slope(_STRIDES, [change.sum / change.lengths for change in changes])


@feature(cost=1)
def katz_dimension(x: SeriesBatch) -> Array:
    """Katz's dimension, from the path's length and its furthest distance from the start."""
    reach = np.maximum(x.max - x.at(0), x.at(0) - x.min)
    steps = np.log(x.diff.lengths)
    denominator = steps + np.log(reach / x.diff.absolute.sum)
    return np.where(denominator > 1e-9, steps / denominator, np.nan)


@feature(cost=2)
def petrosian_dimension(x: SeriesBatch) -> Array:
    """Petrosian's dimension, from the number of turns."""
    n, turns = x.lengths, turning_rate(x) * (x.lengths - 2)
    return np.log(n) / (np.log(n) + np.log(n / (n + 0.4 * turns)))


def _fluctuation(profile: SeriesBatch, size: int) -> Array:
    """Give the root mean square left by a straight line in each whole window."""
    n_windows = profile.width // size
    windows = profile.values[:, : n_windows * size].reshape(len(profile.values), n_windows, size)
    t = np.arange(size) - (size - 1) / 2
    windows = windows - windows[..., :1]
    squares = np.vecdot(windows, windows)
    level, slope = np.vecdot(windows, np.ones(size)), np.vecdot(windows, t)
    left = squares - level**2 / size - slope**2 / (t @ t)
    residuals = SeriesBatch(left * (left > 1e-12 * squares), profile.lengths // size)
    return np.sqrt(residuals.sum / residuals.lengths / size)


@feature(cost=11)
def detrended_fluctuation(x: SeriesBatch) -> Array:
    """Exponent of detrended fluctuation analysis, on windows of 4 to 256 points."""
    profile = x.centred.cumulative
    return _log_log_slope(_WINDOWS, [_fluctuation(profile, size) for size in _WINDOWS])
