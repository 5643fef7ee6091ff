"""Uncertainty sampling: measure where the model is least sure."""

from typing import Any

import numpy as np
from scipy.special import entr

from skactive.inputs import Floats, Rows
from skactive.models.beliefs import ClassBelief, RegressionBelief
from skactive.strategies.base import Request, Scores, ScoreStrategy
from skactive.strategies.batch import Batch, ConditionedBatch
from skactive.strategies.names import register


@register("least_confident")
class LeastConfident(ScoreStrategy[ClassBelief]):
    """Prefer rows whose likeliest class is least likely."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, candidates: Rows) -> Scores:
        return 1.0 - belief.proba(candidates).max(axis=1)


@register("margin")
class Margin(ScoreStrategy[ClassBelief]):
    """Prefer rows whose two likeliest classes are closest (Scheffer et al., 2001)."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, candidates: Rows) -> Scores:
        return closeness(belief.proba(candidates))


@register("entropy")
class Entropy(ScoreStrategy[ClassBelief]):
    """Prefer rows whose class probabilities have the most entropy, in nats."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, candidates: Rows) -> Scores:
        return entr(belief.proba(candidates)).sum(axis=1)


@register("max_std")
class MaxStd(ScoreStrategy[RegressionBelief]):
    """Prefer rows whose noise-free response has the largest standard deviation."""

    tasks = ("regression",)
    needs_posterior_only = True

    def utility(self, belief: RegressionBelief, candidates: Rows) -> Scores:
        return belief.std(candidates)

    def start_batch(
        self, belief: RegressionBelief, candidates: Rows, scores: Scores, request: Request
    ) -> Batch:
        return ConditionedBatch(
            belief.given(request.pending).posterior(candidates), lambda p: p.std
        )


def closeness(proba: Floats) -> Scores:
    """One less the gap between the two likeliest classes of each row."""
    top_two = proba if proba.shape[1] == 2 else np.partition(proba, -2, axis=1)[:, -2:]
    return 1.0 - np.abs(top_two[:, 1] - top_two[:, 0])


def plain_uncertainty(task: str | None) -> ScoreStrategy[Any]:
    """The simplest measure of doubt about a row."""
    return Margin() if task == "classification" else MaxStd()
