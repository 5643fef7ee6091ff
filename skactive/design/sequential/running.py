"""Evaluate a batch of runs, handing over each outcome as soon as it is known."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from joblib import effective_n_jobs

from skactive.inputs import parallel_map

Run = dict[Any, Any]
Catch = type[Exception] | tuple[type[Exception], ...]


def evaluate(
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
    for position, result, error in parallel_map(
        work, list(enumerate(runs)), n_jobs=n_jobs, ordered=False
    ):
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
