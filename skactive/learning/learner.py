"""Pool-based active learning around any scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive.base.locking import exclusive
from skactive.base.querying import select_batch
from skactive.inputs import (
    Records,
    as_targets,
    draw_seed,
    listing,
    n_rows,
    row_keys,
    seeded_clone,
    take_rows,
)
from skactive.inputs.checks import check_choice, check_costs, check_count, check_positions
from skactive.inputs.identity import is_among
from skactive.inputs.targets import is_label
from skactive.inputs.types import Floats, Ints, Rows, Seed
from skactive.learning.labelling import LabellingMixin
from skactive.learning.pool import LabelledPool
from skactive.learning.self_training import self_trained
from skactive.models.beliefs import Belief, fit_estimator, make_belief, unmet_need, unwrap
from skactive.models.beliefs.committee import as_estimator
from skactive.models.beliefs.unwrap import explaining_unseen_levels, fit_router, with_tags_of
from skactive.strategies import Coverage, Margin, Request, Strategy
from skactive.strategies.base import with_pending
from skactive.strategies.names import make_strategy

_DEFAULTS = {"classification": "uncertain_coverage", "regression": "error_correction"}


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self._template, method))


class ActiveLearner(LabellingMixin, MetaEstimatorMixin, BaseEstimator):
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
    classes : list, optional
        The labels that can occur. A label is read as the class that it equals apart from case,
        outer spaces or type, and any other is refused. Without it, such variants are refused.

    Attributes
    ----------
    estimator_ : estimator or None
        None while there are too few labels.
    history_ : DataFrame
        After ``run``: the round, position, label and cost of each row that was asked about.
    stopped_by_ : str or stopping rule
        After ``run``: ``"budget"``, ``"pool"`` or the rule that ended it.

    See Also
    --------
    StreamSampler : Ask or skip, as rows arrive.
    compare_strategies : Check a strategy against random on your own data.

    References
    ----------
    Settles, B. (2009). Active Learning Literature Survey. University of Wisconsin-Madison.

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
        classes: Sequence[Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.batch = batch
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.min_labels = min_labels
        self.self_training = self_training
        self.classes = classes

    @exclusive
    def fit(self, X: Rows, y: Any, **params: Any) -> Self:
        """Fit on the labelled rows, and keep all rows, uncopied, as the pool.

        Parameters
        ----------
        X : rows
            Whatever the estimator takes.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            None, NaN, ``pd.NA``, a blank or a masked entry where a row has no label yet. For
            several tags to a row, an indicator matrix whose unlabelled rows are NaN.
        **params
            For the estimator's ``fit``, such as ``sample_weight`` with one value per row. A row of
            weight zero is left out.

        Returns
        -------
        self
            Without the labels or the history of any earlier fit.
        """
        self._strategy()
        self._seed = draw_seed(self.random_state)
        self._start(X, y, params)
        validate_data(self, self.pool_ if hasattr(X, "shape") else X, skip_check_array=True)
        return self

    @exclusive
    def teach(self, X: Rows, y: Any, *, replicate: bool = False, **params: Any) -> Self:
        """Add labelled rows and refit. They are not offered again, and no position shifts.

        Parameters
        ----------
        X : rows
            A row of the pool is recognised, also after a trip through a file, and its label
            replaces any earlier one. Other rows are added.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Their labels. A row without one is ignored.
        replicate : bool, default=False
            Whether a row that is labelled already gets a further label rather than a new one.
        **params
            As in :meth:`fit`, which must have been given the same ones.

        Returns
        -------
        self
            Unchanged if a label is refused or the fit fails.

        See Also
        --------
        label : Set labels by position, which is never ambiguous.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, **params)
        self._teach(X, y, params, replicate)
        return self

    def query(
        self,
        X: Rows = None,
        *,
        n: int = 1,
        pending: Any = None,
        cost: Any = None,
        among: Any = None,
    ) -> Ints:
        """Choose the rows to label next. No state changes.

        Parameters
        ----------
        X : rows, optional
            Candidates, of which those equal to a labelled row are not offered. By default the pool.
        n : int, default=1
            Size of the batch.
        pending : array-like of int, optional
            Positions of rows that are out for labelling. Neither they nor their near duplicates
            are offered.
        cost : array-like of shape (n_rows,), optional
            What each row costs to label; rows are then chosen by gain per cost.
        among : array-like of int, optional
            The positions that may be offered, in place of the unlabelled ones.

        Returns
        -------
        ndarray of shape (n,)
            Positions, best first. Fewer than ``n``, with a warning, if fewer rows are left.
        """
        rows, is_offered = self._offered(X, among)
        belief, strategy, request = self._plan()
        waiting = check_positions(pending, "pending", len(is_offered))
        is_offered[waiting] = False
        request = replace(request, n=check_count(n, "n"), cost=check_costs(cost, rows))
        tiers, out = [is_offered], take_rows(rows, waiting)
        if request.diverse and not strategy.wants_copies:
            is_copy = is_among(rows, np.concatenate([row_keys(belief.X), row_keys(out)]))
            tiers = [is_offered & ~is_copy, is_offered & is_copy]
        return select_batch(strategy, belief, rows, with_pending(request, out), tiers)

    def utility(self, X: Rows = None) -> Floats:
        """Give each row on its own the strategy's textbook score.

        Parameters
        ----------
        X : rows, optional
            By default the pool.

        Returns
        -------
        ndarray of shape (n_rows,)
            Higher is better.
        """
        check_is_fitted(self)
        rows = self.pool_ if X is None else self._like_pool(X)
        belief, strategy, request = self._plan()
        return strategy.scores(belief, rows, request) if n_rows(rows) else np.empty(0)

    def labels_needed(self, y: Any) -> str | None:
        """Say what some labels must grow to before the estimator can be fitted on them.

        Parameters
        ----------
        y : array-like of shape (n_labels,) or (n_labels, n_outputs)
            Labels without gaps.

        Returns
        -------
        str or None
            Words such as "2 labels and two classes", or None if they are enough.
        """
        return unmet_need(self._template, np.asarray(y), check_count(self.min_labels, "min_labels"))

    def predict(self, X: Rows) -> Any:
        """Predict with the fitted estimator.

        Parameters
        ----------
        X : array-like, data frame or list of length n_rows
            Rows in the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            Classes or numbers.
        """
        return self._call("predict", X)

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Rows) -> Any:
        """Predict class probabilities with the fitted estimator.

        Parameters
        ----------
        X : array-like, data frame or list of length n_rows
            Rows in the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of the classes.
        """
        return self._call("predict_proba", X)

    @_estimator_has("decision_function")
    def decision_function(self, X: Rows) -> Any:
        """Give the fitted estimator's decision values.

        Parameters
        ----------
        X : array-like, data frame or list of length n_rows
            Rows in the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, positive values favour the second.
        """
        return self._call("decision_function", X)

    def score(self, X: Rows, y: Any, **params: Any) -> float:
        """Score the fitted estimator on the labelled rows of ``X``.

        Parameters
        ----------
        X : array-like, data frame or list of length n_rows
            Rows in the form that the estimator takes.
        y : array-like of length n_rows
            The labels; rows without one are left out.
        **params : dict
            For the estimator's ``score``, such as ``sample_weight``.

        Returns
        -------
        float
            The estimator's own score.
        """
        known = self._read(X, y, {k: v for k, v in params.items() if v is not None}).done
        if not len(known):
            raise ValueError("There is nothing to score: no row of y has a label.")
        return float(self._call("score", known.X, known.y, **known.fit_params))

    @property
    def classes_(self) -> Any:
        """The labels seen so far."""
        return self._fitted().classes_

    @property
    def belief_(self) -> Belief:
        """What strategies see: the model of the real labels, with the records behind it."""
        return make_belief(self._model, self._training, self._seed)

    def get_metadata_routing(self) -> Any:
        """Route metadata such as ``sample_weight`` to the estimator.

        Returns
        -------
        MetadataRouter
            What the estimator has requested.
        """
        return fit_router(self, self._template)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_labels")

    def __sklearn_tags__(self) -> Tags:
        tags = with_tags_of(self._template, super().__sklearn_tags__())
        if tags.classifier_tags is not None:
            tags.target_tags.multi_output = False  # several outputs must each be 0 or 1
        return tags

    @property
    def _template(self) -> Any:
        return as_estimator(self.estimator)

    @property
    def _learner(self) -> Self:
        return self

    def _refit(self, labels: LabelledPool) -> None:
        template, known = seeded_clone(self._template, self._seed), labels.known
        known = replace(known, weight_name=unwrap(template).weight_name(known.columns))
        if known.weight is not None:
            known = known.take(np.flatnonzero(known.weight != 0))
        model, predictor, is_complete = None, None, not labels.is_open.any()
        if self.labels_needed(known.y) is None:
            # Only a frozen model needs fewer than two labels; the steps before it take the pool.
            pool = Records.of(labels.pool.X, np.zeros(len(labels.pool)))
            model = predictor = fit_estimator(template, known if len(known) > 1 else pool)
            if self.self_training is not None:
                unlabelled = take_rows(pool.X, np.flatnonzero(labels.is_open))
                predictor = self_trained(model, known, unlabelled, self.self_training)
        elif (
            is_classifier(template)
            and is_complete
            and known.y.ndim == 1
            and len(known) > len(set(known.y)) == 1
        ):
            # scikit-learn asks this of a classifier that is given a complete set of one class.
            predictor = DummyClassifier().fit(known.X, known.y)
        self._training, self._model, self.estimator_ = known, model, predictor

    def _call(self, method: str, X: Rows, *arguments: Any, **options: Any) -> Any:
        with explaining_unseen_levels():
            return getattr(self._fitted(), method)(X, *arguments, **options)

    def _strategy(self) -> Strategy[Any]:
        """Check the settings, and make the strategy that they name."""
        template = self._template
        if not (hasattr(template, "fit") and (is_classifier(template) or is_regressor(template))):
            raise TypeError(f"estimator must be a classifier or a regressor; got {template!r}.")
        if self.classes is not None and not is_classifier(template):
            raise ValueError("classes is for a classifier, but the estimator is a regressor.")
        check_choice(self.batch, "batch", ("diverse", "top"))
        task = "classification" if is_classifier(template) else "regression"
        strategy = make_strategy(
            _DEFAULTS[task] if self.strategy == "auto" else self.strategy, task
        )
        if (
            self.classes is not None
            and hasattr(strategy, "label")
            and not is_label(as_targets(list(self.classes)), strategy.label).any()
        ):
            raise ValueError(
                f"{strategy!r} seeks none of the classes {listing(list(self.classes))}."
            )
        return strategy

    def _plan(self) -> tuple[Belief, Strategy[Any], Request]:
        belief, strategy, is_cold = self.belief_, self._strategy(), self._model is None
        if strategy.needs_model and (is_cold or (strategy.needs_labels and len(belief.y) < 2)):
            strategy = Margin() if belief.task == "classification" else Coverage()
        # The first rows must spread out, whatever is asked of later batches.
        diverse = self.batch == "diverse" or (is_cold and strategy.spreads)
        rng = np.random.default_rng([self._seed, len(belief.y)])
        return belief, strategy, Request(1, rng, diverse=diverse, n_jobs=self.n_jobs)

    def _fitted(self) -> Any:
        check_is_fitted(self)
        if self.estimator_ is None:
            y = self._training.y
            wanted = self.labels_needed(y) or "labels that it can learn"
            has = f"{len(y)} label{'s' * (len(y) != 1)}"
            if is_classifier(self) and len(y) and y.ndim == 1:
                has += f", by class {pd.Series(y).value_counts().to_dict()}"
            raise NotFittedError(
                f"The estimator cannot be fitted before there are {wanted}; it has {has}. "
                "query works already: label some more rows."
            )
        return self.estimator_
