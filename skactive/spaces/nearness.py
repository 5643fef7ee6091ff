"""When two runs are the same run, and when a run is inside a space, despite rounding.

Distances are shares of each continuous factor's range.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from skactive.inputs import Bools, Floats, Ints
from skactive.spaces.domain import passes_function, snap
from skactive.spaces.space import Space

#: What a file or single precision does to a setting.
BLUR = 1e-6
#: How far off plan a run may be done. Suggestions keep this far from runs that are under way.
OFF_PLAN = 0.02
_MOST_ROUNDING = 0.05
_MIXTURE_ROUNDING = 0.005  # thirds of a mixture are written as 0.33


def separation(space: Space, unit: Floats, others: Floats) -> Floats:
    """How far each run, in unit form, is from the nearest of the others."""
    distances = cdist(_stretched(space, unit), _stretched(space, others), "chebyshev")
    return distances.min(axis=1, initial=np.inf)


def near_pairs(
    space: Space, reported: Floats, planned: Floats, reach: float, rounded: bool
) -> tuple[Ints, Ints, Floats]:
    """Pairs of runs within ``reach`` or, if ``rounded``, that differ by rounding the reported one.

    Returns the positions among the reported and the planned values, and the squared distances.
    """
    leeway = _leeway(space, reported) if rounded else np.zeros(len(space))
    ours, theirs = (_stretched(space, _unit(space, values)) for values in (reported, planned))
    radius = _MOST_ROUNDING if leeway.any() else reach
    pairs = KDTree(ours).sparse_distance_matrix(KDTree(theirs), radius, np.inf, "ndarray")
    i, j = pairs["i"], pairs["j"]
    gaps = np.abs(ours[i] - theirs[j])
    kept = ((gaps < reach) | (np.abs(reported[i] - planned[j]) <= leeway)).all(axis=1)
    return i[kept], j[kept], np.sum(gaps[kept] ** 2, axis=1)


def best_matching(rows: Ints, columns: Ints, costs: Floats, size: int) -> Ints:
    """For each of ``size`` rows, its column in the cheapest largest matching, or -1."""
    width = columns.max(initial=-1) + 1
    edges = sparse.coo_array((1 + costs, (rows, columns)), shape=(size, width))
    # Each row also has a dear column of its own, which stands for no match.
    graph = sparse.hstack([edges, 100 * sparse.eye_array(size)], format="csr")
    found = min_weight_full_bipartite_matching(graph)[1]
    return np.where(found < width, found, -1)


def allowed(space: Space, values: Floats) -> Bools:
    """Tell which candidates keep to the bounds and constraints; an error if none does."""
    linear, span = space.linear, space.linear.high - space.linear.low
    # Single precision blurs in proportion to the value, which an offset must not make large.
    blur = np.minimum(1e-7 * np.abs(values), 1e-4 * np.where(span, span, np.inf)) + 1e-14 * span
    rounding = _MIXTURE_ROUNDING * span * linear.continuous
    inside = ((values >= linear.low - blur) & (values <= linear.high + blur)).all(axis=1)
    inside &= (values @ linear.A_ub.T - linear.b_ub <= blur @ abs(linear.A_ub).T).all(axis=1)
    miss = np.abs(values @ linear.A_eq.T - linear.b_eq)
    inside &= (miss <= (blur + rounding) @ abs(linear.A_eq).T).all(axis=1)
    if linear.sparsity is not None:
        inside &= linear.sparsity.satisfied(values, BLUR)
    inside[inside] = passes_function(space, values[inside])
    if len(values) and not inside.any():
        raise ValueError(f"No candidate keeps to the bounds and constraints of {space!r}.")
    return inside


def _stretched(space: Space, unit: Floats) -> Floats:
    return unit * np.where(space.discrete, 1e12, 1.0)  # any two levels are far apart


def _unit(space: Space, values: Floats) -> Floats:
    """A setting between two levels counts as the nearer."""
    unit = space.to_unit(values)
    return np.where((unit >= 0) & (unit <= 1), snap(space, unit), unit)


def _leeway(space: Space, values: Floats) -> Floats:
    """The most that rounding can have moved each column: 0.05 if it has one decimal."""
    steps = 10.0 ** np.arange(7)[:, None, None]
    fits = np.isclose(values * steps, np.rint(values * steps), rtol=1e-12, atol=0).all(axis=1)
    # A bound is a round number without having been rounded.
    on_bounds = ((values == space.linear.low) | (values == space.linear.high)).all(axis=0)
    return 0.5 * 0.1 ** fits.argmax(axis=0) * (fits.any(axis=0) & ~on_bounds & ~space.discrete)
