"""Time stamps: whether they are evenly spaced, and values on a grid where they are not."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Bools, Floats, check_memory
from skactive.inputs.tables import is_time

#: A step may differ from the usual one by this share: stamps are rounded, and months differ.
JITTER = 0.25


class Clock:
    """A column of times as ``ticks``: seconds since the first, or the numbers themselves."""

    def __init__(self, times: pd.Series) -> None:
        self.name, self.origin = times.name, None
        if isinstance(times.dtype, pd.PeriodDtype):
            times = times.dt.to_timestamp()
        if isinstance(times.dtype, pd.CategoricalDtype):
            times = times.cat.codes if times.dtype.ordered else times.astype(object).infer_objects()
        if pd.api.types.infer_dtype(times) == "time":
            times = pd.to_timedelta(times.astype(str))
        if is_time(times.iloc[0]):
            if times.dtype == object:
                is_span = pd.api.types.infer_dtype(times) == "timedelta"
                times = pd.to_timedelta(times) if is_span else pd.to_datetime(times, utc=True)
            self.origin = times.min()  # seconds since 1970 would round a microsecond
            times = (times - self.origin) / pd.Timedelta(seconds=1)
        self.ticks: Floats = times.to_numpy(float)

    def step(self, resample: Any) -> float:
        """Read the user's step, in the units of the ticks."""
        is_number = isinstance(resample, Real) and not isinstance(resample, bool)
        if self.origin is None and not is_number:
            raise ValueError(
                f"Column {self.name!r} holds plain numbers, so resample must be a number in their "
                f"unit; got {resample!r}. pandas.to_timedelta(column, unit=...) makes durations."
            )
        if self.origin is not None and isinstance(resample, Real):
            raise ValueError(f"resample must be a duration, such as '100ms'; got {resample!r}.")
        step = resample if is_number else pd.Timedelta(resample) / pd.Timedelta(seconds=1)
        if not 0 < step < np.inf:
            raise ValueError(f"resample must be positive; got {resample!r}.")
        return float(step)

    def stamps(self, ticks: Floats) -> list[Any]:
        """Turn ticks back into times."""
        if self.origin is None:
            return list(ticks.tolist())
        return list(self.origin + pd.to_timedelta(np.rint(ticks * 1e9), unit="ns"))

    def uneven(self, owner: Any, ticks: Floats) -> ValueError:
        """Say that a series is uneven, and what to do."""
        steps, unit = np.diff(ticks), "" if self.origin is None else "s"
        usual = f"{np.median(steps):.4g}{unit}"
        return ValueError(
            f"The times of {owner!r} in column {self.name!r} are uneven: steps range from "
            f"{steps.min():.4g}{unit} to {steps.max():.4g}{unit}. Pass a step, such as "
            f"resample={repr(usual) if unit else usual}, to put the values on an even grid, or "
            "resample=False to count each row as one step."
        )


def is_even(ticks: Floats) -> bool:
    """Say whether sorted times are evenly spaced, but for jitter."""
    steps = np.diff(ticks)
    return len(steps) < 2 or bool(np.ptp(steps) <= 2 * JITTER * steps.mean())


def pauses(ticks: Floats, step: float) -> Bools:
    """Mark the steps over five times the usual one, and the grid's: the recording had stopped."""
    steps = np.diff(ticks)
    usual = max(step, np.quantile(steps, 0.9) if len(steps) else 0.0)
    return steps > 5 * usual


def resampled(ticks: Floats, points: Floats, step: float) -> tuple[Floats, Floats]:
    """Give an even grid from the first time on, and the (channel, point) values on it.

    Values are interpolated between a channel's known points. Where the grid is at least twice as
    coarse as they are, those around each grid point are averaged first, against aliasing.
    """
    size = int((ticks[-1] - ticks[0]) / step + 1e-6) + 1
    check_memory(8 * size * (len(points) + 1), f"A grid of {size:,} points")
    grid, values = ticks[0] + step * np.arange(size), np.full((len(points), size), np.nan)
    for out, channel in zip(values, points, strict=True):
        times, known = ticks[~np.isnan(channel)], channel[~np.isnan(channel)]
        if not len(times):
            continue
        inside = (grid >= times[0] - step / 2) & (grid <= times[-1] + step / 2)
        if len(times) > 1 and np.median(np.diff(times)) <= step / 2 * (1 + 1e-6):
            bins = np.unique(np.floor((times - ticks[0]) / step + 0.5 + 1e-6), return_inverse=True)[
                1
            ]
            times, known = (np.bincount(bins, v) / np.bincount(bins) for v in (times, known))
        out[inside] = np.interp(grid[inside], times, known)
    return grid, values
