"""Dependence between points."""

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, compiled, shared
from skactive.timeseries.function import feature, grid

_LAG_SHARES = [0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.75]


def _correlations(x: SeriesBatch, lags: Array) -> Array:
    """Give the mean product of standardised points ``lags`` apart."""
    lags = lags + np.zeros_like(x.lengths)
    sums = compiled().lagged_products(x.standardised.values, x.lengths, lags)
    return np.where((lags < x.lengths) & (x.std > 0), sums / (x.lengths - lags), np.nan)


@feature(grid(lag=range(10)), cost=2, tsfresh=True, vectorised=True)
def autocorrelation(x: SeriesBatch, lag: Array) -> Array:
    """Correlation of the series with itself `lag` points later."""
    return _correlations(x, lag)


@shared
def _correlogram(x: SeriesBatch, maxlag: int) -> SeriesBatch:
    values = _correlations(x, np.arange(1, min(maxlag, x.width) + 1))
    return SeriesBatch(values, np.minimum(x.diff.lengths, maxlag))


@feature(grid(f_agg=["mean", "median", "var"], maxlag=[40]), cost=4, tsfresh=True)
def agg_autocorrelation(x: SeriesBatch, f_agg: str, maxlag: int) -> Array:
    """Mean, median or variance of the autocorrelations up to `maxlag`."""
    summary = getattr(_correlogram(x, maxlag), "variance" if f_agg == "var" else f_agg)
    return np.where(x.std > 0, summary, 0.0)


@feature(grid(lag=range(10)), cost=3, tsfresh=True, vectorised=True)
def partial_autocorrelation(x: SeriesBatch, lag: Array) -> Array:
    """Partial autocorrelation, by the Levinson-Durbin recursion."""
    order = min(lag.max(), x.width)
    rho = _correlations(x, np.arange(order + 1))
    partial, weights, error = np.ones_like(rho), np.zeros_like(rho), rho[:, 0]
    for k in range(1, order + 1):
        explained = (weights[:, 1:k] * rho[:, k - 1 : 0 : -1]).sum(axis=1)
        partial[:, k] = weights[:, k] = last = (rho[:, k] - explained) / error
        weights[:, 1:k] -= last[:, None] * weights[:, k - 1 : 0 : -1]
        error = error * (1 - last * last)
    return np.where(np.maximum(lag, 1) < x.lengths // 2, partial[:, np.minimum(lag, order)], np.nan)


@feature(grid(coeff=range(11), k=[10]), cost=6, tsfresh=True, vectorised=True)
def ar_coefficient(x: SeriesBatch, coeff: Array, k: Array) -> Array:
    """Constant (`coeff` 0) and weights of an autoregression of order `k`, by least squares."""
    table = np.full((len(x.values), len(coeff)), np.nan)
    for order in set(k[2 * k < x.width].tolist()):
        fits = compiled().autoregressions(x.standardised.values, x.lengths, order)
        fits[:, :1] = fits[:, :1] * x.std + x.mean * (1 - fits[:, 1:].sum(axis=1, keepdims=True))
        asked = (k == order) & (coeff <= order)
        table[:, asked] = fits[:, coeff[asked]]
    # tsfresh gives a series that is too short a last weight of zero.
    return np.where(x.lengths > 2 * k, table, np.where(coeff == k, 0.0, np.nan))


def _triples(x: SeriesBatch, lag: int) -> tuple[Array, Array, Array]:
    return x.window(0, 2 * lag), x.window(lag, 2 * lag), x.window(2 * lag, 2 * lag)


def _mean_or_zero(terms: SeriesBatch) -> Array:
    return terms.sum / np.maximum(terms.lengths, 1)


@feature(grid(lag=[1, 2, 3]), cost=2, tsfresh=True)
def c3(x: SeriesBatch, lag: int) -> Array:
    """Mean product of three points, `lag` apart."""
    first, second, third = _triples(x, lag)
    return _mean_or_zero(x.shortened(third * second * first, 2 * lag))


@feature(grid(lag=[1, 2, 3]), cost=3, tsfresh=True)
def time_reversal_asymmetry_statistic(x: SeriesBatch, lag: int) -> Array:
    """Mean of `b * (c**2 - a**2)` over three points a, b, c that are `lag` apart."""
    first, second, third = _triples(x, lag)
    return _mean_or_zero(x.shortened(second * (third - first) * (third + first), 2 * lag))


@feature(grid(share=_LAG_SHARES), cost=2, vectorised=True)
def long_autocorrelation(x: SeriesBatch, share: Array) -> Array:
    """Autocorrelation at a lag that is a `share` of the length, rounded up."""
    return _correlations(x, np.ceil(np.round(share * x.lengths, 6)).astype(np.intp))
