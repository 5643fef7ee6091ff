"""Strategies that seek an optimum by scoring each row's predicted mean and spread.

A row's worth is its gain times its chance of meeting the limits on results (Gardner et al., 2014).
Rows are ranked by logarithms, which do not underflow.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import erfcx, log_ndtr

from skactive.inputs import Floats, Ints, Objective, Rows, map_chunks, n_rows, row_keys, take_rows
from skactive.models.beliefs import RegressionBelief
from skactive.models.posterior import Posterior
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch, best_first, fill_batch
from skactive.strategies.incumbents import Incumbent, Incumbents

# A row nearly duplicates pending ones, and goes last, if they leave this share of its variance.
_DUPLICATE_VARIANCE = 0.05
_DUPLICATE_CHARGE = 100.0
_HOPELESS = -50.0  # a log gain, relative to the spread of the results
_SHORTLIST_ROWS = 4096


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

    def suits(self, objective: Objective) -> bool:
        return objective.has_direction or not objective.optimised

    def log_scorer(self, belief: RegressionBelief, request: Request) -> Callable[[Rows], Floats]:
        incumbents = Incumbents.of(belief, request)

        def score(rows: Rows) -> Floats:
            alone = belief.posteriors(rows)
            return self._merit(incumbents.given_pending(alone), alone, incumbents)

        return lambda rows: map_chunks(score, rows, belief.chunk_size)

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        incumbents = Incumbents.of(belief, replace(request, pending=None))

        def gain(rows: Rows) -> Floats:
            return np.exp(self._log_worth(belief.posteriors(rows), incumbents)[0])

        return map_chunks(gain, X, belief.chunk_size)

    def select(self, belief: RegressionBelief, X: Rows, request: Request) -> Ints:
        log_cost = np.zeros(n_rows(X)) if request.cost is None else np.log(request.cost)
        merit = self.log_scorer(belief, request)(X) - log_cost
        if request.n == 1 or not request.diverse:
            return best_first(merit, request.n)
        shortlist = best_first(merit, max(_SHORTLIST_ROWS, 4 * request.n))
        rows = take_rows(X, shortlist)
        incumbents = Incumbents.of(belief, request)
        batch = _BelieverBatch(
            self._merit, incumbents, belief.posteriors(rows), log_cost[shortlist]
        )
        keys = None if request.replicates else row_keys(rows)
        return shortlist[fill_batch(batch, request.n, keys, None)]

    def _log_improvement(
        self, posteriors: list[Posterior], incumbents: Incumbents
    ) -> tuple[Floats, float]:
        """The log gain in what is optimised, and that of a gain as large as the results' spread."""
        (j,), incumbent = incumbents.objective.optimised, incumbents.single
        return self.log_gain(posteriors[j], incumbent), np.log(incumbent.spread)

    def _log_worth(
        self, posteriors: list[Posterior], incumbents: Incumbents
    ) -> tuple[Floats, float]:
        """The same, times the chance of meeting the limits."""
        log_chance = incumbents.log_chance(posteriors)
        if not incumbents.objective.optimised:
            return log_chance, 0.0
        log_gain, log_unit = self._log_improvement(posteriors, incumbents)
        return log_gain + log_chance, log_unit

    def _merit(
        self, given: list[Posterior], alone: list[Posterior], incumbents: Incumbents
    ) -> Floats:
        """The log worth, less a charge on rows that pending ones have made all but known."""
        pairs = zip(given, alone, strict=True)
        is_known = [
            after.variance < _DUPLICATE_VARIANCE * before.variance for after, before in pairs
        ]
        log_worth, log_unit = self._log_worth(given, incumbents)
        # A confident model gives log gains near minus a million, which would swamp any charge.
        clipped = np.maximum(log_worth, _HOPELESS + log_unit)
        return (
            clipped - np.log1p(clipped - log_worth) - _DUPLICATE_CHARGE * np.all(is_known, axis=0)
        )


