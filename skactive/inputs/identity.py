"""Which row is this? Rows are known by their ids or, failing that, by their values."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from numpy.typing import NDArray
from scipy import sparse

from skactive.inputs.rows import as_rows, map_chunks, n_rows, take_rows
from skactive.inputs.series import series_names
from skactive.inputs.tables import READ_AS_MISSING, number_or_nan
from skactive.inputs.types import Array, Bools, Ints, Rows

Keys: TypeAlias = NDArray[np.uint64]

_NUMERIC_KINDS = "biuf"
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


# Text that a trip through CSV turns into a number or a gap
_READ_AS = {"true": 1.0, "false": 0.0} | dict.fromkeys(READ_AS_MISSING, np.nan)
_SINGLE_PRECISION = 0


def row_ids(X: Rows) -> pd.Index | None:
    """The index of a pandas object, or the ids of named series."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.index.to_flat_index()
    return series_names(X)[0]


def paired(X: Rows, answers: Any, name: str = "y") -> Any:
    """Return one answer for each row, unless their index pairs them otherwise than their order.

    Named series are then matched by id. For a pandas object either could be meant, so it is
    refused.
    """
    if not isinstance(answers, pd.Series | pd.DataFrame) or (ids := row_ids(X)) is None:
        return answers
    index = answers.index.to_flat_index()
    if index.equals(ids):
        return answers
    is_shared = ids.isin(index)
    where = "index" if isinstance(X, pd.DataFrame | pd.Series) else "ids"
    by_id = where == "ids" and not has_default_index(answers)
    if by_id and is_shared.all() and index.is_unique:
        return answers.iloc[index.get_indexer(ids)]
    if (by_id and is_shared.any()) or (is_shared.all() and index.isin(ids).all()):
        raise ValueError(
            f"{name} has the index of the rows in another order. Pass {name}.loc[X.{where}] to "
            f"pair them by index, or {name}.to_numpy() to pair them by position."
        )
    return answers


def has_default_index(X: Rows) -> bool:
    """Whether a pandas object's index only counts its rows."""
    index = getattr(X, "index", None)
    return isinstance(index, pd.Index) and not index.name and index.equals(pd.RangeIndex(len(X)))


def find_copies(rows: Rows, known: Rows) -> Ints:
    """For each row, the position of the first known row with the same values, or -1.

    Values are the same whatever their type, and despite what a trip through a file does to their
    last digits. An exact copy goes first.
    """
    found = np.full(n_rows(rows), -1)
    if not n_rows(known):
        return found
    # Single precision screens in one pass. Of the two finer grids, a blurred number can cross a
    # line of one at most.
    coarse = (row_keys(part, _SINGLE_PRECISION) for part in (rows, known))
    left = np.flatnonzero(pd.Index(next(coarse)).isin(next(coarse)))
    for bits in None, 30, 28, *[_SINGLE_PRECISION] * (_is_single(rows) or _is_single(known)):
        if len(left):
            keys, first = np.unique(row_keys(known, bits), return_index=True)
            at = pd.Index(keys).get_indexer(row_keys(take_rows(rows, left), bits))
            found[left[at >= 0]], left = first[at[at >= 0]], left[at < 0]
    return found


def is_among(X: Rows, keys: Keys) -> Bools:
    """Mark the rows of ``X`` that have one of these keys."""
    return pd.Index(row_keys(X)).isin(keys) if len(keys) else np.zeros(n_rows(X), dtype=bool)


