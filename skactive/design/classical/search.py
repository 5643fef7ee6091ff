"""Find the runs: choose them from a pool, from several starts, then move them off it."""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from skactive.design.classical.aliasing import aliasing
from skactive.design.classical.exchange import sweep
from skactive.design.classical.problem import DesignProblem
from skactive.design.classical.region import Region, distinct
from skactive.design.classical.terms import Polynomial
from skactive.inputs import Floats, Ints, Rng, check_memory

#: Swaps that the search may weigh by default, and the most swaps it makes for each run and term.
_WORK = 1.5e8
_STEPS_PER_CELL = 16
#: A and I have more local optima than D, and small problems can afford this many times the steps.
_TRACE_EFFORT = 6
_STEPS_PER_START = 12
_LOCAL_ROUNDS = 12
_NONLINEAR_STARTS = 4
_MOST_SWEEPS = 200
_NUMBERS_AT_ONCE = 2**20
#: Is told how many more exchanges have been tried.
Tick = Callable[[int], Any]


def find_design(
    problem: DesignProblem,
    region: Region,
    pool: Floats,
    is_whole: bool,
    n_starts: int | None,
    tick: Tick,
    replicates: bool = True,
) -> Floats:
    """The points of the best design found. Without ``replicates``, each is used once."""
    rows, n = problem.rows(pool[:1]), len(problem.blocks)
    if rows.shape[0] * rows.shape[2] > 1:
        blocks = range(problem.blocks.max() + 1)
        by_block = [problem.rows(pool, np.full(len(pool), block)) for block in blocks]
        options = [by_block[block] for block in problem.blocks]
        starts = range(n_starts or _NONLINEAR_STARTS)
        designs = [pool[_descend(problem, options, region.rng, replicates)] for _ in starts]
    else:
        check_memory(32 * (n + 2 * problem.size) * len(pool) * len(problem.contrasts), "The search")
        search = _TabuSearch(problem, region.rng, tick, replicates)
        effort = 1 if problem.weights is None else _TRACE_EFFORT
        wanted = _STEPS_PER_CELL * n * problem.size * effort
        steps = min(_WORK / (n * len(pool) * len(problem.contrasts)), wanted)
        if is_whole:
            count = n_starts or max(1, round(steps / (_STEPS_PER_START * n)))
            length = int(np.clip(steps, 2 * n, _STEPS_PER_START * n))
            designs = search.restarts(pool, count, length)
        else:
            firsts = search.restarts(pool, n_starts or int(np.clip(steps / (40 * n), 1, 8)), 2 * n)
            designs = [search.wander(points, region) for points in firsts]
    best = best_design(problem, designs)
    return (
        best
        if pool is region.everything or not replicates
        else _refine(problem, region, best, tick)
    )


def best_design(problem: DesignProblem, designs: list[Floats]) -> Floats:
    """The design with the best criterion and, of equal ones, the least aliased."""
    scores = np.array([score_of(problem, points) for points in designs])
    tied = list(compress(designs, scores > scores.max() - 1e-8))
    if len(tied) == 1 or not isinstance(problem.terms, Polynomial):
        return designs[scores.argmax()]
    return min(tied, key=lambda points: aliasing(problem, points))


def score_of(problem: DesignProblem, points: Floats) -> float:
    """The criterion of a design."""
    return problem.score(problem.information(problem.rows(points, problem.blocks)))


