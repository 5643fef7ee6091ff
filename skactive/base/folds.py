"""Split rows into the folds that the trials of a search, or the methods of a comparison, share."""

import copy
from collections.abc import Iterator
from numbers import Integral
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd
from sklearn.model_selection import BaseCrossValidator, GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils.multiclass import type_of_target

from skactive.inputs import (
    Array,
    Ints,
    Rng,
    Rows,
    as_targets,
    check_choice,
    check_count,
    check_memory,
    n_rows,
    paired,
    row_keys,
)
from skactive.timeseries.windows import Spans

#: The positions of the training rows and of the test rows.
Split: TypeAlias = tuple[Ints, Ints]


def make_folds(
    cv: Any, X: Rows, y: Array, groups: Any, seed: int, *, stratify: bool, shuffle: bool
) -> list[Split]:
    """Turn any of scikit-learn's forms of ``cv`` into splits; an unseeded one follows ``seed``.

    A number gives folds that keep each group on one side. If they are shuffled and there are no
    groups, the copies of a row stay together instead.
    """
    rows, spans = np.arange(len(y)), None
    if cv is None or isinstance(cv, Integral):
        cv = check_count(cv, "cv", minimum=2)
        spans = Spans.of(X)
        if (groups := related_groups(spans, y if stratify else None, groups, cv)) is not None:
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
    if spans is not None:  # purging
        splits = [(train[~spans.overlap(train, test)], test) for train, test in splits]
    if not splits:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")
    for number, (train, test) in enumerate(splits):
        if train.size == 0 or test.size == 0:
            raise ValueError(f"Split {number} of cv has an empty side.")
        if (shared := np.intersect1d(train, test)).size:
            raise ValueError(f"Split {number} of cv both trains and tests on row {shared[0]}.")
    return splits


def related_groups(spans: Spans | None, classes: Array | None, groups: Any, n_blocks: int) -> Any:
    """Give the user's groups, or for windows their recordings.

    If a class has only one recording, that cannot be left out, so blocks of time stand in.
    """
    if spans is None:
        return groups
    codes = spans.recordings if groups is None else pd.factorize(as_targets(groups))[0]
    if not np.array_equal(codes, spans.recordings):
        return groups
    strata = np.zeros_like(codes) if classes is None else pd.factorize(classes)[0]
    is_repeated = pd.Series(codes).groupby(strata).nunique().min() > 1
    return codes if is_repeated else spans.blocks(strata, n_blocks)


class WindowKFold(BaseCrossValidator):
    """Split the windows of :func:`make_windows` so that no two that overlap are on both sides.

    Whole recordings are left out. If there is only one, or only one of some class, consecutive
    blocks of time are, and the training windows that overlap them are dropped.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds, unless there are fewer recordings.

    Examples
    --------
    >>> import pandas as pd
    >>> from skactive import WindowKFold, make_windows
    >>> X, _, _ = make_windows(pd.DataFrame({"load": range(14)}), length=4, step=2)
    >>> sorted((train.tolist(), test.tolist()) for train, test in WindowKFold(2).split(X))
    [([0, 1], [3, 4, 5]), ([4, 5], [0, 1, 2])]
    """

    __metadata_request__split: ClassVar[dict[str, bool]] = {"groups": True}

    def __init__(self, n_splits: int = 5) -> None:
        self.n_splits = n_splits

    def split(self, X: Rows, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Yield the positions of each fold's training and test windows.

        Parameters
        ----------
        X : windows
            From :func:`make_windows`, or some of its rows.
        y : array-like of shape (n,), optional
            Classes are spread over the folds.
        groups : array-like of shape (n,), optional
            What to leave out together, if not the recordings.

        Yields
        ------
        train, test : ndarray of int
            The positions.
        """
        if Spans.of(X) is None:
            raise ValueError(
                "X carries no windows' ids. Pass the X of make_windows, or rows of it."
            )
        y = np.zeros(len(X)) if y is None else as_targets(paired(X, y))
        # Whole numbers with many values are a quantity, and a lone value has nothing to spread.
        stratify = 1 < len(pd.unique(y)) <= np.sqrt(len(y)) and type_of_target(y) != "continuous"
        groups = paired(X, groups, "groups")
        yield from make_folds(self.n_splits, X, y, groups, 0, stratify=stratify, shuffle=False)

    def get_n_splits(self, X: Rows = None, y: Any = None, groups: Any = None) -> int:
        """Count the folds.

        Parameters
        ----------
        X, y, groups : optional
            As in :meth:`split`. Without them, the answer is ``n_splits``.

        Returns
        -------
        int
            The number of folds.
        """
        return self.n_splits if X is None else len(list(self.split(X, y, groups)))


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


def check_groups(groups: Any, X: Rows) -> Ints | None:
    """Number the group of each row; with "copies", equal rows form a group."""
    if groups is None:
        return None
    if isinstance(groups := paired(X, groups, "groups"), str):
        check_choice(groups, "groups", ["copies"])
        groups = row_keys(X)
    if np.shape(groups) != (n_rows(X),):
        raise ValueError(f"X has {n_rows(X)} rows, but groups has shape {np.shape(groups)}.")
    numbers: Ints = pd.factorize(as_targets(groups), sort=True)[0]
    if (numbers < 0).any():
        raise ValueError(f"groups has no value at position {np.argmin(numbers)}.")
    return numbers
