"""The result of a comparison: its curves, and what they establish."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd

from skactive.evaluation import statistics
from skactive.evaluation.methods import BASELINE
from skactive.evaluation.plot import Measure, plot_curves
from skactive.inputs import Floats, check_choice, check_level
from skactive.inputs.plotting import Axes

# Costs and seconds differ from run to run; beyond this many values an even grid stands in.
_MAX_GRID = 10_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """Curves of several methods over the same repeats.

    Returned by :func:`compare_strategies`, :func:`compare_designers` and
    :func:`compare_searches`. It prints as its summary, and as a table in a notebook.

    Parameters
    ----------
    steps : DataFrame
        One row for each step of each run: ``method``, ``repeat``, ``n`` (labels, runs or trials so
        far), ``cost`` if costs were given, every metric, and the ``seconds`` and ``cpu_seconds`` so
        far, which leave out the time spent on scoring.
    picks : dict
        What each run chose, in order, as a DataFrame under the key ``(method, repeat)``.
    failures : DataFrame
        The ``method``, ``repeat``, ``error`` and ``traceback`` of each run that raised.
    spent, score : str
        The columns of ``steps`` that :attr:`curves` shows. :meth:`using` picks others.
    budgeted : str
        The column along which all runs had the same budget.
    budgets, metrics : dict
        The label and direction of each column that ``spent`` and ``score`` may name.
    pairing : Pairing
        How far the repeats overlap, which widens the intervals.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skactive import compare_strategies
    >>> X, y = load_iris(return_X_y=True)
    >>> result = compare_strategies(GaussianNB(), X, y, ["margin"], budget=30, cv=3, random_state=0)
    >>> result.curves.columns.tolist()
    ['method', 'repeat', 'spent', 'score']
    >>> result.scores("margin").shape
    (3, 3)
    """

    steps: pd.DataFrame
    picks: dict[tuple[str, int], pd.DataFrame]
    failures: pd.DataFrame
    spent: str
    score: str
    #: The axis along which all runs had the same budget.
    budgeted: str = "n"
    budgets: dict[str, Measure]
    metrics: dict[str, Measure]
    pairing: statistics.Pairing = field(default_factory=statistics.Pairing)

    @property
    def greater_is_better(self) -> bool:
        """Whether a higher score is a better one."""
        return self.metrics[self.score].greater_is_better

    @property
    def methods(self) -> list[str]:
        """The methods that have a curve."""
        return list(self._runs)

    @property
    def curves(self) -> pd.DataFrame:
        """A tidy frame: ``method``, ``repeat``, ``spent``, ``score``; a search's ``inner_score``.

        It holds no timings unless they were asked for, so equal seeds give equal frames.
        """
        steps = self.steps.assign(spent=self.steps[self.spent], score=self.steps[self.score])
        curves = steps.filter(["method", "repeat", "spent", "score", "inner_score"])
        return curves.dropna(subset=["spent", "score"]).reset_index(drop=True)

    def using(self, *, spent: str | None = None, score: str | None = None) -> Self:
        """View the same runs along another axis or by another metric.

        Parameters
        ----------
        spent : {"n", "cost", "seconds", "cpu_seconds"}, optional
            The budget along the x axis.
        score : str, optional
            A metric among the columns of ``steps``.

        Returns
        -------
        Comparison
            A view; nothing is run again.
        """
        spent = check_choice(spent or self.spent, "spent", self.budgets)
        score = check_choice(score or self.score, "score", self.metrics)
        return replace(self, spent=spent, score=score)

    def scores(self, method: str, at: float | None = None) -> pd.DataFrame:
        """Tabulate one method's curves, with a row per repeat and a column per budget.

        All methods share the columns, which begin once every run has a score. Between its steps
        and after its last, a run keeps the score that it had.

        Parameters
        ----------
        method : str
            One of :attr:`methods`.
        at : float, optional
            End the table at this budget.

        Returns
        -------
        DataFrame
            The scores.
        """
        runs = self._runs[check_choice(method, "method", self.methods)]
        grid = self._grid
        if at is not None:
            if not grid[0] <= at <= grid[-1]:
                raise ValueError(f"at must lie between {grid[0]:g} and {grid[-1]:g}; got {at!r}.")
            grid = np.append(grid[grid < at], at)
        rows = [score[np.searchsorted(spent, grid, "right") - 1] for spent, score in runs.values()]
        return pd.DataFrame(rows, pd.Index(list(runs), name="repeat"), pd.Index(grid, name="spent"))

    def spent_to_reach(self, score: float) -> pd.DataFrame:
        """Find the budget at which each run was first as good as ``score``.

        Parameters
        ----------
        score : float
            The level to reach.

        Returns
        -------
        DataFrame
            A row per repeat and a column per method; infinity where a run never got there.
        """
        curves = self.curves
        reached = self._sign * curves["score"] >= self._sign * score
        spent = curves["spent"].astype(float).where(reached, np.inf)
        first = spent.groupby([curves["repeat"], curves["method"]]).min()
        return first.unstack()[self.methods]

    def summary(
        self,
        level: float = 0.95,
        *,
        baseline: str = BASELINE,
        on: str = "area",
        at: float | None = None,
    ) -> pd.DataFrame:
        """Say how well each method did, and whether it beat the baseline.

        Parameters
        ----------
        level : float, default=0.95
            Confidence level of each method's interval.
        baseline : str, default="random"
            The method that the others are set against.
        on : {"area", "final"}, default="area"
            Compare whole curves, or their last scores.
        at : float, optional
            Judge the curves as if the budget had ended here. On an axis that the budget did not
            limit, such as seconds, the default is where the first method typically ended.

        Returns
        -------
        DataFrame
            A row per method, with the columns

            - ``median``, ``q25``, ``q75``: the final score over the repeats;
            - ``area``: the mean area under the curve, over the width of the axis;
            - ``saving``: how many times less budget the median curve needs to reach the
              baseline's final median; NaN if it never does;
            - ``saving_low``, ``saving_high``: its interval. Against a baseline that never
              improves, the saving is a lower bound and ``saving_high`` is infinite;
            - ``difference``, ``low``, ``high``: the mean paired difference from the baseline,
              and an interval that allows for overlapping folds;
            - ``verdict``: "better" or "worse" if the interval excludes zero, else
              "not established";
            - ``repeats``: the number of runs that finished.
        """
        check_level(level)
        check_choice(on, "on", ["area", "final"])
        if baseline not in set(self.failures["method"]):
            check_choice(baseline, "baseline", self.methods)
        at = self._common_end() if at is None else at
        tables = {method: self.scores(method, at) for method in self.methods}
        rows = {}
        for method, table in tables.items():
            q25, median, q75 = np.percentile(table.iloc[:, -1], [25, 50, 75])
            paired = table.align(tables.get(baseline, table.iloc[:0]), join="inner", axis="index")
            measure = statistics.mean_height if on == "area" else lambda curves: curves.iloc[:, -1]
            differences = statistics.subtract(*map(measure, paired))
            mean, low, high = self.pairing.interval(differences, level, (method, baseline))
            established = low > 0 or high < 0
            is_ahead = established and self._sign * mean > 0
            ours, theirs = (self._sign * curves for curves in paired)
            saving, least, most = statistics.saving(ours, theirs, level, is_ahead)
            if not established:  # the bootstrap cannot see that folds overlap, or are few
                least, most = np.minimum(least, 1.0), np.maximum(most, 1.0)
            rows[method] = {
                "median": median,
                "q25": q25,
                "q75": q75,
                "area": statistics.mean_height(table).mean(),
                "saving": saving,
                "saving_low": least,
                "saving_high": most,
                "difference": mean,
                "low": low,
                "high": high,
                "verdict": statistics.verdict(self._sign * mean, established),
                "repeats": len(table),
            }
        if baseline in rows:
            rows[baseline]["verdict"] = "baseline"
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each method's median curve in the band between its quartiles.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        has_inner = "inner_score" in self.metrics and self.score != "inner_score"
        inner = self.using(score="inner_score") if has_inner else None
        return plot_curves(self, inner, self.budgets[self.spent], self.metrics[self.score], ax)

    def __repr__(self) -> str:
        table = self.summary().to_string(float_format="{:.3g}".format)
        return f"{self._caption()}\n{table}"

    def _repr_html_(self) -> str:
        table = self.summary().to_html(float_format="{:.3g}".format, escape=True)
        return f"<p>{escape(self._caption())}</p>{table}"

    def _common_end(self) -> float:
        """Return the budget up to which no method has had more than another."""
        if self.spent == self.budgeted:
            return float(self._grid[-1])
        ends = ([spent[-1] for spent, _ in runs.values()] for runs in self._runs.values())
        return float(max(min(map(np.median, ends)), self._grid[0]))

    def _caption(self) -> str:
        caption = (
            f"{self.metrics[self.score].label} "
            f"({'higher' if self.greater_is_better else 'lower'} is better) by "
            f"{self.budgets[self.spent].label.lower()} up to {self._common_end():g}; "
            f"difference in area from {BASELINE}, with its 95% interval."
        )
        failed = self.failures.groupby("method", sort=False).size()
        return caption + "".join(f" Failed runs of {name!r}: {n}." for name, n in failed.items())

    @property
    def _sign(self) -> int:
        return 1 if self.greater_is_better else -1

    @cached_property
    def _runs(self) -> dict[str, dict[int, tuple[Floats, Floats]]]:
        """Each run's budgets and scores, by method and repeat."""
        curves = self.curves
        if curves.empty:
            raise ValueError(f"Every value of {self.score!r} is NaN, so there are no curves.")
        spent, score = curves["spent"].to_numpy(), curves["score"].to_numpy()
        runs: dict[str, dict[int, Any]] = {method: {} for method in curves["method"].unique()}
        for (method, repeat), rows in curves.groupby(["method", "repeat"]).indices.items():
            runs[method][int(repeat)] = spent[rows], score[rows]
        return runs

    @cached_property
    def _grid(self) -> Floats:
        spent = [spent for runs in self._runs.values() for spent, _ in runs.values()]
        grid = np.unique(np.concatenate(spent))
        grid = grid[grid >= max(run[0] for run in spent)]
        return grid if len(grid) <= _MAX_GRID else np.linspace(grid[0], grid[-1], _MAX_GRID)
