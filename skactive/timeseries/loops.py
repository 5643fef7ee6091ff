"""The loops that NumPy cannot express, compiled once and cached on disk.

They take padded ``values`` and ``(n, 1)`` lengths as a batch holds them. They avoid array
expressions and NumPy's functions, each of which would add seconds to the first call.
"""

import numpy as np

from skactive.inputs.compiling import compiler
from skactive.inputs.types import Array

exact = compiler(nogil=True)
# Sums may be reordered, so that they run in vector registers.
reordered = compiler(nogil=True, fastmath={"reassoc"})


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
            out[0], out[1] = signed, signed_spread / n
            out[2], out[3] = unsigned, unsigned_spread / n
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
