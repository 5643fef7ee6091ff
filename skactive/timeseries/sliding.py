"""Compiled loops that slide kernels, shapelets and words along series, as those in ``loops`` do."""

import numpy as np

from skactive.inputs.types import Array
from skactive.timeseries.loops import exact

# The kernels of a scale run side by side in vector registers. Their rows of numbers lie at fixed
# offsets in one array, which shows the compiler that they do not overlap: five times faster.
_TAPS = _GROUPS = _RIVALS = 8
_KERNELS = _GROUPS * _RIVALS
_RESPONSE, _HIGHEST, _LOWEST, _PEAK, _WINS, _STRENGTH, _POSITIVE, _MASS, _MOMENT, _END = (
    _KERNELS * (_TAPS + row) for row in range(10)
)
_STRETCH = 256  # points summed in single precision


@exact
def pool_kernels(values: Array, lengths: Array, dilations: Array, weights: Array) -> Array:
    """Pool the responses of ``weights[scale]``, a flat (tap, rival, group), at a row's dilations.

    For each (row, scale), the result is a flat (measure, rival, group). The measures are the peak,
    and the sums of wins, strength, positive responses, their squares, and those times the position.
    """
    pooled = np.zeros((len(values), len(weights), _END - _PEAK), np.float64)
    work = np.empty(_END, np.float32)
    for row in range(len(values)):
        x = values[row, : lengths[row, 0]]
        for scale in range(len(weights)):
            out = pooled[row, scale]
            for k in range(_END):
                work[k] = weights[scale, k] if k < _RESPONSE else 0
            for start in range(0, len(x), _STRETCH):
                _pool_stretch(x, start, dilations[row, scale], work)
                for k in range(_KERNELS, _END - _PEAK):
                    out[k] += work[_PEAK + k]
                    work[_PEAK + k] = 0
            for k in range(_KERNELS):
                out[k] = work[_PEAK + k]
    return pooled


@exact
def _tap(x: Array, t: int, offset: int) -> np.float32:
    """Give a difference from the centre point, so that a level stretch responds with exactly 0."""
    return np.float32((x[t + offset] if 0 <= t + offset < len(x) else 0.0) - x[t])


@exact
def _pool_stretch(x: Array, start: int, d: int, work: Array) -> None:
    zero, one = np.float32(0), np.float32(1)
    for t in range(start, min(start + _STRETCH, len(x))):
        left = _tap(x, t, -4 * d), _tap(x, t, -3 * d), _tap(x, t, -2 * d), _tap(x, t, -d)
        taps = (*left, _tap(x, t, d), _tap(x, t, 2 * d), _tap(x, t, 3 * d), _tap(x, t, 4 * d))
        for k in range(_KERNELS):
            response = zero
            for tap in range(_TAPS):
                response += work[tap * _KERNELS + k] * taps[tap]
            work[_RESPONSE + k] = response
        for group in range(_GROUPS):
            highest = lowest = work[_RESPONSE + group]
            for rival in range(1, _RIVALS):
                response = work[_RESPONSE + rival * _GROUPS + group]
                highest = response if response > highest else highest
                lowest = response if response < lowest else lowest
            for rival in range(_RIVALS):
                work[_HIGHEST + rival * _GROUPS + group] = highest
                work[_LOWEST + rival * _GROUPS + group] = lowest
        position = np.float32(t)
        for k in range(_KERNELS):
            response, peak = work[_RESPONSE + k], work[_PEAK + k]
            mass = response * response if response > zero else zero
            work[_PEAK + k] = response if response > peak else peak
            work[_WINS + k] += one if (response == work[_LOWEST + k]) & (response < zero) else zero
            work[_STRENGTH + k] += abs(response) if response == work[_HIGHEST + k] else zero
            work[_POSITIVE + k] += one if response > zero else zero
            work[_MASS + k] += mass
            work[_MOMENT + k] += mass * position


# Shapelets are laid out as the kernels are.
_POINTS, _SHAPES = 9, 64
_NORM, _NEAREST, _WHERE, _NEAR, _LAST = (_SHAPES * (_POINTS + row) for row in range(5))
#: Added to a window's variance, so that a nearly level stretch is not blown up into a shape.
_QUIET = 0.01


