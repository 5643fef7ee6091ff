"""Beliefs of models with named parameters, and what runs would teach about those."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from skactive.inputs import Floats, Rng, Rows, concat_rows, n_rows
from skactive.models.bayesian.linear import nuisance_posterior
from skactive.models.bayesian.parametric import current_posterior, output_posteriors, read_factors
from skactive.models.beliefs.gaussian import NativeBelief
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.inference.particles import ParticlePosterior
from skactive.models.inference.simulator import FactorValues
from skactive.models.information.estimate import parametric_gain, target_mask
from skactive.models.information.lookahead import Lookahead
from skactive.models.posterior import Posterior

Result = TypeVar("Result")


class LinearModelBelief(NativeBelief):
    """Belief of a ``BayesianLinearModel``."""

    def given_targets(self, X: Rows, targets: list[Any]) -> Posterior:
        """The uncertainty that would be left at ``X`` if the target parameters were known."""
        return nuisance_posterior(self._model, self.features(X), targets)


class ParametricBelief(NativeBelief):
    """Belief of a ``ParametricModel``, whose information gain has no closed form."""

    def information(self, X: Rows, targets: Any, rng: Rng) -> Floats:
        """The expected information gain about the targets from each row alone."""
        return parametric_gain(self._model, self.features(X), False, targets, rng).value

    def looking_ahead(
        self,
        candidates: Rows,
        pending: Rows | None,
        targets: Any,
        rng: Rng,
        choose: Callable[[Callable[[list[int]], Lookahead], FactorValues], Result],
    ) -> Result:
        """Call ``choose(start, runs)``, over the parameters that are defined at every row.

        ``runs`` are the candidates, and ``start(picked)`` imagines the results of the pending rows
        and of those candidates.
        """
        current = current_posterior(self._model)
        rows = candidates if pending is None else concat_rows([candidates, pending])
        runs, size = read_factors(self._model, self.features(rows), current), n_rows(candidates)

        def start(posterior: ParticlePosterior, picked: list[int]) -> Lookahead:
            lookahead = Lookahead(posterior, target_mask(posterior, targets), rng)
            if planned := [*range(size, len(runs)), *picked]:
                lookahead.plan(runs.take(planned))
            return lookahead

        offered = runs.take(np.arange(size))
        return current.where_defined(runs, lambda now: choose(partial(start, now), offered), rng)

    def _model_posteriors(self, features: Rows) -> list[Posterior]:
        return output_posteriors(self._model, features)


class RivalsBelief(NativeBelief):
    """Belief of :class:`RivalModels`."""

    def rivals(self, X: Rows) -> tuple[Floats, list[list[Posterior]]]:
        """The models' probabilities, and each one's belief about each output."""
        features, models = self.features(X), self._model.models_.values()
        return self._model.probabilities_.to_numpy(), [
            output_posteriors(m, features) for m in models
        ]


def given_targets(belief: RegressionBelief, targets: list[Any]) -> Callable[[Rows], Posterior]:
    """The posterior as a function of rows, were the target parameters known."""
    if not isinstance(belief, LinearModelBelief):
        raise ValueError(f"targets needs named parameters, which {belief.estimator!r} lacks.")
    return partial(belief.given_targets, targets=targets)
