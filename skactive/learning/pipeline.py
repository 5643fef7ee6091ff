"""A pipeline that takes partly labelled rows and forwards query, utility and teach."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn import pipeline
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skactive.base.locking import exclusive
from skactive.base.querying import check_candidates
from skactive.inputs import Floats, Ints, Records, Rows, Status, check_costs, missing_mask, paired
from skactive.inputs.rows import concat_rows, n_rows, take_rows
from skactive.learning.labelling import LabellingMixin
from skactive.learning.learner import ActiveLearner
from skactive.learning.pool import LabelledPool
from skactive.models.beliefs.unwrap import needs_targets


def _last_step_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.steps[-1][1], method))


class Pipeline(LabellingMixin, pipeline.Pipeline):
    """A scikit-learn ``Pipeline`` for targets that are only partly known.

    Steps that need targets are fitted on the labelled rows alone, and other steps on all rows.
    With an :class:`ActiveLearner` as its last step it has the learner's verbs and attributes,
    which take rows as the first step does.

    Parameters
    ----------
    steps : list of (str, estimator)
        The named steps.
    transform_input : list of str, optional
        Metadata to transform before it reaches a step, as in scikit-learn.
    memory : str or joblib.Memory, optional
        Where to cache the fitted transformers.
    verbose : bool, default=False
        Whether to print how long each step takes.

    See Also
    --------
    make_pipeline : Name the steps after their classes.

    Examples
    --------
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn.svm import SVC
    >>> from skactive import ActiveLearner, make_pipeline
    >>> pipe = make_pipeline(StandardScaler(), ActiveLearner(SVC(), "margin"))
    >>> pipe.fit([[0], [1], [5], [10]], ["low", None, None, "high"]).query()
    array([2])
    """

    steps: list[tuple[str, Any]]
    #: The first step that cannot be fitted yet, if any.
    _waiting_step: int | None = None

    @exclusive
    def fit(self, X: Rows, y: Any = None, **params: Any) -> Self:
        """Fit each step in turn, on the rows that it can learn from.

        Parameters
        ----------
        X : rows
            Whatever the first step takes.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            None, NaN or ``pd.NA`` where a row has no label.
        **params
            For the steps, as ``step__name`` or routed.

        Returns
        -------
        self
            The fitted pipeline.
        """
        if self._learner is not None:
            self._start(X, y, params)
        elif y is not None and missing_mask(y := paired(X, y)).any():
            self._fit_steps(X, y, params, None)
        else:
            super().fit(X, y, **params)
        return self

    @_last_step_has("transform")
    def fit_transform(self, X: Rows, y: Any = None, **params: Any) -> Rows:
        """Fit, and transform all rows.

        Parameters
        ----------
        X, y : rows and array-like
            As in :meth:`fit`.
        **params
            As in :meth:`fit`.

        Returns
        -------
        rows
            The output of the last step.
        """
        if y is None or not missing_mask(y := paired(X, y)).any():
            return super().fit_transform(X, y, **params)
        return self.fit(X, y, **params).transform(X)

    @_last_step_has("query")
    def query(self, X: Rows = None, *, n: int = 1, **options: Any) -> Ints:
        """Transform the candidates and choose among them.

        Parameters
        ----------
        X : rows, optional
            Candidates; by default the rows of the last ``fit``.
        n : int, default=1
            Size of the batch.
        **options
            ``pending``, ``cost`` and ``among``, as in :meth:`ActiveLearner.query`.

        Returns
        -------
        ndarray of shape (n,)
            Positions, best first.
        """
        check_candidates(X)
        if self._learner is not None:
            # Labelled rows are recognised here, since a step may give different rows equal values.
            X, is_offered = self._offered(X, options.get("among"))
            options["among"] = np.flatnonzero(is_offered)
            options["cost"] = check_costs(options.get("cost"), X)
        return self.steps[-1][1].query(self._apply(X), n=n, **options)

    @_last_step_has("utility")
    def utility(self, X: Rows = None) -> Floats:
        """Transform the rows and give each the strategy's score.

        Parameters
        ----------
        X : rows, optional
            By default the rows of the last ``fit``.

        Returns
        -------
        ndarray of shape (n_rows,)
            Higher is better.
        """
        check_is_fitted(self)
        if self._learner is not None:
            X = self.pool_ if X is None else self._like_pool(X)
        return self.steps[-1][1].utility(self._apply(X))

    @_last_step_has("teach")
    @exclusive
    def teach(self, X: Rows, y: Any, *, replicate: bool = False, **params: Any) -> Self:
        """Add labelled rows. Before an ``ActiveLearner``, every step learns from them.

        Parameters
        ----------
        X, y, replicate : rows, array-like and bool
            As in :meth:`ActiveLearner.teach`.
        **params
            As in :meth:`fit`.

        Returns
        -------
        self
            The refitted pipeline.
        """
        if self._learner is None:
            self.steps[-1][1].teach(self._apply(X), paired(X, y), **params)
        elif hasattr(self, "_labels"):
            self._teach(X, y, params, replicate)
        else:
            self.fit(X, y, **params)
        return self

    def score(self, X: Rows, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """Transform the rows and score the last step on them.

        Parameters
        ----------
        X : rows
            Whatever the first step takes.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs), optional
            Their targets; a learner skips the rows that have none.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.
        **params
            Routed metadata.

        Returns
        -------
        float
            Higher is better.
        """
        return super().score(X, paired(X, y), paired(X, sample_weight, "sample_weight"), **params)

    @property
    def estimator_(self) -> Any:
        """The last step's fitted estimator."""
        return self.steps[-1][1].estimator_

    @property
    def _learner(self) -> ActiveLearner | None:
        return last if isinstance(last := self.steps[-1][1], ActiveLearner) else None

    def _refit(self, labels: LabelledPool) -> None:
        # The labelled rows first, then the others.
        known, others = labels.known, np.flatnonzero(labels.pool.status != Status.DONE)
        y = np.full((len(known) + len(others), *known.y.shape[1:]), None)
        y[: len(known)] = known.y
        X = concat_rows([known.X, take_rows(labels.pool.X, others)])
        order = np.r_[known.ids, others]
        rest = labels.pool.take(others).columns
        rest = {name: np.resize(cells, len(others)) for name, cells in known.columns.items()} | rest
        columns = {
            name: np.concatenate([known.columns[name], rest[name]]) for name in known.columns
        }
        # In the pool's order, so that the learner's own positions are the pipeline's.
        order = np.argsort(np.where(order < 0, len(y), order), kind="stable")
        rows = replace(Records.of(X, y), columns=columns, params=known.params).take(order)
        # Until a model can be fitted, the learner gets the rows as far as they can come.
        supervised = (at for at, (_, step) in enumerate(self.steps[:-1]) if needs_targets(step))
        waiting = next(supervised, None) if self.steps[-1][1].labels_needed(known.y) else None
        self._fit_steps(rows.X, rows.y, rows.fit_params, waiting)

    def _fit_steps(self, X: Rows, y: Any, params: dict[str, Any], waiting: int | None) -> None:
        *steps, last = self.steps
        ready = [(name, _masked(step)) for name, step in [*steps[:waiting], last]]
        inner = pipeline.Pipeline(**self.get_params(deep=False) | {"steps": ready})
        skipped = steps[len(ready) - 1 :]
        prefixes = tuple(f"{name}__" for name, _ in skipped)
        inner.fit(X, y, **{k: v for k, v in params.items() if not k.startswith(prefixes)})
        *fitted, last = [(name, s.step if isinstance(s, _Masked) else s) for name, s in inner.steps]
        self.steps, self._waiting_step = [*fitted, *skipped, last], waiting

    def _apply(self, X: Rows) -> Rows:
        for _, step in self.steps[:-1][: self._waiting_step]:
            if hasattr(step, "transform") and X is not None and n_rows(X):
                X = step.transform(X)
        return X


