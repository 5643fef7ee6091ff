"""Fedorov's exchange with a tabu list, for linear models. Importing this module loads numba.

With B the inverse information and f the candidates' rows, the search keeps f_a' B f_b for every
pair of a run and a candidate, and each candidate's own f' B f. A swap changes them by two rank-one
updates, and they give the effect of every possible next swap. The criterion trace(W B) needs the
same products for B W B. The best swap is made even when it loses, and may not be undone for a
while, which carries the search out of local optima.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit
from sklearn.utils import gen_batches

from skactive.inputs import Floats, Ints, Rng
from skactive.inputs.compiling import compiler

_SMALLEST_RATIO = 1e-4
_WORK_AT_ONCE = 2**26


def tabu_exchange(
    rows: Floats,
    inverse: Floats,
    weights: Floats | None,
    design: Ints,
    ranges: Ints,
    n_steps: int,
    rng: Rng,
    tick: Callable[[int], Any],
    replicates: bool = True,
) -> Ints:
    """The best design met in ``n_steps`` swaps; run i stays within ``ranges[i]`` of the rows.

    Each range is a copy of one pool. Without ``replicates``, no member of it is used twice.
    """
    forms = np.stack([inverse] if weights is None else [inverse, inverse @ weights @ inverse])
    applied = rows @ forms
    # The last slot is spare: it holds the run that is entering.
    slots = np.append(design, 0)
    cross, own = applied[:, slots] @ rows.T, np.einsum("kcp,cp->kc", applied, rows)
    tenures = rng.integers(1, [2 + len(design) // 4, 12], (n_steps, 2))
    arrays = np.ascontiguousarray(rows.T), forms, cross, own, slots, ranges, tenures, replicates
    state = slots[:-1].copy(), np.zeros(2), np.zeros_like(slots), np.zeros(len(rows), np.int64)
    # Compiled code is deaf to Ctrl-C, so it returns every few hundredths of a second.
    for steps in gen_batches(n_steps, 1 + _WORK_AT_ONCE // (cross.size + rows.size)):
        _search(arrays, state, steps.start, steps.stop)
        tick(steps.stop - steps.start)
    return state[0]


@compiler(fastmath=True)
def _search(arrays: Any, state: Any, start: int, stop: int) -> None:
    columns, forms, cross, own, slots, ranges, tenures, replicates = arrays
    best, gained, stays_until, banned_until = state  # gained: so far, and at best
    n, gains = len(slots) - 1, np.empty(columns.shape[1])
    is_used = np.zeros(ranges[0, 1] - ranges[0, 0], np.bool_)
    for i in range(0 if replicates else n):
        is_used[slots[i] - ranges[i, 0]] = True
    for step in range(start, stop):
        top, leaving, entering = -1e100, -1, -1
        for i in range(n):
            if stays_until[i] <= step and _swap_gains(cross, own, i, slots[i], top, gains):
                for j in range(ranges[i, 0], ranges[i, 1]):
                    if (
                        gains[j] > top
                        and banned_until[j] <= step
                        and j != slots[i]
                        and not is_used[j - ranges[i, 0]]
                    ):
                        top, leaving, entering = gains[j], i, j
        if leaving < 0 or (len(forms) == 1 and top < _SMALLEST_RATIO):
            continue
        stays_until[leaving] = step + 1 + tenures[step, 0]
        banned_until[slots[leaving]] = step + 1 + tenures[step, 1]
        is_used[slots[leaving] - ranges[leaving, 0]] = False
        is_used[entering - ranges[leaving, 0]] = not replicates
        _swap(columns, forms, cross, own, slots, leaving, entering)
        gained[0] += np.log(top) if len(forms) == 1 else top
        if gained[0] > gained[1] + 1e-10:
            gained[1] = gained[0]
            for i in range(n):
                best[i] = slots[i]


@compiler(fastmath=True)
def _swap_gains(cross: Floats, own: Floats, slot: int, run: int, top: float, gains: Floats) -> bool:
    """Fill in each swap's ratio of determinants, or fall in trace; say if any beats ``top``."""
    rest, shared, better = 1 - own[0, run], cross[0, slot], 0
    if len(own) == 1:
        for j in range(len(gains)):
            gains[j] = (1 + own[0, j]) * rest + shared[j] ** 2
            better += gains[j] > top
        return better > 0
    lost = own[1, run]
    for j in range(len(gains)):
        ratio = (1 + own[0, j]) * rest + shared[j] ** 2
        fall = rest * own[1, j] + 2 * shared[j] * cross[1, slot, j] - (1 + own[0, j]) * lost
        gains[j] = fall / ratio if ratio > _SMALLEST_RATIO else -1e100
        better += gains[j] > top
    return better > 0


@compiler(fastmath=True)
def _swap(
    columns: Floats,
    forms: Floats,
    cross: Floats,
    own: Floats,
    slots: Ints,
    leaving: int,
    entering: int,
) -> None:
    # Adding before removing keeps the information invertible throughout.
    for run, sign in ((entering, 1.0), (slots[leaving], -1.0)):
        # Products are taken afresh: fed back from the stored ones, rounding errors would grow.
        row = columns[:, run].copy()
        applied = np.dot(forms.reshape(-1, len(row)), row).reshape(len(forms), -1)
        shared = np.dot(applied, columns)
        shrink = sign / (1 + sign * shared[0, run])
        if sign > 0:
            slots[-1] = entering
            _copy(shared, cross[:, -1])
        if len(forms) == 2:
            half = shrink * shared[1, run] / 2
            pair = applied[1] - half * applied[0], shared[1] - half * shared[0]
            _update(forms[1], cross[1], own[1], slots, shrink, (applied[0], shared[0]), pair)
            _update(forms[1], cross[1], own[1], slots, shrink, pair, (applied[0], shared[0]))
        pair = applied[0], shared[0]
        _update(forms[0], cross[0], own[0], slots, shrink, pair, pair)
    slots[leaving] = entering
    _copy(cross[:, -1], cross[:, leaving])


@njit(cache=True)
def _copy(source: Floats, target: Floats) -> None:
    # A slice assignment takes seconds to compile.
    for k in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[k, j] = source[k, j]


@compiler(fastmath=True)
def _update(
    form: Floats,
    cross: Floats,
    own: Floats,
    slots: Ints,
    scale: float,
    first: tuple[Floats, Floats],
    second: tuple[Floats, Floats],
) -> None:
    """Subtract an outer product from a form; each vector comes with its products with the rows."""
    (left, left_products), (right, right_products) = first, second
    for a in range(len(form)):
        factor = scale * left[a]
        for b in range(len(form)):
            form[a, b] -= factor * right[b]
    for i in range(len(slots)):
        factor = scale * left_products[slots[i]]
        for j in range(len(own)):
            cross[i, j] -= factor * right_products[j]
    for j in range(len(own)):
        own[j] -= scale * left_products[j] * right_products[j]