class _TabuSearch:
    """Runs the compiled exchange on pools, with a copy of the pool for each block."""

    def __init__(self, problem: DesignProblem, rng: Rng, tick: Tick, replicates: bool) -> None:
        self.problem, self.rng, self.tick, self.replicates = problem, rng, tick, replicates

    def restarts(self, pool: Floats, count: int, n_steps: int) -> list[Floats]:
        """Designs from ``count`` random starts."""
        rows, n = self._rows(pool), len(self.problem.blocks)
        designs = []
        for _ in range(count):
            start: Ints = self.rng.choice(len(pool), n, replace=self.replicates)
            # Any start may be singular. A ridge lets the determinant repair it; a trace cannot.
            start = self._run(rows, len(pool), start, n, repair=True)
            designs.append(pool[self._run(rows, len(pool), start, n_steps)])
        return designs

    def wander(self, points: Floats, region: Region) -> Floats:
        """Search among the runs' neighbours, again and again, in a space too large to list."""
        n, failures = len(points), 0
        for _ in range(_LOCAL_ROUNDS):
            near = self.rng.permutation(np.concatenate(region.neighbours(points, None)))
            pool = distinct(np.vstack([points, near]))[: n + 2048]
            start = cdist(region.space.to_unit(points), region.space.to_unit(pool[:n])).argmin(
                axis=1
            )
            n_steps = int(np.clip(_WORK / (_LOCAL_ROUNDS * n * len(pool)), n / 4, 4 * n))
            found = self._run(self._rows(pool), len(pool), start, n_steps)
            points, failures = pool[found], failures + 1 if np.array_equal(found, start) else 0
            if failures == 3:
                break
        return points

    def _rows(self, pool: Floats) -> Floats:
        count = int(self.problem.blocks.max()) + 1
        return self.problem.rows(np.tile(pool, (count, 1)), np.arange(count).repeat(len(pool)))

    def _run(
        self, rows: Floats, size: int, start: Ints, n_steps: int, repair: bool = False
    ) -> Ints:
        from skactive.design.classical.tabu import tabu_exchange

        problem, first = self.problem, size * self.problem.blocks
        information = problem.information(rows[:, first + start])[0]
        inverse = np.linalg.inv(information + 1e-3 * repair * np.eye(len(information)))
        weights = None if repair or problem.weights is None else problem.weights[0]
        ranges = np.column_stack([first, first + size])
        terms, start = rows[0, :, 0], first + start
        found = tabu_exchange(
            terms, inverse, weights, start, ranges, n_steps, self.rng, self.tick, self.replicates
        )
        return found - first


def _descend(problem: DesignProblem, options: list[Floats], rng: Rng, replicates: bool) -> Ints:
    """Exchange each run for one of its options, the pool in its block, until none improves."""
    chosen = rng.choice(options[0].shape[1], len(options), replace=replicates)
    rows = np.stack([pool[:, start] for pool, start in zip(options, chosen, strict=True)], axis=1)
    score = -np.inf
    for _ in range(_MOST_SWEEPS):
        taken = sweep(problem, rows, options, None if replicates else chosen)
        chosen = np.where(taken < 0, chosen, taken)
        before, score = score, problem.score(problem.information(rows))
        if score < before + 1e-3:
            break
    return chosen


def _refine(problem: DesignProblem, region: Region, points: Floats, tick: Tick) -> Floats:
    """Coordinate exchange, with steps that shrink as gains dry up."""
    rows = problem.rows(points, problem.blocks)
    score = problem.score(problem.information(rows))
    is_polynomial = problem.terms.n_levels is not None
    for step in region.steps(finest=2e-3 if is_polynomial else 1e-7):
        for _ in range(_MOST_SWEEPS):
            near = region.neighbours(points, step)
            taken = sweep(problem, rows, _options(problem, near, rows[:, 0].size))
            tick(len(points))
            points = near[np.arange(len(points)), np.maximum(taken, 0)]
            before, score = score, problem.score(problem.information(rows))
            if score < before + (1e-4 if is_polynomial else 1e-6):
                break
    return points


def _options(problem: DesignProblem, near: Floats, numbers_per_point: int) -> Iterator[Floats]:
    """The rows of each run's neighbours, computed for many runs at a time."""
    count, moves, _ = near.shape
    stride = max(1, _NUMBERS_AT_ONCE // (moves * numbers_per_point))
    for part in (slice(first, first + stride) for first in range(0, count, stride)):
        rows = problem.rows(np.concatenate(near[part]), problem.blocks[part].repeat(moves))
        yield from (rows[:, first : first + moves] for first in range(0, rows.shape[1], moves))