def make_pipeline(*steps: Any, memory: Any = None, verbose: bool = False) -> Pipeline:
    """Build a :class:`Pipeline` whose steps are named after their classes.

    Parameters
    ----------
    *steps : estimators
        In order.
    memory, verbose : as in scikit-learn
        Passed to the pipeline.

    Returns
    -------
    Pipeline
        Not yet fitted.
    """
    return Pipeline(pipeline.make_pipeline(*steps).steps, memory=memory, verbose=verbose)


def _masked(step: Any) -> Any:
    return step if step in (None, "passthrough") or hasattr(step, "query") else _Masked(step)


class _Masked(BaseEstimator):
    """Fits a step on the rows that it can learn from, and transforms them all."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: Rows, y: Any, **params: Any) -> Self:
        known = Records.read(X, y, params).done
        if needs_targets(self.step):
            self.step.fit(known.X, known.y, **known.fit_params)
        else:
            self.step.fit(X, None, **params)
        return self

    def fit_transform(self, X: Rows, y: Any, **params: Any) -> Rows:
        records = Records.read(X, y, params)
        known, is_open = records.done, records.status == Status.OPEN
        fit_transform = partial(TransformerMixin.fit_transform, self.step)
        fit_transform = getattr(self.step, "fit_transform", fit_transform)
        if not is_open.any() or not needs_targets(self.step):
            return fit_transform(X, None if is_open.any() else known.y, **params)
        # An encoder's fit_transform keeps each labelled row's own target out of its features.
        first = fit_transform(known.X, known.y, **known.fit_params)
        rest = self.step.transform(take_rows(X, np.flatnonzero(is_open)))
        return take_rows(concat_rows([first, rest]), np.argsort(np.argsort(is_open, kind="stable")))

    def transform(self, X: Rows) -> Rows:
        return self.step.transform(X)

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.step)
