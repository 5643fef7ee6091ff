"""A block of series, and the intermediate results that feature functions share.

``values`` is ``(n, width)``: one series a row, padded on the right with NaN. Every per-series
quantity is an ``(n, 1)`` column, so that it broadcasts against the values and against a vector of
parameters. Sums skip the padding rather than add zeros, which makes them equal to the last bit to
the sum of the series alone: a row never depends on its neighbours.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

import numpy as np

from skactive.inputs import Array

Step = TypeVar("Step", bound=Callable[..., Any])
Value = TypeVar("Value")

#: A range within this share of the numbers' size is rounding error, as between 0.3 and 0.1 + 0.2.
_ROUNDING = 4 * np.finfo(float).eps


def compiled(module: str = "loops") -> ModuleType:
    """Load a module of compiled loops, and numba with it, on first use."""
    return import_module(f"skactive.timeseries.{module}")


def shared(step: Step) -> Step:
    """Compute ``step(batch, *arguments)`` once for a batch, however many functions ask for it."""

    @wraps(step)
    def remembered(batch: "SeriesBatch", *arguments: Hashable) -> Any:
        key = (step, *arguments)
        if key not in batch.results:
            batch.results[key] = step(batch, *arguments)
        return batch.results[key]

    return cast(Step, remembered)


class lazy(Generic[Value]):
    """``functools.cached_property`` without the lock that, in Python 3.11, all threads share."""

    def __init__(self, compute: Callable[["SeriesBatch"], Value]) -> None:
        self.compute = compute

    def __get__(self, batch: "SeriesBatch", owner: type) -> Value:
        value = vars(batch)[self.compute.__name__] = self.compute(batch)
        return value


def count(flags: Array) -> Array:
    """Count the true entries of each row. Comparisons with the padding are false."""
    packed = np.bitwise_count(np.packbits(flags, axis=1))
    return packed.sum(axis=1, keepdims=True, dtype=np.intp)


class SeriesBatch:
    """Series of any lengths, side by side."""

    def __init__(self, values: Array, lengths: Array) -> None:
        self.values = values if values.shape[1] else np.full((len(values), 1), np.nan)
        self.lengths = lengths
        self.results: dict[Hashable, Any] = {}

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @lazy
    def inside(self) -> Array | bool:
        """Mark what is not padding, in the form that NumPy's ``where=`` takes."""
        return bool(self.lengths.min() == self.width) or np.arange(self.width) < self.lengths

    def like(self, values: Array) -> "SeriesBatch":
        """Wrap values that have the same lengths and padding as these."""
        batch = SeriesBatch(values, self.lengths)
        vars(batch)["inside"] = self.inside
        return batch

    def shortened(self, values: Array, by: int) -> "SeriesBatch":
        """Wrap values computed from windows of ``by + 1`` points."""
        return SeriesBatch(values, np.maximum(self.lengths - by, 0))

    def levelled(self, magnitude: Array) -> "SeriesBatch":
        """Make constant each series that varies only by rounding errors at ``magnitude``."""
        spread = self.max - self.min
        is_noise = (spread > 0) & (spread <= _ROUNDING * magnitude)
        if not is_noise.any():
            return self
        return self.like(np.where(is_noise & self.inside, self.min, self.values))

    def window(self, offset: int, span: int) -> Array:
        """Give the point at ``offset`` in every window of ``span + 1`` points."""
        return self.values[:, offset : offset + max(self.width - span, 0)]

    def by_length(self, longest: int | None = None) -> Iterator[tuple[Array, int]]:
        """Group the rows that are not empty by their length, capped at ``longest``."""
        lengths = np.minimum(self.lengths[:, 0], longest or self.width)
        for length in np.unique(lengths[lengths > 0]).tolist():
            yield np.flatnonzero(lengths == length), length

    def dilations(self, points: float, powers: Array) -> Array:
        """Raise to each power the dilation at which so many points span the whole series."""
        widest = np.maximum((self.lengths - 1) / (points - 1), 1)
        # The margin keeps a whole power from rounding down on some processors.
        return (widest**powers + 1e-9).astype(np.intp)

    def total(self, terms: Array) -> Array:
        """Sum ``terms``, which are laid out like the values, over each series."""
        return np.add.reduce(terms, axis=1, keepdims=True, where=self.inside)

    def average(self, terms: Array) -> Array:
        return self.total(terms) / self.lengths

    def sum_between(self, starts: Array, stops: Array) -> Array:
        """Sum each series over its own ranges of positions; an empty range gives zero."""
        offsets = self.width * np.arange(len(self.values))[:, None]
        edges = np.minimum(np.stack([starts, stops], axis=-1), self.width) + offsets[..., None]
        sums = np.add.reduceat(np.append(self.values, 0.0), edges.ravel())[::2]
        return np.where(starts < stops, sums.reshape(starts.shape), 0.0)

    def at(self, positions: Array | int) -> Array:
        """Pick values by position; NaN where a series has no such position."""
        rows = np.arange(len(self.values))[:, None]
        picked = self.values[rows, np.minimum(np.maximum(positions, 0), self.width - 1)]
        return np.where((positions >= 0) & (positions < self.lengths), picked, np.nan)

    def quantile(self, q: Array | float) -> Array:
        """Interpolate between order statistics, rounding as ``numpy.quantile`` does."""
        position = (self.lengths - 1) * q
        below = position.astype(np.intp)
        weight = position - below
        low, high = self.sorted.at(below), self.sorted.at(below + (weight > 0))
        step = high - low
        return np.where(weight < 0.5, low + step * weight, high - step * (1 - weight))

    @lazy
    def sum(self) -> Array:
        return self.total(self.values)

    @lazy
    def min(self) -> Array:
        return np.fmin.reduce(self.values, axis=1, keepdims=True)

    @lazy
    def max(self) -> Array:
        return np.fmax.reduce(self.values, axis=1, keepdims=True)

    @lazy
    def magnitude(self) -> Array:
        return np.maximum(self.max, -self.min)

    @lazy
    def mean(self) -> Array:
        # Rounding would otherwise give a constant series a spread.
        return np.where(self.min == self.max, self.min, self.sum / self.lengths)

    @lazy
    def median(self) -> Array:
        return self.quantile(0.5)

    @lazy
    def variance(self) -> Array:
        return self.centred.squared.sum / self.lengths

    @lazy
    def std(self) -> Array:
        return np.sqrt(self.variance)

    @lazy
    def sorted(self) -> "SeriesBatch":
        return self.like(np.sort(self.values, axis=1))

    @lazy
    def absolute(self) -> "SeriesBatch":
        return self.like(np.abs(self.values))

    @lazy
    def squared(self) -> "SeriesBatch":
        return self.like(np.square(self.values))

    @lazy
    def cumulative(self) -> "SeriesBatch":
        return self.like(np.cumsum(self.values, axis=1))

    @lazy
    def centred(self) -> "SeriesBatch":
        return self.like(self.values - self.mean)

    @lazy
    def standardised(self) -> "SeriesBatch":
        """Zero mean and unit variance; a constant series becomes zeros."""
        return self.like(self.centred.values / np.where(self.std > 0, self.std, 1.0))

    @lazy
    def diff(self) -> "SeriesBatch":
        """The steps. Those of a straight line are equal, whatever rounding did to its points."""
        return self.shortened(self.window(1, 1) - self.window(0, 1), 1).levelled(self.magnitude)

    @lazy
    def runs(self) -> "SeriesBatch":
        """The length of each run of equal values at its last position, and zero elsewhere."""
        return self.like(compiled().run_lengths(self.values))

    @lazy
    def fourier(self) -> "SeriesBatch":
        """The one-sided discrete Fourier transform."""
        transform = np.full((len(self.values), self.width // 2 + 1), complex(np.nan, np.nan))
        for rows, length in self.by_length():
            transform[rows, : length // 2 + 1] = np.fft.rfft(self.values[rows, :length])
        transform[(self.min == self.max)[:, 0], 1:] *= 0  # only rounding errors there
        return SeriesBatch(transform, self.lengths // 2 + (self.lengths > 0))

    @lazy
    def spectrum(self) -> "SeriesBatch":
        """The amplitudes of the Fourier transform, without frequency zero."""
        return self.fourier.shortened(self.fourier.absolute.values[:, 1:], 1)
