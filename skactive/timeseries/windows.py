"""Cut long recordings into windows, and tell which windows overlap."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skactive.inputs import (
    Array,
    Bools,
    Floats,
    Ints,
    Rows,
    check_choice,
    check_count,
    check_memory,
)
from skactive.inputs.identity import row_ids
from skactive.timeseries.clock import is_even, pauses, resampled
from skactive.timeseries.frames import LongFrame, labels_by_id


class Window(NamedTuple):
    """The id of a window: its recording, and the times of its first and its last point."""

    recording: Hashable
    first: Any
    last: Any


class _Cut(NamedTuple):
    """A window's values, its owner's number, its first and last tick, and its rows of the frame."""

    values: Floats
    owner: int
    first: float
    last: float
    rows: Ints


def make_windows(
    frame: Any,
    length: int,
    step: int | None = None,
    id: Hashable | None = None,
    time: Hashable | None = None,
    labels: Any = None,
    *,
    values: Any = None,
    resample: Any = None,
    static: Any = None,
    label_by: str = "auto",
) -> tuple[Any, pd.Series | None, pd.Series]:
    """Cut recordings into windows of equal length.

    No window spans two recordings, or a pause of over five steps. Each carries the id
    ``(recording, first, last)``, by which :class:`WindowKFold` and the library's own folds keep
    windows that overlap on one side.

    Parameters
    ----------
    frame : pandas or polars DataFrame
        One row for each recording and time.
    length : int
        Points in a window. What is left at the end of a recording is not used.
    step : int, default=None
        Points from the start of one window to the next; None is ``length``.
    id : column name, default=None
        Says which recording a row belongs to. None is one recording.
    time : column name, default=None
        Numbers, dates or durations. None keeps the order of the rows.
    labels : column name, pandas.Series or dict, default=None
        A column, which may change within a recording, or a look-up from id to label.
    values, resample, static : optional
        As in :func:`series_from_frame`.
    label_by : {"auto", "mode", "last", "mean"}, default="auto"
        A window's label is the commonest of its rows, the last, or their mean; a tie goes to the
        latest. ``"auto"`` is the last for a column of fractional numbers, and otherwise the mode.

    Returns
    -------
    X : ndarray or DataFrame
        As from :func:`series_from_frame`.
    y : pandas.Series or None
        Each window's label; missing if none of its rows has one.
    groups : pandas.Series
        Each window's recording.

    Examples
    --------
    >>> import pandas as pd
    >>> from skactive import make_windows
    >>> frame = pd.DataFrame({"load": [1, 2, 3, 4, 5, 6, 7], "state": list("aaaabbb")})
    >>> X, y, groups = make_windows(frame, length=3, step=2, labels="state")
    >>> X.tolist(), y.tolist()
    ([[1.0, 2.0, 3.0], [3.0, 4.0, 5.0], [5.0, 6.0, 7.0]], ['a', 'a', 'b'])
    """
    length = check_count(length, "length")
    step = length if step is None else check_count(step, "step")
    check_choice(label_by, "label_by", ["auto", "mode", "last", "mean"])
    long = LongFrame(frame, id, time, values, labels, static)
    cuts = list(_cut(long, resample, length, step))
    if not cuts:
        raise ValueError(f"No recording has {length:,} points in a row, the length of a window.")
    check_memory(len(cuts) * cuts[0].values.nbytes, f"{len(cuts):,} windows")
    pieces, owners, firsts, lasts, rows = zip(*cuts, strict=True)
    recordings, clock = long.ids[list(owners)], long.clock(resample)
    spans = recordings.tolist(), clock.stamps(np.array(firsts)), clock.stamps(np.array(lasts))
    ids = pd.Index(list(map(Window, *spans)), name="window", tupleize_cols=False)
    y = None
    if long.has_label_column:
        y = _summarise(long.column(labels), rows, label_by).set_axis(ids)
    elif labels is not None:
        y = labels_by_id(labels, long.ids).iloc[list(owners)].set_axis(ids)
    return long.pack(pieces, ids, np.array(owners)), y, pd.Series(recordings, index=ids)


def _cut(long: LongFrame, resample: Any, length: int, step: int) -> Iterator[_Cut]:
    clock = long.clock(resample)
    spacing = 0.0 if resample is None or resample is False else clock.step(resample)
    for owner, recording in enumerate(long.rows):
        for rows in np.split(
            recording, 1 + np.flatnonzero(pauses(clock.ticks[recording], spacing))
        ):
            grid = ticks = clock.ticks[rows]
            points = long.points[:, rows]
            if spacing:
                grid, points = resampled(ticks, points, spacing)
            elif not is_even(ticks):
                raise clock.uneven(long.ids.tolist()[owner], ticks)
            for start in range(0, len(grid) - length + 1, step):
                first, last = grid[start], grid[start + length - 1]
                # A label holds until the next row, so the row before the window counts too.
                low, high = np.searchsorted(
                    ticks, [first + spacing / 1e6, last + spacing / 1e6], "right"
                )
                yield _Cut(
                    points[:, start : start + length], owner, first, last, rows[low - 1 : high]
                )


def _summarise(column: pd.Series, windows: tuple[Ints, ...], rule: str) -> pd.Series:
    if rule == "mean":
        if column.dtype.kind not in "biuf":
            raise ValueError(f"Column {column.name!r} holds {column.dtype}, which has no mean.")
        numbers = np.ma.masked_invalid(column.to_numpy(float, na_value=np.nan))
        means = [np.ma.filled(numbers[rows].mean(), np.nan) for rows in windows]
        return pd.Series(np.array(means, dtype=float), name=column.name)
    if rule == "auto":
        rule = "last" if column.dtype.kind == "f" and (column.dropna() % 1).any() else "mode"
    codes, picked = pd.factorize(column)[0], []
    for rows in windows:
        known = rows[codes[rows] >= 0][::-1]
        if len(known) and rule == "mode":
            _, inverse, counts = np.unique(codes[known], return_inverse=True, return_counts=True)
            known = known[[counts[inverse].argmax()]]
        picked.append(known[0] if len(known) else rows[0])
    return column.iloc[picked]


class Spans:
    """Where each window lies: the number of its recording, and ranks of its first and last time."""

    def __init__(self, ids: pd.Index) -> None:
        recordings, firsts, lasts = zip(*ids, strict=True)
        self.recordings: Ints = pd.factorize(pd.Series(recordings))[0]
        ranks, distinct = pd.factorize(pd.Series(firsts + lasts), sort=True)
        # Recordings follow each other on one axis, so that one sort orders everything.
        self.firsts, self.lasts = ranks.reshape(2, -1) + len(distinct) * self.recordings

    @classmethod
    def of(cls, X: Rows) -> "Spans | None":
        """None unless the rows are windows."""
        ids = row_ids(X)
        return cls(ids) if ids is not None and len(ids) and isinstance(ids[0], Window) else None

    def overlap(self, rows: Ints, others: Ints) -> Bools:
        """Mark the rows that share a point with any of the others."""
        others = others[np.argsort(self.firsts[others])]
        reach = np.append(-1, np.maximum.accumulate(self.lasts[others]))
        begun = np.searchsorted(self.firsts[others], self.lasts[rows], "right")
        return np.asarray(reach[begun] >= self.firsts[rows])

    def blocks(self, strata: Array, n_blocks: int) -> Ints:
        """Cut each recording's windows of each stratum into consecutive blocks, numbered alike."""
        starts = pd.Series(self.firsts).groupby([self.recordings, strata])
        shares = (starts.rank(method="first") - 1) / starts.transform("size")
        return np.asarray(shares * n_blocks + 1e-9).astype(np.intp)
