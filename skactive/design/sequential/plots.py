"""Pictures of a campaign."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from skactive.design.sequential import forecasts
from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.history import History
from skactive.inputs import Bools, Floats, Objective, Status, as_axes, check_choice
from skactive.inputs.objective import Goal, check_result_names
from skactive.inputs.plotting import Axes, as_typed
from skactive.spaces.domain import mixtures, passes_function, unit_levels
from skactive.spaces.space import Space
from skactive.spaces.times import Timed

_LINE_POINTS = 200
_MAP_POINTS = 50
_MOST_LABELS = 24
_DOT_STYLE: dict[str, Any] = {"s": 22, "edgecolors": "white", "zorder": 3}
_RUN_STYLE: dict[str, Any] = {**_DOT_STYLE, "color": "0.2"}
_DOUBTED_STYLE: dict[str, Any] = {"marker": "D", "color": "C1", "label": "discounted", "zorder": 3}
_UNMET_STYLE: dict[str, Any] = {
    "s": 22,
    "facecolors": "none",
    "edgecolors": "C3",
    "label": "breaks a limit, or lacks its result",
}
_FAILED_STYLE: dict[str, Any] = {"marker": "x", "color": "C3", "label": "failed", "zorder": 3}


def plot_progress(history: History, objective: Objective, name: Any, ax: Axes | None) -> Axes:
    """One result against the number of the run."""
    ax, y, numbers = as_axes(ax), history.done.y, history.records.where(Status.DONE) + 1
    j = history.names.index(name) if history.names else 0
    is_met = _meets_limits(objective, y) if history.names else np.ones(len(y), dtype=bool)
    y = y[:, j] if len(history.names) > 1 else y
    for output in np.atleast_2d(y.T):
        ax.scatter(numbers[is_met], output[is_met], label="result", **_RUN_STYLE)
    if not is_met.all():
        ax.scatter(numbers[~is_met], y[~is_met], **_UNMET_STYLE)
    if j in objective.optimised and (counted := np.flatnonzero(is_met & ~np.isnan(y))).size:
        merit = objective.each[j].merit(y[counted])
        records = counted[merit == np.maximum.accumulate(merit)]
        later = np.arange(records[0], len(y))
        best = y[records[np.searchsorted(records, later, side="right") - 1]]
        ax.step(numbers[later], best, where="post", label="best so far")
    if objective:
        _mark_goal(ax.axhline, objective.each[j])
    _mark_failures(ax, history.records.where(Status.FAILED) + 1.0)
    ax.set(xlabel="run", ylabel=as_typed(name, 50))
    ax.locator_params(axis="x", integer=True)
    _legend(ax)
    return ax


def plot_front(history: History, objective: Objective, results: Any, ax: Axes | None) -> Axes:
    """Two results of each run, and perhaps a third as the colour of the runs on the front."""
    names, optimised = list(history.names), objective.optimised
    if len(names) < 2:
        raise ValueError("A front needs a goal with two results or more; see plot_progress.")
    if results is None:
        order = [*optimised, *(j for j in range(len(names)) if j not in optimised)]
        results = [names[j] for j in order[: 3 if len(optimised) > 2 else 2]]
    if isinstance(results, str) or not 2 <= len(results) <= 3:
        raise ValueError(f"A front can show two or three results; got {results!r}.")
    check_result_names(results, names, "results")
    ax, y, columns = as_axes(ax), history.done.y.astype(float), list(map(names.index, results))
    is_met, is_best, points = _meets_limits(objective, y), objective.is_best(y), y[:, columns]
    ax.scatter(*points[is_met & ~is_best, :2].T, label="other runs", color="0.6", **_DOT_STYLE)
    if not is_met.all():
        ax.scatter(*points[~is_met, :2].T, **_UNMET_STYLE)
    front = points[is_best]
    colour: dict[str, Any] = {"c": front[:, 2]} if len(columns) > 2 else {"color": "C0"}
    label = "Pareto front" if len(optimised) > 1 else "best"
    dots = ax.scatter(
        front[:, 0], front[:, 1], s=55, edgecolors="0.2", zorder=4, label=label, **colour
    )
    if len(columns) > 2:
        ax.figure.colorbar(dots, ax=ax, label=_heading(results[2], objective))
    elif sorted(columns) == optimised and all(objective.each[j].sign for j in columns):
        ax.step(*front[np.argsort(objective.each[columns[0]].merit(front[:, 0]))].T, where="pre")
    _mark_goal(ax.axvline, objective.each[columns[0]])
    _mark_goal(ax.axhline, objective.each[columns[1]])
    ax.set(xlabel=_heading(results[0], objective), ylabel=_heading(results[1], objective))
    _legend(ax)
    return ax


def plot_cross_validation(
    y: Floats, table: pd.DataFrame, name: Any, level: float, ax: Axes | None
) -> Axes:
    """Left-out predictions and their intervals against the measurements."""
    ax, (predicted, lower, upper) = as_axes(ax), table.to_numpy().T
    holds = (lower <= y) & (y <= upper)
    for rows, colour, label in (holds, "C0", "interval holds"), (~holds, "C3", "interval misses"):
        if rows.any():
            ax.vlines(y[rows], lower[rows], upper[rows], color=colour, alpha=0.3)
            ax.scatter(y[rows], predicted[rows], label=label, color=colour, **_DOT_STYLE)
    ends = np.array([min(y.min(), predicted.min()), max(y.max(), predicted.max())])
    ax.plot(ends, ends, color="0.5", lw=1)
    if margin := np.ptp(ends) / 4:  # or one wide interval would flatten the rest
        ax.set_ylim(*np.clip(ax.get_ylim(), ends[0] - margin, ends[1] + margin))
    ax.set(
        xlabel=f"measured {as_typed(name, 40)}",
        ylabel="predicted without the run",
        title=f"R² {r2_score(y, predicted):.2f}; {level:.0%} intervals hold {holds.mean():.0%}",
    )
    ax.legend()
    return ax


def plot_importance(shares: pd.Series | pd.DataFrame, ax: Axes | None) -> Axes:
    """One bar per factor and result, the largest on top."""
    ax, table = as_axes(ax), pd.DataFrame(shares)
    table = table.iloc[np.argsort(table.mean(axis=1).to_numpy(), kind="stable")[-_MOST_LABELS:]]
    rows, height = np.arange(len(table)), 0.8 / table.shape[1]
    for k, (name, column) in enumerate(table.items()):
        ax.barh(rows + 0.4 - (k + 0.5) * height, column, height, label=as_typed(name))
    ax.set_yticks(rows, [as_typed(name, 40) for name in table.index])
    ax.set(xlabel="share of the variation in the prediction")
    if table.shape[1] > 1:
        ax.legend()
    return ax


def plot_surrogate(whole: Campaign, name: Any, factors: Any, ax: Axes | None) -> Axes:
    """A slice of one result's model through one run."""
    campaign = whole.parts[name]
    history, space = campaign.history, campaign.space
    if factors is None:
        leading = forecasts.importance(campaign).nlargest(2).index
        factors = [factor for factor in space.names if factor in leading]
    names = list(factors) if isinstance(factors, list | tuple) else [factors]
    if not 1 <= len(names) <= 2:
        raise ValueError(f"A plot can show one or two factors; got {names}.")
    known = [str(name) for name in space.names]
    columns = [known.index(check_choice(str(name), "factor", known)) for name in names]
    median = history.done.X[np.argsort(history.done.y, axis=0)[len(history.done) // 2]]
    anchor = history.rows[whole.history.leaders(whole.objective)[0]] if whole.objective else median

    ticks = [_ticks(space, j, _LINE_POINTS if len(names) == 1 else _MAP_POINTS) for j in columns]
    mesh = np.meshgrid(*ticks)
    rows = np.tile(anchor, (mesh[0].size, 1))
    rows[:, columns] = np.column_stack([part.ravel() for part in mesh])
    band = forecasts.Forecast(campaign, rows).table(0.95)
    if not mixtures(space):  # a slice along one share of a mixture would be all blank
        band[~(space.linear.satisfied(rows) & passes_function(space, rows))] = np.nan

    ax = as_axes(ax)
    done, failed = history.done.X[:, columns], history.rows_where(Status.FAILED)[:, columns]
    if len(names) == 1:
        _draw_band(ax, ticks[0], band, bool(space.categorical[columns[0]]))
        y, is_doubted = (
            history.done.y,
            forecasts.discounted(campaign)[history.records.where(Status.DONE)],
        )
        ax.scatter(done[~is_doubted, 0], y[~is_doubted], label="runs", **_RUN_STYLE)
        if is_doubted.any():  # at the edge, or a wild one would flatten the rest
            ax.scatter(done[is_doubted, 0], y[is_doubted].clip(*ax.get_ylim()), **_DOUBTED_STYLE)
        _mark_failures(ax, failed[:, 0])
        ax.set_ylabel(as_typed(name, 50))
    else:
        heights = band["predicted"].to_numpy().reshape(mesh[0].shape)
        colours = ax.pcolormesh(*ticks, heights, shading="nearest")
        ax.figure.colorbar(colours, ax=ax, label=f"predicted {as_typed(name, 40)}")
        ax.scatter(*done.T, label="runs", **_RUN_STYLE)
        if len(failed):
            ax.scatter(*failed.T, **_FAILED_STYLE)
    for axis, j in zip("xy", columns, strict=False):
        _label(ax, axis, space, j)
    ax.legend()
    return ax


def _ticks(space: Space, j: int, n: int) -> Floats:
    unit = unit_levels(space, j, n) if space.discrete[j] else np.linspace(0, 1, n)
    return space.factors[space.names[j]].from_unit(unit)


def _draw_band(ax: Axes, x: Floats, band: pd.DataFrame, is_categorical: bool) -> None:
    if is_categorical:
        ax.vlines(x, band["lower"], band["upper"], lw=12, alpha=0.25, label="95% interval")
        ax.plot(x, band["predicted"], "_", markersize=20, label="prediction")
    else:
        ax.fill_between(x, band["lower"], band["upper"], alpha=0.25, label="95% interval")
        ax.plot(x, band["predicted"], label="prediction")


def _meets_limits(objective: Objective, y: Floats) -> Bools:
    is_limited = [goal.is_limited for goal in objective.each]
    return (objective.excess(y.astype(float))[:, is_limited] == 0).all(axis=1)


def _heading(name: Any, objective: Objective) -> str:
    goal = objective.goals[name]
    clauses = ", ".join(map(str, goal)) if isinstance(goal, list | tuple) else goal
    return as_typed(f"{name} ({clauses})", 50)


def _mark_goal(line: Callable[..., Any], goal: Goal) -> None:
    for limit in filter(np.isfinite, (goal.low, goal.high)):
        line(limit, color="C3", ls="--", lw=1, label="limit")
    if goal.target is not None:
        line(goal.target, color="C2", ls=":", label="target")


def _legend(ax: Axes) -> None:
    """A legend that names each kind of mark once."""
    handles, labels = ax.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    ax.legend(entries.values(), entries)


def _mark_failures(ax: Axes, x: Floats) -> None:
    """A failed run has no result, so it is marked at the foot of the plot."""
    if len(x):
        ax.margins(y=0.12)
        ax.scatter(x, np.full(len(x), 0.03), transform=ax.get_xaxis_transform(), **_FAILED_STYLE)


def _label(ax: Axes, axis: str, space: Space, j: int) -> None:
    factor = space.factors[space.names[j]]
    ax.set(**{f"{axis}label": as_typed(space.names[j], 50)})
    if factor.log:
        ax.set(**{f"{axis}scale": "log"})
    if space.categorical[j]:
        positions = np.arange(0, factor.n_levels, math.ceil(factor.n_levels / _MOST_LABELS))
    elif isinstance(factor, Timed):
        positions = np.unique(factor.from_unit(np.linspace(0, 1, 5)))
    else:
        return
    labels = [as_typed(level, 40) for level in factor.column(positions)]
    is_crowded = axis == "x" and len(labels) * max(map(len, labels)) > 30
    getattr(ax, f"set_{axis}ticks")(positions, labels, rotation=90 * is_crowded)
