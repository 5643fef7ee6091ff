"""Linear regression with a Gaussian prior and known noise, solved exactly."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import eigh, qr, solve_triangular
from scipy.special import ndtri
from sklearn.utils.validation import validate_data

from skactive.inputs import Floats, Rows, Seed, as_frame, as_generator, paired
from skactive.inputs.checks import check_count, check_memory
from skactive.models.bayesian.base import BayesianModel
from skactive.models.posterior import Posterior, from_loadings

_POSTERIOR_DRAWS = 4000


class BayesianLinearModel(BayesianModel):
    """The model ``y = X @ theta + noise`` with a Gaussian prior on ``theta``.

    ``X`` is used as given: add a column of ones for an intercept, or put the model behind
    :class:`~sklearn.preprocessing.PolynomialFeatures`. It predicts from the prior until fitted.

    Parameters
    ----------
    prior_cov : float, or array of shape (n_features,) or (n_features, n_features), default=1.0
        The prior covariance of the coefficients, or their variances.
    noise : float, default=1.0
        The standard deviation of a measurement.
    prior_mean : float or array of shape (n_features,), default=0.0
        The prior mean of the coefficients.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The posterior mean.
    covariance_ : ndarray of shape (n_features, n_features)
        The posterior covariance.
    posterior_ : DataFrame
        Draws from the posterior, with columns named after those of ``X``, or x0, x1, ...
    log_evidence_ : float
        The log probability of the results under the prior.
    n_runs_ : int
        The number of runs behind the posterior.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive import BayesianLinearModel
    >>> X = np.array([[1, -1], [1, -1], [1, 1], [1, 1]])
    >>> line = BayesianLinearModel(prior_cov=np.eye(2), noise=0.5).fit(X, [0.1, -0.1, 2.1, 1.9])
    >>> line.summary().round(3)
                mean    std  lower  upper
    parameter
    x0         0.941  0.243  0.466  1.417
    x1         0.941  0.243  0.466  1.417
    """

    def __init__(self, prior_cov: Any = 1.0, noise: float = 1.0, prior_mean: Any = 0.0) -> None:
        self.prior_cov = prior_cov
        self.noise = noise
        self.prior_mean = prior_mean

    def fit(self, X: Rows, y: Any) -> Self:
        """Compute the posterior from the prior and these results.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            The results.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y = validate_data(self, X, paired(X, y), y_numeric=True, dtype=float)
        self.coef_, self._root = self._prior(X.shape[1])
        self.log_evidence_, self.n_runs_ = 0.0, 0
        return self._update(X, y)

    def partial_fit(self, X: Rows, y: Any) -> Self:
        """Add results to the posterior.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            The new results.

        Returns
        -------
        self
            The fitted estimator.
        """
        if not hasattr(self, "coef_"):
            return self.fit(X, y)
        y = paired(X, y)
        X, y = validate_data(self, self._ordered(X), y, y_numeric=True, dtype=float, reset=False)
        return self._update(X, y)

    def _update(self, X: Floats, y: Floats) -> Self:
        # A QR factorisation keeps the digits that the normal equations lose on sharp data.
        mean, root, size = self.coef_, self._root, len(self.coef_)
        data = np.column_stack([X @ root, y - X @ mean]) / self.noise
        triangle = qr(np.vstack([data, np.eye(size, size + 1)]), mode="r")[0][: size + 1]
        self._root = solve_triangular(triangle[:size, :size], root.T, trans="T").T
        self.coef_ = mean + self._root @ triangle[:size, size]
        self.covariance_ = self._root @ self._root.T
        volume = np.log(np.abs(np.diag(triangle)[:size])).sum()
        constant = len(y) * np.log(self.noise * np.sqrt(2 * np.pi))
        self.log_evidence_ -= float(0.5 * triangle[size, size] ** 2 + volume + constant)
        self.n_runs_ += len(y)
        self.posterior_ = self.sample_parameters(_POSTERIOR_DRAWS, random_state=0)
        return self

    def predict(self, X: Rows, return_std: bool = False) -> Any:
        """Predict the mean and, if asked, its standard deviation without the noise.

        Parameters
        ----------
        X : array-like of shape (n_runs, n_features)
            The features.
        return_std : bool, default=False
            Whether to return the standard deviation too.

        Returns
        -------
        ndarray of shape (n_runs,), or a pair of them
            The predictions, and with ``return_std`` their standard deviations.
        """
        belief = self.posterior(X)
        return (belief.mean, belief.std) if return_std else belief.mean

    def posterior(self, X: Rows) -> Posterior:
        """The joint belief about the noise-free response at ``X``.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.

        Returns
        -------
        Posterior
            Means, variances and a lazy covariance of the rows.
        """
        X = self._read(X)
        mean, root = self._current(X.shape[1])
        return from_loadings(X @ mean, X @ root, float(self.noise) ** 2)

    def sample_parameters(
        self, n: int, random_state: Seed = None, *, n_features: int | None = None
    ) -> pd.DataFrame:
        """Draw coefficients from the posterior, or from the prior before ``fit``.

        Parameters
        ----------
        n : int
            The number of draws.
        random_state : int or Generator, optional
            Equal seeds give equal results.
        n_features : int, optional
            The number of coefficients, if neither the prior nor a fit has fixed it.

        Returns
        -------
        DataFrame of shape (n, n_features)
            One draw in each row.
        """
        mean, root = self._current(n_features)
        normals = as_generator(random_state).standard_normal((check_count(n, "n"), len(mean)))
        return pd.DataFrame(mean + normals @ root.T, columns=self._names(len(mean)))

    def simulate(
        self,
        X: Rows,
        parameters: Mapping[Any, float],
        random_state: Seed = None,
        noise: bool = True,
    ) -> Any:
        """Draw a result for each row, or its mean; coefficients go by name, or else in order.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.
        parameters : dict
            The coefficients.
        random_state : int or Generator, optional
            Equal seeds give equal results.
        noise : bool, default=True
            Whether to add the noise of a measurement.

        Returns
        -------
        ndarray of shape (n_rows,)
            The results.
        """
        matrix, given = self._read(X), dict(parameters)
        names = self._names(matrix.shape[1], X)
        mean = matrix @ [given[name] for name in (names if set(names) == set(given) else given)]
        return as_generator(random_state).normal(mean, self.noise) if noise else mean

    def _summarise(self, tail: float) -> pd.DataFrame:
        mean, root = self._current(None)
        std = np.linalg.norm(root, axis=1)
        ends = {"lower": mean + ndtri(tail) * std, "upper": mean - ndtri(tail) * std}
        return pd.DataFrame({"mean": mean, "std": std, **ends}, index=self._names(len(mean)))

    def _names(self, size: int, X: Rows = None) -> list[Any]:
        given = getattr(X, "columns", None) if not hasattr(self, "coef_") else None
        names = getattr(self, "feature_names_in_", given)
        return [f"x{j}" for j in range(size)] if names is None else list(names)

    def _ordered(self, X: Rows) -> Rows:
        names = getattr(self, "feature_names_in_", None)
        is_complete = names is not None and set(names) <= set(getattr(X, "columns", ()))
        return as_frame(X)[names] if is_complete else X

    def _read(self, X: Rows) -> Floats:
        # Before a fit there are no names to compare with, and a blank model does not compare.
        reader = self if hasattr(self, "coef_") else type(self)()
        return validate_data(reader, self._ordered(X), dtype=float, reset=reader is not self)

    def _current(self, size: int | None) -> tuple[Floats, Floats]:
        return (self.coef_, self._root) if hasattr(self, "coef_") else self._prior(size)

    def _prior(self, size: int | None) -> tuple[Floats, Floats]:
        """The prior's mean and a square root of its covariance."""
        if np.ndim(self.noise) or self.noise is None or not 0 < self.noise < np.inf:
            raise ValueError(f"noise must be a positive standard deviation; got {self.noise!r}.")
        mean, cov = np.asarray(self.prior_mean, float), np.asarray(self.prior_cov, float)
        sizes = {*mean.shape, *cov.shape, size} - {None}
        if len(sizes) != 1 or mean.ndim > 1 or cov.ndim > 2:
            raise ValueError(
                f"prior_mean has shape {mean.shape} and prior_cov {cov.shape}, which does not "
                + ("fix the number of coefficients." if size is None else f"suit {size} columns.")
            )
        count = int(sizes.pop() or 0)
        check_memory(40 * count**2, f"The covariance of {count} coefficients")
        cov = cov if cov.ndim == 2 else np.diag(np.broadcast_to(cov, count))
        if not (np.isfinite(mean).all() and np.isfinite(cov).all() and np.all(np.diag(cov) >= 0)):
            raise ValueError("The prior needs a finite mean and finite variances of at least zero.")
        # Factorising the correlations keeps coefficients of very different sizes accurate.
        spread = np.sqrt(np.diag(cov))
        units = np.where(spread > 0, spread, 1.0)
        correlation = cov / np.outer(units, units)
        values, vectors = eigh(correlation)
        if values[0] < -1e-8 or not np.allclose(correlation, correlation.T):
            raise ValueError("prior_cov must be symmetric and positive semi-definite.")
        return np.full(count, mean), spread[:, None] * vectors * np.sqrt(np.maximum(values, 0.0))


def nuisance_posterior(model: BayesianLinearModel, X: Rows, targets: list[Any]) -> Posterior:
    """The uncertainty that would be left at ``X`` if the target coefficients were known."""
    names = model._names(model._read(X).shape[1], X)
    positions = []
    for target in targets:
        if target not in names and target not in range(len(names)):
            raise ValueError(f"targets names {target!r}, but the parameters are {names}.")
        positions.append(names.index(target) if target in names else target)
    belief, root = model.posterior(X), model._current(len(names))[1]
    known = root[sorted(set(positions))]
    known = known[known.any(axis=1)]
    loadings = belief.loadings @ qr(known.T)[0][:, len(known) :]
    return from_loadings(belief.mean, loadings, belief.noise)
