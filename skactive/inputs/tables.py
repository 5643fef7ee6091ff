"""Read users' tables, with errors that name the cell at fault."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy import sparse

from skactive.inputs.types import Floats

#: Text that ``pandas.read_csv`` returns as a missing value, in lower case.
READ_AS_MISSING = frozenset({"", "none", "null", "na", "n/a", "nan", "<na>", "#n/a"})
_MOST_NAMES_SHOWN = 12
_COLUMN = list | range | np.ndarray | pd.Series


def is_missing(cell: object) -> bool:
    """Tell whether one cell of a table is empty."""
    return bool(pd.api.types.is_scalar(cell) and pd.isna(cell))


def listing(items: Sequence[Any]) -> str:
    """Return the first few items, quoted, for an error message."""
    shown = ", ".join(map(repr, items[:_MOST_NAMES_SHOWN]))
    hidden = len(items) - _MOST_NAMES_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown


def as_frame(table: Any, names: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """Return a table as a pandas frame. Columns that have no names get `names`, or x0, x1, ..."""
    if isinstance(table, pd.DataFrame):
        return table
    if is_into_dataframe(table):
        columns = nw.from_native(table, eager_only=True).iter_columns()
        # A list keeps the integers of a column with gaps, and neither form needs pyarrow.
        cells = {c.name: c.to_list() if c.null_count() else c.to_numpy() for c in columns}
        return pd.DataFrame(cells)
    if isinstance(table, pd.Series) and names is not None:
        is_column = len(names) == 1 and names[0] not in table.index
        return table.to_frame(names[0]) if is_column else pd.DataFrame([table.to_dict()])
    if isinstance(table, Mapping):
        is_columns = any(isinstance(cells, _COLUMN) for cells in table.values())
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


def cell_error(column: pd.Series, row: int | np.intp, problem: str) -> ValueError:
    """Return an error that names a cell's column, value and row."""
    cell, label = column.iloc[[row]].tolist()[0], column.index[[row]].tolist()[0]
    where = f"row {row}" if label == row else f"row {row} (index {label!r})"
    value = f"no value ({cell!r}: NaN or empty)" if is_missing(cell) else repr(cell)
    return ValueError(f"Column {column.name!r} holds {value} in {where}; {problem}.")


def read_numbers(column: pd.Series, *, gaps: bool = False) -> Floats:
    """Return a column of finite numbers; with ``gaps``, an empty cell gives NaN."""
    if column.dtype.kind in "biuf":
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    else:
        numbers = np.fromiter(map(number_or_nan, column), dtype=float, count=len(column))
    broken = ~np.isfinite(numbers)
    if gaps and broken.any():
        broken &= column.notna().to_numpy()
    for row in np.flatnonzero(broken):
        raise cell_error(column, row, "expected a finite number")
    return numbers


def number_or_nan(cell: Any) -> float:
    """Read one cell as a number, if it is one."""
    try:
        return float(cell)
    except (TypeError, ValueError):
        return np.nan


def is_time(cell: object) -> bool:
    """Whether a cell is a date, a moment or a duration."""
    return isinstance(cell, date | timedelta | np.datetime64 | np.timedelta64) and pd.notna(cell)


def as_seconds(times: pd.Series) -> Floats:
    """Durations in seconds, and moments in seconds since 1970; NaN for a gap."""
    if times.dtype.kind != "m" and not isinstance(times.dropna().iloc[:1].squeeze(), timedelta):
        times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
    return pd.to_timedelta(times).dt.total_seconds().to_numpy()
