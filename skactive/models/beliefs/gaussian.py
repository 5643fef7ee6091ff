"""Beliefs of models whose posterior is known exactly."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.gaussian_process.kernels import RBF

from skactive.inputs import Floats, Records, Rows
from skactive.linalg import safe_cholesky
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.posterior import Posterior, from_loadings, pool_outputs, rescaled


class NativeBelief(RegressionBelief):
    """Belief of a model that states its own, through a ``posterior(X)`` method."""

    is_gaussian = True

    @property
    def is_linear(self) -> bool:
        return False

    def _model_posteriors(self, features: Rows) -> list[Posterior]:
        posterior = self._model.posterior(features)
        if posterior.mean.ndim == 1:
            return [posterior]
        return [replace(posterior, mean=mean) for mean in posterior.mean.T]

    def _pooled(self, outputs: list[Posterior]) -> Posterior:
        return pool_outputs(outputs)


class LatentBelief(NativeBelief):
    """Belief of a latent process, on runs in unit form and on warped results."""

    def __init__(
        self,
        posterior: Callable[[Floats], Posterior],
        records: Records,
        warp: Callable[[Floats], Floats],
        unwarp: Callable[[Floats, Floats | float], Floats],
        seed: int,
        is_smooth: bool = True,
    ) -> None:
        super().__init__(None, records, seed)
        self._posterior, self._is_smooth = posterior, is_smooth
        self._warp, self._unwarp = warp, unwarp

    @property
    def is_smooth(self) -> bool:
        return self._is_smooth

    def warp(self, values: Floats) -> Floats:
        return self._warp(values)

    def unwarp(self, values: Floats, std: Floats | float = 0.0) -> Floats:
        return self._unwarp(values, std)

    def _model_posteriors(self, features: Rows) -> list[Posterior]:
        return [self._posterior(features)]


class ProcessBelief(RegressionBelief):
    """Belief of scikit-learn's ``GaussianProcessRegressor``; its prior until it is fitted."""

    is_gaussian = True

    def _model_posteriors(self, features: Rows) -> list[Posterior]:
        model = self._model
        kernel = getattr(model, "kernel_", model.kernel) or RBF()
        inputs = np.asarray(features, dtype=float if kernel.requires_vector_input else None)
        # A WhiteKernel adds to the diagonal but not to the covariance between two arrays.
        white = float(kernel.diag(inputs[:1])[0] - kernel(inputs[:1], inputs[:1])[0, 0])
        variance, noise = kernel.diag(inputs) - white, white + float(np.mean(model.alpha))
        if not hasattr(model, "X_train_"):
            return [Posterior(np.zeros(len(inputs)), variance, noise, kernel=kernel, inputs=inputs)]
        cross = kernel(inputs, model.X_train_)
        explained = solve_triangular(model.L_, cross.T, lower=True, check_finite=False).T
        variance = np.maximum(variance - np.einsum("ij,ij->i", explained, explained), 0.0)
        latent = Posterior(variance, variance, noise, None, explained, kernel, inputs)
        centre, spread = self._normalisation
        means = centre + spread * (cross @ model.alpha_).reshape(len(inputs), -1)
        return [rescaled(latent, mean, slope) for mean, slope in zip(means.T, spread, strict=True)]

    @cached_property
    def _normalisation(self) -> tuple[Floats, Floats]:
        """What ``normalize_y`` took from each output, read off the model's own predictions."""
        model, rows = self._model, self._model.X_train_
        alpha = model.alpha_.reshape(len(rows), -1)
        if not model.normalize_y:
            return np.zeros(alpha.shape[1]), np.ones(alpha.shape[1])
        latent = model.kernel_(rows, rows) @ alpha
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # no feature names
            predicted = model.predict(rows).reshape(latent.shape)
        span = np.ptp(latent, axis=0)
        spread = np.divide(np.ptp(predicted, axis=0), span, np.ones_like(span), where=span > 0)
        return predicted[0] - spread * latent[0], spread


class FrozenRidgeBelief(RegressionBelief):
    """Belief of a frozen ``BayesianRidge``, from the covariance of its weights."""

    is_gaussian = True

    def _model_posteriors(self, features: Rows) -> list[Posterior]:
        model = self._model
        loadings = (np.asarray(features) - model.X_offset_) @ safe_cholesky(model.sigma_)
        return [from_loadings(model.predict(features), loadings, 1 / model.alpha_)]