@exact
def match_shapelets(
    values: Array, lengths: Array, dilations: Array, shapes: Array, sized: bool
) -> Array:
    """Slide ``shapes[scale]``, a flat (point, shape), along each row at its dilations.

    The result is (measure, row, scale, shape). The measures are the least distance, where it
    lies, and the share of near windows.
    """
    found = np.zeros((3, len(values), len(shapes), _SHAPES), np.float64)
    work, window = np.empty(_LAST, np.float32), np.empty(_POINTS, np.float32)
    smooth = np.empty(values.shape[1], np.float64)
    for row in range(len(values)):
        x = values[row, : lengths[row, 0]]
        for scale in range(len(shapes) if len(x) >= _POINTS else 0):
            d = dilations[row, scale]
            for k in range(_LAST):
                work[k] = shapes[scale, k] if k < _NORM else 0
            for k in range(_NORM):
                work[_NORM + k % _SHAPES] += work[k] * work[k]
            for k in range(_SHAPES):
                work[_NEAREST + k] = np.inf
            _moving_mean(x, 1 if sized else d, smooth)
            n_windows = len(x) - (_POINTS - 1) * d
            for t in range(n_windows):
                _read_window(smooth, t, d, sized, window)
                _match_window(window, np.float32(t / n_windows), work)
            for k in range(_SHAPES):
                found[0, row, scale, k] = work[_NEAREST + k] ** 0.5
                found[1, row, scale, k] = work[_WHERE + k]
                found[2, row, scale, k] = work[_NEAR + k] / n_windows
    return found


@exact
def _moving_mean(x: Array, width: int, out: Array) -> None:
    """Average ``width`` points around each, repeating those at the ends."""
    last, before, total = len(x) - 1, width // 2, 0.0
    for offset in range(width):
        total += x[max(offset - before, 0)]
    for t in range(len(x)):
        out[t] = total / width
        total += x[min(t - before + width, last)] - x[max(t - before, 0)]


@exact
def _read_window(x: Array, start: int, d: int, sized: bool, window: Array) -> None:
    mean = square = 0.0
    for point in range(_POINTS):
        value = x[start + point * d]
        mean += value
        square += value * value
    mean /= _POINTS
    gain = 1.0 if sized else 1 / (square / _POINTS - mean * mean + _QUIET) ** 0.5
    for point in range(_POINTS):
        window[point] = (x[start + point * d] - mean) * gain


@exact
def _match_window(w: Array, position: np.float32, work: Array) -> None:
    zero, one, near = np.float32(0), np.float32(1), np.float32(0.8)
    points = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8]
    for k in range(_SHAPES):
        distance = zero
        for point in range(_POINTS):
            gap = work[point * _SHAPES + k] - points[point]
            distance += gap * gap
        nearest, where = work[_NEAREST + k], work[_WHERE + k]
        work[_WHERE + k] = position if distance < nearest else where
        work[_NEAREST + k] = distance if distance < nearest else nearest
        work[_NEAR + k] += one if distance < near * work[_NORM + k] else zero


#: A coefficient of a standardised series below this is rounding error, as along a straight line.
_LEAST_SIGN = 1e-4


@exact
def count_words(values: Array, lengths: Array, dilations: Array, weights: Array) -> Array:
    """Count the sign patterns of ``weights``, a (scale, alphabet, letter, point), along each row.

    The result is (row, scale, alphabet, word).
    """
    n_scales, n_alphabets, n_letters, n_points = weights.shape
    counts = np.zeros((len(values), n_scales, n_alphabets, 2**n_letters), np.int32)
    x, words = np.empty(values.shape[1], np.float32), np.empty(values.shape[1], np.int32)
    for row in range(len(values)):
        for t in range(lengths[row, 0]):
            x[t] = values[row, t]
        for scale in range(n_scales):
            d = dilations[row, scale]
            n_windows = max(lengths[row, 0] - (n_points - 1) * d, 0)
            for alphabet in range(n_alphabets):
                _spell(x, d, weights[scale, alphabet], words[:n_windows])
                for t in range(n_windows):
                    counts[row, scale, alphabet, words[t]] += 1
    return counts


@exact
def _spell(x: Array, d: int, weights: Array, words: Array) -> None:
    sums = np.empty(len(words), np.float32)
    for t in range(len(words)):
        words[t] = 0
    for w in weights:
        for t in range(len(words)):
            sums[t] = 0
        for p in range(0, len(w), 4):  # four points a pass: the time goes into storing the sums
            a, b, c, e = x[p * d :], x[(p + 1) * d :], x[(p + 2) * d :], x[(p + 3) * d :]
            wa, wb, wc, we = w[p], w[p + 1], w[p + 2], w[p + 3]
            for t in range(len(words)):
                sums[t] += wa * a[t] + wb * b[t] + wc * c[t] + we * e[t]
        for t in range(len(words)):
            words[t] = 2 * words[t] + (sums[t] > np.float32(_LEAST_SIGN))
