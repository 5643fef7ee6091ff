"""Run every method on every repeat: in parallel, resumably, and past any one failure."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from traceback import format_exc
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


def run_all(
    play: Play,
    task: Any,
    methods: Mapping[str, Any],
    repeats: Sequence[Any],
    n_jobs: int | None,
    cache: Folder,
    progress: bool,
) -> dict[str, Any]:
    """Play each method through each repeat. A run may depend on its three arguments alone."""
    names = list(product(methods, range(len(repeats))))
    # Bound, not passed: Dask keeps an argument on one worker, and loses it if that dies.
    jobs = [partial(play, task, methods[method], repeats[repeat]) for method, repeat in names]

    def keys() -> Iterator[tuple[str, str]]:
        # With the first repeat in a group's key, any two calls that share the group share a run.
        shared = cache_key(task, repeats[0])
        groups = [cache_key(shared, name, method) for name, method in methods.items()]
        return product(groups, map(cache_key, repeats))

    # Limited here too, so that runs in threads cannot restore the limits under each other.
    with _thread_pools().limit(limits=1):
        found = cached_map(_execute, jobs, cache, keys, n_jobs, progress, "Comparing")
    outcomes = dict(zip(names, found, strict=True))
    failed = {name: outcome for name, outcome in outcomes.items() if "error" in outcome}
    finished = {name: outcome for name, outcome in outcomes.items() if name not in failed}
    if failed:
        _report(failed, len(names))
    return _tabulate(finished, failed)


def budget_measures(counted: Measure, has_cost: bool = False) -> dict[str, Measure]:
    """Describe the x axes that a trace records."""
    cost = {"cost": Measure("Cumulative cost")} if has_cost else {}
    times = {"seconds": Measure("Seconds"), "cpu_seconds": Measure("Processor seconds")}
    return {"n": counted} | cost | times


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes longer than a small run


def _execute(job: Callable[[Trace], None]) -> Outcome:
    # One thread avoids oversubscription, and makes sums round alike on any number of workers.
    with _thread_pools().limit(limits=1):
        trace = Trace()
        try:
            job(trace)
        except Exception as error:
            failure = {"error": f"{type(error).__name__}: {error}", "traceback": format_exc()}
            return failure | {"is_bad_input": isinstance(error, ValueError | TypeError)}
    return {"steps": trace.steps, "picks": trace.picks}


def _report(failed: dict[RunName, Outcome], n_runs: int) -> None:
    repeats: dict[tuple[str, str], list[int]] = {}
    for (method, repeat), failure in failed.items():
        repeats.setdefault((method, failure["error"]), []).append(repeat)
    lines = "".join(f"\n- {name!r}, repeats {at}: {error}" for (name, error), at in repeats.items())
    if len(failed) == n_runs:
        first = next(iter(failed.values()))
        error = (ValueError if first["is_bad_input"] else RuntimeError)(f"Every run failed.{lines}")
        error.add_note(f"\nThe first failure:\n{first['traceback']}")
        raise error
    message = f"{len(failed)} of {n_runs} runs failed and are left out; see `failures`.{lines}"
    warnings.warn(message, FitFailedWarning, stacklevel=4)


def _tabulate(finished: dict[RunName, Outcome], failed: dict[RunName, Outcome]) -> dict[str, Any]:
    """Give the ``steps``, ``picks`` and ``failures`` of a comparison."""
    steps = [{"method": m, "repeat": r} | s for (m, r), o in finished.items() for s in o["steps"]]
    picks = {name: pd.DataFrame(outcome["picks"]) for name, outcome in finished.items()}
    rows = [(*name, failure["error"], failure["traceback"]) for name, failure in failed.items()]
    failures = pd.DataFrame(rows, columns=["method", "repeat", "error", "traceback"])
    return {"steps": pd.DataFrame(steps), "picks": picks, "failures": failures}
