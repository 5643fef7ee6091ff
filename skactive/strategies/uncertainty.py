"""Uncertainty sampling: measure where the model is least sure."""

import numpy as np
from scipy.special import entr

from skactive.inputs import Rows
from skactive.models.beliefs import ClassBelief, RegressionBelief
from skactive.strategies.base import Request, Scores, ScoreStrategy
from skactive.strategies.batch import Batch, ConditionedBatch


class LeastConfident(ScoreStrategy):
    """Prefer rows whose likeliest class is least likely (Lewis and Gale, 1994)."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, candidates: Rows) -> Scores:
        return np.asarray(1.0 - belief.proba(candidates).max(axis=1))


class Margin(ScoreStrategy):
    """Prefer rows whose two likeliest classes are closest (Scheffer et al., 2001)."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, candidates: Rows) -> Scores:
        top_two = np.partition(belief.proba(candidates), -2, axis=1)[:, -2:]
        return 1.0 - (top_two[:, 1] - top_two[:, 0])


class Entropy(ScoreStrategy):
    """Prefer rows whose class probabilities have the most entropy, in nats."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, candidates: Rows) -> Scores:
        return np.asarray(entr(belief.proba(candidates)).sum(axis=1))


class MaxStd(ScoreStrategy):
    """Prefer rows whose noise-free response has the largest standard deviation."""

    tasks = ("regression",)

    def utility(self, belief: RegressionBelief, candidates: Rows) -> Scores:
        return belief.std(candidates)

    def start_batch(
        self, belief: RegressionBelief, candidates: Rows, scores: Scores, request: Request
    ) -> Batch:
        if request.pending is not None:
            belief = belief.given(request.pending)
        return ConditionedBatch(belief.posterior(candidates), lambda posterior: posterior.std)
