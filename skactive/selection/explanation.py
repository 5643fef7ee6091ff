"""Which channels, functions and spans of time a fitted search's predictions depend on.

One part at a time is swapped for that of another series, and the mean squared change of the
outputs measures it: Jansen's estimate of a total Sobol effect. No labels are needed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Bools, Floats, Ints
from skactive.inputs.plotting import as_typed
from skactive.timeseries import TimeSeriesFeatures
from skactive.timeseries.panel import Panel

_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Explanation:
    """What a search's predictions depend on; each Series holds shares that sum to one.

    Parts that repeat each other share their importance.

    Parameters
    ----------
    channels : Series
        By channel and static column. The features of a pair count for both of its channels.
    functions : Series
        By function, the most important first.
    time : Series
        By span, in points of a series of the usual length. Longer and shorter ones are stretched.
    """

    channels: pd.Series
    functions: pd.Series
    time: pd.Series

    def plot(self, axes: Any = None) -> Any:
        """Draw the leading channels and functions, and the importance along time.

        Parameters
        ----------
        axes : three matplotlib Axes, optional
            By default those of a new figure.

        Returns
        -------
        ndarray of Axes
            Channels, functions and time.
        """
        if axes is None:
            import matplotlib.pyplot as plt

            axes = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")[1]
        titles = "Channels", "Functions"
        for ax, shares, title in zip(axes, (self.channels, self.functions), titles, strict=False):
            shown = shares.nlargest(_SHOWN)[::-1]
            ax.barh(range(len(shown)), shown, tick_label=[as_typed(n, 40) for n in shown.index])
            ax.set(title=title, xlabel="share of importance")
        spans = self.time.index
        axes[2].stairs(self.time, [*spans.left, spans.right[-1]], fill=True)
        axes[2].set(title="Time", xlabel="point in the series", ylabel="share of importance")
        return axes


def explain(
    features: TimeSeriesFeatures, outputs: Callable[[Floats], Floats], panel: Panel, n_spans: int
) -> Explanation:
    """Measure the parts of ``panel``; ``outputs`` turns a feature table into answers."""
    if len(panel) < 2:
        raise ValueError("explain swaps parts between series, so it needs at least two.")
    panel, order = features.aligned(panel), np.random.default_rng(0).permutation(len(panel))
    partners = np.roll(order, 1)[np.argsort(order)]
    table, blocks = features.table(panel), features.blocks_
    before = outputs(table)

    def change(other: Floats) -> float:
        return float(np.mean((outputs(other) - before) ** 2))

    def swap(is_swapped: Any) -> float:
        columns = np.repeat(np.asarray(is_swapped), blocks["columns"])
        return change(np.where(columns, table[partners], table)) if columns.any() else 0.0

    members = [source if isinstance(source, tuple) else (source,) for source in blocks["source"]]
    used = [name for names in members for name in names]
    names = dict.fromkeys([*features.channel_names_, *used])
    channels = {name: swap([name in owners for owners in members]) for name in names}
    functions = {name: swap(blocks["function"] == name) for name in blocks["function"].unique()}
    is_used = np.isin(features.channel_names_, features.used_channels_)
    ends = (panel.starts + panel.lengths)[:, is_used].max(axis=1)
    length = max(int(np.median(ends)), 1)
    edges = np.linspace(0, length, min(n_spans, length) + 1).round().astype(int)
    spans = pd.IntervalIndex.from_breaks(edges, "left")
    shares = zip(edges[:-1] / length, edges[1:] / length, strict=True)
    time = [change(features.table(_spliced(panel, is_used, partners, *span))) for span in shares]
    return Explanation(
        _shares(pd.Series(channels), "channel"),
        _shares(pd.Series(functions), "function").sort_values(ascending=False),
        _shares(pd.Series(time, spans), "span"),
    )


def _shares(changes: pd.Series, name: str) -> pd.Series:
    return (changes / (changes.sum() or 1.0)).rename("importance").rename_axis(name)


def _spliced(panel: Panel, is_used: Bools, partners: Ints, start: float, stop: float) -> Panel:
    """Put each partner's span into each series, cross-faded, since a jump would be a feature."""
    data = [list(series) for series in panel.data]
    rows, channels = np.nonzero((panel.lengths > 0) & (panel.lengths[partners] > 0) & is_used)
    for row, channel in zip(rows, channels, strict=True):
        both = panel.batch(np.array([row, partners[row]]), np.array([channel, channel]))
        own, other = (values[:n] for values, n in zip(both.values, both.lengths[:, 0], strict=True))
        at, fade = (np.arange(len(own)) + 0.5) / len(own), (stop - start) / 4
        weight = np.interp(at, [start - fade, start + fade, stop - fade, stop + fade], [0, 1, 1, 0])
        mixed = own + weight * (other[(at * len(other)).astype(int)] - own)
        data[row][channel] = np.append(np.full(panel.starts[row, channel], np.nan), mixed)
    return replace(panel, data=data)
