"""Recognise the running runs among those that a user reports back."""

from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from skactive.design.sequential.candidates import blurred_keys
from skactive.inputs import Bools, Floats, Ints

if TYPE_CHECKING:
    from skactive.design.sequential.history import History

# Shares of a factor's range: what a file or single precision can blur, and what rounding may move.
# Suggestions keep twice as far from running runs, so a new run is not taken for a rounded one.
_BLUR = 1e-6
_ROUNDING = 0.01


def find_twins(history: "History", more: "History", reported: Ints) -> tuple[Ints, Bools]:
    """For each run of ``more``, the position of its running twin or -1, and whether it is rounded.

    Only the ``reported`` runs look for a twin, in that order. Exact twins are paired first, and
    among replicates those whose notes, such as the number of a vial, agree most.
    """
    twins, is_rounded = np.full(len(more), -1), np.zeros(len(more), dtype=bool)
    waiting = history.running
    if not len(waiting):
        return twins, is_rounded
    gaps = _gaps(history, more)
    for reach in _BLUR, _ROUNDING:
        for run in reported[twins[reported] < 0]:
            near = waiting[gaps(waiting, run) <= reach]
            if len(near):
                twins[run] = near[_shared_notes(history, near, more, run).argmax()]
                is_rounded[run] = reach > _BLUR
                waiting = waiting[waiting != twins[run]]
    return twins, is_rounded


def _gaps(history: "History", more: "History") -> Callable[[Ints, int], Floats]:
    """How far a run of ``more`` is from some of the history; infinite unless rounding did it."""
    if (space := history.space) is None:
        old_keys, new_keys = blurred_keys(history.rows), blurred_keys(more.rows)
        return lambda runs, run: np.where(old_keys[runs] == new_keys[run], 0.0, np.inf)
    old, new = space.to_unit(history.rows), space.to_unit(more.rows)
    leeway = np.where(space.discrete, 0.0, _half_of_last_digit(more.rows))

    def gaps(runs: Ints, run: int) -> Floats:
        gap = np.abs(old[runs] - new[run])
        is_rounding = np.abs(history.rows[runs] - more.rows[run]) <= leeway[run]
        is_blur = gap <= np.minimum(_BLUR, np.where(space.discrete, 0.5 / space.n_levels, 1.0))
        return np.where(is_blur | is_rounding, gap, np.inf).max(axis=1)

    return gaps


def _half_of_last_digit(values: Floats) -> Floats:
    """The most that rounding can have moved each number: 0.05 for 59.4, and 5 for 120."""
    exponents = [Decimal(str(value)).normalize().as_tuple().exponent for value in values.flat]
    return np.asarray(0.5 * 10.0 ** np.array(exponents, dtype=float)).reshape(values.shape)


def _shared_notes(history: "History", runs: Ints, more: "History", run: int) -> Floats:
    shared = np.zeros(len(runs))
    for name in history.notes.keys() & more.notes.keys():
        shared += pd.Series(history.notes[name][runs]).isin([more.notes[name][run]]).to_numpy()
    return shared