class _BelieverBatch(Batch):
    """Takes each pick to come out as predicted, which may also raise what is to be beaten."""

    def __init__(
        self,
        merit: Callable[[list[Posterior], list[Posterior], Incumbents], Floats],
        incumbents: Incumbents,
        alone: list[Posterior],
        log_cost: Floats,
    ) -> None:
        self.merit, self.incumbents, self.log_cost = merit, incumbents, log_cost
        self.alone, self.given = alone, incumbents.given_pending(alone)

    def gains(self) -> Floats:
        return self.merit(self.given, self.alone, self.incumbents) - self.log_cost

    def add(self, position: int) -> None:
        self.incumbents = self.incumbents.believing(
            np.array([p.mean[position] for p in self.given])
        )
        self.given = [p.given(replace(p.take([position]), noise=0.0)) for p in self.given]


class ExpectedImprovement(Acquisition, name="expected_improvement"):
    """Prefer rows that are expected to beat the best so far by the most.

    With several objectives, the improvement is that of the hypervolume which their Pareto front
    dominates; where that is too intricate, of many Chebyshev scalarisations. With a target, it is
    the step towards it.

    Parameters
    ----------
    augmented : bool, default=False
        Whether to discount uncertainty that one more noisy measurement could not resolve.
        The designer's ``strategy="auto"`` does.

    References
    ----------
    Jones, D., Schonlau, M. and Welch, W. (1998). Efficient global optimization of expensive black-
    box functions. Journal of Global Optimization 13.

    Daulton, S., Balandat, M. and Bakshy, E. (2020). Differentiable expected hypervolume
    improvement for parallel multi-objective Bayesian optimization. NeurIPS.

    Examples
    --------
    >>> from skactive import BayesianDesigner
    >>> designer = BayesianDesigner(goal="maximize", strategy=ExpectedImprovement())
    >>> designer.fit([[0], [1], [3], [4]], [0, 3, 3, 0]).query([[0.2], [2.0], [3.8]])
    array([1])
    """

    def __init__(self, augmented: bool = False) -> None:
        self.augmented = augmented

    def suits(self, objective: Objective) -> bool:
        return True

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        objective, gains = request.objective, super().scores(belief, X, request)
        if not objective.has_direction:
            return gains
        # The warp's slope at the incumbent gives the results' units, and keeps the ranking.
        incumbent = Incumbents.of(belief, replace(request, pending=None)).single
        near = objective.signed(incumbent.best) + np.array([-0.01, 0.01]) * incumbent.spread
        rise = np.ptp(belief.outputs[objective.optimised[0]].unwarp(near))
        return gains * (rise / np.ptp(near) if np.ptp(near) else 1.0)

    def log_gain(self, posterior: Posterior, incumbent: Incumbent) -> Floats:
        improvement, std = incumbent.improvement_and_std(posterior)
        return np.log(std) + log_unit_improvement(improvement / std, self._share(posterior, std))

    def _log_improvement(
        self, posteriors: list[Posterior], incumbents: Incumbents
    ) -> tuple[Floats, float]:
        if incumbents.objective.has_direction:
            return super()._log_improvement(posteriors, incumbents)
        moments = []
        for j in incumbents.objective.optimised:
            std = incumbents.std(posteriors[j], j)
            moments.append((posteriors[j].mean, std, self._share(posteriors[j], std)))
        gain = np.maximum(incumbents.boxes.expected_gain(moments), np.finfo(float).tiny)
        return np.log(gain), np.log(incumbents.widths).sum()

    def _share(self, posterior: Posterior, std: Floats) -> Floats | float:
        """How much of the uncertainty one more measurement would resolve, if that is asked for."""
        total = std * std + posterior.noise
        # 1 - sqrt(noise / total), in a form that does not cancel
        return std * std / (total + np.sqrt(posterior.noise * total)) if self.augmented else 1.0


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
        if not request.objective.is_plain:
            return super().scores(belief, X, request)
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
