"""What a designer can say about its campaign."""

from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skactive.design.sequential import forecasts, plots
from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.warm_surrogate import WarmSurrogate
from skactive.inputs import Rows
from skactive.spaces.tables import as_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ReportMixin:
    """The tables and plots of :class:`BayesianDesigner`."""

    @property
    def history_(self) -> pd.DataFrame:
        return self._fitted().history.frame()

    @property
    def best_(self) -> pd.Series:
        campaign = self._fitted()
        history = campaign.history
        if not campaign.direction:
            raise AttributeError("Only the goals 'maximize' and 'minimize' have a best run.")
        if not len(history.done) or history.y.ndim > 1:
            raise AttributeError("There is no best run until a run has one number as its result.")
        best = history.leaders(campaign.direction)[0]
        return history.frame().drop(columns="failed").astype(object).iloc[best]

    @property
    def estimator_(self) -> Any:
        return self._fitted().surrogate.estimator

    @property
    def task_weights_(self) -> pd.Series:
        warm = self._warm().process
        return pd.Series(warm.weights, index=warm.past.weights.index, name="weight")

    @property
    def trust_in_past_(self) -> float:
        return self._warm().trust

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def predict_best(self, X: Rows = None, *, level: float = 0.95) -> pd.Series:
        """The setting with the best predicted response, which under noise is safer than ``best_``.

        Parameters
        ----------
        X : table, optional
            Candidates. By default the whole space or, without one, the runs that are done.
        level : float, default=0.95
            The probability that the interval holds the setting's true mean result.

        Returns
        -------
        best : Series
            The factors, then ``predicted``, ``lower`` and ``upper``.
        """
        campaign, rows = (self._fitted(), None) if X is None else self._fitted().covering(X)
        if not campaign.direction:
            raise ValueError("Only the goals 'maximize' and 'minimize' have a best setting.")
        best = forecasts.predicted_best(campaign, rows)
        table = _beside(campaign, best, forecasts.forecast(campaign, best, level))
        return table.astype(object).iloc[0].rename(None)

    def explain(self, X: Rows, *, level: float = 0.95) -> pd.DataFrame:
        """Say what the model expects of each run, such as those that ``suggest`` gave.

        Returns
        -------
        table : DataFrame
            The factors, the ``predicted`` response, and ``lower`` and ``upper`` bounds that hold
            it with probability ``level``. When optimising, also the ``chance_of_improvement``
            and a ``reason`` in words; after any failure, the ``chance_of_success``. A name that
            a factor has taken gets a trailing underscore.
        """
        campaign, rows = self._fitted().covering(X)
        return _beside(campaign, rows, forecasts.reasons(campaign, rows, level))

    def importance(self) -> pd.Series:
        """Each factor's share in how the prediction varies over the space, jointly or alone."""
        return forecasts.importance(self._fitted().in_a_space())

    def plot_progress(self, ax: "Axes | None" = None) -> "Axes":
        """Plot each result in turn, with the best so far and the failed runs."""
        campaign = self._fitted()
        return plots.progress(campaign.history, campaign.direction, ax)

    def plot_surrogate(self, factors: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Plot the prediction and the runs: with a 95% band over one factor, or as a map of two.

        Parameters
        ----------
        factors : str or list of one or two, optional
            By default the two most important. The others are held at the best run or, with no
            optimum to seek, at the run with the median result.
        ax : Axes, optional
        """
        return plots.surrogate(self._fitted().in_a_space(), factors, ax)

    def plot_importance(self, ax: "Axes | None" = None) -> "Axes":
        """Plot :meth:`importance` as bars."""
        return plots.importance(self.importance(), ax)

    def _warm(self) -> WarmSurrogate:
        surrogate = self._current().surrogate
        if not isinstance(surrogate, WarmSurrogate):
            raise AttributeError("Only a designer with a meta_model weighs past tasks.")
        return surrogate

    def _current(self) -> Campaign:
        raise NotImplementedError

    def _fitted(self) -> Campaign:
        check_is_fitted(self, msg="This designer has no runs yet; call fit, teach or run first.")
        return self._current()


def _beside(campaign: Campaign, rows: Rows, columns: pd.DataFrame) -> pd.DataFrame:
    runs = as_frame(campaign.history.table(rows)).reset_index(drop=True)
    taken = {name: f"{name}_" for name in columns if name in runs}
    return pd.concat([runs, columns.rename(columns=taken)], axis=1)
