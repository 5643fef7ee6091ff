"""Quasi-Newton ascent in the unit box from several starts at once.

A score costs about as much for a hundred runs as for one, so slopes come from central differences
and each line search tries all its step lengths in one call. Any smooth model can be climbed so.
"""

from collections.abc import Callable

import numpy as np

from skactive.inputs import Floats, Ints

_DIFFERENCE = 1e-4
_STEP_LENGTHS = np.array([3.0, 1.0, 0.4, 0.1, 0.02])
_LONGEST_STEP = 0.3
_MOST_STEPS = 12
_TOLERANCE = 3e-3  # scores are logarithms, so this is a relative gain


def ascend(
    probe: Callable[[Floats], Floats],
    evaluate: Callable[[Floats], Floats],
    runs: Floats,
    free: Ints,
) -> tuple[Floats, Floats]:
    """Climb from each run by moving the factors ``free``; return the runs and their scores.

    ``probe`` scores the points that slopes are measured at, which may be just outside the space.
    ``evaluate`` scores real moves, and gives minus infinity to those that are not allowed.
    """
    (k, d), c = runs.shape, len(free)
    each, identity = np.arange(k), np.eye(c)
    offsets = np.zeros((2 * c + 1, d))
    offsets[:-1, free] = _DIFFERENCE * np.vstack([identity, -identity])
    runs, moved, last_slope = runs.copy(), np.zeros((k, c)), np.zeros((k, c))
    for step in range(_MOST_STEPS):
        probed = probe((runs[:, None] + offsets).reshape(-1, d)).reshape(k, -1)
        up, down, values = probed[:, :c], probed[:, c:-1], probed[:, -1]
        slope = (up - down) / (2 * _DIFFERENCE)
        if step == 0:
            bend = np.abs(2 * values[:, None] - up - down) / _DIFFERENCE**2
            curvature: Floats = (bend + np.abs(slope) / _LONGEST_STEP + 1e-9)[:, None] * identity
        else:
            curvature = _updated(curvature, moved, last_slope - slope)

        here = runs[:, free]
        held = np.where(slope > 0, here >= 1, here <= 0)
        stiff = curvature * (1 + (1e9 * held + 1e-9)[:, None] * identity)
        direction = np.linalg.solve(stiff, slope[..., None])[..., 0] * ~held
        direction /= np.maximum(np.abs(direction).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
        trials = np.repeat(runs[:, None], len(_STEP_LENGTHS), axis=1)
        trials[..., free] = (here[:, None] + _STEP_LENGTHS[:, None] * direction[:, None]).clip(0, 1)
        reached = evaluate(trials.reshape(-1, d)).reshape(k, -1)
        best = reached.argmax(axis=1)
        gain = np.maximum(reached[each, best] - values, 0.0)
        runs = np.where(gain[:, None] > 0, trials[each, best], runs)
        moved, last_slope, values = runs[:, free] - here, slope, values + gain
        # Starts that trail by more than they can still gain need not settle.
        if ((gain < _TOLERANCE) | (values + 3 * gain < values.max())).all():
            break
    return runs, values


def _updated(curvature: Floats, moved: Floats, change: Floats) -> Floats:
    """The BFGS update, skipped where it would not keep the curvature positive."""
    expected = (curvature @ moved[..., None])[..., 0]
    seen, foreseen = (moved * change).sum(axis=1), (moved * expected).sum(axis=1)
    usable = seen > 1e-4 * foreseen + 1e-14
    change = change / np.sqrt(np.where(usable, seen, np.inf))[:, None]
    expected /= np.sqrt(np.where(usable, foreseen, np.inf))[:, None]
    return curvature + change[:, None] * change[..., None] - expected[:, None] * expected[..., None]
