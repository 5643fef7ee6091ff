"""Read a table of past experiments, to look results up in."""

from typing import Any

import numpy as np
import pandas as pd

from skactive.design.sequential.costs import costs_of
from skactive.inputs import Floats, Status, as_frame, row_keys, select_columns
from skactive.inputs.runs import RunTable, read_runs
from skactive.spaces import Space


def read_table(
    table: Any, target: Any, cost: Any, space: Space | None
) -> tuple[pd.DataFrame, Floats, Floats]:
    """Return a table's distinct runs, with the mean result and cost of each.

    A run without a result has failed, unless the table is a history in which it is still running.
    """
    frame, names = as_frame(table), None if space is None else space.names
    roles = RunTable.of(frame.drop(columns=[cost] if isinstance(cost, str) else []), names)
    if target is None:
        extra = roles.results or (roles.factors[-1:] if space is None else roles.notes)
        if len(extra) != 1:
            raise ValueError(f"Pass target= to name the result; the other columns are {extra}.")
        target = extra[0]
    names = [name for name in roles.factors if name != target]
    records = read_runs(frame, select_columns(frame, [target])[0], factors=names)
    kept = np.flatnonzero(records.status != (Status.PENDING if roles.failed else -1))
    runs, results = records.X.iloc[kept], np.where(records.status == Status.DONE, records.y, np.nan)
    (space or Space.from_table(runs)).read(runs)  # names the cell of a typing error
    if np.isnan(results).all():
        raise ValueError(f"Column {target!r} holds no result.")
    costs = 1.0 if cost is None else costs_of(cost, runs if callable(cost) else frame.iloc[kept])
    run_number = pd.factorize(row_keys(runs))[0]
    means = pd.DataFrame({"result": results[kept], "cost": costs}).groupby(run_number).mean()
    distinct = runs.take(np.unique(run_number, return_index=True)[1]).reset_index(drop=True)
    return distinct, means["result"].to_numpy(), means["cost"].to_numpy()
