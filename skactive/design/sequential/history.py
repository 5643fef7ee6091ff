"""The runs of a campaign and what came of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.utils import check_array

from skactive.design.sequential.matching import places_by_id
from skactive.inputs import Array, Ints, Objective, Records, Rows, Status, as_frame, select_columns
from skactive.inputs.rows import as_rows, match_columns, take_rows
from skactive.inputs.runs import FAILED, RUN_ID, RunTable, id_key, read_runs, result_columns
from skactive.spaces import Space
from skactive.spaces.factors import NumericFactor
from skactive.spaces.tables import warn_if_far

_N_LEADERS = 3


@dataclass(frozen=True)
class History:
    """The records of a campaign in the order they were given, and the space that they are read in.

    Parameters
    ----------
    space : Space or None
    records : Records
        With a space, ``X`` is its matrix of values; without one, the rows as the user gave them.
        The ``columns`` are the user's notes, and any known noise.
    numbered : frozenset
        The ids that were not the user's, and so give way to theirs.
    optional : tuple
        Without a space, the columns that become notes if other runs lack them.
    """

    space: Space | None
    records: Records
    numbered: frozenset[int] = frozenset()
    optional: tuple[Any, ...] = ()

    @classmethod
    def empty(cls, space: Space | None) -> Self:
        """A campaign that has not begun."""
        return cls(space, Records.of(np.empty((0, len(space or ()))), np.empty(0)))

    def __len__(self) -> int:
        return len(self.records)

    @property
    def rows(self) -> Rows:
        """The settings of all runs."""
        return self.records.X

    @property
    def done(self) -> Records:
        """The runs that have a result and have not failed."""
        return self.records.done

    @property
    def is_informed(self) -> bool:
        """Whether the results differ at all; until they do, a model knows nothing."""
        return len(self.done) > 1 and bool((self.done.y != self.done.y[0]).any())

    def rows_where(self, *statuses: Status) -> Rows:
        """The settings of the runs with any of these statuses."""
        return take_rows(self.rows, self.records.where(*statuses))

    def leaders(self, objective: Objective) -> Ints:
        """Positions of the few best runs, best first; none if there is no optimum to seek."""
        done = self.records.where(Status.DONE)
        if not objective:
            return done[:0]
        return done[np.argsort(-objective.signed(self.done.y), kind="stable")[:_N_LEADERS]]

    def as_runs(self, X: Rows) -> Rows:
        """Runs as a frame or, with no space to say what they are, as whatever a model may take."""
        first = X[0] if isinstance(X, list | tuple) and len(X) else None
        if self.space is not None:
            return as_frame(X, self.space.names)
        if is_into_dataframe(X) or type(X) is dict or isinstance(first, Mapping):
            return as_frame(X)
        if isinstance(first, list | tuple) and len(set(map(len, X))) == 1:
            X = as_frame(X).infer_objects()
            X = X.to_numpy() if all(dtype.kind in "biuf" for dtype in X.dtypes) else X
        if isinstance(X := as_rows(X), np.ndarray) and X.dtype.kind in "biuf":
            check_array(X, dtype=None, allow_nd=True, ensure_all_finite=False, ensure_min_samples=0)
        return X

    def read_rows(self, X: Rows) -> Rows:
        """Check other runs, and give them the form of ``rows``."""
        if self.space is not None:
            return self.space.read(X)
        if not len(self) and isinstance(X := self.as_runs(X), pd.DataFrame):
            return X[RunTable.of(X).factors]
        return match_columns(self.as_runs(X), self.rows)

    def read(self, X: Rows, y: Any, failed: Any, noise: Any, labels: bool) -> Records:
        """Check runs and what they gave. A known id is enough to say which run is meant."""
        X = self.as_runs(X)
        names = self.space.names if self.space else getattr(self.rows, "columns", None)
        factors = None if names is None else list(names)
        new = read_runs(X, y, failed, noise, factors=factors, labels=labels)
        if factors and set(factors).isdisjoint(getattr(new.X, "columns", factors)):
            places = places_by_id(self.records, new)
            if len(new) and places.min() >= 0:
                return replace(new, X=take_rows(self.rows, places))
        rows = take_rows(self.read_rows(new.X), np.arange(len(new)))
        if self.space is not None and len(rows):
            columns = select_columns(new.X, self.space.names)
            for column, factor, values in zip(
                columns, self.space.factors.values(), rows.T, strict=True
            ):
                if isinstance(factor, NumericFactor):
                    warn_if_far(column, factor, values)
        return replace(new, X=rows)

    def table(self, rows: Rows) -> Rows:
        """Rows as the user writes them."""
        return rows if self.space is None else self.space.table(rows)

    def suiting(self, X: Rows) -> Self:
        """Without a space, learn from a table of runs which columns are only notes."""
        if self.space is not None or not isinstance(X := self.as_runs(X), pd.DataFrame):
            return self
        if not len(self):
            return replace(self, optional=tuple(RunTable.of(X).optional))
        absent = [name for name in self.optional if name in self.rows and name not in X]
        if not 0 < len(absent) < self.rows.shape[1]:
            return self
        notes = {name: self.rows[name].to_numpy(object) for name in absent} | self.records.columns
        records = replace(self.records, X=self.rows.drop(columns=absent), columns=notes)
        return replace(self, records=records)

    def within(self, space: Space | None) -> Self:
        """The same runs, read in another space. A factor can become a note, and a note a factor."""
        table, notes = self.table(self.rows), self.records.columns
        if not len(self):
            return self.empty(space)
        if space and isinstance(table, pd.DataFrame) and set(space.names) & {*table, *notes}:
            cells = {name: table[name].to_numpy(object) for name in table} | notes
            table = table.assign(**{name: notes[name] for name in space.names if name in notes})
            notes = {name: column for name, column in cells.items() if name not in space.names}
        rows = table if space is None else space.read(table)
        return replace(self, space=space, records=replace(self.records, X=rows, columns=notes))

    def updated(self, new: Records, places: Ints) -> Self:
        """Let each record update the run at its place, or be appended if that is -1.

        An empty cell erases nothing, and a run that has no id gets the next number.
        """
        old = _shaped_like(self.records, new)
        both, size = old.joined(_shaped_like(new, old), places), len(old)

        def filled(cells: Array, before: Array) -> Array:
            cells = cells.astype(np.result_type(cells, before) if size else cells.dtype)
            if size:
                cells[:size] = np.where(pd.isna(cells[:size]), before, cells[:size])
            return cells

        ids, status = filled(both.ids, old.ids), both.status.copy()
        waiting = np.flatnonzero(status[:size] < Status.DONE)
        status[waiting] = np.maximum(status[waiting], old.status[waiting])
        is_blank = pd.isna(ids)
        last = max((int(key) for key in map(id_key, ids[~is_blank]) if key.isdigit()), default=0)
        ids[is_blank] = numbers = list(range(last + 1, last + 1 + is_blank.sum()))
        notes = {name: filled(both.column(name), old.column(name)) for name in both.columns}
        records = replace(both, y=filled(both.y, old.y), ids=ids, status=status, columns=notes)
        return replace(self, records=records, numbered=self.numbered.union(numbers))

    def frame(self) -> pd.DataFrame:
        """The whole campaign as one plain table."""
        table, records = self.table(self.rows), self.records
        is_table = is_into_dataframe(table) or (isinstance(table, np.ndarray) and table.ndim == 2)
        runs = as_frame(table) if is_table else pd.DataFrame({"run": list(table)})
        failed = records.status == Status.FAILED
        outcomes = pd.DataFrame({**result_columns(records.y), FAILED: failed, **records.columns})
        frame = pd.concat([runs.reset_index(drop=True), outcomes.infer_objects()], axis=1)
        frame.insert(0, RUN_ID + "_" * (RUN_ID in frame), pd.Series(records.ids).infer_objects())
        return frame


def _shaped_like(records: Records, other: Records) -> Records:
    """Runs without any result do not yet say how many outputs a run has, or their names."""
    if not pd.isna(records.y).all() or (pd.isna(other.y).all() and records.y.ndim == 1):
        return records
    y = np.full((len(records), *other.y.shape[1:]), None if other.y.dtype == object else np.nan)
    return replace(records, y=y, outputs=other.outputs)
