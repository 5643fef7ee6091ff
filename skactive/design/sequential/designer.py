"""Sequential experimental design around any scikit-learn estimator."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive.base.locking import exclusive
from skactive.base.querying import check_candidates
from skactive.design.sequential import forecasts
from skactive.design.sequential.campaign import Campaign, Settings
from skactive.design.sequential.candidates import select_runs
from skactive.design.sequential.costs import costs_of
from skactive.design.sequential.history import History
from skactive.design.sequential.matching import check_unread_results, find_places
from skactive.design.sequential.proposals import propose
from skactive.design.sequential.reports import ReportsMixin
from skactive.design.sequential.running import Catch, evaluate_runs, read_outcomes
from skactive.inputs import (
    Status,
    as_frame,
    draw_seed,
    listing,
    missing_mask,
    n_rows,
    paired,
    progress_bar,
    take_rows,
)
from skactive.inputs.checks import check_costs, check_count, check_positions
from skactive.inputs.objective import RESULT, result_names
from skactive.inputs.records import noise_names
from skactive.inputs.runs import FAILED, RUN_ID, RunTable, warn_if_impossible
from skactive.inputs.targets import check_classes
from skactive.inputs.types import Floats, Ints, Rows, Seed
from skactive.models.beliefs.committee import as_estimator
from skactive.models.beliefs.unwrap import explaining_unseen_levels, with_tags_of
from skactive.models.gp import GaussianProcess
from skactive.spaces.fixing import positions_of, read_fixed
from skactive.spaces.space import SpaceLike, as_space


class BayesianDesigner(ReportsMixin, BaseEstimator):
    """Choose the next experiments: to find an optimum, map a response or estimate parameters.

    Parameters
    ----------
    estimator : estimator, optional
        The model of the results; by default a :class:`GaussianProcess`. Any regressor works, and
        with ``goal="explore"`` any classifier. It gets tables in the user's units; levels are
        turned into indicator columns unless it encodes them itself. With ``goal="estimate"``, a
        dict or list of parametric models stands for :class:`RivalModels`.
    goal : {"maximize", "minimize", "explore", "estimate"} or dict
        "explore" learns the whole response, and "estimate" the parameters of a
        :class:`ParametricModel` or :class:`BayesianLinearModel`. A dict names the results, and
        gives each "maximize", "minimize", a number to aim at, a limit such as ``"<= 1"``, a range
        ``(low, high)``, or a list that adds limits to one of those. Each gets its own model.
    space : Space or dict, optional
        The factors. ``suggest`` and ``run`` need it; ``query`` does not.
    result_range : pair of float or dict of them, optional
        What a result can be, such as ``(0, 100)`` or ``(0, None)``; of several, by name.
        Predictions and intervals keep within it.
    strategy : str, strategy or callable, default="auto"
        "auto" is expected improvement for an optimum, variance reduction or the margin for
        exploring, and information gain for estimating. With several objectives the improvement
        is in hypervolume, and with limits it is weighed by the chance of meeting them.
    cost : callable or str, optional
        A function of some or all factors by name, or a column of the candidates. Runs are then
        chosen by gain per cost.
    meta_model : MetaWarmStart or dict of them, optional
        Past campaigns to start from; for several results, by name.
    meta_features : Series or dict, optional
        What describes this campaign to ``meta_model``.
    replicates : bool or "auto", default="auto"
        Whether a run may be repeated while untried ones remain; "auto" only when estimating.
    n_initial : int or "auto", default="auto"
        Runs are spread evenly until there are this many results and two of them differ. "auto"
        is five or, for a Gaussian process, one more than the number of factors if that is less.
    random_state : int or Generator, optional
        Equal seeds give equal results.
    n_jobs : int, optional
        How many runs of a batch ``run`` evaluates at once.

    Attributes
    ----------
    n_features_in_ : int
        The number of factors.

    See Also
    --------
    optimal_design : Fix all runs in advance.
    compare_designers : Check a designer against random runs.

    References
    ----------
    Jones, D., Schonlau, M. and Welch, W. (1998). Efficient global optimization of expensive
    black-box functions. Journal of Global Optimization 13.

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
        goal: str | Mapping[Any, Any],
        space: SpaceLike | None = None,
        result_range: Any = None,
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
        self.result_range = result_range
        self.strategy = strategy
        self.cost = cost
        self.meta_model = meta_model
        self.meta_features = meta_features
        self.replicates = replicates
        self.n_initial = n_initial
        self.random_state = random_state
        self.n_jobs = n_jobs

    @exclusive
    def fit(self, X: Rows, y: Any = None, failed: Any = None, *, noise: Any = None) -> Self:
        """Replace the history.

        Parameters
        ----------
        X : table of shape (n_runs, n_columns)
            The runs, with columns matched by name. A saved ``history_`` needs no other argument.
        y : array-like of shape (n_runs,) or (n_runs, n_outputs), optional
            The results, in the order of the runs; by default the column ``result``. None or NaN
            marks a run that is not finished. If the goal names the results: a frame with a column
            for each, or a dict for each run, where a gap is a result that was not measured.
        failed : array-like of shape (n_runs,), optional
            True for a run that failed. Later runs avoid its neighbourhood.
        noise : float, array-like of shape (n_runs,), dict or frame, optional
            The standard deviation of each result, where it is known, for a ``GaussianProcess``;
            of several results, by name.

        Returns
        -------
        self
            Unchanged if the table is refused or the fit fails.

        See Also
        --------
        teach : Add to the history.
        """
        campaign = self._new_campaign()
        history = campaign.history.suiting(X)
        table = history.as_runs(X)
        is_frame, names = isinstance(table, pd.DataFrame), history.names
        if y is None and not (is_frame and RunTable.of(table, outputs=names).results):
            raise ValueError(
                "BayesianDesigner requires y to be passed, but the target y is None, and X has no "
                f"{listing(names or [RESULT])} column; it has "
                f"{listing(list(getattr(table, 'columns', [])))}. To "
                "record runs that are still running, use teach(runs)."
            )
        new = history.read(X, y, failed, noise, is_classifier(self))
        warn_if_impossible(new, campaign.objective)
        if history.space is None and not len(new):
            raise ValueError("fit got no runs; query works without a fit.")
        return self._keep(campaign.after(history.updated(new, np.full(len(new), -1))))

    @exclusive
    def teach(self, X: Rows, y: Any = None, failed: Any = None, *, noise: Any = None) -> Self:
        """Add runs to the history, or update runs that it has.

        A run with a known ``run_id`` is updated in place. Any other completes the running run that
        it matches best, even if it is rounded or slightly off plan, or else is appended.

        Parameters
        ----------
        X : table of shape (n_runs, n_columns)
            The runs. Columns other than the factors, ``run_id``, the results and ``failed`` are
            notes.
        y, failed, noise : array-like of shape (n_runs,), optional
            As in :meth:`fit`. A run without a result is running, and suggestions keep away from it.

        Returns
        -------
        self
            Unchanged if the table is refused or the fit fails.

        See Also
        --------
        fit : Replace the history.
        """
        campaign = self._current()
        history = campaign.history.suiting(X)
        new = history.read(X, y, failed, noise, is_classifier(self))
        warn_if_impossible(new, campaign.objective)
        new = replace(new, status=np.maximum(new.status, Status.PENDING))
        old, numbered = history.records, history.numbered
        places = find_places(history.space, old, new, numbered, campaign.replicates)
        if y is None and failed is None:
            check_unread_results(old, new, places, self.cost, is_classifier(self))
        return self._keep(campaign.after(history.updated(new, places)))

    def suggest(
        self, n: int = 1, *, fixed: Mapping[Any, Any] | None = None, shared: Any = ()
    ) -> pd.DataFrame:
        """Choose a table of ``n`` new runs from the space. Nothing is recorded.

        Parameters
        ----------
        n : int, default=1
            How many runs to choose together.
        fixed : dict, optional
            Settings that all runs must have, such as today's solvent, or the level of a factor
            that stands for the day or the plate. The runs seek the best under those conditions.
        shared : list of str, default=()
            Factors that get one chosen value for the whole batch, such as a plate's temperature.

        Returns
        -------
        DataFrame of shape (n, n_factors)
            Pass it to :meth:`teach` to record the runs as under way.
        """
        campaign, n = self._current(), check_count(n, "n")
        space = campaign.space
        if isinstance(self.cost, str) and self.cost not in space.factors:
            raise ValueError(f"suggest has no column {self.cost!r}; give cost as a function.")
        held, common = read_fixed(space, fixed), positions_of(space, shared or (), "shared")
        return space.table(propose(campaign, n, held, common))

    def query(self, X: Rows = None, *, n: int = 1, pending: Any = None, cost: Any = None) -> Ints:
        """Choose among candidates. Nothing is recorded.

        Parameters
        ----------
        X : table, optional
            The candidates; by default, the runs of the history that have no result. Those
            outside the space's bounds or constraints are never offered.
        n : int, default=1
            How many to choose.
        pending : array-like of int, optional
            Positions of candidates that are running, besides those that the history knows of.
        cost : array-like of shape (n_candidates,), optional
            Replaces the designer's ``cost``.

        Returns
        -------
        positions : ndarray of int
            Best first. Tried runs come only after all others, unless replicates are allowed.
        """
        check_candidates(X)
        campaign, rows = self._candidates(X)
        if cost is None and self.cost is not None:
            space = campaign.history.space
            table = campaign.history.frame() if X is None else X
            cost = costs_of(self.cost, as_frame(table, None if space is None else space.names))
        belief, strategy, request = campaign.plan(campaign.uses_model)
        cost = check_costs(paired(X, cost, "cost"), rows)
        plan = belief, strategy, replace(request, n=check_count(n, "n"), cost=cost)
        waiting = check_positions(pending, "pending", n_rows(rows))
        return select_runs(campaign, plan, rows, waiting, own=X is None)

    def utility(self, X: Rows = None) -> Floats:
        """The strategy's textbook score of each candidate; higher is better.

        Parameters
        ----------
        X : table of shape (n_candidates, n_factors), optional
            The candidates; by default, the runs of the history.

        Returns
        -------
        ndarray of shape (n_candidates,)
            In the units of the results, where the score has units.
        """
        campaign, rows = self._candidates(X)
        return campaign.utility(rows)

    def run(
        self,
        objective: Callable[..., Any],
        n: int = 40,
        batch_size: int = 1,
        *,
        fixed: Mapping[Any, Any] | None = None,
        shared: Any = (),
        catch: Catch = (),
        callback: Callable[[Self], Any] | None = None,
        progress: bool = True,
    ) -> Self:
        """Suggest, evaluate and record ``n`` more runs.

        On an error or Ctrl-C, every run that had finished is in ``history_``.

        Parameters
        ----------
        objective : callable
            Called as ``objective(**factors)``. None or NaN marks the run as failed. If the goal
            names the results, it returns a dict of them; other entries become notes.
        n : int, default=40
            How many runs to add.
        batch_size : int, default=1
            How many runs are chosen together, and evaluated on ``n_jobs`` workers.
        fixed, shared : dict and list of str, optional
            For each batch, as in :meth:`suggest`.
        catch : exception class or tuple of them, default=()
            Errors of the objective that mark the run as failed instead of stopping the loop.
        callback : callable, optional
            Called with the designer after each batch, to save it, say. Returning True stops.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        self
            The designer, with the new runs in ``history_``.
        """
        left, batch_size = check_count(n, "n"), check_count(batch_size, "batch_size")
        with progress_bar(progress, left, "Runs") as bar:
            while left:
                runs = self.suggest(min(left, batch_size), fixed=fixed, shared=shared)
                self._run_batch(objective, runs, catch, bar)
                left -= len(runs)
                history = self._campaign.history
                if progress and history.done.y.ndim == 1 and self._campaign.objective.is_plain:
                    for best in history.leaders(self._campaign.objective)[:1]:
                        bar.set_postfix(best=history.records.y[best])
                stop = None if callback is None else callback(self)
                if stop is True or stop is np.True_:  # not whatever a saving function returns
                    break
        return self

    def predict(self, X: Rows, **options: Any) -> Any:
        """Predict with the fitted model, to which options such as ``return_std`` are passed.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        **options : dict
            For the model's ``predict``.

        Returns
        -------
        ndarray of shape (n_runs,) or (n_runs, n_outputs)
            Named results are in the order of the goal. Options may make it a tuple of such arrays.
        """
        each = []
        for part, table in self._tables(X):
            with explaining_unseen_levels():
                given = part.surrogate.estimator.predict(table, **options)
            first, *rest = given if isinstance(given, tuple) else [given]
            each.append([part.objective.possible(first), *rest])
        stacked = (
            each[0] if len(each) == 1 else [np.stack(p, axis=-1) for p in zip(*each, strict=True)]
        )
        return tuple(stacked) if len(stacked) > 1 else stacked[0]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Rows) -> Any:
        """Predict class probabilities with the fitted model.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of the classes.
        """
        ((part, table),) = self._tables(X)
        with explaining_unseen_levels():
            return part.surrogate.estimator.predict_proba(table)

    def score(self, X: Rows, y: Any) -> float:
        """Score the fitted model on the runs that have a result.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        y : array-like of shape (n_runs,)
            The results.

        Returns
        -------
        float
            The model's own score: R² for a regressor, averaged over named results.
        """
        history, scores = self._fitted().history.suiting(X), []
        done = history.read(X, y, None, None, is_classifier(self)).done
        columns = done.y.T if len(history.names) > 1 else [done.y]
        for (part, table), column in zip(self._tables(history.table(done.X)), columns, strict=True):
            known = np.flatnonzero(~missing_mask(column))
            with explaining_unseen_levels():
                scores.append(
                    part.surrogate.estimator.score(take_rows(table, known), column[known])
                )
        return float(np.mean(scores))

    def set_params(self, **params: Any) -> Self:
        """Change settings, such as the goal or the space; the history is kept.

        Parameters
        ----------
        **params : dict
            Settings by name.

        Returns
        -------
        self
            The designer.
        """
        space, goal = self.space, self.goal
        super().set_params(**params)
        if self.__sklearn_is_fitted__():
            try:
                self._campaign = self._resumed()
            except (TypeError, ValueError) as error:
                self.goal = goal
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
        inner = GaussianProcess() if self.estimator is None else as_estimator(self.estimator)
        return with_tags_of(inner, super().__sklearn_tags__())

    def _new_campaign(self) -> Campaign:
        space, results = (
            None if self.space is None else as_space(self.space),
            result_names(self.goal),
        )
        own = [FAILED, *results, *noise_names(results)]
        for name in () if space is None else space.names:
            if name in own or (not results and re.fullmatch(rf"{RESULT}(_\d+)?", str(name))):
                raise ValueError(f"history_ has its own column {name!r}; rename that factor.")
        for name in {FAILED, RUN_ID} & set(results):
            raise ValueError(f"history_ has its own column {name!r}; rename that result.")
        # Dicts are copied, so that an edit in place is noticed.
        given = (getattr(self, name) for name in Settings._fields)
        settings = Settings._make(dict(value) if type(value) is dict else value for value in given)
        return Campaign(settings, History.empty(space, results), draw_seed(self.random_state))

    def _resumed(self) -> Campaign:
        """The recorded runs under the present settings."""
        campaign, history = self._new_campaign(), self._campaign.history
        if history.space != campaign.history.space:
            history = history.within(campaign.history.space)
        if history.names != campaign.history.names:
            history = history.naming(campaign.history.names)
        _ = campaign.objective  # an unreadable goal must not replace a good one
        return replace(campaign, history=history)

    def _current(self) -> Campaign:
        if not self.__sklearn_is_fitted__():
            return self._new_campaign()
        settings = self._campaign.settings._asdict().items()
        unchanged = all(_is_same(getattr(self, name), value) for name, value in settings)
        if unchanged and isinstance(self.space, Mapping):  # a dict may have been edited in place
            unchanged = as_space(self.space) == self._campaign.history.space
        return self._campaign if unchanged else self._resumed()

    def _fitted(self) -> Campaign:
        check_is_fitted(self, msg="This designer has no runs yet; call fit, teach or run first.")
        return self._current()

    def _keep(self, campaign: Campaign) -> Self:
        """Fit the model if it will be used, and only then let the new history stand."""
        history = campaign.history
        if is_classifier(self):
            check_classes(history.done.y)
        for part in campaign.modelled.values() if campaign.uses_model else ():
            part.surrogate.fit()
        self._campaign = campaign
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
            settings = runs.to_dict("records")
            for position, result in evaluate_runs(objective, settings, catch, self.n_jobs):
                results[position] = result
                bar.update()
            self._record(runs, results)
        finally:  # after an error or Ctrl-C, also one that came while recording
            self._record(runs, results)

    @exclusive
    def _record(self, runs: pd.DataFrame, results: dict[int, Any]) -> None:
        """Move the results into the history; one that is unreadable does not cost the others."""
        if not results:
            return
        campaign = self._current()
        history = campaign.history
        read = partial(history.read, failed=None, noise=None, labels=is_classifier(self))
        shape = history.done.y.shape[1:] if len(history.done) else None
        new, errors = read_outcomes(read, runs, results, shape, history.names)
        if new is not None:
            self._campaign = campaign.after(history.updated(new, np.full(len(new), -1)))
        results.clear()
        self.n_features_in_ = runs.shape[1]
        for error in errors:
            raise error

    def _tables(self, X: Rows) -> list[tuple[Campaign, Rows]]:
        """Each result's campaign, with the runs as its model takes them."""
        campaign = self._fitted()
        campaign = campaign.after(campaign.history.suiting(X))
        table = campaign.history.table(campaign.history.read_rows(X))
        return [(part, table) for part in forecasts.measured(campaign).values()]


def _is_same(setting: Any, kept: Any) -> bool:
    if type(setting) is dict and type(kept) is dict:
        return list(setting) == list(kept) and all(setting[key] is kept[key] for key in kept)
    return setting is kept
