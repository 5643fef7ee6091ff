"""Validate series in any of their forms, and hand them out in clean batches."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe, is_into_series
from sklearn.utils import check_array

from skactive.inputs import Array, Ints, Rows, as_frame, take_rows
from skactive.inputs.series import NamedSeries, channel_order, match_channels, series_names
from skactive.timeseries.batch import SeriesBatch
from skactive.timeseries.frames import long_frame_keys

BATCH_POINTS = 2**15
_FORMS = (
    "Pass an array of shape (n, length) or (n, channels, length), or a list with one array per "
    "series; series_from_frame converts a long frame."
)


@dataclass(frozen=True, eq=False)
class Panel:
    """Validated series. It refers to the caller's numbers and does not copy them.

    Channel ``c`` of series ``i`` is ``data[i][c]``. Without the NaN at its ends, it has
    ``lengths[i, c]`` points from ``starts[i, c]`` on.
    """

    data: Array | list[Any]
    starts: Array
    lengths: Array
    #: The channels' names, if the caller gave any.
    channels: tuple[Hashable, ...] | None = None
    #: The columns that hold one value for each series, if there are any.
    static: pd.DataFrame | None = None

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, rows: Ints | slice) -> "Panel":
        rows = np.arange(len(self))[rows]
        data = take_rows(self.data, rows)
        static = None if self.static is None else self.static.iloc[rows]
        return Panel(data, self.starts[rows], self.lengths[rows], self.channels, static)

    def ordered(self, wanted: Sequence[Hashable] | None) -> "Panel":
        """The same series with their channels in this order, if both sides have names."""
        if wanted is None or self.channels in (None, tuple(wanted)):
            return self
        order = channel_order(self.channels or (), wanted)
        data = [[series[channel] for channel in order] for series in self.data]
        return Panel(
            data, self.starts[:, order], self.lengths[:, order], tuple(wanted), self.static
        )

    @property
    def n_channels(self) -> int:
        return int(self.lengths.shape[1])

    def batch(self, rows: Array, channels: Array) -> SeriesBatch:
        """Gather one channel each of some series, as floats, with their gaps bridged."""
        starts, lengths = self.starts[rows, channels], self.lengths[rows, channels]
        width = lengths.max()
        if isinstance(self.data, np.ndarray) and not starts.any():
            values = np.ascontiguousarray(self.data[rows, channels, :width], dtype=float)
        else:
            values = np.full((len(rows), width), np.nan)
            spans = zip(values, rows, channels, starts, lengths, strict=True)
            for out, row, channel, start, length in spans:
                out[:length] = self.data[row][channel][start : start + length]
        known = ~np.isnan(values)
        for row in np.flatnonzero(known.sum(axis=1) < lengths):
            times = np.flatnonzero(known[row])
            gaps = np.flatnonzero(~known[row, : lengths[row]])
            values[row, gaps] = np.interp(gaps, times, values[row, times])
        batch = SeriesBatch(values, lengths[:, None])
        return batch.levelled(batch.magnitude)


def check_series(X: Rows) -> Panel:
    """Accept an array, a wide frame or a list of series, and say what is wrong with the rest."""
    if isinstance(X, Panel):
        return X
    if isinstance(X, pd.DataFrame) and (is_nested := _nested_columns(X)).any():
        panel = _from_list(list(X.loc[:, is_nested].to_numpy()))
        static = None if is_nested.all() else X.loc[:, ~is_nested]
        return replace(panel, channels=tuple(X.columns[is_nested]), static=static)
    channels = series_names(X)[1]
    if (nested := _nested_series(X := match_channels(X, channels))) is not None:
        return replace(_from_list(nested), channels=channels)
    if is_into_dataframe(X) and (keys := long_frame_keys(as_frame(X))):
        raise ValueError(
            f"X looks like a long frame, with a row for each {keys[0]!r} and {keys[1]!r}. Convert "
            "it with series_from_frame, or pass X.to_numpy() if each row really is a series."
        )
    if isinstance(X, pd.DataFrame):
        _check_numeric_columns(X)
        X = X.to_numpy() if any(dtype == np.dtype(object) for dtype in X.dtypes) else X
    data = check_array(_gaps_as_nan(X), allow_nd=True, ensure_all_finite=False, input_name="X")
    if data.ndim > 3 or 0 in data.shape or data.dtype.kind not in "biuf":
        raise ValueError(f"X holds {data.dtype} values of shape {data.shape}. {_FORMS}")
    data = data[:, None] if data.ndim == 2 else data
    step = max(1, BATCH_POINTS // data[0].size)
    spans = [_spans(data[first : first + step], first) for first in range(0, len(data), step)]
    starts, lengths = np.concatenate(spans, axis=1)
    return Panel(data, starts, lengths, channels)


def _nested_columns(frame: pd.DataFrame) -> Array:
    """Mark the columns whose cells are whole series."""
    is_nested = np.array(frame.dtypes == np.dtype(object)) & (len(frame) > 0)
    is_nested[is_nested] = [np.ndim(frame.iat[0, at]) > 0 for at in np.flatnonzero(is_nested)]
    return is_nested


def _nested_series(X: Rows) -> list[Any] | None:
    """List the series if ``X`` holds them as separate objects."""
    if is_into_series(X):
        X = X.to_numpy()
    if isinstance(X, np.ndarray):
        is_nested = X.dtype == object and X.size and np.ndim(X.flat[0])
    else:
        is_nested = isinstance(X, list | tuple) and X and hasattr(X[0], "__len__")
    return list(X) if is_nested else None


def _check_numeric_columns(frame: pd.DataFrame) -> None:
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        if column.dtype != object or any(isinstance(value, str) for value in column):
            raise ValueError(f"Column {name!r} of X holds {column.dtype} values. {_FORMS}")


def _gaps_as_nan(X: Rows) -> Rows:
    """Turn masked values, None and ``pd.NA`` into NaN."""
    if isinstance(X, np.ma.MaskedArray):
        return np.ma.filled(X.astype(float), np.nan)
    if isinstance(X, np.ndarray) and X.dtype == object:
        has_text = any(isinstance(value, str) for value in X.flat)
        return X if has_text else np.where(pd.isna(X), np.nan, X).astype(float)
    return X


def _from_list(X: list[Any]) -> Panel:
    data = [_channels(series, row) for row, series in enumerate(X)]
    if not data[0]:
        raise ValueError(f"Series 0 has no channels. {_FORMS}")
    spans = np.empty((2, len(data), len(data[0])), dtype=np.intp)
    for row, channels in enumerate(data):
        if len(channels) != len(data[0]):
            raise ValueError(
                f"Series {row} has {len(channels)} channels, but series 0 has {len(data[0])}. "
                "Each series must have the shape (length,) or (channels, length)."
            )
        for channel, x in enumerate(channels):
            is_complete = np.isfinite(x).all()
            span = (0, len(x)) if is_complete else _spans(x[None, None], row).ravel()
            spans[:, row, channel] = span
    return Panel(data, spans[0], spans[1])


def _channels(series: Any, row: int) -> list[Array]:
    is_array = type(series) in (np.ndarray, NamedSeries)
    if is_array and series.ndim in (1, 2) and series.dtype.kind in "biuf":
        return list(np.atleast_2d(np.asarray(series)))  # the usual case, quickly
    if is_into_dataframe(series):
        raise ValueError(
            f"Series {row} is a frame, whose channels could be its rows or its columns. Pass an "
            "array of shape (channels, length), such as frame.to_numpy().T."
        )
    if not np.iterable(series) or isinstance(series, str):
        raise ValueError(f"Series {row} is the single value {series!r}. {_FORMS}")
    has_channels = np.ndim(next(iter(series), 0)) > 0
    return [_numbers(channel, row) for channel in (series if has_channels else [series])]


def _numbers(channel: Any, row: int) -> Array:
    x: Array = _gaps_as_nan(np.asanyarray(channel))
    if x.ndim != 1 or x.dtype.kind not in "biuf":
        raise ValueError(
            f"Series {row} must hold real numbers in one or two dimensions; a channel of it holds "
            f"{x.dtype} values of shape {x.shape}."
        )
    return x


def _spans(data: Array, first_row: int) -> Array:
    """Find the start and the length of every channel without the NaN at its ends."""
    if np.isinf(data).any():
        row, _, position = np.argwhere(np.isinf(data))[0]
        raise ValueError(
            f"Series {first_row + row} holds infinity at position {position}. "
            "Mark a missing value with NaN."
        )
    known = ~np.isnan(data)
    starts, stops = known.argmax(axis=2), data.shape[2] - known[..., ::-1].argmax(axis=2)
    return np.stack([starts, (stops - starts) * known.any(axis=2)])
