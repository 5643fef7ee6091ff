"""The exact information gain of linear-Gaussian models and Gaussian processes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import eigvalsh, svdvals
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from skactive.inputs import Floats, Rows
from skactive.models.bayesian.linear import BayesianLinearModel, nuisance_posterior
from skactive.models.beliefs.gaussian import ProcessBelief
from skactive.models.posterior import Posterior

Respond = Callable[[Rows], Posterior]


def responder(model: Any) -> Respond:
    """The function that gives a model's joint belief at some rows."""
    if hasattr(model, "posterior"):
        return model.posterior  # type: ignore[no-any-return]
    if not isinstance(model, GaussianProcessRegressor):
        raise TypeError(
            "The information gain needs a model with a prior: ParametricModel, "
            "BayesianLinearModel, GaussianProcess or GaussianProcessRegressor; "
            f"got {type(model).__name__}."
        )
    if hasattr(model, "X_train_"):
        # The gain does not depend on the units of the target, so the stored ones will do.
        return ProcessBelief(model, model.X_train_, model.y_train_, 0, "gp").posterior
    return lambda X: _prior_process(model, X)


def nuisance_responder(model: Any, targets: list[Any]) -> Respond:
    """The same, were the target parameters known."""
    if not isinstance(model, BayesianLinearModel):
        raise ValueError(f"targets needs named parameters; {type(model).__name__} has none.")
    return lambda X: nuisance_posterior(model, X, targets)


def row_gains(posterior: Posterior) -> Floats:
    """The gain from each row alone."""
    ratio = np.maximum(posterior.variance, 0.0) / _noise(posterior)
    return 0.5 * _outputs(posterior) * np.log1p(ratio)


def joint_gain(posterior: Posterior) -> float:
    """The gain from all rows together: half the log determinant of I + covariance / noise."""
    weight = np.broadcast_to(_noise(posterior) ** -0.5, len(posterior))
    if posterior.kernel is None and posterior.explained is None and posterior.loadings is not None:
        weight = weight if posterior.scale is None else weight * posterior.scale
        ratios = svdvals(posterior.loadings * weight[:, None]) ** 2
    else:
        ratios = np.maximum(eigvalsh(posterior.covariance() * np.outer(weight, weight)), 0.0)
    return 0.5 * _outputs(posterior) * float(np.log1p(ratios).sum())


def _noise(posterior: Posterior) -> Floats:
    # Without noise the gain is infinite; this floor keeps the ranking of the rows.
    return np.where(np.greater(posterior.noise, 0), posterior.noise, 1e-100)


def _outputs(posterior: Posterior) -> int:
    return int(np.prod(posterior.mean.shape[1:]))


def _prior_process(model: GaussianProcessRegressor, X: Rows) -> Posterior:
    kernel = model.kernel or RBF()
    inputs = np.asarray(X, dtype=float if kernel.requires_vector_input else None)
    # A WhiteKernel adds to the diagonal but not to the covariance between two arrays.
    white = float(kernel.diag(inputs[:1])[0] - kernel(inputs[:1], inputs[:1])[0, 0])
    noise = white + float(np.mean(model.alpha))
    variance = kernel.diag(inputs) - white
    return Posterior(np.zeros(len(inputs)), variance, noise, kernel=kernel, inputs=inputs)
