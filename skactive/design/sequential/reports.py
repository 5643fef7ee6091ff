"""What a designer can say about its campaign, in tables and in pictures."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from skactive.design.sequential import forecasts, plots, validation
from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.optimum import predicted_best
from skactive.design.sequential.warm_surrogate import WarmSurrogate
from skactive.inputs import Rows, Status, check_level
from skactive.inputs.objective import check_result_names
from skactive.inputs.plotting import Axes
from skactive.spaces.fixing import read_fixed


class ReportsMixin:
    """The results and the plots of :class:`BayesianDesigner`."""

    def _current(self) -> Campaign:
        raise NotImplementedError

    def _fitted(self) -> Campaign:
        raise NotImplementedError

    def _candidates(self, X: Rows) -> tuple[Campaign, Rows]:
        if X is not None:
            return self._current().covering(X)
        history = self._fitted().history
        return self._current().covering(history.table(history.rows))

    @property
    def history_(self) -> pd.DataFrame:
        """Every run: ``run_id``, the factors, the results, ``failed`` and notes."""
        return self._fitted().history.frame()

    @property
    def pareto_front_(self) -> pd.DataFrame:
        """The rows of ``history_`` that meet the limits and that no other such row dominates.

        Only runs that measured all of the goal's results count.
        """
        campaign = self._fitted()
        history, done = campaign.history, campaign.history.records.where(Status.DONE)
        if not campaign.objective:
            raise AttributeError("Only 'maximize', 'minimize' and a dict of goals have a best run.")
        if history.done.y.ndim > 1 and not history.names:
            raise AttributeError("There is no best run until a run has one number as its result.")
        return history.frame().iloc[done[campaign.objective.is_best(history.done.y.astype(float))]]

    @property
    def best_(self) -> pd.Series:
        """The row of ``history_`` with the best result, of those that meet the limits."""
        front, objective = self.pareto_front_, self._fitted().objective
        if len(objective.optimised) > 1:
            raise AttributeError("With several objectives no one run is best; see pareto_front_.")
        if front.empty:
            has = "is known to meet the limits" if objective.is_limited else "has all its results"
            raise AttributeError(f"There is no best run until a run {has}.")
        return front.drop(columns="failed").astype(object).iloc[0]

    @property
    def estimator_(self) -> Any:
        """The fitted model; for several named results, a dict of them."""
        parts = self._fitted().parts
        models = {name: part.surrogate.estimator for name, part in parts.items()}
        return models if len(models) > 1 else models.popitem()[1]

    @property
    def task_weights_(self) -> pd.Series | pd.DataFrame:
        """With a ``meta_model``, how much each past task counts; for several, by result."""
        weights = {
            name: pd.Series(warm.process.weights, warm.process.past.weights.index, name="weight")
            for name, warm in self._warm().items()
        }
        return pd.DataFrame(weights) if len(weights) > 1 else weights.popitem()[1]

    @property
    def trust_in_past_(self) -> float | pd.Series:
        """With a ``meta_model``, the chance that the campaign follows it, for each result."""
        trusts = {name: warm.trust for name, warm in self._warm().items()}
        return pd.Series(trusts) if len(trusts) > 1 else trusts.popitem()[1]

    @property
    def classes_(self) -> Any:
        """The labels that a classifier has seen."""
        return self.estimator_.classes_

    def predict_best(
        self, X: Rows = None, *, level: float = 0.95, fixed: Mapping[Any, Any] | None = None
    ) -> pd.Series | pd.DataFrame:
        """The setting with the best predicted response, which under noise is safer than ``best_``.

        Parameters
        ----------
        X : table, optional
            Candidates. By default the whole space or, without one, the runs that are done.
        level : float, default=0.95
            The probability that the interval holds the setting's true mean result. It is also how
            sure the model must be that the setting meets the limits, if it is that sure of any.
        fixed : dict, optional
            Settings to hold, as in :meth:`suggest`.

        Returns
        -------
        best : Series or DataFrame
            The factors, then ``predicted``, ``lower`` and ``upper``; for several results, with the
            name in front, as in ``yield_lower``. With limits, also the
            ``chance_of_meeting_limits``. With several objectives, a table of up to 20 settings
            along the predicted front.
        """
        campaign, rows = (self._fitted(), None) if X is None else self._fitted().covering(X)
        if not campaign.objective:
            raise ValueError("Only 'maximize', 'minimize' and a dict of goals have a best setting.")
        check_level(level)
        held = {} if fixed is None else read_fixed(campaign.space, fixed)
        best = predicted_best(campaign, rows, level, held)
        each = {name: forecasts.Forecast(part, best) for name, part in campaign.parts.items()}
        told = forecasts.by_result(
            {n: f.table(level, chosen=True).iloc[:, :3] for n, f in each.items()}
        )
        if campaign.objective.is_limited:
            column = "chance_of_meeting_limits"
            told[column] = forecasts.chances(campaign, list(each.values()))[column]
        table = forecasts.beside(campaign.history.table(best), told)
        if len(campaign.objective.optimised) > 1:
            return table
        return table.astype(object).iloc[0].rename(None)

    def explain(self, X: Rows = None, *, level: float = 0.95) -> pd.DataFrame:
        """Say what the model expects of each run, such as those that ``suggest`` gave.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors), optional
            The runs' settings. By default the whole of ``history_``, whose columns are kept.
        level : float, default=0.95
            The probability of the intervals.

        Returns
        -------
        table : DataFrame
            The factors and the ``predicted`` response. ``lower`` and ``upper`` bound the true
            mean, and ``measurement_lower`` and ``measurement_upper`` one new measurement.
            ``discounted`` marks a run whose recorded result the model treats as an outlier. When
            optimising, also the ``chance_of_improvement`` and a ``reason`` in words; after any
            failure, the ``chance_of_success``; with limits, the ``chance_of_meeting_limits``.
            Several results each have their columns, as in ``yield_lower``. A name that is taken
            gets a trailing underscore.
        """
        campaign, rows = self._candidates(X) if X is None else self._fitted().covering(X)
        told = forecasts.reasons(campaign, rows, level, own=X is None)
        return forecasts.beside(self.history_ if X is None else campaign.history.table(rows), told)

    def cross_validate(self, *, level: float = 0.95) -> pd.DataFrame:
        """Predict each finished run by a model that was fitted afresh without it.

        Replicates of a setting are left out together. Beyond 100 settings, a tenth of them is left
        out at a time.

        Parameters
        ----------
        level : float, default=0.95
            The probability of the intervals.

        Returns
        -------
        table : DataFrame
            The finished rows of ``history_``, with ``predicted``, ``lower`` and ``upper``; for
            several results, with the name in front. The interval is for a measurement, so it
            should hold about ``level`` of the results.

        See Also
        --------
        plot_cross_validation : The same as a picture.
        """
        return validation.cross_validate(self._candidates(None)[0], level)

    def importance(self) -> pd.Series | pd.DataFrame:
        """Each factor's share in how the prediction varies over the space, jointly or alone.

        Returns
        -------
        Series of shape (n_factors,) or DataFrame of shape (n_factors, n_results)
            Total Sobol effects, scaled to sum to one; for several results, a column for each.
        """
        parts = forecasts.measured(self._fitted().in_a_space())
        shares = {name: forecasts.importance(part) for name, part in parts.items()}
        return pd.DataFrame(shares) if len(shares) > 1 else shares.popitem()[1]

    def plot_progress(self, ax: Axes | None = None, *, result: Any = None) -> Axes:
        """Plot the results in turn, with the best so far, failures and broken limits.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        result : str, optional
            Which of several; by default the first that is optimised.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        campaign = self._fitted()
        return plots.plot_progress(campaign.history, campaign.objective, self._name(result), ax)

    def plot_pareto_front(self, results: Any = None, ax: Axes | None = None) -> Axes:
        """Plot one result against another, with the front, the limits and the targets.

        Parameters
        ----------
        results : list of two or three str, optional
            The third is shown as colour. By default those that are optimised, then the others.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        campaign = self._fitted()
        return plots.plot_front(campaign.history, campaign.objective, results, ax)

    def plot_cross_validation(
        self, result: Any = None, ax: Axes | None = None, *, level: float = 0.95
    ) -> Axes:
        """Plot :meth:`cross_validate`'s predictions against the results, with R² and coverage.

        Parameters
        ----------
        result : str, optional
            Which of several; by default the first that is optimised.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        level : float, default=0.95
            The probability of the intervals.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        part = self._candidates(None)[0].parts[name := self._name(result)]
        table = validation.cross_validate(part, level)
        return plots.plot_cross_validation(part.history.done.y, table.iloc[:, -3:], name, level, ax)

    def plot_surrogate(
        self, factors: Any = None, ax: Axes | None = None, *, result: Any = None
    ) -> Axes:
        """Plot the prediction and the runs: with a 95% band over one factor, or as a map of two.

        Parameters
        ----------
        factors : str or list of one or two, optional
            By default the two most important. The others are held at the best run or, with no
            optimum to seek, at the run with the median result.
        ax : Axes, optional
            Where to draw; by default a new figure.
        result : str, optional
            Which of several; by default the first that is optimised.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        return plots.plot_surrogate(self._fitted().in_a_space(), self._name(result), factors, ax)

    def plot_importance(self, ax: Axes | None = None) -> Axes:
        """Plot :meth:`importance` as bars.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        return plots.plot_importance(self.importance(), ax)

    def _warm(self) -> dict[Any, WarmSurrogate]:
        models = {name: part.surrogate for name, part in self._current().parts.items()}
        if not (warm := {n: m for n, m in models.items() if isinstance(m, WarmSurrogate)}):
            raise AttributeError("Only a designer with a meta_model weighs past tasks.")
        return warm

    def _name(self, result: Any) -> Any:
        """The name of one result; by default the first that is optimised."""
        campaign = self._fitted()
        names = list(campaign.parts)
        result = names[(campaign.objective.optimised or [0])[0]] if result is None else result
        check_result_names([result], names, "result")
        return result
