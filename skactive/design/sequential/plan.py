"""Everything that one choice of runs rests on, and the choice among given candidates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skactive.base.querying import Pool, QueryMixin
from skactive.design.sequential.failures import FailureModel
from skactive.design.sequential.history import History
from skactive.design.sequential.surrogate import View
from skactive.inputs import Floats, Rows, check_costs, n_rows, row_keys, take_rows
from skactive.models.beliefs import Belief
from skactive.strategies import Request, Strategy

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

    def charged(self, candidates: Rows, cost: Any) -> Floats | None:
        """The cost of a result from each candidate, which grows with the risk of failure."""
        if self.failures is None or not n_rows(candidates):
            return None if cost is None else check_costs(cost, n_rows(candidates))
        log_tries = self.failures.log_tries(self.failures.encode(candidates))
        # Squeezed so that the riskiest candidates keep their order.
        tries = np.exp(_LARGEST_LOG_CHARGE * log_tries / (_LARGEST_LOG_CHARGE + log_tries))
        return tries if cost is None else tries * check_costs(cost, n_rows(candidates))

    def _pool(self, X: Rows) -> Pool:
        history, rows = self.history, self.view.rows
        if X is None:
            on_offer = np.isin(np.arange(len(history)), history.running)
            keys = row_keys(rows(history.rows))
            return Pool(rows(history.rows), on_offer, keys[~on_offer])
        on_offer = np.ones(n_rows(X), dtype=bool)
        if not len(history):
            return Pool(rows(X), on_offer)
        return Pool(rows(X), on_offer, row_keys(rows(history.rows)))

    def _plan(self) -> tuple[Belief, Strategy, Request]:
        return self.view.belief, self.strategy, self.request

    def with_running(self) -> "Plan":
        """The plan that takes the running runs into account."""
        if not len(self.history.running):
            return self
        pending = self.view.rows(take_rows(self.history.rows, self.history.running))
        return replace(self, request=replace(self.request, pending=pending))
