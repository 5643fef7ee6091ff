"""The verbs of a labelling project, which the learner and a pipeline around one share."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import repeat
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from skactive.base.budget import Budget
from skactive.base.locking import exclusive
from skactive.base.querying import check_candidates
from skactive.inputs import Records, Status, find_copies, paired, progress_bar
from skactive.inputs.checks import check_costs, check_count, check_positions
from skactive.inputs.rows import as_rows, match_columns, n_rows, take_rows
from skactive.inputs.targets import check_classes, read_classes, read_responses, read_tags
from skactive.inputs.types import Array, Bools, Floats, Ints, Rows
from skactive.learning.pool import LabelledPool, in_asked_order
from skactive.learning.returns import expected_gain
from skactive.learning.stopping import StoppingRule
from skactive.learning.suspects import label_doubts
from skactive.models.beliefs import Belief
from skactive.models.beliefs.families import takes_series

_HISTORY = ["round", "position", "label", "cost"]
_if_labelling = available_if(lambda self: self._learner is not None)


class LabellingMixin:
    """``label``, ``run`` and the state of the pool, for an estimator that can refit on it."""

    _labels: LabelledPool

    query: Callable[..., Ints]

    @_if_labelling
    @exclusive
    def label(self, rows: Any, labels: Any, **params: Any) -> Self:
        """Set, correct or withdraw the labels of rows in the pool, and refit.

        Parameters
        ----------
        rows : int or array-like of shape (n_rows,)
            Positions in the pool, as ``query`` gives them.
        labels : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Each replaces any earlier label. None withdraws it, and the row is on offer again.
            A Series or dict that is indexed by the rows may be in any order.
        **params
            For the estimator's ``fit``; by default each row keeps those that ``fit`` gave it.

        Returns
        -------
        self
            Unchanged if a label is refused or the fit fails.

        See Also
        --------
        teach : Add labelled rows by their values.
        """
        check_is_fitted(self)
        if labels is None or pd.api.types.is_scalar(labels):
            labels = np.full((np.size(rows), *self.y_labelled_.shape[1:]), labels, dtype=object)
        check_positions(rows, "rows", len(self._labels.pool))
        self._learn(self._answered(np.ravel(rows).astype(np.intp), labels, params, Status.OPEN))
        return self

    @_if_labelling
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
        """Query the pool of the last ``fit``, ask the oracle and refit, until it is time to stop.

        If the oracle fails or is interrupted, every label so far is kept, and another call carries
        on, in ``history_`` too.

        Parameters
        ----------
        oracle : callable
            Takes positions in the pool and returns their labels: in that order, or as a Series or
            dict indexed by the rows. None skips a row for good.
        budget : float, default=100
            The most labels to ask for or, with ``cost``, the most to spend.
        batch_size : int, default=10
            How many rows the oracle gets at a time.
        cost : array-like of shape (n_rows,), optional
            What each row's label costs.
        stop : stopping rule or list of them, optional
            The loop ends as soon as any one is met.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        self
            With ``history_`` and ``stopped_by_``.

        See Also
        --------
        DiminishingReturns, StablePredictions, RecallReached : Stopping rules.
        """
        check_is_fitted(self)
        if not (isinstance(budget, Real) and budget > 0):
            raise ValueError(f"budget must be a positive number; got {budget!r}.")
        plan, spent = Budget(budget, check_count(batch_size, "batch_size"), in_cost=True), 0.0
        cost = check_costs(cost, self.pool_)
        costs = np.ones(n_rows(self.pool_)) if cost is None else cost
        self.history_: pd.DataFrame = getattr(self, "history_", pd.DataFrame(columns=_HISTORY))
        met: Any = None
        with progress_bar(progress, budget, "Labelling") as bar:
            while met is None:
                offered = np.flatnonzero(self._labels.is_open & plan.covers(spent + costs))
                if not len(offered):
                    met = "budget" if self._labels.is_open.any() else "pool"
                    break
                picks = self.query(n=min(batch_size, len(offered)), cost=cost, among=offered)
                picks = picks[: plan.affordable(costs[picks], spent)]
                if picks.max() < len(picks):  # so that an index 0, 1, 2... can mean one thing only
                    picks.sort()
                self._record(picks, oracle(picks.copy()), costs[picks])
                spent += costs[picks].sum()
                bar.update(costs[picks].sum())
                met = next((r for r in ([stop] if callable(stop) else stop) if r(self)), None)
        self.stopped_by_ = met
        return self

    @_if_labelling
    def suspect_labels(self, n: int = 20) -> Ints:
        """Find the labels that are likeliest to be wrong, by models fitted on the other rows.

        Parameters
        ----------
        n : int, default=20
            How many at most.

        Returns
        -------
        ndarray of shape (n,)
            Positions in the pool, most doubtful first. Mend them with :meth:`label`.
        """
        n, belief = check_count(n, "n"), self._fitted_belief()
        order = np.argsort(-label_doubts(belief, self._learner.n_jobs), kind="stable")
        positions = belief.records.ids[order].astype(np.intp)
        return positions[(positions >= 0) & (positions < n_rows(self.pool_))][:n]

    @_if_labelling
    def forecast_gain(self, n: int) -> float:
        """Forecast what more labels would buy, at the cost of one more fit.

        Parameters
        ----------
        n : int
            How many more labels; no more count than the pool has left.

        Returns
        -------
        float
            The expected rise in accuracy, for tags in the share of right ones, or in R². It is a
            guide to the order of size, and NaN while the labels are too few to tell.

        See Also
        --------
        DiminishingReturns : Stop when this is small.
        """
        belief, inner = self._fitted_belief(), self._learner
        return expected_gain(belief, take_rows(inner.pool_, self.unlabelled_), check_count(n, "n"))

    @property
    def X_labelled_(self) -> Rows:
        """The labelled rows."""
        return self._labels.known.X

    @property
    def y_labelled_(self) -> Array:
        """The labels of ``X_labelled_``."""
        return self._labels.known.y

    @property
    def labelled_(self) -> Ints:
        """The positions in ``pool_`` of ``X_labelled_``; -1 for a row that is not in the pool."""
        return self._labels.known.ids.astype(np.intp)

    @property
    def pool_(self) -> Rows:
        """The ``X`` of the last ``fit``."""
        return self._labels.pool.X

    @property
    def unlabelled_(self) -> Ints:
        """The positions in ``pool_`` that may still be offered."""
        return np.flatnonzero(self._labels.is_open)

    @property
    def _learner(self) -> Any:
        """The learner that fits and chooses, or None if there is none."""
        raise NotImplementedError

    def _refit(self, labels: LabelledPool) -> None:
        raise NotImplementedError

    def _fitted_belief(self) -> Belief:
        check_is_fitted(self)
        self._learner._fitted()
        return self._learner.belief_

    def _learn(self, labels: LabelledPool) -> None:
        """Fit first and store last, so that a failed fit leaves everything as it was."""
        self._refit(self._checked(labels))
        self._labels = labels

    def _start(self, X: Rows, y: Any, params: dict[str, Any]) -> None:
        pool = self._read(X, y, params)
        if not len(pool):
            raise ValueError("X has 0 samples, but fit needs at least one row, labelled or not.")
        self._learn(LabelledPool(pool, pool.done))
        for name in "history_", "stopped_by_":
            vars(self).pop(name, None)

    def _teach(self, X: Rows, y: Any, params: dict[str, Any], replicate: bool) -> None:
        y = paired(X, y)
        self._learn(self._labels.taught(self._read(self._like_pool(X), y, params), replicate))

    @exclusive
    def _record(self, positions: Ints, answers: Any, costs: Floats) -> None:
        """Store an oracle's answers; should the fit fail, they are kept all the same."""
        try:
            self._labels = self._checked(self._answered(positions, answers, {}, Status.SKIPPED))
        except ValueError as error:
            error.add_note(f"For the positions {positions.tolist()}, the oracle gave {answers!r}.")
            raise
        known, earlier = self._labels.known, self.history_
        labels = map(dict(zip(known.ids, known.y, strict=True)).get, positions)
        number = repeat(earlier["round"].max() + 1 if len(earlier) else 0)
        asked = [*earlier.itertuples(False), *zip(number, positions, labels, costs, strict=False)]
        self.history_ = pd.DataFrame(asked, columns=_HISTORY)
        self._refit(self._labels)

    def _answered(
        self, positions: Ints, answers: Any, params: dict[str, Any], blank: Status
    ) -> LabelledPool:
        in_order = partial(in_asked_order, positions=positions, pool=self.pool_)
        if (shape := self._labels.pool.y.shape[1:]) and isinstance(answers, list | tuple):
            answers = [np.full(shape, np.nan) if row is None else row for row in answers]
        new = self._read(positions, in_order(answers), {k: in_order(v) for k, v in params.items()})
        return self._labels.labelled(positions, new, blank)

    def _read(self, X: Rows, y: Any, params: dict[str, Any]) -> Records:
        """Check rows and targets, without waiting for a model to be fitted."""
        if y is None:
            raise ValueError(
                "ActiveLearner requires y to be passed, but the target y is None. "
                "With no labels yet, pass [None] * len(X)."
            )
        y = y.toarray() if sparse.issparse(y) else y
        records, classifies = Records.read(X, y, params), is_classifier(self._learner)
        y = records.y
        if y.shape[1:] == (1,):
            y = column_or_1d(y, warn=not get_tags(self._learner).target_tags.multi_output)
        if y.ndim > 2:
            takes = (
                "one label, or one row of tags,"
                if classifies
                else "one number, or one row of numbers,"
            )
            raise ValueError(f"y must hold {takes} for each row; it has the shape {y.shape}.")
        if classifies and y.ndim == 2:
            return replace(records, y=read_tags(y))
        if not classifies or y.dtype.kind in "fc":
            y = read_responses(y, ["y"] * int(np.prod(y.shape[1:])))
        if (classes := self._learner.classes) is not None:
            y = read_classes(y, classes)
        return replace(records, y=y, outputs=records.outputs if y.ndim > 1 else ())

    def _checked(self, labels: LabelledPool) -> LabelledPool:
        if self._learner.classes is None:
            check_classes(labels.known.y)
        return labels

    def _like_pool(self, X: Rows) -> Rows:
        """Give other rows the form of the pool's."""
        check_is_fitted(self)
        pool, X = self.pool_, match_columns(as_rows(X), self.pool_)
        if isinstance(pool, np.ndarray) and is_into_dataframe(X):
            X = X.to_numpy()
        shape, expected = (tuple(getattr(rows, "shape", ())) for rows in (X, pool))
        if len(expected) == 2 and n_rows(X) and shape and shape[1:] != expected[1:]:
            if len(shape) == 2 and self._learner.estimator_ is not None:
                self.predict(take_rows(X, [0]))  # type: ignore[attr-defined]  # it may take series
            elif len(shape) != 2 or not any(map(takes_series, (self, self._learner.estimator))):
                raise ValueError(
                    f"X has the shape {shape}, but fit saw rows of {expected[1]} features. "
                    "A single row is X[[i]], not X[i]."
                )
        return X

    def _offered(self, X: Rows, among: Any) -> tuple[Rows, Bools]:
        """The candidates, and which of them may be offered."""
        check_candidates(X)
        check_is_fitted(self)
        rows = self.pool_ if X is None else self._like_pool(X)
        if among is not None:
            is_offered = np.zeros(n_rows(rows), dtype=bool)
            is_offered[check_positions(among, "among", len(is_offered))] = True
            return rows, is_offered
        return rows, self._labels.is_open if X is None else find_copies(rows, self.X_labelled_) < 0
