"""Variance reduction: measure where it most lowers the uncertainty everywhere else."""

import numpy as np

from skactive.inputs import Floats, Rows, map_chunks, n_rows, take_rows
from skactive.models.beliefs import RegressionBelief
from skactive.models.posterior import Posterior
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch, ConditionedBatch


class VarianceReduction(Strategy):
    """Prefer rows that most lower the mean variance over the pool (MacKay, 1992).

    Parameters
    ----------
    n_targets : int, default=2000
        The mean is taken over a random sample of this many rows of a larger pool.
    """

    tasks = ("regression",)

    def __init__(self, n_targets: int = 2000) -> None:
        self.n_targets = n_targets

    def scores(self, belief: RegressionBelief, candidates: Rows, request: Request) -> Scores:
        chosen = request.rng.permutation(n_rows(candidates))[: self.n_targets]
        targets = belief.posterior(take_rows(candidates, chosen))
        return map_chunks(
            lambda rows: _reduction(belief.posterior(rows), targets), candidates, 2048
        )

    def start_batch(
        self, belief: RegressionBelief, candidates: Rows, scores: Scores, request: Request
    ) -> Batch:
        if request.pending is not None:
            belief = belief.given(request.pending)
        chosen = request.rng.permutation(n_rows(candidates))[: self.n_targets]
        return ConditionedBatch(
            belief.posterior(candidates), lambda p: _reduction(p, p.take(chosen))
        )


def _reduction(candidates: Posterior, targets: Posterior) -> Floats:
    shared = np.mean(candidates.covariance(targets) ** 2, axis=1)
    return np.asarray(shared / (candidates.variance + candidates.noise + np.finfo(float).tiny))
