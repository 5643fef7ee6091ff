"""How many labels an estimator needs, as far as its own parameters say."""

from math import ceil
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skactive.inputs import Array

_DEFAULT_FOLDS = 5


def unmet_need(estimator: Any, y: Array, min_labels: int) -> str | None:
    """Say what the labels ``y`` must grow to before a fit, or None if they are enough."""
    parts = [
        p for p in (estimator, *estimator.get_params().values()) if isinstance(p, BaseEstimator)
    ]
    folds = max(map(_folds, parts), default=1)
    nearest = (KNeighborsClassifier, KNeighborsRegressor)
    least = max((part.n_neighbors for part in parts if isinstance(part, nearest)), default=1)
    if folds > 1:  # a training fold needs the neighbours, and a test fold two rows for its score
        least = max(ceil(least * folds / (folds - 1)), 2 * folds)
    least = max(least, min_labels, 2)
    if not is_classifier(estimator):
        return f"{least} labels" if len(y) < least else None
    counts = np.unique(y, return_counts=True)[1]
    if len(y) < least or np.sum(counts >= folds) < 2:
        return f"{least} labels and two classes" + f" of {folds} labels each" * (folds > 1)
    if counts.min() < folds and any(isinstance(part, CalibratedClassifierCV) for part in parts):
        return f"{folds} labels of every class"
    return None


def _folds(part: Any) -> int:
    cv = getattr(part, "cv", 1)
    if cv is None:
        return 1 if isinstance(part, RidgeCV | RidgeClassifierCV) else _DEFAULT_FOLDS
    return cv if isinstance(cv, int) else int(getattr(cv, "n_splits", 1))
