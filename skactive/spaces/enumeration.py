"""Listing every run of a small discrete space."""

import numpy as np

from skactive.inputs import Floats
from skactive.spaces.constraints import LinearConstraints

# Constraints prune partial runs, so a few times more than the limit may be looked at.
_HEADROOM = 10


def enumerate_values(linear: LinearConstraints, limit: int) -> Floats | None:
    """Return all runs that meet linear constraints, or None if there are too many to list.

    Runs grow one factor at a time, and a partial run is dropped once no completion can be
    feasible. A mixture in steps is therefore listed although its bounding grid is huge.
    """
    n_levels = np.array([factor.n_levels for factor in linear.factors], dtype=float)
    if linear.continuous.any() or np.log(n_levels[~linear.involved]).sum() > np.log(limit + 0.5):
        return None
    rows, bounds = linear.one_sided
    low, high = linear.box
    least = np.minimum(rows * low, rows * high)
    room = bounds + linear.tolerance(rows, np.maximum(np.abs(low), np.abs(high)))
    runs = np.empty((1, 0))
    for j, factor in enumerate(linear.factors):
        if max(len(runs), 1) * factor.n_levels > _HEADROOM * limit:
            return None
        levels = factor.level(np.arange(int(factor.n_levels)))
        spare = room - least[:, j + 1 :].sum(axis=1) - runs @ rows[:, :j].T
        fits = np.ones((len(runs), len(levels)), dtype=bool)
        for left, coefficient in zip(spare.T, rows[:, j], strict=True):
            fits &= coefficient * levels <= left[:, None]
        kept, chosen = np.nonzero(fits)
        runs = np.column_stack([runs[kept], levels[chosen]])
        runs = runs if linear.sparsity is None else runs[linear.sparsity.satisfied(runs)]
    runs = runs[linear.satisfied(runs)]
    return runs if len(runs) <= limit else None
