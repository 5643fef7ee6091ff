"""Series with their targets, groups and weights, for classes or for numbers."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.class_weight import compute_sample_weight

from skactive.base.folds import check_groups, related_groups
from skactive.inputs import Array, Floats, Ints, Rows, check_choice, n_rows, paired
from skactive.inputs.targets import as_targets, infer_labels, missing_mask
from skactive.selection.ridge import Targets
from skactive.timeseries.labelled_table import quintiles
from skactive.timeseries.panel import Panel, check_series
from skactive.timeseries.windows import Spans

#: Whole numbers with more values than the first may be a quantity; past the second they are one.
_DOUBTFUL_CLASSES, _MOST_CLASSES = 20, 64
_WHICH = (
    "Pass task='regression' if they are quantities, or task='classification' if they are names."
)


def task_of(estimator: Any, task: str | None) -> str | None:
    """Give the task that the user has stated, by an estimator or by name."""
    if task is not None:
        check_choice(task, "task", ["classification", "regression"])
    if estimator is None:
        return task
    if not (is_classifier(estimator) or is_regressor(estimator)):
        raise ValueError(f"estimator must be a classifier or a regressor; got {estimator!r}.")
    return "classification" if is_classifier(estimator) else "regression"


@dataclass(frozen=True, eq=False)
class Labelled:
    """Validated series and what is known of each."""

    panel: Panel
    y: Array
    is_regression: bool = False
    groups: Ints | None = None
    weights: Floats | None = None

    @classmethod
    def read(
        cls,
        X: Rows,
        y: Any,
        task: str | None,
        groups: Any = None,
        sample_weight: Any = None,
        class_weight: Any = None,
    ) -> "Labelled":
        """Without a task, ``y`` must plainly hold classes."""
        panel, is_regression = check_series(X), task == "regression"
        if y is None:
            raise ValueError("A feature search requires y to be passed, but the target y is None.")
        y = column_or_1d(as_targets(paired(X, y)), warn=True)
        check_consistent_length(panel, y)
        if (missing := missing_mask(y)).any():
            raise ValueError(f"y has no label (NaN or None) for series {missing.argmax()}.")
        y = infer_labels(y)
        assert_all_finite(y, input_name="y")
        y = _check_numbers(y) if is_regression else _check_classes(y, task is not None)
        weights = check_weights(paired(X, sample_weight, "sample_weight"), y)
        if class_weight is not None:
            if is_regression:
                raise ValueError("class_weight needs classes, but the task is regression.")
            weights = compute_sample_weight(class_weight, y) * (1 if weights is None else weights)
        groups = check_groups(groups, X)
        groups = related_groups(Spans.of(X), None if is_regression else y, groups, 5)
        weights = None if weights is None else weights / weights.mean()
        return cls(panel, y, is_regression, groups, weights)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints) -> "Labelled":
        groups = None if self.groups is None else self.groups[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Labelled(self.panel[rows], self.y[rows], self.is_regression, groups, weights)

    @cached_property
    def strata(self) -> Ints:
        """The classes, or the quintiles of a number, numbered from zero."""
        values = quintiles(self.y) if self.is_regression else self.y
        return np.unique(values, return_inverse=True)[1]

    @property
    def targets(self) -> Targets:
        values = (
            self.y[:, None] if self.is_regression else np.eye(self.strata.max() + 1)[self.strata]
        )
        return Targets.of(values, self.weights, self.groups)

    def sample(self, most: int | None, rows: Ints | None = None) -> Ints:
        """Pick about ``most`` of the rows that have any weight, across all targets."""
        rows = np.arange(len(self)) if rows is None else rows
        rows = rows if self.weights is None else rows[self.weights[rows] > 0]
        return rows if most is None else thin(rows, self.y, most)


def thin(rows: Ints, y: Array, most: int) -> Ints:
    """Keep about ``most`` of the rows, evenly spaced in order of target.

    A rare class keeps up to ten, so that it can be learnt and tested.
    """
    if len(rows) <= most:
        return rows
    # Shuffled, so that even spacing cannot fall in step with a pattern in the rows.
    shuffled = np.random.default_rng(0).permutation(rows)
    ordered = shuffled[np.argsort(y[shuffled], kind="stable")]
    _, firsts, counts = np.unique(y[ordered], return_index=True, return_counts=True)
    kept = np.arange(most) * len(rows) // most
    if len(counts) <= most // 2:
        least = min(10, most // len(counts))
        is_rare = counts * most < least * len(rows)
        ranks = np.arange(len(rows)) - firsts.repeat(counts)
        rare = np.flatnonzero(is_rare.repeat(counts) & (ranks < least))
        common, room = np.flatnonzero(~is_rare.repeat(counts)), most - len(rare)
        kept = (
            np.append(rare, common[np.arange(room) * len(common) // room]) if common.size else rare
        )
    return np.unique(ordered[kept])


def check_weights(sample_weight: Any, X: Rows) -> Floats | None:
    """Give one finite weight for each row, none negative and not all zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (size := n_rows(X),):
        raise ValueError(
            f"sample_weight needs a value for each of {size} rows; got {weights.shape}."
        )
    if (bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise ValueError(f"sample_weight is {weights[bad[0]]} in row {bad[0]}.")
    if np.count_nonzero(weights) < 2:
        raise ValueError("sample_weight is zero in all rows, or in all but one sample.")
    return weights


def _check_numbers(y: Array) -> Floats:
    if y.dtype.kind not in "biuf":
        raise ValueError(f"Regression needs numbers in y, but it holds {y.tolist()[0]!r}.")
    if len(y) < 2:
        raise ValueError("A search needs at least two series; got 1 sample.")
    return y.astype(float)


def _check_classes(y: Array, is_stated: bool) -> Array:
    counts = pd.Series(y).value_counts()
    if y.dtype.kind == "f" and (y % 1).any():
        raise ValueError(
            "y holds continuous numbers, which are no classes (Unknown label type). Pass "
            "task='regression', or a regressor as the estimator."
        )
    if not is_stated and y.dtype.kind in "iuf" and len(counts) > _DOUBTFUL_CLASSES:
        found = f"y holds {len(counts):,} different whole numbers in {len(y):,} series."
        if len(counts) > min(_MOST_CLASSES, 0.7 * len(y)):
            raise ValueError(f"{found} {_WHICH}")
        if counts.max() > 2 * counts.min():
            warnings.warn(f"{found} They are taken as classes. {_WHICH}", stacklevel=4)
    if len(counts) < 2:
        raise ValueError(f"y holds one class only, {y.tolist()[0]!r}; a search needs at least two.")
    return y
