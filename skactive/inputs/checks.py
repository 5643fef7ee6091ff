"""Checks of parameters, with errors that name the cause."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np

from skactive.inputs.types import Floats, Ints

MEMORY_LIMIT = 8 * 2**30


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
    return np.unique(array).astype(np.intp)


def check_costs(cost: Any, size: int) -> Floats:
    """Return one positive, finite cost per row."""
    costs = np.asarray(cost, dtype=float)
    if costs.shape != (size,):
        raise ValueError(f"cost needs one value for each of {size} rows; got shape {costs.shape}.")
    if (bad := np.flatnonzero(~(np.isfinite(costs) & (costs > 0)))).size:
        raise ValueError(f"cost must be positive and finite; row {bad[0]} has {costs[bad[0]]}.")
    return costs


def check_memory(n_bytes: float, what: str) -> None:
    """Refuse work whose arrays would pass the library's limit, before any is allocated."""
    if n_bytes > MEMORY_LIMIT:
        raise ValueError(
            f"{what} would need {n_bytes / 2**30:,.1f} GiB of memory; "
            f"the limit is {MEMORY_LIMIT / 2**30:.0f} GiB."
        )
