"""The loops that NumPy cannot express, compiled once and cached on disk.

They take padded ``values`` and ``(n, 1)`` lengths as a batch holds them. They avoid array
expressions and NumPy's functions, each of which would add seconds to the first call.
"""

import numpy as np
from numba import njit

from skactive.timeseries.batch import Array

exact = njit(cache=True, nogil=True, error_model="numpy")
# Sums may be reordered, so that they run in vector registers.
reordered = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})

#: Taps of a dilated kernel, not counting its centre, and kernels that compete in a group.
TAPS = RIVALS = 8


@exact
def run_lengths(values: Array) -> Array:
    """Write the length of each run of equal values at its last position."""
    runs = np.empty(values.shape, np.int64)
    for row in range(len(values)):
        x, run = values[row], 1
        for t in range(len(x) - 1):
            goes_on = x[t] == x[t + 1]
            runs[row, t] = run * (1 - goes_on)
            run = run * goes_on + 1
        runs[row, -1] = run
    return runs


@reordered
def dot(a: Array, b: Array) -> float:
    total = 0.0
    for t in range(len(a)):
        total += a[t] * b[t]
    return total


@exact
def lagged_products(values: Array, lengths: Array, lags: Array) -> Array:
    """Sum ``x[t] * x[t + lag]`` for each of a row's own lags."""
    sums = np.empty(lags.shape, np.float64)
    for row in range(len(values)):
        x = values[row, : lengths[row, 0]]
        for column in range(lags.shape[1]):
            sums[row, column] = dot(x[lags[row, column] :], x)
    return sums


@exact
def autoregressions(values: Array, lengths: Array, order: int) -> Array:
    """Fit a constant and ``order`` lags by least squares; NaN if the fit is not unique.

    Gram-Schmidt keeps the digits that the normal equations would lose on smooth series.
    """
    size = order + 1
    fits = np.empty((len(values), size), np.float64)
    columns = np.empty((size + 1, values.shape[1]), np.float64)
    shares = np.empty((size, size + 1), np.float64)
    for row in range(len(values)):
        n = max(lengths[row, 0] - order, 0)
        for j in range(size + 1):
            column, x = columns[j], values[row, order - j % size :]  # the last is the target
            for t in range(n):
                column[t] = x[t] if j else 1.0
        for j in range(size):
            basis = columns[j, :n]
            norm = dot(basis, basis)
            norm = norm if norm > 1e-22 * n else np.nan
            for k in range(j + 1, size + 1):
                column = columns[k, :n]
                share = shares[j, k] = dot(basis, column) / norm
                for t in range(n):
                    column[t] -= share * basis[t]
        for j in range(size - 1, -1, -1):
            fits[row, j] = shares[j, size] - dot(shares[j, j + 1 : size], fits[row, j + 1 :])
    return fits


@reordered
def corridor_changes(values: Array, lengths: Array, low: Array, high: Array) -> Array:
    """Summarise the steps that start and end in each of a row's corridors.

    The last axis holds their mean, their variance, and the same of their absolute values.
    """
    moments = np.empty((len(values), low.shape[1], 4), np.float64)
    for row in range(len(values)):
        starts, ends = values[row], values[row, 1 : lengths[row, 0]]
        for corridor in range(low.shape[1]):
            floor, ceiling = low[row, corridor], high[row, corridor]
            n = signed = unsigned = signed_spread = unsigned_spread = 0.0
            for t in range(len(ends)):
                a, b = starts[t], ends[t]
                weight = 1.0 * ((a >= floor) & (a <= ceiling) & (b >= floor) & (b <= ceiling))
                n += weight
                signed += weight * (b - a)
                unsigned += weight * abs(b - a)
            n = max(n, 1.0)
            signed, unsigned = signed / n, unsigned / n
            for t in range(len(ends)):
                a, b = starts[t], ends[t]
                weight = 1.0 * ((a >= floor) & (a <= ceiling) & (b >= floor) & (b <= ceiling))
                step = weight * (b - a)
                off, unsigned_off = step - weight * signed, abs(step) - weight * unsigned
                signed_spread += off * off
                unsigned_spread += unsigned_off * unsigned_off
            out = moments[row, corridor]
            out[0], out[1], out[2], out[3] = (
                signed,
                signed_spread / n,
                unsigned,
                unsigned_spread / n,
            )
    return moments


