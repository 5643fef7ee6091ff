"""Reading the user's tables column by column, with errors that name the cell at fault."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse

from skactive.inputs import Floats, Ints, as_pandas
from skactive.spaces.categorical import Categorical, is_missing
from skactive.spaces.factors import NumericFactor

_MOST_NAMES_SHOWN = 12


def listing(items: Sequence[Any]) -> str:
    """Return the first few items, quoted, for an error message."""
    shown = ", ".join(map(repr, items[:_MOST_NAMES_SHOWN]))
    hidden = len(items) - _MOST_NAMES_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def as_frame(table: Any, names: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Return a table as a pandas frame. Columns that have no names get `names`, or x0, x1, ..."""
    if isinstance(table, pd.DataFrame):
        return table
    if nw.dependencies.is_into_dataframe(table):
        return as_pandas(table)
    if isinstance(table, pd.Series) and names is not None:
        is_column = len(names) == 1 and names[0] not in table.index
        return table.to_frame(names[0]) if is_column else pd.DataFrame([table.to_dict()])
    if isinstance(table, Mapping):
        is_columns = any(
            isinstance(v, list | range | np.ndarray | pd.Series) for v in table.values()
        )
        return pd.DataFrame(table if is_columns else [table])
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping | pd.Series):
        return pd.DataFrame([dict(row) for row in table])
    if sparse.issparse(table):
        raise TypeError("A table of runs must be dense, got a sparse matrix; use `.toarray()`.")
    return _name_columns(table, names)


def _name_columns(table: Any, names: Sequence[Hashable] | None) -> pd.DataFrame:
    array = np.asarray(table, dtype=object if isinstance(table, list | tuple) else None)
    if names is not None and array.ndim == 1 and (len(names) == 1 or array.size == 0):
        array = array.reshape(-1, len(names))
    if array.ndim != 2:
        raise ValueError(
            f"Expected a table with one row per run, got an array of shape {array.shape}. "
            "Reshape your data to two dimensions."
        )
    if names is None:
        names = [f"x{j}" for j in range(array.shape[1])]
    if array.shape[1] != len(names):
        raise ValueError(
            f"The table has {array.shape[1]} unnamed columns, but the space has "
            f"{len(names)} factors: {listing(names)}."
        )
    return pd.DataFrame(array, columns=list(names))


def is_unnamed(name: Any) -> bool:
    """Whether pandas or polars read this column without a header, as a saved index has none."""
    return isinstance(name, str) and (not name or name.startswith("Unnamed: "))


def select_columns(table: Any, names: Sequence[Hashable]) -> list[pd.Series]:
    """Return the columns called `names`, ignoring any others."""
    frame = as_frame(table, names)
    if isinstance(frame.columns, pd.RangeIndex) and not set(names) & set(frame.columns):
        frame = _name_columns(frame.to_numpy(dtype=object), names)
    absent = [name for name in names if name not in frame.columns]
    if absent:
        raise ValueError(
            f"The table has no column {listing(absent)}; it has {listing(list(frame.columns))}."
        )
    repeated = [name for name in frame.columns[frame.columns.duplicated()] if name in names]
    if repeated:
        raise ValueError(f"The table has more than one column {repeated[0]!r}.")
    return [frame[name] for name in names]


def cell_error(column: pd.Series, row: int, problem: str) -> ValueError:
    """Return an error that names a cell's column, value and row."""
    cell, label = column.iloc[[row]].tolist()[0], column.index[[row]].tolist()[0]
    where = f"row {row}" if label == row else f"row {row} (index {label!r})"
    value = f"no value ({cell!r}: NaN or empty)" if is_missing(cell) else repr(cell)
    return ValueError(f"Column {column.name!r} holds {value} in {where}; {problem}.")


def read_numbers(column: pd.Series, factor: NumericFactor | None = None) -> Floats:
    """Return a column of finite numbers, which may lie outside the factor's bounds."""
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        numbers = np.fromiter(map(_number_or_nan, column), dtype=float, count=len(column))
    broken = np.flatnonzero(~np.isfinite(numbers))
    if broken.size:
        raise cell_error(column, int(broken[0]), "expected a finite number")
    if factor is None or np.isinf(factor.n_levels):
        return np.asarray(numbers)
    # Text files and single precision blur the last digits of a level.
    nearest = factor.snap(numbers)
    return np.where(np.isclose(numbers, nearest, rtol=1e-7, atol=0), nearest, numbers)


def _number_or_nan(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def _distinct_cells(column: pd.Series) -> tuple[list[Any], Ints, Ints]:
    """Return the distinct cells, the row where each first appears, and which each row holds."""
    # Objects may be unhashable, and True equals 1, so they are told apart by their text.
    codes, _ = pd.factorize(
        column.map(repr) if column.dtype == object else column, use_na_sentinel=False
    )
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
    return Categorical([*factor.levels, *sorted(added, key=str)])
