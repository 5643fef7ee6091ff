"""Pool-based active learning around any scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from skactive.base.querying import Pool, QueryMixin, seeded_clone
from skactive.inputs import (
    Rows,
    Seed,
    as_generator,
    as_rows,
    as_targets,
    check_choice,
    concat_rows,
    infer_labels,
    match_columns,
    missing_mask,
    row_keys,
    take_rows,
)
from skactive.models.beliefs import Belief, make_belief
from skactive.strategies import Random, Request, Strategy, make_strategy


class ActiveLearner(QueryMixin, MetaEstimatorMixin, BaseEstimator):
    """Choose which rows to label next, around any scikit-learn classifier or regressor."""

    def __init__(
        self,
        estimator: Any,
        strategy: Any = "auto",
        batch: str = "diverse",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.batch = batch
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Rows, y: Any) -> Self:
        """Fit on the labelled rows, and remember the others as the pool."""
        check_choice(self.batch, "batch", ("diverse", "top"))
        self._strategy()
        X, y = as_rows(X), as_targets(y)
        check_consistent_length(X, y)
        self._seed = int(as_generator(self.random_state).integers(2**31))
        self._X, self._unlabelled = X, missing_mask(y)
        labelled = np.flatnonzero(~self._unlabelled)
        return self._learn(take_rows(X, labelled), y[labelled])

    def teach(self, X: Rows, y: Any) -> Self:
        """Add labelled rows and refit; they are not offered again."""
        X = match_columns(as_rows(X), self._X)
        self._unlabelled = self._unlabelled & ~np.isin(row_keys(self._X), row_keys(X))
        y = np.concatenate([self.y_labelled_.astype(object), as_targets(y).astype(object)])
        return self._learn(concat_rows([self.X_labelled_, X]), y)

    def predict(self, X: Rows) -> Any:
        """Predict with the fitted estimator."""
        return self._fitted().predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Rows) -> Any:
        """Predict class probabilities with the fitted estimator."""
        return self._fitted().predict_proba(X)

    def score(self, X: Rows, y: Any) -> float:
        """Score the fitted estimator on the labelled rows of ``X``."""
        labelled = np.flatnonzero(~missing_mask(y))
        return float(
            self._fitted().score(take_rows(X, labelled), infer_labels(as_targets(y)[labelled]))
        )

    @property
    def classes_(self) -> Any:
        """The labels seen so far."""
        return self._fitted().classes_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def _learn(self, X: Rows, y: Any) -> Self:
        y = infer_labels(y)
        enough = len(np.unique(y)) > 1 if is_classifier(self.estimator) else len(y) > 1
        self.estimator_ = seeded_clone(self.estimator, self._seed).fit(X, y) if enough else None
        self.X_labelled_, self.y_labelled_ = X, y
        return self

    def _fitted(self) -> Any:
        check_is_fitted(self)
        if self.estimator_ is None:
            raise NotFittedError("Too few labels to fit the estimator yet.")
        return self.estimator_

    def _strategy(self) -> Strategy:
        task = "classification" if is_classifier(self.estimator) else "regression"
        default = "margin" if task == "classification" else "variance_reduction"
        return make_strategy(default if self.strategy == "auto" else self.strategy, task)

    def _pool(self, X: Rows) -> Pool:
        check_is_fitted(self)
        seen = row_keys(self.X_labelled_)
        if X is None:
            return Pool(self._X, self._unlabelled, seen)
        X = match_columns(as_rows(X), self._X)
        return Pool(X, ~np.isin(row_keys(X), seen))

    def _plan(self) -> tuple[Belief, Strategy, Request]:
        belief = make_belief(self.estimator_, self.X_labelled_, self.y_labelled_, self._seed)
        rng = np.random.default_rng([self._seed, len(self.y_labelled_)])
        request = Request(1, rng, diverse=self.batch == "diverse", n_jobs=self.n_jobs)
        return belief, Random() if self.estimator_ is None else self._strategy(), request
