"""Choose new runs anywhere in a space."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.candidates import select_runs
from skactive.design.sequential.costs import costs_of
from skactive.inputs import Floats, Rows, Status
from skactive.spaces import Space
from skactive.spaces.domain import snap, without_traces
from skactive.spaces.fixing import fixing
from skactive.spaces.maximize import maximize, neighbours
from skactive.spaces.nearness import OFF_PLAN, separation
from skactive.spaces.sampling import grid_unit, sample_unit
from skactive.strategies.base import with_pending

_GRID_RUNS = 4096
_POOL_RUNS = 1024
_NEARBY_RUNS = 256
_REPEAT_REACH = 1e-4  # of a continuous factor's range
# Log costs of a run that nearly duplicates a pending or failed one, or shares a pending one's risk
_DUPLICATE_LOG_COST, _SHARED_RISK_LOG_COST = 200.0, 100.0


def propose(campaign: Campaign, n: int, fixed: Mapping[int, float], shared: list[int]) -> Floats:
    """The values of ``n`` runs, or of all that are left.

    The columns ``fixed`` have the given values, and those that are ``shared`` one chosen value.
    """
    search = _Search(campaign, fixing(campaign.space, fixed), list(fixed))
    if shared and n > 1:
        values = search.space.from_unit(search.lead(n, shared))[0]
        space = fixing(search.space, {j: values[j] for j in shared})
        search = _Search(campaign, space, list(fixed))
    unit = search.batch(n)
    if len(unit) < n:
        warnings.warn(f"Asked for {n} runs, but the space has only {len(unit)}.", stacklevel=3)
    return search.space.from_unit(without_traces(search.space, unit))


class _Search:
    """The ways to search a space; all runs here are in unit form."""

    def __init__(self, campaign: Campaign, space: Space, given: list[int]) -> None:
        self.campaign, self.space, self.cost = campaign, space, campaign.settings.cost
        self.belief, self.strategy, self.request = campaign.plan(campaign.uses_model)
        if given:
            self.request = replace(self.request, context=self._moved_to(given))
        self.failures = campaign.failures if campaign.strategy.needs_model else None
        self.rng, self.tried = self.request.rng, self.space.to_unit(campaign.history.rows)
        self.leaders = self.tried[campaign.history.leaders(campaign.objective)]
        self.failed = self.tried[campaign.history.records.where(Status.FAILED)]
        self.grid = grid_unit(space, max(_GRID_RUNS, 2 * len(campaign.history)))

    def batch(self, n: int) -> Floats:
        """Choose runs in the way that suits the space and the strategy."""
        if self.grid is not None and len(self.grid):
            return self.select(self.grid, n)
        return self.sample(n) if self.strategy.space_filling else self.optimise(n)

    def lead(self, n: int, shared: list[int]) -> Floats:
        """The best run of those whose ``shared`` settings leave room for a batch of ``n``."""
        if self.grid is None or not len(self.grid):
            return self.batch(1)
        _, group = np.unique(self.grid[:, shared], axis=0, return_inverse=True)
        room = np.bincount(group, separation(self.space, self.grid, self.tried) > 0)[group]
        return self.select(self.grid[room >= min(n, room.max())], 1)

    def select(self, pool: Floats, n: int) -> Floats:
        """Let the strategy fill a batch from a pool."""
        values = self.space.from_unit(pool)
        cost = None if self.cost is None else costs_of(self.cost, self.space.table(values))
        n = n if self.request.replicates else min(n, len(pool))
        request = replace(self.request, n=n, cost=cost)
        plan = self.belief, self.strategy, request
        return pool[select_runs(self.campaign, plan, values, np.empty(0, dtype=np.intp), False)]

    def sample(self, n: int) -> Floats:
        """Continue a space-filling design, or pick one from a pool where it would not do."""
        space = self.space
        if not (space.constrained or self.failures):
            taken = np.where(space.categorical, (self.tried + 0.5) / space.n_levels, self.tried)
            points = self.strategy.extend(taken, n, self.belief.seed)
            shares = zip(space.factors.values(), points.T, strict=True)
            unit = space.to_unit(np.column_stack([f.draw(u, f.low, f.high) for f, u in shares]))
            if len(np.unique(unit, axis=0)) == n and separation(space, unit, self.tried).min() > 0:
                return unit
        return self.select(self._pool(n), n)

    def refine(self, n: int) -> Floats:
        """Select from a broad pool, then again with runs close to the first choice added."""
        pool, request = self._pool(n), self.request
        # Other ways to explore weigh a run by its effect on the pool, which must then stay even.
        if not (request.objective or request.replicates or self.strategy.pointwise):
            return self.select(pool, n)
        # The most telling runs often lie on the bounds, where a sample never falls.
        pushed = pool[: _POOL_RUNS // 2]
        at_bound = ~self.space.categorical & (self.rng.random(pushed.shape) < 0.7)
        pushed = np.where(at_bound, pushed.round(), pushed)
        # In a generous range they may lie decades closer to its start than any sample does.
        early = pool[:_NEARBY_RUNS]
        shrunk = early * 10 ** self.rng.uniform(-8, 0, (len(early), 1))
        pushed = np.vstack([pushed, np.where(self.space.discrete, early, shrunk)])
        pool = np.vstack([pool, pushed[self.space.is_feasible(pushed)], self._near(self.leaders)])
        first = self.select(np.unique(pool, axis=0), n)
        closer = np.vstack([first, self._near(first), pool[:_NEARBY_RUNS]])
        return self.select(np.unique(closer, axis=0), n)

    def optimise(self, n: int) -> Floats:
        """Maximise the acquisition per cost for one run after another, or else refine a pool."""
        belief, encode = self.belief, self._encode
        pending = self.tried[self.campaign.history.records.where(Status.OPEN, Status.PENDING)]
        for _ in range(n):
            request = with_pending(self.request, encode(pending)) if len(pending) else self.request
            if (gain := self.strategy.log_scorer(belief, request)) is None:
                return self.refine(n)

            def score(unit: Floats, gain: Any = gain, pending: Floats = pending) -> Floats:
                return gain(encode(unit)) - self._log_cost(unit, pending)

            ranked = maximize(score, self.space, self.rng, self.leaders, belief.is_smooth)
            pending = np.vstack([pending, self._first_new(ranked, pending)])
        return pending[-n:]

    def _encode(self, unit: Floats) -> Rows:
        return self.campaign.encode_unit(self.belief, unit, self.space)

    def _moved_to(self, given: list[int]) -> Callable[[Rows], Rows]:
        """Under conditions that nobody chooses, the best so far is the best at those."""
        space, is_unit = self.space, self.belief.estimator is None

        def moved(rows: Rows) -> Rows:
            unit = np.array(rows if is_unit else self.campaign.space.encode(rows))
            unit[:, given] = snap(space, unit)[:, given]
            unit = unit[space.is_feasible(unit)] if space.constrained else unit
            unit = unit if len(unit) else sample_unit(space, 1, random_state=0)
            return self._encode(unit)

        return moved

    def _pool(self, n: int) -> Floats:
        pool = sample_unit(self.space, max(_POOL_RUNS, 4 * n), "sobol", self.rng)
        return np.unique(pool, axis=0) if self.space.discrete.all() else pool

    def _near(self, runs: Floats) -> Floats:
        return neighbours(self.space, runs, _NEARBY_RUNS, self.rng) if len(runs) else runs

    def _log_cost(self, unit: Floats, pending: Floats) -> Floats | float:
        log_cost: Floats | float = 0.0
        if self.cost is not None:
            log_cost += np.log(costs_of(self.cost, self.space.decode(unit)))
        if self.failures is not None:
            log_cost += self.failures.log_tries(unit)
            log_cost += _SHARED_RISK_LOG_COST * self.failures.shares_risk(unit, pending)
        if len(avoided := np.vstack([pending, self.failed])) and not self.request.replicates:
            log_cost += _DUPLICATE_LOG_COST * (separation(self.space, unit, avoided) < OFF_PLAN)
        return log_cost

    def _first_new(self, ranked: Floats, pending: Floats) -> Floats:
        taken = np.vstack([self.tried, pending])
        for runs in () if self.request.replicates else (ranked[:1], ranked):
            if len(new := runs[separation(self.space, runs, taken) > _REPEAT_REACH]):
                return new[0]
        return ranked[0]
