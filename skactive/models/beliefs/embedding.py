"""Coordinates in which the distance between any two rows means something."""

from collections.abc import Callable
from functools import partial

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.extmath import randomized_svd

from skactive.inputs import Floats, Rows, as_rows, map_chunks, n_rows, take_rows

Embedder = Callable[[Rows], Floats]

_REFERENCE_ROWS = 4096
_WIDEST_DENSIFIED = 256
_SPARSE_DIMENSIONS = 64
_MAX_LEVELS = 64
_SERIES_POINTS = 32


def reference_sample(X: Rows, size: int = _REFERENCE_ROWS) -> Rows:
    """A fixed sample of the rows, by default large enough to learn scales from."""
    if n_rows(X) <= size:
        return X
    chosen = np.random.default_rng(0).choice(n_rows(X), size, replace=False)
    return take_rows(X, np.sort(chosen))


def fit_embedder(reference: Rows) -> Embedder:
    """Learn a map from rows like ``reference`` to a dense, finite and unit-free matrix."""
    reference = as_rows(reference_sample(reference))
    if sparse.issparse(reference):
        embed = _sparse_embedder(reference)
    elif is_into_dataframe(reference):
        embed = _table_embedder(reference)
    elif isinstance(first := next(iter(reference)), str):
        words = TfidfVectorizer(token_pattern=r"\w+")
        project = _sparse_embedder(words.fit_transform(reference))
        return partial(map_chunks, lambda texts: project(words.transform(texts)))
    elif np.asarray(first).dtype.kind not in "biuf":
        embed = _table_embedder(reference)
    elif isinstance(reference, np.ndarray) or len({np.shape(row) for row in reference}) == 1:
        embed = _numeric_embedder(reference)
    else:
        standardise = _numeric_embedder(_resample(reference))
        return partial(map_chunks, lambda series: standardise(_resample(series)))
    return partial(map_chunks, embed)


def _numeric_embedder(reference: Rows) -> Embedder:
    def matrix(X: Rows) -> Floats:
        return np.asarray(X, dtype=float).reshape(n_rows(X), -1)

    values = matrix(reference)
    known = np.isfinite(values)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.where(known, values, 0.0).sum(axis=0) / count
    spread = np.sqrt(np.sum(np.where(known, values - centre, 0.0) ** 2, axis=0) / count)
    varies = spread > 1e-12 * np.abs(centre)
    weight = np.divide(1.0, spread, out=np.zeros_like(spread), where=varies)

    def embed(X: Rows) -> Floats:
        offsets = matrix(X) - centre
        offsets[~np.isfinite(offsets)] = 0.0
        return offsets * weight

    return embed


def _sparse_embedder(reference: Rows) -> Embedder:
    if reference.shape[1] <= _WIDEST_DENSIFIED:
        standardise = _numeric_embedder(reference.toarray())
        return lambda X: standardise(X.toarray())
    # Word weights and indicators keep their size; a column in large units must not drown them.
    reference = sparse.csr_array(reference, dtype=float, copy=True)
    np.nan_to_num(reference.data, copy=False)
    used = np.union1d(reference.indices, [0])  # hashed features leave most columns empty
    shrink = 1 / np.maximum(abs(reference[:, used]).max(axis=0).toarray().ravel(), 1.0)
    scaled = reference[:, used] @ sparse.diags_array(shrink)
    axes = randomized_svd(scaled, _SPARSE_DIMENSIONS, n_iter=2, random_state=0)[2] * shrink
    return lambda X: np.nan_to_num(X.tocsr()[:, used] @ axes.T)


def _table_embedder(reference: Rows) -> Embedder:
    table = _as_table(reference)
    numeric = table.select_dtypes(["number", "bool"]).columns
    levels = table.columns.difference(numeric)
    standardise = _numeric_embedder(table[numeric]) if len(numeric) else None
    encoder = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MAX_LEVELS, sparse_output=False
    )
    if len(levels):
        encoder.fit(table[levels].astype(str).to_numpy())

    def embed(X: Rows) -> Floats:
        table = _as_table(X)
        blocks = [] if standardise is None else [standardise(table[numeric])]
        if len(levels):
            blocks.append(encoder.transform(table[levels].astype(str).to_numpy()))
        return np.hstack(blocks)

    return embed


def _as_table(X: Rows) -> pd.DataFrame:
    if is_into_dataframe(X):
        columns = nw.from_native(X, eager_only=True).iter_columns()
        X = {position: column.to_numpy() for position, column in enumerate(columns)}
    return pd.DataFrame(X).infer_objects()


def _resample(series: Rows) -> Floats:
    """Read series of unequal length at the same fractions of their length."""
    fractions = np.linspace(0, 1, _SERIES_POINTS)
    panel = (np.atleast_2d(channels) for channels in series)
    return np.array([a[:, np.rint(fractions * (a.shape[1] - 1)).astype(int)] for a in panel])
