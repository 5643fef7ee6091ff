"""Expected information gain: the mutual information of parameters and results (Lindley, 1956)."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import (
    Bools,
    Floats,
    Rows,
    Seed,
    as_generator,
    as_rows,
    check_choice,
    check_count,
    map_chunks,
    n_rows,
)
from skactive.models.bayesian.parametric import ParametricModel, current_posterior, read_factors
from skactive.models.beliefs.unwrap import unwrap
from skactive.models.inference.particles import ParticlePosterior
from skactive.models.inference.simulator import FactorValues
from skactive.models.information.gaussian import (
    joint_gain,
    nuisance_responder,
    responder,
    row_gains,
)
from skactive.models.information.nested import SETS, Draws, Estimate, nested_gain, plain_nested_gain
from skactive.models.information.scalar import scalar_gains
from skactive.spaces.tables import as_frame

LEAST_DRAWS = 256


class BoundWarning(UserWarning):
    """The information gain could only be bounded."""


@dataclass(frozen=True)
class Gain:
    """An expected information gain in nats: one number, or one per row.

    Attributes
    ----------
    value : float or ndarray
    stderr : float or ndarray
        The standard error of ``value``; zero where it is exact.
    is_bound : bool or ndarray
        Where ``value`` is only a bound, as a :class:`BoundWarning` will have said.
    """

    value: Any
    stderr: Any
    is_bound: Any


def expected_information_gain(
    model: Any,
    X: Rows,
    joint: bool = False,
    targets: str | Sequence[str] | None = None,
    random_state: Seed = None,
    *,
    method: str = "auto",
    n_draws: int = 2048,
) -> Gain:
    """How much runs are expected to teach about a model's parameters, in nats.

    One nat shrinks the spread of a single parameter by a factor of e. An unfitted model starts
    from its prior, a fitted one from its posterior. :class:`GaussianProcess` learns its scales
    from results, so it has to be fitted.

    Parameters
    ----------
    model : estimator
        A :class:`ParametricModel`, a :class:`BayesianLinearModel` or a Gaussian process, also
        at the end of a pipeline. The gain of all but the first is exact.
    X : table or array of shape (n_runs, n_factors)
    joint : bool, default=False
        Whether to score all rows as one experiment, rather than each on its own.
    targets : str or list of str, optional
        The parameters that matter; the rest are nuisance.
    random_state : int or Generator, optional
        By default, that of the model.
    method : {"auto", "nested_monte_carlo"}, default="auto"
        The default integrates over a single outcome directly, and over several with shared draws
        or, where information is high, by importance sampling from Laplace fits.
    n_draws : int, default=2048
        More draws give a smaller standard error.

    Returns
    -------
    Gain
        With ``value``, ``stderr`` and ``is_bound``.

    Warns
    -----
    BoundWarning
        If the value is only a bound: a lower one, or an upper one with nested Monte Carlo.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from scipy import stats
    >>> from skactive import ParametricModel, expected_information_gain
    >>> model = ParametricModel(lambda t, k: np.exp(-k * t), {"k": stats.lognorm(0.5)}, noise=0.05)
    >>> gain = expected_information_gain(model, pd.DataFrame({"t": [0.5, 2, 3]}), random_state=0)
    >>> gain.value.round(2)
    array([1.11, 0.94, 0.61])
    """
    check_choice(method, "method", ("auto", "nested_monte_carlo"))
    check_count(n_draws, "n_draws", LEAST_DRAWS)
    X = as_frame(X) if isinstance(X, Mapping) else as_rows(X)
    if not n_rows(X):
        return exact_gain(0.0 if joint else np.empty(0))
    model, X = open_pipeline(model, X)
    if not isinstance(model, ParametricModel):
        return _exact(model, X, joint, target_names(targets))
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
            stacklevel=3,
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


def _exact(model: Any, X: Rows, joint: bool, targets: list[Any] | None) -> Gain:
    def gain_of(respond: Any) -> Any:
        if joint:
            return joint_gain(respond(X))
        return map_chunks(lambda rows: row_gains(respond(rows)), X, 4096)

    left = 0.0 if targets is None else gain_of(nuisance_responder(model, targets))
    return exact_gain(np.maximum(gain_of(responder(model)) - left, 0.0))


def open_pipeline(estimator: Any, X: Rows) -> tuple[Any, Rows]:
    """The model inside an estimator, and ``X`` as it sees it. Unfitted steps learn from ``X``."""
    while isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            if hasattr(step, "transform"):
                X = (step if _is_fitted(step) else clone(step).fit(X)).transform(X)
        estimator = estimator.steps[-1][1]
    parts = unwrap(estimator)
    return parts.model, parts.features(X)


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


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
