"""A Gaussian process for a new campaign, whose prior comes from past ones.

With ``m_t`` the response of past task t and ``w_t`` its weight, the n new results are

    z = level + scale * (sign * sum_t w_t m_t(x) + g(x) + noise)

The covariance of g is that of the tasks about their mean, plus a share of their kernel for what
none of them has shown. The level and the scale are unknown, so units do not matter. The sign is
1 if the new campaign follows the past, 0 if it does not, and -1 if it does the opposite.
"""

from typing import Self

import numpy as np
from scipy.special import logsumexp, softmax

from skactive.design.warm.past import Past
from skactive.inputs import Floats
from skactive.linalg import inverse_root
from skactive.models.gp.warping import ScaledResults
from skactive.models.posterior import Posterior

_SIGNS = np.array([1.0, 0.0, -1.0])
# Prior over the signs. A reversed past is too rare to spend runs on, but results can reveal one.
_SIGN_CHANCES = np.array([0.89, 0.1, 0.01])
# How much of the kernel, and of the covariance between the past tasks, goes into that of g
_NOVELTY, _SCATTER = 0.3, 0.4
_LEVEL_VARIANCE = 30.0
_SCALE_PRIOR_RUNS = 1.0
_LEAST_NOISE, _NOISE_ITERATIONS = 1e-9, 4
_WARPING_STEP, _MOST_STEPS = 1.5, 3
# Tempered likelihood: the task weights are misspecified, as no past task equals the new one.
_TEMPERING = 0.5


