"""The runs of a campaign and what came of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.utils import check_array

from skactive.design.sequential.results import (
    FAILED,
    check_same_order,
    find_result_columns,
    read_failed,
    read_results,
    result_columns,
)
from skactive.design.sequential.twins import find_twins
from skactive.inputs import (
    Array,
    Bools,
    Ints,
    Rows,
    as_rows,
    concat_rows,
    infer_labels,
    match_columns,
    n_rows,
    take_rows,
)
from skactive.spaces.space import Space
from skactive.spaces.tables import as_frame, is_unnamed

_N_LEADERS = 3


@dataclass(frozen=True)
class History:
    """Runs in the order they were given. Each is done, failed or still running.

    Parameters
    ----------
    space : Space or None
    rows : rows
        With a space, its matrix of values; without one, the rows as the user gave them.
    results : ndarray of shape (n,) or (n, n_outputs)
        Missing unless the run is done.
    failed : ndarray of bool
    notes : dict
        The user's other columns, which are only carried along.
    """

    space: Space | None
    rows: Rows
    results: Array
    failed: Bools
    notes: dict[Any, Array]

    @classmethod
    def empty(cls, space: Space | None) -> Self:
        """A campaign that has not begun."""
        rows = np.empty((0, 0 if space is None else len(space)))
        return cls(space, rows, np.empty(0), np.empty(0, dtype=bool), {})

    @classmethod
    def read(cls, space: Space | None, X: Rows, y: Any, failed: Any, *, labels: bool) -> Self:
        """Check runs and results. Those not given are looked for in the columns of ``X``."""
        notes = {}
        X = _as_runs(X) if space is None else as_frame(X, space.names)
        if isinstance(X, pd.DataFrame):
            check_same_order(X, y, "y")
            check_same_order(X, failed, "failed")
            outcomes = find_result_columns(X.columns)
            if y is None and outcomes:
                X = X.dropna(how="all") if failed is None else X  # a sheet's empty lines
                y = X[outcomes] if len(outcomes) > 1 else X[outcomes[0]]
            if failed is None and FAILED in X.columns:
                failed = X[FAILED]
            others = [name for name in X.columns if name not in [*outcomes, FAILED]]
            if space is None:
                X = X[[name for name in others if not is_unnamed(name)]]
            elif not isinstance(X.columns, pd.RangeIndex):
                extra = (name for name in others if name not in space.factors)
                notes = {
                    name: X[name].to_numpy(object, copy=True)
                    for name in extra
                    if not (is_unnamed(name) and X[name].tolist() == list(range(len(X))))
                }
        rows = space.read(X) if space is not None else take_rows(X, np.arange(n_rows(X)))
        mask = read_failed(failed, n_rows(rows))
        return cls(space, rows, read_results(y, mask, labels=labels), mask, notes)

    def __len__(self) -> int:
        return len(self.failed)

    @cached_property
    def done(self) -> Ints:
        """Positions of the runs that have a result."""
        return np.flatnonzero(~pd.isna(self.results).all(axis=tuple(range(1, self.results.ndim))))

    @cached_property
    def running(self) -> Ints:
        """Positions of the runs that have neither a result nor failed."""
        waiting = ~self.failed
        waiting[self.done] = False
        return np.flatnonzero(waiting)

    @cached_property
    def y(self) -> Array:
        """The results of the runs that are done."""
        return infer_labels(self.results[self.done])

    def leaders(self, direction: int) -> Ints:
        """Positions of the few best runs, best first; none if there is no optimum to seek."""
        if not direction:
            return self.done[:0]
        return self.done[np.argsort(-direction * self.y, kind="stable")[:_N_LEADERS]]

    def read_rows(self, X: Rows) -> Rows:
        """Check other runs, and give them the form of ``rows``."""
        if self.space is not None:
            return self.space.read(X)
        return match_columns(_as_runs(X), self.rows)

    def table(self, rows: Rows) -> Rows:
        """Rows as the user writes them."""
        return rows if self.space is None else self.space.table(rows)

    def within(self, space: Space | None) -> Self:
        """The same runs, read in another space. A factor can become a note, and a note a factor."""
        table, notes = self.table(self.rows), self.notes
        if space is None:
            return replace(self, space=None, rows=table)
        if not len(self):
            return replace(self, space=space, rows=np.empty((0, len(space))))
        if isinstance(table, pd.DataFrame) and not isinstance(table.columns, pd.RangeIndex):
            if notes:
                table = pd.concat([table, pd.DataFrame(notes, table.index, dtype=object)], axis=1)
            notes = {
                name: table[name].to_numpy(object) for name in table if name not in space.names
            }
        return replace(self, space=space, rows=space.read(table), notes=notes)

    def joined(self, more: Self, *, replicates: bool = False) -> Self:
        """Let each run of ``more`` update its running twin, and append those that have none.

        With ``replicates``, a table in which no run has finished starts all its runs anew.
        """
        if not len(self):
            return more
        if self.space is None:
            more = replace(more, rows=self.read_rows(more.rows))
        reported = np.setdiff1d(np.arange(len(more)), more.running)
        if len(reported) or not replicates:
            reported = np.concatenate([reported, more.running])
        places, is_rounded = find_twins(self, more, reported)
        fresh = np.flatnonzero(places < 0)
        places[fresh] = len(self) + np.arange(len(fresh))

        def merged(old: Array, new: Array) -> Array:
            column = np.concatenate([old, new[fresh]])
            column[places] = np.where(pd.isna(new), column[places], new)
            return column

        notes = {
            name: merged(*(part.notes.get(name, np.full(len(part), None)) for part in (self, more)))
            for name in self.notes | more.notes
        }
        rows = concat_rows([self.rows, take_rows(more.rows, fresh)])
        if is_rounded.any():  # the rounded settings are those that were really used
            rows[places[is_rounded]] = more.rows[is_rounded]
        results = merged(self._results_shaped_like(more), more._results_shaped_like(self))
        failed = merged(self.failed, more.failed)
        return replace(self, rows=rows, results=results, failed=failed, notes=notes)

    def frame(self) -> pd.DataFrame:
        """The whole campaign as one plain table."""
        table = self.table(self.rows)
        is_table = is_into_dataframe(table) or (isinstance(table, np.ndarray) and table.ndim == 2)
        runs = as_frame(table) if is_table else pd.DataFrame({"run": list(table)})
        columns = {**result_columns(self.results), FAILED: self.failed, **self.notes}
        outcomes = pd.DataFrame(columns).infer_objects()
        return pd.concat([runs.reset_index(drop=True), outcomes], axis=1)

    def _results_shaped_like(self, other: Self) -> Array:
        """Runs without any result do not yet say how many outputs a run has."""
        mine, theirs = self.results.shape[1:], other.results.shape[1:]
        if mine == theirs or (len(self.done) and not len(other.done)):
            return self.results
        if len(self.done):
            raise ValueError(
                f"A run's result has shape {mine} so far, but {theirs} in the new runs."
            )
        return np.full((len(self), *(theirs if len(other.done) else ())), np.nan)


def _as_runs(X: Rows) -> Rows:
    """Rows with no space to say what they are: a frame, a matrix, or whatever a model may take."""
    first = X[0] if isinstance(X, list | tuple) and len(X) else None
    if is_into_dataframe(X) or type(X) is dict or isinstance(first, Mapping):
        return as_frame(X)
    if isinstance(first, list | tuple) and len(set(map(len, X))) == 1:
        matrix = np.asarray(X)
        X = matrix if matrix.dtype.kind in "biuf" else as_frame(X).infer_objects()
    X = as_rows(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return check_array(
            X, dtype=None, allow_nd=True, ensure_all_finite=False, ensure_min_samples=0
        )
    return X
