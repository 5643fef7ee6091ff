"""Which of several models is true: how probable each is, and what runs would tell about it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from skactive.inputs import Floats, Rng, Rows, Seed, as_generator, check_count
from skactive.models.bayesian.parametric import ParametricModel, current_posterior, read_factors
from skactive.models.inference.normals import log_sum_exp
from skactive.models.inference.particles import ParticlePosterior
from skactive.models.inference.simulator import FactorValues
from skactive.models.information.estimate import LEAST_DRAWS, Gain, exact_gain, report
from skactive.models.information.laplace import Bracket
from skactive.models.information.nested import EFFORTS, SETS, Draws, Effort, Estimate, first_settled
from skactive.models.information.quadrature import jackknife, pooled_gains, sets_and_pool

Models = Mapping[Any, Any] | Sequence[Any]


def model_probabilities(models: Models, prior: Any = None) -> pd.Series:
    """The probability of each model, from its evidence for the results that all were fitted on.

    Parameters
    ----------
    models : dict or list of ParametricModel or BayesianLinearModel
        All unfitted, or all fitted on the same results.
    prior : dict or list of float, optional
        The probabilities before any results; equal by default.

    Returns
    -------
    Series
        Indexed like ``models``.

    Examples
    --------
    >>> from skactive import BayesianLinearModel, model_probabilities
    >>> X, y = [[1.0], [2.0]], [2.1, 3.9]
    >>> slopes = {m: BayesianLinearModel(0.1, noise=0.5, prior_mean=m).fit(X, y) for m in (1, 2)}
    >>> model_probabilities(slopes).round(2).to_dict()
    {1: 0.04, 2: 0.96}
    """
    named = named_models(models)
    if isinstance(prior, Mapping | pd.Series):
        prior = [prior[name] for name in named]
    weights = np.ones(len(named)) if prior is None else np.asarray(prior, dtype=float)
    if weights.shape != (len(named),) or not np.all((weights > 0) & (weights < np.inf)):
        raise ValueError(f"prior needs a positive number for each of {len(named)} models.")
    counts = {name: getattr(model, "n_runs_", 0) for name, model in named.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"Fit all models on the same runs, or none; their run counts are {counts}."
        )
    evidence = [getattr(model, "log_evidence_", 0.0) for model in named.values()]
    return pd.Series(softmax(np.log(weights) + evidence), list(named), name="probability")


def model_information_gain(
    models: Models,
    X: Rows,
    joint: bool = False,
    prior: Any = None,
    random_state: Seed = None,
    *,
    n_draws: int = 2048,
) -> Gain:
    """How much runs are expected to tell about which model is true.

    The gain is in nats, and at most the entropy of :func:`model_probabilities`.

    Parameters
    ----------
    models : dict or list of ParametricModel
        All unfitted, or all fitted on the same results.
    X : table or array of shape (n_runs, n_factors)
        The runs' settings, matched to the factors by name if they have names.
    joint : bool, default=False
        Whether to score all rows as one experiment, rather than each on its own.
    prior : dict or list of float, optional
        The models' probabilities before any results; equal by default.
    random_state : int or Generator, optional
        Equal seeds give equal results.
    n_draws : int, default=2048
        More draws give a smaller standard error.

    Returns
    -------
    Gain
        With ``value``, ``stderr`` and ``is_bound``.

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from skactive import ParametricModel, model_information_gain
    >>> prior = {"k": stats.lognorm(0.2)}
    >>> first = ParametricModel(lambda t, k: np.exp(-k * t), prior, noise=0.05)
    >>> second = ParametricModel(lambda t, k: 1 / (1 + k * t), prior, noise=0.05)
    >>> times = np.arange(11.0)
    >>> float(times[model_information_gain([first, second], times, random_state=0).value.argmax()])
    3.0
    """
    check_count(n_draws, "n_draws", LEAST_DRAWS)
    rivals, rng = list(named_models(models).values()), as_generator(random_state)
    if not all(isinstance(model, ParametricModel) for model in rivals):
        raise TypeError("model_information_gain compares models given as ParametricModel.")
    weights = np.maximum(model_probabilities(models, prior).to_numpy(), 1e-300)
    states = [current_posterior(model) for model in rivals]
    tables = [read_factors(model, X, state) for model, state in zip(rivals, states, strict=True)]
    if not len(tables[0]):
        return exact_gain(0.0 if joint else np.empty(0))
    pairs = list(zip(states, tables, strict=True))
    kinds = [(state.simulator.family, state.simulator.count_outputs(runs)) for state, runs in pairs]
    if len(set(kinds)) > 1:
        raise ValueError("The models must share a likelihood and a number of outputs.")
    experiments = [slice(None)] if joint else [slice(row, row + 1) for row in range(len(tables[0]))]
    measurements = kinds[0][1] * (len(tables[0]) if joint else 1)
    draw = partial(_checked_draws, measurements, n_draws, rng)
    draws = [state.where_defined(runs, partial(draw, runs), rng) for state, runs in pairs]
    estimates = []
    for rows in experiments:
        runs = [table.take(rows) for table in tables]
        estimate = _on_grid(draws, runs, weights) if measurements == 1 else None
        estimates.append(estimate or _nested(draws, runs, weights))
    return report(estimates, joint, "a lower")


def named_models(models: Models) -> dict[Any, Any]:
    """Two or more models by name, or by position."""
    named = dict(models if isinstance(models, Mapping) else enumerate(models))
    if len(named) < 2:
        raise ValueError(f"Comparing needs at least two models; got {len(named)}.")
    return named


def _checked_draws(
    measurements: int, n_draws: int, rng: Rng, runs: FactorValues, posterior: ParticlePosterior
) -> Draws:
    draws = Draws(posterior, measurements, n_draws, rng)
    both = np.hstack([draws.outer, draws.inner])
    for rows in runs.pieces(both[..., 0].size):
        posterior.outcomes(both, runs.take(rows))
    return draws


def _on_grid(draws: list[Draws], runs: list[FactorValues], weights: Floats) -> Estimate | None:
    """The gain about model and parameters together, less that about each model's parameters."""
    each = [d.posterior.outcomes(d.inner, run) for d, run in zip(draws, runs, strict=True)]
    means = np.hstack([outcomes.mean for outcomes in each])
    scales = np.hstack([np.broadcast_to(outcomes.scale, outcomes.mean.shape) for outcomes in each])
    is_constant = np.all(scales == scales.flat[0])
    together = type(each[0])(means, scales[:, :1, :1] if is_constant else scales)
    sets = sets_and_pool(SETS)
    pools = np.kron(np.vstack([weights, np.eye(len(weights))]), sets)
    gains = pooled_gains(together, pools).reshape(-1, len(sets))
    values = jackknife(gains[0] - weights @ gains[1:])
    return None if np.isnan(values).any() else Estimate(values)


def _nested(draws: list[Draws], runs: list[FactorValues], weights: Floats) -> Estimate:
    """The mean, over results imagined under each model, of how far they shift its probability."""
    imagined = [d.imagine(run) for d, run in zip(draws, runs, strict=True)]

    def predictive(model: int, true: int, effort: Effort | None) -> Bracket:
        y, own_fit = imagined[true]
        if effort is None:
            return draws[model].shared_predictive(runs[model], y, own_fit)[0]
        free = np.ones(draws[model].posterior.n_parameters, dtype=bool)
        return draws[model].laplace_predictive(runs[model], y, free, effort)

    def shift(true: int, effort: Effort | None) -> Floats:
        """The log of the true model's posterior over prior probability: too low, and too high."""
        fits = [predictive(model, true, effort) for model in range(len(draws))]
        own = np.stack([fits[true].low, fits[true].high])
        each = np.stack([own if fit is fits[true] else [fit.low] * 2 for fit in fits], axis=-1)
        return own - log_sum_exp(each + np.log(weights))

    def attempt(effort: Effort | None) -> Bracket:
        return Bracket(*np.tensordot(weights, [shift(m, effort) for m in range(len(draws))], 1))

    return first_settled(map(attempt, (None, *EFFORTS)))
