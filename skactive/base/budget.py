"""Hold a loop to its budget, and a method to picks that are allowed."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from skactive.inputs import Bools, Floats, Ints, check_count
from skactive.inputs.checks import check_positions


@dataclass(frozen=True)
class Budget:
    """What a run may spend: a number of picks, or a total cost."""

    total: float
    batch_size: int
    in_cost: bool

    @classmethod
    def checked(cls, total: Any, batch_size: Any, in_cost: bool) -> Self:
        """Build a budget from a user's arguments."""
        if not in_cost:
            total = check_count(total, "budget")
        elif not (isinstance(total, Real) and 0 < float(total) < np.inf):
            raise ValueError(f"With costs, budget is a positive total cost; got {total!r}.")
        return cls(total, check_count(batch_size, "batch_size"), in_cost)

    def next_batch(self, spent: float) -> int:
        """Say how many picks to ask for next."""
        if self.in_cost:
            return self.batch_size if spent < self.total else 0
        return min(self.batch_size, round(self.total - spent))

    def covers(self, spending: Floats) -> Bools:
        """Whether the budget pays for this much; the slack lets three picks of 0.1 fit into 0.3."""
        return spending <= self.total * (1 + 1e-12)

    def affordable(self, costs: Floats, spent: float) -> int:
        """Count the picks, from the first on, that the rest of the budget pays for."""
        steps = costs if self.in_cost else np.ones(len(costs))
        return int(self.covers(spent + np.cumsum(steps)).sum())

    def check_used(self, n_picks: int) -> None:
        """Refuse a run that ended before its first pick."""
        if n_picks == 0:
            raise ValueError(f"The run picked nothing that a budget of {self.total} pays for.")


def check_picks(picks: Any, n: int, taken: Bools, replicates: bool = False) -> Ints:
    """Return a method's answer to a query, unless it would win or lose by breaking the rules."""
    distinct = check_positions(picks, "The answer to query", len(taken))
    rows = np.ravel(picks).astype(np.intp)
    if len(rows) > n or taken[rows].any() or (len(distinct) < len(rows) and not replicates):
        raise ValueError(f"query(n={n}) must give at most {n} distinct, new rows; got {rows}.")
    return rows
