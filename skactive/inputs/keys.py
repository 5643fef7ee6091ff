"""Recognise equal rows by their content, in any container."""

import hashlib
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from numpy.typing import NDArray
from scipy import sparse

from skactive.inputs.rows import as_rows, map_chunks, n_rows
from skactive.inputs.types import Array, Rows

Keys: TypeAlias = NDArray[np.uint64]

_NUMERIC_KINDS = "biuf"
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def row_keys(X: Rows) -> Keys:
    """Hash each row to 64 bits. Equal numbers get equal keys, whatever their type or container."""
    X = as_rows(X)
    if n_rows(X) == 0:
        return np.empty(0, dtype=np.uint64)
    if sparse.issparse(X):
        return _sparse_keys(X)
    if is_into_dataframe(X):
        columns = nw.from_native(X, eager_only=True).iter_columns()
        return _column_keys([column.to_numpy() for column in columns], n_rows(X))
    if isinstance(X, np.ndarray) and X.dtype.kind in _NUMERIC_KINDS:
        # Small pieces stay in the processor's cache.
        return map_chunks(_dense_keys, X, size=max(1, 32_768 // max(1, X[0].size)))
    if isinstance(X, np.ndarray) and X.ndim == 2:
        return _column_keys(list(X.T), len(X))
    return np.array([_item_key(row) for row in X], dtype=np.uint64)


def _scramble(bits: Keys) -> Keys:
    """Spread differences over all bits. Zero stays zero, so sparse and dense rows agree."""
    mixed = (bits ^ (bits >> np.uint64(32))) * _GOLDEN_RATIO
    return mixed ^ (mixed >> np.uint64(32))


def _column_weights(columns: Array) -> Keys:
    return _scramble(_scramble(columns.astype(np.uint64) + np.uint64(1))) | np.uint64(1)


def _value_bits(values: Array) -> Keys:
    if values.dtype.kind == "O":
        values = pd.Series(values).infer_objects().to_numpy()
    if values.dtype.kind == "O" and not all(map(pd.api.types.is_scalar, values)):
        return np.array([_item_key(value) for value in values], dtype=np.uint64)
    if values.dtype.kind not in _NUMERIC_KINDS:
        return np.asarray(pd.util.hash_array(values.astype(object)))
    numbers = np.add(values, 0.0, dtype=np.float64, order="C")  # adding turns -0.0 into 0.0
    numbers[np.isnan(numbers)] = np.nan
    return _scramble(numbers.view(np.uint64))


def _dense_keys(X: Array) -> Keys:
    bits = _value_bits(X.reshape(len(X), -1))
    return bits @ _column_weights(np.arange(bits.shape[1]))


def _column_keys(columns: list[Array], length: int) -> Keys:
    keys = np.zeros(length, dtype=np.uint64)
    for column, weight in zip(columns, _column_weights(np.arange(len(columns))), strict=True):
        keys += _value_bits(column) * weight
    return keys


def _sparse_keys(X: Rows) -> Keys:
    totals = np.zeros(X.nnz + 1, dtype=np.uint64)
    np.cumsum(_value_bits(X.data) * _column_weights(X.indices), out=totals[1:])
    return np.asarray(np.diff(totals[X.indptr]))


def _item_key(item: Any) -> np.uint64:
    values = np.asarray(item)
    if values.dtype.kind in _NUMERIC_KINDS:
        return np.uint64(_dense_keys(values.reshape(1, -1))[0])
    digest = hashlib.blake2b(repr(values.tolist()).encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(digest))
