"""The metric that fits each goal of a design."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import moocore
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.exceptions import NotFittedError

from skactive.evaluation.environments import Environment
from skactive.evaluation.plot import Measure
from skactive.inputs import Floats, Objective
from skactive.inputs.objective import as_objective
from skactive.models.beliefs import unwrap

_MARGIN = 0.1  # of the reference point beyond the front


class Metric:
    """Scores one run of a design, step by step."""

    def __init__(self, goal: Any, environment: Environment) -> None:
        self._goal, self._objective, self._truth = goal, as_objective(goal), environment.truth
        self._batches: list[Floats] = []
        self.merit = np.nan
        if goal == "explore":
            points, results = environment.held_out()
            worked = ~np.isnan(results).reshape(len(points), -1).any(axis=1)
            self._points, self._results = points[worked], results[worked]

    @property
    def results(self) -> Floats:
        """The noise-free results so far, when optimising."""
        return np.concatenate(self._batches)

    def scores(self, results: Floats, designer: Any) -> dict[str, float]:
        """Score the state after a batch with these noise-free results."""
        if self._objective:
            if results[0].size != len(self._objective.goals):
                count = "one number" if len(self._objective.goals) == 1 else "a number for each"
                raise ValueError(f"To {self._goal}, a run must give {count}; got {results[0]}.")
            self._batches.append(results)
            if len(self._objective.optimised) != 1:
                return {}  # a front can be scored only once the best one is known
            best = best_of(self.results, self._objective)
            self.merit = _merit(np.array(best), self._objective)
            return {"best": best}
        with suppress(NotFittedError):  # too few results for a model, so no score yet
            return self._error(designer) if self._goal == "explore" else self._spread(designer)
        return {}

    def _error(self, designer: Any) -> dict[str, float]:
        errors = designer.predict(self._points) - self._results
        return {"rmse": float(np.sqrt(np.mean(errors**2)))}

    def _spread(self, designer: Any) -> dict[str, float]:
        # Geometric means, so that no parameter's unit decides the ratio between two methods.
        posterior = unwrap(designer.estimator_).model.summary()
        scores = {"posterior_sd": gmean(posterior["std"])}
        if self._truth is not None:
            if unknown := [name for name in self._truth if name not in posterior.index]:
                raise ValueError(f"truth names {unknown}; the model has {list(posterior.index)}.")
            errors = (posterior["mean"] - pd.Series(self._truth)).dropna()
            scores["parameter_error"] = gmean(errors.abs())
        scores |= {f"sd_{name}": std for name, std in posterior["std"].items()}
        return {name: float(score) for name, score in scores.items()}


def best_of(results: Floats, objective: Objective) -> float:
    """The best value of the one optimised result, among runs that meet the limits; else NaN."""
    best = results.reshape(len(results), -1)[objective.is_best(results), objective.optimised[0]]
    return float(best[0]) if len(best) else np.nan


def _merit(values: Any, objective: Objective) -> Any:
    return objective.each[objective.optimised[0]].merit(values)


def check_reference(reference: Mapping[Any, float] | None, objective: Objective) -> None:
    """Refuse a reference point that does not name exactly the objectives."""
    names = [list(objective.goals)[j] for j in objective.optimised]
    if reference is not None and (len(names) < 2 or set(reference) != set(names)):
        raise ValueError(
            f"reference needs a value for each of several objectives; they are {names}."
        )


def add_front_scores(
    steps: pd.DataFrame,
    picks: Mapping[tuple[str, int], pd.DataFrame],
    objective: Objective,
    table: Floats | None,
    reference: Mapping[Any, float] | None,
) -> dict[str, Measure]:
    """Add each step's hypervolume and the share that it misses, or its count of good runs."""
    columns = [f"{name}_exact" for name in objective.goals]
    played = {run: frame[columns].to_numpy(float) for run, frame in picks.items()}
    so_far = (
        played[method, repeat][:n]
        for method, repeat, n in steps[["method", "repeat", "n"]].to_numpy()
    )
    if not objective.optimised:
        steps["met"] = [objective.is_best(results).sum() for results in so_far]
        return {"met": Measure("Runs that meet the limits")}
    known = np.vstack(list(played.values())) if table is None else table
    if not len(best := objective.merits(known[objective.is_best(known)])):
        raise ValueError("No run met the limits and gave all results, so there is no front.")
    merits = objective.merits(known)
    widths = np.nanmax(merits, axis=0) - np.nanmin(merits, axis=0)
    corner = best.min(axis=0) - _MARGIN * np.where(widths > 0, widths, 1.0)
    if reference is not None:
        corner = objective.merits(
            np.array([[reference.get(name, 0.0) for name in objective.goals]])
        )[0]

    def volume(front: Floats) -> float:
        return float(moocore.hypervolume(front, ref=corner, maximise=True)) if len(front) else 0.0

    if not (whole := volume(best)):
        raise ValueError(f"No run is better than the reference {reference} in all objectives.")
    steps["hypervolume"] = [volume(objective.merits(y[objective.is_best(y)])) for y in so_far]
    steps["regret"] = np.maximum(1 - steps["hypervolume"] / whole, 0.0)
    label = "Share of hypervolume missing" + " from all runs' front" * (table is None)
    return {"regret": Measure(label, False, log=True), "hypervolume": Measure("Hypervolume")}


def add_regret(
    steps: pd.DataFrame, objective: Objective, optimum: float | None, per_repeat: bool
) -> dict[str, Measure]:
    """Add the column ``regret`` to the steps of an optimisation, and describe both metrics."""
    height = _merit(steps["best"], objective)
    if height.isna().all():
        broke = " or broke a limit" * objective.is_limited
        raise ValueError(f"The objective failed, giving NaN or None,{broke} on every run.")
    # Until a run succeeds a campaign counts as the worst seen; left out, failing would pay.
    height = height.fillna(height.min())
    top = height.groupby(steps["repeat"]).transform("max") if per_repeat else height.max()
    label = "Regret from the best run seen"
    if optimum is not None and _merit(optimum, objective) >= height.max():
        top, label = _merit(optimum, objective), "Regret"
    steps["regret"] = top - height
    measures = {"regret": Measure(label, greater_is_better=False, log=True)}
    if objective.has_direction:
        measures["best"] = Measure("Best result so far", objective.greater_is_better)
    return measures


def model_measures(columns: Iterable[str]) -> dict[str, Measure]:
    """Describe the metrics of the goals that learn a model, the main one first."""
    spread = "Posterior standard deviation"
    labels = {"rmse": "Held-out RMSE", "posterior_sd": spread, "parameter_error": "Parameter error"}
    labels |= {name: f"{spread} of {name[3:]}" for name in columns if name.startswith("sd_")}
    return {name: Measure(labels[name], False, log=True) for name in columns if name in labels}
