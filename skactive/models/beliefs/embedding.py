"""Coordinates in which the distance between any two rows means something."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from pandas.api.types import is_list_like
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.utils.extmath import randomized_svd

from skactive.inputs import Floats, Rows, as_frame, as_rows, map_chunks, n_rows, take_rows
from skactive.inputs.tables import is_missing

Embedder = Callable[[Rows], Floats]

_REFERENCE_ROWS = 4096
_LEAST_ROWS, _MOST_CELLS = 512, 2**19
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


def scale_sample(X: Rows) -> Rows:
    """Rows enough to show each column's scale; of a wide array, a few hundred."""
    width = max(X[:1].size, 1) if isinstance(X, np.ndarray) else 1
    return reference_sample(X, int(np.clip(_MOST_CELLS // width, _LEAST_ROWS, _REFERENCE_ROWS)))


def fit_embedder(reference: Rows) -> Embedder:
    """Learn a map from rows like ``reference`` to a dense, finite and unit-free matrix."""
    return partial(map_chunks, _embedder(as_rows(scale_sample(reference))))


def _embedder(reference: Rows) -> Embedder:
    if sparse.issparse(reference):
        return _sparse_embedder(reference)
    if is_into_dataframe(reference):
        return _table_embedder(reference)
    first = next(iter(reference))
    if isinstance(first, Mapping):
        features = DictVectorizer()
        project = _sparse_embedder(features.fit_transform(reference))
        return lambda X: project(features.transform(X))
    if sparse.issparse(first):
        project = _sparse_embedder(sparse.vstack(list(reference), format="csr"))
        return lambda X: project(sparse.vstack(list(X), format="csr"))
    if _is_numeric(first):
        return _array_embedder(reference)
    return _table_embedder(reference) if is_list_like(first) else _text_embedder(reference)


def _is_numeric(row: Any) -> bool:
    try:
        return np.asarray(row).dtype.kind in "biuf"
    except ValueError:  # several inputs of different shapes
        return False


def _array_embedder(reference: Rows) -> Embedder:
    """Numbers, vectors, images or series. Other lengths are read at the same fractions."""
    shapes = set(map(np.shape, reference[:1] if getattr(reference, "ndim", 1) > 1 else reference))
    shape = next(iter(shapes))
    fractions = np.linspace(0, 1, shape[-1] if len(shapes) == 1 and shape else _SERIES_POINTS)

    def matrix(X: Rows) -> Floats:
        if len(shapes) == 1 and (not shape or getattr(X, "shape", ())[1:] == shape):
            return np.asarray(X, dtype=float)
        panel = (np.atleast_2d(np.asarray(row, dtype=float)) for row in X)
        return np.array([a[..., np.rint(fractions * (a.shape[-1] - 1)).astype(int)] for a in panel])

    standardise = _numeric_embedder(matrix(reference))
    return lambda X: standardise(matrix(X))


def _text_embedder(reference: Rows) -> Embedder:
    def texts(X: Rows) -> list[str]:
        return ["_" if is_missing(cell) else f"{cell}".strip() or "_" for cell in X]

    words = TfidfVectorizer(token_pattern=r"\w+|^\W+$")
    project = _sparse_embedder(words.fit_transform(texts(reference)))
    return lambda X: project(words.transform(texts(X)))


def _numeric_embedder(reference: Rows) -> Embedder:
    def matrix(X: Rows) -> Floats:
        return np.asarray(X, dtype=float).reshape(n_rows(X), int(np.prod(np.shape(X)[1:])))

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
        offsets *= weight
        return offsets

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
    """Numbers are standardised together, and every other column is embedded as its kind is."""
    table = _as_table(reference)
    numeric = table.select_dtypes(["number", "bool", "datetime", "datetimetz"]).columns
    parts = [(name, _column_embedder(table[name])) for name in table.columns.difference(numeric)]

    def numbers(table: pd.DataFrame) -> Floats:
        dated = table[numeric].select_dtypes(["datetime", "datetimetz", "timedelta"])
        seconds = {n: pd.to_numeric(c.dt.as_unit("us")).mask(c.isna()) for n, c in dated.items()}
        return (table[numeric].assign(**seconds)).to_numpy(dtype=float, na_value=np.nan)

    standardise = _numeric_embedder(numbers(table))

    def embed(X: Rows) -> Floats:
        table = _as_table(X)
        return np.hstack([standardise(numbers(table)), *(part(table[n]) for n, part in parts)])

    return embed


def _column_embedder(column: pd.Series) -> Embedder:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        ranks = {level: rank for rank, level in enumerate(column.dtype.categories)}
        standardise = _numeric_embedder(column.astype(object).map(ranks))
        return lambda cells: standardise(cells.astype(object).map(ranks))
    given = column.dropna()
    if len(given) and is_list_like(given.iloc[0]):
        return _embedder(column.to_numpy())
    counts = given.astype(str).value_counts()
    # Prose has spaces and seldom repeats; anything else is a set of levels.
    if 2 * len(counts) > len(given) > 0 and counts.index.str.contains(" ").mean() > 0.5:
        return _text_embedder(column)
    levels = pd.Index(sorted(counts.index[:_MAX_LEVELS]))
    indicators = np.eye(len(levels) + 1)  # the last is for gaps and for rare or unseen levels
    return lambda cells: indicators[levels.get_indexer(cells.astype(str))]


def _as_table(X: Rows) -> pd.DataFrame:
    table = as_frame(X) if is_into_dataframe(X) else pd.DataFrame([list(row) for row in X])
    return table.set_axis([str(j) for j in range(table.shape[1])], axis=1).infer_objects()
