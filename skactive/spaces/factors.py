"""Numeric factors: continuous ranges, regular steps and lists of numbers."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from numbers import Real as Number

import numpy as np

from skactive.inputs import Array, Floats, Ints

# A bound within this fraction of a step from a level still includes that level.
_SLACK = 1e-7


def is_number(value: object) -> bool:
    """Tell whether `value` is a finite number and not a boolean."""
    return (
        isinstance(value, Number)
        and not isinstance(value, bool | np.timedelta64)
        and math.isfinite(value)
    )


def spans_decades(values: Floats) -> bool:
    """Tell whether sorted distinct numbers are much more evenly spread on a log scale."""
    if len(values) < 3 or values[0] <= 0 or values[-1] < 99.9 * values[0]:
        return False

    def unevenness(points: Floats) -> float:
        return float(np.abs((points - points[0]) / np.ptp(points) - even).mean())

    even = np.linspace(0, 1, len(values))
    return unevenness(np.log(values)) < unevenness(values) / 2


class NumericFactor:
    """What ordered factors share. Levels, where there are any, are computed and never listed."""

    low: float
    high: float
    log: bool

    @property
    def n_levels(self) -> float:
        """The number of values that the factor can take; infinite if it is continuous."""
        raise NotImplementedError

    def level(self, positions: Ints) -> Floats:
        """Return the levels at `positions`, counted from the lowest.

        Parameters
        ----------
        positions : ndarray of int of shape (n,)
            Positions among the levels, from zero.

        Returns
        -------
        ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.
        """
        raise NotImplementedError

    def rank(self, values: Floats) -> Floats:
        """Return the position of each value among the levels, fractional between two.

        Parameters
        ----------
        values : ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.

        Returns
        -------
        ndarray of shape (n,)
            Fractional between two levels.
        """
        raise NotImplementedError

    def position(self, values: Floats) -> Ints:
        """Return the position of the level nearest to each value.

        Parameters
        ----------
        values : ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.

        Returns
        -------
        ndarray of int of shape (n,)
            Positions among the levels, from zero.
        """
        return np.rint(np.clip(self.rank(values), 0, self.n_levels - 1)).astype(np.intp)

    def snap(self, values: Floats) -> Floats:
        """Return the nearest values that the factor can take.

        Parameters
        ----------
        values : ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.

        Returns
        -------
        ndarray of shape (n,)
            Within the bounds and on the levels.
        """
        if math.isinf(self.n_levels):
            return np.clip(values, self.low, self.high)
        return self.level(self.position(values))

    def to_unit(self, values: Floats) -> Floats:
        """Scale values so that the bounds become 0 and 1.

        Parameters
        ----------
        values : ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.

        Returns
        -------
        ndarray of shape (n,)
            Settings scaled so that the bounds are 0 and 1.
        """
        if not self.log:
            return (values - self.low) / (self.high - self.low or abs(self.low) or 1.0)
        # A past run at zero has no logarithm: it stands one whole range below the bounds.
        ratio = self.high / self.low
        return np.log(np.maximum(values / self.low, 1 / ratio)) / math.log(ratio)

    def from_unit(self, unit: Floats) -> Floats:
        """Undo `to_unit`, and return the nearest values that the factor can take.

        Parameters
        ----------
        unit : ndarray of shape (n,)
            Settings scaled so that the bounds are 0 and 1.

        Returns
        -------
        ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.
        """
        inside = self._between(np.clip(unit, 0, 1), self.low, self.high)
        return self.snap(np.where(unit >= 1, self.high, inside))

    def draw(self, uniform: Floats, low: Floats | float, high: Floats | float) -> Floats:
        """Turn uniform numbers into values spread evenly from `low` to `high`.

        Parameters
        ----------
        uniform : ndarray of shape (n,)
            Numbers between 0 and 1.
        low, high : float or ndarray of shape (n,)
            The range, within the bounds.

        Returns
        -------
        ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.
        """
        if math.isinf(self.n_levels):
            return self.snap(self._between(uniform, low, high))
        first = np.ceil(self.rank(np.asarray(low)) - _SLACK)
        last = np.floor(self.rank(np.asarray(high)) + _SLACK)
        positions = self._draw_positions(uniform, first, last)
        return self.level(np.clip(positions, 0, self.n_levels - 1).astype(np.intp))

    def column(self, values: Floats) -> Array:
        """Return values in the type that the user's table should hold.

        Parameters
        ----------
        values : ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.

        Returns
        -------
        ndarray of shape (n,)
            Integers or floats.
        """
        return values

    def _draw_positions(self, uniform: Floats, first: Floats, last: Floats) -> Floats:
        return np.minimum(np.floor(first + uniform * (last - first + 1)), last)

    def _between(self, share: Floats, low: Floats | float, high: Floats | float) -> Floats:
        return low * (high / low) ** share if self.log else low + share * (high - low)


@dataclass(frozen=True)
class Real(NumericFactor):
    """A range of real numbers, both ends included.

    Parameters
    ----------
    low, high : float
        The bounds.
    log : bool, default=False
        Whether ratios matter rather than differences, as with a rate or a dose.
    step : float, optional
        If given, only ``low``, ``low + step``, ... up to ``high`` can be set.

    Examples
    --------
    >>> from skactive import Real, Space
    >>> Space({"dose": Real(0.1, 0.4, step=0.1)}).grid()["dose"].tolist()
    [0.1, 0.2, 0.3, 0.4]
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        if not (is_number(self.low) and is_number(self.high) and self.low < self.high):
            raise ValueError(f"{self!r} needs finite numbers with low < high.")
        if self.log and self.low <= 0:
            raise ValueError(f"{self!r} is log-scaled, so low must be above zero.")
        if self.step is not None and not (is_number(self.step) and self.step > 0):
            raise ValueError(f"{self!r} needs a step above zero.")

    @property
    def n_levels(self) -> float:
        if self.step is None:
            return math.inf
        return math.floor((self.high - self.low) / self.step + _SLACK) + 1

    @property
    def _stride(self) -> float:
        if self.step is None:
            raise TypeError(f"{self!r} is continuous and has no levels.")
        return self.step

    def level(self, positions: Ints) -> Floats:
        # Rounding gives 0.3, as the user would type it, rather than 0.30000000000000004.
        exponents = (Decimal(str(number)).as_tuple().exponent for number in (self.low, self.step))
        values = self.low + np.asarray(positions, dtype=float) * self._stride
        decimals = max(0, -min(map(int, exponents)))
        return np.minimum(np.round(values, decimals), self.high)

    def rank(self, values: Floats) -> Floats:
        return (values - self.low) / self._stride

    def _draw_positions(self, uniform: Floats, first: Floats, last: Floats) -> Floats:
        if not self.log:
            return super()._draw_positions(uniform, first, last)
        start, stop = self.low + first * self._stride, self.low + (last + 1) * self._stride
        return np.minimum(np.floor(self.rank(self._between(uniform, start, stop))), last)


