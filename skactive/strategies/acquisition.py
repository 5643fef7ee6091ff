"""Strategies that seek an optimum by scoring each row's predicted mean and spread.

The result to beat is the best posterior mean among the measured and pending rows, not the best
measurement, which noise flatters. Rows are ranked by logarithms, which do not underflow.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import erfcx, log_ndtr

from skactive.inputs import Floats, Ints, Objective, Rows, map_chunks, n_rows, row_keys, take_rows
from skactive.models.beliefs import RegressionBelief
from skactive.models.posterior import Posterior
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch, best_first, fill_batch

_LEAST_SPREAD = 1e-7  # of the spread of the results
_FAR_BEHIND = 1.0
# A row nearly duplicates pending ones, and goes last, if they leave this share of its variance.
_DUPLICATE_VARIANCE = 0.05
_DUPLICATE_CHARGE = 100.0
_HOPELESS = -50.0  # a log gain, relative to the spread of the results
_SHORTLIST_ROWS = 4096


@dataclass(frozen=True)
class Incumbent:
    """The result to beat, signed so that higher is better, and what else an acquisition needs."""

    objective: Objective
    best: float
    spread: float
    pending: Posterior | None

    @classmethod
    def of(cls, belief: RegressionBelief, objective: Objective, rows: Rows | None = None) -> Self:
        """Find the best mean among the measured rows and the pending ``rows``."""
        if belief.y.ndim > 1:
            raise ValueError(f"An optimum needs one result per run; got {belief.y.shape[1]}.")
        means, pending = belief.mean(belief.X) if len(belief.y) else np.empty(0), None
        if rows is not None:
            # Kriging believer, without noise, which keeps a batch from piling up on one spot.
            pending = replace(belief.posterior(rows), noise=0.0)
            means = np.concatenate([means, pending.mean])
        spread = _spread(belief.y)
        # With nothing to beat, any result is a gain, and the best mean gains most.
        best = objective.signed(means).max() if len(means) else -_FAR_BEHIND * spread
        return cls(objective, float(best), spread, pending)

    @property
    def resolution(self) -> float:
        """The smallest difference that counts."""
        return _LEAST_SPREAD * self.spread

    def given_pending(self, posterior: Posterior) -> Posterior:
        """The belief about some rows once the pending ones are known."""
        return posterior if self.pending is None else posterior.given(self.pending)

    def improvement_and_std(self, posterior: Posterior) -> tuple[Floats, Floats]:
        """How far each mean is ahead of the result to beat, and a spread that is never zero."""
        std = np.sqrt(posterior.variance + self.resolution**2)
        return self.objective.signed(posterior.mean) - self.best, std


class Acquisition(Strategy[RegressionBelief]):
    """A strategy whose gain follows from a row's predicted improvement and its spread."""

    tasks = ("regression",)
    needs_direction = True
    needs_posterior_only = True
    pointwise = True

    def log_gain(self, posterior: Posterior, incumbent: Incumbent) -> Floats:
        """The logarithm of what a row is worth.

        Parameters
        ----------
        posterior : Posterior
            Of n rows, given the pending ones.
        incumbent : Incumbent
            The best result so far; ``incumbent.improvement_and_std(posterior)`` is signed by the
            goal.

        Returns
        -------
        ndarray of shape (n,)
            Higher is better.
        """
        raise NotImplementedError

    def log_scorer(self, belief: RegressionBelief, request: Request) -> Callable[[Rows], Floats]:
        incumbent = Incumbent.of(belief, request.objective, request.pending)

        def score(rows: Rows) -> Floats:
            alone = belief.posterior(rows)
            return _merit(self, incumbent.given_pending(alone), alone.variance, incumbent)

        return lambda rows: map_chunks(score, rows, belief.chunk_size)

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        incumbent = Incumbent.of(belief, request.objective)

        def gain(rows: Rows) -> Floats:
            return np.exp(self.log_gain(belief.posterior(rows), incumbent))

        return map_chunks(gain, X, belief.chunk_size)

    def select(self, belief: RegressionBelief, X: Rows, request: Request) -> Ints:
        log_cost = np.zeros(n_rows(X)) if request.cost is None else np.log(request.cost)
        merit = self.log_scorer(belief, request)(X) - log_cost
        if request.n == 1 or not request.diverse:
            return best_first(merit, request.n)
        shortlist = best_first(merit, max(_SHORTLIST_ROWS, 4 * request.n))
        rows = take_rows(X, shortlist)
        incumbent = Incumbent.of(belief, request.objective, request.pending)
        batch = _BelieverBatch(self, incumbent, belief.posterior(rows), log_cost[shortlist])
        keys = None if request.replicates else row_keys(rows)
        return shortlist[fill_batch(batch, request.n, keys, None)]


def _merit(
    rule: Acquisition, posterior: Posterior, variance_alone: Floats, incumbent: Incumbent
) -> Floats:
    """The log gain, less a charge on rows that pending ones have made all but known."""
    is_duplicate = posterior.variance < _DUPLICATE_VARIANCE * variance_alone
    log_gain = rule.log_gain(posterior, incumbent)
    # A confident model gives log gains near minus a million, which would swamp any charge.
    clipped = np.maximum(log_gain, _HOPELESS + np.log(incumbent.spread))
    return clipped - np.log1p(clipped - log_gain) - _DUPLICATE_CHARGE * is_duplicate


