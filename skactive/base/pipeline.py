"""A pipeline that takes partly labelled rows and forwards query, utility and teach."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn import pipeline
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skactive.base.labels import Labels, is_among
from skactive.inputs import (
    Floats,
    Ints,
    Rows,
    as_rows,
    check_costs,
    check_positions,
    concat_rows,
    match_columns,
    missing_mask,
    n_rows,
    row_keys,
    take_rows,
)


def _last_step_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.steps[-1][1], method))


class Pipeline(pipeline.Pipeline):
    """scikit-learn's ``Pipeline``, for targets that are only partly known.

    Steps that need targets are fitted on the labelled rows alone, and other steps on all rows.
    ``query``, ``utility`` and ``teach`` take rows as the first step does.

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

    def fit(self, X: Rows, y: Any = None, **params: Any) -> Self:
        """Fit each step in turn; ``y`` may hold None, NaN or ``pd.NA`` for unlabelled rows."""
        self._fit_steps(X, y, params)
        if self._ends_in_learner:
            self._labels = Labels.read(X, y, params)
        return self

    @_last_step_has("query")
    def query(self, X: Rows = None, *, n: int = 1, pending: Any = None, cost: Any = None) -> Ints:
        """Transform the candidates and choose among them; see ``ActiveLearner.query``."""
        last = self.steps[-1][1]
        if not self._ends_in_learner or isinstance(X, Integral):
            rows = X if X is None or isinstance(X, Integral) else self._apply(X)
            return np.asarray(last.query(rows, n=n, pending=pending, cost=cost))
        check_is_fitted(self)
        labels = self._labels
        # Taught rows are recognised here, since a transform need not give equal bits twice.
        X, is_open = (labels.pool, labels.is_open) if X is None else self._new_pool(X)
        waiting = check_positions(pending, "pending", len(is_open))
        kept = np.union1d(np.flatnonzero(is_open), waiting)
        costs = None if cost is None else check_costs(cost, len(is_open))[kept]
        rows = self._apply(X if len(kept) == len(is_open) else take_rows(X, kept))
        return np.asarray(
            kept[last._query_among(rows, n=n, pending=kept.searchsorted(waiting), cost=costs)]
        )

    @_last_step_has("utility")
    def utility(self, X: Rows = None) -> Floats:
        """Transform the rows and score them; see ``ActiveLearner.utility``."""
        if X is None and self._ends_in_learner:
            check_is_fitted(self)
            X = self._labels.pool
        return np.asarray(self.steps[-1][1].utility(None if X is None else self._apply(X)))

    @_last_step_has("teach")
    def teach(self, X: Rows, y: Any, **params: Any) -> Self:
        """Add labelled rows. Before an ``ActiveLearner``, every step learns from them."""
        if not self._ends_in_learner:
            self.steps[-1][1].teach(self._apply(X), y, **params)
            return self
        if not hasattr(self, "_labels"):
            return self.fit(X, y, **params)
        labels = self._labels.taught(X, y, params)
        unlabelled = take_rows(labels.pool, np.flatnonzero(labels.is_open))
        # The learner reads no argument of an unlabelled row, so any value will do there.
        rows = np.arange(len(labels.y) + n_rows(unlabelled))
        targets = np.full((len(rows), *labels.y.shape[1:]), None)
        targets[: len(labels.y)] = labels.y
        padded = {name: np.resize(values, len(rows)) for name, values in labels.per_row.items()}
        self._fit_steps(concat_rows([labels.X, unlabelled]), targets, labels.params | padded)
        self._labels = labels
        return self

    @property
    def _ends_in_learner(self) -> bool:
        return hasattr(self.steps[-1][1], "_query_among")

    def _fit_steps(self, X: Rows, y: Any, params: dict[str, Any]) -> None:
        *steps, last = self.steps
        self._waiting_step = None
        if y is None or not (missing_mask(y).any() or self._ends_in_learner):
            super().fit(X, y, **params)
            return
        if self._ends_in_learner and last[1]._unmet_need(Labels.read(X, y, {}).y):
            # No model can be fitted yet, so the learner gets the rows as far as they can come.
            supervised = (at for at, (_, step) in enumerate(steps) if _needs_targets(step))
            self._waiting_step = next(supervised, None)
        ready = [(name, _PartlyLabelled.around(step)) for name, step in steps[: self._waiting_step]]
        inner = pipeline.Pipeline([*ready, last], memory=self.memory, verbose=self.verbose)
        skipped = tuple(f"{name}__" for name, _ in steps[len(ready) :])
        inner.fit(X, y, **{k: v for k, v in params.items() if not k.startswith(skipped)})
        fitted = [(name, _PartlyLabelled.inside(step)) for name, step in inner.steps[:-1]]
        self.steps = [*fitted, *steps[len(fitted) :], last]

    def _new_pool(self, X: Rows) -> tuple[Rows, Any]:
        X = match_columns(as_rows(X), self._labels.pool)
        return X, ~is_among(X, row_keys(self._labels.X))

    def _apply(self, X: Rows) -> Rows:
        for _, step in self.steps[:-1][: getattr(self, "_waiting_step", None)]:
            if hasattr(step, "transform") and n_rows(X):
                X = step.transform(X)
        return X


def make_pipeline(*steps: Any, memory: Any = None, verbose: bool = False) -> Pipeline:
    """Build a :class:`Pipeline` whose steps are named after their classes."""
    return Pipeline(pipeline.make_pipeline(*steps).steps, memory=memory, verbose=verbose)


class _PartlyLabelled(BaseEstimator):
    """Fits a step on the rows that it can learn from, and transforms them all."""

    def __init__(self, step: Any) -> None:
        self.step = step

    @classmethod
    def around(cls, step: Any) -> Any:
        return cls(step) if hasattr(step, "fit_transform") else step

    @classmethod
    def inside(cls, step: Any) -> Any:
        return step.step if isinstance(step, cls) else step

    def fit_transform(self, X: Rows, y: Any, **params: Any) -> Rows:
        labels = Labels.read(X, y, params)
        if not labels.is_open.any():
            return self.step.fit_transform(X, labels.y, **params)
        if not _needs_targets(self.step):
            return self.step.fit_transform(X, None, **params)
        # An encoder's fit_transform keeps each labelled row's own target out of its features.
        known = self.step.fit_transform(labels.X, labels.y, **labels.fit_params)
        unknown = self.step.transform(take_rows(X, np.flatnonzero(labels.is_open)))
        order = np.argsort(labels.is_open, kind="stable")
        return take_rows(concat_rows([known, unknown]), np.argsort(order))

    def transform(self, X: Rows) -> Rows:
        return self.step.transform(X)


def _needs_targets(step: Any) -> bool:
    """Whether a step, or any estimator inside it, learns from targets."""
    if not hasattr(step, "get_params"):
        return False
    parts = [
        part for part in (step, *step.get_params().values()) if isinstance(part, BaseEstimator)
    ]
    # SelectKBest and its kin do not say so by their tags, since a score may ignore the targets.
    return any(get_tags(part).target_tags.required or hasattr(part, "score_func") for part in parts)
