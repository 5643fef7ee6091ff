"""Pick the runs that tell rival models apart."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import logsumexp

from skactive.inputs import Floats, Rows, concat_rows, n_rows
from skactive.models.beliefs import RegressionBelief
from skactive.models.beliefs.parametric import RivalsBelief
from skactive.models.posterior import Posterior, from_loadings
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch


class ModelDiscrimination(Strategy[RegressionBelief]):
    """Prefer the runs that most lower the chance of taking the wrong model for the true one.

    This is the default for :class:`RivalModels`. The score is the fall in the logarithm of the
    Bhattacharyya bound on that chance, with each model's predictions taken as jointly normal. A
    batch thus spreads until no change of its parameters lets one model mimic another.

    References
    ----------
    Box, G. and Hill, W. (1967). Discrimination among mechanistic models. Technometrics 9.
    """

    tasks = ("regression",)
    spreads = False

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        return self.start_batch(belief, X, np.empty(0), replace(request, pending=None)).gains()

    def start_batch(
        self, belief: RegressionBelief, X: Rows, scores: Scores, request: Request
    ) -> Batch:
        if not isinstance(belief, RivalsBelief):
            raise ValueError(f"ModelDiscrimination needs RivalModels, not {belief.estimator!r}.")
        rows = X if request.pending is None else concat_rows([X, request.pending])
        batch = _PairsBatch(*belief.rivals(rows), n_rows(X))
        for position in range(n_rows(X), n_rows(rows)):
            batch.add(position)
        return batch


class _PairsBatch(Batch):
    """The Bhattacharyya distance of each pair of models, summed over picks by the chain rule."""

    def __init__(self, weights: Floats, models: list[list[Posterior]], size: int) -> None:
        self.size, pairs = size, list(combinations(range(len(models)), 2))
        logs = np.log(np.maximum(weights, 1e-300))
        self.log_bounds = np.array([(logs[i] + logs[j]) / 2 for i, j in pairs])
        # For each pair and output: the two models' beliefs, and that about their difference
        self.beliefs = [
            [(a, b, _difference(a, b)) for a, b in zip(models[i], models[j], strict=True)]
            for i, j in pairs
        ]

    def gains(self) -> Floats:
        after = logsumexp(self.log_bounds[:, None] - self._distances(), axis=0)
        return (logsumexp(self.log_bounds) - after)[: self.size]

    def add(self, position: int) -> None:
        self.log_bounds = self.log_bounds - self._distances()[:, position]

        def given(each: Posterior) -> Posterior:
            return each.given(each.take([position]), np.zeros(1))

        self.beliefs = [
            [(given(a), given(b), given(gap)) for a, b, gap in pair] for pair in self.beliefs
        ]

    def _distances(self) -> Floats:
        def distance(*beliefs: Posterior) -> Floats:
            first, second, mean = (each.variance + each.noise + 1e-300 for each in beliefs)
            return (
                beliefs[2].mean ** 2 / (8 * mean)
                + (2 * np.log(mean) - np.log(first) - np.log(second)) / 4
            )

        return np.array([sum(distance(*output) for output in pair) for pair in self.beliefs])


def _difference(first: Any, second: Any) -> Posterior:
    """The gap between two means, with the average of the two covariances."""
    loadings = np.hstack([first.loadings, second.loadings]) / np.sqrt(2)
    return from_loadings(first.mean - second.mean, loadings, (first.noise + second.noise) / 2)
