"""Pool-based active learning around any scikit-learn estimator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive.base.labels import Labels, is_among
from skactive.base.querying import Pool, QueryMixin
from skactive.inputs import (
    Array,
    Ints,
    Rows,
    Seed,
    as_rows,
    check_choice,
    check_count,
    draw_seed,
    match_columns,
    n_rows,
    row_keys,
    seeded_clone,
    take_rows,
)
from skactive.learning.loop import run_loop
from skactive.learning.self_training import fit_with_confident_rows
from skactive.learning.stopping import StoppingRule
from skactive.learning.validation import check_pool, check_targets
from skactive.models.beliefs import Belief, make_belief
from skactive.models.beliefs.committee import voting_ensemble
from skactive.models.beliefs.needs import unmet_need
from skactive.strategies import Coverage, Request, Strategy, make_strategy

_DEFAULTS = {"classification": "uncertain_coverage", "regression": "error_correction"}


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self._template, method))


class ActiveLearner(QueryMixin, MetaEstimatorMixin, BaseEstimator):
    """Choose which rows to label next, around any scikit-learn classifier or regressor.

    Parameters
    ----------
    estimator : estimator or list of estimators
        It is cloned, never changed. A list is a committee that predicts by voting.
    strategy : str, strategy or function, default="auto"
        A name such as ``"margin"``, a strategy object, or ``function(fitted_estimator, X)`` that
        returns one score per row. ``"auto"`` is ``"uncertain_coverage"`` for a classifier and
        ``"error_correction"`` for a regressor. Until a model can be fitted, batches cover the pool.
    batch : {"diverse", "top"}, default="diverse"
        ``"top"`` takes the best scores as they are, even if the rows are alike.
    random_state : int, Generator or RandomState, optional
        Also seeds any part of the estimator that has no seed.
    n_jobs : int, optional
        For strategies that refit the model.
    min_labels : int, default=2
        The estimator is not fitted on fewer labels, nor on fewer than its own ``n_neighbors`` or
        ``cv`` call for.
    self_training : float, optional
        For a classifier: predictions come from a second fit that also takes the pool's rows
        whose likeliest class has at least this probability. Queries never use those guesses.

    Attributes
    ----------
    estimator_ : estimator or None
        None while there are too few labels.
    X_labelled_, y_labelled_ : rows and ndarray
        Everything labelled so far.
    pool_, unlabelled_ : rows and ndarray of int
        The ``X`` of the last ``fit``, which is not copied, and the positions still open in it.
    history_ : DataFrame
        After ``run``: the round, position, label and cost of each row that was asked about.
    stopped_by_ : str or stopping rule
        After ``run``: ``"budget"``, ``"pool"`` or the rule that ended it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.svm import SVC
    >>> from skactive import ActiveLearner
    >>> X, truth = load_iris(return_X_y=True)
    >>> learner, y = ActiveLearner(SVC(), random_state=0), np.full(len(X), None)
    >>> for _ in range(4):
    ...     rows = learner.fit(X, y).query(n=5)
    ...     y[rows] = truth[rows]
    >>> learner.fit(X, y).score(X, truth) > 0.8
    True
    """

    def __init__(
        self,
        estimator: Any,
        strategy: Any = "auto",
        batch: str = "diverse",
        random_state: Seed = None,
        n_jobs: int | None = None,
        *,
        min_labels: int = 2,
        self_training: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.batch = batch
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.min_labels = min_labels
        self.self_training = self_training

    def fit(self, X: Rows, y: Any, **params: Any) -> Self:
        """Fit on the labelled rows, and remember the others as the pool.

        Parameters
        ----------
        X : rows
            Whatever the estimator takes.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            None, NaN or ``pd.NA`` where a row has no label yet.
        **params
            For the estimator's ``fit``, such as ``sample_weight`` with one value per row.
        """
        self._chosen_strategy()
        y = check_targets(y, self._template)
        labels = Labels.read(check_pool(X), y, params)
        seed = draw_seed(self.random_state)
        self._learn(labels, seed)
        validate_data(self, labels.pool if hasattr(X, "shape") else X, skip_check_array=True)
        return self

    def teach(self, X: Rows, y: Any, **params: Any) -> Self:
        """Add labelled rows and refit. They are not offered again, and no position shifts."""
        if not hasattr(self, "_labels"):
            return self.fit(X, y, **params)
        y = check_targets(y, self._template)
        self._learn(self._labels.taught(self._like_pool(X), y, params), self._seed)
        return self

    def run(
        self,
        oracle: Callable[[Ints], Any],
        budget: float = 100,
        batch_size: int = 10,
        *,
        cost: Any = None,
        stop: StoppingRule | Sequence[StoppingRule] = (),
        progress: bool = True,
    ) -> Self:
        """Query the pool of the last ``fit``, ask the oracle and teach, until it is time to stop.

        If the oracle fails or is interrupted, the learner keeps every label so far.

        Parameters
        ----------
        oracle : function
            Takes positions in the pool and returns their labels. None skips a row for good.
        budget : float, default=100
            The most labels to ask for or, with ``cost``, the most to spend.
        batch_size : int, default=10
        cost : array-like of shape (n_rows,), optional
        stop : stopping rule or list of them, optional
            The loop ends as soon as any one is met.
        progress : bool, default=True
        """
        check_is_fitted(self)
        rules = [stop] if callable(stop) else list(stop)
        run_loop(self, oracle, budget, batch_size, cost, rules, progress)
        return self

    def predict(self, X: Rows) -> Any:
        """Predict with the fitted estimator."""
        return self._fitted().predict(X)

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Rows) -> Any:
        """Predict class probabilities with the fitted estimator."""
        return self._fitted().predict_proba(X)

    @_estimator_has("decision_function")
    def decision_function(self, X: Rows) -> Any:
        """Give the fitted estimator's decision values."""
        return self._fitted().decision_function(X)

    def score(self, X: Rows, y: Any, **params: Any) -> float:
        """Score the fitted estimator on the labelled rows of ``X``."""
        given = {name: value for name, value in params.items() if value is not None}
        known = Labels.read(X, y, given)
        if not len(known.y):
            raise ValueError("There is nothing to score: no row of y has a label.")
        return float(self._fitted().score(known.X, known.y, **known.fit_params))

    @property
    def classes_(self) -> Any:
        """The labels seen so far."""
        return self._fitted().classes_

    @property
    def X_labelled_(self) -> Rows:
        """The labelled rows."""
        return self._labels.X

    @property
    def y_labelled_(self) -> Array:
        """Their labels."""
        return self._labels.y

    @property
    def pool_(self) -> Rows:
        """The ``X`` of the last ``fit``."""
        return self._labels.pool

    @property
    def unlabelled_(self) -> Ints:
        """The positions in ``pool_`` that may still be offered."""
        return np.flatnonzero(self._labels.is_open)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_labels")

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self._template)
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags = replace(inner.target_tags, required=True)
        if tags.classifier_tags is not None:
            tags.classifier_tags.multi_label = tags.target_tags.multi_output = False
        return tags

    @property
    def _template(self) -> Any:
        is_committee = isinstance(self.estimator, list | tuple)
        return voting_ensemble(self.estimator) if is_committee else self.estimator

    def _learn(self, labels: Labels, seed: int) -> None:
        """Fit first and store last, so that a failed fit leaves the learner as it was."""
        template, X, y = self._template, labels.X, labels.y
        model = predictor = None
        if self._unmet_need(y) is None:
            model = predictor = seeded_clone(template, seed).fit(X, y, **labels.fit_params)
            if self.self_training is not None:
                predictor = fit_with_confident_rows(model, labels, self.self_training, seed)
        elif (
            is_classifier(template)
            and len(y) > 1
            and np.all(y == y[0])
            and not labels.is_open.any()
        ):
            # scikit-learn asks this of a classifier that is given a complete set of one class.
            predictor = DummyClassifier().fit(X, y)
        self._labels, self._seed, self._model, self.estimator_ = labels, seed, model, predictor

    def _unmet_need(self, y: Array) -> str | None:
        return unmet_need(self._template, y, check_count(self.min_labels, "min_labels"))

    def _record(self, positions: Ints, answers: Any) -> None:
        """Teach rows of the pool; should the fit fail, the labels are kept all the same."""
        rows, y = take_rows(self._labels.pool, positions), check_targets(answers, self._template)
        self._labels = self._labels.taught(rows, y, {}, at=positions)
        self._learn(self._labels, self._seed)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        if self.estimator_ is None:
            y = self._labels.y
            wanted = self._unmet_need(y) or "labels that it can learn"
            has = f"{len(y)} label{'s' * (len(y) != 1)}"
            if is_classifier(self) and len(y):
                has += f", by class {pd.Series(y).value_counts().to_dict()}"
            raise NotFittedError(
                f"The estimator cannot be fitted before there are {wanted}; it has {has}. "
                "query works already: label some more rows."
            )
        return self.estimator_

    def _chosen_strategy(self) -> Strategy:
        """Check the settings, and make the strategy that they name."""
        template = self._template
        if not (hasattr(template, "fit") and (is_classifier(template) or is_regressor(template))):
            raise TypeError(f"estimator must be a classifier or a regressor; got {template!r}.")
        check_choice(self.batch, "batch", ("diverse", "top"))
        task = "classification" if is_classifier(template) else "regression"
        return make_strategy(_DEFAULTS[task] if self.strategy == "auto" else self.strategy, task)

    def _like_pool(self, X: Rows) -> Rows:
        check_is_fitted(self)
        pool, X = self._labels.pool, match_columns(as_rows(X), self._labels.pool)
        if isinstance(pool, np.ndarray) and is_into_dataframe(X):
            X = X.to_numpy()
        shape, expected = (tuple(getattr(rows, "shape", ())) for rows in (X, pool))
        if len(expected) == 2 and n_rows(X) and shape and shape[1:] != expected[1:]:
            raise ValueError(
                f"X has the shape {shape}, but fit saw rows of {expected[1]} features. "
                "A single row is X[[i]], not X[i]."
            )
        return X

    def _query_among(self, X: Rows, *, n: int = 1, pending: Any = None, cost: Any = None) -> Ints:
        """As ``query``, but a row equal to a labelled one is offered once nothing else is left."""
        X = self._like_pool(X)
        pool = Pool(X, np.ones(n_rows(X), dtype=bool), row_keys(self._labels.X))
        return self._choose(pool, n, pending, cost)

    def _pool(self, X: Rows) -> Pool:
        check_is_fitted(self)
        labels = self._labels
        if X is None:
            return Pool(labels.pool, labels.is_open, row_keys(labels.X))
        X = self._like_pool(X)
        return Pool(X, ~is_among(X, row_keys(labels.X)))

    def _plan(self) -> tuple[Belief, Strategy, Request]:
        labels, strategy = self._labels, self._chosen_strategy()
        belief = make_belief(self._model, labels.X, labels.y, self._seed)
        if self._model is None and strategy.needs_model:
            strategy = Coverage()
        # The first rows must spread out, whatever is asked of later batches.
        diverse = self.batch == "diverse" or (self._model is None and self.strategy != "random")
        rng = np.random.default_rng([self._seed, len(labels.y)])
        request = Request(1, rng, diverse=diverse, n_jobs=self.n_jobs)
        return belief, strategy, request
