"""Spectrum and cepstrum."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct
from scipy.special import entr

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, count, shared
from skactive.timeseries.function import by_option, feature, grid

_WELCH_SEGMENT = 256
_BANDS = 16
#: Added to shares of power before a logarithm, which would otherwise magnify rounding errors.
_POWER_FLOOR = 1e-12


@feature(
    grid(attr=["real", "imag", "abs", "angle"], coeff=range(100)),
    cost=4,
    tsfresh=True,
    vectorised=True,
)
def fft_coefficient(x: SeriesBatch, attr: Array, coeff: Array) -> Array:
    """Fourier coefficients; angles are in degrees."""
    table = np.empty((len(x.values), len(coeff)))
    parts: dict[str, Any] = {"real": np.real, "imag": np.imag, "abs": np.abs, "angle": np.angle}
    for name, part in parts.items():
        asked = attr == name
        table[:, asked] = part(x.fourier.at(coeff[asked]))
    table[:, attr == "angle"] *= 180 / np.pi
    return np.where(coeff < x.fourier.lengths, table, np.nan)


@feature(
    grid(aggtype=["centroid", "variance", "skew", "kurtosis"]),
    cost=3,
    tsfresh=True,
    vectorised=True,
)
def fft_aggregated(x: SeriesBatch, aggtype: Array) -> Array:
    """Moments of the coefficient's number, weighted by its amplitude."""
    amplitude = x.fourier.absolute
    numbers = np.arange(amplitude.width, dtype=float)
    sums = (amplitude.total(amplitude.values * numbers**power) for power in range(1, 5))
    m1, m2, m3, m4 = (total / amplitude.sum for total in sums)
    variance = m2 - m1**2
    spread = np.where(variance < 0.5, np.nan, variance)
    moments = {
        "centroid": m1,
        "variance": variance,
        "skew": (m3 - 3 * m1 * spread - m1**3) / spread**1.5,
        # The textbook's last term is 3 * m1**4; this is tsfresh's.
        "kurtosis": (m4 - 4 * m1 * m3 + 6 * m2 * m1**2 - 3 * m1) / spread**2,
    }
    return by_option(aggtype, moments)


