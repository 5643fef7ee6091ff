"""Split-plot designs, whose hard-to-change factors keep one setting within each whole plot.

With a variance ratio r, a plot of n runs with rows f and their sum s has the information

    sum f f' - c s s',    c = r / (1 + r n)

so exchanging one run's easy settings is still a change of rank one (Goos, 2002). Many random starts
climb together, since each step is a few small matrix products.
"""

from typing import Any

import numpy as np
import pandas as pd

from skactive.design.classical.exchange import gains_of, updated
from skactive.design.classical.problem import DesignProblem
from skactive.design.classical.region import Region
from skactive.design.classical.result import WHOLE_PLOT
from skactive.design.classical.search import Tick
from skactive.inputs import Floats, Ints, check_count, check_memory, row_keys

_MOST_HARD, _MOST_EASY = 128, 512
_WORK, _STARTS, _MOST_SWEEPS, _N_SHAKES = 5e7, (4, 20), 30, 3


def whole_plots(
    problem: DesignProblem,
    region: Region,
    pool: Floats,
    hard: list[int],
    count: int | None,
    ratio: float,
) -> tuple[Ints, float]:
    """Check a split-plot design's settings; return the plot of each run, and the variance ratio."""
    if WHOLE_PLOT in region.space.names:
        raise ValueError(
            f"With hard_to_change, the column {WHOLE_PLOT!r} is taken; rename that factor."
        )
    if not 0 <= ratio < np.inf:
        raise ValueError(f"variance_ratio must be zero or more; got {ratio!r}.")
    n, rows = len(problem.blocks), problem.rows(pool)[0, :, 0]
    # The terms of the hard factors alone are those that no change of the easy ones moves.
    within = rows - pd.DataFrame(rows).groupby(row_keys(pool[:, hard])).transform("mean").to_numpy()
    least = problem.size - np.linalg.matrix_rank(within, 1e-7 * np.linalg.norm(rows))
    least = min(least, len(np.unique(pool[:, hard], axis=0)))
    count = min(max(n // 4, least + 2), n) if count is None else check_count(count, "n_whole_plots")
    if not least <= count <= n:
        raise ValueError(
            f"n_whole_plots must be from {least}, for the terms of hard_to_change, to "
            f"n_runs={n}; got {count}."
        )
    return np.arange(n) * count // n, float(ratio)


def find_split_plot(
    problem: DesignProblem,
    region: Region,
    pool: Floats,
    hard: list[int],
    n_starts: int | None,
    tick: Tick,
) -> list[Floats]:
    """The points of the designs that the starts reach."""
    points, index = _crossed(region, pool, hard)
    rows, plots = problem.rows(points)[0, :, 0], problem.plots
    assert plots is not None
    work = len(plots) * problem.size**2 * (index.shape[1] + problem.size)
    n_starts = n_starts or int(np.clip(_WORK / work, *_STARTS))
    check_memory(
        24 * n_starts * max(index.shape) * max(problem.size, len(plots)) * problem.size,
        "The search",
    )
    search = _Search(problem, rows, index, n_starts, region.rng)
    search.climb(tick)
    for _ in range(_N_SHAKES):
        search.shake()
        search.climb(tick)
    return list(points[search.chosen()])


def _crossed(region: Region, pool: Floats, hard: list[int]) -> tuple[Floats, Ints]:
    """Feasible points, and the position of each pair of a hard and an easy setting, or -1."""
    is_hard = np.isin(range(pool.shape[1]), hard)
    parts = [np.unique(pool * mask, axis=0, return_inverse=True) for mask in (is_hard, ~is_hard)]
    (ours, own), (theirs, other) = parts
    if pool is region.everything:
        check_memory(8 * len(ours) * len(theirs), "The pairs of hard and easy settings")
        index = np.full((len(ours), len(theirs)), -1)
        index[own, other] = np.arange(len(pool))
        return pool, index
    # The commonest settings are those on the grid's levels, rather than on a constraint's edge.
    ours, theirs = (
        each[np.argsort(-np.bincount(at), kind="stable")[:most]]
        for (each, at), most in zip(parts, (_MOST_HARD, _MOST_EASY), strict=True)
    )
    points = (ours[:, None] + theirs).reshape(-1, pool.shape[1])
    is_feasible = region.space.is_feasible(region.space.to_unit(points))
    index = np.where(is_feasible, np.cumsum(is_feasible) - 1, -1).reshape(len(ours), -1)
    return points[is_feasible], index[(index >= 0).any(axis=1)]


class _Search:
    """For each start, the hard setting of each plot and the easy setting of each run."""

    def __init__(
        self, problem: DesignProblem, rows: Floats, index: Ints, n_starts: int, rng: Any
    ) -> None:
        assert problem.plots is not None
        self.rows, self.index, self.rng, self.plots = rows, index, rng, problem.plots
        self.members = [np.flatnonzero(self.plots == plot) for plot in range(self.plots.max() + 1)]
        self.shrink = problem.ratio / (1 + problem.ratio * np.bincount(self.plots))
        # The ridge lets a singular start be repaired, and is too small to sway the choice.
        self.problem, self.known = problem, problem.known[0] + 1e-4 * np.eye(problem.size)
        self.weights = None if problem.weights is None else problem.weights[0]
        self.hard = np.zeros((n_starts, len(self.members)), dtype=np.intp)
        self.easy = np.zeros((n_starts, len(self.plots)), dtype=np.intp)
        self._redraw(np.ones(self.hard.shape, dtype=bool))

    def chosen(self) -> Ints:
        """The position of each start's runs among the points."""
        return self.index[self.hard[:, self.plots], self.easy]

    def climb(self, tick: Tick) -> None:
        """Exchange settings until no start gains; those that have settled drop out."""
        self.scores = self._score(information := self._information())
        active = np.arange(len(self.hard))
        for _ in range(_MOST_SWEEPS):
            hard, easy = self.hard[active], self.easy[active]
            for plot in range(len(self.members)):
                information = self._improve(information, hard, easy, plot)
            self.hard[active], self.easy[active], scores = hard, easy, self._score(information)
            has_gained, self.scores[active] = scores > self.scores[active] + 1e-7, scores
            tick(easy.size)
            if not len(active := active[has_gained]):
                break
            information = information[has_gained]

    def shake(self) -> None:
        """Iterated local search: restart the others from the best, with two plots drawn anew."""
        order = np.argsort(-self.scores, kind="stable")
        better, worse = order[: len(order) // 4 + 1], order[len(order) // 4 + 1 :]
        parents = np.resize(better, len(worse))
        self.hard[worse], self.easy[worse] = self.hard[parents], self.easy[parents]
        is_new = np.zeros(self.hard.shape, dtype=bool)
        is_new[worse] = self.rng.random((len(worse), len(self.members))).argsort(axis=1) < 2
        self._redraw(is_new)

    def _redraw(self, is_new: Any) -> None:
        self.hard[is_new] = self.rng.integers(len(self.index), size=is_new.sum())
        is_allowed = self.index[self.hard[:, self.plots]] >= 0
        drawn = (is_allowed * self.rng.random(is_allowed.shape)).argmax(axis=2)
        self.easy = np.where(is_new[:, self.plots], drawn, self.easy)

    def _improve(self, information: Floats, hard: Ints, easy: Ints, plot: int) -> Floats:
        """Exchange one plot's hard setting, then each of its runs' easy ones, in place."""
        runs, starts, shrink = self.members[plot], np.arange(len(hard)), self.shrink[plot]
        places = self.index[:, easy[:, runs]].swapaxes(0, 1)  # starts, hard settings, runs
        whitened = self._whitened(self.rows[places], plot)
        old = whitened[starts, hard[:, plot]]
        inverse = np.linalg.inv(rest := information - old.mT @ old)
        gains = gains_of(self.problem, inverse, whitened)
        hard[:, plot] = _best(np.where((places >= 0).all(axis=2), gains, -np.inf), hard[:, plot])
        inverse = updated(inverse, whitened[starts, hard[:, plot]], 1.0)

        options = self.rows[places := self.index[hard[:, plot]]]
        for run in runs:
            others = options[starts[:, None], easy[:, runs[runs != run]]].sum(axis=1, keepdims=True)
            changes = (np.sqrt(1 - shrink) * (options - shrink / (1 - shrink) * others))[:, :, None]
            inverse = updated(inverse, changes[starts, easy[:, run]], -1.0)
            gains = gains_of(self.problem, inverse, changes)
            easy[:, run] = _best(np.where(places >= 0, gains, -np.inf), easy[:, run])
            inverse = updated(inverse, changes[starts, easy[:, run]], 1.0)
        new = self._whitened(options[starts[:, None], easy[:, runs]], plot)
        return rest + new.mT @ new

    def _information(self) -> Floats:
        rows = self.rows[self.chosen()]
        whitened = np.hstack(
            [self._whitened(rows[:, runs], p) for p, runs in enumerate(self.members)]
        )
        return self.known + whitened.mT @ whitened

    def _whitened(self, rows: Floats, plot: int) -> Floats:
        """A plot's rows less part of their mean, so that their products are its information."""
        share = 1 - np.sqrt(1 - self.shrink[plot] * rows.shape[-2])
        return rows - share * rows.mean(axis=-2, keepdims=True)

    def _score(self, information: Floats) -> Floats:
        if self.weights is None:
            return np.linalg.slogdet(information)[1]
        return -np.log(np.abs(np.sum(np.linalg.inv(information) * self.weights, axis=(-2, -1))))


def _best(gains: Floats, current: Ints) -> Ints:
    """The best option of each start, unless it is no better than the current one."""
    starts, best = np.arange(len(gains)), gains.argmax(axis=1)
    now = gains[starts, current]
    return np.where(gains[starts, best] > now + 1e-9 * np.abs(now), best, current)
