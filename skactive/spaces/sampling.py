"""Feasible random and space-filling samples, and neighbours of feasible runs."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from skactive.inputs import Floats, Rng, Seed, as_generator, check_choice, check_memory
from skactive.spaces.domain import Domain, one_hot, passes_function
from skactive.spaces.enumeration import enumerate_values

METHODS = ("random", "sobol", "latin_hypercube")
# Small space-filling designs are chosen from a pool of this many feasible runs.
_POOL_SIZE = 1024
GRID_LIMIT = 100_000
_MOST_TRIES = 2**18


def sample_values(space: Domain, n: int, method: str, rng: Rng) -> Floats:
    """Return `n` feasible runs in the user's units."""
    design = _fill_box(space, n, method, rng)
    if n == 0 or not space.constrained:
        return design
    thin_out = method != "random" and n <= _POOL_SIZE // 8
    pool = _feasible_pool(space, _POOL_SIZE if thin_out else n, method, rng)
    tied = space.linear.involved | (space.feasible is not None)
    if thin_out:
        pool = pool[_representatives(one_hot(space, space.to_unit(pool) * tied), n)]
    return np.where(tied, pool, design)


def _fill_box(space: Domain, n: int, method: str, rng: Rng) -> Floats:
    d = len(space)
    if method == "random" or n == 0:
        uniform = rng.random((n, d))
    elif method == "sobol":
        uniform = qmc.Sobol(d, rng=rng).random_base2((n - 1).bit_length())[:n]
    else:
        uniform = qmc.LatinHypercube(d, rng=rng).random(n)
    columns = zip(space.factors.values(), uniform.T, *space.linear.box, strict=True)
    return np.column_stack([factor.draw(share, low, high) for factor, share, low, high in columns])


def _meet_linear(space: Domain, n: int, method: str, rng: Rng) -> Floats:
    """Return `n` runs that meet the linear constraints: by rejection if that is cheap."""
    linear = space.linear
    if not linear.involved.any():
        return _fill_box(space, n, method, rng)
    hit_rate = linear.satisfied(_fill_box(space, 512, "random", rng)).mean()
    if hit_rate > 0.03:
        tries = _fill_box(space, int(1.5 * (n + 20) / hit_rate), method, rng)
        hits = tries[linear.satisfied(tries)]
        if len(hits) >= n:
            return hits[:n]
    if not len(space.walk.corners):
        raise ValueError(
            f"No run is feasible: no setting within the factors' bounds and levels meets the "
            f"constraints {list(space.rules)}"
            f"{' with its max_active and min_amount' * bool(linear.sparsity)}."
        )
    return np.where(linear.involved, space.walk.sample(n, rng), _fill_box(space, n, method, rng))


def _feasible_pool(space: Domain, n: int, method: str, rng: Rng) -> Floats:
    if space.feasible is None:
        return _meet_linear(space, n, method, rng)
    hits, n_tried = np.empty((0, len(space))), 0
    while len(hits) < n and n_tried < _MOST_TRIES:
        tries = _meet_linear(space, max(2 * n, 3 * n_tried, 256), method, rng)
        hits = np.vstack([hits, tries[passes_function(space, tries)]])
        n_tried += len(tries)
    if len(hits) >= n:
        return hits[:n]
    if not len(hits):
        raise ValueError(
            f"No run is feasible: the `feasible` function refused all of {n_tried:,} runs spread "
            "over the space. If some are allowed, narrow the bounds or add linear constraints."
        )
    # The region is tiny, so fill it from the few runs known to be inside.
    unit = space.to_unit(np.resize(hits, (n, len(space))))
    for scale in np.geomspace(0.3, 0.003, 20):
        unit = perturb(space, unit, rng, scale)
    return space.from_unit(unit)


def _representatives(points: Floats, n: int) -> list[int]:
    """Pick `n` points greedily so that their energy distance to all the points is least."""
    distances = cdist(points, points)
    to_all, to_chosen = distances.mean(axis=1), np.zeros(len(points))
    taken = np.zeros(len(points))
    chosen = [0]
    for count in range(2, n + 1):
        to_chosen += distances[chosen[-1]]
        # A run is repeated only once every other has been used as often.
        taken += distances[chosen[-1]] == 0
        chosen.append(int(np.lexsort((to_all - to_chosen / count, taken))[0]))
    return chosen


def neighbour_values(space: Domain, unit: Floats, rng: Rng, scale: float) -> Floats:
    """Return a random neighbour of each run that still meets the linear constraints."""
    spread = np.maximum(scale, 0.7 / space.n_levels)
    moved = unit + spread * rng.standard_normal(unit.shape)
    for j in np.flatnonzero(space.categorical):
        moved[:, j] = rng.integers(int(space.n_levels[j]), size=len(unit))
    # Changing only a few factors at a time keeps a neighbour near in many dimensions.
    changes = rng.random(unit.shape) < np.where(space.categorical, 1, 3) / max(len(space), 2)
    values = space.from_unit(np.where(changes & ~space.linear.involved, moved, unit))
    if space.linear.involved.any():
        space.walk.sweep(values, rng, reach=scale)
    return values


def sample_unit(space: Domain, n: int, method: str = "random", random_state: Seed = None) -> Floats:
    """Return `n` feasible runs in unit form. Runs of a discrete space may repeat."""
    check_choice(method, "method", METHODS)
    check_memory(64 * n * len(space), f"A sample of {n:,} runs")
    return space.to_unit(sample_values(space, n, method, as_generator(random_state)))


def perturb(space: Domain, unit: Floats, rng: Rng, scale: float = 0.2) -> Floats:
    """Return a feasible random neighbour of each feasible run, or else the run itself."""
    values = neighbour_values(space, unit, rng, scale)
    return np.where(passes_function(space, values)[:, None], space.to_unit(values), unit)


def grid_unit(space: Domain, limit: int = GRID_LIMIT) -> Floats | None:
    """Return every feasible run in unit form, or None if there are more than `limit`."""
    values = enumerate_values(space.linear, limit)
    return None if values is None else space.to_unit(values[passes_function(space, values)])