@shared
def welch(x: SeriesBatch) -> SeriesBatch:
    """Estimate the power spectral density from half-overlapping, Hann-windowed segments."""
    sizes = np.minimum(x.lengths, _WELCH_SEGMENT)
    density = np.full((len(sizes), sizes.max() // 2 + 1), np.nan)
    for rows, size in x.by_length(_WELCH_SEGMENT):
        hop = size - size // 2
        hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(size) / size) if size > 1 else np.ones(1)
        segments = sliding_window_view(x.centred.values[rows], size, axis=1)[:, ::hop]
        transform = np.fft.rfft((segments - segments.mean(axis=2, keepdims=True)) * hann)
        power = np.nansum(transform.real**2 + transform.imag**2, axis=1)
        power[:, 1 : (size + 1) // 2] *= 2
        n_segments = (x.lengths[rows] - size) // hop + 1
        density[rows, : size // 2 + 1] = power / (n_segments * np.square(hann).sum())
    return SeriesBatch(density, sizes // 2 + 1)


@feature(grid(coeff=[2, 5, 8]), cost=3, tsfresh=True, vectorised=True)
def spkt_welch_density(x: SeriesBatch, coeff: Array) -> Array:
    """Welch's power spectral density."""
    return welch(x).at(coeff)


@shared
def _power(x: SeriesBatch) -> SeriesBatch:
    """Give each frequency above zero its share of the power; NaN for a constant series."""
    power = x.spectrum.squared
    return power.like(power.values / power.sum)


def _expected(x: SeriesBatch, terms: Array) -> Array:
    return _power(x).total(_power(x).values * terms)


def _if_varying(x: SeriesBatch, values: Array) -> Array:
    return np.where(x.std > 0, values, np.nan)


def _frequencies(x: SeriesBatch) -> Array:
    return np.arange(1, x.spectrum.width + 1) / x.lengths


@feature(cost=3)
def spectral_centroid(x: SeriesBatch) -> Array:
    """Mean frequency of the power, in cycles per point."""
    return _if_varying(x, _expected(x, _frequencies(x)))


@feature(grid(attr=["spread", "skewness", "kurtosis"]), cost=4, vectorised=True)
def spectral_shape(x: SeriesBatch, attr: Array) -> Array:
    """Standard deviation, skewness and kurtosis of the power's frequency."""
    offsets = _frequencies(x) - spectral_centroid(x)
    squares = offsets * offsets
    variance = _expected(x, squares)
    # A pure tone has a spread made of rounding errors, and no shape.
    scale = np.where(variance > _POWER_FLOOR**2, variance, np.nan)
    shape = {
        "spread": np.sqrt(variance),
        "skewness": _expected(x, squares * offsets) / scale**1.5,
        "kurtosis": _expected(x, squares * squares) / scale**2,
    }
    return _if_varying(x, by_option(attr, shape))


@feature(grid(q=[0.05, 0.25, 0.5, 0.75, 0.95, 0.99]), cost=4)
def spectral_rolloff(x: SeriesBatch, q: float) -> Array:
    """Lowest frequency up to which the share `q` of the power lies."""
    below = count(_power(x).cumulative.values < q - _POWER_FLOOR)
    return _if_varying(x, (below + 1) / x.lengths)


@feature(grid(attr=["frequency", "share"]), cost=3, vectorised=True)
def spectral_peak(x: SeriesBatch, attr: Array) -> Array:
    """Frequency with the most power, and its share of the power."""
    power = _power(x)
    strongest = (power.values >= power.max - _POWER_FLOOR).argmax(axis=1, keepdims=True)
    peak = {"frequency": (strongest + 1) / x.lengths, "share": power.max}
    return _if_varying(x, by_option(attr, peak))


@feature(cost=3)
def spectral_entropy(x: SeriesBatch) -> Array:
    """Entropy of the shares of power, over its greatest possible value."""
    power = _power(x)
    return _if_varying(x, power.total(entr(power.values)) / np.log(power.lengths))


@shared
def _log_power(x: SeriesBatch) -> SeriesBatch:
    return _power(x).like(np.log(_power(x).values + _POWER_FLOOR))


@feature(cost=2)
def spectral_flatness(x: SeriesBatch) -> Array:
    """Logarithm of the power's geometric mean over its arithmetic mean."""
    return _log_power(x).mean + np.log(x.spectrum.lengths)


@feature(cost=3)
def spectral_slope(x: SeriesBatch) -> Array:
    """Slope of log power against log frequency."""
    power = _log_power(x)
    frequency = power.like(np.log(np.arange(1, power.width + 1)) + 0 * power.values)
    return power.average(frequency.centred.values * power.values) / frequency.variance


@shared
def _band_levels(x: SeriesBatch) -> Array:
    """Give the log of the mean power in bands that widen with frequency, as mel bands do."""
    edges = x.spectrum.lengths * np.arange(_BANDS + 1) ** 2 // _BANDS**2
    starts, stops = edges[:, :-1], np.maximum(edges[:, 1:], edges[:, :-1] + 1)
    return np.log(_power(x).sum_between(starts, stops) / (stops - starts) + _POWER_FLOOR)


@feature(grid(band=range(_BANDS)), cost=3, vectorised=True)
def band_power(x: SeriesBatch, band: Array) -> Array:
    """Log of the mean share of power in 16 bands, whose edges grow as squares."""
    return _band_levels(x)[:, band]


@feature(grid(number=range(1, 13)), cost=3, vectorised=True)
def cepstral_coefficient(x: SeriesBatch, number: Array) -> Array:
    """Orthonormal cosine transform of `band_power`."""
    return np.asarray(dct(_band_levels(x), norm="ortho")[:, number])
