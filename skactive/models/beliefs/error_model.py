"""A second opinion on a regressor: a Gaussian process says where it is probably wrong."""

from dataclasses import replace

import numpy as np

from skactive.inputs import Floats, Rows
from skactive.models.beliefs.neighbourhood import Neighbourhood, standard_responses
from skactive.models.gp import GaussianProcess
from skactive.models.gp.regressor import fit_encoded
from skactive.models.posterior import Posterior
from skactive.spaces import Space

_MOST_FEATURES = 20
_MOST_OUTPUTS = 3
_MOST_FITTED = 200
_MOST_CONDITIONED = 1000


class ErrorModel:
    """Gaussian processes on the important features, one for each main direction of the outputs."""

    def __init__(self, neighbourhood: Neighbourhood) -> None:
        self.belief, self.embed = neighbourhood.belief, neighbourhood.embed
        labelled = self.embed(self.belief.X)
        self.columns = np.argsort(-neighbourhood.importance, kind="stable")[:_MOST_FEATURES]
        responses = standard_responses(self.belief.y, self.belief.y)
        self.axes = np.linalg.svd(responses, full_matrices=False)[2][:_MOST_OUTPUTS].T
        order = np.random.default_rng(self.belief.seed).permutation(len(labelled))
        fitted, rest = np.split(order[:_MOST_CONDITIONED], [_MOST_FITTED])
        inputs = labelled[:, self.columns]
        # The pool's spread sets the scale, since a few labelled rows may not vary in a column.
        low, high = np.minimum(inputs.min(axis=0), -1), np.maximum(inputs.max(axis=0), 1)
        space = Space({f"x{j}": ends for j, ends in enumerate(zip(low, high, strict=True))})
        weight = np.ones(len(inputs)) if self.belief.weight is None else self.belief.weight
        noise, unit = weight.mean() / weight, space.to_unit(inputs)
        self.processes = []
        for target in (responses @ self.axes).T:
            process, later = GaussianProcess(space=space, warp=False), None
            fit_encoded(process, space, unit[fitted], target[fitted], None, noise[fitted])
            if len(rest):
                later = process.posterior(inputs[rest])
                later = replace(later, noise=later.noise * noise[rest])
            self.processes.append((process, later, target[rest]))

    def errors(self, X: Rows) -> list[Posterior]:
        """The belief about the response less the estimator's prediction, in standard units."""
        inputs = self.embed(X)[:, self.columns]
        predicted: Floats = standard_responses(self.belief.y, self.belief.predict(X)) @ self.axes
        errors = []
        for (process, later, results), prediction in zip(self.processes, predicted.T, strict=True):
            posterior = process.posterior(inputs)
            if later is not None:
                posterior = posterior.given(later, results)
            errors.append(replace(posterior, mean=posterior.mean - prediction))
        return errors
