"""Beliefs of models whose posterior is known exactly."""

from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from skactive.inputs import Floats, Rows, n_rows
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.posterior import Posterior


class NativeBelief(RegressionBelief):
    """Belief of a model that states its own, through a ``posterior(X)`` method."""

    def _model_posterior(self, features: Rows) -> Posterior:
        posterior: Posterior = self.model.posterior(features)
        return posterior


class ProcessBelief(RegressionBelief):
    """Belief of scikit-learn's ``GaussianProcessRegressor``."""

    def _model_posterior(self, features: Rows) -> Posterior:
        kernel = self.model.kernel_
        inputs = np.asarray(features, dtype=float if kernel.requires_vector_input else None)
        cross = kernel(inputs, self.model.X_train_)
        explained = solve_triangular(self.model.L_, cross.T, lower=True, check_finite=False).T
        left = kernel.diag(inputs) - self._white - np.einsum("ij,ij->i", explained, explained)
        centre, spread = self._normalisation
        scale = float(np.sqrt(np.mean(spread**2)))
        mean = centre + spread * (cross @ self.model.alpha_)
        return Posterior(
            mean=mean.reshape(len(mean), *self.y.shape[1:]),
            variance=np.maximum(left, 0.0) * scale**2,
            noise=(self._white + float(np.mean(self.model.alpha))) * scale**2,
            explained=explained,
            kernel=kernel,
            inputs=inputs,
            scale=np.full(n_rows(inputs), scale),
        )

    @cached_property
    def _white(self) -> float:
        # A WhiteKernel adds to the diagonal but not to the covariance between two arrays.
        row = self.model.X_train_[:1]
        return float(self.model.kernel_.diag(row)[0] - self.model.kernel_(row, row)[0, 0])

    @cached_property
    def _normalisation(self) -> tuple[Floats, Floats]:
        if not self.model.normalize_y:
            return np.zeros(1), np.ones(1)
        y = self.parts.to_model_units(self.y.astype(float))
        spread = y.std(axis=0)
        return y.mean(axis=0), np.where(spread > 10 * np.finfo(float).eps, spread, 1.0)
