"""Beliefs of linear regressors, as Bayesian ridge regression around the fitted weights.

With centred features F of shape (rows, columns), each row times the root of its weight, and
penalty a, the coefficients have covariance noise * inv(F'F + a I). It is applied through the
smaller of F'F and F F'.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from sklearn.linear_model import BayesianRidge, LinearRegression, Ridge, RidgeCV
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from skactive.inputs import Floats, Rows, check_memory, n_rows
from skactive.models.beliefs.families import has_settings
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.posterior import Posterior, from_loadings, rescaled

_WIDEST_PRIMAL = 512
_WEAK_PENALTY = 1e-6


class LinearBelief(RegressionBelief):
    """Belief of least squares or ridge regression."""

    is_gaussian = True

    def gradient_length(self, X: Rows) -> Floats:
        """Expected length of the squared loss's gradient in the weights, at each row."""
        features = self.features(X)
        total = sum(each.variance + each.noise for each in self._model_posteriors(features))
        return np.sqrt(2 / np.pi * total) * input_lengths(self._model, features)

    def _model_posteriors(self, features: Rows) -> list[Posterior]:
        rows = as_matrix(features)
        means = self._model.predict(features).reshape(n_rows(features), -1)
        values, vectors = self._spectrum
        level = np.full((len(means), int(self._has_intercept)), self._weights.sum() ** -0.5)
        if self._is_primal:
            rotated = safe_sparse_dot(rows, vectors) - self._centre @ vectors
            loadings = np.hstack([rotated / np.sqrt(values + self._penalty), level])
            unit_noise = from_loadings(means, loadings, 1.0)
        else:
            explained = self._inner(rows, self._train) * np.sqrt(self._weights) @ vectors
            explained /= np.sqrt(self._penalty * (values + self._penalty))
            lengths = row_norms(rows, squared=True) - 2 * (rows @ self._centre)
            prior = (lengths + self._centre @ self._centre) / self._penalty + (level**2).sum(axis=1)
            variance = np.maximum(prior - row_norms(explained, squared=True), 0.0)
            unit_noise = Posterior(means, variance, 1.0, level, explained, self._kernel, rows)
        return list(map(partial(rescaled, unit_noise), means.T, np.sqrt(self._noises)))

    def _inner(self, left: Rows, right: Rows) -> Floats:
        """Products of centred rows, without making sparse rows dense."""
        centre = self._centre
        products = safe_sparse_dot(left, right.T, dense_output=True)
        return products - (left @ centre)[:, None] - right @ centre + centre @ centre

    def _kernel(self, left: Rows, right: Rows) -> Floats:
        return self._inner(left, right) / self._penalty

    @cached_property
    def _train(self) -> Rows:
        return as_matrix(self._training.X)

    @cached_property
    def _weights(self) -> Floats:
        weights = self._training.weight
        return np.ones(len(self._training)) if weights is None else weights

    @property
    def _is_primal(self) -> bool:
        return bool(self._train.shape[1] <= max(_WIDEST_PRIMAL, len(self._training)))

    @property
    def _has_intercept(self) -> bool:
        return bool(getattr(self._model, "fit_intercept", True))

    @cached_property
    def _centre(self) -> Floats:
        return self._weights @ self._train / self._weights.sum() * self._has_intercept

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        train, roots = self._train, np.sqrt(self._weights)[:, None]
        check_memory(24 * min(train.shape) * len(roots), "A linear model's uncertainty")
        if self._is_primal:
            dense = train.toarray() if sparse.issparse(train) else train
            weighted = (dense - self._centre) * roots
            gram = weighted.T @ weighted
        else:
            gram = self._inner(train, train) * roots * roots.T
        values, vectors = eigh(gram)
        return np.maximum(values, 0.0), vectors

    @cached_property
    def _penalty(self) -> float:
        if isinstance(self._model, BayesianRidge):
            return float(self._model.lambda_ / self._model.alpha_)
        if isinstance(self._model, RidgeCV):
            return float(np.mean(self._model.alpha_))
        if isinstance(self._model, Ridge) and np.all(self._model.alpha):
            return float(np.mean(self._model.alpha))
        return _WEAK_PENALTY * (float(self._spectrum[0].mean()) or 1.0)

    @cached_property
    def _noises(self) -> Floats:
        if isinstance(self._model, BayesianRidge):
            return np.array([1 / self._model.alpha_])
        y, values = self._training.y.reshape(len(self._training), -1), self._spectrum[0]
        residuals = y - self._model.predict(self._training.X).reshape(y.shape)
        spare = len(y) - np.sum(values / (values + self._penalty)) - self._has_intercept
        # A model that interpolates says nothing about the noise; the targets' spread bounds it.
        noise = self._weights @ residuals**2 / spare if spare >= 1 else y.var(axis=0)
        return np.where(noise > 0, noise, 1.0)


def is_plain_ridge(model: Any) -> bool:
    """Whether a model solves the least-squares problem that is assumed here."""
    free = """alphas cv scoring gcv_mode store_cv_results alpha_1 alpha_2 lambda_1 lambda_2 n_jobs
        alpha_init lambda_init compute_score fit_intercept copy_X tol max_iter verbose
        random_state alpha"""
    is_known = type(model) in (LinearRegression, Ridge, RidgeCV, BayesianRidge)
    if not is_known or np.ndim(getattr(model, "alpha", 0)):
        return False
    return has_settings(model, free, solver=("svd", "cholesky", "lsqr", "sparse_cg"))


def input_lengths(model: Any, features: Rows) -> Floats:
    """Length of each row, with the constant that the intercept multiplies."""
    constant = bool(getattr(model, "fit_intercept", True))
    return np.sqrt(row_norms(as_matrix(features), squared=True) + constant)


def as_matrix(features: Rows) -> Rows:
    """Features as a linear model reads them: a dense or sparse matrix of floats."""
    return check_array(features, accept_sparse="csr", dtype=float)
