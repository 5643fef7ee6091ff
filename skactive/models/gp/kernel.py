"""The prior covariance of the Gaussian process.

Rows arrive as ``unit`` (n, d): numbers scaled to about [0, 1], levels as their positions. With r
the distance between two rows after dividing each factor by its length scale, and any shear,

    k(a, b) = matern_variance * Matern52(r) + rbf_variance * exp(-r^2 / 2)
              + sum_f weight_f trend_f(a) trend_f(b)

Two different levels are a distance of one apart. Their descriptors add to that, with length scales
of their own, so that the results can show which of the two matters. The trend terms are a constant;
a line, a parabola and a few cosines in each number; products of two numbers; an effect of each
level; and a line in each descriptor.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skactive.inputs import Bools, Floats, Ints
from skactive.linalg import squared_distances

TREND_GROUPS = ("constant", "line", "parabola", "product", "wave", "level", "descriptor")

_N_WAVES, _MOST_OWN_LENGTHS = 8, 8
_MOST_FACTORS_WITH_PRODUCTS = 12
_MOST_FACTORS_WITH_WAVES = 30


class Basis:
    """Turns rows into coordinates for distances and into the terms of the trend.

    Parameters
    ----------
    categorical : ndarray of bool of shape (d,)
        Which factors have unordered levels.
    columns : list of ndarray
        For each of those, the indicator column of each level.
    trend : bool
        Whether there are trend terms besides the constant.
    descriptors : dict
        By the column of each factor that has any, the coordinates of its levels.

    Attributes
    ----------
    coordinate_length : ndarray of int
        Which length scale divides each coordinate. Those of the factors come first.
    length_factor : ndarray of int
        The factor of each length scale.
    """

    def __init__(
        self,
        categorical: Bools,
        columns: Sequence[Ints],
        *,
        trend: bool,
        descriptors: Mapping[int, Floats],
    ) -> None:
        # The last entry keeps -1, an unknown level, out of every column.
        self.columns = {
            j: np.append(own, -1)
            for j, own in zip(np.flatnonzero(categorical), columns, strict=True)
        }
        n_levels = np.zeros(len(categorical), dtype=np.intp)
        n_levels[categorical] = [own.max() + 1 for own in columns]
        self.n_factors, self.trend = len(n_levels), trend
        self.numbers = np.flatnonzero(n_levels == 0)
        self.level_factor = np.repeat(np.arange(len(n_levels)), n_levels)
        self.level = np.concatenate([np.arange(count) for count in n_levels])
        self.coordinate_length = np.concatenate([self.numbers, self.level_factor])
        self.length_factor = np.arange(self.n_factors)
        # An unknown level lies at the mean.
        self.descriptors = {
            j: np.pad(table.T, [(0, 0), (0, 1)]) for j, table in descriptors.items()
        }
        for j, table in self.descriptors.items():
            own = np.minimum(np.arange(len(table)), _MOST_OWN_LENGTHS)  # minor components share one
            self.coordinate_length = np.r_[self.coordinate_length, len(self.length_factor) + own]
            self.length_factor = np.r_[self.length_factor, np.full(own.max() + 1, j)]

        k = len(self.numbers)
        self.n_waves = _N_WAVES if k <= _MOST_FACTORS_WITH_WAVES else 0
        paired = np.arange(k if k <= _MOST_FACTORS_WITH_PRODUCTS else 0)
        self.pairs = np.nonzero(paired[:, None] < paired)
        sizes = [1, k, k, len(self.pairs[0]), k * self.n_waves, len(self.level)]
        sizes = [*sizes, sum(map(len, self.descriptors.values()))] if trend else [1]
        self.term_group = np.repeat(np.arange(len(sizes)), sizes)
        self.term_frequency = np.ones(len(self.term_group))
        if trend:
            waves = self.term_group == TREND_GROUPS.index("wave")
            self.term_frequency[waves] = np.repeat(np.arange(2, self.n_waves + 2), k) / 2

    def expand(self, unit: Floats) -> tuple[Floats, Floats]:
        """Coordinates (n, numbers + levels + descriptors) and trend terms (n, terms)."""
        columns = unit.T  # whole factors are contiguous from here on, which NumPy does faster
        if self.columns:
            columns = columns.copy()
            for j, own in self.columns.items():
                columns[j] = own[columns[j].astype(np.intp)]
        centred = columns[self.numbers] - 0.5
        indicators = columns[self.level_factor] == self.level[:, None]
        placed = [table[:, unit[:, j].astype(np.intp)] for j, table in self.descriptors.items()]
        coordinates = np.concatenate(
            [centred, *(np.sqrt(0.5) * part for part in (indicators, *placed))]
        )
        terms: list[Floats] = [np.ones((1, len(unit)))]
        if self.trend:
            first, second = self.pairs
            terms += [centred, centred**2 - 1 / 12, centred[first] * centred[second]]
            terms += _cosines(centred, self.n_waves)
            terms += [indicators, *placed]
        return coordinates.T, np.concatenate(terms).T


@dataclass(frozen=True)
class Kernel:
    """The covariance at given hyperparameters, as a function of the rows that ``embed`` makes."""

    basis: Basis
    length_scale: Floats
    matern_variance: float
    rbf_variance: float
    weights: Floats
    shear: Floats | None

    def embed(self, unit: Floats) -> Floats:
        """Scaled coordinates and weighted trend terms, side by side."""
        coordinates, terms = self.basis.expand(unit)
        scaled = self.sheared(coordinates / self.length_scale[self.basis.coordinate_length])
        return np.concatenate([scaled.T, (terms * np.sqrt(self.weights)).T]).T

    def sheared(self, scaled: Floats) -> Floats:
        """Mix the coordinates of the numbers, so that a valley may run in any direction."""
        if self.shear is None:
            return scaled
        mixed, k = scaled.copy(order="K"), len(self.shear)
        mixed[:, :k] += scaled[:, :k] @ self.shear
        return mixed

    def __call__(self, a: Floats, b: Floats) -> Floats:
        width = len(self.basis.coordinate_length)
        squared = squared_distances(a[:, :width], b[:, :width])
        covariance = matern(squared, self.matern_variance)[0]
        covariance += rbf(squared, self.rbf_variance)
        covariance += a[:, width:] @ b[:, width:].T
        return covariance

    def diagonal(self, a: Floats) -> Floats:
        """Hyperprior variance of each row."""
        terms = a[:, len(self.basis.coordinate_length) :]
        return self.matern_variance + self.rbf_variance + np.einsum("ij,ij->i", terms, terms)


def matern(squared: Floats, variance: float) -> tuple[Floats, Floats]:
    """The Matern 5/2 covariance, and -6/5 times its derivative in the squared distance."""
    covariance = 5 * squared
    root = np.sqrt(covariance)
    decay = np.log(variance) - root
    np.exp(decay, out=decay)
    root += 1
    root *= decay
    covariance *= decay
    covariance *= 1 / 3
    covariance += root
    return covariance, root


def rbf(squared: Floats, variance: float) -> Floats:
    """The squared-exponential covariance."""
    exponent = -0.5 * squared
    exponent += np.log(variance)
    # Results that underflow are many times slower to compute with.
    np.maximum(exponent, -100.0, out=exponent)
    return np.exp(exponent, out=exponent)


def _cosines(centred: Floats, n: int) -> list[Floats]:
    """cos(k pi x) for k = 2 .. n + 1, by recurrence; the line stands in for k = 1."""
    twice = -2 * np.sin(np.pi * centred)
    waves = [np.ones_like(centred), twice / 2]
    for _ in range(n):
        waves.append(twice * waves[-1] - waves[-2])
    return waves[2:]
