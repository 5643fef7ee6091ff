"""Functions of two channels: how they correlate, which one leads, and at which frequencies.

Both channels are standardised and are zero outside their own span. A positive lag means that the
second channel follows the first.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy import fft

from skactive.inputs import Array, Ints
from skactive.timeseries.function import FeatureFunction, Setting, by_option, grid
from skactive.timeseries.panel import Panel

#: The edges of the bands, as shares of the highest frequency.
_EDGES = np.array([0, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1])
_BATCH_POINTS = 2**17


class PairBatch:
    """The Fourier transforms of pairs of channels of one length, padded against wrapping."""

    def __init__(self, first: Array, second: Array, length: int) -> None:
        self.first, self.second, self.length = first, second, length
        self.reach = length // 2

    @cached_property
    def cross_spectrum(self) -> Array:
        return np.asarray(self.first.conj() * self.second)

    @cached_property
    def correlations(self) -> Array:
        """The cross-correlation at each lag from ``-reach`` to ``reach``."""
        circular = fft.irfft(self.cross_spectrum, _padded(self.length))
        return np.hstack(
            [circular[:, circular.shape[1] - self.reach :], circular[:, : self.reach + 1]]
        )


def pair_correlation(x: PairBatch, lag: Array) -> Array:
    """Cross-correlation at a lag; at lag 0, Pearson's."""
    values = x.correlations[:, x.reach + np.clip(lag, -x.reach, x.reach)]
    return np.where(np.abs(lag) <= x.reach, values, np.nan)


def pair_lag(x: PairBatch, attr: Array) -> Array:
    """The highest and the lowest cross-correlation within half the length, and their lags."""
    rows, found = np.arange(len(x.first)), {}
    for name, at in (("peak", x.correlations.argmax(1)), ("trough", x.correlations.argmin(1))):
        found[name] = x.correlations[rows, at][:, None]
        found[f"{name}_lag"] = np.where(np.isnan(found[name]), np.nan, at[:, None] - x.reach)
    return by_option(attr, found)


def pair_coherence(x: PairBatch, band: Array, attr: Array) -> Array:
    """The complex coherency in each of seven bands of frequency, and its modulus."""
    edges = np.ceil(_EDGES * (x.first.shape[1] - 1)).astype(np.intp)[:-1]
    terms = x.cross_spectrum, np.abs(x.first) ** 2, np.abs(x.second) ** 2
    cross, first, second = (np.add.reduceat(term, edges, axis=1) for term in terms)
    value = (cross / np.sqrt(first * second))[:, band]
    return by_option(attr, {"real": value.real, "imag": value.imag, "abs": np.abs(value)})


_SETTINGS: dict[Callable[..., Array], list[Setting]] = {
    pair_correlation: grid(lag=[0, 1, -1, 2, -2, 4, -4, 8, -8, 16, -16]),
    pair_lag: grid(attr=["peak", "peak_lag", "trough", "trough_lag"]),
    pair_coherence: grid(band=range(len(_EDGES) - 1), attr=["real", "imag", "abs"]),
}
PAIR_FUNCTIONS = {
    f.__name__: FeatureFunction(f.__name__, f, settings, 5, "skactive", "pair", "pairs", "pairs")
    for f, settings in _SETTINGS.items()
}


def pair_batches(panel: Panel, pairs: Ints) -> Iterator[tuple[Ints, Ints, PairBatch]]:
    """Yield batches with the row and the pair of each entry. A channel is transformed once."""
    channels, places = np.unique(pairs, return_inverse=True)
    ends = (panel.starts + panel.lengths)[:, channels]
    lengths = ends[:, places].max(axis=2) * (panel.lengths[:, pairs].min(axis=2) > 1)
    for length in np.unique(lengths[lengths > 0]).tolist():
        rows = np.flatnonzero((lengths == length).any(axis=1))
        step = max(_BATCH_POINTS // (length * len(channels)), 1)
        for some in np.split(rows, range(step, len(rows), step)):
            spectra = _spectra(panel, some, channels, length)
            entries = np.argwhere(lengths[some] == length)
            size = max(_BATCH_POINTS // length, 1)
            for part in np.split(entries, range(size, len(entries), size)):
                row, pair = part.T
                first, second = (spectra[row, places[pair, side]] for side in (0, 1))
                yield some[row], pair, PairBatch(first, second, length)


def _padded(length: int) -> int:
    return int(fft.next_fast_len(length + length // 2, real=True))


def _spectra(panel: Panel, rows: Ints, channels: Ints, length: int) -> Array:
    """Transform each channel at unit norm, in its own place in time; a constant one is NaN."""
    row, channel = np.nonzero(panel.lengths[np.ix_(rows, channels)])
    batch = panel.batch(rows[row], channels[channel])
    times = np.arange(length) - panel.starts[rows[row], channels[channel]][:, None]
    values = np.zeros((len(rows), len(channels), length))
    norms = np.sqrt(batch.variance * batch.lengths)
    values[row, channel] = np.nan_to_num(batch.centred.at(times)) / norms
    return np.asarray(fft.rfft(values, _padded(length)))
