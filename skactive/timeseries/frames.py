"""Series from a long frame, which has one row for each point."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe

from skactive.inputs import Array, Ints, as_frame, read_numbers
from skactive.inputs.series import NamedSeries
from skactive.inputs.targets import spelling
from skactive.timeseries.clock import Clock, is_even, resampled

# How many rows, and columns at either end, are searched for an id and a time
_KEY_ROWS, _KEY_COLUMNS = 100_000, 6


class LongFrame:
    """A frame's channels as ``points``, and the ``rows`` of each id in order of time."""

    def __init__(
        self, frame: Any, id: Hashable, time: Hashable, values: Any, labels: Any, static: Any
    ) -> None:
        if not is_into_dataframe(frame):
            raise TypeError(f"Expected a data frame; got {type(frame).__name__}.")
        self.table = table = as_frame(frame)
        self.has_label_column = labels is not None and isinstance(labels, Hashable)
        self.static = [] if static is None else _names(static)
        roles = [id, time, labels if self.has_label_column else None, *self.static]
        others = [name for name in table.columns if name is None or name not in roles]
        self.channels = tuple(others if values is None else _names(values))
        if not self.channels or table.empty:
            raise ValueError(
                f"The frame has {len(table)} rows and {len(self.channels)} columns of values."
            )
        keys = np.zeros(len(table), int) if id is None else _complete(self.column(id))
        self.owners, ids = pd.factorize(keys)
        self.ids = pd.Index(ids.tolist(), name=id, tupleize_cols=False)
        self.times = None if time is None else _complete(self.column(time))
        order = _order(self.owners, self.ids, self.times)
        self.rows = np.split(order, np.bincount(self.owners).cumsum()[:-1])
        self.points = np.stack([_numbers(self.column(name)) for name in self.channels])

    def column(self, name: Hashable) -> pd.Series:
        table = self.table
        if (matches := list(table.columns).count(name)) == 1:
            return table[name].reset_index(drop=True)
        if not matches and name in table.index.names:
            return pd.Series(table.index.get_level_values(name))
        raise ValueError(f"The frame has {matches} columns named {name!r}: {list(table.columns)}.")

    def clock(self, resample: Any) -> Clock:
        """The times; with none, or with ``resample=False``, each row is one step."""
        if self.times is not None and resample is not False:
            return Clock(self.times)
        if resample is not None and resample is not False:
            raise ValueError("resample needs the name of the time column.")
        ranks = np.empty(len(self.owners))
        ranks[np.concatenate(self.rows)] = np.concatenate([np.arange(len(r)) for r in self.rows])
        return Clock(pd.Series(ranks))

    def constant(self, name: Hashable, what: str) -> pd.Series:
        """Give each id its one value of a column."""
        column = self.column(name)
        groups = column.groupby(self.owners)
        if (mixed := np.flatnonzero(groups.nunique() > 1)).size:
            found = column[self.owners == mixed[0]].dropna().unique().tolist()
            raise ValueError(
                f"Series {self.ids.tolist()[mixed[0]]!r} has several {what} in column {name!r}: "
                f"{found[:5]}."
            )
        return groups.first().set_axis(self.ids)

    def pack(self, pieces: Sequence[Array], ids: pd.Index, owners: Ints) -> Any:
        """Name (channel, point) arrays, and put their owners' static columns beside them."""
        if self.static:
            nested = {name: [p[at] for p in pieces] for at, name in enumerate(self.channels)}
            static = {name: self.constant(name, "values").array[owners] for name in self.static}
            return pd.DataFrame(nested | static, index=ids)
        pieces, names = [p[0] if len(p) == 1 else p for p in pieces], self.channels
        if len({piece.shape for piece in pieces}) > 1:
            return [NamedSeries.of(p, ids[at : at + 1], names, True) for at, p in enumerate(pieces)]
        return NamedSeries.of(np.stack(pieces), ids, names)


def series_from_frame(
    frame: Any,
    id: Hashable,
    time: Hashable | None = None,
    values: Any = None,
    labels: Any = None,
    *,
    resample: Any = None,
    static: Any = None,
) -> Any:
    """Turn a long frame into series, in order of first appearance, each sorted by time.

    Features treat points as evenly spaced, so uneven times need ``resample``.

    Parameters
    ----------
    frame : pandas or polars DataFrame
        One row for each series and time.
    id : column name
        Says which series a row belongs to. A named level of a pandas index counts as a column.
    time : column name, default=None
        Numbers, dates or durations. None keeps the order of the rows.
    values : column name or list of them, default=None
        The channels. None takes every other column.
    labels : column name, pandas.Series or dict, default=None
        A column that is constant within each series, or a look-up from id to label.
    resample : duration, number, False or None, default=None
        The step of an even grid to put the values on, such as ``"100ms"``, or a number for times
        that are numbers. False counts each row as one step, and None refuses uneven times.
    static : column name or list of them, default=None
        Columns that are constant within each series, such as a machine's age or site.

    Returns
    -------
    X : ndarray, list of ndarray or DataFrame
        ``(n, length)`` for one channel and ``(n, channels, length)`` for several; a list of the
        series if their lengths differ. The arrays carry ``ids`` and ``channels``, by which labels
        and later series are matched. With ``static``, a frame indexed by id, which holds a
        whole series in each cell of a channel's column.
    y : pandas.Series
        Only if ``labels`` is given: the labels in the order of ``X``, indexed by id.

    Examples
    --------
    >>> import pandas as pd
    >>> from skactive import series_from_frame
    >>> frame = pd.DataFrame({"unit": list("baab"), "hour": [2, 1, 2, 1], "load": [4, 1, 2, 3]})
    >>> X, y = series_from_frame(frame, "unit", "hour", labels={"a": "idle", "b": "busy"})
    >>> X
    array([[3., 4.],
           [1., 2.]])
    >>> y.to_dict()
    {'b': 'busy', 'a': 'idle'}
    """
    long = LongFrame(frame, id, time, values, labels, static)
    clock, pieces = long.clock(resample), []
    step = None if resample is None or resample is False else clock.step(resample)
    for owner, rows in zip(long.ids.tolist(), long.rows, strict=True):
        ticks, points = clock.ticks[rows], long.points[:, rows]
        if step is None and not is_even(ticks):
            raise clock.uneven(owner, ticks)
        pieces.append(points if step is None else resampled(ticks, points, step)[1])
    X = long.pack(pieces, long.ids, np.arange(len(pieces)))
    if labels is None:
        return X
    if long.has_label_column:
        return X, long.constant(labels, "labels")
    return X, labels_by_id(labels, long.ids)


