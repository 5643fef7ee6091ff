"""The hyperparameters, as one vector with a Gaussian prior and bounds.

The vector holds the log length scales of the d factors and of their descriptors, a shear for each
pair of numbers, and then the entries below, which are addressed from its end. Variances are
logarithms, relative to the variance of the results.
"""

from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

from skactive.inputs import Floats
from skactive.models.gp.kernel import TREND_GROUPS, Basis, Kernel

LENGTH_BOUNDS = (0.005, 100.0)


class Hyperparameters(NamedTuple):
    """One value for each entry after the length scales, in the order of the vector."""

    matern_variance: Any
    rbf_variance: Any
    noise: Any
    outlier_noise: Any
    warping: Any
    wave_decay: Any
    constant: Any
    line: Any
    parabola: Any
    product: Any
    wave: Any
    level: Any
    descriptor: Any


#: Where each entry lies, counted from the end of the vector.
ENTRY = Hyperparameters(*range(-len(Hyperparameters._fields), 0))
# Mean, standard deviation, lowest and highest value
_PRIORS = Hyperparameters(
    matern_variance=(-0.5, 1.5, -20.0, 8.0),
    rbf_variance=(-2.0, 3.0, -20.0, 10.0),
    noise=(-8.0, 4.0, -22.0, 1.0),
    outlier_noise=(0.0, 3.0, -20.0, 5.0),
    warping=(0.0, 2.0, -14.0, 14.0),
    wave_decay=(2.0, 1.5, 0.0, 10.0),
    constant=(0.0, 1.0, -5.0, 10.0),
    line=(2.0, 1.5, -20.0, 10.0),
    parabola=(1.0, 2.5, -20.0, 12.0),
    product=(2.0, 2.5, -20.0, 12.0),
    wave=(-3.0, 3.0, -25.0, 5.0),
    level=(-0.5, 1.5, -20.0, 5.0),
    descriptor=(0.5, 2.0, -20.0, 5.0),
)
_TYPICAL_LENGTH = 0.32  # times the root of the dimension, as distances grow
_SHARED_LENGTH_SD = 0.7
_OWN_LENGTH_SD = 0.6
_DESCRIPTORS_LENGTH_SD = 1.0
_SHEAR_SD = 0.4  # of all that mixes into one coordinate
_WARPING_AGAINST_EMPHASIS = 3.0
_HANDFUL = 6


class Hyperprior:
    """What is plausible before any result, for one basis."""

    def __init__(
        self, basis: Basis, emphasis: str | None, bounds: tuple[float, float] = LENGTH_BOUNDS
    ) -> None:
        self.basis, d = basis, basis.n_factors
        lengths = [np.log(_TYPICAL_LENGTH * np.sqrt(d)), _OWN_LENGTH_SD, *np.log(bounds)]
        shear = [0.0, _SHEAR_SD / np.sqrt(max(len(basis.numbers) - 1, 1)), 0.0, 0.0]
        k = self.n_lengths = len(basis.length_factor)
        self.mean, sd, self.low, self.high = np.array(
            [*[lengths] * k, *[shear] * len(basis.pairs[0]), *_PRIORS]
        ).T.copy()
        self.shears = slice(k, k + len(basis.pairs[0]))
        # Hierarchical prior: the length scales share a mean, which a few runs can estimate.
        covariance = np.diag(sd[:k] ** 2) + _SHARED_LENGTH_SD**2
        for j in basis.descriptors:
            # The better descriptors tell levels apart, the less is left to their identity.
            trade = np.where(np.arange(k) < d, -_OWN_LENGTH_SD, _DESCRIPTORS_LENGTH_SD) * (
                basis.length_factor == j
            )
            covariance += np.outer(trade, trade)
        self.precision = np.diag(sd**-2.0)
        self.precision[:k, :k] = np.linalg.inv(covariance)
        if emphasis == "low":
            self.low[ENTRY.warping] = -_WARPING_AGAINST_EMPHASIS
        if emphasis == "high":
            self.high[ENTRY.warping] = _WARPING_AGAINST_EMPHASIS

        # The log weights of the trend terms are linear in the vector.
        self.term_map = np.zeros((len(basis.term_group), len(self.mean)))
        groups = [getattr(ENTRY, name) for name in TREND_GROUPS]
        self.term_map[:, groups] = np.eye(len(groups))[basis.term_group]
        self.term_map[:, ENTRY.wave_decay] = -np.log(basis.term_frequency)
        self.term_share = np.where(basis.term_group == 0, 1.0, 1 / d)
        self.term_share[basis.term_group == TREND_GROUPS.index("product")] /= d

    def sheared(self) -> Self:
        """The same prior with the shears free, so that valleys need not follow the axes."""
        prior = copy(self)
        prior.low, prior.high = self.low.copy(), self.high.copy()
        prior.low[self.shears], prior.high[self.shears] = -1.0, 1.0
        return prior

    def fix(self, entry: int, value: float) -> None:
        """Take one entry as known."""
        self.mean[entry] = self.low[entry] = self.high[entry] = value

    def regularised(self, vector: Floats, n: int) -> Floats:
        """Correct the MAP estimate from ``n`` results, which is too smooth for small n.

        Length scales shrink, the variance grows and the warp weakens, by amounts that fade fast.
        """
        doubt, hedged = 1 / (1 + (n / _HANDFUL) ** 3), vector.copy()
        hedged[: self.n_lengths] -= 0.6 * doubt
        hedged[ENTRY.matern_variance] += 1.5 * doubt
        hedged[ENTRY.warping] *= 1 - doubt
        return np.clip(hedged, self.low, self.high)

    def kernel(self, vector: Floats) -> Kernel:
        """The covariance that a vector stands for."""
        values = np.exp(vector)
        weights = self.term_share * np.exp(self.term_map @ vector)
        lengths = values[: self.n_lengths]
        variances = values[ENTRY.matern_variance], values[ENTRY.rbf_variance]
        shear = None
        if vector[self.shears].any():
            shear = np.zeros((len(self.basis.numbers),) * 2)
            shear[self.basis.pairs] = shear.T[self.basis.pairs] = vector[self.shears]
        return Kernel(self.basis, lengths, *variances, weights, shear)
