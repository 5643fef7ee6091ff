"""Count, pick and join the rows of any container, keeping its type."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe, is_into_series
from scipy import sparse

from skactive.inputs.series import NamedSeries, match_channels, series_names
from skactive.inputs.tables import as_frame, cell_error, listing
from skactive.inputs.types import Array, Ints, Rows

CHUNK_ROWS = 16_384


def as_rows(X: Rows) -> Rows:
    """Return ``X`` in a form whose rows can be picked, without copying it if it has one."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, list | np.ndarray) or is_into_dataframe(X) or is_into_series(X):
        return X
    if isinstance(X, tuple | range):
        return list(X)
    if hasattr(X, "__array__"):
        return np.asarray(X)
    raise TypeError(
        "Expected an array, a data frame, a sparse matrix or a list with one entry per row; "
        f"got {type(X).__name__}."
    )


def n_rows(X: Rows) -> int:
    """Count the rows of ``X``."""
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def take_rows(X: Rows, positions: Ints | Sequence[int] | slice) -> Rows:
    """Pick rows by position, whatever the index of ``X`` says."""
    X = as_rows(X)
    if not isinstance(positions, slice):
        positions = np.asarray(positions, dtype=np.intp)
        if isinstance(X, list):
            return [X[position] for position in positions]
    return X.iloc[positions] if isinstance(X, pd.DataFrame | pd.Series) else X[positions]


def concat_rows(parts: Sequence[Rows]) -> Rows:
    """Stack tables in the container of the first; the columns of frames are matched by name."""
    first, *rest = (as_rows(part) for part in parts)
    rest = [part for part in rest if n_rows(part)]
    if not rest:
        return first
    if sparse.issparse(first):
        return sparse.vstack([first, *map(sparse.csr_array, rest)], format="csr")
    if is_into_dataframe(first):
        return _concat_frames(first, rest)
    is_array = isinstance(first, np.ndarray) and (first.ndim > 1 or first.dtype != object)
    if is_array and all(_row_shapes(part) == {first.shape[1:]} for part in rest):
        joined = np.concatenate([np.asarray(part) for part in (first, *rest)])
        ids, channels = series_names([first, *rest])
        return joined if ids is None else NamedSeries.of(joined, ids, channels)
    return [row for part in (first, *rest) for row in part]


def match_columns(X: Rows, like: Rows) -> Rows:
    """Give rows the columns or channels of ``like``, in their order and with their types."""
    if not (is_into_dataframe(X) and is_into_dataframe(like)):
        return match_channels(X, series_names(like[:1] if isinstance(like, list) else like)[1])
    frame, wanted = nw.from_native(X, eager_only=True), list(like.columns)
    if absent := [name for name in wanted if name not in frame.columns]:
        raise ValueError(f"X lacks the columns {absent}, which were there in fit.")
    if frame.columns != wanted:
        X = frame[:, [frame.columns.index(name) for name in wanted]].to_native()
    if not isinstance(like, pd.DataFrame) or (X := as_frame(X)).dtypes.equals(like.dtypes):
        return X
    columns = [_cast(X[name], dtype) for name, dtype in like.dtypes.items()]
    return pd.concat(columns, axis="columns")


def map_chunks(function: Callable[[Rows], Array], X: Rows, size: int = CHUNK_ROWS) -> Array:
    """Apply a row-wise function in pieces, so that its temporaries stay small."""
    if n_rows(X) <= size:
        return function(X)
    pieces = (take_rows(X, slice(start, start + size)) for start in range(0, n_rows(X), size))
    return np.concatenate([function(piece) for piece in pieces])


def _row_shapes(X: Rows) -> set[tuple[int, ...]]:
    return {X.shape[1:]} if hasattr(X, "shape") else {np.shape(row) for row in X}


def _cast(column: pd.Series, dtype: Any) -> pd.Series:
    """Convert a column, unless that would change a value."""
    if isinstance(dtype, pd.CategoricalDtype):
        unseen = column.notna() & ~column.isin(dtype.categories)
        for row in np.flatnonzero(unseen & dtype.ordered):
            raise cell_error(
                column, row, f"the ordered levels are {listing(list(dtype.categories))}"
            )
        levels = [*dtype.categories, *column[unseen].unique()]
        return column.astype(object).astype(pd.CategoricalDtype(levels) if unseen.any() else dtype)
    with suppress(TypeError, ValueError):
        cast = column.astype(dtype)
        is_exact = dtype.kind not in "biu" or (cast == column).all()
        if is_exact and cast.isna().equals(column.isna()):
            return cast
    return column


def _concat_frames(first: Rows, rest: Sequence[Rows]) -> Rows:
    if not all(is_into_dataframe(part) for part in rest):
        raise TypeError("The earlier rows are a data frame, so pass the new rows as one too.")
    frames = [first, *(match_columns(part, first) for part in rest)]
    if not isinstance(first, pd.DataFrame):
        return nw.concat([nw.from_native(frame, eager_only=True) for frame in frames]).to_native()
    # pandas drops the categorical type when a part brings a new category.
    return match_columns(pd.concat(frames, ignore_index=True), first)
