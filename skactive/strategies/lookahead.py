"""Strategies that ask what the model would predict after one more label."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from scipy.special import entr

from skactive.inputs import Floats, Ints, Rows, check_choice, check_count
from skactive.inputs.rows import map_chunks, n_rows, take_rows
from skactive.models.beliefs import Belief, ClassBelief, ModelBelief, RegressionBelief
from skactive.models.beliefs.base import REFIT_CANDIDATES, Fantasies
from skactive.models.beliefs.linear import LinearBelief
from skactive.models.beliefs.logistic import LogisticBelief
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch, sample_positions
from skactive.strategies.uncertainty import plain_uncertainty
from skactive.strategies.variance import VarianceBatch, variance_reduction


class _Lookahead(Strategy[ModelBelief]):
    """Scores a shortlist by its fantasies, and ranks the other rows below it by uncertainty."""

    def __init__(self, n_targets: int = 2000, n_candidates: int | None = None) -> None:
        self.n_targets = n_targets
        self.n_candidates = n_candidates

    def scores(self, belief: ModelBelief, X: Rows, request: Request) -> Scores:
        size = n_rows(X)
        targets = self._targets(size, request)
        target_rows = take_rows(X, targets)
        if isinstance(belief, RegressionBelief) and self._is_variance(belief):
            return variance_reduction(belief, X, target_rows)
        if (exact := self._closed_form(belief, X, target_rows)) is not None:
            return exact
        shortlist, scores = self._shortlist(belief, X, request)
        now, values, done = belief.predict(target_rows).T, [], 0
        for fantasies in belief.outcomes(take_rows(X, shortlist), target_rows, request.n_jobs):
            part = shortlist[done : done + len(fantasies.chances)]
            values.append(self._value(belief, fantasies, now, part[:, None] != targets))
            done += len(part)
        looked = np.concatenate(values)
        step = 0.01 * (np.ptp(looked) or 1.0)
        scores = looked.min() - step * (2 - scores / (scores.max() or 1.0))
        scores[shortlist] = looked
        return np.asarray(scores)

    def screen(self, belief: ModelBelief, X: Rows, request: Request) -> Scores | None:
        is_variance = isinstance(belief, RegressionBelief) and self._is_variance(belief)
        return request.rng.random(n_rows(X)) if is_variance else None

    def start_batch(self, belief: ModelBelief, X: Rows, scores: Scores, request: Request) -> Batch:
        if not (isinstance(belief, RegressionBelief) and self._is_variance(belief)):
            return super().start_batch(belief, X, scores - scores.min(), request)
        posterior = belief.given(request.pending).posterior(X)
        return VarianceBatch(posterior, self._targets(len(scores), request))

    def _is_variance(self, belief: RegressionBelief) -> bool:
        """Whether the score is the fall in a Gaussian posterior's variance."""
        return belief.is_gaussian

    def _closed_form(self, belief: ModelBelief, X: Rows, targets: Rows) -> Scores | None:
        return None

    def _value(self, belief: Belief, fantasies: Fantasies, now: Floats, is_other: Any) -> Floats:
        """Score some candidates; by default, by the variance of the predictions over labels."""
        chances, predictions = fantasies
        expected = np.einsum("cl,clkt->ckt", chances, predictions)
        spread = np.mean(np.sum((predictions - expected[:, None]) ** 2, axis=2), axis=2)
        return np.sum(chances * spread, axis=1)

    def _targets(self, size: int, request: Request) -> Ints:
        return sample_positions(size, check_count(self.n_targets, "n_targets"), request.rng)

    def _shortlist(self, belief: Belief, X: Rows, request: Request) -> tuple[Ints, Scores]:
        """The positions to look ahead from, and every candidate's uncertainty."""
        size, most = n_rows(X), belief.lookahead_size
        if self.n_candidates is not None:
            most = check_count(self.n_candidates, "n_candidates")
        if size <= most:
            return np.arange(size), np.zeros(size)
        doubt = plain_uncertainty(belief.task).scores(belief, X, request)
        # A short list would otherwise be spent on one spot.
        wish = replace(request, n=most, diverse=most <= 4 * REFIT_CANDIDATES, replicates=False)
        return _Given(doubt).select(belief, X, wish), doubt


class _Given(Strategy[Belief]):
    """Selects by scores that are already known."""

    def __init__(self, known: Scores) -> None:
        self.known = known

    def scores(self, belief: Belief, X: Rows, request: Request) -> Scores:
        return self.known