class _BelieverBatch(Batch):
    """Takes each pick to come out as predicted, which may also raise the result to beat."""

    def __init__(
        self, rule: Acquisition, incumbent: Incumbent, alone: Posterior, log_cost: Floats
    ) -> None:
        self.rule, self.incumbent, self.log_cost = rule, incumbent, log_cost
        self.alone, self.posterior = alone, incumbent.given_pending(alone)

    def gains(self) -> Floats:
        merit = _merit(self.rule, self.posterior, self.alone.variance, self.incumbent)
        return merit - self.log_cost

    def add(self, position: int) -> None:
        believed = self.incumbent.objective.signed(self.posterior.mean[position])
        self.incumbent = replace(self.incumbent, best=max(self.incumbent.best, believed))
        self.posterior = self.posterior.given(replace(self.posterior.take([position]), noise=0.0))


class ExpectedImprovement(Acquisition, name="expected_improvement"):
    """Prefer rows that are expected to beat the best so far by the most.

    Parameters
    ----------
    augmented : bool, default=False
        Whether to discount uncertainty that one more noisy measurement could not resolve.
        The designer's ``strategy="auto"`` does.

    References
    ----------
    Jones, D., Schonlau, M. and Welch, W. (1998). Efficient global optimization of expensive black-
    box functions. Journal of Global Optimization 13.

    Examples
    --------
    >>> from skactive import BayesianDesigner
    >>> designer = BayesianDesigner(goal="maximize", strategy=ExpectedImprovement())
    >>> designer.fit([[0], [1], [3], [4]], [0, 3, 3, 0]).query([[0.2], [2.0], [3.8]])
    array([1])
    """

    def __init__(self, augmented: bool = False) -> None:
        self.augmented = augmented

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        # The warp's slope at the incumbent gives the results' units, and keeps the ranking.
        incumbent = Incumbent.of(belief, request.objective)
        near = request.objective.signed(incumbent.best) + np.array([-0.01, 0.01]) * incumbent.spread
        slope = np.ptp(belief.unwarp(near)) / np.ptp(near) if np.ptp(near) else 1.0
        return slope * super().scores(belief, X, request)

    def log_gain(self, posterior: Posterior, incumbent: Incumbent) -> Floats:
        improvement, std = incumbent.improvement_and_std(posterior)
        share: Floats | float = 1.0
        if self.augmented:
            total = std * std + posterior.noise
            # 1 - sqrt(noise / total), in a form that does not cancel
            share = std * std / (total + np.sqrt(posterior.noise * total))
        return np.log(std) + log_unit_improvement(improvement / std, share)


class ProbabilityOfImprovement(Acquisition, name="probability_of_improvement"):
    """Prefer rows that are likeliest to beat the best so far.

    Parameters
    ----------
    margin : float, default=0.01
        By how much, in interquartile ranges of the results. With none, the steps become tiny.

    References
    ----------
    Kushner, H. (1964). A new method of locating the maximum point of an arbitrary multipeak curve
    in the presence of noise. Journal of Basic Engineering 86.
    """

    def __init__(self, margin: float = 0.01) -> None:
        self.margin = margin

    def log_gain(self, posterior: Posterior, incumbent: Incumbent) -> Floats:
        improvement, std = incumbent.improvement_and_std(posterior)
        return log_ndtr((improvement - self.margin * incumbent.spread) / std)


class UpperConfidenceBound(Acquisition, name="ucb"):
    """Prefer rows whose optimistic bound is best: the lower bound when minimising.

    Parameters
    ----------
    kappa : float, default=2.0
        The bound's distance from the mean, in standard deviations.

    References
    ----------
    Srinivas, N., Krause, A., Kakade, S. and Seeger, M. (2010). Gaussian process optimization in the
    bandit setting. ICML.
    """

    def __init__(self, kappa: float = 2.0) -> None:
        self.kappa = kappa

    def log_gain(self, posterior: Posterior, incumbent: Incumbent) -> Floats:
        improvement, std = incumbent.improvement_and_std(posterior)
        # The logarithm of the bound's improvement where that is positive, and in the same order
        # elsewhere.
        return np.arcsinh((improvement + self.kappa * std) / incumbent.resolution)

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        signed = request.objective.signed
        bound = belief.mean(X) + signed(self.kappa * belief.std(X))
        return signed(belief.unwarp(bound))


def log_unit_improvement(z: Floats, share: Floats | float = 1.0) -> Floats:
    """log E[max(z + e, 0)] for standard normal e, accurate however negative z is.

    Only ``share`` of what the uncertainty adds to ``max(z, 0)`` is counted.
    """
    size = np.abs(z)
    # The improvement at -|z| over the normal density; far out, the difference cancels.
    ratio = 1 - size * np.sqrt(np.pi / 2) * erfcx(size * np.sqrt(0.5))
    ratio = np.where(size > 1e4, 1 / (3 + size * size), ratio)
    behind = np.log(share * ratio) - 0.5 * (size * size + np.log(2 * np.pi))
    return np.log(size + np.exp(behind), out=behind, where=z > 0)


def _spread(y: Floats) -> float:
    """The interquartile range, or failing that any positive scale."""
    ordered = np.sort(y) if len(y) else np.zeros(1)
    quarter = len(ordered) // 4
    return float(ordered[-1 - quarter] - ordered[quarter] or np.ptp(ordered) or 1.0)
