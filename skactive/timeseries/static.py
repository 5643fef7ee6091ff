"""Columns that hold one value for each series, such as a machine's age or its site."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from skactive.inputs import Array, Floats, listing, read_numbers

MOST_LEVELS = 100


class StaticColumns:
    """Keep numbers, and give an indicator to each of the commonest levels of other columns."""

    def __init__(self, table: pd.DataFrame | None) -> None:
        self.levels: dict[Hashable, list[Hashable] | None] = {}
        for name, column in () if table is None else table.infer_objects().items():
            if column.dtype.kind in "mMc":
                raise ValueError(f"The static column {name!r} holds {column.dtype}, not numbers.")
            counts = column.astype(object).value_counts(sort=False)
            common = sorted(counts.nlargest(MOST_LEVELS).index, key=str)
            self.levels[name] = None if column.dtype.kind in "biuf" else common

    def columns(self) -> list[tuple[str, str]]:
        """Give the source and the name of each column of the result."""
        return [
            (str(name), "static" if levels is None else f'static__level_"{level}"')
            for name, levels in self.levels.items()
            for level in (levels if levels is not None else [None])
        ]

    def encode(self, table: pd.DataFrame | None, n_rows: int) -> Floats:
        """A level that ``fit`` did not see has no indicator."""
        table = pd.DataFrame() if table is None else table
        if absent := [name for name in self.levels if name not in table]:
            raise ValueError(f"X lacks the static columns {listing(absent)}, which fit had.")
        parts: list[Array] = [np.empty((n_rows, 0))]
        for name, levels in self.levels.items():
            if levels is None:
                parts.append(read_numbers(table[name], gaps=True)[:, None])
            else:
                codes = pd.Index(levels, dtype=object).get_indexer(table[name].astype(object))
                parts.append(codes[:, None] == np.arange(len(levels)))
        return np.hstack(parts)
