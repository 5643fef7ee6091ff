"""Expected predictive information gain: measure what says most about the other rows' labels."""

import numpy as np
from scipy.special import entr

from skactive.inputs import Floats, Rows, check_count, map_chunks, n_rows, take_rows
from skactive.models.beliefs import ClassBelief, ModelBelief, RegressionBelief
from skactive.models.beliefs.classification import likeliest
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch, sample_positions

_MOST_CLASSES = 8


class EPIG(Strategy[ModelBelief], name="epig"):
    """Prefer rows whose label says most about the pool's labels.

    Unlike :class:`BALD` it passes over outliers, which say much about the model and little about
    the rows that it will meet. Beyond eight classes, each row keeps its seven likeliest and pools
    the others.

    Parameters
    ----------
    n_targets : int, default=200
        The mean is taken over a random sample of this many rows of a larger pool.

    References
    ----------
    Bickford Smith, F. et al. (2023). Prediction-oriented Bayesian active learning. AISTATS.
    """

    screens_at_random = True

    def __init__(self, n_targets: int = 200) -> None:
        self.n_targets = n_targets

    def scores(self, belief: ModelBelief, X: Rows, request: Request) -> Scores:
        most = check_count(self.n_targets, "n_targets")
        targets = take_rows(X, sample_positions(n_rows(X), most, request.rng))
        if isinstance(belief, RegressionBelief):
            return _regression_gain(belief, X, targets)
        theirs, weights = _member_proba(belief, targets), belief.committee.weights
        size = 1 + 2**18 // theirs[0].size // theirs.shape[2]

        def gain(rows: Rows) -> Floats:
            ours = np.moveaxis(_member_proba(belief, rows), 0, 2)
            return map_chunks(lambda part: _shared_information(part, theirs, weights), ours, size)

        return map_chunks(gain, X, min(4096, belief.chunk_size))

    def start_batch(self, belief: ModelBelief, X: Rows, scores: Scores, request: Request) -> Batch:
        scores = self.scores(belief, X, request)
        return super().start_batch(belief, X, scores, request)


def _member_proba(belief: ClassBelief, rows: Rows) -> Floats:
    """Of shape (members, rows, classes), with unlikely classes pooled if there are many."""
    if len(belief.classes) <= _MOST_CLASSES:
        return np.array(list(belief.each_proba(rows)))
    codes, _ = likeliest(belief.proba(rows), _MOST_CLASSES - 1)
    kept = np.array([np.take_along_axis(p, codes, axis=1) for p in belief.each_proba(rows)])
    return np.concatenate([kept, np.maximum(1 - kept.sum(axis=2, keepdims=True), 0.0)], axis=2)


def _shared_information(ours: Floats, theirs: Floats, weights: Floats) -> Floats:
    """Mean mutual information; ``ours`` has the shape (rows, classes, members)."""
    n_members, n_targets, _ = theirs.shape
    theirs = theirs.reshape(n_members, -1)
    joint = ours.reshape(-1, n_members) * weights @ theirs
    joint_entropy = -np.sum((joint * np.log(joint + 1e-300)).reshape(len(ours), -1), axis=1)
    apart = entr(ours @ weights).sum(axis=1) + entr(weights @ theirs).sum() / n_targets
    return np.maximum(apart - joint_entropy / n_targets, 0.0)


def _regression_gain(belief: RegressionBelief, X: Rows, targets: Rows) -> Floats:
    theirs = belief.posterior(targets)

    def gain(rows: Rows) -> Floats:
        ours = belief.posterior(rows)
        totals = np.outer(ours.variance + ours.noise, theirs.variance + theirs.noise)
        correlation = ours.covariance(theirs) ** 2 / (totals + np.finfo(float).tiny)
        return -0.5 * np.log1p(-np.minimum(correlation, 1 - 1e-9)).mean(axis=1)

    return map_chunks(gain, X, min(belief.chunk_size, 1 + 2**21 // len(theirs)))
