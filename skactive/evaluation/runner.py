"""Run every method on every repeat: in parallel, resumably, and past any one failure."""

import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any, TypeAlias

import pandas as pd
from sklearn.exceptions import FitFailedWarning
from threadpoolctl import ThreadpoolController

from skactive.base.cache import Folder, Outcome, cache_key, cached_map
from skactive.evaluation.plot import Measure

RunName: TypeAlias = tuple[str, int]


class Trace:
    """What one run writes down as it goes, with a clock that stops for scoring."""

    def __init__(self) -> None:
        self.steps: list[dict[str, float]] = []
        self.picks: dict[str, list[Any]] = {}
        self.restart_clock()

    def restart_clock(self) -> None:
        """Leave out the time so far, which went into setting the run up."""
        self._origin = time.perf_counter(), time.process_time()

    @contextmanager
    def step(self, n: int, cost: float | None = None) -> Iterator[dict[str, float]]:
        """Add a step, and hand it over to be filled with scores, off the clock."""
        wall, cpu = time.perf_counter() - self._origin[0], time.process_time() - self._origin[1]
        spent = {"n": n} if cost is None else {"n": n, "cost": float(cost)}
        self.steps.append({**spent, "seconds": wall, "cpu_seconds": cpu})
        yield self.steps[-1]
        self._origin = time.perf_counter() - wall, time.process_time() - cpu


#: Plays one method through one repeat of a task: ``play(task, method, repeat, trace)``.
Play: TypeAlias = Callable[[Any, Any, Any, Trace], None]


@dataclass
class RunTables:
    """The finished and the failed runs of a comparison."""

    steps: pd.DataFrame
    picks: dict[RunName, pd.DataFrame]
    failures: pd.DataFrame


@dataclass
class _Job:
    """All that a worker needs for one run.

    The data travels inside the job. As an argument of its own, Dask would keep it on one worker,
    and could not repeat the job after that worker died.
    """

    play: Play
    arguments: tuple[Any, Any, Any] = field(repr=False)


def run_all(
    play: Play,
    task: Any,
    methods: Mapping[str, Any],
    repeats: Sequence[Any],
    *,
    n_jobs: int | None,
    cache: Folder,
    progress: bool,
) -> RunTables:
    """Play each method through each repeat. A run may depend on its three arguments alone."""
    names = list(product(methods, range(len(repeats))))
    jobs = [_Job(play, (task, methods[method], repeats[repeat])) for method, repeat in names]

    def keys() -> Iterator[tuple[str, str]]:
        # With the first repeat in a group's key, any two calls that share the group share a run.
        shared = cache_key(task, repeats[0])
        groups = [cache_key(shared, name, method) for name, method in methods.items()]
        return product(groups, map(cache_key, repeats))

    # Limited here too, so that runs in threads cannot restore the limits under each other.
    with _thread_pools().limit(limits=1):
        options = {"n_jobs": n_jobs, "progress": progress, "description": "Comparing"}
        outcomes = dict(zip(names, cached_map(_execute, jobs, cache, keys, **options), strict=True))
    failed = {name: outcome for name, outcome in outcomes.items() if "error" in outcome}
    finished = {name: outcome for name, outcome in outcomes.items() if name not in failed}
    if failed:
        _report(failed, len(names))
    return _tabulate(finished, failed)


def budget_measures(counted: Measure, has_cost: bool = False) -> dict[str, Measure]:
    """Describe the x axes that a trace records."""
    cost = {"cost": Measure("Cumulative cost")} if has_cost else {}
    return {
        "n": counted,
        **cost,
        "seconds": Measure("Seconds"),
        "cpu_seconds": Measure("Processor seconds"),
    }


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes longer than a small run


def _execute(job: _Job) -> Outcome:
    # One thread avoids oversubscription, and makes sums round alike on any number of workers.
    with _thread_pools().limit(limits=1):
        trace = Trace()
        try:
            job.play(*job.arguments, trace)
        except Exception as error:
            return {
                "error": f"{type(error).__name__}: {error}",
                "traceback": traceback.format_exc(),
                "is_bad_input": isinstance(error, ValueError | TypeError),
            }
    return {"steps": trace.steps, "picks": trace.picks}


def _report(failed: dict[RunName, Outcome], n_runs: int) -> None:
    repeats: dict[tuple[str, str], list[int]] = {}
    for (method, repeat), failure in failed.items():
        repeats.setdefault((method, failure["error"]), []).append(repeat)
    lines = "".join(
        f"\n- {method!r}, repeats {numbers}: {error}"
        for (method, error), numbers in repeats.items()
    )
    if len(failed) == n_runs:
        first = next(iter(failed.values()))
        error = (ValueError if first["is_bad_input"] else RuntimeError)(f"Every run failed.{lines}")
        error.add_note(f"\nThe first failure:\n{first['traceback']}")
        raise error
    message = f"{len(failed)} of {n_runs} runs failed and are left out; see `failures`.{lines}"
    warnings.warn(message, FitFailedWarning, stacklevel=4)


def _tabulate(finished: dict[RunName, Outcome], failed: dict[RunName, Outcome]) -> RunTables:
    steps = [
        {"method": method, "repeat": repeat, **step}
        for (method, repeat), record in finished.items()
        for step in record["steps"]
    ]
    failures = [(*name, failure["error"], failure["traceback"]) for name, failure in failed.items()]
    return RunTables(
        pd.DataFrame(steps),
        {name: pd.DataFrame(record["picks"]) for name, record in finished.items()},
        pd.DataFrame(failures, columns=["method", "repeat", "error", "traceback"]),
    )
