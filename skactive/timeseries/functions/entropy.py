"""Entropy and complexity."""

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, compiled, shared
from skactive.timeseries.function import feature, grid
from skactive.timeseries.functions.spectrum import welch

_BIN_COUNTS = grid(bins=[2, 3, 5, 10, 100])


def _bin_numbers(x: SeriesBatch, bins: int, edge_goes_up: bool) -> SeriesBatch:
    """Number equal bins over each series' range, with the edges of ``numpy.linspace``."""
    step = (x.max - x.min) / bins
    nearest = np.rint((x.values - x.min) / np.where(step > 0, step, 1.0))
    edge = nearest * step + x.min
    nearest -= x.values < edge if edge_goes_up else x.values <= edge
    return x.like(nearest.clip(0, bins - 1, out=nearest))


def _entropy_of_runs(symbols: SeriesBatch) -> Array:
    """Give the entropy, in nats, of symbols that are in order."""
    sizes = np.arange(symbols.width + 1)
    terms = (sizes * np.log(np.maximum(sizes, 1))).take(symbols.runs.values)
    n = symbols.lengths
    return (n * np.log(n) - symbols.total(terms)) / n


@feature(grid(max_bins=[10]), cost=3, tsfresh=True)
def binned_entropy(x: SeriesBatch, max_bins: int) -> Array:
    """Entropy of a histogram of the values."""
    return _entropy_of_runs(_bin_numbers(x.sorted, max_bins, edge_goes_up=True))


@shared
def _relative_density(x: SeriesBatch) -> SeriesBatch:
    density = welch(x)
    return density.like(density.values / density.max)


@feature(_BIN_COUNTS, cost=8, tsfresh=True)
def fourier_entropy(x: SeriesBatch, bins: int) -> Array:
    """Entropy of a histogram of Welch's power spectral density."""
    return np.where(welch(x).max > 0, binned_entropy(_relative_density(x), bins), np.nan)


@feature(_BIN_COUNTS, cost=22, tsfresh=True)
def lempel_ziv_complexity(x: SeriesBatch, bins: int) -> Array:
    """Phrases per point in a Lempel-Ziv parse of the binned values."""
    symbols = _bin_numbers(x, bins, edge_goes_up=False).values
    return compiled().count_phrases(symbols, x.lengths, bins) / x.lengths


@shared
def _ordinal_patterns(x: SeriesBatch, size: int) -> Array:
    """Number the order of each window by its Lehmer code. Of equal points the later is higher."""
    if size == 1:
        return np.where(np.isnan(x.values), np.nan, 0.0)
    last = x.window(size - 1, size - 1)
    rank = np.zeros(last.shape, dtype=np.uint8)
    for offset in range(size - 1):
        rank += (x.window(offset, size - 1) <= last).view(np.uint8)
    return _ordinal_patterns(x, size - 1)[:, :-1] * size + rank + last * 0


@feature(grid(tau=[1], dimension=[3, 4, 5, 6, 7]), cost=15, tsfresh=True)
def permutation_entropy(x: SeriesBatch, tau: int, dimension: int) -> Array:
    """Entropy of the orders of `dimension` consecutive points, in windows `tau` apart."""
    n_windows = np.maximum((x.lengths - dimension) // tau + 1, 0)
    patterns = _ordinal_patterns(x, dimension)[:, ::tau]
    return _entropy_of_runs(SeriesBatch(patterns, n_windows).sorted)
