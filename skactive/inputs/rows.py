"""Count, pick and join the rows of any container, keeping its type."""

from collections.abc import Callable, Sequence

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe, is_into_series
from scipy import sparse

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


def as_pandas(table: Rows) -> pd.DataFrame:
    """Return a frame of any library, or whatever else pandas reads, as a pandas frame."""
    if is_into_dataframe(table) and not isinstance(table, pd.DataFrame):
        # Lists keep integers with gaps and text as they are, and need no pyarrow.
        table = nw.from_native(table, eager_only=True).to_dict(as_series=False)
    return pd.DataFrame(table)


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
    if isinstance(first, np.ndarray) and (first.ndim > 1 or first.dtype != object):
        return np.concatenate([first, *map(np.asarray, rest)])
    return [row for part in (first, *rest) for row in part]


def match_columns(X: Rows, like: Rows) -> Rows:
    """Give a frame the columns of the frame ``like``, in their order; pass anything else on."""
    if not (is_into_dataframe(X) and is_into_dataframe(like)):
        return X
    frame, wanted = nw.from_native(X, eager_only=True), list(like.columns)
    if frame.columns == wanted:
        return X
    if absent := [name for name in wanted if name not in frame.columns]:
        raise ValueError(f"X lacks the columns {absent}, which were there in fit.")
    return frame[:, [frame.columns.index(name) for name in wanted]].to_native()


def map_chunks(function: Callable[[Rows], Array], X: Rows, size: int = CHUNK_ROWS) -> Array:
    """Apply a row-wise function in pieces, so that its temporaries stay small."""
    if n_rows(X) <= size:
        return function(X)
    pieces = (take_rows(X, slice(start, start + size)) for start in range(0, n_rows(X), size))
    return np.concatenate([function(piece) for piece in pieces])


def _concat_frames(first: Rows, rest: Sequence[Rows]) -> Rows:
    if not all(is_into_dataframe(part) for part in rest):
        raise TypeError("The earlier rows are a data frame, so pass the new rows as one too.")
    frames = [first, *(match_columns(part, first) for part in rest)]
    if isinstance(first, pd.DataFrame):
        joined = pd.concat(frames, ignore_index=True)
        # pandas drops the categorical type when the parts have different categories.
        return joined.astype(dict.fromkeys(first.select_dtypes("category"), "category"))
    return nw.concat([nw.from_native(frame, eager_only=True) for frame in frames]).to_native()