class VarianceReduction(_Lookahead, name="variance_reduction"):
    """Prefer rows that most lower the mean variance over the pool (MacKay, 1992).

    The score has a closed form for every regressor and for logistic regression. For other
    classifiers it is the variance of the next probabilities over the labels that may come.

    Parameters
    ----------
    n_targets : int, default=2000
        The mean is taken over a random sample of this many rows of a larger pool.
    n_candidates : int, optional
        As in :class:`ExpectedErrorReduction`.
    """

    needs_posterior_only = True

    def _is_variance(self, belief: RegressionBelief) -> bool:
        return True

    def _closed_form(self, belief: ModelBelief, X: Rows, targets: Rows) -> Scores | None:
        if not isinstance(belief, LogisticBelief):
            return None
        return belief.variance_reduction(X, targets)


class ExpectedErrorReduction(_Lookahead, name="expected_error_reduction"):
    """Prefer rows that leave the least expected loss on the rest of the pool (Roy and McCallum).

    The whole estimator is refitted, in parallel, for each likely label of each shortlisted row.
    Plain logistic regression gets the same result without refits. For ridge and Gaussian process
    regression the score equals :class:`VarianceReduction`.

    Parameters
    ----------
    loss : {"zero_one", "log"}, default="zero_one"
        For classification; regression uses the squared loss.
    n_targets : int, default=2000
        The mean is taken over a random sample of this many rows of a larger pool.
    n_candidates : int, optional
        The length of the shortlist of uncertain rows; the others rank below it. By default 30
        where the model is refitted, and from 100 to 4,096, by classes and labels, where not.

    References
    ----------
    Roy, N. and McCallum, A. (2001). Toward optimal active learning through sampling estimation of
    error reduction. ICML.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skactive import ActiveLearner, ExpectedErrorReduction
    >>> learner = ActiveLearner(LogisticRegression(), ExpectedErrorReduction(loss="log"))
    >>> learner.fit([[-2], [2], [0], [0.1], [0.2], [9]], [0, 1] + [None] * 4).query().shape
    (1,)
    """

    def __init__(
        self, loss: str = "zero_one", n_targets: int = 2000, n_candidates: int | None = None
    ) -> None:
        super().__init__(n_targets, n_candidates)
        self.loss = loss

    def _value(self, belief: Belief, fantasies: Fantasies, now: Floats, is_other: Any) -> Floats:
        if belief.task == "regression":
            return super()._value(belief, fantasies, now, is_other)
        risk = partial(self._risk, cast(ClassBelief, belief))
        after = np.einsum("cl,clt->ct", fantasies.chances, risk(fantasies.predictions))
        rest = np.sum(after * is_other, axis=1) / np.maximum(is_other.sum(axis=1), 1)
        return risk(now).mean() - rest

    def _risk(self, belief: ClassBelief, proba: Floats) -> Floats:
        proba = belief.by_question(proba.swapaxes(-1, -2))
        """The expected loss at each target; classes lie along the last axis but one."""
        if check_choice(self.loss, "loss", ("zero_one", "log")) == "log":
            return entr(proba).sum(axis=-1).mean(axis=-1)
        return 1.0 - proba.max(axis=-1).mean(axis=-1)


class ExpectedModelChange(_Lookahead, name="expected_model_change"):
    """Prefer rows whose label is expected to change the model most.

    For a linear model the score is the expected length of the loss's gradient. Any other has no
    fixed weights, so the score is the expected root mean square change of its predictions over
    the pool.

    Parameters
    ----------
    n_targets : int, default=2000
        The most rows over which the change is averaged.
    n_candidates : int, optional
        Both as in :class:`ExpectedErrorReduction`.
    """

    def _is_variance(self, belief: RegressionBelief) -> bool:
        return False

    def _closed_form(self, belief: ModelBelief, X: Rows, targets: Rows) -> Scores | None:
        if isinstance(belief, ClassBelief | LinearBelief) and belief.is_linear:
            return map_chunks(belief.gradient_length, X, belief.chunk_size)
        if isinstance(belief, RegressionBelief) and belief.is_gaussian:
            return np.sqrt(2 / np.pi * variance_reduction(belief, X, targets))
        return None

    def _value(self, belief: Belief, fantasies: Fantasies, now: Floats, is_other: Any) -> Floats:
        change = np.sqrt(np.mean(np.sum((fantasies.predictions - now) ** 2, axis=2), axis=2))
        return np.sum(fantasies.chances * change, axis=1)
