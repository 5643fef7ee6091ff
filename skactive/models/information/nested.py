"""The information in several measurements at once, by nested integration.

Outer draws of the parameters each produce an imagined result, whose probability is an inner
integral. That integral is bracketed, and taken with more effort until the bracket is narrow:
first over draws that all results share, then around Laplace fits from more and more starts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from skactive.inputs import Bools, Floats, Rng, check_memory
from skactive.models.inference.normals import log_sum_exp, match_moments, sobol_normals
from skactive.models.inference.particles import ParticlePosterior, Results
from skactive.models.inference.simulator import PIECE, FactorValues
from skactive.models.information.laplace import Bracket, bracket, log_integral

#: Independent sets of draws, whose scatter gives the standard error.
SETS = 8
_MANY_MEASUREMENTS = 48
_RELATIVE_WIDTH, _ABSOLUTE_WIDTH = 0.04, 0.01
#: Plain nested Monte Carlo is noisy anyway, so only a wider bracket is worth a warning.
_PLAIN_WIDTH = 0.1


@dataclass(frozen=True)
class Effort:
    """Starts and draws for each inner integral, and by how much the outer draws are thinned."""

    starts: int
    draws: int
    thinning: int


EFFORTS = (Effort(1, 32, 1), Effort(6, 128, 2), Effort(24, 512, 4))


@dataclass(frozen=True)
class Estimate:
    """One value per set of draws, and what the inner integrals leave open."""

    values: Floats
    doubt: float = 0.0
    is_bound: bool = False


class Draws:
    """Outer and inner draws, made once and shared by all candidates."""

    def __init__(
        self, posterior: ParticlePosterior, measurements: int, n_draws: int, rng: Rng
    ) -> None:
        size = posterior.n_parameters
        check_memory(100 * n_draws * (size + measurements), f"{measurements:,} joint measurements")
        even = measurements if measurements <= _MANY_MEASUREMENTS else min(size, measurements)
        normals = match_moments(sobol_normals(rng, SETS, n_draws // SETS, size + even))
        self.posterior, self.rng = posterior, rng
        self.outer, self.noise = posterior.draw(normals[..., :size], rng), normals[..., size:]

    @cached_property
    def inner(self) -> Floats:
        """Draws for the inner integral, (sets, draws, d)."""
        _, size, dimensions = self.outer.shape
        normals = match_moments(sobol_normals(self.rng, SETS, 4 * size, dimensions))
        return self.posterior.draw(normals, self.rng)

    def imagine(self, runs: FactorValues) -> tuple[Floats, Floats]:
        """A result for each outer draw, (measurements, sets, draws), and its log probability."""
        outcomes = self.posterior.outcomes(self.outer, runs)
        is_few = len(outcomes.mean) <= _MANY_MEASUREMENTS
        noise = self.noise if is_few else self._aligned_noise(runs)
        y = outcomes.quantile(np.moveaxis(noise, -1, 0))
        return y, outcomes.log_prob(y).sum(axis=0)

    def _aligned_noise(self, runs: FactorValues) -> Floats:
        """Noise that is evenly spread in the directions in which the parameters act."""
        z = self.inner[0]
        outcomes = self.posterior.outcomes(z, runs)
        slopes = outcomes.mean @ (z - z.mean(axis=0))
        spread = np.sqrt(outcomes.variance.mean(axis=1, keepdims=True)) + 1e-100
        axes = np.linalg.qr(slopes / spread)[0]
        noise = self.rng.standard_normal((*self.noise.shape[:2], len(axes)))
        return noise + (self.noise - noise @ axes) @ axes.T

    def fits(self, runs: FactorValues, y: Floats) -> Iterator[Floats]:
        """For each set, the log probability of each of its results under each inner draw."""
        for inner, results in zip(self.inner, np.moveaxis(y, 1, 0), strict=True):
            yield self.posterior.outcomes(inner, runs).cross_log_prob(results)

    def shared_predictive(
        self, runs: FactorValues, y: Floats, own_fit: Floats
    ) -> tuple[Bracket, Floats]:
        """Bracket log p(y) with the inner draws; also give the posterior mean of log p(y | z)."""
        log_sums, mean_fits = np.stack([weigh(fit) for fit in self.fits(runs, y)], axis=1)
        # The draw behind a result is one more draw from its posterior.
        mean_fits = own_fit + expit(log_sums - own_fit) * (mean_fits - own_fit)
        return bracket(log_sums, self.inner.shape[1], own_fit), mean_fits

    def laplace_predictive(
        self, runs: FactorValues, y: Floats, free: Bools, effort: Effort
    ) -> Bracket:
        """Bracket the log probability of each result given its own parameters that are not free."""
        size = y.shape[2] // effort.thinning
        outer = self.outer[:, :size].reshape(SETS * size, -1)
        starts = self._starts(runs, y[..., :size], effort.starts)
        measured = y[..., :size].reshape(len(runs), -1, len(outer), 1)
        step = max(1, 4 * PIECE // (max(effort.draws, effort.starts * len(free)) * len(free)))
        parts, posterior, rng = [], self.posterior, self.rng
        for part in (slice(first, first + step) for first in range(0, len(outer), step)):
            own, results = outer[part], [Results(runs, measured[:, :, part])]
            after = log_integral(posterior, results, own, free, starts[part], effort.draws, rng)
            parts.append(after - self._log_mass(own, free, effort))
        low, high = np.concatenate([[part.low, part.high] for part in parts], axis=1)
        return Bracket(low.reshape(SETS, size), high.reshape(SETS, size))

    def _log_mass(self, own: Floats, free: Bools, effort: Effort) -> Bracket:
        """The same integral before the imagined results."""
        posterior = self.posterior
        if free.all():
            return Bracket.exact(np.full(len(own), posterior.log_evidence))
        if not posterior.results:
            marginal = posterior.simulator.prior.whitened.marginal(~free)
            return Bracket.exact(marginal.log_density(own[:, ~free]))
        starts = self.rng.choice(self.inner[0], (len(own), effort.starts))
        return log_integral(posterior, [], own, free, starts, effort.draws, self.rng)

    def _starts(self, runs: FactorValues, y: Floats, count: int) -> Floats:
        """For each result, the inner draw that fits it best within each of ``count`` regions."""
        starts, overall = [], self.posterior.overall
        for inner, fit in zip(self.inner, self.fits(runs, y), strict=True):
            whitened = overall.whiten(inner)
            nearest = cdist(whitened, whitened[:count], "sqeuclidean").argmin(axis=1)
            regions = [np.append(np.flatnonzero(nearest == j), j) for j in range(count)]
            starts.append(inner[np.column_stack([r[fit[:, r].argmax(axis=1)] for r in regions])])
        return np.concatenate(starts)


def nested_gain(draws: Draws, runs: FactorValues, targets: Bools) -> Estimate:
    """The gain about the ``targets`` from all ``runs``: log p(y | targets) - log p(y)."""
    y, own_fit = draws.imagine(runs)

    def attempts() -> Iterator[Bracket]:
        if targets.all():
            predictive, mean_fits = draws.shared_predictive(runs, y, own_fit)
            # Rao-Blackwellisation: averaging over the posterior keeps the mean and lowers the
            # variance.
            yield Bracket.exact(mean_fits) - predictive
        for effort in EFFORTS:
            predictive = draws.laplace_predictive(runs, y, np.ones_like(targets), effort)
            if targets.all():
                yield Bracket.exact(own_fit[:, : predictive.low.shape[1]]) - predictive
            else:
                yield draws.laplace_predictive(runs, y, ~targets, effort) - predictive

    return first_settled(attempts())


def first_settled(attempts: Iterator[Bracket]) -> Estimate:
    """The first narrow bracket's estimate or, failing that, the best lower bound."""
    floor: Floats = np.zeros(SETS)
    for gain in attempts:
        if (estimate := _settle(gain)) is not None:
            return estimate
        floor = max(floor, gain.low.mean(axis=1), key=np.mean)
    return Estimate(floor, is_bound=True)


