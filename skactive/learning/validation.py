"""Checks of a pool and its targets that must not wait for a model to be fitted."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d, get_tags

from skactive.inputs import Array, Rows, as_rows, as_targets, missing_mask, n_rows


def check_pool(X: Rows) -> Rows:
    """Return ``X`` as rows, if it has any."""
    X = as_rows(X)
    if n_rows(X) == 0:
        raise ValueError("X has 0 samples, but fit needs at least one row, labelled or not.")
    return X


def check_targets(y: Any, estimator: Any) -> Array:
    """Return ``y`` as an array in which any label is one that the estimator could learn."""
    if y is None:
        raise ValueError(
            "ActiveLearner requires y to be passed, but the target y is None. "
            "With no labels yet, pass [None] * len(X)."
        )
    y, classifies = as_targets(y), is_classifier(estimator)
    if y.ndim == 2 and y.shape[1] == 1:
        is_expected = get_tags(estimator).target_tags.multi_output and not classifies
        y = column_or_1d(y, warn=not is_expected)
    if y.ndim > (1 if classifies else 2):
        takes = "one label" if classifies else "one number, or one row of numbers,"
        raise ValueError(f"y must hold {takes} for each row; it has the shape {y.shape}.")
    if y.ndim == 0 or y.dtype.kind in "biuc":
        return np.asarray(y)
    if not classifies:
        return _finite_numbers(y)
    if y.dtype.kind == "f":
        _finite_numbers(y)
    elif y.dtype == object:
        _check_one_kind(y)
    return np.asarray(y)


def _finite_numbers(y: Array) -> Array:
    numbers = pd.to_numeric(y.ravel(), errors="coerce")
    numbers = pd.Series(numbers).to_numpy(dtype=float, na_value=np.nan).reshape(y.shape)
    if (bad := np.argwhere(~np.isfinite(numbers) & ~pd.isna(y))).size:
        raise ValueError(
            f"y holds {y.item(*bad[0])!r} in row {bad[0][0]}, which is not a finite number "
            "(infinity is not allowed). Mark a row without a label by None or NaN."
        )
    return np.asarray(numbers)


def _check_one_kind(y: Array) -> None:
    known = np.flatnonzero(~missing_mask(y))
    is_text = np.array([isinstance(label, str) for label in y[known]], dtype=bool)
    if is_text.any() and not is_text.all():
        text, other = known[is_text.argmax()], known[is_text.argmin()]
        raise ValueError(
            f"y mixes text with other labels: {y[text]!r} in row {text} and {y[other]!r} in row "
            f"{other}. Mark a row without a label by None."
        )
