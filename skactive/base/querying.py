"""Choosing among candidates: what the learner and the designer share."""

import warnings
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from skactive.base.labels import is_among
from skactive.inputs import (
    Bools,
    Floats,
    Ints,
    Keys,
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


@dataclass(frozen=True)
class Pool:
    """Candidates, in the form that the belief takes.

    Parameters
    ----------
    rows : rows
    on_offer : ndarray of bool
        False where a row must not be offered.
    seen : ndarray of keys
        Measured rows. A copy of one is offered only when nothing else is left.
    """

    rows: Rows
    on_offer: Bools
    seen: Keys = field(default_factory=lambda: np.empty(0, dtype=np.uint64))


class QueryMixin:
    """``query`` and ``utility``, for an estimator that provides ``_pool`` and ``_plan``."""

    def query(self, X: Rows = None, *, n: int = 1, pending: Any = None, cost: Any = None) -> Ints:
        """Choose the rows to measure next. No state changes.

        Parameters
        ----------
        X : rows, optional
            Candidates. By default, the ``X`` of the last ``fit``.
        n : int, default=1
            Size of the batch.
        pending : array-like of int, optional
            Positions of rows that are already being measured. Neither they nor their near twins
            are offered.
        cost : array-like of shape (n_rows,), optional
            What each row costs to measure; rows are then chosen by gain per cost.

        Returns
        -------
        positions : ndarray of int
            Best first. Fewer than ``n``, with a warning, if fewer rows are left.
        """
        if isinstance(X, Integral):
            raise TypeError(f"query takes candidate rows first; did you mean n={X}?")
        return self._choose(self._pool(X), n, pending, cost)

    def utility(self, X: Rows = None) -> Floats:
        """Give each row the strategy's textbook score; higher is better.

        Parameters
        ----------
        X : rows, optional
            By default, the ``X`` of the last ``fit``.

        Returns
        -------
        scores : ndarray of shape (n_rows,)
        """
        rows = self._pool(X).rows
        belief, strategy, request = self._plan()
        return strategy.scores(belief, rows, request) if n_rows(rows) else np.empty(0)

    def _choose(self, pool: Pool, n: int, pending: Any, cost: Any) -> Ints:
        n = check_count(n, "n")
        size = n_rows(pool.rows)
        waiting = check_positions(pending, "pending", size)
        costs = None if cost is None else check_costs(cost, size)
        belief, strategy, request = self._plan()
        if waiting.size:
            request = request.with_pending(take_rows(pool.rows, waiting))
        picks = np.empty(0, dtype=np.intp)
        for tier in _tiers(pool, waiting, request):
            left = n - len(picks)
            if left == 0 or tier.size == 0:
                continue
            if picks.size:
                request = request.with_pending(take_rows(pool.rows, picks))
            request = replace(
                request,
                n=left if request.replicates else min(left, len(tier)),
                cost=None if costs is None else costs[tier],
            )
            rows = pool.rows if len(tier) == size else take_rows(pool.rows, tier)
            picks = np.concatenate([picks, tier[strategy.select(belief, rows, request)]])
        if len(picks) < n:
            warnings.warn(f"Asked for {n} rows, but only {len(picks)} are left.", stacklevel=3)
        return picks

    def _pool(self, X: Rows) -> Pool:
        """Validate the candidates, which are the rows of the last fit if ``X`` is None."""
        raise NotImplementedError

    def _plan(self) -> tuple[Belief, Strategy, Request]:
        """The current belief, the strategy to use on it, and a request for one row."""
        raise NotImplementedError


def _tiers(pool: Pool, waiting: Ints, request: Request) -> list[Ints]:
    """Split the rows on offer into new ones and copies of rows that are measured or pending."""
    on_offer = pool.on_offer.copy()
    if request.replicates:
        return [np.flatnonzero(on_offer)]
    on_offer[waiting] = False
    if not request.diverse:
        return [np.flatnonzero(on_offer)]
    taken = np.concatenate([pool.seen, row_keys(take_rows(pool.rows, waiting))])
    is_copy = is_among(pool.rows, taken)
    return [np.flatnonzero(on_offer & ~is_copy), np.flatnonzero(on_offer & is_copy)]
