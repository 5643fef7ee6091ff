"""Everything that one choice of runs rests on, and the choice among given candidates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skactive.base.querying import Pool, QueryMixin
from skactive.design.sequential.candidates import allowed, blurred_keys
from skactive.design.sequential.failures import FailureModel
from skactive.design.sequential.history import History
from skactive.design.sequential.surrogate import View
from skactive.inputs import (
    Floats,
    Ints,
    Rows,
    check_costs,
    check_count,
    check_positions,
    n_rows,
    row_keys,
    take_rows,
)
from skactive.models.beliefs import Belief
from skactive.strategies import Request, Strategy
from skactive.strategies.base import best_first
from skactive.strategies.batch import per_cost

_LARGEST_LOG_CHARGE = 600.0  # still finite once exponentiated


@dataclass(frozen=True)
class Plan(QueryMixin):
    """A strategy, with the belief and the history that it is to act on.

    ``query`` and ``utility`` take candidates in the form of the history's rows. With none, the
    candidates are the runs of the history that have no result.
    """

    history: History
    view: View
    strategy: Strategy
    request: Request
    failures: FailureModel | None

    def choose(self, X: Rows, n: int, pending: Any = None, cost: Any = None) -> Ints:
        """``query``, keeping to the space and away from where runs fail."""
        plan, rows = (self, self.history.rows) if X is None else (self.with_running(), X)
        pool = self._pool(X)
        if (space := self.history.space) is not None:
            pool = replace(pool, on_offer=pool.on_offer & allowed(space, rows))
        if self.failures is None or not n_rows(rows):
            return plan._choose(pool, n, pending, cost)
        log_tries = self.failures.log_tries(unit := self.failures.encode(rows))
        # Squeezed so that the riskiest candidates keep their order.
        tries = np.exp(_LARGEST_LOG_CHARGE * log_tries / (_LARGEST_LOG_CHARGE + log_tries))
        cost = tries if cost is None else tries * check_costs(cost, len(tries))
        # Not every strategy weighs cost, so risky candidates are left out while enough others stay.
        n, waiting = check_count(n, "n"), check_positions(pending, "pending", len(unit))
        safe = pool.on_offer & self.failures.is_safe(unit)
        untried = safe & ~np.isin(row_keys(pool.rows), pool.seen)
        untried[waiting] = False
        if untried.sum() < n:
            return plan._choose(pool, n, waiting, cost)
        if not self.request.direction or self.request.replicates:
            return plan._choose(replace(pool, on_offer=safe), n, waiting, cost)
        taken = unit[waiting]
        if len(waiting):
            plan = replace(plan, request=plan.request.with_pending(take_rows(pool.rows, waiting)))
        if X is not None and len(running := self.history.running):
            taken = np.vstack([taken, self.failures.encode(take_rows(self.history.rows, running))])
        shortlist = plan._shortlist(pool, np.flatnonzero(untried), n, cost)
        rows = take_rows(pool.rows, shortlist)
        return shortlist[plan._spread_risk(rows, unit[shortlist], taken, n, cost[shortlist])]

    def _shortlist(self, pool: Pool, positions: Ints, n: int, cost: Floats) -> Ints:
        """The best of these positions, since a batch that spreads risk scores them n times."""
        if n == 1 or len(positions) <= (size := self.strategy.shortlist_size(len(positions), n)):
            return positions
        rows = take_rows(pool.rows, positions)
        scores = self.strategy.scores(self.view.belief, rows, self.request)
        return positions[best_first(per_cost(scores, cost[positions]), size)]

    def _spread_risk(self, rows: Rows, unit: Floats, taken: Floats, n: int, cost: Floats) -> Ints:
        """Choose one row after another, so that they do not all fail for the same reason."""
        assert self.failures is not None
        picks = np.empty(0, dtype=np.intp)
        for _ in range(n):
            apart = ~self.failures.shares_risk(unit, np.vstack([taken, unit[picks]]))
            apart[picks] = False
            pool = Pool(rows, apart if apart.any() else ~apart)
            picks = np.append(picks, self._choose(pool, 1, picks, cost))
        return picks

    def _pool(self, X: Rows) -> Pool:
        history, rows = self.history, self.view.rows
        if X is None:
            waiting = np.isin(np.arange(len(history)), history.running)
            keys = row_keys(rows(history.rows))
            return Pool(rows(history.rows), waiting, keys[~waiting])
        on_offer = np.ones(n_rows(X), dtype=bool)
        if not len(history):
            return Pool(rows(X), on_offer)
        candidates = rows(X)
        tried = np.flatnonzero(np.isin(blurred_keys(X), blurred_keys(history.rows)))
        return Pool(candidates, on_offer, row_keys(take_rows(candidates, tried)))

    def _plan(self) -> tuple[Belief, Strategy, Request]:
        return self.view.belief, self.strategy, self.request

    def with_running(self) -> "Plan":
        """The plan that takes the running runs into account."""
        if not len(self.history.running):
            return self
        pending = self.view.rows(take_rows(self.history.rows, self.history.running))
        return replace(self, request=replace(self.request, pending=pending))
