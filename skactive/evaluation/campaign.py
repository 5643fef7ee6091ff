"""Play one designer, or one fixed plan, through one simulated campaign."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skactive.base.budget import Budget
from skactive.evaluation.environments import Environment, SpaceSetup, TableSetup
from skactive.evaluation.goals import Metric
from skactive.evaluation.methods import seeded_method
from skactive.evaluation.runner import Trace
from skactive.inputs import Floats, derive_seed
from skactive.inputs.objective import RESULT, as_objective, result_names
from skactive.inputs.runs import result_columns


@dataclass(frozen=True)
class Scenario:
    """What all methods and repeats share."""

    setup: SpaceSetup | TableSetup
    goal: Any
    budget: Budget
    has_cost: bool
    n_initial: int
    noise: Floats
    #: A merit good enough to end a run early.
    enough: float | None


@dataclass(frozen=True)
class Method:
    """Who chooses the runs, and whose model is scored if the chooser has none."""

    #: A designer, a table of runs, "random" or "sobol".
    chooser: Any
    model: Any = None


class _Adapter:
    """Passes results on to a designer, through ``teach`` where it has one."""

    def __init__(self, designer: Any, seed: int, names: tuple[Any, ...] = ()) -> None:
        self.designer, self._names = seeded_method(designer, seed), names
        self._batches: list[tuple[pd.DataFrame, Floats]] = []

    def learn(self, runs: pd.DataFrame, results: Floats) -> None:
        self._batches.append((runs, results))
        if len(self._batches) > 1 and hasattr(self.designer, "teach"):
            update = self.designer.teach
        else:
            update = self.designer.fit
            tables, outcomes = zip(*self._batches, strict=True)
            runs, results = pd.concat(tables, ignore_index=True), np.concatenate(outcomes)
        failed = np.isnan(results).reshape(len(runs), -1).all(axis=1)
        told = pd.DataFrame(results, runs.index, self._names) if len(self._names) > 1 else results
        update(runs, told, **({"failed": failed} if failed.any() else {}))


def play_campaign(scenario: Scenario, method: Method, seed: int, trace: Trace) -> None:
    """Spend the budget batch by batch, and score each step."""
    environment, budget = scenario.setup.open(derive_seed(seed, 0)), scenario.budget
    metric, objective = Metric(scenario.goal, environment), as_objective(scenario.goal)
    noise = np.random.default_rng(derive_seed(seed, 1))
    follows_plan = isinstance(method.chooser, str | pd.DataFrame)
    names = result_names(scenario.goal)
    chooser = None if follows_plan else _Adapter(method.chooser, derive_seed(seed, 2), names)
    model = chooser if method.model is None else _Adapter(method.model, derive_seed(seed, 2))
    adapters = [adapter for adapter in dict.fromkeys([chooser, model]) if adapter is not None]
    batches: list[tuple[pd.DataFrame, Floats]] = []
    n_done, cost, spent = 0, 0.0, 0.0
    trace.restart_clock()

    starts = environment.starts(scenario.n_initial) if scenario.n_initial else None
    if chooser is None:
        ask = _follow(_plan(method.chooser, environment, budget, starts))
    else:
        ask = partial(environment.ask, chooser.designer)
    while n := budget.next_batch(spent):
        runs = ask(n) if batches or starts is None else starts
        costs = environment.costs(runs)
        if (n_paid := budget.affordable(costs, spent)) == 0:
            break
        runs = runs if n_paid == len(runs) else runs.iloc[:n_paid]
        exact, measured = environment.run(runs, first=n_done)
        measured = measured + scenario.noise * noise.standard_normal(measured.shape)
        batches.append((runs, measured))
        n_done, cost = n_done + n_paid, cost + costs[:n_paid].sum()
        spent = cost if budget.in_cost else n_done

        if not objective or budget.next_batch(spent):  # regret needs no last fit
            for adapter in adapters:
                adapter.learn(runs, measured)
        with trace.step(n_done, cost if scenario.has_cost else None) as step:
            step |= metric.scores(exact, None if model is None else model.designer)
        if (scenario.enough is not None and metric.merit >= scenario.enough) or n_paid < len(costs):
            break

    budget.check_used(n_done)
    tables, results = zip(*batches, strict=True)
    settings = np.vstack([table.to_numpy(dtype=object) for table in tables])
    trace.picks = dict(zip(map(str, tables[0].columns), settings.T.tolist(), strict=True))
    columns = (
        result_columns(np.concatenate(results), names)
        if names
        else {RESULT: np.concatenate(results)}
    )
    if names:
        columns |= result_columns(metric.results, [f"{name}_exact" for name in names])
    trace.picks |= {str(name): column.tolist() for name, column in columns.items()}


def _follow(plan: pd.DataFrame) -> Callable[[int], pd.DataFrame]:
    """Return a function that hands out a plan's next runs."""
    stop = 0

    def ask(n: int) -> pd.DataFrame:
        nonlocal stop
        stop += n
        return plan.iloc[stop - n : stop]

    return ask


def _plan(
    chooser: Any, environment: Environment, budget: Budget, done: pd.DataFrame | None
) -> pd.DataFrame:
    if isinstance(chooser, pd.DataFrame):
        return environment.locate(chooser)
    if not budget.in_cost:
        return environment.control(chooser, int(budget.total), done)
    # Generously long, so that the budget runs out before the plan does.
    length = 4 * math.ceil(budget.total / environment.typical_cost()) + 64
    return environment.control(chooser, length, done)
