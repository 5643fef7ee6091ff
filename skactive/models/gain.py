"""Expected information gain: the mutual information of parameters and results (Lindley, 1956)."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.linalg import eigvalsh, svdvals

from skactive.inputs import Records, Rows, Seed, as_frame, check_choice, check_count
from skactive.inputs.rows import as_rows, map_chunks, n_rows
from skactive.models.beliefs import ParametricBelief, make_belief, unwrap
from skactive.models.beliefs.gaussian import NativeBelief, ProcessBelief
from skactive.models.beliefs.parametric import given_targets
from skactive.models.information.estimate import (
    LEAST_DRAWS,
    Gain,
    exact_gain,
    parametric_gain,
    target_names,
)
from skactive.models.posterior import Posterior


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
        The runs' settings, matched to the factors by name if they have names.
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

    References
    ----------
    Lindley, D. (1956). On a measure of the information provided by an experiment. Annals of
    Mathematical Statistics 27.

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
    parts = unwrap(model).fitted_to(X)
    X, belief = parts.features(X), make_belief(parts.model, Records.of([], np.empty(0)), 0)
    if isinstance(belief, ParametricBelief):
        return parametric_gain(parts.model, X, joint, targets, random_state, method, n_draws)
    if not isinstance(belief, NativeBelief | ProcessBelief):
        raise TypeError(
            "The information gain needs a model with a prior: ParametricModel, "
            "BayesianLinearModel, GaussianProcess or GaussianProcessRegressor; "
            f"got {type(parts.model).__name__}."
        )

    def gain(posterior: Callable[[Rows], Posterior]) -> Any:
        if joint:
            return _joint_gain(posterior(X))
        return map_chunks(lambda rows: posterior(rows).information, X, 4096)

    names = target_names(targets)
    left = 0.0 if names is None else gain(given_targets(belief, names))
    return exact_gain(np.maximum(gain(belief.posterior) - left, 0.0))


def _joint_gain(posterior: Posterior) -> float:
    """Half the log determinant of I + covariance / noise, for each output."""
    weight = np.broadcast_to(np.maximum(posterior.noise, 1e-100) ** -0.5, len(posterior))
    if posterior.kernel is None and posterior.loadings is not None:
        weight = weight if posterior.scale is None else weight * posterior.scale
        ratios = svdvals(posterior.loadings * weight[:, None]) ** 2
    else:
        ratios = np.maximum(eigvalsh(posterior.covariance() * np.outer(weight, weight)), 0.0)
    return 0.5 * np.prod(posterior.mean.shape[1:]) * float(np.log1p(ratios).sum())
