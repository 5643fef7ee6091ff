"""Wavelets."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import entr

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, shared
from skactive.timeseries.function import feature, grid

_WIDTHS = (2, 5, 10, 20)
_SUPPORT = 8  # the Mexican hat is cut off this many widths from its centre
_LEVELS = range(1, 9)


@lru_cache(maxsize=32)
def _mexican_hat(width: int) -> Array:
    """Integrate the wavelet over each point's cell, on the grid that PyWavelets uses."""
    t = np.linspace(-_SUPPORT, _SUPPORT, 2**12)
    step = t[1] - t[0]
    wavelet = (1 - t * t) * np.exp(-t * t / 2) * 2 / np.sqrt(3 * np.sqrt(np.pi))
    cells = (np.arange(2 * _SUPPORT * width + 1) / (width * step)).astype(int)
    integral = (np.cumsum(wavelet) * step)[cells[cells < len(t)]]
    return np.sqrt(width) * np.diff(integral, prepend=0, append=0)


@feature(grid(widths=[_WIDTHS], coeff=range(15), w=_WIDTHS), cost=6, tsfresh=True, vectorised=True)
def cwt_coefficients(x: SeriesBatch, widths: Array, coeff: Array, w: Array) -> Array:
    """Mexican-hat wavelet transform at the width `w` and the position `coeff`."""
    table = np.empty((len(x.values), len(coeff)))
    for width in set(w.tolist()):
        weights, asked = _mexican_hat(width), w == width
        starts = np.minimum(coeff[asked], x.width)
        span = np.arange(starts.min(), starts.max() + len(weights)) - len(weights) // 2
        points = np.nan_to_num(x.at(span))
        windows = sliding_window_view(points, len(weights), axis=1)
        table[:, asked] = np.vecdot(windows, weights)[:, starts - starts.min()]
    return np.where(coeff < x.lengths, table, np.nan)


@shared
def _haar(x: SeriesBatch, level: int) -> tuple[SeriesBatch, SeriesBatch]:
    """Give the smooth part and the detail of the undecimated Haar transform."""
    finer, gap = _haar(x, level - 1)[0] if level > 1 else x.centred, 2 ** (level - 1)
    early, late = finer.window(0, gap), finer.window(gap, gap)
    return finer.shortened((late + early) / 2, gap), finer.shortened((late - early) / 2, gap)


@feature(grid(level=_LEVELS), cost=8)
def wavelet_energy(x: SeriesBatch, level: int) -> Array:
    """Root mean square of the undecimated Haar details, which span `2 ** level` points."""
    detail = _haar(x, level)[1]
    return np.sqrt(detail.squared.sum / detail.lengths)


@feature(grid(level=_LEVELS), cost=9)
def wavelet_sparsity(x: SeriesBatch, level: int) -> Array:
    """Mean absolute Haar detail over its root mean square; low for rare, large changes."""
    detail = _haar(x, level)[1]
    return detail.absolute.sum / detail.lengths / wavelet_energy(x, level)


@feature(cost=8)
def wavelet_entropy(x: SeriesBatch) -> Array:
    """Entropy of the shares of the mean squared Haar detail at the first eight levels."""
    energy = np.nan_to_num(np.hstack([wavelet_energy(x, level) for level in _LEVELS]) ** 2)
    return entr(energy / energy.sum(axis=1, keepdims=True)).sum(axis=1, keepdims=True)
