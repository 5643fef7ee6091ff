"""Choose new runs anywhere in a space."""

import warnings
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from skactive.design.sequential.costs import costs_of
from skactive.design.sequential.plan import Plan
from skactive.inputs import Floats
from skactive.spaces.maximize import maximize, neighbours
from skactive.spaces.space import Space
from skactive.strategies import Random, ScoreStrategy
from skactive.strategies.acquisition import Acquisition
from skactive.strategies.custom import FunctionStrategy
from skactive.strategies.space_filling import SpaceFilling

_GRID_RUNS = 4096
_POOL_RUNS = 1024
_NEARBY_RUNS = 256
# Shares of a continuous factor's range within which a run is a repeat, or the twin of a run
# that is pending or has failed
_REPEAT_REACH = 1e-4
_TWIN_REACH = 0.02
_TWIN_CHARGE = 200.0
_SHARED_RISK_CHARGE = 100.0


def propose(plan: Plan, space: Space, n: int, cost: Any) -> Floats:
    """The values of ``n`` runs, or of all that are left."""
    proposer = _Proposer(plan, space, cost)
    grid = space.grid_unit(max(_GRID_RUNS, 2 * len(plan.history))) if space.discrete.all() else None
    strategy = plan.strategy
    if grid is not None and len(grid):
        unit = proposer.choose(grid, n)
    elif isinstance(strategy, Acquisition):
        unit = proposer.climb(strategy, n)
    elif isinstance(strategy, Random | SpaceFilling):
        unit = proposer.scatter(n)
    else:
        unit = proposer.zoom(n)
    if len(unit) < n:
        warnings.warn(f"Asked for {n} runs, but the space has only {len(unit)}.", stacklevel=3)
    return space.from_unit(unit)


class _Proposer:
    """The ways to search a space; all runs here are in unit form."""

    def __init__(self, plan: Plan, space: Space, cost: Any) -> None:
        self.plan, self.space, self.cost = plan, space, cost
        self.rng, self.tried = plan.request.rng, space.to_unit(plan.history.rows)
        self.stretch = np.where(space.discrete, 1e12, 1.0)  # any two levels are far apart

    def choose(self, pool: Floats, n: int) -> Floats:
        """Let the strategy fill a batch from a pool."""
        values = self.space.from_unit(pool)
        cost = None if self.cost is None else costs_of(self.cost, self.space.table(values))
        n = n if self.plan.request.replicates else min(n, len(pool))
        return pool[self.plan.choose(values, n, cost=cost)]

    def scatter(self, n: int) -> Floats:
        """Draw runs without a model."""
        space, strategy = self.space, self.plan.strategy
        if isinstance(strategy, Random):
            unit = space.sample_unit(n, "random", self.rng)
        elif isinstance(strategy, SpaceFilling) and not (space.constrained or self.plan.failures):
            is_level = space.categorical
            taken = np.where(is_level, (self.tried + 0.5) / space.n_levels, self.tried)
            cube = strategy.extend(taken, n, self.plan.view.belief.seed)
            shares = zip(space.factors.values(), cube.T, strict=True)
            unit = space.to_unit(np.column_stack([f.draw(u, f.low, f.high) for f, u in shares]))
        else:
            return self.choose(self._pool(n), n)
        is_new = len(np.unique(unit, axis=0)) == n and self._gaps(unit, self.tried).min() > 0
        return unit if is_new else self.choose(self._pool(n), n)

    def zoom(self, n: int) -> Floats:
        """Choose from a broad pool, then again with runs close to the first choice added."""
        pool, request = self._pool(n), self.plan.request
        scores_rows_alone = isinstance(self.plan.strategy, ScoreStrategy | FunctionStrategy)
        # Other ways to explore weigh a run by its effect on the pool, which must then stay even.
        if not (request.direction or request.replicates or scores_rows_alone):
            return self.choose(pool, n)
        # The most telling runs often lie on the bounds, where a sample never falls.
        pushed = pool[: _POOL_RUNS // 2]
        at_bound = ~self.space.categorical & (self.rng.random(pushed.shape) < 0.7)
        pushed = np.where(at_bound, pushed.round(), pushed)
        # In a generous range they may lie decades closer to its start than any sample does.
        early = pool[:_NEARBY_RUNS]
        shrunk = early * 10 ** self.rng.uniform(-8, 0, (len(early), 1))
        pushed = np.vstack([pushed, np.where(self.space.discrete, early, shrunk)])
        pool = np.vstack([pool, pushed[self.space.is_feasible(pushed)], self._near(self._leaders)])
        first = self.choose(np.unique(pool, axis=0), n)
        closer = np.vstack([first, self._near(first), pool[:_NEARBY_RUNS]])
        return self.choose(np.unique(closer, axis=0), n)

    def climb(self, strategy: Acquisition, n: int) -> Floats:
        """Maximise the gain per cost for one run after another, each given those before it."""
        view, space = self.plan.view, self.space
        pending = self.tried[self.plan.history.running]
        request = self.plan.with_running().request
        for _ in range(n):
            gain = strategy.scorer(view.belief, request)

            def score(unit: Floats, gain: Any = gain, pending: Floats = pending) -> Floats:
                return gain(view.rows_from_unit(unit)) - self._log_cost(unit, pending)

            ranked = maximize(score, space, self.rng, around=self._leaders, smooth=view.is_smooth)
            pending = np.vstack([pending, self._first_new(ranked, pending)])
            request = request.with_pending(view.rows_from_unit(pending[-1:]))
        return pending[-n:]

    @property
    def _leaders(self) -> Floats:
        """The best runs so far, if there is an optimum to seek."""
        return self.tried[self.plan.history.leaders(self.plan.request.direction)]

    def _pool(self, n: int) -> Floats:
        pool = self.space.sample_unit(max(_POOL_RUNS, 4 * n), "sobol", self.rng)
        return np.unique(pool, axis=0) if self.space.discrete.all() else pool

    def _near(self, runs: Floats) -> Floats:
        return neighbours(self.space, runs, _NEARBY_RUNS, self.rng) if len(runs) else runs

    def _gaps(self, unit: Floats, others: Floats) -> Floats:
        """How far each run is from the nearest of the others."""
        distances = cdist(unit * self.stretch, others * self.stretch, "chebyshev")
        return distances.min(axis=1, initial=np.inf)

    def _log_cost(self, unit: Floats, pending: Floats) -> Floats | float:
        log_cost: Floats | float = 0.0
        if self.cost is not None:
            log_cost += np.log(costs_of(self.cost, self.space.decode(unit)))
        if self.plan.failures is not None:
            log_cost += self.plan.failures.log_tries(unit)
            log_cost += _SHARED_RISK_CHARGE * self.plan.failures.shares_risk(unit, pending)
        avoided = np.vstack([pending, self.tried[self.plan.history.failed]])
        if len(avoided) and not self.plan.request.replicates:
            log_cost += _TWIN_CHARGE * (self._gaps(unit, avoided) < _TWIN_REACH)
        return log_cost

    def _first_new(self, ranked: Floats, pending: Floats) -> Floats:
        if not self.plan.request.replicates:
            taken = np.vstack([self.tried, pending])
            for runs in ranked[:1], ranked:
                if len(new := runs[self._gaps(runs, taken) > _REPEAT_REACH]):
                    return np.asarray(new[0])
        return np.asarray(ranked[0])
