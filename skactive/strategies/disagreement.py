"""Query by committee: measure where plausible models disagree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import entr

from skactive.inputs import Floats, Rows, seeded_clone
from skactive.models.beliefs import Belief, ClassBelief, RegressionBelief, make_belief
from skactive.models.beliefs.committee import voting_ensemble
from skactive.models.posterior import Posterior
from skactive.strategies.base import Request, Scores, ScoreStrategy
from skactive.strategies.batch import Batch, ConditionedBatch
from skactive.strategies.uncertainty import posterior_given_pending


class _QueryByCommittee(ScoreStrategy):
    def __init__(self, committee: Sequence[Any] | None = None) -> None:
        self.committee = committee

    def scores(self, belief: Belief, candidates: Rows, request: Request) -> Scores:
        if self.committee is not None:
            ensemble = seeded_clone(voting_ensemble(self.committee), belief.seed)
            ensemble.set_params(n_jobs=request.n_jobs).fit(belief.X, belief.y)
            belief = make_belief(ensemble, belief.X, belief.y, belief.seed)
        return super().scores(belief, candidates, request)


class VoteEntropy(_QueryByCommittee):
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

    def utility(self, belief: ClassBelief | RegressionBelief, candidates: Rows) -> Scores:
        if isinstance(belief, RegressionBelief):
            return belief.disagreement(candidates)
        choices = np.array([proba.argmax(axis=1) for proba in belief.each_proba(candidates)])
        votes = np.zeros((choices.shape[1], len(belief.classes)))
        for choice in choices:
            votes[np.arange(len(votes)), choice] += 1
        return entr(votes / len(choices)).sum(axis=1)


class KLDisagreement(_QueryByCommittee):
    """Prefer rows where members stray furthest from their consensus (McCallum and Nigam).

    The score is the mean Kullback-Leibler divergence; for regression, the members' variance.

    Parameters
    ----------
    committee : list of estimators, optional
        As in :class:`VoteEntropy`.
    """

    def utility(self, belief: ClassBelief | RegressionBelief, candidates: Rows) -> Scores:
        if isinstance(belief, RegressionBelief):
            return belief.disagreement(candidates)
        return _mutual_information(belief, candidates)


class BALD(ScoreStrategy):
    """Prefer rows whose label says most about the model, in nats (Houlsby et al., 2011).

    For classification this equals the mean divergence of the members from their consensus.
    """

    def utility(self, belief: ClassBelief | RegressionBelief, candidates: Rows) -> Scores:
        if isinstance(belief, RegressionBelief):
            return _gaussian_information(belief.posterior(candidates))
        return _mutual_information(belief, candidates)

    def start_batch(self, belief: Any, candidates: Rows, scores: Scores, request: Request) -> Batch:
        if not isinstance(belief, RegressionBelief):
            return super().start_batch(belief, candidates, scores, request)
        posterior = posterior_given_pending(belief, candidates, request)
        return ConditionedBatch(posterior, _gaussian_information)


def _mutual_information(belief: ClassBelief, candidates: Rows) -> Scores:
    """The entropy of the consensus less the mean entropy of the members."""
    members = belief.each_proba(candidates)
    total = next(members)
    entropy = entr(total)
    for proba in members:
        total += proba
        entropy += entr(proba)
    size = len(belief.committee.members)
    return np.maximum(np.sum(entr(total / size) - entropy / size, axis=1), 0.0)


def _gaussian_information(posterior: Posterior) -> Floats:
    noise = np.maximum(posterior.noise, 1e-150)
    return 0.5 * np.log1p(posterior.variance / noise)
