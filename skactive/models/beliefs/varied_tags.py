"""Fit a multi-label classifier while some tags have been seen in one state only."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if

from skactive.inputs import Array, Floats, Rows, n_rows


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator, method))


class VariedTags(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Predicts such tags as they were, and leaves the others to the estimator.

    Many estimators refuse a constant tag, so each is stood in for by a copy of one that varies.
    That keeps every column in its place, which a chain's order relies on.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Rows, y: Array, **params: Any) -> Self:
        self.is_varied_, self.usual_ = (y != y[0]).any(axis=0), y[0]
        self.classes_ = [np.arange(2)] * y.shape[1]
        stand_in = np.where(
            self.is_varied_.any(), y[:, self.is_varied_.argmax()], np.arange(len(y)) % 2
        )
        columns = (
            y[:, self.is_varied_]
            if self._can_drop
            else np.where(self.is_varied_, y, stand_in[:, None])
        )
        self.estimator_ = clone(self.estimator).fit(X, columns, **params)
        return self

    def predict(self, X: Rows) -> Array:
        return self._widened(self.estimator_.predict(X), self.usual_).astype(self.usual_.dtype)

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Rows) -> Floats | list[Floats]:
        if not isinstance(proba := self.estimator_.predict_proba(X), list):
            return self._widened(proba, self.usual_)
        on = self._widened(np.column_stack([each[:, -1] for each in proba]), self.usual_)
        return [np.column_stack([1 - each, each]) for each in on.T]

    @_estimator_has("decision_function")
    def decision_function(self, X: Rows) -> Floats:
        return self._widened(self.estimator_.decision_function(X), 20.0 * self.usual_ - 10)

    @property
    def _can_drop(self) -> bool:
        """Whether constant tags can simply be left out, which spares their fits."""
        orders = (v for name, v in self.estimator.get_params().items() if name.endswith("order"))
        return self.is_varied_.sum() > 1 and not any(map(np.ndim, orders))

    def _widened(self, given: Array, constant: Array) -> Floats:
        wide = np.tile(constant.astype(float), (n_rows(given), 1))
        wide[:, self.is_varied_] = given if self._can_drop else given[:, self.is_varied_]
        return wide
