"""Random walks over the runs that meet linear constraints, for regions too thin to hit by chance.

Many chains move at once. They start between the region's corners and take two kinds of step.
One redraws a single factor while others make up for it in the equalities. The other follows the
difference between two chains, so it adapts to any shape, and whole multiples of it keep discrete
factors on their levels. In a sparse mixture, amounts move from one ingredient to another instead.
"""

from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, qr
from scipy.optimize import Bounds, LinearConstraint, milp

from skactive.inputs import Floats, Ints, Rng
from skactive.spaces.constraints import LinearConstraints
from skactive.spaces.factors import Discrete, Real
from skactive.spaces.sparsity import Sparsity

_FEWEST_CHAINS = 64
_MOST_SEARCH_NODES = 20_000


class Walk:
    """Moves of the constrained factors of feasible runs, in the user's units."""

    def __init__(self, linear: LinearConstraints) -> None:
        self.linear = linear
        self.columns = np.flatnonzero(linear.involved)
        self._log = linear.involved & [factor.log for factor in linear.factors]

    @cached_property
    def corners(self) -> Floats:
        """Feasible runs where each constrained factor is lowest and highest; none if none exist."""
        offset, mapping, upper, integral, choices = self._variables()
        rows, bounds = self.linear.one_sided
        scaled, bounds = rows @ mapping, bounds - rows @ offset
        if (sparsity := self.linear.sparsity) is not None:
            # One switch for each ingredient: least * on <= amount <= high * on.
            at, on = sparsity.columns, np.eye(len(sparsity.columns))
            scaled = np.block(
                [
                    [scaled, np.zeros((len(scaled), len(at)))],
                    [mapping[at], -on * self.linear.high[at]],
                    [-mapping[at], on * sparsity.least],
                    [np.zeros((1, len(upper))), np.ones((1, len(at)))],
                ]
            )
            bounds = np.r_[bounds, -offset[at], offset[at], sparsity.most]
            mapping, choices = (np.pad(each, [(0, 0), (0, len(at))]) for each in (mapping, choices))
            upper, integral = (np.r_[each, np.ones(len(at))] for each in (upper, integral))
        size = np.abs(scaled).max(axis=1)
        size[size == 0] = 1.0
        constraints = [
            LinearConstraint(scaled / size[:, None], ub=bounds / size),
            LinearConstraint(choices, ub=1.0),
        ]
        found = []
        for objective in (*mapping[self.columns], *-mapping[self.columns]):
            solution = milp(
                objective / (np.abs(objective).max() or 1.0),
                constraints=constraints,
                integrality=integral,
                bounds=Bounds(0, upper),
                options={"node_limit": _MOST_SEARCH_NODES, "mip_rel_gap": 0.05},
            )
            if solution.x is None:
                break
            found.append(offset + mapping @ solution.x)
            if sparsity is not None:  # the solver's zeros are only within its tolerance
                found[-1][at] *= solution.x[-len(at) :].round() * (found[-1][at] > 1e-9)
        corners = self._snap(np.reshape(found, (-1, len(offset))))
        return corners[self.linear.satisfied(corners)]

    def _variables(self) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Write runs as ``offset + mapping @ v``, with v between 0 and `upper`.

        A stepped factor counts steps. A list of numbers has one switch for each value but the
        first, and a row of `choices` lets at most one be on.
        """
        offset, high = (bound.copy() for bound in self.linear.box)
        blocks, upper, integral = [], [], []
        for j, factor in enumerate(self.linear.factors):
            effects, most, whole = np.array([high[j] - offset[j]]), 1.0, False
            if isinstance(factor, Discrete) and factor.n_levels > 1:
                effects, whole = np.array(factor.values[1:]) - factor.low, True
            elif isinstance(factor, Real) and factor.step is not None:
                effects, most, whole = np.array([factor.step]), factor.n_levels - 1, True
            if whole:
                offset[j] = factor.low
            blocks.append(effects)
            upper += [most] * len(effects)
            integral += [whole] * len(effects)
        choices = block_diag(*(np.full(len(block), float(len(block) > 1)) for block in blocks))
        return offset, block_diag(*blocks), np.array(upper), np.array(integral), choices

    def sample(self, n: int, rng: Rng) -> Floats:
        """Return `n` runs spread over the region, which must have corners."""
        n_chains = max(n, _FEWEST_CHAINS)
        values = self.corners[rng.integers(len(self.corners), size=n_chains)]
        blends = rng.dirichlet(np.full(len(self.corners), 0.5), n_chains) @ self.corners
        self._accept(values, self._snap(blends), np.ones(n_chains))
        for _ in range(8 + len(self.columns)):
            self.sweep(values, rng)
            for _ in range(0 if self.linear.sparsity else 1 + len(self.columns) // 3):
                self._follow_differences(values, rng)
        return values[:n]

    def sweep(self, values: Floats, rng: Rng, reach: float | None = None) -> None:
        """Redraw each free factor in place, within `reach` of where it is on the unit scale."""
        if (sparsity := self.linear.sparsity) is not None:
            self._transfer(values, sparsity, rng, reach)
        for j, direction in self._axes(rng):
            if sparsity is not None and j in sparsity.columns:
                continue
            factor, here = self.linear.factors[j], values[:, j]
            least, greatest = self.linear.interval(values, direction)
            low, high = np.maximum(here + least, factor.low), here + greatest
            if reach is not None:
                unit, window = factor.to_unit(here), max(reach, 1.5 / factor.n_levels)
                low = np.maximum(low, factor.from_unit(unit - window))
                high = np.minimum(high, factor.from_unit(unit + window))
            change = factor.draw(rng.random(len(values)), low, high) - here
            proposal = self._snap(values + np.outer(change, direction), np.flatnonzero(direction))
            others = self._log & (np.arange(len(direction)) != j)
            odds = np.prod(values[:, others] / proposal[:, others], axis=1)
            self._accept(values, proposal, odds - rng.random(len(values)))

    def _transfer(self, values: Floats, sparsity: Sparsity, rng: Rng, reach: float | None) -> None:
        linear = self.linear
        for step in range(sparsity.most):
            proposal = self._snap(sparsity.transfer(values, linear.high, rng, reach or 1.0))
            if len(linear.A_eq) > 1:  # what is in use makes up for the other equalities
                free = linear.continuous & (
                    (proposal != 0) | ~np.isin(range(len(linear.low)), sparsity.columns)
                )
                misses = (proposal @ linear.A_eq.T - linear.b_eq)[..., None]
                proposal = self._snap(
                    proposal - free * (np.linalg.pinv(linear.A_eq * free[:, None]) @ misses)[..., 0]
                )
            # Of neighbours, some must stay one small step away.
            self._accept(values, proposal, rng.random(len(values)) - (0.6 if step else 0.0))

    def _axes(self, rng: Rng) -> list[tuple[int, Floats]]:
        """Pick factors to make up the equalities; return every other factor with its move."""
        linear = self.linear
        span = np.where(linear.high > linear.low, linear.high - linear.low, 1.0)
        rows = linear.A_eq * span
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        # Continuous factors can make up any amount, so they are usually picked first.
        preference = rng.random(len(span)) * np.where(linear.continuous, 10.0, 1.0)
        lengths = np.linalg.norm(rows, axis=0)
        _, order = qr(rows * preference / np.where(lengths, lengths, 1.0), mode="r", pivoting=True)
        dependent = order[: np.linalg.matrix_rank(rows) if len(rows) else 0]
        moves = np.eye(len(span))
        moves[:, dependent] = -np.linalg.lstsq(rows[:, dependent], rows)[0].T
        moves[np.abs(moves) < 1e-13] = 0.0
        free = rng.permutation(np.setdiff1d(self.columns, dependent))
        return [(int(j), moves[j] * span / span[j]) for j in free]

    def _follow_differences(self, values: Floats, rng: Rng) -> None:
        n = len(values)
        direction = (values[rng.permutation(n)] - values[rng.permutation(n)]) * self.linear.involved
        least, greatest = np.clip(self.linear.interval(values, direction), -1e3, 1e3)
        if self.linear.continuous[self.columns].all():
            length = rng.uniform(least, greatest)
        else:
            length = np.floor(rng.uniform(np.ceil(least - 1e-9), np.floor(greatest + 1e-9) + 1))
        # Differences magnify rounding errors in the equalities, so those are taken out each time.
        proposal = self._snap(self.linear.restore_equalities(values + length[:, None] * direction))
        odds = np.prod(values[:, self._log] / proposal[:, self._log], axis=1)
        self._accept(values, proposal, odds - rng.random(n))

    def _snap(self, values: Floats, columns: Ints | None = None) -> Floats:
        for j in self.columns if columns is None else columns:
            values[:, j] = self.linear.factors[j].snap(values[:, j])
        return values

    def _accept(self, values: Floats, proposal: Floats, merit: Floats) -> None:
        taken = (merit > 0) & self.linear.satisfied(proposal)
        np.copyto(values, proposal, where=taken[:, None])
