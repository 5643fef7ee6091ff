"""Read a table of runs: which column is which, and what each run gave."""

import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.utils import column_or_1d

from skactive.inputs.identity import paired
from skactive.inputs.objective import RESULT, Objective, check_result_names
from skactive.inputs.records import Records, Status, noise_names
from skactive.inputs.rows import n_rows
from skactive.inputs.tables import (
    as_frame,
    cell_error,
    is_missing,
    is_unnamed,
    listing,
    number_or_nan,
    select_columns,
)
from skactive.inputs.targets import as_targets, read_responses, spelling
from skactive.inputs.types import Array, Bools, Floats, Rows

RUN_ID, FAILED = "run_id", "failed"
_OVERSHOOT = 0.05  # of a result's range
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
    def of(
        cls, table: pd.DataFrame, factors: Sequence[Any] | None = None, outputs: Sequence[Any] = ()
    ) -> Self:
        """Recognise the headings, whatever their case and spaces; ``outputs`` names the results."""
        names = [name for name in table.columns if name not in (factors or ())]
        keys = {_key(name): name for name in reversed(names)} | {name: name for name in names}
        results = list(_headings(names, outputs or [RESULT]).values())
        while not outputs and RESULT not in keys and (name := keys.get(f"{RESULT}_{len(results)}")):
            results.append(name)
        failed, run_id = keys.get(FAILED), keys.get(f"{RUN_ID}_", keys.get(RUN_ID))
        after = names[max(map(names.index, results)) + 1 :] if results else []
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
        factors = [name for name in others if name not in (*notes, *noise_names(outputs))]
        notes = [name for name in others if name not in factors]
        return cls(factors, results, failed, run_id, notes, optional)


def read_runs(
    X: Rows,
    y: Any = None,
    failed: Any = None,
    noise: Any = None,
    *,
    factors: Sequence[Any] | None = None,
    outputs: Sequence[Any] = (),
    labels: bool = False,
    known: Collection[Any] | None = None,
) -> Records:
    """Turn runs into records. What is not given is looked for in the columns of a frame.

    A run without an id gets None. One without a result is pending if the table tracks ids or
    failures, as a saved history does, and otherwise open. ``outputs`` names the results. Some of
    them may be absent only where all other columns are ``known``, so that none is misspelt.
    """
    ids, notes, unfinished = None, {}, Status.OPEN
    if isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex):
        if y is None and failed is None and noise is None:
            X = X.dropna(how="all")  # a sheet's empty lines
        roles = RunTable.of(X, factors, outputs)
        if y is None and roles.results:
            y = X[roles.results + roles.notes] if outputs else _results(X, roles)
        failed = X[roles.failed] if failed is None and roles.failed else failed
        ids = _read_ids(X[roles.run_id]) if roles.run_id else None
        notes = {name: X[name].to_numpy(object, copy=True) for name in roles.notes}
        unfinished = Status.PENDING if roles.failed or roles.run_id else Status.OPEN
        absent = [name for name in roles.factors if name not in X.columns]
        X = X if absent else X[list(dict.fromkeys(roles.factors))]
    size, y = n_rows(X), _by_name(y, outputs) if outputs else y
    y = paired(X, y)
    if outputs and isinstance(y, pd.DataFrame):
        y, others = _split_results(y, outputs, known)
        beside = {*getattr(X, "columns", ()), RUN_ID, FAILED}
        notes |= {name: others[name].to_numpy(object) for name in others if name not in beside}
        failed = others[FAILED] if failed is None and FAILED in others else failed
    has_failed = read_flags(paired(X, failed, FAILED), size)
    cells = _cells(y, size, outputs, labels)
    notes |= _read_noise(X, noise, notes, outputs)
    names = tuple(outputs or (getattr(y, "columns", ()) if cells.ndim > 1 else ()))
    if labels:
        results = np.where(pd.isna(cells), np.array(None), cells.astype(object))
    else:
        cells, texts = _without_reasons(cells, has_failed)
        notes |= {"failure": texts} if pd.notna(texts).any() else {}
        headings = names or [getattr(y, "name", None) or name for name in result_columns(cells)]
        results = read_responses(cells, headings)
    is_done = ~pd.isna(results).all(axis=tuple(range(1, results.ndim)))
    status = np.select([has_failed, is_done], [Status.FAILED, Status.DONE], unfinished)
    ids = np.full(size, None) if ids is None else ids
    return Records(X, results, ids, status, notes, outputs=names)


def _headings(columns: Iterable[Any], outputs: Sequence[Any]) -> dict[Any, Any]:
    """The heading of each result that is among the columns, whatever its case and spaces."""
    names = list(columns)
    loose = {_key(name): name for name in reversed(names) if name not in outputs}
    found = {name: name if name in names else loose.get(_key(name)) for name in outputs}
    return {name: heading for name, heading in found.items() if heading is not None}


def _by_name(y: Any, outputs: Sequence[Any]) -> Any:
    """Results as a frame if they come with names, as a dict for each run does."""
    if isinstance(y, pd.Series) and _headings(y.index[: 4 * len(outputs) + 64], outputs):
        y = y.to_dict()  # those of a lone run
    if isinstance(y, list | tuple | pd.Series) and any(
        isinstance(row, Mapping | pd.Series) for row in y
    ):
        rows = [{} if is_missing(row) else dict(row) for row in y]
        return pd.DataFrame(rows, index=y.index if isinstance(y, pd.Series) else range(len(rows)))
    if isinstance(y, pd.DataFrame) and isinstance(y.columns, pd.RangeIndex):
        return y.set_axis(outputs, axis="columns") if y.shape[1] == len(outputs) else y
    return as_frame(y) if isinstance(y, Mapping) or is_into_dataframe(y) else y


