"""Read a table of runs: which column is which, and what each run gave."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from skactive.inputs.identity import paired
from skactive.inputs.objective import RESULT
from skactive.inputs.records import NOISE, Records, Status
from skactive.inputs.rows import n_rows
from skactive.inputs.tables import cell_error, is_missing, is_unnamed, number_or_nan
from skactive.inputs.targets import as_targets, read_responses, spelling
from skactive.inputs.types import Array, Bools, Rows

RUN_ID, FAILED = "run_id", "failed"
_NOTES = re.compile(r"(note|comment|remark)s?")
_FLAGS = dict.fromkeys(["true", "1", "yes"], True) | dict.fromkeys(["false", "0", "no"], False)


@dataclass(frozen=True)
class RunTable:
    """The headings of a table of runs, by their role.

    Where the factors are not named, they are the columns that have no other role. Those of them
    that stand after the results are ``optional``: they may yet prove to be notes.
    """

    factors: list[Any]
    results: list[Any]
    failed: Any
    run_id: Any
    notes: list[Any]
    optional: list[Any]

    @classmethod
    def of(cls, table: pd.DataFrame, factors: Sequence[Any] | None = None) -> Self:
        """Recognise the headings, whatever their case and spaces."""
        names = [name for name in table.columns if name not in (factors or ())]
        keys = {_key(name): name for name in reversed(names)} | {name: name for name in names}
        results = [keys[RESULT]] if RESULT in keys else []
        while RESULT not in keys and (name := keys.get(f"{RESULT}_{len(results)}")):
            results.append(name)
        failed, run_id = keys.get(FAILED), keys.get(f"{RUN_ID}_", keys.get(RUN_ID))
        after = names[names.index(results[-1]) + 1 :] if results else []
        if run_id in after[1:] and after[0] == failed and table[run_id].dropna().duplicated().any():
            run_id = None  # a note of the user's in a saved history, which identifies nothing
        others = [name for name in names if name not in (*results, failed, run_id)]
        others = [name for name in others if not _is_saved_index(table[name], factors is None)]
        if factors is not None:
            return cls(list(factors), results, failed, run_id, others, [])
        optional = [name for name in others if name in after or _NOTES.fullmatch(_key(name))]
        # In a saved history the notes follow the failures. A factor has no gaps.
        is_history = after[:1] == [failed]
        notes = [n for n in optional if is_history or table[n].hasnans or _NOTES.fullmatch(_key(n))]
        notes = notes if results and len(notes) < len(others) else []
        factors = [name for name in others if name not in notes and name != NOISE]
        notes = [name for name in others if name not in factors]
        return cls(factors, results, failed, run_id, notes, optional)


def read_runs(
    X: Rows,
    y: Any = None,
    failed: Any = None,
    noise: Any = None,
    *,
    factors: Sequence[Any] | None = None,
    labels: bool = False,
) -> Records:
    """Turn runs into records. What is not given is looked for in the columns of a frame.

    A run without an id gets None. One without a result is pending if the table tracks ids or
    failures, as a saved history does, and otherwise open.
    """
    ids, notes, unfinished = None, {}, Status.OPEN
    if isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex):
        if y is None and failed is None and noise is None:
            X = X.dropna(how="all")  # a sheet's empty lines
        roles = RunTable.of(X, factors)
        y = _results(X, roles) if y is None else y
        failed = X[roles.failed] if failed is None and roles.failed else failed
        ids = _read_ids(X[roles.run_id]) if roles.run_id else None
        notes = {name: X[name].to_numpy(object, copy=True) for name in roles.notes}
        unfinished = Status.PENDING if roles.failed or roles.run_id else Status.OPEN
        absent = [name for name in roles.factors if name not in X.columns]
        X = X if absent else X[list(dict.fromkeys(roles.factors))]
    size, y = n_rows(X), paired(X, y)
    has_failed = read_flags(paired(X, failed, FAILED), size)
    noise = notes.pop(NOISE, None) if noise is None else paired(X, noise, "noise")
    if noise is not None:
        notes[NOISE] = read_responses(np.broadcast_to(as_targets(noise), size), ["noise"])
        if (notes[NOISE] < 0).any():
            raise ValueError(f"noise is a standard deviation; got {np.nanmin(notes[NOISE])}.")
    cells = np.full(size, None) if y is None else np.atleast_1d(as_targets(y))
    if size == 1 and cells.ndim == 1 and len(cells) > 1 and not labels:
        cells = cells[None]  # the outputs of a lone run
    if len(cells) != size:
        raise ValueError(f"Got {size} runs but {len(cells)} results; give None for a missing one.")
    if labels or cells.shape[1:] == (1,):
        cells = column_or_1d(cells, warn=True)
    outputs = tuple(getattr(y, "columns", ())) if cells.ndim > 1 else ()
    if labels:
        results = np.where(pd.isna(cells), np.array(None), cells.astype(object))
    else:
        if cells.ndim == 1 and has_failed.any():  # such as "exploded", which is kept as a note
            is_text = has_failed & ~np.isfinite(list(map(number_or_nan, cells))) & pd.notna(cells)
            notes |= {"failure": np.where(is_text, cells, np.array(None))} if is_text.any() else {}
            cells = np.where(is_text, np.nan, cells.astype(object))
        names = outputs or [getattr(y, "name", None) or name for name in result_columns(cells)]
        results = read_responses(cells, names)
    is_done = ~pd.isna(results).all(axis=tuple(range(1, results.ndim)))
    status = np.select([has_failed, is_done], [Status.FAILED, Status.DONE], unfinished)
    ids = np.full(size, None) if ids is None else ids
    return Records(X, results, ids, status, notes, outputs=outputs)


def result_columns(results: Array) -> dict[str, Array]:
    """Results by the heading that they have in a history."""
    if results.ndim == 1:
        return {RESULT: results}
    return {f"{RESULT}_{output}": column for output, column in enumerate(results.T)}


def id_key(run_id: Any) -> str:
    """A key that is the same after a file has turned "007" into 7 or 7.0."""
    text = spelling(run_id) if isinstance(run_id, float) else str(run_id).strip()
    return text.lstrip("0") if text.isdigit() else text


def _key(heading: Any) -> str:
    return re.sub(r"[\s-]+", "_", spelling(heading))


def _is_saved_index(column: pd.Series, whatever_it_holds: bool) -> bool:
    is_count = whatever_it_holds or np.array_equal(column, np.arange(len(column)))
    return is_unnamed(column.name) and is_count


def _results(table: pd.DataFrame, roles: RunTable) -> Any:
    if len(roles.results) != 1:
        return table[roles.results] if roles.results else None
    results = table[roles.results[0]]
    for name in roles.notes:  # numbers typed under "Result", beside "result"
        if _key(name) == RESULT:
            typed = pd.to_numeric(table[name], errors="coerce")
            results = results.where(results.notna(), typed)
    return results


def _read_ids(column: pd.Series) -> Array:
    # Gaps turn whole numbers into floats.
    ids = as_targets(column.convert_dtypes().to_numpy(object, copy=True, na_value=None))
    keys = pd.Series([None if cell is None else id_key(cell) for cell in ids])
    for row in np.flatnonzero(keys.duplicated() & keys.notna()):
        raise cell_error(column, int(row), "an earlier run has that id; a replicate needs its own")
    return ids


def read_flags(failed: Any, size: int) -> Bools:
    """An empty cell, or None for all, says that a run did not fail."""
    cells = np.zeros(size, dtype=bool) if failed is None else np.atleast_1d(as_targets(failed))
    if cells.shape != (size,):
        raise ValueError(f"failed needs True or False for each of {size} runs; got {cells.shape}.")
    if cells.dtype == bool:
        return cells
    flags = [not is_missing(cell) and _FLAGS.get(spelling(cell)) for cell in cells]
    if None in flags:
        raise cell_error(pd.Series(cells, name=FAILED), flags.index(None), "expected True or False")
    return np.array(flags, dtype=bool)
