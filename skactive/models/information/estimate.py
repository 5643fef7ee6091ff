"""Estimate the expected information gain of a parametric model, with a standard error."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from skactive.inputs import Bools, Floats, Rows, Seed, as_generator, check_choice
from skactive.models.bayesian.parametric import ParametricModel, current_posterior, read_factors
from skactive.models.inference.particles import ParticlePosterior
from skactive.models.inference.simulator import FactorValues
from skactive.models.information.nested import SETS, Draws, Estimate, nested_gain, plain_nested_gain
from skactive.models.information.scalar import scalar_gains

LEAST_DRAWS = 256


class BoundWarning(UserWarning):
    """The information gain could only be bounded."""


@dataclass(frozen=True)
class Gain:
    """An expected information gain in nats: one number, or one per row.

    Parameters
    ----------
    value : float or ndarray
        The gain.
    stderr : float or ndarray
        The standard error of ``value``; zero where it is exact.
    is_bound : bool or ndarray
        Where ``value`` is only a bound, as a :class:`BoundWarning` will have said.
    """

    value: Any
    stderr: Any
    is_bound: Any


def parametric_gain(
    model: ParametricModel,
    X: Rows,
    joint: bool,
    targets: Any,
    random_state: Seed,
    method: str = "auto",
    n_draws: int = 2048,
) -> Gain:
    """Estimate the gain of a model that has no closed form."""
    current = current_posterior(model)
    rng = as_generator(model.random_state if random_state is None else random_state)
    runs, wanted = read_factors(model, X, current), target_mask(current, targets)
    measurements = (len(runs) if joint else 1) * current.simulator.count_outputs(runs)

    def estimate(runs: FactorValues, posterior: ParticlePosterior) -> Sequence[Estimate]:
        experiments = [runs] if joint else [runs.take([row]) for row in range(len(runs))]
        if method == "nested_monte_carlo":
            return [plain_nested_gain(posterior, e, wanted, n_draws, rng) for e in experiments]
        if measurements == 1:
            return list(map(Estimate, scalar_gains(posterior, runs, wanted, n_draws, rng)))
        draws = Draws(posterior, measurements, n_draws, rng)
        estimates = [nested_gain(draws, experiment, wanted) for experiment in experiments]
        if estimates[0].is_bound and measurements == len(runs) and joint:
            # All runs teach at least as much as the best of them, whose gain is known.
            alone = scalar_gains(posterior, runs, wanted, n_draws, rng)
            return [Estimate(max(estimates[0].values, *alone, key=np.mean), is_bound=True)]
        return estimates

    side = "a lower" if method == "auto" else "an upper"
    if joint:
        return report(current.where_defined(runs, partial(estimate, runs), rng), joint, side)
    return report(current.row_by_row(runs, estimate, rng), joint, side)


def report(estimates: Sequence[Estimate], joint: bool, side: str) -> Gain:
    """Combine the sets of draws into values with standard errors, and warn of bounds."""
    values = np.array([estimate.values for estimate in estimates])
    doubt = np.array([estimate.doubt for estimate in estimates])
    is_bound = np.array([estimate.is_bound for estimate in estimates])
    if is_bound.any():
        where = "" if joint else f" of {is_bound.sum()} rows, first row {is_bound.argmax()},"
        warnings.warn(
            f"The information gain{where} is only {side} bound: the posterior after these runs is "
            "too narrow for the draws to cover.",
            BoundWarning,
            stacklevel=4,
        )
    value = np.maximum(values.mean(axis=1), 0.0)
    stderr = np.hypot(values.std(axis=1, ddof=1) / np.sqrt(SETS), doubt)
    if joint:
        return Gain(float(value[0]), float(stderr[0]), bool(is_bound[0]))
    return Gain(value, stderr, is_bound)


def exact_gain(value: Floats | float) -> Gain:
    """A gain without error."""
    if np.ndim(value):
        return Gain(value, np.zeros_like(value), np.zeros_like(value, dtype=bool))
    return Gain(float(value), 0.0, False)


def target_names(targets: Any) -> list[Any] | None:
    """Read ``targets`` as a list that is not empty, or None for all parameters."""
    if targets is None:
        return None
    names = [targets] if isinstance(targets, str | Integral) else list(targets)
    if not names:
        raise ValueError("targets is empty; name at least one parameter, or pass None for all.")
    return names


def target_mask(posterior: ParticlePosterior, targets: Any) -> Bools:
    """Mark the parameters that matter."""
    names = posterior.simulator.prior.names
    chosen = [check_choice(name, "Each target", names) for name in target_names(targets) or names]
    return np.isin(names, chosen)
