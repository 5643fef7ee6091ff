"""Checks of parameters, with errors that name the cause."""

import os
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from skactive.inputs.identity import paired
from skactive.inputs.rows import n_rows
from skactive.inputs.types import Ints, Rows


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    """Return ``value`` if it is a whole number of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}; got {value!r}.")
    return int(value)


def check_choice(value: Any, name: str, choices: Iterable[str]) -> str:
    """Return ``value`` if it is one of ``choices``."""
    options = list(choices)
    if isinstance(value, str) and value in options:
        return value
    hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(str(value), options, 1))
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.{hint}")


def check_positions(positions: Any, name: str, size: int) -> Ints:
    """Return the distinct, sorted positions in a table of ``size`` rows; None gives none."""
    if positions is None:
        return np.empty(0, dtype=np.intp)
    array = np.ravel(list(positions) if isinstance(positions, set | frozenset) else positions)
    if array.size and array.dtype.kind not in "iu":
        hint = " Use np.flatnonzero on a mask." if array.dtype == bool else ""
        raise ValueError(f"{name} must hold row positions, not {array.dtype} values.{hint}")
    if (outside := array[(array < 0) | (array >= size)]).size:
        raise ValueError(f"{name} holds position {outside[0]}, but there are {size} rows.")
    return np.flatnonzero(np.bincount(array.astype(np.intp)))


def check_costs(cost: Any, rows: Rows) -> Any:
    """Return one positive, finite cost for each of the rows, or None if ``cost`` is."""
    if cost is None:
        return None
    costs, size = np.asarray(paired(rows, cost, "cost"), dtype=float), n_rows(rows)
    if costs.shape != (size,):
        raise ValueError(f"cost needs one value for each of {size} rows; got shape {costs.shape}.")
    if (bad := np.flatnonzero(~(np.isfinite(costs) & (costs > 0)))).size:
        raise ValueError(f"cost must be positive and finite; row {bad[0]} has {costs[bad[0]]}.")
    return costs


def check_memory(n_bytes: float, what: str) -> None:
    """Refuse work whose arrays would pass the limit, before any is allocated."""
    # An environment variable, so that worker processes inherit it.
    limit = float(os.environ.get("SKACTIVE_MEMORY_GIB", 8))
    if n_bytes > limit * 2**30:
        raise ValueError(
            f"{what} would need {n_bytes / 2**30:,.1f} GiB of memory; the limit is {limit:g} GiB. "
            "The environment variable SKACTIVE_MEMORY_GIB sets it."
        )


def check_level(level: float) -> None:
    """Refuse a confidence level that is not a probability."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
