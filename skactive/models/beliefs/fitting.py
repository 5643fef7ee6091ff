"""Fit any estimator on the labels so far, and say how many it needs."""

from math import ceil
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import RidgeClassifierCV, RidgeCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from skactive.inputs import Array, Floats, Records, Rows
from skactive.models.beliefs.families import FORESTS
from skactive.models.beliefs.unwrap import needs_targets, parts_of, unwrap
from skactive.models.beliefs.varied_tags import VariedTags

_DEFAULT_FOLDS = 5


class LabelEncoded(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Lets a classifier that takes only the labels 0, 1, 2... learn any, as XGBoost cannot."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Rows, y: Array, **params: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.__wrapped_fit__ = self.estimator_ = clone(self.estimator).fit(X, codes, **params)
        return self

    def predict(self, X: Rows) -> Array:
        return self.classes_[self.estimator_.predict(X)]

    def predict_proba(self, X: Rows) -> Floats:
        return self.estimator_.predict_proba(X)


def fit_estimator(estimator: Any, records: Records) -> Any:
    """Do the user's whole fit on a clone of an estimator."""
    fresh, y, params = clone(estimator), records.y, records.fit_params
    if isinstance(fresh, LabelEncoded | VariedTags):
        fresh = fresh.estimator
    parts = unwrap(fresh)
    if parts.model is fresh and not hasattr(fresh, "estimators"):
        params = parts.model_params(params)  # there is no wrapper to route them
    is_xgboost = any(kind.__name__ == "XGBClassifier" for kind in type(parts.model).__mro__)
    if y.ndim > 1 and is_classifier(fresh):
        y = y.astype(int)
        if not (parts.is_frozen or isinstance(parts.model, FORESTS) or np.ptp(y, axis=0).all()):
            fresh = VariedTags(fresh)
    elif is_xgboost and not parts.is_frozen and set(y) != set(range(len(set(y)))):
        fresh = LabelEncoded(fresh)
    try:
        return fresh.fit(records.X, y, **params)
    except ValueError as error:
        if y.ndim > 1 and is_classifier(fresh) and "1d array" in str(error):
            raise ValueError(
                f"y has a row of tags for each row, but {type(parts.model).__name__} takes one "
                "label. Wrap it in OneVsRestClassifier."
            ) from error
        raise


def unmet_need(estimator: Any, y: Array, min_labels: int) -> str | None:
    """Say what the labels ``y`` must grow to before a fit, or None if they are enough."""
    if (inner := unwrap(estimator)).is_frozen and not any(map(needs_targets, inner.steps)):
        return None
    parts = parts_of(estimator)
    folds = max(map(_folds, parts), default=1)
    nearest = (KNeighborsClassifier, KNeighborsRegressor)
    least = max((part.n_neighbors for part in parts if isinstance(part, nearest)), default=1)
    if folds > 1:  # a training fold needs the neighbours, and a test fold two rows for its score
        least = max(ceil(least * folds / (folds - 1)), 2 * folds)
    least = max(least, min_labels, 2 + any(hasattr(part, "deals_own_folds") for part in parts))
    if not is_classifier(estimator):
        return f"{least} labels" if len(y) < least else None
    if y.ndim > 1:
        return (
            f"{least} labels that differ in some tag"
            if len(y) < least or (y == y[0]).all()
            else None
        )
    counts = np.unique(y, return_counts=True)[1]
    # Stratified folds all train on a class of two. A score such as the AUC needs it in every test.
    is_scored = any(getattr(part, "scoring", None) not in (None, "accuracy") for part in parts)
    each = folds if is_scored else min(folds, 2)
    if len(y) < least or np.sum(counts >= each) < 2 or counts.max() < folds:
        return f"{least} labels and two classes" + f" of {folds} and {each} labels" * (folds > 1)
    if counts.min() < folds and any(isinstance(part, CalibratedClassifierCV) for part in parts):
        return f"{folds} labels of every class"
    return None


def _folds(part: Any) -> int:
    cv: Any = getattr(part, "cv", 1)
    if hasattr(part, "deals_own_folds") and (cv is None or isinstance(cv, Integral)):
        return 1
    if cv is None:
        return 1 if isinstance(part, RidgeCV | RidgeClassifierCV) else _DEFAULT_FOLDS
    if hasattr(cv, "n_repeats"):
        return cv.get_n_splits() // cv.n_repeats
    return int(cv if isinstance(cv, Integral) else getattr(cv, "n_splits", 1))
