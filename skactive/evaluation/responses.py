"""What a run gives: the value of a function, a model's prediction, or a simulated outcome."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from skactive.inputs import Floats, derive_seed
from skactive.inputs.runs import read_runs
from skactive.models.bayesian import BayesianLinearModel
from skactive.models.beliefs import unwrap
from skactive.models.beliefs.families import has_prior
from skactive.models.beliefs.unwrap import Unwrapped
from skactive.spaces import Space

Parameters: TypeAlias = Mapping[str, float]


def call_on_runs(
    function: Callable[..., Any], runs: pd.DataFrame, outputs: tuple[Any, ...] = ()
) -> Floats:
    """Call ``function(**factors)`` on each run; None becomes NaN."""
    names = runs.columns.tolist()
    settings = [dict(zip(names, row, strict=True)) for row in runs.to_numpy(dtype=object)]
    given = [function(**factors) for factors in settings]
    if outputs:
        blank = np.full(len(outputs), np.nan)
        read = partial(read_runs, np.empty((1, 0)), outputs=outputs)
        given = [blank if each is None else read([each]).y.ravel() for each in given]
    values = np.array(given, dtype=float)
    if (infinite := np.isinf(values).nonzero()[0]).size:
        raise ValueError(
            f"The function gave an infinite value at {settings[infinite[0]]}; "
            "a failed run is NaN or None."
        )
    return values.ravel() if values.size == len(runs) else values


@dataclass(frozen=True)
class KnownResponse:
    """A function of the factors or a fitted regressor, the same in every repeat."""

    source: Any
    truth: Parameters | None
    outputs: tuple[Any, ...] = ()

    def for_repeat(self, space: Space, seed: int) -> Self:
        """Return the response of one repeat."""
        return self

    def exact(self, runs: pd.DataFrame) -> Floats:
        """Return the noise-free results."""
        if callable(self.source):
            return call_on_runs(self.source, runs, self.outputs)
        names = getattr(self.source, "feature_names_in_", None)
        return np.asarray(self.source.predict(runs.to_numpy() if names is None else runs[names]))

    def measure(self, runs: pd.DataFrame, first: int) -> tuple[Floats, Floats]:
        """Return the noise-free and the measured results."""
        results = self.exact(runs)
        return results, results


@dataclass(frozen=True)
class SimulatedResponse:
    """A Bayesian model whose true parameters are given, or drawn afresh for each repeat."""

    #: The model's pipeline, whose steps are fitted to a sample of the space.
    parts: Unwrapped
    truth: Parameters | None
    seed: int = 0

    def for_repeat(self, space: Space, seed: int) -> Self:
        """Return the response of one repeat."""
        sample = space.sample(256, "sobol", random_state=0)
        parts = replace(self.parts, steps=tuple(map(clone, self.parts.steps))).fitted_to(sample)
        response = replace(self, parts=parts, seed=seed)
        if self.truth is not None:
            return response
        options = {}
        if isinstance(self.parts.model, BayesianLinearModel):
            options["n_features"] = response.parts.features(sample).shape[1]
        draw = self.parts.model.sample_parameters(1, random_state=seed, **options)
        return replace(response, truth=draw.iloc[0].to_dict())

    def exact(self, runs: pd.DataFrame) -> Floats:
        """Return the noise-free results."""
        return self.parts.model.simulate(self.parts.features(runs), self.truth, noise=False)

    def measure(self, runs: pd.DataFrame, first: int) -> tuple[Floats, Floats]:
        """Return the noise-free and the measured results; a run's number decides its noise."""
        simulate, rows = self.parts.model.simulate, range(len(runs))
        features = [self.parts.features(runs.iloc[[k]]) for k in rows]
        outcomes = [
            simulate(features[k], self.truth, derive_seed(self.seed, first + k)) for k in rows
        ]
        return self.exact(runs), np.concatenate(outcomes)


Response: TypeAlias = KnownResponse | SimulatedResponse


def as_response(objective: Any, truth: Parameters | None, outputs: tuple[Any, ...]) -> Response:
    """Recognise an objective that is not a table."""
    if has_prior(objective):
        return SimulatedResponse(unwrap(objective), truth)
    if callable(objective) or hasattr(objective, "predict"):
        return KnownResponse(objective, truth, outputs)
    raise TypeError(
        "objective must be a function of the factors, a fitted regressor, a Bayesian model to "
        f"simulate or a data frame to look results up in; got {type(objective).__name__}."
    )
