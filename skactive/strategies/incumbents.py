"""What a new run must improve on.

That is the posterior means at the measured and pending runs which meet the limits, not their
measurements, which noise flatters.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_ndtr

from skactive.inputs import Bools, Floats, Objective, concat_rows
from skactive.inputs.objective import Goal, is_undominated
from skactive.models.beliefs import RegressionBelief
from skactive.models.posterior import Posterior
from skactive.strategies.base import Request
from skactive.strategies.pareto import Boxes

_LEAST_SPREAD = 1e-7  # of the spread of the results
_FAR_BEHIND, _FAR_AHEAD = 1.0, 100.0  # in spreads of the results
# How far the reference point lies beyond the front: shares of its extent, and of all results'
_MARGIN, _LEAST_MARGIN = 0.25, 0.02


@dataclass(frozen=True)
class Incumbent:
    """The one result to beat, signed so that higher is better."""

    objective: Objective
    best: float
    spread: float

    @property
    def resolution(self) -> float:
        """The smallest difference that counts."""
        return _LEAST_SPREAD * self.spread

    def improvement_and_std(self, posterior: Posterior) -> tuple[Floats, Floats]:
        """How far each mean is ahead of the result to beat, and a spread that is never zero."""
        return self.objective.signed(posterior.mean) - self.best, _std(posterior, self.spread)


@dataclass(frozen=True)
class Incumbents:
    """The runs to improve on, for any objective.

    Parameters
    ----------
    objective : Objective
    outputs : list of RegressionBelief
        One for each result; ``means`` and ``spreads`` are on their scales.
    means : ndarray of shape (n_runs, n_results)
    missed : ndarray of bool of shape (n_runs,)
        The runs whose measurements broke a limit.
    spreads : ndarray of shape (n_results,)
    pending : list of Posterior, or None
    """

    objective: Objective
    outputs: list[RegressionBelief]
    means: Floats
    missed: Bools
    spreads: Floats
    pending: list[Posterior] | None

    @classmethod
    def of(cls, belief: RegressionBelief, request: Request) -> Self:
        """Those of a belief, with the request's pending rows and under its conditions."""
        objective, outputs = request.objective, belief.outputs
        if (width := np.prod(belief.y.shape[1:], dtype=int)) != len(outputs):
            raise ValueError(f"An optimum needs one result per run; got {width}.")
        rows, pending = [belief.X] if len(belief.y) else [], None
        if request.pending is not None:
            # Kriging believer, without noise, which keeps a batch from piling up on one spot.
            pending = [replace(each, noise=0.0) for each in belief.posteriors(request.pending)]
        if request.context is not None and (known := rows + [request.pending] * bool(pending)):
            parts = [belief.mean(request.context(concat_rows(known)))]
        else:
            parts = [belief.mean(each) for each in rows]
            parts += [np.transpose([each.mean for each in pending])] if pending else []
        means = np.concatenate([np.empty(0), *map(np.ravel, parts)]).reshape(-1, len(outputs))
        missed = np.zeros(len(means), dtype=bool)
        if objective.is_limited and request.context is None and len(belief.y):
            measured = _in_units(outputs, belief.y.reshape(len(belief.y), -1))
            missed[: len(measured)] = (objective.excess(measured) > 0).any(axis=1)
        spreads = np.array([_spread(output.y) for output in outputs])
        return cls(objective, outputs, means, missed, spreads, pending)

    def believing(self, mean: Floats) -> Self:
        """The same with one more run, which comes out as predicted."""
        return replace(self, means=np.vstack([self.means, mean]), missed=np.r_[self.missed, False])

    def given_pending(self, posteriors: list[Posterior]) -> list[Posterior]:
        """The belief about some rows once the pending ones are known."""
        return list(map(Posterior.given, posteriors, self.pending)) if self.pending else posteriors

    @cached_property
    def single(self) -> Incumbent:
        """The best of them, where one result is to be high or low."""
        (j,) = self.objective.optimised
        heights, spread = self.objective.signed(self.means[:, j]), float(self.spreads[j])
        # With nothing to beat, any result is a gain, and the best mean gains most.
        behind = heights.min(initial=0.0) - _FAR_BEHIND * spread
        best = heights[self._is_met].max(initial=behind)
        return Incumbent(self.objective, float(best), spread)

    @cached_property
    def front(self) -> Floats:
        """The merits of those that no other dominates, in the units of the results."""
        merits = self._merits[self._is_met]
        return merits[is_undominated(merits)]

    @cached_property
    def widths(self) -> Floats:
        """The range of each merit, in the units of the results."""
        ends = _in_units(self.outputs, np.outer([-0.5, 0.5], self.spreads))
        least = np.ptp(ends, axis=0)[self.objective.optimised]
        return np.maximum(np.ptp(self._merits, axis=0), least) if len(self.means) else least

    @cached_property
    def boxes(self) -> Boxes:
        """What the front leaves to gain, from a reference point just beyond its worst ends."""
        front, objective, names = self.front, self.objective, list(self.objective.goals)
        goals = [objective.each[j] for j in objective.optimised]
        if len(front):
            margin = _MARGIN * np.ptp(front, axis=0) + _LEAST_MARGIN * self.widths
            reference = front.min(axis=0) - margin
        else:
            merits = self._merits if len(self.means) else np.zeros((1, len(goals)))
            reference = merits.min(axis=0) - _FAR_BEHIND * self.widths
        ranges = [objective.ranges.get(names[j], (-np.inf, np.inf)) for j in objective.optimised]
        top = np.minimum(list(map(_highest, goals, ranges)), reference + _FAR_AHEAD * self.widths)
        top = np.maximum(top, front.max(axis=0, initial=-np.inf))
        reference = np.minimum(reference, top - _LEAST_MARGIN * self.widths)
        warps = [self.outputs[j].warp for j in objective.optimised]
        return Boxes(front, reference, top, goals, warps)

    def std(self, posterior: Posterior, j: int) -> Floats:
        """The spread of result ``j``, which is never zero."""
        return _std(posterior, self.spreads[j])

    def log_chance(self, posteriors: list[Posterior]) -> Floats:
        """The logarithm of the chance that a measurement of each row meets all limits."""
        total = np.zeros(len(posteriors[0]))
        for j, limits in self._limits.items():
            std = np.sqrt(self.std(posteriors[j], j) ** 2 + posteriors[j].noise)
            low, high = (limits[:, None] - posteriors[j].mean) / std
            # By symmetry the lower tail can always be used, where the difference is accurate.
            near, far = log_ndtr(np.minimum(high, -low)), log_ndtr(np.minimum(low, -high))
            total += near + np.log1p(-np.exp(np.minimum(far - near, -1e-12)))
        return total

    @cached_property
    def _limits(self) -> dict[int, Floats]:
        """The limits of the results that have any, on the scales of the beliefs."""
        limits = {j: np.array([goal.low, goal.high]) for j, goal in enumerate(self.objective.each)}
        for j, ends in limits.items():
            ends[np.isfinite(ends)] = self.outputs[j].warp(ends[np.isfinite(ends)])
        return {j: ends for j, ends in limits.items() if np.isfinite(ends).any()}

    @cached_property
    def _is_met(self) -> Bools:
        is_met = ~self.missed
        for j, (low, high) in self._limits.items():
            is_met &= (low <= self.means[:, j]) & (self.means[:, j] <= high)
        return is_met

    @cached_property
    def _merits(self) -> Floats:
        return self.objective.merits(_in_units(self.outputs, self.means))


def _in_units(outputs: list[RegressionBelief], values: Floats) -> Floats:
    return np.column_stack([o.unwarp(column) for o, column in zip(outputs, values.T, strict=True)])


def _highest(goal: Goal, possible: tuple[float, float]) -> float:
    """The highest merit that a result can have."""
    return max(goal.sign * end for end in possible) if goal.sign else 0.0


def _std(posterior: Posterior, spread: float) -> Floats:
    return np.sqrt(posterior.variance + (_LEAST_SPREAD * spread) ** 2)


def _spread(y: Floats) -> float:
    """The interquartile range, or failing that any positive scale."""
    ordered = np.sort(y) if len(y) else np.zeros(1)
    quarter = len(ordered) // 4
    return float(ordered[-1 - quarter] - ordered[quarter] or np.ptp(ordered) or 1.0)
