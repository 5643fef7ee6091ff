"""Quantiles of dyadic intervals.

After QUANT (Dempster, Schmidt and Webb, 2023). Level ``d`` has the ``2 ** d`` equal parts of a
series and the parts halfway between them, numbered from left to right. Where QUANT takes more
quantiles of a longer series, a level here has a fixed number, so that every series has every
column.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, shared
from skactive.timeseries.function import Setting, feature, grid


def _settings(quantiles_by_level: list[Array]) -> list[Setting]:
    return [
        setting
        for level, q in enumerate(quantiles_by_level)
        for setting in grid(level=[level], part=range(2 ** (level + 1) - 1), q=q.round(3).tolist())
    ]


_PLAIN = _settings([np.linspace(0, 1, k) for k in (17, 9, 6, 4, 3, 2)])
_CENTRED = _settings([(np.arange(k) + 0.5) / k for k in (8, 4, 3, 2, 2)])
_STEPS = 256


@shared
def _parts(x: SeriesBatch, level: int) -> SeriesBatch:
    """Cut every series into the parts of a level, each of which becomes a row."""
    n_parts = 2 ** (level + 1) - 1
    size = -(-x.lengths // 2**level)
    starts = np.rint((x.lengths - size) * np.arange(n_parts) / max(n_parts - 1, 1)).astype(np.intp)
    width = max(size.max(), 1)
    parts = sliding_window_view(x.values, width, axis=1)[np.arange(len(size))[:, None], starts]
    if size.min() < width:
        np.copyto(parts, np.nan, where=np.arange(width) >= size[..., None])
    return SeriesBatch(parts.reshape(-1, width), size.repeat(n_parts, axis=0))


def _quantiles(x: SeriesBatch, level: Array, part: Array, q: Array, centred: bool = False) -> Array:
    table = np.empty((len(x.values), len(level)))
    for depth in set(level.tolist()):
        parts, asked = _parts(x, depth), level == depth
        shares, share = np.unique(q[asked], return_inverse=True)
        values = parts.quantile(shares) - (parts.mean if centred else 0.0)
        table[:, asked] = values.reshape(len(table), -1)[:, part[asked] * len(shares) + share]
    return table


@feature(_PLAIN, cost=20, vectorised=True, shares="intervals", family="intervals")
def interval_quantile(x: SeriesBatch, level: Array, part: Array, q: Array) -> Array:
    """Quantiles of the series in each dyadic interval."""
    return _quantiles(x, level, part, q)


@feature(_CENTRED, cost=19, vectorised=True, shares="intervals", family="intervals")
def interval_centred_quantile(x: SeriesBatch, level: Array, part: Array, q: Array) -> Array:
    """Quantiles of the series, minus the interval's mean."""
    return _quantiles(x, level, part, q, centred=True)


@feature(_PLAIN, cost=21, vectorised=True, shares="diff_intervals", family="diff_intervals")
def interval_diff_quantile(x: SeriesBatch, level: Array, part: Array, q: Array) -> Array:
    """Quantiles of the first differences in each dyadic interval."""
    return _quantiles(x.diff, level, part, q)


@feature(_CENTRED, cost=20, vectorised=True, shares="diff_intervals", family="diff_intervals")
def interval_diff_centred_quantile(x: SeriesBatch, level: Array, part: Array, q: Array) -> Array:
    """Quantiles of the first differences, minus the interval's mean."""
    return _quantiles(x.diff, level, part, q, centred=True)


@feature(_PLAIN, cost=21, vectorised=True, shares="diff2_intervals", family="diff2_intervals")
def interval_diff2_quantile(x: SeriesBatch, level: Array, part: Array, q: Array) -> Array:
    """Quantiles of the second differences in each dyadic interval."""
    return _quantiles(x.diff.diff, level, part, q)


@feature(_CENTRED, cost=21, vectorised=True, shares="diff2_intervals", family="diff2_intervals")
def interval_diff2_centred_quantile(x: SeriesBatch, level: Array, part: Array, q: Array) -> Array:
    """Quantiles of the second differences, minus the interval's mean."""
    return _quantiles(x.diff.diff, level, part, q, centred=True)


@feature(_PLAIN, cost=19, vectorised=True, shares="spectrum_intervals", family="spectrum_intervals")
def interval_spectrum_quantile(x: SeriesBatch, level: Array, part: Array, q: Array) -> Array:
    """Quantiles of the Fourier amplitudes in each dyadic interval of frequencies."""
    return _quantiles(x.spectrum, level, part, q)


@feature(
    _CENTRED, cost=18, vectorised=True, shares="spectrum_intervals", family="spectrum_intervals"
)
def interval_spectrum_centred_quantile(
    x: SeriesBatch, level: Array, part: Array, q: Array
) -> Array:
    """Quantiles of the Fourier amplitudes, minus the interval's mean."""
    return _quantiles(x.spectrum, level, part, q, centred=True)


@feature(grid(step=range(_STEPS)), cost=10, vectorised=True, family="steps")
def interval_step(x: SeriesBatch, step: Array) -> Array:
    """Rise from the mean of a 256th of the series to that of the next, at 256 places."""
    size = -(-x.lengths // _STEPS)
    starts = np.rint(np.maximum(x.lengths - 2 * size, 0) * step / (_STEPS - 1)).astype(np.intp)
    first, second = (x.sum_between(at, at + size) for at in (starts, starts + size))
    return np.where(x.lengths > 1, (second - first) / size, np.nan)
