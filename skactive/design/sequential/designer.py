"""Sequential experimental design around any scikit-learn estimator."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.costs import costs_of
from skactive.design.sequential.history import History
from skactive.design.sequential.proposals import propose
from skactive.design.sequential.reporting import ReportMixin
from skactive.design.sequential.results import FAILED, find_result_columns, is_result_column
from skactive.design.sequential.running import Catch, evaluate
from skactive.inputs import (
    Floats,
    Ints,
    Rows,
    Seed,
    check_count,
    draw_seed,
    progress_bar,
    take_rows,
)
from skactive.models.gp import GaussianProcess
from skactive.spaces.space import SpaceLike, as_space
from skactive.spaces.tables import as_frame


class BayesianDesigner(ReportMixin, BaseEstimator):
    """Choose the next experiments: to find an optimum, map a response or estimate parameters.

    Parameters
    ----------
    estimator : estimator, optional
        The model of the results; by default a :class:`GaussianProcess`. Any regressor works, and
        with ``goal="explore"`` any classifier. It gets tables in the user's units; levels are
        turned into indicator columns unless it encodes them itself.
    goal : {"maximize", "minimize", "explore", "estimate"}
        "explore" learns the whole response, and "estimate" the parameters of a
        :class:`ParametricModel` or :class:`BayesianLinearModel`.
    space : Space or dict, optional
        The factors. ``suggest`` and ``run`` need it; ``query`` does not.
    strategy : str, strategy or callable, default="auto"
        "auto" is expected improvement for an optimum, variance reduction or the margin for
        exploring, and information gain for estimating.
    cost : callable or str, optional
        A function of some or all factors by name, or a column of the candidates. Runs are then
        chosen by gain per cost.
    meta_model : MetaWarmStart, optional
        Past campaigns to start from.
    meta_features : Series or dict, optional
        What describes this campaign to ``meta_model``.
    replicates : bool or "auto", default="auto"
        Whether a run may be repeated while untried ones remain; "auto" only when estimating.
    n_initial : int or "auto", default="auto"
        Runs are spread evenly until there are this many results and two of them differ. "auto"
        is five or, for a Gaussian process, one more than the number of factors if that is less.
    random_state : int or Generator, optional
    n_jobs : int, optional
        How many runs of a batch ``run`` evaluates at once.

    Attributes
    ----------
    history_ : DataFrame
        Every run with its ``result`` and whether it ``failed``; with neither, it is still running.
    best_ : Series
        The row of ``history_`` with the best result.
    estimator_ : estimator
        The fitted model.
    task_weights_ : Series
        With a ``meta_model``, how much each past task counts, given the results so far.
    trust_in_past_ : float
        With a ``meta_model``, the probability that this campaign follows those tasks.

    Examples
    --------
    >>> from skactive import BayesianDesigner
    >>> def conversion(temperature, solvent):
    ...     return 90 - (temperature - 71) ** 2 / 50 - 8 * (solvent != "DMF")
    >>> space = {"temperature": (20, 120), "solvent": ["THF", "DMF"]}
    >>> designer = BayesianDesigner(goal="maximize", space=space, random_state=0)
    >>> best = designer.run(conversion, n=12).best_
    >>> print(round(best["temperature"]), best["solvent"])
    71 DMF
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        goal: str,
        space: SpaceLike | None = None,
        strategy: Any = "auto",
        cost: Callable[..., Any] | str | None = None,
        meta_model: Any = None,
        meta_features: Any = None,
        replicates: bool | str = "auto",
        n_initial: int | str = "auto",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.goal = goal
        self.space = space
        self.strategy = strategy
        self.cost = cost
        self.meta_model = meta_model
        self.meta_features = meta_features
        self.replicates = replicates
        self.n_initial = n_initial
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Rows, y: Any = None, failed: Any = None) -> Self:
        """Replace the history.

        Parameters
        ----------
        X : table
            The runs, with columns matched by name. A saved ``history_`` needs no other argument.
        y : array-like of shape (n_runs,) or (n_runs, n_outputs), optional
            The results, in the order of the runs. None or NaN marks a run that is still running.
        failed : array-like of bool, optional
            Runs that gave no result. Later runs avoid their neighbourhood.
        """
        if y is None and not find_result_columns(getattr(X, "columns", ())):
            raise ValueError(
                "BayesianDesigner requires y to be passed, but the target y is None, and X has no "
                "'result' column. To record runs that are still running, use teach(runs)."
            )
        campaign = self._new_campaign()
        history = self._read(campaign, X, y, failed)
        if history.space is None and isinstance(history.rows, np.ndarray) and not len(history):
            raise ValueError("fit got no runs; query works without a fit.")
        return self._adopt(campaign.after(history))

    def teach(self, X: Rows, y: Any = None, failed: Any = None) -> Self:
        """Add to the history; a finished run completes its running twin. See :meth:`fit`."""
        campaign = self._current()
        more = self._read(campaign, X, y, failed)
        history = campaign.history.joined(more, replicates=campaign.replicates)
        return self._adopt(campaign.after(history))

    def suggest(self, n: int = 1) -> pd.DataFrame:
        """Choose a table of ``n`` new runs from the space. Nothing is recorded."""
        campaign, n = self._current(), check_count(n, "n")
        space = campaign.space
        if isinstance(self.cost, str) and self.cost not in space.factors:
            raise ValueError(f"suggest has no column {self.cost!r}; give cost as a function.")
        plan = campaign.plan(use_model=campaign.uses_model)
        return space.table(propose(plan, space, n, self.cost))

    def query(self, X: Rows = None, *, n: int = 1, pending: Any = None, cost: Any = None) -> Ints:
        """Choose among candidates. Nothing is recorded.

        Parameters
        ----------
        X : table, optional
            The candidates; by default, the runs of the history that have no result. Those
            outside the space's bounds or constraints are never offered.
        n : int, default=1
        pending : array-like of int, optional
            Positions of candidates that are running, besides those that the history knows of.
        cost : array-like of shape (n_candidates,), optional
            Replaces the designer's ``cost``.

        Returns
        -------
        positions : ndarray of int
            Best first. Tried runs come only after all others, unless replicates are allowed.
        """
        if isinstance(X, Integral):
            raise TypeError(f"query takes candidate rows first; did you mean n={X}?")
        campaign, rows = self._candidates(X)
        plan = campaign.plan(use_model=campaign.uses_model)
        if cost is None and self.cost is not None:
            space = campaign.history.space
            table = campaign.history.frame() if X is None else X
            cost = costs_of(self.cost, as_frame(table, None if space is None else space.names))
        return plan.choose(rows, n, pending, cost)

    def utility(self, X: Rows = None) -> Floats:
        """The strategy's textbook score of each candidate; higher is better."""
        campaign, rows = self._candidates(X)
        can_model = campaign.strategy.needs_model and campaign.surrogate.is_informed
        return campaign.plan(use_model=can_model or campaign.uses_model).utility(rows)

    def run(
        self,
        objective: Callable[..., Any],
        n: int = 40,
        batch_size: int = 1,
        *,
        catch: Catch = (),
        callback: Callable[[Self], Any] | None = None,
        progress: bool = True,
    ) -> Self:
        """Suggest, evaluate and record ``n`` more runs.

        On an error or Ctrl-C, every run that had finished is in ``history_``.

        Parameters
        ----------
        objective : callable
            Called as ``objective(**factors)``. None or NaN marks the run as failed.
        n : int, default=40
        batch_size : int, default=1
            How many runs are chosen together, and evaluated on ``n_jobs`` workers.
        catch : exception class or tuple of them, default=()
            Errors of the objective that mark the run as failed instead of stopping the loop.
        callback : callable, optional
            Called with the designer after each batch, to save it, say. Returning True stops.
        progress : bool, default=True
            Whether to show a progress bar.
        """
        left, batch_size = check_count(n, "n"), check_count(batch_size, "batch_size")
        with progress_bar(progress, left, "Runs") as bar:
            while left:
                runs = self.suggest(min(left, batch_size))
                self._run_batch(objective, runs, catch, bar)
                left -= len(runs)
                if progress and hasattr(self, "best_"):
                    bar.set_postfix(best=self.best_["result"])
                stop = None if callback is None else callback(self)
                if stop is True or stop is np.True_:  # not whatever a saving function returns
                    break
        return self

    def predict(self, X: Rows, **options: Any) -> Any:
        """Predict with the fitted model, to which options such as ``return_std`` are passed."""
        return self.estimator_.predict(self._for_estimator(X), **options)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Rows) -> Any:
        """Predict class probabilities with the fitted model."""
        return self.estimator_.predict_proba(self._for_estimator(X))

    def score(self, X: Rows, y: Any) -> float:
        """Score the fitted model on the runs that have a result."""
        history = self._read(self._fitted(), X, y, None)
        table = history.table(take_rows(history.rows, history.done))
        return float(self.estimator_.score(self._for_estimator(table), history.y))

    def set_params(self, **params: Any) -> Self:
        """Change settings, such as the goal or the space; the history is kept."""
        space = self.space
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
            try:
                self._campaign = self._resumed()
            except (TypeError, ValueError) as error:
                if self.space is not space:
                    self.space = space  # or history_ could no longer be read
                    error.add_note(
                        "The space is unchanged. A new one must hold the recorded runs' levels; "
                        "rule a level out with Space(feasible=...)."
                    )
                raise
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_campaign")

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(GaussianProcess() if self.estimator is None else self.estimator)
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
        tags.regressor_tags, tags.classifier_tags = inner.regressor_tags, inner.classifier_tags
        tags.target_tags = replace(inner.target_tags, required=True)
        return tags

    def _new_campaign(self) -> Campaign:
        space = None if self.space is None else as_space(self.space)
        for name in () if space is None else space.names:
            if name == FAILED or is_result_column(name):
                raise ValueError(f"history_ has its own column {name!r}; rename that factor.")
        seed = draw_seed(self.random_state)
        return Campaign(self.get_params(deep=False), History.empty(space), seed)

    def _resumed(self) -> Campaign:
        """The recorded runs under the present settings."""
        campaign, history = self._new_campaign(), self._campaign.history
        if history.space != campaign.history.space:
            history = history.within(campaign.history.space)
        return replace(campaign, history=history)

    def _current(self) -> Campaign:
        if not self.__sklearn_is_fitted__():
            return self._new_campaign()
        settings = self._campaign.settings.items()
        unchanged = all(getattr(self, name) is value for name, value in settings)
        if unchanged and isinstance(self.space, Mapping):  # a dict may have been edited in place
            unchanged = as_space(self.space) == self._campaign.history.space
        return self._campaign if unchanged else self._resumed()

    def _read(self, campaign: Campaign, X: Rows, y: Any, failed: Any) -> History:
        labels = self.estimator is not None and is_classifier(self.estimator)
        return History.read(campaign.history.space, X, y, failed, labels=labels)

    def _adopt(self, campaign: Campaign) -> Self:
        """Fit the model if it will be used, and only then let the new history stand."""
        if campaign.uses_model:
            campaign.surrogate.estimator  # noqa: B018
        return self._record(campaign)

    def _record(self, campaign: Campaign) -> Self:
        self._campaign, history = campaign, campaign.history
        if history.space is None:
            validate_data(self, history.rows, skip_check_array=True)
        else:
            self.n_features_in_ = len(history.space)
        return self

    def _run_batch(
        self, objective: Callable[..., Any], runs: pd.DataFrame, catch: Catch, bar: Any
    ) -> None:
        results: dict[int, Any] = {}
        try:
            for position, result in evaluate(
                objective, runs.to_dict("records"), catch, self.n_jobs
            ):
                results[position] = result
                bar.update()
        finally:
            self._record_results(runs, results)

    def _record_results(self, runs: pd.DataFrame, results: dict[int, Any]) -> None:
        """Record each run on its own, so that one unreadable result does not cost the others."""
        errors = []
        for position, result in sorted(results.items()):
            campaign, failed = self._current(), bool(np.all(pd.isna(result)))
            try:
                more = self._read(campaign, runs.iloc[[position]], [result], [failed])
                self._record(campaign.after(campaign.history.joined(more)))
            except ValueError as error:
                error.add_note(f"The objective returned it for {runs.iloc[position].to_dict()}.")
                errors.append(error)
        if errors:
            raise errors[0]

    def _candidates(self, X: Rows) -> tuple[Campaign, Rows]:
        if X is not None:
            return self._current().covering(X)
        campaign = self._fitted()
        return campaign.covering(campaign.history.table(campaign.history.rows))[0], None

    def _for_estimator(self, X: Rows) -> Rows:
        history = self._fitted().history
        return history.table(history.read_rows(X))