class WarmProcess:
    """The belief about a new campaign's standardised response.

    Parameters
    ----------
    past : Past
    unit : ndarray of shape (n, d)
        The runs that have a result; there may be none.
    scaled : ScaledResults
        Their results.
    warping : float
        The warp parameter.
    noise : float
        The noise variance, relative to the squared scale.

    Attributes
    ----------
    targets : ndarray of shape (n,)
        The results after ``warp``, which standardises them and clips outliers.
    weights : ndarray of shape (T,)
        Of the past tasks, given the results.
    trust : float
        The probability that the new campaign follows the past.
    log_evidence : float
        The log density of the results.
    """

    def __init__(
        self, past: Past, unit: Floats, scaled: ScaledResults, warping: float, noise: float
    ) -> None:
        self.past, self.unit, surfaces = past, unit, past.surfaces
        self.outliers = scaled.outliers[: len(unit)]
        self.scaled, self.warp = scaled, scaled.warp(warping)
        self.targets = targets = self.warp.forward(scaled.clipped)[: len(unit)]
        self._novelty = _NOVELTY / max(surfaces.variance, 1.0)
        self._inputs, responses = past.at(unit)
        novel = self._novel_covariance(self._inputs, self._inputs) + _LEVEL_VARIANCE
        before, noises = past.weights.to_numpy(), noise * scaled.relative_noise[: len(unit)]
        fits, _ = _match(inverse_root(novel, noises), responses, targets)
        self.weights: Floats = softmax(np.log(before) + _TEMPERING * fits)
        # The trend fades as the results themselves pick out the like tasks.
        self._trend = past.trend * np.minimum(self.weights, before).sum()
        # The covariance between tasks averages prior and posterior weights, so it cannot collapse.
        self._spread = np.sqrt(_SCATTER * (self.weights + before) / 2)

        mean, self._loadings = self._prior(responses)
        self._whitener = inverse_root(novel + self._loadings @ self._loadings.T, noises)
        fits, scales = _match(self._whitener, np.outer(mean, _SIGNS), targets)
        chances = softmax(fits + np.log(_SIGN_CHANCES))
        self.trust = float(chances[0])
        self.log_evidence = float(logsumexp(fits, b=_SIGN_CHANCES)) + log_slope(scaled, warping)
        slopes = _SIGNS * scales
        self._slope = chances @ slopes
        self._slope_sd = np.sqrt(chances @ (slopes - self._slope) ** 2)
        self._scale = np.sqrt(chances @ scales**2)
        self.kernel, self.noise = surfaces.kernel, noise * self._scale**2
        self._white_mean, self._white_targets = self._whitener @ mean, self._whitener @ targets

    @classmethod
    def fit(
        cls, past: Past, unit: Floats, scaled: ScaledResults, noise: float | None, warps: bool
    ) -> Self:
        """Condition on the results, with the share of the past's warp that explains them best."""
        # The new results span less than a past task's did, so they may need less of its warp.
        most = past.surfaces.warping * (warps and len(unit) > 2)
        warpings = np.linspace(0, most, 1 + min(int(abs(most) / _WARPING_STEP), _MOST_STEPS))
        if noise is None:
            processes = (cls(past, unit, scaled, each, past.surfaces.noise) for each in warpings)
            return max(processes, key=lambda process: process.log_evidence)
        # A known noise is relative to the unknown scale, so the two are found by fixed-point
        # iteration.
        variance, scale = max(scaled.noise_share(noise), _LEAST_NOISE), 1.0
        for _ in range(_NOISE_ITERATIONS):
            process = cls(past, unit, scaled, 0.0, variance / scale**2)
            scale = process._scale
        process.noise = variance
        return process

    def posterior(self, unit: Floats) -> Posterior:
        """The joint belief at runs in unit form, with the three signs merged into one Gaussian."""
        surfaces, scale = self.past.surfaces, self._scale
        inputs, responses = self.past.at(unit)
        mean, loadings = self._prior(responses)
        cross = self._novel_covariance(inputs, self._inputs) + loadings @ self._loadings.T
        level = _LEVEL_VARIANCE if len(self._inputs) else 0.0
        explained = (cross + level) @ self._whitener.T
        unexplained_mean = mean - explained @ self._white_mean
        doubt = unexplained_mean * self._slope_sd / scale
        loadings = np.column_stack([loadings, doubt, np.full(len(unit), np.sqrt(level))])
        variance = self._novelty * surfaces.kernel.diagonal(inputs)
        variance += np.einsum("ij,ij->i", loadings, loadings)
        variance -= np.einsum("ij,ij->i", explained, explained)
        mean = explained @ self._white_targets + self._slope * unexplained_mean
        kernel, variance = self._novel_covariance, np.maximum(variance, 0.0) * scale**2
        scales = np.full(len(unit), scale)
        return Posterior(mean, variance, self.noise, loadings, explained, kernel, inputs, scales)

    def _prior(self, responses: Floats) -> tuple[Floats, Floats]:
        mean = responses @ (self.weights + self._trend)
        return mean, (responses - mean[:, None]) * self._spread

    def _novel_covariance(self, a: Floats, b: Floats) -> Floats:
        return self._novelty * self.past.surfaces.kernel(a, b)


def log_slope(scaled: ScaledResults, warping: float) -> float:
    """What a warp adds to the log density of the results, so that densities can be compared."""
    return 0.0 if scaled.constant else scaled.warped(warping, slice(None))[2]


def _match(whitener: Floats, means: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """The log density of the targets under each column of prior means, and the likeliest scale.

    With ``u = 1 / scale`` the density is ``u^k exp(-(a u^2 - 2 b u + c) / 2)`` in log u, whose mode
    solves a quadratic; Laplace's method gives the integral.
    """
    n = len(targets)
    if n < 2:  # one result only fixes the level
        return np.zeros(means.shape[1]), np.ones(means.shape[1])
    white_targets, white_means = whitener @ targets, whitener @ means
    a, k = white_targets @ white_targets + _SCALE_PRIOR_RUNS, n - 1 + _SCALE_PRIOR_RUNS
    b, c = white_targets @ white_means, np.sum(white_means**2, axis=0)
    u = (b + np.sqrt(b * b + 4 * a * k)) / (2 * a)
    misfit = a * u * u - 2 * b * u + c + np.log(a * u * u + k) + n * np.log(2 * np.pi)
    return k * np.log(u) - misfit / 2 + np.log(whitener.diagonal()).sum(), 1 / u
