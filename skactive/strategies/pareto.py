"""The expected gain in the hypervolume that a Pareto front dominates (Emmerich et al., 2006).

What the front does not yet dominate is cut into boxes. The results are independent, so the
expected gain within a box is a product of one integral for each of them,

    integral from lower to upper of P(merit > s) ds,

which is a difference of two expected improvements. Volumes are in the units of the results; a
model's warp is taken as straight between the edges of the boxes.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr

from skactive.inputs import Floats
from skactive.inputs.objective import Goal

_MOST_BOXES, _N_RAYS = 2000, 128


class Boxes:
    """The region between ``reference`` and ``top`` that no point of a front dominates.

    All arguments are merits, one column for each goal, but for ``warps``, which turn each result
    to the scale on which its posterior is Gaussian.
    """

    def __init__(
        self,
        front: Floats,
        reference: Floats,
        top: Floats,
        goals: Sequence[Goal],
        warps: Sequence[Callable[[Floats], Floats]],
    ) -> None:
        front = np.minimum(front[(front > reference).all(axis=1)], top)
        corners = partition(front, reference, top)
        lower, upper = scalarised(front, reference, top) if corners is None else corners
        self._axes, self._ends = [], []
        for j, (goal, warp) in enumerate(zip(goals, warps, strict=True)):
            edges, ends = np.unique([lower[:, j], upper[:, j]], return_inverse=True)
            self._axes.append(_Axis(goal, edges, warp))
            self._ends.append(ends.reshape(2, -1))

    def expected_gain(self, moments: Sequence[tuple[Floats, Floats, Floats | float]]) -> Floats:
        """The expected volume that each of n rows would add.

        Each result has its means, its standard deviations, and the share of its uncertainty that
        counts.
        """
        volumes: Floats | float = 1.0
        for axis, (lower, upper), normal in zip(self._axes, self._ends, moments, strict=True):
            beyond = axis.beyond(*normal)
            volumes = volumes * (beyond[lower] - beyond[upper])
        return np.sum(volumes, axis=0)


class _Axis:
    """The edges of all boxes along one result."""

    def __init__(self, goal: Goal, edges: Floats, warp: Callable[[Floats], Floats]) -> None:
        self.sign, self.size = goal.sign, len(edges)
        # A distance from a target is reached on both sides of it.
        target = goal.target
        results = [goal.sign * edges] if target is None else [target + edges, target - edges]
        self.knots = [warp(each)[:, None] for each in results]
        steps = np.maximum(np.abs(np.diff(self.knots, axis=1)), 1e-300)
        self.slopes = np.diff(edges)[:, None] / steps

    def beyond(self, mean: Floats, std: Floats, share: Floats | float) -> Floats:
        """How far each row's merit is expected to exceed each edge, of shape (edges, rows)."""
        # For a target, the tails that face it are the small ones, whose difference is accurate.
        side = self.sign or np.where(mean > self.knots[0][-1], -1.0, 1.0)
        lengths = []
        for knots, slopes in zip(self.knots, self.slopes, strict=True):
            improvement = unit_improvement((mean - knots) * (side / std), share)
            lengths.append(slopes * np.abs(np.diff(improvement, axis=0)))
        between = lengths[0] if self.sign else np.abs(lengths[0] - lengths[1])
        beyond = np.zeros((self.size, len(mean)))
        np.cumsum(between[::-1], axis=0, out=beyond[-2::-1])
        return beyond * std


def unit_improvement(z: Floats, share: Floats | float = 1.0) -> Floats:
    """E[max(z + e, 0)] for standard normal e, with only ``share`` of what e adds."""
    size = np.minimum(np.abs(z), 30.0)  # numbers that underflow are slow
    added = np.exp(-0.5 * size * size) / np.sqrt(2 * np.pi) - size * ndtr(-size)
    return np.maximum(z, 0.0) + share * added


def partition(front: Floats, reference: Floats, top: Floats) -> tuple[Floats, Floats] | None:
    """The lower and upper corners of disjoint boxes, or None if it takes too many."""
    lower, upper = reference[None], top[None]
    # Sweeping down the first axis leaves the slab above each point whole from then on.
    for point in front[np.argsort(-front[:, 0])]:
        is_cut = (lower < point).all(axis=1)
        low, high = lower[is_cut], upper[is_cut]
        pieces = [(lower[~is_cut], upper[~is_cut])]
        for j, edge in enumerate(point):
            sticks_out = high[:, j] > edge
            pieces.append((low[sticks_out], high[sticks_out]))
            pieces[-1][0][:, j], high[sticks_out, j] = edge, edge
        lower, upper = map(np.concatenate, zip(*pieces, strict=True))
        if len(lower) > _MOST_BOXES:
            return None
    return lower, upper


def scalarised(front: Floats, reference: Floats, top: Floats) -> tuple[Floats, Floats]:
    """One box for each of many Chebyshev scalarisations: all that beats its best value so far.

    The boxes overlap, so their gains rank rows but are no longer a volume (Knowles, 2006).
    """
    rng, width = np.random.default_rng(len(front)), front.max(axis=0) - reference
    rays = np.abs(rng.standard_normal((_N_RAYS, len(top)))) * width
    reach = ((front - reference) / rays[:, None]).min(axis=2).max(axis=1)
    lower = np.minimum(reference + reach[:, None] * rays, top)
    return lower, np.broadcast_to(top, lower.shape)
