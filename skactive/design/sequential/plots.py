"""Pictures of a campaign."""

import math
from typing import Any

import numpy as np
import pandas as pd

from skactive.design.sequential import forecasts
from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.history import History
from skactive.inputs import Floats, Objective, Status, as_axes, check_choice
from skactive.inputs.plotting import Axes, as_typed
from skactive.spaces.domain import mixtures, passes_function, unit_levels
from skactive.spaces.space import Space
from skactive.spaces.times import Timed

_LINE_POINTS = 200
_MAP_POINTS = 50
_MOST_LABELS = 24
_RUN_STYLE: dict[str, Any] = {"s": 22, "color": "0.2", "edgecolors": "white", "zorder": 3}
_DOUBTED_STYLE: dict[str, Any] = {"marker": "D", "color": "C1", "label": "discounted", "zorder": 3}
_FAILED_STYLE: dict[str, Any] = {"marker": "x", "color": "C3", "label": "failed", "zorder": 3}


def plot_progress(history: History, objective: Objective, ax: Axes | None) -> Axes:
    """Results against the number of the run."""
    ax, y, numbers = as_axes(ax), history.done.y, history.records.where(Status.DONE) + 1
    for output in np.atleast_2d(y.T):
        ax.scatter(numbers, output, label="result", **_RUN_STYLE)
    if objective and len(y):
        best = objective.signed(np.maximum.accumulate(objective.signed(y)))
        ax.step(numbers, best, where="post", label="best so far")
    _mark_failures(ax, history.records.where(Status.FAILED) + 1.0)
    ax.set(xlabel="run", ylabel="result")
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return ax


def plot_importance(shares: pd.Series, ax: Axes | None) -> Axes:
    """One bar per factor, the largest on top."""
    ax, ordered = as_axes(ax), shares.sort_values()
    ordered = ordered.iloc[-_MOST_LABELS:]
    ax.barh(range(len(ordered)), ordered, tick_label=[as_typed(name, 40) for name in ordered.index])
    ax.set(xlabel="share of the variation in the prediction")
    return ax


def plot_surrogate(campaign: Campaign, factors: Any, ax: Axes | None) -> Axes:
    """A slice of the model through one run."""
    history, space = campaign.history, campaign.space
    if factors is None:
        leading = forecasts.importance(campaign).nlargest(2).index
        factors = [name for name in space.names if name in leading]
    names = list(factors) if isinstance(factors, list | tuple) else [factors]
    if not 1 <= len(names) <= 2:
        raise ValueError(f"A plot can show one or two factors; got {names}.")
    known = [str(name) for name in space.names]
    columns = [known.index(check_choice(str(name), "factor", known)) for name in names]
    median = history.done.X[np.argsort(history.done.y, axis=0)[len(history.done) // 2]]
    anchor = history.rows[history.leaders(campaign.objective)[0]] if campaign.objective else median

    ticks = [_ticks(space, j, _LINE_POINTS if len(names) == 1 else _MAP_POINTS) for j in columns]
    mesh = np.meshgrid(*ticks)
    rows = np.tile(anchor, (mesh[0].size, 1))
    rows[:, columns] = np.column_stack([part.ravel() for part in mesh])
    band = forecasts.forecast(campaign, rows, 0.95)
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
        ax.set_ylabel("result")
    else:
        heights = band["predicted"].to_numpy().reshape(mesh[0].shape)
        colours = ax.pcolormesh(*ticks, heights, shading="nearest")
        ax.figure.colorbar(colours, ax=ax, label="predicted result")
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
