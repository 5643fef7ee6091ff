"""Changes from point to point."""

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, compiled, count, shared
from skactive.timeseries.function import by_option, feature, grid

_CUTS = 0.0, 0.2, 0.4, 0.6, 0.8, 1.0
_CORRIDORS = grid(ql=_CUTS[:-1], qh=_CUTS[1:], isabs=[False, True], f_agg=["mean", "var"])


@feature(cost=1, tsfresh=True)
def mean_change(x: SeriesBatch) -> Array:
    """Mean step."""
    return (x.at(x.lengths - 1) - x.at(0)) / (x.lengths - 1)


@feature(cost=1, tsfresh=True)
def mean_abs_change(x: SeriesBatch) -> Array:
    """Mean absolute step."""
    return x.diff.absolute.sum / x.diff.lengths


@feature(cost=1, tsfresh=True)
def absolute_sum_of_changes(x: SeriesBatch) -> Array:
    """Sum of the absolute steps."""
    return x.diff.absolute.sum


@feature(cost=1, tsfresh=True)
def mean_second_derivative_central(x: SeriesBatch) -> Array:
    """Half the mean second difference."""
    return mean_change(x.diff) / 2


@feature(grid(normalize=[True, False]), cost=2, tsfresh=True)
def cid_ce(x: SeriesBatch, normalize: bool) -> Array:
    """Root of the sum of squared steps, optionally in standard deviations."""
    size = np.sqrt(x.diff.squared.sum)
    return np.where(normalize & (x.std > 0), size / x.std, size)


@feature([s for s in _CORRIDORS if s["ql"] < s["qh"]], cost=6, tsfresh=True, vectorised=True)
def change_quantiles(x: SeriesBatch, ql: Array, qh: Array, isabs: Array, f_agg: Array) -> Array:
    """Mean or variance of the steps that stay between the quantiles `ql` and `qh`."""
    corridors, corridor = np.unique(ql + 1j * qh, return_inverse=True)
    bounds = x.quantile(corridors.real), x.quantile(corridors.imag)
    moments = compiled().corridor_changes(x.values, x.lengths, *bounds)
    return moments[:, corridor, 2 * isabs + (f_agg == "var")] * (ql < qh)


def _crossings(x: SeriesBatch, level: Array | float) -> Array:
    above, not_above = x.values > level, x.values <= level
    return count((above[:, 1:] & not_above[:, :-1]) | (not_above[:, 1:] & above[:, :-1]))


@feature(grid(m=[0, -1, 1]), cost=1, tsfresh=True)
def number_crossing_m(x: SeriesBatch, m: float) -> Array:
    """Number of times the series crosses the level `m`."""
    return _crossings(x, m)


@shared
def _window_maxima(x: SeriesBatch, size: int) -> Array:
    """Give the maximum of the ``size`` points from each position on, from two halves."""
    if size == 1:
        return x.values
    half = (size + 1) // 2
    maxima = _window_maxima(x, half)
    return np.maximum(maxima[:, : half - size], maxima[:, size - half :])


@feature(grid(n=[1, 3, 5, 10, 50]), cost=4, tsfresh=True)
def number_peaks(x: SeriesBatch, n: int) -> Array:
    """Number of points above their `n` neighbours on each side."""
    maxima, middle = _window_maxima(x, n), x.window(n, 2 * n)
    return count((middle > maxima[:, : -n - 1]) & (middle > maxima[:, n + 1 :]))


@feature(grid(q=[0.1, 0.25, 0.5, 0.75, 0.9]), cost=5)
def quantile_crossing_rate(x: SeriesBatch, q: float) -> Array:
    """Share of the steps that cross the quantile `q`."""
    return _crossings(x, x.quantile(q)) / (x.lengths - 1)


@feature(cost=2)
def median_abs_change(x: SeriesBatch) -> Array:
    """Median absolute step."""
    return x.diff.absolute.median


@feature(cost=2)
def turning_rate(x: SeriesBatch) -> Array:
    """Share of the inner points at which the series starts or stops rising."""
    return _crossings(x.diff, 0.0) / x.diff.diff.lengths


@feature(grid(attr=["rising", "flat"]), cost=1, vectorised=True)
def step_share(x: SeriesBatch, attr: Array) -> Array:
    """Share of the steps that rise, and that stay level."""
    counts = {"rising": count(x.diff.values > 0), "flat": count(x.diff.values == 0)}
    return by_option(attr, counts) / x.diff.lengths


@feature(grid(attr=["mobility", "complexity"]), cost=3, vectorised=True)
def hjorth(x: SeriesBatch, attr: Array) -> Array:
    """Hjorth's mobility, std(steps) / std(series), and the steps' mobility over the series'."""
    mobility = x.diff.std / x.std
    complexity = x.diff.diff.std / x.diff.std / mobility
    return by_option(attr, {"mobility": mobility, "complexity": complexity})