def _names(names: Any) -> list[Hashable]:
    return list(names) if pd.api.types.is_list_like(names) else [names]


def _complete(column: pd.Series) -> pd.Series:
    if column.hasnans:
        raise ValueError(f"Column {column.name!r} is empty in row {column.isna().argmax()}.")
    return column


def _order(owners: Array, ids: pd.Index, times: pd.Series | None) -> Array:
    if times is None:
        return np.argsort(owners, kind="stable")
    is_ordered = isinstance(times.dtype, pd.CategoricalDtype) and times.dtype.ordered
    if not is_ordered and isinstance(times.dtype, pd.CategoricalDtype):
        times = times.astype(times.dtype.categories.dtype)
    if not is_ordered and pd.api.types.infer_dtype(times) in ("string", "mixed", "mixed-integer"):
        text = next((time for time in times if isinstance(time, str)), times[0])
        raise ValueError(
            f"Column {times.name!r} holds times as text, such as {text!r}, which would sort "
            "wrongly. Convert it with pandas.to_datetime or pandas.to_numeric."
        )
    ranks, distinct = pd.factorize(times, sort=True)
    keys = owners * len(distinct) + ranks
    order = np.argsort(keys, kind="stable")
    if (repeats := np.flatnonzero(np.diff(keys[order]) == 0)).size:
        first, second = order[repeats[0] : repeats[0] + 2]
        raise ValueError(
            f"Series {ids.tolist()[owners[first]]!r} has a duplicate time in column "
            f"{times.name!r}: {times[first]}, in rows {first} and {second}. Aggregate such rows, "
            "or pivot them into columns if they are different channels."
        )
    return order


def _numbers(column: pd.Series) -> Array:
    if column.dtype.kind in "mMc":
        raise ValueError(f"Column {column.name!r} holds {column.dtype} values, not real numbers.")
    try:
        return read_numbers(column, gaps=True)
    except ValueError as error:
        raise ValueError(f"{error} Name the channels with values=.") from None


def labels_by_id(labels: Any, ids: pd.Index) -> pd.Series:
    """Look up each id's label."""
    if not isinstance(labels, Mapping | pd.Series):
        raise TypeError("labels must be a column name, or a Series or a dict indexed by id.")
    by_id = pd.Series(labels)
    by_id.index = by_id.index.to_flat_index()
    if by_id.index.has_duplicates:
        twice = by_id.index[by_id.index.duplicated()].tolist()[0]
        raise ValueError(f"labels holds the id {twice!r} twice.")
    if (absent := ids[~ids.isin(by_id.index)]).size:
        raise ValueError(f"labels has no entry for the id {absent.tolist()[0]!r}.")
    return by_id.iloc[by_id.index.get_indexer(ids)].set_axis(ids)


def long_frame_keys(frame: pd.DataFrame) -> tuple[Hashable, Hashable] | None:
    """The id and the time of a frame that has a row for each point, whatever they are called."""
    named = {spelling(name): name for name in [*frame.index.names, *frame.columns]}
    if "id" in named and "time" in named:
        return named["id"], named["time"]
    outer = np.unique(np.r_[:_KEY_COLUMNS, -_KEY_COLUMNS:0] % max(frame.shape[1], 1))
    sample = frame.iloc[:_KEY_ROWS, outer[: frame.shape[1]]]
    has_keys = sample.index.nlevels > 1 or not sample.index.is_unique
    columns = [*sample.index.to_frame().items()] * has_keys + [*sample.items()]
    coded = [(name, pd.factorize(c, sort=c.dtype != object)[0]) for name, c in columns]
    for (id, owners), (time, ranks) in permutations([c for c in coded if (c[1] >= 0).all()], 2):
        if not 2 <= owners.max(initial=0) + 1 <= len(owners) / 3:
            continue
        steps = pd.Series(ranks).groupby(owners).diff().dropna()
        # In a wide frame, neither would happen by chance: times that rise within every id, or no
        # pair of id and time twice where many coincidences are to be expected.
        shares = [np.sum((np.bincount(codes) / len(codes)) ** 2) for codes in (owners, ranks)]
        coincidences = len(owners) ** 2 / 2 * shares[0] * (shares[1] - 1 / len(owners))
        is_unique = len(np.unique(owners * len(owners) + ranks)) == len(owners)
        if is_unique and ((len(steps) >= 8 and (steps > 0).all()) or coincidences > 10):
            return id, time
    return None
