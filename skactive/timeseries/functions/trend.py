"""Straight-line trends."""

import numpy as np
from scipy.special import stdtr

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, shared
from skactive.timeseries.function import by_option, feature, grid

_AGGREGATES = ("max", "min", "mean", "var")


@shared
def _fit_line(x: SeriesBatch) -> dict[str, Array]:
    """Regress the values on their positions, with the results of ``scipy.stats.linregress``."""
    n = x.lengths
    time_variance = (n * n - 1) / 12
    covariance = x.average(x.centred.values * (np.arange(x.width) - (n - 1) / 2))
    slope = covariance / time_variance
    r = np.minimum(np.maximum(covariance / np.sqrt(time_variance * x.variance), -1), 1)
    stderr = np.sqrt((1 - r * r) * x.variance / time_variance / (n - 2))
    intercept, stderr = x.mean - slope * (n - 1) / 2, np.where(n == 2, 0.0, stderr)
    return {"slope": slope, "intercept": intercept, "rvalue": r, "stderr": stderr}


@feature(grid(attr=["pvalue", "rvalue", "intercept", "slope", "stderr"]), cost=2, tsfresh=True)
def linear_trend(x: SeriesBatch, attr: str) -> Array:
    """Least-squares line through the series."""
    line = _fit_line(x)
    if attr != "pvalue":
        return np.asarray(line[attr])
    pvalue = 2 * stdtr(x.lengths - 2, -np.abs(line["slope"] / line["stderr"]))
    return np.where(x.lengths == 2, x.std == 0, pvalue)


def _aggregate_chunks(x: SeriesBatch, size: int) -> SeriesBatch:
    """Aggregate consecutive chunks in every way, and stack the resulting series."""
    n_chunks = -(-x.width // size) + 1  # a lone chunk would be summed in another order
    padded = np.full((len(x.values), n_chunks * size), np.nan)
    padded[:, : x.width] = x.values
    chunks = padded.reshape(-1, n_chunks, size).transpose(2, 0, 1).copy()
    padding = np.isnan(chunks)
    points = np.maximum(np.minimum(x.lengths - size * np.arange(n_chunks), size), 0)
    highest, lowest = np.fmax.reduce(chunks), np.fmin.reduce(chunks)
    chunks[padding] = 0
    mean = np.where(highest == lowest, lowest, chunks.sum(axis=0) / points)
    chunks -= mean
    chunks[padding] = 0
    variance = np.square(chunks, out=chunks).sum(axis=0) / points
    stacked = np.concatenate([highest, lowest, mean, variance])[:, :-1]
    return SeriesBatch(stacked, np.tile(-(-x.lengths // size), (len(_AGGREGATES), 1)))


@feature(
    grid(attr=["rvalue", "intercept", "slope", "stderr"], chunk_len=[5, 10, 50], f_agg=_AGGREGATES),
    cost=10,
    tsfresh=True,
    vectorised=True,
)
def agg_linear_trend(x: SeriesBatch, attr: Array, chunk_len: Array, f_agg: Array) -> Array:
    """Least-squares line through the maxima, minima, means or variances of chunks."""
    table = np.full((len(x.values), len(attr)), np.nan)
    aggregate = (f_agg[:, None] == _AGGREGATES).argmax(axis=1)
    for size in set(chunk_len[chunk_len < x.width].tolist()):
        asked = chunk_len == size
        lines = _fit_line(_aggregate_chunks(x, size))
        by_column = {
            name: values.reshape(len(_AGGREGATES), -1)[aggregate[asked]].T
            for name, values in lines.items()
        }
        table[:, asked] = by_option(attr[asked], by_column)
    return np.where(chunk_len < x.lengths, table, np.nan)
