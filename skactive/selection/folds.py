"""Fix the folds that every trial of a search shares."""

from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv

from skactive.inputs import Array, Ints, check_count

Fold: TypeAlias = tuple[Ints, Ints]


def make_folds(cv: Any, y: Array, groups: Any = None) -> list[Fold]:
    """Turn any of scikit-learn's forms of ``cv`` into a list of (train, test) positions."""
    positions = np.arange(len(y))
    if cv is None or isinstance(cv, Integral):
        cv = check_count(5 if cv is None else cv, "cv", minimum=2)
        if groups is not None:
            cv = StratifiedGroupKFold(min(cv, max(2, len(np.unique(groups)))))
        elif np.unique(y, return_counts=True)[1].min() < cv:
            cv = _deal(y, cv)
    splits = check_cv(cv, y, classifier=True).split(positions[:, None], y, groups)
    folds = [(positions[train], positions[test]) for train, test in splits]
    if not folds:
        raise ValueError("cv gave no folds. A generator of folds can be used only once.")
    for number, (train, test) in enumerate(folds):
        if len(np.unique(y[train])) < 2 or not len(test):
            raise ValueError(f"Fold {number} needs two classes to train on and a series to test.")
    return folds


def thin(rows: Ints, y: Array, most: int) -> Ints:
    """Keep about ``most`` of the rows, evenly spaced within each class and at least one of each."""
    if len(rows) <= most:
        return rows
    ordered = rows[np.argsort(y[rows], kind="stable")]
    firsts = np.unique(y[ordered], return_index=True)[1]
    return np.sort(ordered[np.union1d(firsts, np.arange(most) * len(rows) // most)])


def _deal(y: Array, n_folds: int) -> list[Fold]:
    """Stratify classes that have fewer series than there are folds."""
    _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    tested = np.argsort(labels, kind="stable")
    if counts.max() > 1:
        # The only series of a class cannot be predicted, so it always trains.
        tested = tested[counts[labels[tested]] > 1]
    tests = [np.sort(tested[start::n_folds]) for start in range(min(n_folds, len(tested)))]
    return [(np.setdiff1d(np.arange(len(y)), test), test) for test in tests]
