"""What a fitted search does with new series: predict, score, transform and explain."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, is_regressor
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.utils import gen_batches
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import check_count, paired
from skactive.inputs.types import Array, Floats, Rows
from skactive.selection.dataset import check_not_empty
from skactive.selection.explanation import Explanation, explain
from skactive.selection.refit import chunk_rows
from skactive.selection.trials import score_weighted
from skactive.timeseries import TimeSeriesFeatures
from skactive.timeseries.panel import Panel, check_series


def _estimator_has(method: str) -> Callable[["ChosenModelMixin"], bool]:
    def check(search: "ChosenModelMixin") -> bool:
        is_default = search.estimator is None
        return not is_regressor(search) if is_default else hasattr(search.estimator, method)

    return check


class ChosenModelMixin(TransformerMixin):
    """Answers from ``features_`` and ``best_estimator_``, which the search fits."""

    estimator: BaseEstimator | None
    scoring: Any
    features_: TimeSeriesFeatures
    best_estimator_: Any
    classes_: Array
    _examples: Panel

    def predict(self, X: Rows) -> Array:
        """Give the class or the number of each series.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n,)
            The predictions.
        """
        return self._answer("predict", X)

    @available_if(_estimator_has("predict_proba"))
    def predict_proba(self, X: Rows) -> Floats:
        """Give the probability of each class.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n, n_classes)
            In the order of ``classes_``.
        """
        return self._answer("predict_proba", X)

    @available_if(_estimator_has("decision_function"))
    def decision_function(self, X: Rows) -> Floats:
        """Give the classifier's decision values.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, positive values favour the second.
        """
        return self._answer("decision_function", X)

    def score(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Score on labelled series by ``scoring``.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).
        y : array-like of shape (n,)
            The class or the number of each series.
        sample_weight : array-like of shape (n,), optional
            The weight of each series.

        Returns
        -------
        float
            By default the accuracy, or R² for regression.
        """
        check_is_fitted(self)
        y, weights = paired(X, y), paired(X, sample_weight, "sample_weight")
        if callable(self.scoring):  # it gets what it got in the trials
            table = self.features_.table(check_not_empty(X, self.features_))
            return score_weighted(self.scoring, self.best_estimator_, table, y, weights)
        usual = "r2" if is_regressor(self) else "accuracy"
        return score_weighted(get_scorer(self.scoring or usual), self, X, y, weights)

    def explain(self, X: Rows = None, n_spans: int = 16) -> Explanation:
        """Say which channels, functions and spans of time the predictions depend on.

        Parameters
        ----------
        X : series, optional
            Those to measure it on. By default up to 64 training series, which the search keeps.
        n_spans : int, default=16
            The number of equal spans of time.

        Returns
        -------
        Explanation
            ``channels``, ``functions`` and ``time``, with ``plot()``.
        """
        check_is_fitted(self)
        methods = "decision_function", "predict_proba", "predict"
        answer = next(
            getattr(self.best_estimator_, m) for m in methods if hasattr(self.best_estimator_, m)
        )

        def outputs(table: Floats) -> Floats:
            found = np.asarray(answer(table))
            is_label = answer.__name__ == "predict" and not is_regressor(self)
            return 1.0 * (found[:, None] == self.classes_) if is_label else found

        panel = self._examples if X is None else check_series(X)
        return explain(self.features_, outputs, panel, check_count(n_spans, "n_spans"))

    def transform(self, X: Rows) -> Floats:
        """Compute the chosen functions, unscaled and with NaN where one is undefined.

        Parameters
        ----------
        X : array of shape (n, length) or (n, channels, length), or list
            The series; in a list, each has the shape (length,) or (channels, length).

        Returns
        -------
        ndarray of shape (n, n_features_out)
            The features.
        """
        check_is_fitted(self)
        return np.asarray(self.features_.transform(X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of ``transform``; ``input_features`` is ignored.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        ndarray of str of shape (n_features_out,)
            The names.
        """
        check_is_fitted(self)
        return np.asarray(self.features_.get_feature_names_out())

    @property
    def __wrapped_fit__(self) -> Any:
        """The fitted search as a plain pipeline, for a belief to read."""
        return make_pipeline(self.features_, *self.best_estimator_)

    def _answer(self, method: str, X: Rows) -> Array:
        """Extract and predict in chunks, so that memory does not grow with the series."""
        check_is_fitted(self)
        panel, answer = check_not_empty(X, self.features_), getattr(self.best_estimator_, method)
        parts = gen_batches(len(panel), chunk_rows(self.features_))
        return np.concatenate([answer(self.features_.table(panel[part])) for part in parts])
