"""Read a table's columns as the settings or levels of factors."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Floats, Ints, cell_error, listing, read_numbers
from skactive.inputs.tables import is_missing
from skactive.spaces.categorical import Categorical
from skactive.spaces.factors import NumericFactor
from skactive.spaces.times import Timed

_FAR_RANGES = 2


def read_column(
    column: pd.Series, factor: NumericFactor | Categorical, allow_unknown: bool
) -> Floats:
    """Return a numeric factor's column, which may lie outside its bounds."""
    if isinstance(factor, Categorical):
        return read_levels(column, factor, allow_unknown)
    numbers = factor.read(column) if isinstance(factor, Timed) else read_numbers(column)
    if np.isinf(factor.n_levels):
        return numbers
    # Text files and single precision blur the last digits of a level.
    nearest = factor.snap(numbers)
    blur = np.minimum(1e-7 * np.abs(nearest), 1e-4 * (factor.high - factor.low) or np.inf)
    return np.where(np.abs(numbers - nearest) <= blur, nearest, numbers)


def _distinct_cells(column: pd.Series) -> tuple[list[Any], Ints, Ints]:
    """Return the distinct cells, the row where each first appears, and which each row holds."""
    # Objects may be unhashable, and True equals 1, so they are told apart by their text.
    keys = column.map(repr) if column.dtype == object else column
    codes, _ = pd.factorize(keys, use_na_sentinel=False)
    first_rows = np.unique(codes, return_index=True)[1]
    return column.iloc[first_rows].tolist(), first_rows, codes


def read_levels(column: pd.Series, factor: Categorical, allow_unknown: bool) -> Floats:
    """Return the position of each cell's level; -1 for an unknown one, if that is allowed."""
    cells, first_rows, codes = _distinct_cells(column)
    positions = []
    for found, row in zip(factor.find(cells), first_rows, strict=True):
        if len(found) > 1:
            choices = listing([factor.levels[at] for at in found])
            raise cell_error(column, int(row), f"that could be any of the levels {choices}")
        if not found and not allow_unknown:
            raise cell_error(column, int(row), f"the space has {listing(factor.levels)}")
        positions.append(found[0] if found else -1)
    return np.asarray(np.array(positions, dtype=float)[codes])


def widen_levels(column: pd.Series, factor: Categorical) -> Categorical:
    """Return the factor with the column's other levels added, refusing evident misspellings."""
    cells, first_rows, _ = _distinct_cells(column)
    spellings = {str(level).strip().casefold() for level in factor.levels}
    added = []
    for cell, found, row in zip(cells, factor.find(cells), first_rows, strict=True):
        if found:
            continue
        if not is_missing(cell) and str(cell).strip().casefold() in spellings:
            raise cell_error(column, int(row), f"the space has {listing(factor.levels)}")
        added.append(None if is_missing(cell) else cell)
    return factor.with_levels([*factor.levels, *sorted(added, key=str)])


def warn_if_far(column: pd.Series, factor: NumericFactor, values: Floats) -> None:
    """Name the first setting that lies so far outside its bounds that it may be mistyped."""
    if factor.low == factor.high:
        return
    far = np.flatnonzero(np.abs(factor.to_unit(values) - 0.5) > _FAR_RANGES + 0.5)
    if len(far):
        ends = " to ".join(
            map(str, factor.column(np.array([factor.low, factor.high], dtype=float)))
        )
        others = f", as do {len(far) - 1} more" * (len(far) > 1)
        problem = f"that lies far outside the range {ends}{others}. It is used as it is"
        warnings.warn(str(cell_error(column, far[0], problem)), stacklevel=4)
