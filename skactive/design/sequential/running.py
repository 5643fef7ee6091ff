"""Evaluate a batch of runs, handing over each outcome as soon as it is known."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from skactive.inputs import Records, Status, listing, parallel_map

Run = dict[Any, Any]
Catch = type[Exception] | tuple[type[Exception], ...]


def evaluate_runs(
    objective: Callable[..., Any], runs: list[Run], catch: Catch, n_jobs: int | None
) -> Iterator[tuple[int, Any]]:
    """Yield the position and the result of each run; None if it raised an error in ``catch``.

    Any other error is raised, but only once the runs under way beside it have been handed over.
    """
    if effective_n_jobs(n_jobs) == 1 or len(runs) == 1:
        for position, run in enumerate(runs):
            yield position, _attempt(objective, run, catch)
        return
    errors = []
    work = partial(_attempt_in_worker, objective, catch)
    jobs = list(enumerate(runs))
    for position, result, error in parallel_map(work, jobs, n_jobs=n_jobs, ordered=False):
        if error is None:
            yield position, result
        else:
            errors.append(error)
    if errors:
        raise errors[0]


def _attempt(objective: Callable[..., Any], run: Run, catch: Catch) -> Any:
    try:
        return objective(**run)
    except catch:
        return None


def _attempt_in_worker(
    objective: Callable[..., Any], catch: Catch, job: tuple[int, Run]
) -> tuple[int, Any, BaseException | None]:
    position, run = job
    try:
        return position, _attempt(objective, run, catch), None
    except (Exception, KeyboardInterrupt) as error:
        return position, None, error


def read_outcomes(
    read: Callable[[pd.DataFrame, list[Any]], Records],
    runs: pd.DataFrame,
    results: dict[int, Any],
    shape: tuple[int, ...] | None,
    names: Sequence[Any],
) -> tuple[Records | None, list[ValueError]]:
    """The records of a batch, less the runs whose result is unreadable, and the errors for those.

    If the results have ``names``, a run gives a dict. Any other result must have the ``shape`` of
    earlier ones or, if there are none, the commonest one.
    """
    named = {at: r for at, r in results.items() if names and isinstance(r, Mapping | pd.Series)}
    cells = {
        at: np.asarray(None if at in named else results[at], dtype=object).squeeze()
        for at in sorted(results)
    }
    failed = {at: bool(np.all(pd.isna(cell))) for at, cell in cells.items()}
    if names:
        shape = (len(names),) * (len(names) > 1)
    elif shape is None:
        shapes = Counter(cell.shape for at, cell in cells.items() if not failed[at])
        shape = max(shapes, key=shapes.__getitem__, default=())

    def outcome(at: int) -> Any:
        if at in named:
            return dict(named[at]) or dict.fromkeys(names)
        if not failed[at] and cells[at].shape != shape:
            expected = f"is a dict of {listing(names)}" if names else f"has shape {shape}"
            raise ValueError(f"A run's result {expected}, but got {results[at]!r}.")
        values = np.full(shape, None) if failed[at] else cells[at]
        return dict(zip(names, values.ravel(), strict=True)) if names else values.tolist()

    def records(positions: list[int]) -> Records:
        new = read(runs.iloc[positions], list(map(outcome, positions)))
        return replace(new, status=np.where(new.status == Status.DONE, Status.DONE, Status.FAILED))

    errors = {}
    try:
        return records(list(cells)) if cells else None, []
    except ValueError:
        for at in cells:
            try:
                records([at])
            except ValueError as error:
                error.add_note(
                    f"The objective returned {results[at]!r} for {runs.iloc[at].to_dict()}."
                )
                errors[at] = error
    kept = [at for at in cells if at not in errors]
    return records(kept) if kept else None, list(errors.values())
