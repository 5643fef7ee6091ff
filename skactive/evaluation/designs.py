"""Compare experimental designs on a function, a simulated model or a table."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe

from skactive.base.budget import Budget
from skactive.base.cache import Folder
from skactive.evaluation.campaign import Method, Scenario, play_campaign
from skactive.evaluation.environments import SpaceSetup, TableSetup
from skactive.evaluation.goals import (
    add_front_scores,
    add_regret,
    best_of,
    check_reference,
    model_measures,
)
from skactive.evaluation.lookup import read_table
from skactive.evaluation.methods import BASELINE, name_methods, root_seed
from skactive.evaluation.plot import Measure
from skactive.evaluation.responses import SimulatedResponse, as_response
from skactive.evaluation.result import Comparison
from skactive.evaluation.runner import budget_measures, run_all
from skactive.inputs import (
    Floats,
    Objective,
    Seed,
    as_frame,
    check_count,
    derive_seed,
)
from skactive.inputs.objective import as_objective, check_result_names, result_names
from skactive.spaces.space import SpaceLike, as_space


def compare_designers(
    designers: Any,
    objective: Any,
    budget: float = 40,
    n_seeds: int = 20,
    n_jobs: int | None = None,
    *,
    batch_size: int = 1,
    n_initial: int = 3,
    noise: float | Mapping[Any, float] = 0.0,
    optimum: float | None = None,
    stop_at: float | None = None,
    target: str | None = None,
    truth: Mapping[str, float] | None = None,
    cost: Any = None,
    space_filling: bool = True,
    goal: str | Mapping[Any, Any] | None = None,
    space: SpaceLike | None = None,
    reference: Mapping[Any, float] | None = None,
    n_test: int = 500,
    random_state: Seed = 0,
    cache: Folder = None,
    progress: bool = True,
) -> Comparison:
    """Measure whether designed experiments beat random and space-filling ones, and by how much.

    For each seed, all methods start from the same runs and meet the same noise. The score fits
    the goal, and lower is better: the regret of the best run so far for "maximize" and
    "minimize", the model's RMSE at held-out points for "explore", and the geometric mean of the
    parameters' posterior standard deviations for "estimate".

    With a dict of goals, only runs that meet the limits count. The regret of several objectives is
    the share of the best front's hypervolume that is missing. With nothing but limits, the score
    is the number of runs that meet them.

    Parameters
    ----------
    designers : dict
        By name: a :class:`BayesianDesigner`; a data frame of runs to take in order; or any object
        with ``fit(runs, results)`` and ``suggest(n=...)``, or ``query(candidates, n=...)`` for a
        table. "random" and "space_filling" are added unless they are among the names. A method
        without a model is scored through that of the first designer.
    objective : callable, estimator or data frame
        A noise-free ``objective(**factors)`` that returns NaN or None for a failed run; a fitted
        regressor; a :class:`ParametricModel` or :class:`BayesianLinearModel` to simulate; or a
        table of runs to choose from, whose replicates are averaged. If the goal names results,
        the function returns a dict of them, and the table has a column for each.
    budget : int or float, default=40
        Runs per campaign, the starting ones included; with ``cost``, their total cost.
    n_seeds : int, default=20
        Campaigns per method.
    n_jobs : int, optional
        Campaigns at a time, on joblib's active backend. The result does not depend on it.
    batch_size : int, default=1
        Runs chosen at a time.
    n_initial : int, default=3
        Shared random starting runs. With 0, each method makes its own start, as a warm start does.
    noise : float or dict, default=0.0
        Standard deviation of Gaussian noise added to what designers see, never to the scores; of
        several results, also by name.
    optimum : float, optional
        The best possible result. By default that of the table. Without one, or if a run beats
        it, regret is measured from the best of any run.
    stop_at : float, optional
        End a campaign once its regret is this small. It needs a known optimum.
    target : str, optional
        The table's result column; by default ``result``, the one outside the space, or the last.
    truth : dict, optional
        The true parameters, for the metric ``parameter_error``. A simulated model without them
        draws its own for each seed.
    cost : callable or str, optional
        A function of some of the factors, or the name of a column. It becomes the x axis and the
        unit of ``budget``. By default a designer's own cost, if one has any, is the x axis, and
        ``budget`` still counts runs. Designers weigh costs only through their own ``cost``.
    space_filling : bool, default=True
        Add a Sobol sequence as a control; in a table, the row farthest from all runs so far.
    goal, space : optional
        By default those of the designers, which must agree.
    reference : dict, optional
        For several objectives, the worst value of each that is of any use; hypervolumes are
        measured from there. By default a tenth of each result's range beyond the best front, which
        is that of the table, or else of all runs together.
    n_test : int, default=500
        Held-out points for "explore". A table gives up at most a quarter of its rows for them.
    random_state : int, Generator or None, default=0
        Seeds the starts, the noise and the designers. With a cache, None means 0.
    cache : path, optional
        A folder that keeps each finished campaign, to resume or extend the comparison.
    progress : bool, default=True
        Show a progress bar.

    Returns
    -------
    Comparison
        The curves, with a summary against random runs.

    Examples
    --------
    >>> from skactive import BayesianDesigner, compare_designers
    >>> designer = BayesianDesigner(goal="minimize", space={"x": (0, 1)})
    >>> result = compare_designers(
    ...     {"designed": designer}, lambda x: (x - 0.3) ** 2, budget=6, n_seeds=2, optimum=0
    ... )
    >>> result.summary().index.tolist()
    ['designed', 'random', 'space_filling']
    """
    methods = name_methods(designers, "designers")
    goal = goal or _shared(methods, "goal", lambda goal: goal)
    sought, names = as_objective(goal), result_names(goal)
    space = _shared(methods, "space", as_space) if space is None else as_space(space)
    n_test = check_count(n_test, "n_test") if goal == "explore" else 0
    if optimum is not None and not (len(sought.optimised) == 1 and np.isfinite(optimum)):
        raise ValueError("optimum must be finite, and suits the goals that optimise one result.")
    check_reference(reference, sought)

    plan = Budget.checked(budget, batch_size, in_cost=cost is not None)
    if cost is None:
        cost = next(iter(_settings(methods, "cost").values()), None)

    setup: SpaceSetup | TableSetup
    results = None
    if is_into_dataframe(objective):
        runs, results, costs = read_table(objective, names or target, cost, space)
        setup = TableSetup(runs, results, costs, goal == "estimate", n_test, truth)
    elif space is None:
        raise ValueError("Unless the objective is a table, the designers need a space.")
    else:
        setup = SpaceSetup(space, as_response(objective, truth, names), cost, n_test)
    if optimum is None and len(sought.optimised) == 1:
        optimum = (
            sought.each[sought.optimised[0]].target if results is None else best_of(results, sought)
        )

    n_initial, enough = check_count(n_initial, "n_initial", 0), _enough(stop_at, optimum, sought)
    scenario = Scenario(
        setup, goal, plan, cost is not None, n_initial, _noise(noise, names), enough
    )
    compared = _with_controls(methods, scenario, space_filling)
    seed = root_seed(random_state, cached=cache is not None)
    seeds = [derive_seed(seed, repeat) for repeat in range(check_count(n_seeds, "n_seeds"))]
    done = run_all(play_campaign, scenario, compared, seeds, n_jobs, cache, progress)

    if sought and len(sought.optimised) != 1:
        metrics = add_front_scores(done["steps"], done["picks"], sought, results, reference)
    elif sought:
        simulated = isinstance(getattr(setup, "response", None), SimulatedResponse)
        if scenario.n_initial:
            _check_noise_free(done["steps"])
        metrics = add_regret(done["steps"], sought, optimum, per_repeat=simulated and not truth)
    elif not (metrics := model_measures(done["steps"].columns)):
        raise ValueError(f"A budget of {budget} gave no designer enough results to fit a model.")
    return Comparison(
        **done,
        spent="n" if cost is None else "cost",
        score=next(iter(metrics)),
        budgeted="cost" if plan.in_cost else "n",
        budgets=budget_measures(Measure("Runs"), has_cost=cost is not None),
        metrics=metrics,
    )


def _check_noise_free(steps: pd.DataFrame) -> None:
    """Warn if methods got different results from the starting runs that they share."""
    starts = steps.drop_duplicates(["method", "repeat"]).groupby("repeat")["best"]
    if not np.allclose(starts.min(), starts.max(), rtol=1e-9, atol=0.0, equal_nan=True):
        warnings.warn(
            "The objective gave different results for the same runs, so methods met different "
            "noise and a lucky draw counts as low regret. Make it noise-free and pass noise=.",
            stacklevel=3,
        )


def _noise(noise: Any, names: tuple[Any, ...]) -> Floats:
    if isinstance(noise, Mapping):
        check_result_names(noise, names, "noise")
    sds = np.array(
        [noise.get(name, 0.0) for name in names] if isinstance(noise, Mapping) else noise, float
    )
    if not np.all((sds >= 0) & (sds < np.inf)):
        raise ValueError(f"noise is a standard deviation, zero or more; got {noise!r}.")
    return sds


def _settings(methods: dict[str, Any], setting: str) -> dict[str, Any]:
    """Read a setting from each designer that has it."""
    designers = {name: one for name, one in methods.items() if not is_into_dataframe(one)}
    values = {name: getattr(designer, setting, None) for name, designer in designers.items()}
    return {name: value for name, value in values.items() if value is not None}


def _shared(methods: dict[str, Any], setting: str, read: Callable[[Any], Any]) -> Any:
    """Return the setting on which the designers agree, or None if none has it."""
    values = {name: read(value) for name, value in _settings(methods, setting).items()}
    first = next(iter(values.values()), None)
    if any(value != first for value in values.values()):
        raise ValueError(f"The designers differ in their {setting}: {values}. Pass {setting}=.")
    return first


def _enough(stop_at: float | None, optimum: float | None, sought: Objective) -> float | None:
    if stop_at is None:
        return None
    if optimum is None or not sought:
        raise ValueError("stop_at is a regret, so it needs an optimisation with a known optimum.")
    return float(sought.each[sought.optimised[0]].merit(np.array(optimum))) - stop_at


def _with_controls(
    methods: dict[str, Any], scenario: Scenario, space_filling: bool
) -> dict[str, Method]:
    verb = "query" if isinstance(scenario.setup, TableSetup) else "suggest"
    choosers = {}
    for name, method in methods.items():
        if not (is_into_dataframe(method) or (hasattr(method, "fit") and hasattr(method, verb))):
            raise TypeError(
                f"Designer {name!r} must be a table of runs, or have the methods fit and {verb}; "
                f"got {method!r}."
            )
        choosers[name] = as_frame(method) if is_into_dataframe(method) else method
    choosers.setdefault(BASELINE, "random")
    if space_filling:
        choosers.setdefault("space_filling", "sobol")
    if as_objective(scenario.goal):
        return {name: Method(chooser) for name, chooser in choosers.items()}

    models = [chooser for chooser in choosers.values() if _has_model(chooser)]
    if not models:
        raise ValueError(f"The goal {scenario.goal!r} scores a model, but no designer has one.")
    return {name: Method(c, None if _has_model(c) else models[0]) for name, c in choosers.items()}


def _has_model(chooser: Any) -> bool:
    return not isinstance(chooser, pd.DataFrame) and hasattr(chooser, "predict")
