"""The metric that fits each goal of a design."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.exceptions import NotFittedError

from skactive.evaluation.environments import Environment
from skactive.evaluation.plot import Measure
from skactive.inputs import Floats, Objective
from skactive.inputs.objective import as_objective
from skactive.models.beliefs import unwrap


class Metric:
    """Scores one run of a design, step by step."""

    def __init__(self, goal: str, environment: Environment) -> None:
        self._goal, self._objective, self._truth = goal, as_objective(goal), environment.truth
        self._best = np.nan
        if goal == "explore":
            points, results = environment.held_out()
            worked = ~np.isnan(results).reshape(len(points), -1).any(axis=1)
            self._points, self._results = points[worked], results[worked]

    def scores(self, results: Floats, designer: Any) -> dict[str, float]:
        """Score the state after a batch with these noise-free results."""
        if self._objective:
            if results.ndim > 1:
                raise ValueError(f"To {self._goal}, a run must give one number; got {results[0]}.")
            signed = self._objective.signed
            self._best = signed(np.fmax.reduce(signed(np.append(results, self._best))))
            return {"best": float(self._best)}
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


def add_regret(
    steps: pd.DataFrame, objective: Objective, optimum: float | None, per_repeat: bool
) -> dict[str, Measure]:
    """Add the column ``regret`` to the steps of an optimisation, and describe both metrics."""
    height = objective.signed(steps["best"])
    if height.isna().all():
        raise ValueError("The objective failed, giving NaN or None, on every run.")
    # Until a run succeeds a campaign counts as the worst seen; left out, failing would pay.
    height = height.fillna(height.min())
    top = height.groupby(steps["repeat"]).transform("max") if per_repeat else height.max()
    label = "Regret from the best run seen"
    if optimum is not None and objective.signed(optimum) >= height.max():
        top, label = objective.signed(optimum), "Regret"
    steps["regret"] = top - height
    best = Measure("Best result so far", objective.greater_is_better)
    return {"regret": Measure(label, greater_is_better=False, log=True), "best": best}


def model_measures(columns: Iterable[str]) -> dict[str, Measure]:
    """Describe the metrics of the goals that learn a model, the main one first."""
    spread = "Posterior standard deviation"
    labels = {"rmse": "Held-out RMSE", "posterior_sd": spread, "parameter_error": "Parameter error"}
    labels |= {name: f"{spread} of {name[3:]}" for name in columns if name.startswith("sd_")}
    return {name: Measure(labels[name], False, log=True) for name in columns if name in labels}
