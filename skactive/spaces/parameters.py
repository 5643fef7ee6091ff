"""Read an estimator's parameter space as scikit-learn and scikit-optimize write it."""

import math
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import check_count
from skactive.spaces.categorical import Categorical
from skactive.spaces.factors import Discrete, Integer, Real, is_number
from skactive.spaces.space import Space

#: An unbounded distribution is searched between these quantiles.
_TAILS = (0.001, 0.999)


def parameter_spaces(given: Any, n_iter: int) -> list[tuple[Space, int]]:
    """Give each space with its number of trials, which is at most its size."""
    parts = given if isinstance(given, list) else [given]
    if not parts:
        raise ValueError("space is an empty list.")
    spaces = [_as_space(part[0] if isinstance(part, tuple) else part) for part in parts]
    sizes = [math.prod(f.n_levels for f in space.factors.values()) for space in spaces]
    stated = {at: part[1] for at, part in enumerate(parts) if isinstance(part, tuple)}
    counts = {at: min(check_count(n, "A space's n_iter"), sizes[at]) for at, n in stated.items()}
    # The smallest first, so that what it cannot use goes to the others.
    others = sorted(set(range(len(parts))) - stated.keys(), key=sizes.__getitem__)
    left = check_count(n_iter, "n_iter")
    for done, at in enumerate(others):
        counts[at] = min(-(-left // (len(others) - done)), sizes[at])
        left -= int(counts[at])
    return [(space, int(counts[at])) for at, space in enumerate(spaces)]


def settings(runs: pd.DataFrame, space: Space) -> Iterator[dict[str, Any]]:
    """Give runs as keyword arguments, with each listed value as it was given."""
    for unit, run in zip(space.encode(runs), runs.to_dict("records"), strict=True):
        for place, (name, factor) in zip(unit, space.factors.items(), strict=True):
            if isinstance(factor, Categorical):
                run[name] = factor.levels[int(place)]
            elif isinstance(factor, Discrete):
                run[name] = factor.values[int(factor.position(np.array(run[name])))]
        yield run


def _as_space(given: Any) -> Space:
    if isinstance(given, Space):
        return given
    if not isinstance(given, Mapping):
        raise TypeError(f"space must be a dict from parameter to values; got {given!r}.")
    return Space({name: _as_factor(name, values) for name, values in given.items()})


def _as_factor(name: str, given: Any) -> Any:
    if hasattr(given, "categories"):  # scikit-optimize's dimensions
        return list(given.categories)
    if hasattr(given, "prior"):
        number = int if np.issubdtype(given.dtype, np.integer) else float  # Real(0, 1) is no count
        given = number(given.low), number(given.high), given.prior
    if hasattr(given, "ppf"):
        return _from_distribution(given)
    if hasattr(given, "rvs"):
        raise ValueError(f"The distribution of {name!r} has no ppf; give its range instead.")
    if not isinstance(given, tuple):
        return given
    if len(given) < 2 or not all(map(is_number, given[:2])):
        return list(given)
    if given[2:] not in ((), ("uniform",), ("log-uniform",)):
        return list(given)
    kind = Integer if all(isinstance(end, Integral) for end in given[:2]) else Real
    return kind(given[0], given[1], log=given[2:] == ("log-uniform",))


def _from_distribution(distribution: Any) -> Any:
    """Take its range, on a log scale if that puts its median nearer to the middle."""
    ends = np.array(distribution.support(), dtype=float)
    low, high = np.where(np.isfinite(ends), ends, distribution.ppf(_TAILS)).tolist()
    is_whole = hasattr(distribution, "pmf")
    if low == 0 and not is_whole and not np.isfinite(ends[1]):
        low = float(distribution.ppf(_TAILS[0]))
    if low == high:
        return [int(low) if is_whole else low]
    median = distribution.median()
    log = bool(low > 0 and abs(median - math.sqrt(low * high)) < abs(median - (low + high) / 2))
    return Integer(int(low), int(high), log=log) if is_whole else Real(low, high, log=log)
