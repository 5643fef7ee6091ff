"""Read what runs gave: numbers or class labels, gaps and failures."""

import re
from collections.abc import Collection
from itertools import count, takewhile
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d

from skactive.inputs import Array, Bools, as_targets
from skactive.spaces.categorical import Categorical
from skactive.spaces.tables import cell_error, read_levels, read_numbers

RESULT, FAILED = "result", "failed"


def is_result_column(name: Any) -> bool:
    """Whether a column of a history holds results: ``result``, or ``result_0``, ``result_1``..."""
    return isinstance(name, str) and re.fullmatch(rf"{RESULT}(_\d+)?", name) is not None


def find_result_columns(columns: Collection[Any]) -> list[str]:
    """The columns that hold a history's results; a ``result_2`` beside ``result`` is a note."""
    if RESULT in columns:
        return [RESULT]
    return list(takewhile(columns.__contains__, (f"{RESULT}_{output}" for output in count())))


def check_same_order(runs: pd.DataFrame, column: Any, name: str) -> None:
    """Refuse a column whose own index pairs it with the runs otherwise than its positions do."""
    if not isinstance(column, pd.Series | pd.DataFrame) or len(column) != len(runs):
        return
    index = column.index
    if index.equals(runs.index) or index.equals(pd.RangeIndex(len(runs))):
        return
    if index.is_unique and index.isin(runs.index).all():
        raise ValueError(
            f"{name} has the index of the runs in another order. Pass {name}.loc[X.index] to pair "
            f"them by index, or {name}.to_numpy() to pair them by position."
        )


def result_columns(results: Array) -> dict[str, Array]:
    """Results by the name of their column in a history."""
    if results.ndim == 1:
        return {RESULT: results}
    return {f"{RESULT}_{output}": column for output, column in enumerate(results.T)}


def read_failed(failed: Any, n: int) -> Bools:
    """A mask of ``n`` runs; an empty cell, or None for all, says that a run did not fail."""
    if failed is None:
        return np.zeros(n, dtype=bool)
    flags = np.atleast_1d(np.asarray(failed))
    if flags.shape != (n,):
        raise ValueError(f"failed needs True or False for each of {n} runs; got {flags.shape}.")
    if flags.dtype == bool:
        return flags.copy()
    column = pd.Series(flags, name=FAILED)
    positions = read_levels(column, Categorical([False, True, None]), allow_unknown=True)
    for row in np.flatnonzero(positions < 0):
        raise cell_error(column, int(row), "expected True or False")
    return positions == 1


def read_results(y: Any, failed: Bools, *, labels: bool) -> Array:
    """One result per run, missing where the run failed or is still running."""
    n = len(failed)
    cells = np.full(n, None) if y is None else np.atleast_1d(as_targets(y))
    if n == 1 and cells.ndim == 1 and len(cells) > 1 and not labels:
        cells = cells[None]  # the outputs of a lone run
    if len(cells) != n:
        raise ValueError(f"Got {n} runs but {len(cells)} results; give None for a missing one.")
    if cells.dtype.kind == "c":
        raise ValueError("Complex data not supported as results.")
    if labels or cells.shape[1:] == (1,):
        cells = column_or_1d(cells, warn=True)
    if labels:
        classes = np.array(cells, dtype=object)
        classes[failed | pd.isna(cells)] = None
        return classes
    names = list(y.columns) if hasattr(y, "columns") else list(result_columns(cells))
    if isinstance(getattr(y, "name", None), str):
        names = [y.name]
    columns = zip(names, cells.reshape(n, len(names)).T, strict=True)
    numbers = [_read_numbers(name, column, failed) for name, column in columns]
    return np.column_stack(numbers).reshape(cells.shape)


def _read_numbers(name: Any, cells: Array, failed: Bools) -> Array:
    absent = failed | pd.isna(cells)
    if cells.dtype.kind in "OU":
        absent |= np.array([isinstance(cell, str) and not cell.strip() for cell in cells], bool)
    if cells.dtype.kind not in "biuf" or np.isinf(cells).any():
        cells = read_numbers(pd.Series(np.where(absent, 0, cells.astype(object)), name=name))
    return np.where(absent, np.nan, cells.astype(float))
