"""Which extreme results may be discounted. Any other is a discovery, and is believed."""

import numpy as np

from skactive.inputs import Bools, Floats

_LEAST_RESULTS = 8
_GAP = 3.0
_BAD_SHARE = 0.25
_NARROWEST_PEAK = 0.03  # its standard deviation, as a share of a factor's range
_NEIGHBOURS = 8


def may_discount(unit: Floats, y: Floats, row: int, emphasis: str | None) -> bool:
    """Whether a result lies at the bad end, or is contradicted by replicates or close runs."""
    if len(y) < _LEAST_RESULTS:
        return False
    worse = y < y[row] if emphasis == "high" else y > y[row]
    if emphasis is not None and worse.mean() < _BAD_SHARE:
        return True
    squared = np.sum((unit - unit[row]) ** 2, axis=1)
    squared[row] = np.inf
    near = np.argsort(squared, kind="stable")[: min(_NEIGHBOURS, len(y) - 1)]
    # Heights on the scale from the neighbours' floor to this result, against the narrowest peak.
    floor = y[near].min() if y[row] > np.median(y[near]) else y[near].max()
    heights = (y[near] - floor) / (y[row] - floor or np.inf)
    least = np.exp(-squared[near] / (2 * _NARROWEST_PEAK**2))
    is_confirmed = (heights[least > 0.05] > 0.6).any()
    return not is_confirmed and np.maximum(least - heights, 0).sum() > 0.4


def gross_outliers(unit: Floats, y: Floats, emphasis: str | None) -> Bools:
    """Mark results that a gap far wider than the rest's range cuts off, up to 5% at either end."""
    order, most = np.argsort(y), max(1, len(y) // 20)
    outliers = np.zeros(len(y), dtype=bool)
    if len(y) < _LEAST_RESULTS or not (bulk := y[order[-most - 1]] - y[order[most]]):
        return outliers
    for outwards in order[most::-1], order[-most - 1 :]:
        reach = bulk + np.abs(y[outwards[:-1]] - y[outwards[0]])
        is_cut_off = np.logical_or.accumulate(np.abs(np.diff(y[outwards])) > _GAP * reach)
        for row in outwards[1:][is_cut_off]:
            outliers[row] = may_discount(unit, y, row, emphasis)
    return outliers
