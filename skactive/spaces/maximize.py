"""Find where a score is highest in a space.

The score takes many runs at once, in unit form, so every stage works on all its starts together:
a broad sample, random moves that keep the constraints, sweeps over the levels of each discrete
factor, and quasi-Newton ascent in the continuous ones.
"""

from collections.abc import Callable

import numpy as np

from skactive.inputs import Floats, Rng
from skactive.spaces.ascent import ascend
from skactive.spaces.domain import described, mixtures, snap, unit_levels, without_traces
from skactive.spaces.sampling import perturb, sample_unit
from skactive.spaces.space import Space

Score = Callable[[Floats], Floats]

_BROAD_RUNS = 384
_NEARBY_RUNS = 256
_N_STARTS = 4
_START_SPACING = 0.1
_WANDER_SCALES = (0.3, 0.15, 0.08, 0.04, 0.02, 0.008, 0.003)
_WANDER_RUNS = 48
_MOST_LEVELS_SWEPT = 256
_MOST_TAKERS = 6


def maximize(
    score: Score, space: Space, rng: Rng, around: Floats | None = None, smooth: bool = True
) -> Floats:
    """Search a space, and return the feasible runs that were scored, best first.

    Parameters
    ----------
    score : callable
        Maps (n, d) runs in unit form to (n,) values.
    space : Space
    rng : Generator
    around : ndarray of shape (k, d), optional
        Promising runs, whose neighbourhoods are searched closely.
    smooth : bool, default=True
        Whether the score has useful slopes; that of a forest has none.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive import Space
    >>> space = Space({"x": (0, 1), "y": (0, 1)})
    >>> bowl = lambda unit: -((unit - [0.25, 2.0]) ** 2).sum(axis=1)
    >>> maximize(bowl, space, np.random.default_rng(0))[0].round(3)
    array([0.25, 1.  ])
    """
    search = _Search(score, space)
    sample = sample_unit(space, _BROAD_RUNS, "random", rng)
    if around is not None and len(around):
        sample = np.vstack([sample, neighbours(space, around, _NEARBY_RUNS, rng)])
    search.start_from(sample)
    if space.constrained or not smooth:
        for scale in _WANDER_SCALES:
            copies = np.repeat(search.runs, _WANDER_RUNS, axis=0)
            search.try_moves(perturb(space, copies, rng, scale))
    search.try_faces()
    free = np.flatnonzero(~space.discrete & ~space.linear.involved)
    search.sweep_levels()
    if smooth and len(free):
        search.runs, search.values = ascend(score, search.evaluate, search.runs, free)
        if search.sweep_levels():
            ascend(score, search.evaluate, search.runs, free)
    return search.ranked()


def neighbours(space: Space, around: Floats, n: int, rng: Rng) -> Floats:
    """Up to ``n`` feasible runs near those of ``around``, at distances from tiny to large."""
    runs = np.resize(snap(space, around), (n, len(space)))
    if space.constrained:
        parts = np.array_split(runs[space.is_feasible(runs)], 3)
        scaled = zip(parts, (0.2, 0.04, 0.008), strict=True)
        return np.vstack([perturb(space, p, rng, scale) if len(p) else p for p, scale in scaled])
    scale = np.geomspace(0.002, 0.4, n)[:, None]
    moved = runs + scale * rng.standard_normal(runs.shape)
    for j in np.flatnonzero(space.categorical):
        other = rng.integers(int(space.n_levels[j]), size=n)
        moved[:, j] = np.where(rng.random(n) < scale[:, 0], other, runs[:, j])
    return snap(space, moved)


class _Search:
    """A few runs that climb, and a record of all that were scored."""

    def __init__(self, score: Score, space: Space) -> None:
        self.score, self.space = score, space
        self.scored: list[tuple[Floats, Floats]] = []

    def evaluate(self, runs: Floats) -> Floats:
        values = self.score(runs)
        if self.space.constrained:
            values = np.where(self.space.is_feasible(runs), values, -np.inf)
        self.scored.append((runs, values))
        return values

    def start_from(self, sample: Floats) -> None:
        """Take the best runs that are not close to a better one."""
        values = self.evaluate(sample := without_traces(self.space, sample))
        open_values = values.copy()
        starts: list[int] = []
        while len(starts) < _N_STARTS and open_values.max() > -np.inf:
            starts.append(best := int(open_values.argmax()))
            open_values[np.abs(sample - sample[best]).max(axis=1) < _START_SPACING] = -np.inf
        self.runs, self.values = sample[starts or [0]], values[starts or [0]]

    def try_moves(self, moves: Floats) -> bool:
        """Let each run take the best of its equal share of ``moves``; say whether any did."""
        moves = without_traces(self.space, moves)
        values = self.evaluate(moves).reshape(len(self.runs), -1)
        best = values.argmax(axis=1) + values.shape[1] * np.arange(len(self.runs))
        better = values.flat[best] > self.values
        self.runs[better], self.values[better] = moves[best[better]], values.flat[best[better]]
        return bool(better.any())

    def try_faces(self) -> None:
        """Move each ingredient of a mixture wholly into another, which random moves never do."""
        space, identity = self.space, np.eye(len(self.space))
        for group in mixtures(space):
            for _ in group:
                moves = []
                for run in space.from_unit(self.runs):
                    takers = group[np.argsort(-run[group])[:_MOST_TAKERS]]
                    givers = group
                    if space.linear.sparsity:  # any ingredient may take the place of one in use
                        takers, givers = (
                            group,
                            group[np.argsort(-run[group])[: space.linear.sparsity.most]],
                        )
                    directions = (identity[takers, None] - identity[givers]).reshape(-1, len(run))
                    reach = np.nan_to_num(space.linear.interval(run, directions)[1], posinf=0.0)
                    moves.append(snap(space, space.to_unit(run + reach[:, None] * directions)))
                if not self.try_moves(np.vstack(moves)):
                    break

    def sweep_levels(self) -> bool:
        """Change one discrete factor at a time while that helps; say whether it ever did."""
        factors = np.flatnonzero(self.space.discrete).tolist()
        for sweep in range(2 * len(factors)):
            blocks = []
            for j in factors:
                levels = self._levels_to_try(j)
                blocks.append(np.repeat(self.runs[:, None], levels.shape[-1], axis=1))
                blocks[-1][:, :, j] = levels
            if not self.try_moves(np.hstack(blocks).reshape(-1, len(self.space))):
                return sweep > 0
        return len(factors) > 0

    def ranked(self) -> Floats:
        runs, values = map(np.concatenate, zip(*self.scored, strict=True))
        order = np.argsort(-values, kind="stable")
        return np.asarray(runs[order[values[order] > -np.inf]])

    def _levels_to_try(self, j: int) -> Floats:
        factor = self.space.factors[self.space.names[j]]
        if self.space.categorical[j] or factor.n_levels <= 32:
            # Untried levels are alike to a model, unless they have descriptors.
            return unit_levels(
                self.space, j, None if j in described(self.space) else _MOST_LEVELS_SWEPT
            )
        strides = 2 ** np.arange(int(factor.n_levels).bit_length())
        here = factor.position(factor.from_unit(self.runs[:, j]))[:, None]
        positions = np.clip(here + np.r_[strides, -strides], 0, int(factor.n_levels) - 1)
        return factor.to_unit(factor.level(positions))
