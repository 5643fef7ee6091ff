"""The information in several measurements at once, by nested integration.

Outer draws of the parameters each produce an imagined result, whose probability is an inner
integral. That integral is bracketed, and taken with more effort until the bracket is narrow:
first over draws that all results share, then around Laplace fits from more and more starts.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from skactive.inputs import Bools, Floats, check_memory
from skactive.models.bayesian.knowledge import Knowledge, Results
from skactive.models.bayesian.laplace import Bracket, bracket, log_integral, log_sum_exp
from skactive.models.bayesian.normals import even_normals, match_moments
from skactive.models.bayesian.simulator import PIECE, Runs

#: Independent sets of draws, whose scatter gives the standard error.
SETS = 8
#: Starts and inner draws of each attempt, and by how much it thins the outer draws.
_ATTEMPTS = ((1, 32, 1), (6, 128, 2), (24, 512, 4))
_RELATIVE_WIDTH, _ABSOLUTE_WIDTH = 0.04, 0.01


@dataclass(frozen=True)
class Estimate:
    """One value per set of draws, and what the inner integrals leave open."""

    values: Floats
    doubt: float = 0.0
    is_bound: bool = False


class Draws:
    """Outer and inner draws, made once and shared by all candidates."""

    def __init__(
        self, knowledge: Knowledge, measurements: int, n_draws: int, rng: np.random.Generator
    ) -> None:
        size = knowledge.n_parameters
        check_memory(100 * n_draws * (size + measurements), f"{measurements:,} joint measurements")
        normals = match_moments(even_normals(rng, SETS, n_draws // SETS, size + measurements))
        self.knowledge, self.rng = knowledge, rng
        self.outer, self.noise = knowledge.draw(normals[..., :size], rng), normals[..., size:]

    @cached_property
    def inner(self) -> Floats:
        """Draws for the inner integral, (sets, draws, d)."""
        _, size, dimensions = self.outer.shape
        normals = match_moments(even_normals(self.rng, SETS, 4 * size, dimensions))
        return self.knowledge.draw(normals, self.rng)

    def imagine(self, runs: Runs) -> tuple[Floats, Floats]:
        """A result for each outer draw, (measurements, sets, draws), and its log probability."""
        outcomes = self.knowledge.outcomes(self.outer, runs)
        y = outcomes.simulate(np.moveaxis(self.noise, -1, 0), self.rng)
        return y, outcomes.log_prob(y).sum(axis=0)

    def fits(self, runs: Runs, y: Floats) -> Iterator[Floats]:
        """For each set, the log probability of each of its results under each inner draw."""
        for inner, results in zip(self.inner, np.moveaxis(y, 1, 0), strict=True):
            yield self.knowledge.outcomes(inner, runs).cross_log_prob(results)


def nested_gain(draws: Draws, runs: Runs, targets: Bools) -> Estimate:
    """The gain about the ``targets`` from all ``runs`` together."""
    y, own_fit = draws.imagine(runs)
    floor = np.zeros(SETS)
    if targets.all():
        shared, steadier = _shared_gain(draws, runs, y, own_fit)
        if (estimate := settle(shared)) is not None:
            return Estimate(estimate.values + steadier, estimate.doubt)
        floor = shared.low.mean(axis=1)
    for n_starts, n_inner, thinning in _ATTEMPTS:
        kept = slice(y.shape[2] // thinning)
        gain = _laplace_gain(draws, runs, y[..., kept], targets, n_starts, n_inner)
        if (estimate := settle(gain)) is not None:
            return estimate
        floor = max(floor, gain.low.mean(axis=1), key=np.mean)
    return Estimate(floor, is_bound=True)


def settle(gain: Bracket) -> Estimate | None:
    """The middle of a bracket (sets, draws), if it is narrow enough."""
    # One missed mode makes an upper term huge, though it cannot hide much more than the rest show.
    ceiling = max(float(np.median(gain.low)), 0.0) + 3.0
    widths = np.minimum(gain.high - gain.low, ceiling)
    values, width = (gain.low + widths / 2).mean(axis=1), float(widths.mean())
    if not abs(width) <= max(_ABSOLUTE_WIDTH, _RELATIVE_WIDTH * gain.low.mean()):
        return None
    return Estimate(values, abs(width) / 4)


def _shared_gain(draws: Draws, runs: Runs, y: Floats, own_fit: Floats) -> tuple[Bracket, Floats]:
    """Bracket the gain with the inner draws, and find a shift per set that lowers its variance."""
    log_sums, expected_fits = np.empty_like(own_fit), np.empty_like(own_fit)
    for index, fit in enumerate(draws.fits(runs, y)):
        top = fit.max(axis=1)
        fit = np.maximum(np.subtract(fit, top[:, None], out=fit), -100.0, out=fit)
        weights = np.exp(fit)
        total = weights.sum(axis=1)
        log_sums[index] = np.log(total) + top
        # The draw behind a result is one more draw from its posterior, so their mean can stand in.
        own_share = np.exp(own_fit[index] - np.logaddexp(log_sums[index], own_fit[index]))
        others = np.einsum("ij,ij->i", weights, fit) / total + top
        expected_fits[index] = own_share * own_fit[index] + (1 - own_share) * others
    gain = Bracket(own_fit, own_fit) - bracket(log_sums, draws.inner.shape[1], own_fit)
    return gain, (expected_fits - own_fit).mean(axis=1)


def _laplace_gain(
    draws: Draws, runs: Runs, y: Floats, targets: Bools, n_starts: int, n_inner: int
) -> Bracket:
    """Bracket log p(y | targets) - log p(y) for each imagined result."""
    knowledge, rng, size = draws.knowledge, draws.rng, y.shape[2]
    outer, everything = draws.outer[:, :size].reshape(SETS * size, -1), np.ones_like(targets)
    starts = _starts(draws, runs, y, n_starts)
    measured = y.reshape(len(runs), -1, SETS * size, 1)
    step = max(1, 4 * PIECE // (max(n_inner, n_starts * len(targets)) * len(targets)))
    parts = []
    for part in (slice(first, first + step) for first in range(0, len(outer), step)):
        own, results = outer[part], [Results(runs, measured[:, :, part])]
        before = np.full(len(own), knowledge.log_evidence)
        after = log_integral(knowledge, results, own, everything, starts[part], n_inner, rng)
        if targets.all():
            fit = knowledge.log_likelihood(own[:, None], results)[:, 0]
            given = Bracket(fit, fit)
        else:
            given = log_integral(knowledge, results, own, ~targets, starts[part], n_inner, rng)
            given -= _log_marginal(draws, own, targets, n_starts, n_inner)
        parts.append(given - (after - Bracket(before, before)))
    low, high = np.concatenate([[part.low, part.high] for part in parts], axis=1)
    return Bracket(low.reshape(SETS, size), high.reshape(SETS, size))


def _log_marginal(
    draws: Draws, own: Floats, targets: Bools, n_starts: int, n_inner: int
) -> Bracket:
    """The log of the prior times the likelihood so far, with the nuisance integrated out."""
    if not draws.knowledge.results:
        exact = draws.knowledge.simulator.prior.log_marginal(targets, own[:, targets])
        return Bracket(exact, exact)
    starts = draws.rng.choice(draws.inner[0], (len(own), n_starts))
    return log_integral(draws.knowledge, [], own, ~targets, starts, n_inner, draws.rng)


def _starts(draws: Draws, runs: Runs, y: Floats, count: int) -> Floats:
    """For each result, the inner draw that fits it best within each of ``count`` regions."""
    starts = []
    for inner, fit in zip(draws.inner, draws.fits(runs, y), strict=True):
        whitened = draws.knowledge.overall.whiten(inner)
        regions = pairwise_distances_argmin(whitened, whitened[:count])
        members = [np.append(np.flatnonzero(regions == region), region) for region in range(count)]
        starts.append(inner[np.column_stack([m[fit[:, m].argmax(axis=1)] for m in members])])
    return np.concatenate(starts)


def plain_nested_gain(
    knowledge: Knowledge, runs: Runs, targets: Bools, n_draws: int, rng: np.random.Generator
) -> Estimate:
    """Textbook nested Monte Carlo with as many inner as outer draws. It is too high on average."""
    size, dimensions = n_draws // SETS, knowledge.n_parameters
    outer = knowledge.draw(rng.standard_normal((SETS, size, dimensions)), rng)
    inner = knowledge.draw(rng.standard_normal((SETS, n_draws, dimensions)), rng)
    low, high = np.empty((2, SETS, size))
    for index, own in enumerate(outer):
        outcomes = knowledge.outcomes(own, runs)
        y = outcomes.simulate(rng.standard_normal(outcomes.mean.shape), rng)
        fit = outcomes.log_prob(y).sum(axis=0)
        given = Bracket(fit, fit)
        if not targets.all():
            normals = rng.standard_normal((size, n_draws, dimensions - targets.sum()))
            groups = knowledge.draw_given(targets, own, normals, rng)
            results = [Results(runs, y.reshape(len(runs), -1, size, 1))]
            given = bracket(log_sum_exp(knowledge.log_likelihood(groups, results)), n_draws, fit)
        marginal = log_sum_exp(knowledge.outcomes(inner[index], runs).cross_log_prob(y))
        gain = given - bracket(marginal, n_draws, fit)
        low[index], high[index] = gain.low, gain.high
    return Estimate(high.mean(axis=1), is_bound=settle(Bracket(low, high)) is None)
