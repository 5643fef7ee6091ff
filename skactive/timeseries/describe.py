"""Meta-features of a data set, in the five groups of Rivolli et al. (2022)."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy.sparse import issparse
from scipy.special import entr
from sklearn.tree import DecisionTreeRegressor

from skactive.inputs import Array, Rows, as_frame, as_rows, n_rows, paired, take_rows
from skactive.linalg import solve_ridge
from skactive.timeseries import labelled_table as measures
from skactive.timeseries.landmarks import series_landmarks
from skactive.timeseries.panel import check_series
from skactive.timeseries.transformer import TimeSeriesFeatures

Values: TypeAlias = dict[str, Any]

_MOST_COLUMNS = 128
_BINS = 4


def describe_dataset(X: Rows, y: Any, *, n_jobs: int | None = None) -> pd.Series:
    """Describe a labelled set of series by landmarks, its shape, and its feature table.

    Counts cover the whole data set. The rest is measured on at most 150 series, taken evenly from
    each class, and only those are extracted. A measure that is undefined, such as a correlation
    when no feature varies, is zero.

    Parameters
    ----------
    X : series in any form that :class:`TimeSeriesFeatures` takes
        The series; in a list, each has the shape (length,) or (channels, length).
    y : array-like of shape (n,)
        Classes, or numbers, which are cut into quintiles. Rows without a label are skipped.
    n_jobs : int, default=None
        Workers for the extraction.

    Returns
    -------
    pandas.Series
        How each family of functions and each plain view does, relative to the families' mean; the
        length and roughness; and the measures of :func:`describe_table`. All are finite.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive import describe_dataset
    >>> noise = np.random.default_rng(0).normal(size=(20, 50))
    >>> X, y = np.vstack([noise[:10], noise[10:].cumsum(axis=1)]), np.repeat([0, 1], 10)
    >>> describe_dataset(X, y)[["n_rows", "n_classes", "class_entropy"]].tolist()
    [20.0, 2.0, 1.0]
    """
    panel = check_series(X)
    rows, classes, class_sizes = measures.sample_rows(paired(X, y), len(panel))
    features = TimeSeriesFeatures(n_jobs=n_jobs).fit(panel := panel[rows])
    table = features.table(panel)
    landmarks = series_landmarks(panel, table, features.column_functions_, classes)
    return pd.concat([landmarks, _describe(table, classes, class_sizes)])


def describe_table(table: Any, y: Any) -> pd.Series:
    """Describe a table by its size, and by statistics, entropies, a tree and simple models.

    Parameters
    ----------
    table : table or sparse matrix of shape (n_rows, n_features)
        The features. Text counts by the frequency of its levels, and a list of texts as one column.
    y : array-like of shape (n_rows,)
        Classes, or numbers, which are cut into quintiles.

    Returns
    -------
    Series
        The meta-features by name.

    Examples
    --------
    >>> from skactive import describe_table
    >>> describe_table([[0, 5], [1, 5], [8, 5], [9, 5]], list("aabb"))["constant_share"].item()
    0.5
    """
    y, table = paired(table, y), as_rows(table)
    if not n_rows(table):
        raise ValueError("Expected a table with rows and columns; got no rows.")
    rows, classes, class_sizes = measures.sample_rows(y, n_rows(table))
    return _describe(_as_numbers(take_rows(table, rows)), classes, class_sizes)


def _as_numbers(sample: Rows) -> Array:
    sample = sample.toarray() if issparse(sample) else sample
    if not is_into_dataframe(sample):
        sample = np.asarray(sample, dtype=None if hasattr(sample, "dtype") else object)
        if sample.dtype.kind in "biuf" and sample.ndim == 2 and sample.size:
            return sample.astype(float, copy=False)
        if not sample.size or (sample.ndim != 2 and not isinstance(sample.flat[0], str)):
            raise ValueError(f"Expected a table with rows and columns; got shape {sample.shape}.")
        sample = pd.DataFrame(sample)
    columns = []
    for _, column in as_frame(sample).infer_objects().items():
        if column.dtype.kind not in "biuf":
            levels = column.astype(str).where(column.notna())
            column = levels.map(levels.value_counts().rank(method="first"))
        columns.append(column.to_numpy(float, na_value=np.nan))
    return np.column_stack(columns)


def _describe(sample: Array, classes: Array, class_sizes: Array) -> pd.Series:
    varying = np.flatnonzero(np.fmax.reduce(sample) > np.fmin.reduce(sample))
    z = measures.standardise(sample[:, varying[:: len(varying) // _MOST_COLUMNS + 1]])
    if not z.size:
        z = np.zeros((len(z), 1))
    with np.errstate(all="ignore"):
        separation = np.nan_to_num(measures.class_separation(z, classes))
        values = _simple(sample, len(varying), class_sizes) | _statistical(z, classes, separation)
        values |= _information(z, classes, class_sizes) | _tree(z, classes)
        values |= _landmarks(z, classes, separation)
    numbers = np.nan_to_num(np.array(list(values.values()), dtype=float), posinf=0, neginf=0)
    return pd.Series(numbers, index=list(values))


def _summary(name: str, values: Array) -> Values:
    return {f"{name}_{kind}": getattr(values, kind)() for kind in ("mean", "std", "max")}


def _simple(sample: Array, n_varying: int, class_sizes: Array) -> Values:
    n_rows, n_columns = class_sizes.sum(), sample.shape[1]
    return {
        "n_rows": n_rows,
        "n_columns": n_columns,
        "n_classes": len(class_sizes),
        "rows_per_column": n_rows / n_columns,
        "rows_per_class": n_rows / len(class_sizes),
        "majority_share": class_sizes.max() / n_rows,
        "minority_share": class_sizes.min() / n_rows,
        "missing_share": np.count_nonzero(np.isnan(sample)) / sample.size,
        "constant_share": 1 - n_varying / n_columns,
    }


def _statistical(z: Array, classes: Array, separation: Array) -> Values:
    unit = np.nan_to_num(z / z.std(axis=0))
    squares = unit * unit
    correlation = unit.T @ unit / len(z)
    pairs = np.abs(correlation[np.triu_indices_from(correlation, 1)])
    smaller = correlation if len(correlation) < len(z) else unit @ unit.T
    spectrum = np.linalg.eigvalsh(smaller)[::-1] / np.trace(smaller)
    return {
        **_summary("abs_skewness", np.abs(np.mean(squares * unit, axis=0))),
        **_summary("kurtosis", np.mean(squares * squares, axis=0) - 3),
        **_summary("separation", separation),
        "outlier_share": np.mean(squares > 9),
        "abs_correlation_mean": pairs.sum() / len(pairs),
        "correlated_share": np.sum(pairs > 0.5) / len(pairs),
        "first_component_share": spectrum[0],
        "components_for_95": np.sum(np.cumsum(spectrum) < 0.95) + 1,
        "effective_rank": 1 / np.sum(spectrum**2),
        "target_alignment": measures.alignment(z @ z.T, measures.target_gram(classes)),
    }


def _bits(counts: Array) -> Array:
    """Give the entropy of the counts along the last axis."""
    return entr(counts / counts.sum(axis=-1, keepdims=True)).sum(axis=-1) / np.log(2)


def _information(z: Array, classes: Array, class_sizes: Array) -> Values:
    """Measure entropies with each column cut into four bins of equal width."""
    low, high = z.min(axis=0), z.max(axis=0)
    bins = np.nan_to_num((z - low) / (high - low) * _BINS).astype(int).clip(0, _BINS - 1)
    members = measures.class_indicators(classes)
    counts = np.stack([(bins == number).T @ members for number in range(_BINS)], axis=1)
    column, joint = _bits(counts.sum(axis=2)), _bits(counts.reshape(len(counts), -1))
    target = _bits(members.sum(axis=0))
    mutual = (column + target - joint).round(12)
    return {
        "class_entropy": _bits(class_sizes),
        "class_balance": _bits(class_sizes) / np.log2(len(class_sizes)),
        **_summary("column_entropy", column),
        "joint_entropy_mean": joint.mean(),
        **_summary("mutual_information", mutual),
        "equivalent_columns": target / mutual.mean(),
        "noise_to_signal": column.mean() / mutual.mean() - 1,
    }


def _tree(z: Array, classes: Array) -> Values:
    """Describe a fully grown tree. Squared error on class indicators is the Gini impurity."""
    model = DecisionTreeRegressor(max_features="sqrt", random_state=0)
    tree = model.fit(z, measures.class_indicators(classes)).tree_
    is_leaf = tree.children_left < 0
    depths, sizes = tree.compute_node_depths()[is_leaf] - 1, tree.n_node_samples[is_leaf]
    return {
        "tree_leaves": tree.n_leaves,
        "tree_leaves_per_row": tree.n_leaves / len(z),
        "tree_leaves_per_class": tree.n_leaves / (classes.max() + 1),
        **_summary("tree_depth", depths),
        "tree_largest_leaf": sizes.max() / len(z),
        "tree_top_importance": tree.compute_feature_importances().max(),
    }


def _landmarks(z: Array, classes: Array, separation: Array) -> Values:
    """Score simple classifiers, leaving one row out at a time."""
    members, gram = measures.class_indicators(classes), z @ z.T
    same_class = measures.same_class(classes)
    distances = measures.distances_to_others(gram)

    def accuracy(votes: Array) -> Any:
        return np.mean(votes.argmax(axis=1) == classes)

    def neighbour(columns: Array) -> float:
        nearby = measures.distances_to_others(z[:, columns] @ z[:, columns].T)
        return measures.neighbour_accuracy(nearby, same_class)

    def ridge(kernel: Array) -> Any:
        inverse = solve_ridge(kernel + 1, np.eye(len(z)), 0.1)
        return accuracy(members - inverse @ members / np.diag(inverse)[:, None])

    # The squared distance to a class's mean, with the row itself taken out of its own class.
    sizes, sums = members.sum(axis=0), gram @ members
    to_mean = np.diag(gram)[:, None] - 2 * sums / sizes + (members * sums).sum(axis=0) / sizes**2
    to_mean = np.where(sizes > members, to_mean * (sizes / (sizes - members)) ** 2, np.inf)
    ranked = np.argsort(-separation, kind="stable")
    return {
        "landmark_neighbour": measures.neighbour_accuracy(distances, same_class),
        "landmark_neighbour_margin": measures.neighbour_margin(distances, same_class),
        "landmark_best_column": neighbour(ranked[:1]),
        "landmark_best_ten_columns": neighbour(ranked[:10]),
        "landmark_worst_column": neighbour(ranked[-1:]),
        "landmark_centroid": accuracy(-to_mean),
        "landmark_linear": ridge(gram / z.shape[1]),
        "landmark_rbf": ridge(np.exp(-distances / (2 * z.shape[1])) + np.eye(len(z))),
    }
