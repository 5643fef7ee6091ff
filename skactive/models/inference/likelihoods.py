"""Distributions of measurements, for many draws of the parameters at once.

Arrays have one row per measurement, and the draws on the other axes: (measurements, ...).
A draw for which the model is undefined has NaN there.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import stats
from scipy.special import gammaln, ndtr

from skactive.inputs import Bools, Floats, Ints, Rng

#: Stands for log(0), so that a count of zero times it is still zero.
LOG_ZERO = -1e200


@dataclass(frozen=True)
class Predictive:
    """The mean of each measurement under each draw, and a scale that broadcasts against it."""

    mean: Floats
    scale: Floats

    #: What the model has to return, for error messages.
    requirement: ClassVar[str]

    @property
    def variance(self) -> Floats:
        """The variance that a measurement adds."""
        raise NotImplementedError

    @property
    def defined(self) -> Bools:
        """Where the model gave a distribution."""
        return np.isfinite(self.mean)

    def log_prob(self, y: Floats) -> Floats:
        """The log probability of each measurement."""
        raise NotImplementedError

    def quantile(self, normals: Floats) -> Floats:
        """Turn standard normals into measurements, which keeps an even spread even."""
        raise NotImplementedError

    def simulate(self, normals: Floats, rng: Rng) -> Floats:
        """Draw measurements the quickest way, which for counts leaves the normals aside."""
        return self.quantile(normals)

    def cross_log_prob(self, y: Floats) -> Floats:
        """The log probability of each column of ``y`` (measurements, n) under each of m draws.

        All families are exponential, so the (n, m) result is a single matrix product.
        """
        statistics, natural = self._exponential_form(y)
        return np.vstack(statistics).T @ np.vstack(natural)

    def _exponential_form(self, y: Floats) -> tuple[list[Floats], list[Floats]]:
        raise NotImplementedError

    def take(self, rows: Ints | Bools | slice) -> Self:
        """Keep some of the measurements."""
        return type(self)(self.mean[rows], self.scale[rows])

    def of_set(self, index: int) -> Self:
        """Keep one set out of draws that have the shape (sets, draws)."""
        return type(self)(self.mean[:, index], self.scale[:, min(index, self.scale.shape[1] - 1)])

    def regrouped(self, *shape: int) -> Self:
        """Reshape the arrays; a leading axis that grows takes in the first axes of draws."""
        mean = self.mean.reshape(shape)
        if self.scale.size > len(self.mean):
            return type(self)(mean, np.broadcast_to(self.scale, self.mean.shape).reshape(shape))
        scale = np.repeat(self.scale.ravel(), len(mean) // len(self.mean))
        return type(self)(mean, scale.reshape(-1, *[1] * (mean.ndim - 1)))


class Gaussian(Predictive):
    """Real measurements; the scale is the standard deviation of their noise."""

    requirement = "a finite mean and a positive noise"

    @property
    def variance(self) -> Floats:
        return self.scale**2

    @property
    def defined(self) -> Bools:
        return np.isfinite(self.mean) & np.isfinite(self.scale)

    def log_prob(self, y: Floats) -> Floats:
        result = (y - self.mean) * (math.sqrt(0.5) / self.scale)
        np.square(result, out=result)
        return np.subtract(-np.log(self.scale * math.sqrt(2 * math.pi)), result, out=result)

    def quantile(self, normals: Floats) -> Floats:
        return self.mean + self.scale * normals

    def _exponential_form(self, y: Floats) -> tuple[list[Floats], list[Floats]]:
        # Expanding the square cancels digits unless both sides are centred first.
        centre = np.median(y, axis=1, keepdims=True)
        y, mean = y - centre, self.mean - centre
        precision = np.broadcast_to(self.scale**-2.0, mean.shape)
        offset = self.log_prob(centre).sum(axis=0)
        return [y, y**2, np.ones(y.shape[1])], [mean * precision, -0.5 * precision, offset]


class Counts(Predictive):
    """Whole-numbered measurements."""

    def stabilise(self, y: Floats) -> Floats:
        """Map counts to a scale on which their noise has a standard deviation near one."""
        raise NotImplementedError

    def destabilise(self, stable: Floats) -> Floats:
        """Undo ``stabilise``, keeping to the range of possible counts."""
        raise NotImplementedError


class Poisson(Counts):
    """Counts of events; the scale is unused."""

    requirement = "a finite rate that is not negative"

    @property
    def variance(self) -> Floats:
        return self.mean

    def log_prob(self, y: Floats) -> Floats:
        return y * _log(self.mean) - self.mean - gammaln(y + 1)

    def quantile(self, normals: Floats) -> Floats:
        return self._counts(lambda rate: stats.poisson.ppf(_chances(normals), rate), normals)

    def simulate(self, normals: Floats, rng: Rng) -> Floats:
        return self._counts(rng.poisson, normals)

    def _counts(self, draw: Callable[[Floats], Any], normals: Floats) -> Floats:
        # The libraries refuse the largest rates, at which a count is as good as normal.
        is_huge = self.mean > 1e9
        counts = draw(np.where(is_huge, 1.0, self.mean))
        return np.where(is_huge, np.rint(self.mean + np.sqrt(self.mean) * normals), counts)

    def stabilise(self, y: Floats) -> Floats:
        return 2 * np.sqrt(y)

    def destabilise(self, stable: Floats) -> Floats:
        return np.maximum(stable / 2, 0.0) ** 2

    def _exponential_form(self, y: Floats) -> tuple[list[Floats], list[Floats]]:
        statistics = [y, np.ones(y.shape[1]), -gammaln(y + 1).sum(axis=0)]
        return statistics, [_log(self.mean), -self.mean.sum(axis=0), np.ones(self.mean.shape[1])]


class Binomial(Counts):
    """Counts of successes; the scale is the number of trials."""

    requirement = "a probability between 0 and 1"

    @property
    def variance(self) -> Floats:
        return self.mean * (1 - self.mean / self.scale)

    def log_prob(self, y: Floats) -> Floats:
        chance = self.mean / self.scale
        return y * _log(chance) + (self.scale - y) * _log(1 - chance) + self._log_ways(y)

    def quantile(self, normals: Floats) -> Floats:
        if np.all(self.scale == 1):
            return np.asarray(ndtr(-normals) < self.mean, dtype=float)
        chance = np.where(self.mean < 1e-20, 0.0, self.mean / self.scale)
        return np.asarray(stats.binom.ppf(_chances(normals), self.scale, chance))

    def simulate(self, normals: Floats, rng: Rng) -> Floats:
        return np.asarray(rng.binomial(self.scale.astype(int), self.mean / self.scale), dtype=float)

    def stabilise(self, y: Floats) -> Floats:
        return 2 * np.sqrt(self.scale) * np.arcsin(np.sqrt(y / self.scale))

    def destabilise(self, stable: Floats) -> Floats:
        return self.scale * np.sin(np.clip(stable / (2 * np.sqrt(self.scale)), 0, np.pi / 2)) ** 2

    def _exponential_form(self, y: Floats) -> tuple[list[Floats], list[Floats]]:
        chance = self.mean / self.scale
        statistics = [y, self.scale - y, self._log_ways(y).sum(axis=0)]
        return statistics, [_log(chance), _log(1 - chance), np.ones(chance.shape[1])]

    def _log_ways(self, y: Floats) -> Floats:
        return gammaln(self.scale + 1) - gammaln(y + 1) - gammaln(self.scale - y + 1)


def _chances(normals: Floats) -> Floats:
    return ndtr(normals.clip(-7.0, 7.0))


def _log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(values), LOG_ZERO)
