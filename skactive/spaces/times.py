"""Factors whose settings are dates or durations, which count as seconds."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Floats, cell_error
from skactive.inputs.tables import as_seconds
from skactive.spaces.factors import Discrete, Real, is_number


class Timed:
    """What turns a numeric factor's seconds to and from the user's times."""

    #: One of the user's own values, which gives the kind and the time zone.
    example: Any

    def column(self, values: Floats) -> Any:
        """Return seconds as times like the user's."""
        durations = pd.to_timedelta(np.rint(values * 1e6).astype(np.int64), unit="us")
        if self._is_duration:
            return durations
        zone = getattr(self.example, "tzinfo", None)
        return (pd.Timestamp(0, tz="UTC") + durations).tz_convert(zone)

    def read(self, column: pd.Series) -> Floats:
        """Return a column of times, or of the text that a file makes of them, as seconds."""
        times = column.mask([is_number(cell) for cell in column])  # a number has no unit
        if self._is_duration:
            times = pd.to_timedelta(times.astype(object), errors="coerce")
        else:
            times = pd.to_datetime(times, errors="coerce", format="ISO8601", utc=True)
        for row in np.flatnonzero(times.isna()):
            raise cell_error(column, row, f"expected a time such as '{self.example}'")
        return as_seconds(times)

    @property
    def _is_duration(self) -> bool:
        return isinstance(self.example, timedelta | np.timedelta64)


@dataclass(frozen=True)
class TimeRange(Timed, Real):
    """Any time between two."""

    example: Any = None


class TimeLevels(Timed, Discrete):
    """Some times, in their order."""

    def __init__(self, times: list[Any]) -> None:
        super().__init__(as_seconds(pd.Series(times)), log=False)
        vars(self)["example"] = times[0]


def time_range(times: pd.Series) -> TimeRange | TimeLevels:
    """The smallest factor that holds these times."""
    seconds, example = as_seconds(times), times.dropna().iloc[0]
    low, high = float(np.nanmin(seconds)), float(np.nanmax(seconds))
    return TimeRange(low, high, example=example) if low < high else TimeLevels([example])
