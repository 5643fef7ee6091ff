"""Read a table of past experiments, to look results up in."""

from typing import Any

import numpy as np
import pandas as pd

from skactive.design.sequential.costs import costs_of
from skactive.inputs import Floats, Status, as_frame, listing, row_keys, select_columns
from skactive.inputs.runs import RunTable, read_runs
from skactive.spaces import Space


def read_table(
    table: Any, target: Any, cost: Any, space: Space | None
) -> tuple[pd.DataFrame, Floats, Floats]:
    """Return a table's distinct runs, with the mean result and cost of each.

    A run without a result has failed, unless the table is a history in which it is still running.
    A tuple as ``target`` holds the names that a goal gives its results.
    """
    frame, names = as_frame(table), None if space is None else space.names
    outputs = target if isinstance(target, tuple) else ()
    is_apart = isinstance(cost, str) and cost not in outputs
    roles = RunTable.of(frame.drop(columns=[cost] * is_apart), names, outputs)
    if outputs and not roles.results:
        raise ValueError(
            f"The goal names {listing(outputs)}, but the table has {listing(list(frame))}."
        )
    if target is None:
        extra = roles.results or (roles.factors[-1:] if space is None else roles.notes)
        if len(extra) != 1:
            raise ValueError(f"Pass target= to name the result; the other columns are {extra}.")
        target = extra[0]
    names = [name for name in roles.factors if name != target]
    y = frame[roles.results] if outputs else select_columns(frame, [target])[0]
    records = read_runs(frame, y, factors=names, outputs=outputs)
    kept = np.flatnonzero(records.status != (Status.PENDING if roles.failed else -1))
    runs, results = (
        records.X.iloc[kept],
        np.where(records.status == Status.DONE, records.y.T, np.nan).T,
    )
    (space or Space.from_table(runs)).read(runs)  # names the cell of a typing error
    if np.isnan(results).all():
        raise ValueError(f"Column {target!r} holds no result.")
    costs = 1.0 if cost is None else costs_of(cost, runs if callable(cost) else frame.iloc[kept])
    run_number = pd.factorize(row_keys(runs))[0]
    means = pd.DataFrame(results[kept]).assign(cost=costs).groupby(run_number).mean()
    distinct = runs.take(np.unique(run_number, return_index=True)[1]).reset_index(drop=True)
    return (
        distinct,
        means.drop(columns="cost").squeeze("columns").to_numpy(),
        means["cost"].to_numpy(),
    )
