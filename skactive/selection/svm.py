"""A compiled support vector classifier on a given kernel, for trials that take microseconds.

It takes the steps of scikit-learn's ``SVC`` (sequential minimal optimisation with the second-order
choice of Fan, Chen and Lin, 2005, and one-against-one votes), whose checks of input alone cost
many times a small problem's solution.
"""

import numpy as np
from numba import njit

from skactive.inputs import Floats, Ints

_LEAST_CURVATURE = 1e-12
_MAX_STEPS = 10_000_000


@njit(cache=True, nogil=True)
def predict_svc(kernel: Floats, labels: Ints, C: float, tol: float) -> Ints:
    """Train on the first rows of ``kernel``, of shape (all rows, training rows); label the rest."""
    n_train, n_classes = len(labels), labels.max() + 1
    members = [np.flatnonzero(labels == label) for label in range(n_classes)]
    votes = np.zeros((len(kernel) - n_train, n_classes), dtype=np.int64)
    for first in range(n_classes):
        for second in range(first + 1, n_classes):
            rows = np.concatenate((members[first], members[second]))
            block = np.empty((len(rows), len(rows)), dtype=np.float32)
            for i in range(len(rows)):
                for j in range(len(rows)):
                    block[i, j] = kernel[rows[i], rows[j]]
            weights, offset = _solve(block, len(members[first]), C, tol)
            for row in range(len(votes)):
                decision = 0.0
                for i in range(len(rows)):
                    decision += weights[i] * kernel[n_train + row, rows[i]]
                votes[row, first if decision + offset > 0 else second] += 1
    return np.array([np.argmax(row) for row in votes])


@njit(cache=True, nogil=True)
def _solve(kernel: Floats, n_positive: int, C: float, tol: float) -> tuple[Floats, float]:
    """Find the signed dual weights and the offset; the first ``n_positive`` rows are positive."""
    n = len(kernel)
    weights, lower, upper, residuals = np.zeros(n), np.zeros(n), np.zeros(n), np.ones(n)
    upper[:n_positive], lower[n_positive:], residuals[n_positive:] = C, -C, -1.0
    highest = lowest = 0.0
    for _ in range(_MAX_STEPS):
        rising, highest = -1, -np.inf
        for i in range(n):
            if weights[i] < upper[i] and residuals[i] >= highest:
                rising, highest = i, residuals[i]
        falling, lowest, best_gain, step = -1, np.inf, 0.0, 0.0
        for j in range(n):
            if weights[j] > lower[j]:
                lowest = min(lowest, residuals[j])
                gap = highest - residuals[j]
                if gap > 0:
                    curvature = -2.0 * kernel[rising, j] + kernel[rising, rising] + kernel[j, j]
                    move = gap / max(curvature, _LEAST_CURVATURE)
                    if gap * move >= best_gain:
                        falling, best_gain, step = j, gap * move, move
        if highest - lowest < tol or falling < 0:
            break
        headroom, legroom = upper[rising] - weights[rising], weights[falling] - lower[falling]
        step = min(step, headroom, legroom)
        weights[rising] = upper[rising] if step == headroom else weights[rising] + step
        weights[falling] = lower[falling] if step == legroom else weights[falling] - step
        for i in range(n):
            residuals[i] -= step * kernel[rising, i] - step * kernel[falling, i]
    total, n_free = 0.0, 0
    for i in range(n):
        if lower[i] < weights[i] < upper[i]:
            total, n_free = total + residuals[i], n_free + 1
    return weights, total / n_free if n_free else (highest + lowest) / 2