def row_keys(X: Rows, bits: int | None = None) -> Keys:
    """Hash each row to 64 bits. Equal numbers get equal keys, whatever their type or container.

    With ``bits``, numbers are rounded first, and text is read as a CSV reader would.
    """
    X = as_rows(X)
    if n_rows(X) == 0:
        return np.empty(0, dtype=np.uint64)
    if sparse.issparse(X):
        totals = np.zeros(X.nnz + 1, dtype=np.uint64)
        np.cumsum(_value_bits(X.data, bits) * _column_weights(X.indices), out=totals[1:])
        return np.diff(totals[X.indptr])
    if isinstance(X, np.ndarray) and X.dtype.kind in _NUMERIC_KINDS:
        # Small pieces stay in the processor's cache.
        size = max(1, 32_768 // max(1, X[0].size))
        return map_chunks(partial(_dense_keys, bits=bits), np.asarray(X), size)
    if is_into_dataframe(X):
        columns = [c.to_numpy() for c in nw.from_native(X, eager_only=True).iter_columns()]
    elif isinstance(X, np.ndarray) and X.ndim == 2:
        columns = list(X.T)
    else:
        columns = [np.fromiter(X, dtype=object)]
        if not pd.api.types.is_scalar(columns[0][0]):
            return np.array([_item_key(row, bits) for row in X], dtype=np.uint64)
    keys = np.zeros(n_rows(X), dtype=np.uint64)
    for column, weight in zip(columns, _column_weights(np.arange(len(columns))), strict=True):
        keys += _value_bits(column, bits) * weight
    return keys


def _is_single(X: Rows) -> bool:
    dtypes = X.dtypes if is_into_dataframe(X) else [getattr(X, "dtype", None)]
    return any(str(dtype).lower() == "float32" for dtype in dtypes)


def _scramble(bits: Keys) -> Keys:
    """Spread differences over all bits. Zero stays zero, so sparse and dense rows agree."""
    mixed = (bits ^ (bits >> np.uint64(32))) * _GOLDEN_RATIO
    return mixed ^ (mixed >> np.uint64(32))


def _column_weights(columns: Array) -> Keys:
    return _scramble(_scramble(columns.astype(np.uint64) + np.uint64(1))) | np.uint64(1)


def _value_bits(values: Array, bits: int | None) -> Keys:
    if values.dtype.kind in _NUMERIC_KINDS:
        numbers = np.add(values, 0.0, dtype=np.float64, order="C")  # adding turns -0.0 into 0.0
        if bits == _SINGLE_PRECISION:
            with np.errstate(over="ignore"):
                numbers = numbers.astype(np.float32).astype(np.float64)
        elif bits is not None:  # large numbers keep more bits, as they may differ by an offset
            exponent = np.frexp(numbers)[1]
            shift = bits + exponent.clip(0, 12) - exponent
            rounded = np.ldexp(np.rint(np.ldexp(numbers, shift)), -shift)
            numbers = np.where(numbers == np.rint(numbers), numbers, rounded)
        numbers[np.isnan(numbers)] = np.nan
        return _scramble(numbers.view(np.uint64))
    cells = pd.Series(values).to_numpy(dtype=object)
    if pd.api.types.infer_dtype(cells) == "mixed" and not all(map(pd.api.types.is_scalar, cells)):
        return np.array([_item_key(cell, bits) for cell in cells], dtype=np.uint64)
    codes, distinct = pd.factorize(cells)
    # The last entry stands for a gap, whose code is -1.
    read = [_as_number(cell, parse=bits is not None) for cell in distinct] + [np.nan]
    texts = np.array([*map(str, distinct), ""], dtype=object)
    hashed = pd.util.hash_array(texts, categorize=False)
    is_text = [number is None for number in read]
    return np.where(is_text, hashed, _value_bits(np.array(read, dtype=float), bits))[codes]


def _as_number(cell: Any, parse: bool) -> float | None:
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, Real | np.bool_) else None
    if not parse or len(cell) > 30:
        return None
    return _READ_AS.get(cell.lower()) if np.isnan(number := number_or_nan(cell)) else number


def _dense_keys(X: Array, bits: int | None) -> Keys:
    values = _value_bits(X.ravel(), bits).reshape(len(X), -1)
    return values @ _column_weights(np.arange(values.shape[1]))


def _item_key(item: Any, bits: int | None) -> np.uint64:
    """Hash one row that is an array, a dict, several inputs side by side, or any other object."""
    if sparse.issparse(item):
        return row_keys(item.reshape(1, -1), bits)[0]
    if isinstance(item, Mapping):
        item = [part for pair in sorted(item.items(), key=repr) for part in pair]
    if isinstance(item, list | tuple):
        is_flat = all(isinstance(part, Real) for part in item)
        values = np.array(item, dtype=float) if is_flat else np.fromiter(item, dtype=object)
    else:
        values = np.ravel(np.asarray(item))
        if values.dtype == object and not (np.ndim(item) or pd.api.types.is_scalar(item)):
            values = np.array([repr(item)])
    return np.uint64(_dense_keys(values[None], bits)[0])
