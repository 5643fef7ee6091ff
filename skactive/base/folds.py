"""Split rows into the folds that the trials of a search, or the methods of a comparison, share."""

import copy
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from skactive.inputs import Array, Ints, Rng, Rows, check_count, check_memory, row_keys

#: The positions of the training rows and of the test rows.
Split: TypeAlias = tuple[Ints, Ints]


def make_folds(
    cv: Any, X: Rows, y: Array, groups: Any, seed: int, *, stratify: bool, shuffle: bool
) -> list[Split]:
    """Turn any of scikit-learn's forms of ``cv`` into splits; an unseeded one follows ``seed``.

    A number gives folds that keep each group on one side. If they are shuffled and there are no
    groups, the copies of a row stay together instead.
    """
    rows = np.arange(len(y))
    if cv is None or isinstance(cv, Integral):
        cv = check_count(cv, "cv", minimum=2)
        if groups is not None:
            kind = StratifiedGroupKFold if stratify else GroupKFold
            cv = kind(min(cv, max(2, len(np.unique(groups)))), shuffle=shuffle)
        elif shuffle:
            if cv > len(y):
                raise ValueError(f"cv asks for {cv} folds, but there are only {len(y)} rows.")
            # Numbered by first appearance, so that the folds do not depend on the container of X.
            units = pd.factorize(row_keys(X))[0]
            # So few distinct rows are levels, not leaked copies.
            units = units if units.max() + 1 >= 2 * cv else rows
            cv = _deal(units, y if stratify else None, cv, np.random.default_rng(seed))
        elif stratify and np.unique(y, return_counts=True)[1].min() < cv:
            cv = _deal(rows, y, cv, None)
    splitter = copy.copy(check_cv(cv, y, classifier=stratify))
    if getattr(splitter, "random_state", seed) is None:
        splitter.random_state = seed
    n_splits = splitter.get_n_splits(X, y, groups)
    check_memory(16 * n_splits * len(y), f"{n_splits:,} splits of {len(y):,} rows")
    splits = [(rows[train], rows[test]) for train, test in splitter.split(X, y, groups)]
    if not splits:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")
    for number, (train, test) in enumerate(splits):
        if train.size == 0 or test.size == 0:
            raise ValueError(f"Split {number} of cv has an empty side.")
        if (shared := np.intersect1d(train, test)).size:
            raise ValueError(f"Split {number} of cv both trains and tests on row {shared[0]}.")
    return splits


def _deal(units: Ints, y: Array | None, n_folds: int, rng: Rng | None) -> list[Split]:
    """Deal units of rows out to the folds, class by class, however small a class is."""
    first = np.unique(units, return_index=True)[1]
    order = np.arange(len(first)) if rng is None else rng.permutation(len(first))
    if y is not None:
        classes = pd.factorize(y)[0][first]
        order, sizes = order[np.argsort(classes[order], kind="stable")], np.bincount(classes)
        if sizes.max() > 1:  # the only row of a class cannot be predicted, so it always trains
            order = order[sizes[classes[order]] > 1]
    fold = np.full(len(first), -1)
    fold[order] = np.arange(len(order)) % n_folds
    tests = (fold[units] == k for k in range(min(n_folds, len(order))))
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]
