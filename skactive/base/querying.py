"""Choose among candidates, the untried ones first."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from skactive.inputs import Bools, Ints, Rows, n_rows, take_rows
from skactive.models.beliefs import Belief
from skactive.strategies import Request, Strategy
from skactive.strategies.base import narrowed, with_pending


def check_candidates(X: Rows) -> None:
    """Refuse a count in the place of the candidates."""
    if isinstance(X, Integral):
        raise TypeError(f"query takes candidate rows first; did you mean n={X}?")


def select_batch(
    strategy: Strategy[Any], belief: Belief, rows: Rows, request: Request, tiers: Iterable[Bools]
) -> Ints:
    """Fill a batch from the first tier of the rows, and from the next only when that runs out."""
    picks = np.empty(0, dtype=np.intp)
    for tier in map(np.flatnonzero, tiers):
        if (left := request.n - len(picks)) and len(tier):
            part = with_pending(narrowed(request, tier), take_rows(rows, picks))
            part = replace(part, n=left if request.replicates else min(left, len(tier)))
            offered = rows if len(tier) == n_rows(rows) else take_rows(rows, tier)
            picks = np.concatenate([picks, tier[strategy.select(belief, offered, part)]])
    if len(picks) < request.n:
        message = f"Asked for {request.n} rows, but only {len(picks)} are left."
        warnings.warn(message, stacklevel=3)
    return picks
