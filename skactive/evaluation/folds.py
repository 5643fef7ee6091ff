"""Split data into the folds that all methods share."""

import copy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from skactive.evaluation.statistics import Pairing
from skactive.inputs import (
    Array,
    Ints,
    Rows,
    as_rows,
    as_targets,
    check_choice,
    check_count,
    check_memory,
    derive_seed,
    infer_labels,
    missing_mask,
    n_rows,
    row_keys,
)


@dataclass(frozen=True)
class Fold:
    """The rows and the seed of one repeat."""

    train: Ints
    test: Ints
    seed: int


def check_labelled(X: Rows, y: Any) -> tuple[Rows, Array]:
    """Return data in which every row has its answer, as a simulation needs."""
    X, y = as_rows(X), as_targets(y)
    if y.ndim == 0 or len(y) != n_rows(X):
        raise ValueError(f"X has {n_rows(X)} rows, but y has shape {y.shape}.")
    if (missing := np.flatnonzero(missing_mask(y))).size:
        raise ValueError(
            f"y has no value in {missing.size} rows, the first at position {missing[0]}. "
            "A comparison replays known answers, so pass the labelled rows alone."
        )
    return X, infer_labels(y[:, 0] if y.shape[1:] == (1,) else y)


def check_groups(groups: Any, X: Rows) -> Ints | None:
    """Number the group of each row; with "copies", equal rows form a group."""
    if groups is None:
        return None
    if isinstance(groups, str):
        check_choice(groups, "groups", ["copies"])
        groups = row_keys(X)
    if np.shape(groups) != (n_rows(X),):
        raise ValueError(f"X has {n_rows(X)} rows, but groups has shape {np.shape(groups)}.")
    numbers: Ints = pd.factorize(as_targets(groups), sort=True)[0]
    if (numbers < 0).any():
        raise ValueError(f"groups has no value at position {np.argmin(numbers)}.")
    return numbers


def make_folds(
    X: Rows, y: Array, cv: Any, groups: Ints | None, stratify: bool, n_seeds: int, seed: int
) -> tuple[list[Fold], Pairing]:
    """Return ``n_seeds`` consecutive folds for each split, and how they depend on each other."""
    check_count(n_seeds, "n_seeds")
    rows = np.arange(len(y))
    splits = [
        (rows[train], rows[test])
        for train, test in _split(X, y, cv, groups, stratify and y.ndim == 1, derive_seed(seed))
    ]
    if not splits:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")
    for number, (train, test) in enumerate(splits):
        if train.size == 0 or test.size == 0:
            raise ValueError(f"Split {number} of cv has an empty side.")
        if (shared := np.intersect1d(train, test)).size:
            raise ValueError(f"Split {number} of cv both trains and tests on row {shared[0]}.")
    folds = [
        Fold(train, test, derive_seed(seed, number, repeat))
        for number, (train, test) in enumerate(splits)
        for repeat in range(n_seeds)
    ]
    if len({(train.tobytes(), test.tobytes()) for train, test in splits}) == 1:
        return folds, Pairing()  # only the seeds vary, and they are independent
    n_train, n_test = np.sum([(len(train), len(test)) for train, test in splits], axis=0)
    return folds, Pairing(n_seeds, float(n_test / n_train))


def _split(X: Rows, y: Array, cv: Any, groups: Ints | None, stratify: bool, seed: int) -> Any:
    if isinstance(cv, Integral) or cv is None:
        n_folds = check_count(cv, "cv", minimum=2)
        if groups is None:
            return _deal(X, y, n_folds, stratify, np.random.default_rng(seed))
        kind = StratifiedGroupKFold if stratify else GroupKFold
        cv = kind(n_folds, shuffle=True)
    splitter = copy.copy(check_cv(cv))
    if getattr(splitter, "random_state", seed) is None:
        splitter.random_state = seed
    n_splits = splitter.get_n_splits(X, y, groups)
    check_memory(16 * n_splits * len(y), f"{n_splits:,} splits of {len(y):,} rows")
    return splitter.split(X, y, groups)


def _deal(
    X: Rows, y: Array, n_folds: int, stratify: bool, rng: np.random.Generator
) -> list[tuple[Ints, Ints]]:
    """Deal the distinct rows out to the folds, class by class; a copy follows its original."""
    if n_folds > len(y):
        raise ValueError(f"cv asks for {n_folds} folds, but there are only {len(y)} rows.")
    # Numbered by first appearance, so that the folds do not depend on the container of X.
    original = pd.factorize(row_keys(X))[0]
    if original.max() + 1 < 2 * n_folds:  # so few distinct rows are levels, not leaked copies
        original = np.arange(len(y))
    first = np.unique(original, return_index=True)[1]
    order = rng.permutation(len(first))
    if stratify:
        order = order[np.argsort(pd.factorize(y)[0][first[order]], kind="stable")]
    fold = (np.argsort(order) % n_folds)[original]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]
