"""Beliefs of linear regressors, as Bayesian ridge regression around the fitted weights.

With centred features F of shape (rows, columns) and penalty a, the weights have covariance
noise * inv(F'F + a I). It is applied through the smaller of F'F and F F'.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skactive.inputs import Floats, Rows, check_memory
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.posterior import Posterior

_WIDEST_PRIMAL = 512
_WEAK_PENALTY = 1e-6


class LinearBelief(RegressionBelief):
    """Belief of a regressor that is linear in its features."""

    def gradient_length(self, X: Rows) -> Floats:
        """Expected length of the squared loss's gradient in the weights, at each row."""
        features = self.features(X)
        posterior = self._model_posterior(features)
        residual = np.sqrt(2 / np.pi * (posterior.variance + posterior.noise))
        return residual * input_lengths(self.model, features)

    def _model_posterior(self, features: Rows) -> Posterior:
        mean, rows = self.model.predict(features), as_matrix(features)
        values, vectors = self._spectrum
        scale = np.full(len(mean), np.sqrt(self._noise))
        level = np.full((len(mean), int(self._has_intercept)), len(self.y) ** -0.5)
        if self._is_primal:
            rotated = safe_sparse_dot(rows, vectors) - self._centre @ vectors
            loadings = np.hstack([rotated / np.sqrt(values + self._penalty), level])
            variance = self._noise * row_norms(loadings, squared=True)
            return Posterior(mean, variance, self._noise, loadings=loadings, scale=scale)
        explained = self._inner(rows, self._train) @ vectors
        explained /= np.sqrt(self._penalty * (values + self._penalty))
        lengths = row_norms(rows, squared=True) - 2 * (rows @ self._centre)
        prior = (lengths + self._centre @ self._centre) / self._penalty + np.sum(level**2, axis=1)
        variance = self._noise * np.maximum(prior - row_norms(explained, squared=True), 0.0)
        return Posterior(mean, variance, self._noise, level, explained, self._kernel, rows, scale)

    def _inner(self, left: Rows, right: Rows) -> Floats:
        """Products of centred rows, without making sparse rows dense."""
        centre = self._centre
        products = safe_sparse_dot(left, right.T, dense_output=True)
        return products - (left @ centre)[:, None] - right @ centre + centre @ centre

    def _kernel(self, left: Rows, right: Rows) -> Floats:
        return self._inner(left, right) / self._penalty

    @cached_property
    def _train(self) -> Rows:
        return as_matrix(self.features(self.X))

    @property
    def _is_primal(self) -> bool:
        return bool(self._train.shape[1] <= max(_WIDEST_PRIMAL, len(self.y)))

    @property
    def _has_intercept(self) -> bool:
        return bool(getattr(self.model, "fit_intercept", True))

    @cached_property
    def _centre(self) -> Floats:
        return np.asarray(self._train.mean(axis=0)).ravel() * self._has_intercept

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        check_memory(24 * min(self._train.shape) * len(self.y), "A linear model's uncertainty")
        if self._is_primal:
            dense = self._train.toarray() if sparse.issparse(self._train) else self._train
            gram = (dense - self._centre).T @ (dense - self._centre)
        else:
            gram = self._inner(self._train, self._train)
        values, vectors = eigh(gram)
        return np.maximum(values, 0.0), vectors

    @cached_property
    def _penalty(self) -> float:
        if isinstance(self.model, BayesianRidge):
            return float(self.model.lambda_ / self.model.alpha_)
        if isinstance(self.model, RidgeCV):
            return float(np.mean(self.model.alpha_))
        if isinstance(self.model, Ridge) and np.all(self.model.alpha):
            return float(np.mean(self.model.alpha))
        return _WEAK_PENALTY * (float(self._spectrum[0].mean()) or 1.0)

    @cached_property
    def _noise(self) -> float:
        if isinstance(self.model, BayesianRidge):
            return float(1 / self.model.alpha_)
        y = self.parts.to_model_units(self.y.astype(float))
        residuals = y - self.model.predict(self.features(self.X)).reshape(y.shape)
        values = self._spectrum[0]
        spare = len(y) - np.sum(values / (values + self._penalty)) - self._has_intercept
        # A model that interpolates says nothing about the noise; the targets' spread bounds it.
        noise = np.sum(residuals**2) / spare if spare >= 1 else np.sum(y.var(axis=0))
        return float(noise) or 1.0


def input_lengths(model: Any, features: Rows) -> Floats:
    """Length of each row, with the constant that the intercept multiplies."""
    constant = bool(getattr(model, "fit_intercept", True))
    return np.sqrt(row_norms(as_matrix(features), squared=True) + constant)


def as_matrix(features: Rows) -> Rows:
    """Features as a linear model reads them: a dense or sparse matrix of floats."""
    return check_array(features, accept_sparse="csr", dtype=float)