@dataclass(frozen=True)
class Integer(Real):
    """A range of whole numbers, both ends included.

    Parameters
    ----------
    low, high : int
        The bounds.
    log : bool, default=False
        Whether ratios matter rather than differences.
    step : int, default=1
        The distance between neighbouring values.

    Examples
    --------
    >>> from skactive import Integer, Space
    >>> Space({"cycles": Integer(10, 40, step=10)}).grid()["cycles"].tolist()
    [10, 20, 30, 40]
    """

    step: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(is_number(end) and end % 1 == 0 for end in (self.low, self.high, self.step)):
            raise ValueError(f"{self!r} needs whole numbers; use Real(step=...) for fractions.")

    def column(self, values: Floats) -> Array:
        return values.astype(np.int64) if (values % 1 == 0).all() else values


@dataclass(frozen=True, init=False)
class Discrete(NumericFactor):
    """A list of numbers whose order and distances mean something.

    Parameters
    ----------
    values : iterable of float
        The values that can be set.
    log : bool, optional
        Whether ratios matter rather than differences. By default they do if the values span
        two decades or more and are spread evenly over them, as in ``[0.01, 0.1, 1, 10]``.

    Examples
    --------
    >>> from skactive import Discrete
    >>> Discrete([120, 90, 105])
    Discrete(values=(90, 105, 120), log=False)
    """

    values: tuple[float, ...]
    log: bool

    def __init__(self, values: Iterable[float], log: bool | None = None) -> None:
        given = [value.item() if isinstance(value, np.generic) else value for value in values]
        if not given or not all(map(is_number, given)):
            raise ValueError(f"Discrete needs one or more finite numbers, got {given!r}.")
        ordered = tuple(sorted(set(given)))
        if log and (ordered[0] <= 0 or len(ordered) < 2):
            raise ValueError(f"A log scale needs two or more values above zero, got {given!r}.")
        if log is None:
            log = spans_decades(np.array(ordered, dtype=float))
        vars(self).update(values=ordered, log=log, low=ordered[0], high=ordered[-1])

    @property
    def n_levels(self) -> float:
        return len(self.values)

    def level(self, positions: Ints) -> Floats:
        return np.array(self.values, dtype=float)[positions]

    def rank(self, values: Floats) -> Floats:
        levels = self.to_unit(np.array(self.values, dtype=float))
        return np.interp(self.to_unit(values), levels, np.arange(len(levels)))

    def column(self, values: Floats) -> Array:
        whole = all(isinstance(value, Integral) for value in self.values)
        return values.astype(np.int64) if whole and (values % 1 == 0).all() else values
