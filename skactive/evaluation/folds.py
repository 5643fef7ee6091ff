"""The repeats of a comparison on labelled data."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from skactive.base.folds import make_folds
from skactive.evaluation.statistics import Pairing
from skactive.inputs import Records, Status, derive_seed
from skactive.inputs.checks import check_count
from skactive.inputs.targets import infer_labels
from skactive.inputs.types import Array, Ints, Rows


@dataclass(frozen=True)
class Fold:
    """The rows and the seed of one repeat."""

    train: Ints
    test: Ints
    seed: int


def check_labelled(X: Rows, y: Any) -> tuple[Rows, Array]:
    """Return data in which every row has its answer, as a simulation needs."""
    records = Records.read(X, y.toarray() if sparse.issparse(y) else y)
    if (missing := records.where(Status.OPEN)).size:
        raise ValueError(
            f"y has no value in {missing.size} rows, the first at position {missing[0]}. "
            "A comparison replays known answers, so pass the labelled rows alone."
        )
    y = infer_labels(records.y)
    return records.X, y[:, 0] if y.shape[1:] == (1,) else y


def make_repeats(
    X: Rows, y: Array, cv: Any, groups: Ints | None, stratify: bool, n_seeds: int, seed: int
) -> tuple[list[Fold], Pairing]:
    """Return ``n_seeds`` consecutive folds for each split, and how they depend on each other."""
    check_count(n_seeds, "n_seeds")
    stratify = stratify and y.ndim == 1
    splits = make_folds(cv, X, y, groups, derive_seed(seed), stratify=stratify, shuffle=True)
    runs = product(range(len(splits)), range(n_seeds))
    folds = [Fold(*splits[split], derive_seed(seed, split, repeat)) for split, repeat in runs]
    if len({(train.tobytes(), test.tobytes()) for train, test in splits}) == 1:
        return folds, Pairing()  # only the seeds vary, and they are independent
    n_train, n_test = np.sum([(len(train), len(test)) for train, test in splits], axis=0)
    return folds, Pairing(n_seeds, float(n_test / n_train))
