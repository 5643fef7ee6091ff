"""The runs of a campaign and what came of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.utils import check_array

from skactive.design.sequential.matching import places_by_id
from skactive.inputs import (
    Array,
    Ints,
    Objective,
    Records,
    Rows,
    Status,
    as_frame,
    listing,
    select_columns,
)
from skactive.inputs.objective import RESULT
from skactive.inputs.records import noise_names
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
    names : tuple
        Those of the results, if the goal gives any. With one, ``y`` is a vector.
    """

    space: Space | None
    records: Records
    numbered: frozenset[int] = frozenset()
    optional: tuple[Any, ...] = ()
    names: tuple[Any, ...] = ()

    @classmethod
    def empty(cls, space: Space | None, names: tuple[Any, ...] = ()) -> Self:
        """A campaign that has not begun."""
        y = np.empty((0, len(names)) if len(names) > 1 else 0)
        records = replace(Records.of(np.empty((0, len(space or ()))), y), outputs=names)
        return cls(space, records, names=names)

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

    @cached_property
    def is_informed(self) -> bool:
        """Whether the results differ at all; until they do, a model knows nothing."""
        columns = (y[~pd.isna(y)] for y in result_columns(self.done.y).values())
        return any((y != y[:1]).any() for y in columns)

    def rows_where(self, *statuses: Status) -> Rows:
        """The settings of the runs with any of these statuses."""
        return take_rows(self.rows, self.records.where(*statuses))

    def leaders(self, objective: Objective) -> Ints:
        """Positions of the runs on the front and of the few next best, best first.

        Runs that break a limit come last, the nearest first. There are none if no optimum is
        sought.
        """
        done, y = self.records.where(Status.DONE), self.done.y
        if not objective or not len(done):
            return done[:0]
        excess, is_best = np.nan_to_num(objective.excess(y)), objective.is_best(y)
        broken = (excess / np.maximum(excess.max(axis=0), 1e-300)).sum(axis=1)
        order = np.lexsort([*-objective.merits(y).T[::-1], broken, ~is_best])
        return done[order[: max(_N_LEADERS, is_best.sum() * (len(objective.optimised) > 1))]]

    def of_result(self, name: Any) -> Self:
        """The history of one of several results; a run that did not measure it is skipped."""
        y, status = self.records.y[:, self.names.index(name)].astype(float), self.records.status
        status = np.where((status == Status.DONE) & np.isnan(y), Status.SKIPPED, status)
        records = replace(self.records, y=y, status=status, outputs=(name,))
        return replace(self, records=records, names=(name,))

    def naming(self, names: tuple[Any, ...]) -> Self:
        """The same runs for a goal with these results; results and notes may change places."""
        if not len(self):
            return self.empty(self.space, names)
        records, rows = self.records, self.rows
        if not names and len(self.names) > 1:
            raise ValueError(
                f"The runs have the results {listing(self.names)}; name them in the goal."
            )
        cells, has_results = dict(records.columns), not pd.isna(records.y).all()
        cells |= result_columns(records.y, self.names if names else ()) if has_results else {}
        if not names and (noise := noise_names(self.names)[0]) in cells:
            cells[noise_names(())[0]] = cells.pop(noise)
        if self.space is None and isinstance(rows, pd.DataFrame):
            cells |= {name: rows[name].to_numpy() for name in names if name in rows}
            rows = rows.drop(columns=list(names), errors="ignore")
        if has_results and (unknown := [name for name in names if name not in cells]):
            raise ValueError(
                f"The goal names {listing(unknown)}, but the runs have {listing(list(cells))}."
            )
        table = pd.DataFrame(
            {name: cells.pop(name, None) for name in names or [RESULT]}, range(len(self))
        )
        failed = records.status == Status.FAILED
        y = read_runs(np.empty((len(self), 0)), table, failed, outputs=list(table))
        status = np.where(
            y.status == Status.OPEN, np.minimum(records.status, Status.PENDING), y.status
        )
        records = replace(records, X=rows, y=y.y, status=status, columns=cells, outputs=names)
        return replace(self, records=records, names=names)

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
            return X[RunTable.of(X, outputs=self.names).factors]
        return match_columns(self.as_runs(X), self.rows)

    def read(self, X: Rows, y: Any, failed: Any, noise: Any, labels: bool) -> Records:
        """Check runs and what they gave. A known id is enough to say which run is meant."""
        X = self.as_runs(X)
        names = self.space.names if self.space else getattr(self.rows, "columns", None)
        factors = None if names is None else list(names)
        known = self.records.columns if len(self.done) else None
        new = read_runs(
            X, y, failed, noise, factors=factors, outputs=self.names, labels=labels, known=known
        )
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
            return replace(self, optional=tuple(RunTable.of(X, outputs=self.names).optional))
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
            return self.empty(space, self.names)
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
        results = result_columns(records.y, self.names)
        outcomes = pd.DataFrame({**results, FAILED: failed, **records.columns})
        frame = pd.concat([runs.reset_index(drop=True), outcomes.infer_objects()], axis=1)
        frame.insert(0, RUN_ID + "_" * (RUN_ID in frame), pd.Series(records.ids).infer_objects())
        return frame


def _shaped_like(records: Records, other: Records) -> Records:
    """Runs without any result do not yet say how many outputs a run has, or their names."""
    if not pd.isna(records.y).all() or (pd.isna(other.y).all() and records.y.ndim == 1):
        return records
    y = np.full((len(records), *other.y.shape[1:]), None if other.y.dtype == object else np.nan)
    return replace(records, y=y, outputs=other.outputs)
