"""Draw the curves of a comparison."""

from dataclasses import dataclass
from itertools import cycle, product
from typing import Any, Protocol

import numpy as np
import pandas as pd

from skactive.evaluation.methods import BASELINE
from skactive.inputs import as_axes
from skactive.inputs.plotting import Axes, as_typed

# Okabe and Ito's colours stay distinct under colour blindness; markers do so in black and white.
_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
_MARKERS = "os^vDP"
_RANGE_FOR_LOG = 30

_BASELINE_STYLE = {"color": "0.3", "linestyle": "--"}


@dataclass(frozen=True)
class Measure:
    """How to read and draw a column of :attr:`Comparison.steps`."""

    label: str
    greater_is_better: bool = True
    log: bool = False


class Curves(Protocol):
    """What a plot reads of a comparison."""

    @property
    def methods(self) -> list[str]: ...
    @property
    def curves(self) -> pd.DataFrame: ...
    def scores(self, method: str) -> pd.DataFrame: ...


def plot_curves(
    result: Curves, inner: Curves | None, budget: Measure, metric: Measure, ax: Axes | None
) -> Axes:
    """Draw medians and quartile bands, with a search's inner score dotted beside them."""
    # Only on a figure of our own is there sure to be room for the legend beside the curves.
    place: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if ax is None else {}
    ax = as_axes(ax, (6.8, 3.8))
    ends = result.curves.groupby("method")["spent"].agg(["min", "max"])
    pairs = product(["-", "-."], zip(_COLOURS, _MARKERS, strict=True))
    styles = cycle({"linestyle": line, "color": c, "marker": mark} for line, (c, mark) in pairs)
    handles = []
    for method in result.methods:
        style: dict[str, Any] = _BASELINE_STYLE if method == BASELINE else next(styles)
        first, last = ends.loc[method]
        # A method with a single step is a level for the others to reach, so it spans the plot.
        table = result.scores(method)
        table = table.loc[:, : max(last, table.columns[0]) if first < last else None]
        low, median, high = np.percentile(table, [25, 50, 75], axis=0)
        ax.fill_between(table.columns, low, high, color=style["color"], alpha=0.15, linewidth=0)
        label = as_typed(method)
        every = max(len(median) // 8, 1)
        ax.plot(table.columns, median, label=label, markersize=4, markevery=every, **style)
        handles.append(ax.lines[-1])
        if inner is not None and method in inner.methods:
            ax.plot(inner.scores(method).median().loc[:last], ":", color=style["color"])
    if inner is not None:
        handles += ax.plot([], [], ":", color="0.3", label="inner score")
    title = "Median and quartiles"
    ax.legend(handles=handles, frameon=False, title=title, title_fontsize="small", **place)
    _label_axes(ax, result, budget, metric)
    return ax


def _label_axes(ax: Axes, result: Curves, budget: Measure, metric: Measure) -> None:
    from matplotlib.ticker import MaxNLocator

    if budget.log:
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    elif result.curves["spent"].dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    # A log axis could not show a band that reaches zero, as regret in a table does.
    bands = [np.percentile(result.scores(method), [25, 75], axis=0) for method in result.methods]
    if metric.log and 0 < np.min(bands) < np.max(bands) / _RANGE_FOR_LOG:
        ax.set_yscale("log")
    ax.set(xlabel=budget.label, ylabel=as_typed(metric.label, 40))
    ax.spines[["top", "right"]].set_visible(False)
