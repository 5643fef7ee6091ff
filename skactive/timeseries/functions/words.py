"""A bag of words, each of which spells the signs of a window's slowest cosine coefficients.

After WEASEL 2.0 (Schäfer and Leser, 2023), with zero as every break point, so nothing is fitted.
Windows of 8, 16 and 32 points slide at four dilations each. Alphabet 0 reads the first six
coefficients, and alphabet 1 six fixed blends of the first seven.
"""

from functools import cache

import numpy as np
from scipy.fft import dct

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, compiled
from skactive.timeseries.function import feature, grid

_WINDOWS, _SCALES, _LETTERS = (8, 16, 32), 4, 6
_ALL = grid(window=_WINDOWS, scale=range(_SCALES), alphabet=range(2), word=range(2**_LETTERS))


@cache
def letter_weights(window: int) -> Array:
    """Give (scale, alphabet, letter, point) weights, each row of which sums to zero."""
    cosines = dct(np.eye(window), norm="ortho", axis=0)[1 : _LETTERS + 2]
    noise = np.random.RandomState(window).normal(size=(_SCALES, _LETTERS + 1, _LETTERS + 1))
    blends = np.linalg.qr(noise).Q[:, :_LETTERS] @ cosines
    return np.array([[cosines[:_LETTERS], blend] for blend in blends], dtype=np.float32)


def _shares(x: SeriesBatch, window: Array, scale: Array, alphabet: Array, word: Array) -> Array:
    table = np.empty((len(x.values), len(window)))
    for points in set(window.tolist()):
        dilations = x.dilations(1.5 * (points - 1) + 1, np.linspace(0, 1, _SCALES))
        weights, asked = letter_weights(points), window == points
        counts = compiled("sliding").count_words(
            x.standardised.values, x.lengths, dilations, weights
        )
        shares = np.sqrt(counts / counts.sum(axis=-1, keepdims=True))
        table[:, asked] = shares[:, scale[asked], alphabet[asked], word[asked]]
    return table


@feature(_ALL, cost=50, vectorised=True, family="words")
def word_share(x: SeriesBatch, window: Array, scale: Array, alphabet: Array, word: Array) -> Array:
    """Root of the share of the windows that spell a word."""
    return _shares(x, window, scale, alphabet, word)


@feature(_ALL, cost=50, vectorised=True, family="diff_words")
def word_diff_share(
    x: SeriesBatch, window: Array, scale: Array, alphabet: Array, word: Array
) -> Array:
    """`word_share` of the first differences."""
    return _shares(x.diff, window, scale, alphabet, word)
