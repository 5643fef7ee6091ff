"""Distribution of the values."""

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, count, shared
from skactive.timeseries.function import feature, grid

DECILES = grid(q=[0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9])
_BENFORD = np.log10(1 + 1 / np.arange(1, 10))
# Parsed, not multiplied, so that 0.3 is the very number that is written with a leading 3.
_ROUND_NUMBERS = np.array([float(f"{d}e{e}") for e in range(-324, 310) for d in range(1, 10)])


@feature(cost=1, tsfresh=True)
def length(x: SeriesBatch) -> Array:
    """Number of points."""
    return x.lengths


@feature(cost=1, tsfresh=True)
def sum_values(x: SeriesBatch) -> Array:
    """Sum of the values."""
    return x.sum


@feature(cost=1, tsfresh=True)
def mean(x: SeriesBatch) -> Array:
    """Arithmetic mean."""
    return x.mean


@feature(cost=1, tsfresh=True)
def median(x: SeriesBatch) -> Array:
    """Middle value."""
    return x.median


@feature(cost=1, tsfresh=True)
def minimum(x: SeriesBatch) -> Array:
    """Lowest value."""
    return x.min


@feature(cost=1, tsfresh=True)
def maximum(x: SeriesBatch) -> Array:
    """Highest value."""
    return x.max


@feature(cost=1, tsfresh=True)
def absolute_maximum(x: SeriesBatch) -> Array:
    """Highest absolute value."""
    return x.magnitude


@feature(grid(number_of_maxima=[7]), cost=1, tsfresh=True)
def mean_n_absolute_max(x: SeriesBatch, number_of_maxima: int) -> Array:
    """Mean of the highest absolute values."""
    highest = x.absolute.sorted.at(x.lengths - 1 - np.arange(min(number_of_maxima, x.width)))
    return np.where(x.lengths > number_of_maxima, highest.mean(axis=1, keepdims=True), np.nan)


@feature(DECILES, cost=1, tsfresh=True, vectorised=True)
def quantile(x: SeriesBatch, q: Array) -> Array:
    """Quantiles, interpolated linearly."""
    return x.quantile(q)


@feature(cost=1, tsfresh=True)
def variance(x: SeriesBatch) -> Array:
    """Population variance."""
    return x.variance


@feature(cost=1, tsfresh=True)
def standard_deviation(x: SeriesBatch) -> Array:
    """Population standard deviation."""
    return x.std


@feature(cost=1, tsfresh=True)
def variation_coefficient(x: SeriesBatch) -> Array:
    """Standard deviation over mean."""
    return x.std / x.mean


@feature(cost=1, tsfresh=True)
def abs_energy(x: SeriesBatch) -> Array:
    """Sum of squares."""
    return x.squared.sum


@feature(cost=1, tsfresh=True)
def root_mean_square(x: SeriesBatch) -> Array:
    """Root of the mean square."""
    return np.sqrt(x.squared.sum / x.lengths)


@feature(cost=2, tsfresh=True)
def skewness(x: SeriesBatch) -> Array:
    """Adjusted Fisher-Pearson skewness."""
    z, n = x.standardised, x.lengths
    third = x.average(z.squared.values * z.values)
    return np.where((n > 2) & (x.std > 0), third * np.sqrt(n * (n - 1)) / (n - 2), np.nan)


@feature(cost=2, tsfresh=True)
def kurtosis(x: SeriesBatch) -> Array:
    """Adjusted excess kurtosis."""
    n = x.lengths
    fourth = x.standardised.squared.squared.sum / n
    excess = ((n + 1) * fourth - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3))
    return np.where((n > 3) & (x.std > 0), excess, np.nan)


@feature(cost=1, tsfresh=True)
def variance_larger_than_standard_deviation(x: SeriesBatch) -> Array:
    """Whether the variance is above one."""
    return x.variance > x.std


@feature(grid(r=[r * 0.05 for r in range(1, 20)]), cost=1, tsfresh=True, vectorised=True)
def large_standard_deviation(x: SeriesBatch, r: Array) -> Array:
    """Whether the standard deviation is above `r` times the range."""
    return x.std > r * (x.max - x.min)


@feature(grid(r=[r * 0.05 for r in range(20)]), cost=2, tsfresh=True, vectorised=True)
def symmetry_looking(x: SeriesBatch, r: Array) -> Array:
    """Whether mean and median are within `r` times the range."""
    return np.abs(x.mean - x.median) < r * (x.max - x.min)


@feature(grid(r=[0.5, 1, 1.5, 2, 2.5, 3, 5, 6, 7, 10]), cost=4, tsfresh=True)
def ratio_beyond_r_sigma(x: SeriesBatch, r: float) -> Array:
    """Share of points more than `r` standard deviations from the mean."""
    return count(x.centred.absolute.values > r * x.std) / x.lengths


@feature(cost=1, tsfresh=True)
def count_above_mean(x: SeriesBatch) -> Array:
    """Number of points above the mean."""
    return count(x.centred.values > 0)


@feature(cost=1, tsfresh=True)
def count_below_mean(x: SeriesBatch) -> Array:
    """Number of points below the mean."""
    return count(x.centred.values < 0)


