"""Representative sampling: measure the rows that say most about any smooth response."""

from typing import Any

import numpy as np

from skactive.inputs import Floats, Rows, n_rows
from skactive.models.beliefs import Belief, RegressionBelief
from skactive.models.beliefs.embedding import reference_sample
from skactive.models.gp.kernel import squared_distances
from skactive.models.posterior import Posterior
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch
from skactive.strategies.lookahead import VarianceReduction

_MOST_TARGETS = 800
_SHORTLIST_ROWS = 1500
_MOST_LABELLED = 1000
_NOISE = 0.1


class Representative(Strategy):
    """Lower the variance of a fixed, rough Gaussian process over the pool.

    This is the default for linear regressors. Their own variance is lowest with labels at the
    edges of the pool, which is right only if the response really is linear.
    """

    tasks = ("regression",)

    def scores(self, belief: Belief, candidates: Rows, request: Request) -> Scores:
        rough = _RoughBelief(belief, candidates)
        return VarianceReduction(_MOST_TARGETS).scores(rough, candidates, request)

    def screen(self, belief: Belief, candidates: Rows, request: Request) -> Scores:
        return request.rng.random(n_rows(candidates))

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return max(_SHORTLIST_ROWS, 2 * n)

    def start_batch(self, belief: Any, candidates: Rows, scores: Scores, request: Request) -> Batch:
        rough = _RoughBelief(belief, candidates)
        return VarianceReduction(_MOST_TARGETS).start_batch(rough, candidates, scores, request)


class _RoughBelief(RegressionBelief):
    """An exponential kernel as wide as the pool, conditioned on where the labels are."""

    def __init__(self, belief: Belief, pool: Rows) -> None:
        super().__init__(None, belief.X, belief.y, belief.seed, "gp")
        self.embed = belief.embedder(pool)
        self.width = float(np.sqrt(self.embed(reference_sample(pool)).var(axis=0).sum())) or 1.0
        self.labelled = self._prior(reference_sample(belief.X, _MOST_LABELLED))

    def _model_posterior(self, features: Rows) -> Posterior:
        return self._prior(features).given(self.labelled)

    def _prior(self, X: Rows) -> Posterior:
        points = self.embed(X) / self.width
        ones = np.ones(len(points))
        return Posterior(0 * ones, ones, _NOISE, kernel=_exponential, inputs=points)


def _exponential(left: Floats, right: Floats) -> Floats:
    return np.exp(-np.sqrt(squared_distances(left, right)))