def _settle(gain: Bracket) -> Estimate | None:
    """The middle of a bracket (sets, draws), if it is narrow enough."""
    # One missed mode makes an upper term huge, though it cannot hide much more than the rest show.
    ceiling = max(float(np.median(gain.low)), 0.0) + 3.0
    widths = np.minimum(gain.high - gain.low, ceiling)
    values, width = (gain.low + widths / 2).mean(axis=1), float(widths.mean())
    if not abs(width) <= max(_ABSOLUTE_WIDTH, _RELATIVE_WIDTH * gain.low.mean()):
        return None
    return Estimate(values, abs(width) / 4)


def weigh(fit: Floats) -> Floats:
    """For log likelihoods (results, draws): the log of their sum, and their posterior mean."""
    top = fit.max(axis=1)
    fit = np.maximum(fit - top[:, None], -100.0)
    weights = np.exp(fit)
    total = weights.sum(axis=1)
    return np.stack([np.log(total) + top, np.einsum("ij,ij->i", weights, fit) / total + top])


def plain_nested_gain(
    posterior: ParticlePosterior, runs: FactorValues, targets: Bools, n_draws: int, rng: Rng
) -> Estimate:
    """Textbook nested Monte Carlo with as many inner as outer draws. It is too high on average."""
    size, dimensions = n_draws // SETS, posterior.n_parameters
    outer = posterior.draw(rng.standard_normal((SETS, size, dimensions)), rng)
    inner = posterior.draw(rng.standard_normal((SETS, n_draws, dimensions)), rng)
    low, high = np.empty((2, SETS, size))
    for index, own in enumerate(outer):
        outcomes = posterior.outcomes(own, runs)
        y = outcomes.simulate(rng.standard_normal(outcomes.mean.shape), rng)
        fit = outcomes.log_prob(y).sum(axis=0)
        given = Bracket.exact(fit)
        if not targets.all():
            normals = rng.standard_normal((size, n_draws, dimensions - targets.sum()))
            groups = posterior.draw_given(targets, own, normals, rng)
            results = [Results(runs, y.reshape(len(runs), -1, size, 1))]
            given = bracket(log_sum_exp(posterior.log_likelihood(groups, results)), n_draws, fit)
        marginal = log_sum_exp(posterior.outcomes(inner[index], runs).cross_log_prob(y))
        gain = given - bracket(marginal, n_draws, fit)
        low[index], high[index] = gain.low, gain.high
    is_wide = np.mean(high - low) > _PLAIN_WIDTH * max(low.mean(), 1.0)
    return Estimate(high.mean(axis=1), is_bound=bool(is_wide))