def _split_results(
    table: pd.DataFrame, outputs: Sequence[Any], known: Collection[Any] | None
) -> tuple[pd.DataFrame | pd.Series, pd.DataFrame]:
    """The named results in their order, and the other columns."""
    found = _headings(table.columns, outputs)
    others = table.drop(columns=list(found.values()))
    absent = [name for name in outputs if name not in found]
    if absent and (known is None or set(others) - {*known, *noise_names(outputs)}):
        raise ValueError(
            f"The goal names {listing(absent)}, but the results have only {listing(list(table))}. "
            "For a result that was not measured, give None."
        )
    columns = dict(zip(found, select_columns(table, list(found.values())), strict=True))
    results = pd.DataFrame(columns, table.index).reindex(columns=list(outputs))
    return results.squeeze("columns"), others


def _cells(y: Any, size: int, outputs: Sequence[Any], labels: bool) -> Array:
    """The results as they were typed: one for each run, or a row of them."""
    cells = np.full(size, None) if y is None else np.atleast_1d(as_targets(y))
    if size == 1 and cells.ndim == 1 and len(cells) > 1 and not labels:
        cells = cells[None]  # the outputs of a lone run
    if len(cells) != size:
        raise ValueError(f"Got {size} runs but {len(cells)} results; give None for a missing one.")
    if labels or cells.shape[1:] == (1,):
        cells = column_or_1d(cells, warn=not outputs)
    if outputs and cells.shape[1:] != (shape := (len(outputs),) * (len(outputs) > 1)):
        if not pd.isna(cells).all():
            raise ValueError(
                f"The goal names {listing(outputs)}, but the results have shape {cells.shape}. "
                "Give a frame with a column for each, or a dict for each run."
            )
        return np.full((size, *shape), None)
    return cells


def _read_noise(
    X: Rows, noise: Any, notes: Mapping[Any, Any], outputs: Sequence[Any]
) -> dict[str, Floats]:
    """The known noise of each result, from the argument or else from the table's own columns."""
    headings, size = noise_names(outputs), n_rows(X)
    given = {name: notes[name] for name in headings if name in notes}
    if outputs and (isinstance(noise, Mapping) or is_into_dataframe(noise)):
        noise = noise if isinstance(noise, Mapping) else as_frame(noise)
        check_result_names(noise, outputs, "noise")
        given |= {noise_names([name])[0]: paired(X, noise[name], "noise") for name in noise}
    elif noise is not None:
        cells = as_targets(paired(X, noise, "noise"))
        is_table = cells.shape == (size, len(headings))
        given = {name: cells[:, j] if is_table else cells for j, name in enumerate(headings)}
    for name, cells in given.items():
        if np.shape(cells) not in ((), (1,), (size,)):
            raise ValueError(f"noise needs one number, or one for each of the {size} runs.")
        given[name] = read_responses(np.broadcast_to(as_targets(cells), size), ["noise"])
        if (given[name] < 0).any():
            raise ValueError(f"noise is a standard deviation; got {np.nanmin(given[name])}.")
    return given


def _without_reasons(cells: Array, has_failed: Bools) -> tuple[Array, Array]:
    """Take text such as "exploded" out of failed runs' results, to be kept as a note."""
    table = cells.reshape(len(cells), np.prod(cells.shape[1:], dtype=int))
    texts = np.full(len(cells), None)
    if not has_failed.any():
        return cells, texts
    table = table.astype(object)
    for row in np.flatnonzero(has_failed):
        is_text = ~np.isfinite(list(map(number_or_nan, table[row]))) & pd.notna(table[row])
        found = list(dict.fromkeys(table[row, is_text]))
        texts[row] = "; ".join(map(str, found)) if len(found) > 1 else next(iter(found), None)
        table[row, is_text] = np.nan
    return table.reshape(cells.shape), texts


def result_columns(results: Array, names: Sequence[Any] = ()) -> dict[Any, Array]:
    """Results by the heading that they have in a history."""
    if results.ndim == 1:
        return {names[0] if names else RESULT: results}
    headings = names or [f"{RESULT}_{output}" for output in range(results.shape[1])]
    return dict(zip(headings, results.T, strict=True))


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
    if len(roles.results) > 1:
        return table[roles.results]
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


def warn_if_impossible(runs: Records, objective: Objective) -> None:
    """Name a result that lies further outside its range than a measurement's error explains."""
    for name, column in result_columns(runs.y, runs.outputs).items():
        if (
            name in objective.ranges
            and column.dtype.kind == "f"
            and (runs.status == Status.DONE).any()
        ):
            low, high = objective.ranges[name]
            width = high - low if np.isfinite(high - low) else np.abs(np.nan_to_num(column)).max()
            for row in np.flatnonzero(np.abs(column - column.clip(low, high)) > _OVERSHOOT * width)[
                :1
            ]:
                problem = f"its result_range is {low:g} to {high:g}. It is used as it is"
                warnings.warn(
                    str(cell_error(pd.Series(column, name=name), row, problem)), stacklevel=4
                )
