"""Factors from the plain Python that stands for them, and from the columns of a table."""

from collections.abc import Hashable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skactive.inputs import read_numbers
from skactive.inputs.tables import is_missing, is_time
from skactive.spaces.categorical import Categorical
from skactive.spaces.factors import Discrete, Integer, NumericFactor, Real, is_number, spans_decades
from skactive.spaces.times import TimeLevels, time_range

Factor: TypeAlias = NumericFactor | Categorical


_TIME_TEXTS = {
    r"\d{4}-[01]\d-[0-3]\d([ T][\d:.]+)?": partial(pd.to_datetime, format="ISO8601"),
    r"\d{4}-[01]\d-[0-3]\d[ T][\d:.]+(Z|[+-][\d:]+)": partial(
        pd.to_datetime, format="ISO8601", utc=True
    ),
    r"\d+ days [\d:.]+": pd.to_timedelta,
}


def as_factor(name: Hashable, given: Any) -> Factor:
    """Read a tuple as a continuous range, a range as integers and a list as levels."""
    try:
        return _as_factor(given)
    except ValueError as error:
        raise ValueError(f"Factor {name!r}: {error}") from None


def _as_factor(given: Any) -> Factor:
    if isinstance(given, NumericFactor | Categorical):
        return given
    if isinstance(given, range) and len(given) > 1:
        low, high = sorted((given[0], given[-1]))
        return Integer(low, high, step=abs(given.step))
    if isinstance(given, tuple):
        if len(given) == 2 and all(map(is_time, given)) and given[0] <= given[1]:
            return time_range(pd.Series(given))
        if len(given) != 2 or not all(map(is_number, given)):
            raise ValueError(
                f"a tuple is a range (low, high) of two finite numbers, got {given!r}. "
                "Use a list for a set of levels."
            )
        return Real(*given) if given[0] != given[1] else Discrete(given)
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise ValueError(
            f"expected (low, high), a range, a list of levels, Real, Integer, Discrete or "
            f"Categorical, got {given!r}. A list of one value holds a factor fixed."
        )
    levels = sorted(given, key=str) if isinstance(given, set | frozenset) else list(given)
    if levels and all(map(is_time, levels)):
        return TimeLevels(levels)
    return Discrete(levels) if levels and all(map(is_number, levels)) else Categorical(levels)


def infer_factor(column: pd.Series) -> Factor:
    """Return the narrowest factor that holds a column, whatever the order of its rows."""
    if column.dtype != "category" and len(times := column.dropna()) and all(map(is_time, times)):
        return time_range(column)
    if pd.api.types.infer_dtype(column) == "string":  # times, as a file returns them
        for pattern, parse in _TIME_TEXTS.items():
            if column.str.fullmatch(pattern, na=False).all():
                return time_range(parse(column))
    if not _holds_numbers(column):
        cells = column.drop_duplicates() if column.dtype != object else column
        return Categorical(sorted((None if is_missing(cell) else cell for cell in cells), key=str))
    values = np.unique(read_numbers(column))
    if len(values) == 1:
        return Discrete(values)
    return Real(float(values[0]), float(values[-1]), log=spans_decades(values))


def _holds_numbers(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    if pd.api.types.infer_dtype(column) == "boolean":
        return False
    if pd.api.types.is_numeric_dtype(column):
        return True
    # A stray "n/a" among numbers is a mistake to report, not a reason to forget their order.
    texts = column.dropna().astype(str).drop_duplicates()
    return bool(pd.to_numeric(texts, errors="coerce").notna().sum() > len(texts) / 2)
