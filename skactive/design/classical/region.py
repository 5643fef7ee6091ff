"""Where runs may lie: a pool of promising points, and the moves from one point to the next.

Points are rows of a space's ``values``.
"""

import math
from functools import cached_property
from itertools import combinations, cycle
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy.linalg import null_space

from skactive.inputs import Floats, Ints, Rng, as_frame, check_memory, row_keys
from skactive.linalg import nearest
from skactive.spaces import Discrete, Real, Space
from skactive.spaces.domain import one_hot, unit_levels
from skactive.spaces.sampling import grid_unit, perturb, sample_unit
from skactive.spaces.space import as_space

_SMALL_SPACE = 512
_LARGEST_GRID = 2500
_SAMPLED_POOL = 1024
_REFERENCE_POINTS = 4096
_MOST_LEVELS_TRIED = 7


class Region:
    """A space, or the rows of a table of candidates, of whose columns a model may use some."""

    def __init__(self, space: Any, rng: Rng, used: list[str] | None = None) -> None:
        self.rng, self.candidates = rng, None
        if is_into_dataframe(space) or isinstance(space, np.ndarray):
            self.candidates = as_frame(space)
            columns = [name for name in used or () if name in self.candidates]
            self.space = _covering_space(self.candidates[columns] if columns else self.candidates)
        else:
            self.space = as_space(space)

    @cached_property
    def everything(self) -> Floats | None:
        """All points, if they are few or were listed."""
        space = self.space
        if self.candidates is not None:
            return space.read(self.candidates)
        grid = grid_unit(space, _REFERENCE_POINTS) if space.discrete.all() else None
        return None if grid is None or not len(grid) else space.from_unit(grid)

    @cached_property
    def reference(self) -> Floats:
        """Points spread evenly over the region, for averages."""
        if self.everything is not None:
            return self.everything
        return self.space.from_unit(sample_unit(self.space, _REFERENCE_POINTS, "sobol", self.rng))

    def pool(self, n_levels: int | None, n_terms: int) -> tuple[Floats, bool]:
        """Points among which good runs lie, and whether they are a whole grid.

        Optimal runs of a polynomial lie near a grid of ``n_levels`` a factor; None is any model.
        """
        space, listed = self.space, self.everything
        is_irregular = self.candidates is not None or space.constrained or n_levels is None
        if listed is not None and (is_irregular or len(listed) <= _SMALL_SPACE):
            return listed, True
        levels = [self._levels(j, n_levels) for j in range(len(space))]
        size = max(_SAMPLED_POOL, 4 * n_terms)
        is_whole = math.prod(map(len, levels)) <= _LARGEST_GRID
        if is_whole:
            unit = np.stack(np.meshgrid(*levels, indexing="ij"), axis=-1).reshape(-1, len(space))
        else:
            unit = np.column_stack([self.rng.choice(each, size) for each in levels])
        points = space.from_unit(unit[space.is_feasible(unit)])
        if space.constrained:
            return distinct(np.vstack([points, self._boundary(size // 4)])), False
        return points, is_whole

    def _levels(self, j: int, count: int | None) -> Floats:
        space = self.space
        if space.categorical[j]:
            return unit_levels(space, j)
        if count is None:
            numeric = int((~space.categorical).sum())
            count = int(np.clip(_SMALL_SPACE ** (1 / numeric), 4, 64)) | 1
        # Saturating models put runs orders of magnitude below the top of a range.
        unit = np.r_[np.linspace(0, 1, count), np.geomspace(1e-6, 0.02, count // 8)]
        factor = space.factors[space.names[j]]
        return np.unique(factor.to_unit(factor.from_unit(unit)))

    def _boundary(self, size: int) -> Floats:
        """Points inside a constrained space, on its faces and corners, and between corners."""
        space, rng = self.space, self.rng
        stages = [points := space.from_unit(sample_unit(space, size, "random", rng))]
        for step in range(1, 4 * len(space) + 1 if len(self._directions) else 0):
            direction = rng.choice(self._directions, size) * rng.choice([-1, 1], (size, 1))
            reach = space.linear.interval(points, direction)[1]
            points = self._or_else(points + reach[:, None] * direction, points)
            stages += [points] if step in (len(space) // 2, 4 * len(space)) else []
        between = np.where(space.categorical, points, (points + rng.permutation(points)) / 2)
        return np.vstack([*stages, self._or_else(between, points)])

    def steps(self, finest: float) -> list[float | None]:
        """Ever shorter steps for ``neighbours``, as far as the levels of the factors allow."""
        most_levels = self.space.n_levels[~self.space.categorical].max(initial=0)
        if most_levels <= 3:
            return [None]
        shorter = 0.1 / 6.0 ** np.arange(1, 12)
        return [None, 0.1, *shorter[shorter >= max(finest, 1 / (6 * most_levels))]]

    def neighbours(self, points: Floats, step: float | None) -> Floats:
        """Each point, then feasible points one move from it: (points, moves, d).

        Moves go to every other level, to the ends and the middle of each line through the
        point, and, given a ``step`` as a share of the range, a short way along each line.
        """
        space, (count, width) = self.space, points.shape
        n_moves = np.where(space.categorical, space.n_levels, 7).sum() + 5 * len(self._directions)
        check_memory(24 * points.size * n_moves, f"Moving {count:,} runs of {width:,} factors")
        moves = [points[:, None]]
        for j in np.flatnonzero(~space.linear.involved | space.categorical):
            unit = self._moves_of(int(j), points[:, j], step)
            moves.append(np.repeat(points[:, None], unit.shape[-1], axis=1))
            moves[-1][:, :, j] = space.factors[space.names[j]].from_unit(unit)
        if not space.constrained:
            return np.hstack(moves)
        for direction in self._directions:
            low, high = space.linear.interval(points, direction)
            short = [] if step is None else [np.clip(t * step, low, high) for t in (-1, 1)]
            lengths = np.column_stack([low, high, (low + high) / 2, *short])
            moves.append(points[:, None] + lengths[..., None] * direction)
        # Random moves slide along curved limits, and keep equalities among whole numbers.
        copies = space.to_unit(np.repeat(points, 16, axis=0))
        wandered = space.from_unit(perturb(space, copies, self.rng, step or 0.3))
        trials = np.hstack([*moves, wandered.reshape(count, -1, width)])
        origins = np.repeat(points, trials.shape[1], axis=0)
        return self._or_else(trials.reshape(-1, width), origins).reshape(trials.shape)

    def _moves_of(self, j: int, values: Floats, step: float | None) -> Floats:
        space, factor = self.space, self.space.factors[self.space.names[j]]
        if space.categorical[j] or factor.n_levels <= (3 if step is None else _MOST_LEVELS_TRIED):
            return unit_levels(space, j)
        if step is None:
            return np.array([0.0, 0.5, 1.0])
        step = max(step, 2 / factor.n_levels)
        nearby = factor.to_unit(values)[:, None] + step * np.array([-1, -0.35, 0.35, 1])
        return np.hstack([np.tile([0.0, 0.5, 1.0], (len(values), 1)), nearby])

    @cached_property
    def _directions(self) -> Floats:
        """Moves of few constrained factors that keep the equalities, or follow one more limit."""
        linear = self.space.linear
        span, involved = linear.high - linear.low, np.flatnonzero(linear.involved)
        rank = np.linalg.matrix_rank(linear.A_eq * span) if len(linear.A_eq) else 0
        found = []
        for kept in (linear.A_eq, *(np.vstack([linear.A_eq, row]) for row in linear.A_ub)):
            for size in range(1, min(rank + len(kept) - len(linear.A_eq) + 1, 3) + 1):
                for columns in map(list, combinations(involved, size)):
                    part = (kept * span)[:, columns]
                    basis = null_space(part) if len(part) else np.eye(size)
                    if basis.shape[1] == 1 and np.abs(basis).min() > 1e-9:
                        found.append(np.zeros(len(span)))
                        found[-1][columns] = basis[:, 0] / basis[np.abs(basis).argmax(), 0]
        return distinct(np.reshape(found, (-1, len(span)))) * span

    def _or_else(self, trials: Floats, fallback: Floats) -> Floats:
        """Put trials on the levels, and replace those that are not feasible."""
        linear = self.space.linear
        unit = self.space.to_unit(np.clip(trials, linear.low, linear.high))
        # Rounding leaves a move to a bound a hair short of it.
        unit = np.where(np.abs(unit - unit.round()) < 1e-12, unit.round(), unit)
        return np.where(self.space.is_feasible(unit)[:, None], self.space.from_unit(unit), fallback)

    def centres(self, count: int) -> Floats:
        """Runs nearest to the middle of the numbers, which go through the levels of the others."""
        space, options = self.space, self.reference
        unit = space.to_unit(options)
        middle = np.where(
            space.linear.involved | (space.feasible is not None), unit.mean(axis=0), 0.5
        )
        # A turn for each combination of levels, or as near to that as the count allows
        periods = np.cumprod(np.r_[1, np.where(space.categorical, space.n_levels, 1)[:-1]])
        turns = np.arange(count)[:, None]
        levels = (turns + turns // periods * (periods > 1)) % np.where(
            space.categorical, space.n_levels, 1
        )
        wanted = np.where(space.categorical, levels, middle)
        if self.candidates is None and space.is_feasible(wanted).all():
            return space.from_unit(wanted)
        return options[nearest(one_hot(space, wanted), one_hot(space, unit))[1]]

    def holds(self, points: Floats) -> bool:
        """Whether all these runs may be made."""
        if self.candidates is None:
            return bool(self.space.is_feasible(self.space.to_unit(points)).all())
        return bool(np.isin(row_keys(points), row_keys(self.everything)).all())

    def unused(self, taken: Floats) -> Floats:
        """The runs that are left once each of these has used one up."""
        if self.everything is None:
            raise ValueError(
                f"replicates=False needs a table of candidates, or a space of at most "
                f"{_REFERENCE_POINTS:,} combinations of levels."
            )
        ours, theirs = (pd.Series(row_keys(each)) for each in (self.everything, taken))
        used = ours.map(theirs.value_counts()).fillna(0)
        return self.everything[ours.groupby(ours).cumcount() >= used]

    def table(self, points: Floats) -> pd.DataFrame:
        """Runs as the user writes them. Candidates keep their index, and equal ones take turns."""
        if self.candidates is None:
            return self.space.table(points)
        copies = pd.Series(keys := row_keys(self.everything)).groupby(keys).indices
        turns = {key: cycle(rows) for key, rows in copies.items()}
        return self.candidates.iloc[[next(turns[key]) for key in row_keys(points)]].copy()


def distinct(points: Floats) -> Floats:
    """Drop repeated points, keeping the order."""
    offsets = points - points.min(axis=0, initial=np.inf)  # or single precision could merge all
    return points[~pd.Index(row_keys(offsets.astype(np.float32))).duplicated()]


def farthest_first(points: Floats, taken: Floats, n: int) -> Ints:
    """Pick points one by one, each as far as can be from those taken and picked before it."""
    gaps = np.full(len(points), np.inf)
    for point in taken:
        gaps = np.minimum(gaps, ((points - point) ** 2).sum(axis=1))
    picks = np.empty(n, dtype=np.intp)
    for k in range(n):
        picks[k] = gaps.argmax()
        gaps = np.minimum(gaps, ((points - points[picks[k]]) ** 2).sum(axis=1))
        # Once every point is taken, replicates are spread over them.
        gaps[picks[k]] -= 1e-9
    return picks


def _covering_space(table: pd.DataFrame) -> Space:
    factors = dict(Space.from_table(table).factors)
    values = Space(factors).read(table)
    for (name, factor), column in zip(factors.items(), values.T, strict=True):
        if isinstance(factor, Real | Discrete):
            # A polynomial in the logarithm has to be asked for.
            factors[name] = Discrete(np.unique(column), log=False)
    return Space(factors)
