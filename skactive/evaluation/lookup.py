"""Read a table of past experiments, to look results up in."""

from typing import Any

import numpy as np
import pandas as pd

from skactive.design.sequential.costs import costs_of
from skactive.inputs import Floats, row_keys
from skactive.spaces import Space
from skactive.spaces.tables import as_frame, cell_error, select_columns


def read_table(
    table: Any, target: Any, cost: Any, space: Space | None
) -> tuple[pd.DataFrame, Floats, Floats]:
    """Return a table's distinct runs, with the mean result and cost of each."""
    frame = as_frame(table)
    others = [name for name in frame.columns if name != cost]
    if target is None:
        target = _result_column(others, space)
    names = [name for name in others if name != target] if space is None else space.names
    runs = pd.concat(select_columns(frame, names), axis="columns").reset_index(drop=True)
    (space or Space.from_table(runs)).read(runs)  # names the cell of a typing error
    results = _numbers(select_columns(frame, [target])[0])
    if np.isnan(results).all():
        raise ValueError(f"Column {target!r} holds no result.")
    costs = (
        np.ones(len(runs)) if cost is None else costs_of(cost, runs if callable(cost) else frame)
    )
    run_number = pd.factorize(row_keys(runs))[0]
    means = pd.DataFrame({"result": results, "cost": costs}).groupby(run_number).mean()
    distinct = runs.take(np.unique(run_number, return_index=True)[1]).reset_index(drop=True)
    return distinct, means["result"].to_numpy(), means["cost"].to_numpy()


def _result_column(columns: list[Any], space: Space | None) -> Any:
    if space is None:
        return columns[-1]
    extra = [name for name in columns if name not in space.names]
    if len(extra) != 1:
        raise ValueError(f"Pass target= to name the result; the other columns are {extra}.")
    return extra[0]


def _numbers(column: pd.Series) -> Floats:
    numbers: Floats = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (bad := np.flatnonzero(column.notna().to_numpy() & ~np.isfinite(numbers))).size:
        raise cell_error(column, int(bad[0]), "expected a finite number, or nothing for a failure")
    return numbers
