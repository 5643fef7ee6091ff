"""Choose among given candidates, keeping to the space and away from where runs fail."""

from dataclasses import replace
from functools import reduce

import numpy as np

from skactive.base.querying import select_batch
from skactive.design.sequential.campaign import Campaign, Plan
from skactive.design.sequential.history import History
from skactive.design.sequential.matching import find_candidates
from skactive.inputs import Bools, Ints, Rows, Status, n_rows, row_keys, take_rows
from skactive.inputs.identity import is_among
from skactive.spaces.nearness import allowed
from skactive.strategies.base import narrowed, with_pending
from skactive.strategies.batch import best_first, per_cost

_LARGEST_LOG_CHARGE = 600.0  # still finite once exponentiated


def select_runs(campaign: Campaign, plan: Plan, rows: Rows, waiting: Ints, own: bool) -> Ints:
    """The positions of a batch among the rows, of which those at ``waiting`` are under way.

    ``own`` says that the rows are those of the history.
    """
    (belief, strategy, request), history = plan, campaign.history
    tiers, running = _tiers(history, rows, waiting, request.replicates, own)
    seen = campaign.encode(belief, rows)
    pending = [campaign.encode(belief, running)] if n_rows(running) else []
    request = reduce(with_pending, [*pending, take_rows(seen, waiting)], request)
    failures = campaign.failures if campaign.strategy.needs_model and n_rows(rows) else None
    if failures is None:
        return select_batch(strategy, belief, seen, request, tiers)
    log_tries = failures.log_tries(unit := failures.encode(rows))
    # Squeezed so that the riskiest candidates keep their order.
    cost = np.exp(_LARGEST_LOG_CHARGE * log_tries / (_LARGEST_LOG_CHARGE + log_tries))
    request = replace(request, cost=(cost := cost if request.cost is None else cost * request.cost))
    # Not every strategy weighs cost, so risky candidates are left out while enough others stay.
    safe = tiers[0] & failures.is_safe(unit)
    if safe.sum() < request.n or not request.objective or request.replicates:
        tiers = tiers if safe.sum() < request.n else [safe]
        return select_batch(strategy, belief, seen, request, tiers)
    # One run after another, so that they do not all fail for the same reason.
    left, picks = np.flatnonzero(safe), list[int]()
    if request.n > 1 and len(left) > (size := strategy.shortlist_size(len(left), request.n)):
        scores = strategy.scores(belief, take_rows(seen, left), request)
        left = left[best_first(per_cost(scores, cost[left]), size)]
    taken = np.vstack([unit[waiting], failures.encode(running) if pending else unit[:0]])
    for _ in range(request.n):
        apart = left[~failures.shares_risk(unit[left], np.vstack([taken, unit[picks]]))]
        offered = apart if len(apart) else left
        part = with_pending(replace(narrowed(request, offered), n=1), take_rows(seen, picks))
        picks.append(offered[strategy.select(belief, take_rows(seen, offered), part)[0]])
        left = left[left != picks[-1]]
    return np.array(picks)


def _tiers(
    history: History, rows: Rows, waiting: Ints, replicates: bool, own: bool
) -> tuple[list[Bools], Rows]:
    """The candidates on offer, in the order of their claim, and the runs to take as under way."""
    records = history.records
    status, match = find_candidates(history.space, records, rows)
    status = records.status if own else status
    is_new, is_open = status < 0, status == Status.OPEN
    # In a sheet of all candidates the rows without a result are on offer, not under way.
    is_sheet = own or is_open.sum() > is_new.sum()
    first = is_new | is_open if is_sheet else is_new
    first = first if first.any() else status < Status.DONE
    running = records.where(Status.OPEN, Status.PENDING)
    running = running[~np.isin(match[running], np.flatnonzero(first))]
    is_left = np.ones_like(is_new) if history.space is None else allowed(history.space, rows)
    if own or (is_sheet and not replicates):
        is_left &= status < Status.DONE
    if replicates:
        return [is_left], take_rows(history.rows, running)
    first &= ~is_among(rows, row_keys(take_rows(rows, waiting)))
    is_left[waiting] = False
    return [is_left & first, is_left & ~first], take_rows(history.rows, running)