@feature(grid(t=[0]), cost=1, tsfresh=True)
def count_above(x: SeriesBatch, t: float) -> Array:
    """Share of points at or above `t`."""
    return count(x.values >= t) / x.lengths


@feature(grid(t=[0]), cost=1, tsfresh=True)
def count_below(x: SeriesBatch, t: float) -> Array:
    """Share of points at or below `t`."""
    return count(x.values <= t) / x.lengths


@feature(grid(value=[0, 1, -1]), cost=1, tsfresh=True)
def value_count(x: SeriesBatch, value: float) -> Array:
    """Number of points equal to `value`."""
    return count(x.values == value)


@feature(
    [{"min": -1, "max": 1}, {"min": -1e12, "max": 0}, {"min": 0, "max": 1e12}], cost=1, tsfresh=True
)
def range_count(x: SeriesBatch, min: float, max: float) -> Array:
    """Number of points from `min` up to, but without, `max`."""
    return count((x.values >= min) & (x.values < max))


@shared
def _repeats(x: SeriesBatch) -> Array:
    """Mark one of the sorted points for each value that occurs more than once."""
    return x.sorted.runs.values > 1


@shared
def _n_distinct(x: SeriesBatch) -> Array:
    return count((x.sorted.runs.values > 0) & x.inside)


@feature(cost=2, tsfresh=True)
def has_duplicate(x: SeriesBatch) -> Array:
    """Whether any value occurs twice."""
    return _n_distinct(x) < x.lengths


@feature(cost=1, tsfresh=True)
def has_duplicate_max(x: SeriesBatch) -> Array:
    """Whether the maximum occurs twice."""
    return count(x.values == x.max) > 1


@feature(cost=1, tsfresh=True)
def has_duplicate_min(x: SeriesBatch) -> Array:
    """Whether the minimum occurs twice."""
    return count(x.values == x.min) > 1


@feature(cost=2, tsfresh=True)
def ratio_value_number_to_time_series_length(x: SeriesBatch) -> Array:
    """Distinct values over points."""
    return _n_distinct(x) / x.lengths


@feature(cost=2, tsfresh=True)
def percentage_of_reoccurring_values_to_all_values(x: SeriesBatch) -> Array:
    """Share of the distinct values that recur."""
    return count(_repeats(x)) / _n_distinct(x)


@feature(cost=2, tsfresh=True)
def percentage_of_reoccurring_datapoints_to_all_datapoints(x: SeriesBatch) -> Array:
    """Share of the points whose value recurs."""
    return (x.lengths - _n_distinct(x) + count(_repeats(x))) / x.lengths


@feature(cost=2, tsfresh=True)
def sum_of_reoccurring_values(x: SeriesBatch) -> Array:
    """Sum of the distinct values that recur."""
    return x.total(x.sorted.values * _repeats(x))


@feature(cost=2, tsfresh=True)
def sum_of_reoccurring_data_points(x: SeriesBatch) -> Array:
    """Sum of the points whose value recurs."""
    return x.total(x.sorted.values * (x.sorted.runs.values * _repeats(x)))


@feature(cost=7, tsfresh=True)
def benford_correlation(x: SeriesBatch) -> Array:
    """Correlation of the shares of leading digits with Benford's law."""
    # Searching is several times quicker for values in order.
    magnitudes = x.absolute.sorted.values
    digits = (np.searchsorted(_ROUND_NUMBERS, magnitudes, side="right") - 1).astype(np.int16) % 9
    has_digit = magnitudes > 0
    counts = np.hstack([count((digits == digit) & has_digit) for digit in range(9)])
    observed, expected = counts - counts.mean(axis=1, keepdims=True), _BENFORD - _BENFORD.mean()
    norms = np.linalg.norm(observed, axis=1, keepdims=True) * np.linalg.norm(expected)
    return (observed * expected).sum(axis=1, keepdims=True) / norms


@feature(cost=1)
def peak_to_peak(x: SeriesBatch) -> Array:
    """Maximum minus minimum."""
    return x.max - x.min


@feature(grid(q=[0.05, 0.1, 0.25]), cost=2, vectorised=True)
def interquantile_range(x: SeriesBatch, q: Array) -> Array:
    """Distance between the quantiles `q` and `1 - q`; 0.25 gives the interquartile range."""
    return x.quantile(1 - q) - x.quantile(q)


@feature(grid(q=[0.05, 0.1, 0.25]), cost=2, vectorised=True)
def quantile_skewness(x: SeriesBatch, q: Array) -> Array:
    """Bowley's skewness, from the median and the quantiles `q` and `1 - q`."""
    low, high = x.quantile(q) - x.median, x.quantile(1 - q) - x.median
    return (high + low) / (high - low)


@feature(cost=1)
def mean_absolute_deviation(x: SeriesBatch) -> Array:
    """Mean distance from the mean."""
    return x.average(x.centred.absolute.values)


@feature(cost=3)
def median_absolute_deviation(x: SeriesBatch) -> Array:
    """Median distance from the median."""
    return x.like(np.abs(x.values - x.median)).median
