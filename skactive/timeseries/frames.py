"""Series from a long frame, which has one row for each point."""

from collections.abc import Hashable, Mapping
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe

from skactive.inputs import Array, as_frame, read_numbers
from skactive.inputs.series import NamedSeries
from skactive.inputs.targets import spelling

# How many rows, and columns at either end, are searched for an id and a time
_KEY_ROWS, _KEY_COLUMNS = 100_000, 6


def series_from_frame(
    frame: Any, id: Hashable, time: Hashable | None = None, values: Any = None, labels: Any = None
) -> Any:
    """Turn a long frame into series, in order of first appearance, each sorted by time.

    Times only put the points in order: features treat them as evenly spaced.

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

    Returns
    -------
    X : ndarray or list of ndarray
        ``(n, length)`` for one channel and ``(n, channels, length)`` for several; a list of the
        series if their lengths differ. The arrays carry ``ids`` and ``channels``, by which labels
        and later series are matched.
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
    if not is_into_dataframe(frame):
        raise TypeError(f"Expected a data frame; got {type(frame).__name__}.")
    table = as_frame(frame)
    is_label_column = labels is not None and isinstance(labels, Hashable)
    roles = [name for name in (id, time, labels if is_label_column else None) if name is not None]
    if values is None:
        values = [name for name in table.columns if name not in roles]
    channels = list(values) if pd.api.types.is_list_like(values) else [values]
    if not channels or table.empty:
        raise ValueError(f"The frame has {len(table)} rows and {len(channels)} columns of values.")

    owners, ids = pd.factorize(_complete(_column(table, id)))
    order = _order(owners, ids, None if time is None else _complete(_column(table, time)))
    points = np.stack([_numbers(_column(table, name))[order] for name in channels])
    lengths = np.bincount(owners)
    pieces = np.split(points[0] if len(points) == 1 else points, lengths.cumsum()[:-1], axis=-1)
    ids, names = pd.Index(ids.tolist(), name=id, tupleize_cols=False), tuple(channels)
    if np.ptp(lengths):
        X: Any = [NamedSeries.of(p, ids[at : at + 1], names, True) for at, p in enumerate(pieces)]
    else:
        X = NamedSeries.of(np.stack(pieces), ids, names)
    if labels is None:
        return X
    if is_label_column:
        return X, _labels_from_column(_column(table, labels), owners, ids)
    return X, _labels_by_id(labels, ids)


def _column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    if (matches := list(table.columns).count(name)) == 1:
        return table[name].reset_index(drop=True)
    if not matches and name in table.index.names:
        return pd.Series(table.index.get_level_values(name))
    raise ValueError(f"The frame has {matches} columns named {name!r}: {list(table.columns)}.")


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


def _labels_from_column(column: pd.Series, owners: Array, ids: pd.Index) -> pd.Series:
    groups = column.groupby(owners)
    if (mixed := np.flatnonzero(groups.nunique() > 1)).size:
        found = column[owners == mixed[0]].dropna().unique().tolist()
        raise ValueError(
            f"Series {ids.tolist()[mixed[0]]!r} has several labels in column {column.name!r}: "
            f"{found[:5]}."
        )
    return groups.first().set_axis(ids)


def _labels_by_id(labels: Any, ids: pd.Index) -> pd.Series:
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
