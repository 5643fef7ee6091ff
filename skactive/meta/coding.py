"""Code a table of mixed columns as numbers between 0 and 1, and describe splits in its units."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Floats, check_memory

_NUMERIC = {"boolean", "integer", "floating", "mixed-integer-float", "decimal"}
_MOST_LEVELS = 64


@dataclass(frozen=True, eq=False)
class Code:
    """One coded column: the rank of a number among ``values``, or the presence of a ``level``."""

    column: Hashable
    values: Floats | None = None
    level: Any = None

    def apply(self, entries: pd.Series) -> Floats:
        if self.values is None:
            return np.where(entries.isna(), np.nan, entries.isin([self.level]))
        numbers = self.numbers(entries)
        ranks = np.interp(numbers, self.values, np.linspace(0, 1, len(self.values)))
        return np.where(np.isnan(numbers), np.nan, ranks)

    def numbers(self, entries: pd.Series) -> Floats:
        try:
            return np.asarray(entries.to_numpy(float, na_value=np.nan))
        except ValueError as error:
            raise ValueError(f"Column {self.column!r} held numbers in fit: {error}.") from error

    def describe(self, threshold: float, above: bool) -> str:
        """Put one side of a split into words."""
        name = self.column if isinstance(self.column, str) else f"x{self.column}"
        if np.isinf(threshold):  # how a tree parts missing entries from the rest
            return f"{name} is {'missing' if above else 'given'}"
        if self.values is None:
            return f"{name} {'=' if above else '!='} {self.level}"
        if np.array_equal(self.values, [0, 1]):
            return f"{name} {'on' if above else 'off'}"
        cut = np.interp(threshold, np.linspace(0, 1, len(self.values)), self.values)
        return f"{name} {'>' if above else '<='} {cut:.4g}"


class Coding:
    """The codes of a table. Ranks make units and log scales irrelevant; indicators stay 0 or 1."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.codes: list[Code] = []
        for column, entries in table.items():
            seen = entries.dropna().drop_duplicates().astype(object)
            if len(seen) and pd.api.types.infer_dtype(seen) in _NUMERIC:
                self.codes.append(Code(column, values=np.sort(seen.to_numpy(float))))
            else:
                # Such as ids: a level that occurs once teaches nothing.
                if len(seen) > _MOST_LEVELS:
                    seen = entries[entries.duplicated()].dropna().drop_duplicates()
                self.codes.extend(Code(column, level=level) for level in seen)

    def apply(self, table: pd.DataFrame) -> Floats:
        """Code ``table``, matching columns by name; what it lacks is NaN."""
        check_memory(32 * len(table) * len(self.codes), f"{len(self.codes):,} coded columns")
        coded = np.full((len(table), len(self.codes)), np.nan, order="F")
        for position, code in enumerate(self.codes):
            if code.column in table.columns:
                coded[:, position] = code.apply(table[code.column])
        return coded
