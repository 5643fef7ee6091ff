"""Maps from a standard normal score to the value of one parameter."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from skactive.inputs import Floats

Quantiles = Callable[[Floats], Floats]

_TABULATED_SCORES = np.linspace(-6.0, 6.0, 769)


def make_quantiles(distribution: Any) -> Quantiles:
    """Choose the quickest accurate map for one of scipy's distributions."""
    exact = ExactQuantiles(distribution)
    family = getattr(distribution, "dist", distribution)
    if isinstance(family, type(stats.norm) | stats.Normal):
        return Affine(float(distribution.mean()), float(np.diff(exact(np.array([0.0, 1.0])))[0]))
    if isinstance(family, type(stats.lognorm)):
        low = distribution.support()[0]
        centre, above = np.log(exact(np.array([0.0, 1.0])) - low)
        return Exponential(low, Affine(centre, above - centre))
    tabulated = exact(_TABULATED_SCORES)
    if np.isfinite(tabulated).all() and np.any(tabulated % 1) and hasattr(family, "pdf"):
        return _TabulatedQuantiles(exact, PchipInterpolator(_TABULATED_SCORES, tabulated))
    return exact


@dataclass(frozen=True)
class Affine:
    """A normal prior, exact however far in its tail."""

    centre: float
    spread: float

    def __call__(self, z: Floats) -> Floats:
        return self.centre + self.spread * z


@dataclass(frozen=True)
class Exponential:
    """A log-normal prior, exact however far in its tail."""

    low: float
    exponent: Affine

    def __call__(self, z: Floats) -> Floats:
        return self.low + np.exp(self.exponent(z))


@dataclass(frozen=True)
class ExactQuantiles:
    """Any prior, through its own quantile function."""

    distribution: Any

    def __call__(self, z: Floats) -> Floats:
        given = self.distribution
        is_classic = hasattr(given, "ppf")
        lower, upper = (given.ppf, given.isf) if is_classic else (given.icdf, given.iccdf)
        # Probabilities near one lose their digits, so each side is read from its own tail.
        tail = ndtr(-np.abs(z))
        return np.where(z < 0, lower(tail), upper(tail))


@dataclass(frozen=True)
class _TabulatedQuantiles:
    """Many quantile functions search for a root, which is too slow to do for every draw."""

    exact: ExactQuantiles
    table: PchipInterpolator

    def __call__(self, z: Floats) -> Floats:
        values: Floats = self.table(z)
        if (outside := np.abs(z) > _TABULATED_SCORES[-1]).any():
            values[outside] = self.exact(z[outside])
        return values


@dataclass(frozen=True)
class Levels:
    """A parameter that takes a few values, with the whitened parameters at which it changes."""

    values: Floats
    cuts: Floats

    def __call__(self, z: Floats) -> Floats:
        return self.values[np.searchsorted(self.cuts, z)]
