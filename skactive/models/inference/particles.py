"""What is known about the parameters: a prior, the results so far, and draws from their product."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

import numpy as np

from skactive.inputs import Bools, Floats, Rng
from skactive.models.inference.likelihoods import LOG_ZERO, Predictive
from skactive.models.inference.normals import Normal, sobol_normals
from skactive.models.inference.simulator import FactorValues, Simulator
from skactive.models.inference.smc import LogDensity, Population, bridge_evidence

Result = TypeVar("Result")

_CHECK_DRAWS = 4096
#: Runs that are undefined for the same ones of this many draws rule parameters out
#: together.
_PATTERN_DRAWS = 256


class UndefinedError(ValueError):
    """The model gave no distribution for some draws."""


class UndefinedWarning(UserWarning):
    """The model is undefined for some values that the prior allows."""


@dataclass(frozen=True)
class Results:
    """Runs and what they gave.

    ``y`` has the shape (runs, outputs), with NaN for an output that was not measured. Imagined
    results have further axes, which broadcast against those of the draws.
    """

    runs: FactorValues
    y: Floats

    def pieces(self, simulator: Simulator, z: Floats) -> Iterator[tuple[Predictive, Floats, Bools]]:
        """Yield predictions, measurements and which were made, for a few runs at a time."""
        for rows in self.runs.pieces(self.y.shape[1] * z[..., 0].size):
            y = self.y[rows].reshape(-1, *self.y.shape[2:])
            made = ~np.isnan(y.reshape(len(y), -1)[:, 0])
            y = y.reshape(len(y), *[1] * (z.ndim - y.ndim), *y.shape[1:])
            yield simulator.outcomes(z, self.runs.take(rows)), y, made


def appended(results: tuple[Results, ...], new: Results) -> tuple[Results, ...]:
    """Add results, joined to the last ones so that the model is called once for both."""
    if not results or results[-1].runs.factors.keys() != new.runs.factors.keys():
        return (*results, new)
    *earlier, last = results
    return (*earlier, Results(last.runs.joined(new.runs), np.concatenate([last.y, new.y])))


@dataclass(frozen=True)
class ParticlePosterior:
    """The distribution of the whitened parameters; without ``particles``, the prior itself."""

    simulator: Simulator
    results: tuple[Results, ...] = ()
    particles: Floats | None = None
    log_evidence: float = 0.0

    @property
    def n_parameters(self) -> int:
        """The number of whitened parameters."""
        return len(self.simulator.prior.names)

    @property
    def overall(self) -> Normal:
        """The normal with the same mean and covariance."""
        if self.particles is None:
            return self.simulator.prior.whitened.overall
        return Normal.fit(self.particles)

    def log_likelihood(self, z: Floats, results: Sequence[Results]) -> Floats:
        """The log probability of results; minus infinity where the model is undefined."""
        total = np.zeros(z.shape[:-1])
        with np.errstate(all="ignore"):
            for part in results:
                for outcomes, y, made in part.pieces(self.simulator, z):
                    terms = outcomes.log_prob(y)
                    if not made.all():
                        terms[~made] = np.where(outcomes.defined[~made], 0.0, np.nan)
                    total += terms.sum(axis=0)
        return np.where(total > LOG_ZERO / 2, total, -np.inf)

    def log_density(self, z: Floats, more: Sequence[Results] = ()) -> Floats:
        """The log of the prior times the likelihood of the results, and of ``more`` of them."""
        return self.simulator.prior.log_density(z) + self.log_likelihood(z, [*self.results, *more])

    def updated(self, new: Results, n_draws: int, rng: Rng) -> Self:
        """The posterior after more results."""
        if self.particles is None:
            start = self.draw(sobol_normals(rng, 1, n_draws, self.n_parameters), rng)
        else:
            start = self.particles[None]
        population = Population(start, self.log_density, self.likelihood_of([new]), rng)
        if np.isneginf(population.new).any():
            self._explain_exclusions(start[0], new, bool(np.isfinite(population.new).any()))
        population.temper()
        particles = population.z[0]
        self._check_reach(particles)
        after = replace(self, results=appended(self.results, new), particles=particles)
        guess = self.log_evidence + float(population.log_evidence[0])
        evidence = bridge_evidence(particles, after.log_density, guess, rng)
        return replace(after, log_evidence=evidence)

    def draw(self, normals: Floats, rng: Rng) -> Floats:
        """Draw points (sets, size, d) that are spread as evenly as ``normals``, where possible."""
        if self.particles is None:
            return self.simulator.prior.whitened.draw(normals, rng)
        order = np.resize(rng.permutation(len(self.particles)), normals[..., 0].size)
        start = self.particles[rng.permutation(order)][None]
        population = Population(start, self.log_density, self.likelihood_of([]), rng)
        population.move()
        # A last proposal from even normals is accepted often, and so passes its evenness on.
        population.independent_step(normals.reshape(start.shape))
        return population.z.reshape(normals.shape)

    def draw_given(self, fixed: Bools, z: Floats, normals: Floats, rng: Rng) -> Floats:
        """Draw a group of points for each row of ``z`` that agrees with it where ``fixed``."""
        free = self.simulator.prior.whitened.draw_given(fixed, z[:, fixed], normals, rng)
        groups = with_free(z[:, None], ~fixed, free)
        if not self.results:
            return groups
        return ParticlePosterior(self.simulator).condition(groups, ~fixed, [], self.results, rng)

    def condition(
        self, groups: Floats, free: Bools, seen: Sequence[Results], new: Sequence[Results], rng: Rng
    ) -> Floats:
        """Move the free parameters of groups that reflect ``seen`` to reflect ``new`` too."""
        anchor = groups[:, :1]
        population = Population(
            groups[..., free],
            lambda part: self.log_density(with_free(anchor, free, part), seen),
            lambda part: self.log_likelihood(with_free(anchor, free, part), new),
            rng,
        )
        population.temper()
        return with_free(anchor, free, population.z)

    def likelihood_of(self, results: Sequence[Results]) -> LogDensity:
        """``log_likelihood`` as a function of the whitened parameters alone."""
        return lambda z: self.log_likelihood(z, results)

    def outcomes(self, z: Floats, runs: FactorValues) -> Predictive:
        """Predict, insisting on a distribution for every draw; see ``where_defined``."""
        outcomes = self.simulator.outcomes(z, runs)
        if not outcomes.defined.all():
            raise UndefinedError(self._describe_undefined(z.reshape(-1, z.shape[-1]), runs))
        return outcomes

    def where_defined(
        self, runs: FactorValues, compute: Callable[[Self], Result], rng: Rng
    ) -> Result:
        """Compute something; if need be, without the parameters that are undefined at ``runs``."""
        try:
            return compute(self)
        except UndefinedError as error:
            cause = str(error)
        unmeasured = Results(runs, np.full((len(runs), self.simulator.count_outputs(runs)), np.nan))
        with warnings.catch_warnings(action="ignore", category=UndefinedWarning):
            restricted = self.updated(unmeasured, _CHECK_DRAWS, rng)
        warnings.warn(f"{cause} Such draws are ruled out.", UndefinedWarning, stacklevel=3)
        return compute(restricted)

    def row_by_row(
        self,
        runs: FactorValues,
        compute: Callable[[FactorValues, Self], Sequence[Result]],
        rng: Rng,
    ) -> Sequence[Result]:
        """The same with a result per run, for which only that run rules parameters out."""
        try:
            return compute(runs, self)
        except UndefinedError as error:
            cause = str(error)
        z = self.draw(sobol_normals(rng, 1, _PATTERN_DRAWS, self.n_parameters), rng)[0]
        alike: dict[bytes, list[int]] = {}
        for row in range(len(runs)):
            pattern = self.simulator.outcomes(z, runs.take([row])).defined.all(axis=0)
            alike.setdefault(pattern.tobytes(), []).append(row)
        results: dict[int, Result] = {}
        with warnings.catch_warnings(action="ignore", category=UndefinedWarning):
            for rows in alike.values():
                part = runs.take(rows)
                found = self.where_defined(part, partial(compute, part), rng)
                results.update(zip(rows, found, strict=True))
        warnings.warn(f"{cause} Such draws are ruled out.", UndefinedWarning, stacklevel=3)
        return [results[row] for row in range(len(runs))]

    def _explain_exclusions(self, z: Floats, new: Results, any_left: bool) -> None:
        cause = self._describe_undefined(z, new.runs)
        if not any_left:
            cause = cause or "The model gives them a probability of zero."
            raise ValueError(f"None of {len(z)} draws of the parameters fits all runs. {cause}")
        if cause:
            warnings.warn(f"{cause} Such draws are ruled out.", UndefinedWarning, stacklevel=4)

    def _describe_undefined(self, z: Floats, runs: FactorValues) -> str:
        """Name the run at which the model fails most often; empty if it never does."""
        failures = []
        for rows in runs.pieces(len(z)):
            part = runs.take(rows)
            defined = self.simulator.outcomes(z, part).defined.reshape(len(part), -1, len(z))
            failed = ~defined.all(axis=1)
            failures += list(zip(failed.mean(axis=1), failed.argmax(axis=1), strict=True))
        row = int(np.argmax([share for share, _ in failures]))
        share, draw = failures[row]
        if not share:
            return ""
        return (
            f"The model returns NaN or another invalid value for {share:.2%} of the draws, "
            f"for example at {self.simulator.describe(z[draw], runs, row)}; it must give "
            f"{self.simulator.family.requirement}."
        )

    def _check_reach(self, particles: Floats) -> None:
        """Refuse a posterior that presses against the last quantile that a prior can compute."""
        extremes = np.stack([particles.min(axis=0) - 0.5, particles.max(axis=0) + 0.5])
        with np.errstate(all="ignore"):
            parameters = self.simulator.prior.parameters(extremes)
        for name in [name for name, ends in parameters.items() if not np.isfinite(ends).all()]:
            raise ValueError(
                f"The results lie too far in the tail of the prior of {name!r} to reach their "
                "posterior. Check their units and the noise, or widen the prior."
            )


def with_free(z: Floats, free: Bools, values: Floats) -> Floats:
    """Scores that take ``values`` in the free coordinates, and broadcast ``z`` in the rest."""
    if free.all():
        return values
    full = np.broadcast_to(z, (*values.shape[:-1], len(free))).copy()
    full[..., free] = values
    return full
