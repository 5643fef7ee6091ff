"""Uncertainty sampling: measure where the model is least sure."""

from typing import Any

import numpy as np
from scipy.special import entr

from skactive.inputs import Floats, Rows
from skactive.models.beliefs import ClassBelief, RegressionBelief
from skactive.strategies.base import Request, Scores, ScoreStrategy
from skactive.strategies.batch import Batch, ConditionedBatch


class LeastConfident(ScoreStrategy[ClassBelief], name="least_confident"):
    """Prefer rows whose likeliest class is least likely."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, X: Rows) -> Scores:
        return 1.0 - belief.by_question(belief.proba(X)).max(axis=2).mean(axis=1)


class Margin(ScoreStrategy[ClassBelief], name="margin"):
    """Prefer rows whose two likeliest classes are closest (Scheffer et al., 2001)."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, X: Rows) -> Scores:
        return closeness(belief.by_question(belief.proba(X))).mean(axis=1)


class Entropy(ScoreStrategy[ClassBelief], name="entropy"):
    """Prefer rows whose class probabilities have the most entropy, in nats."""

    tasks = ("classification",)

    def utility(self, belief: ClassBelief, X: Rows) -> Scores:
        return entr(belief.by_question(belief.proba(X))).sum(axis=2).mean(axis=1)


class MaxStd(ScoreStrategy[RegressionBelief], name="max_std"):
    """Prefer rows whose noise-free response has the largest standard deviation."""

    tasks = ("regression",)
    needs_posterior_only = True

    def utility(self, belief: RegressionBelief, X: Rows) -> Scores:
        return belief.std(X)

    def start_batch(
        self, belief: RegressionBelief, X: Rows, scores: Scores, request: Request
    ) -> Batch:
        return ConditionedBatch(belief.given(request.pending).posterior(X), lambda p: p.std)


def closeness(proba: Floats) -> Scores:
    """One less the gap between the two likeliest classes of each row."""
    top_two = proba if proba.shape[-1] == 2 else np.partition(proba, -2, axis=-1)[..., -2:]
    return 1.0 - np.abs(top_two[..., 1] - top_two[..., 0])


def plain_uncertainty(task: str | None) -> ScoreStrategy[Any]:
    """The simplest measure of doubt about a row."""
    return Margin() if task == "classification" else MaxStd()
