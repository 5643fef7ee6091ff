"""Where things happen."""

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, count, shared
from skactive.timeseries.function import feature, grid
from skactive.timeseries.functions.distribution import DECILES


def _first(x: SeriesBatch, value: Array) -> Array:
    return (x.values == value).argmax(axis=1, keepdims=True) / x.lengths


def _last(x: SeriesBatch, value: Array) -> Array:
    from_edge = (x.values == value)[:, ::-1].argmax(axis=1, keepdims=True)
    return (x.width - from_edge) / x.lengths


@feature(cost=1, tsfresh=True)
def first_location_of_maximum(x: SeriesBatch) -> Array:
    """First position of the maximum, as a share of the length."""
    return _first(x, x.max)


@feature(cost=1, tsfresh=True)
def last_location_of_maximum(x: SeriesBatch) -> Array:
    """Last position of the maximum, as a share of the length."""
    return _last(x, x.max)


@feature(cost=1, tsfresh=True)
def first_location_of_minimum(x: SeriesBatch) -> Array:
    """First position of the minimum, as a share of the length."""
    return _first(x, x.min)


@feature(cost=1, tsfresh=True)
def last_location_of_minimum(x: SeriesBatch) -> Array:
    """Last position of the minimum, as a share of the length."""
    return _last(x, x.min)


@shared
def _sides(x: SeriesBatch) -> SeriesBatch:
    return x.like(np.sign(x.centred.values))


@feature(cost=2, tsfresh=True)
def longest_strike_above_mean(x: SeriesBatch) -> Array:
    """Longest run of points above the mean."""
    return x.like(_sides(x).runs.values * (x.centred.values > 0)).max


@feature(cost=2, tsfresh=True)
def longest_strike_below_mean(x: SeriesBatch) -> Array:
    """Longest run of points below the mean."""
    return x.like(_sides(x).runs.values * (x.centred.values < 0)).max


@shared
def _mass(x: SeriesBatch) -> Array:
    return x.absolute.cumulative.values / x.absolute.sum


@feature(DECILES, cost=3, tsfresh=True)
def index_mass_quantile(x: SeriesBatch, q: float) -> Array:
    """Share of the length that holds the share `q` of the absolute values' sum."""
    points = np.minimum(count(_mass(x) < q) + 1, x.lengths)
    return np.where(x.absolute.sum > 0, points / x.lengths, np.nan)


@feature(grid(num_segments=[10], segment_focus=range(10)), cost=1, tsfresh=True, vectorised=True)
def energy_ratio_by_chunks(x: SeriesBatch, num_segments: Array, segment_focus: Array) -> Array:
    """Share of the sum of squares that lies in one of several equal segments."""
    size, longer = np.divmod(x.lengths, num_segments)
    start = segment_focus * size + np.minimum(segment_focus, longer)
    energy = x.squared.sum_between(start, start + size + (segment_focus < longer))
    return np.where(segment_focus < num_segments, energy / x.squared.sum, np.nan)


@feature(cost=1)
def temporal_centroid(x: SeriesBatch) -> Array:
    """Centre of the squared deviations from the mean, as a share of the length."""
    energy = x.centred.squared
    return x.total(energy.values * (np.arange(x.width) + 0.5)) / energy.sum / x.lengths