@exact
def count_phrases(symbols: Array, lengths: Array, alphabet: int) -> Array:
    """Count the phrases of a Lempel-Ziv parse, keeping their tree in a hash table."""
    counts = np.empty(lengths.shape, np.int64)
    slots = 2
    while slots < 2 * symbols.shape[1]:
        slots *= 2
    edges = np.empty(slots, np.int64)
    for row in range(len(symbols)):
        for slot in range(slots):
            edges[slot] = -1
        node = phrases = 0
        for t in range(lengths[row, 0]):
            edge = node * alphabet + int(symbols[row, t])
            slot = (edge * 2654435761 >> 11) & (slots - 1)
            while edges[slot] != edge and edges[slot] >= 0:
                slot = (slot + 1) & (slots - 1)
            is_known = edges[slot] == edge
            edges[slot] = edge
            phrases += 1 - is_known
            node = (slot + 1) * is_known
        counts[row, 0] = phrases
    return counts


@exact
def respond(taps: Array, weights: Array, n: int, responses: Array) -> None:
    """Convolve with one group of kernels; the two extra rows get the highest and the lowest."""
    highest, lowest = responses[RIVALS], responses[RIVALS + 1]
    for t in range(n):
        highest[t], lowest[t] = -np.inf, np.inf
    for kernel in range(RIVALS):
        w0, w1, w2, w3, w4, w5, w6, w7 = weights[kernel]
        out = responses[kernel]
        for t in range(n):
            early = w0 * taps[0, t] + w1 * taps[1, t] + w2 * taps[2, t] + w3 * taps[3, t]
            out[t] = early + w4 * taps[4, t] + w5 * taps[5, t] + w6 * taps[6, t] + w7 * taps[7, t]
        for t in range(n):
            value, top, bottom = out[t], highest[t], lowest[t]
            highest[t] = value if value > top else top
            lowest[t] = value if value < bottom else bottom


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def pool(responses: Array, n: int, pooled: Array) -> None:
    """Reduce each kernel's response to its wins, strength, positive share, peak and position."""
    zero, one = np.float32(0), np.float32(1)
    for kernel in range(RIVALS):
        wins = strength = positive = peak = mass = moment = zero
        for t in range(n):
            value = responses[kernel, t]
            wins += one if (value == responses[RIVALS + 1, t]) & (value < zero) else zero
            strength += abs(value) if value == responses[RIVALS, t] else zero
            positive += one if value > zero else zero
            peak = value if value > peak else peak
            weight = value * value if value > zero else zero
            mass += weight
            moment += weight * np.float32(np.int32(t))
        pooled[kernel, 0] = wins / n
        pooled[kernel, 1] = (strength / n) ** 0.5
        pooled[kernel, 2] = positive / n
        pooled[kernel, 3] = peak
        pooled[kernel, 4] = (moment / mass + 0.5) / n if mass > zero else 0.5


@exact
def pool_kernels(values: Array, lengths: Array, dilations: Array, weights: Array) -> Array:
    """Pool the responses of ``weights[scale, group, rival, tap]`` at a row's own dilations.

    A kernel weighs the differences from the centre point, so a level stretch gives exactly zero.
    """
    scales, groups = weights.shape[:2]
    pooled = np.empty((len(values), scales, groups, RIVALS, 5), np.float64)
    taps = np.empty((TAPS, values.shape[1]), np.float32)
    responses = np.empty((RIVALS + 2, values.shape[1]), np.float32)
    for row in range(len(values)):
        n, x = lengths[row, 0], values[row]
        for scale in range(scales):
            for tap in range(TAPS):
                offset = (tap - TAPS // 2 + (tap >= TAPS // 2)) * dilations[row, scale]
                for t in range(n):
                    taps[tap, t] = (x[t + offset] if 0 <= t + offset < n else 0.0) - x[t]
            for group in range(groups):
                respond(taps, weights[scale, group], n, responses)
                pool(responses, n, pooled[row, scale, group])
    return pooled
