"""Query by committee: measure where plausible models disagree."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from scipy.special import entr

from skactive.inputs import Records, Rows, n_rows, seeded_clone
from skactive.inputs.records import WEIGHT
from skactive.models.beliefs import ClassBelief, RegressionBelief, fit_estimator
from skactive.models.beliefs.committee import as_estimator
from skactive.models.beliefs.factory import ModelBelief, make_belief
from skactive.strategies.base import Request, Scores, ScoreStrategy
from skactive.strategies.batch import Batch, ConditionedBatch


class _QueryByCommittee(ScoreStrategy[ModelBelief]):
    def __init__(self, committee: Sequence[Any] | None = None) -> None:
        self.committee = committee

    def scores(self, belief: ModelBelief, X: Rows, request: Request) -> Scores:
        if self.committee is None:
            return super().scores(belief, X, request)
        weights = {} if belief.weight is None else {WEIGHT: belief.weight}
        records = replace(Records.of(belief.X, belief.y), columns=weights)
        ensemble = fit_estimator(seeded_clone(as_estimator(self.committee), belief.seed), records)
        theirs = cast(ModelBelief, make_belief(ensemble, records, belief.seed))
        return super().scores(theirs, X, request)


class VoteEntropy(_QueryByCommittee, name="vote_entropy"):
    """Prefer rows on which the members' votes have the most entropy (Engelson and Dagan).

    For regression the score is the variance of the members' predictions.

    Parameters
    ----------
    committee : list of estimators, optional
        They are fitted on the labelled rows. By default the members are those of a forest, a
        bagging or a voting ensemble, or else ten bootstrap refits of the model.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skactive import ActiveLearner, VoteEntropy
    >>> strategy = VoteEntropy([GaussianNB(), KNeighborsClassifier(1)])
    >>> learner = ActiveLearner(GaussianNB(), strategy).fit([[0], [4], [6], [7]], [0, 0, 1, 1])
    >>> learner.utility([[1], [6.5], [30]]).round(2)
    array([0.  , 0.  , 0.69])
    """

    def utility(self, belief: ModelBelief, X: Rows) -> Scores:
        if isinstance(belief, RegressionBelief):
            return belief.disagreement(X)
        votes = belief.by_question(np.zeros((n_rows(X), len(belief.classes))))
        for weight, proba in zip(belief.committee.weights, belief.each_proba(X), strict=True):
            votes[*np.indices(votes.shape[:2]), belief.by_question(proba).argmax(axis=2)] += weight
        return entr(votes / votes.sum(axis=2, keepdims=True)).sum(axis=2).mean(axis=1)


class KLDisagreement(_QueryByCommittee, name="kl_disagreement"):
    """Prefer rows where members stray furthest from their consensus (McCallum and Nigam).

    The score is the mean Kullback-Leibler divergence; for regression, the members' variance.

    Parameters
    ----------
    committee : list of estimators, optional
        As in :class:`VoteEntropy`.
    """

    def utility(self, belief: ModelBelief, X: Rows) -> Scores:
        if isinstance(belief, RegressionBelief):
            return belief.disagreement(X)
        return _mutual_information(belief, X)


class BALD(ScoreStrategy[ModelBelief], name="bald"):
    """Prefer rows whose label says most about the model, in nats (Houlsby et al., 2011).

    For classification this equals the mean divergence of the members from their consensus.
    """

    def utility(self, belief: ModelBelief, X: Rows) -> Scores:
        if isinstance(belief, RegressionBelief):
            return belief.posterior(X).information
        return _mutual_information(belief, X)

    def start_batch(self, belief: ModelBelief, X: Rows, scores: Scores, request: Request) -> Batch:
        if not isinstance(belief, RegressionBelief):
            return super().start_batch(belief, X, scores, request)
        posterior = belief.given(request.pending).posterior(X)
        return ConditionedBatch(posterior, lambda p: p.information)


def _mutual_information(belief: ClassBelief, X: Rows) -> Scores:
    """The entropy of the consensus less the mean entropy of the members."""
    consensus, entropy = np.zeros((2, n_rows(X), len(belief.classes)))
    for weight, proba in zip(belief.committee.weights, belief.each_proba(X), strict=True):
        consensus += weight * proba
        entropy += weight * entr(proba)
    return np.maximum(np.sum(entr(consensus) - entropy, axis=1), 0.0)
