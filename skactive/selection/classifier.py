"""The default classifier: kernel ridge regression on class indicators.

With ``K`` the kernel between training rows and ``Y`` the indicators, the dual weights are
``A = H Y``, where ``H`` is the inverse of ``K + alpha I`` restricted to weights that sum to zero,
which leaves the intercept free. Leaving row ``i`` out would miss it by ``A[i] / H[i, i]``.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils import check_consistent_length, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive.inputs import Array, Floats, Ints, Rows, check_memory, map_chunks, paired
from skactive.inputs.scoring import PairedScoreMixin
from skactive.linalg import inverse_root, solve_ridge

ALPHAS = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0)
_MOST_TUNING_ROWS = 1500
_SHARPNESS = np.geomspace(0.0625, 64, 31)


class KernelRidgeClassifier(PairedScoreMixin, ClassifierMixin, BaseEstimator):
    """Least-squares classifier with a wide Gaussian kernel, which tunes itself in closed form.

    The kernel is ``exp(-d / (2 * mean d))`` for the squared distance ``d``, with the mean taken
    over pairs of training rows. Time grows with the cube of their number.

    Parameters
    ----------
    alpha : float or None, default=None
        The penalty. None takes the one with the least leave-one-out squared error on up to 1,500
        of the rows.

    Attributes
    ----------
    classes_ : ndarray
    alpha_ : float
        The penalty in use.

    Examples
    --------
    >>> model = KernelRidgeClassifier().fit([[0], [1], [2], [7], [8], [9]], list("aaabbb"))
    >>> model.predict([[3], [6]]).tolist()
    ['a', 'b']
    """

    def __init__(self, alpha: float | None = None) -> None:
        self.alpha = alpha

    def fit(self, X: Rows, y: Any, groups: Any = None) -> Self:
        """Solve for the weights, and calibrate probabilities on leave-one-out predictions.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            The classes.
        groups : array-like of shape (n_rows,), optional
            Related rows, which are left out together, so that probabilities hold for new groups.

        Returns
        -------
        self
            The fitted estimator.
        """
        y, groups = paired(X, y), paired(X, groups, "groups")
        X, y = validate_data(self, X, y, dtype=np.float64, copy=True, ensure_min_samples=2)
        check_classification_targets(y)
        check_size(len(X))
        if self.alpha is not None:
            check_scalar(self.alpha, "alpha", (int, float), min_val=0, include_boundaries="neither")
        self.classes_, labels = np.unique(y, return_inverse=True)
        targets = np.eye(len(self.classes_))[labels]
        if groups is not None:
            check_consistent_length(y, groups := pd.factorize(pd.Series(list(groups)))[0])
        if groups is None or groups.max() < 1:
            groups = np.arange(len(y))
        kernel = euclidean_distances(X, squared=True)
        self.X_fit_, self.gamma_ = X, kernel_width(kernel)
        np.exp(np.multiply(kernel, -self.gamma_, out=kernel), out=kernel)
        self.alpha_ = _best_alpha(kernel, targets, groups) if self.alpha is None else self.alpha
        self.dual_coef_, self.intercept_, errors = _leave_out(kernel, self.alpha_, targets, groups)
        # Softened targets keep the probabilities finite when leaving one out makes no mistake.
        softened = (len(X) * targets + 1 / targets.shape[1]) / (len(X) + 1)
        fit = [np.sum(softened * log_softmax(s * (targets - errors), axis=1)) for s in _SHARPNESS]
        self.sharpness_ = _SHARPNESS[np.argmax(fit)]
        return self

    def decision_function(self, X: Rows) -> Floats:
        """Give a score for each class; for two classes, the second's lead over the first.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, positive values favour the second.
        """
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Rows) -> Array:
        """Give the class with the highest score.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows,)
            The classes.
        """
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Rows) -> Floats:
        """Give the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of the classes.
        """
        return softmax(self._scores(X) * self.sharpness_, axis=1)

    def _scores(self, X: Rows) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)

        def score(rows: Floats) -> Floats:
            kernel = np.exp(-self.gamma_ * euclidean_distances(rows, self.X_fit_, squared=True))
            return kernel @ self.dual_coef_ + self.intercept_

        return map_chunks(score, X, size=2048)


def check_size(n_rows: int) -> None:
    """Refuse a training set whose kernel and its factor would not fit in memory."""
    what = f"Unlike a linear model or a forest, KernelRidgeClassifier on {n_rows:,} rows"
    check_memory(2 * 8 * n_rows**2, what)


def kernel_width(distances: Floats) -> float:
    """Give the kernel's ``gamma`` from the squared distances between training rows."""
    return 0.5 / (float(distances.mean()) or 1.0)


def predict_from_distances(distances: Floats, labels: Ints, alpha: float) -> Ints:
    """Train on the first rows of ``distances`` (all rows by training rows); label the rest."""
    n_train = len(labels)
    kernel = np.exp(-kernel_width(distances[:n_train]) * distances)
    sides = np.column_stack([np.eye(labels.max() + 1)[labels], np.ones(n_train)])
    weights, intercept = _free_intercept(solve_ridge(kernel[:n_train], sides, alpha))
    return np.asarray((kernel[n_train:] @ weights + intercept).argmax(axis=1))


def _free_intercept(solved: Floats) -> tuple[Floats, Floats]:
    """Get weights and intercept from the solutions for the targets and, last, for all ones."""
    totals = solved.sum(axis=0)
    intercept = totals[:-1] / totals[-1]
    return solved[:, :-1] - solved[:, -1:] * intercept, intercept


def _best_alpha(kernel: Floats, targets: Floats, groups: Ints) -> float:
    rows = np.random.default_rng(0).permutation(len(kernel))[:_MOST_TUNING_ROWS]
    kernel, sample = kernel[np.ix_(rows, rows)], (targets[rows], groups[rows])
    return min(ALPHAS, key=lambda alpha: np.sum(_leave_out(kernel, alpha, *sample)[2] ** 2))


def _leave_out(
    kernel: Floats, alpha: float, targets: Floats, groups: Ints
) -> tuple[Floats, Floats, Floats]:
    """The weights, the intercept, and each row's exact error when its group is left out."""
    whitening = inverse_root(kernel, alpha)
    solved = whitening.T @ (whitening @ np.column_stack([targets, np.ones(len(targets))]))
    weights, intercept = _free_intercept(solved)
    level = solved[:, -1] / np.sqrt(solved[:, -1].sum())
    errors = weights / (np.einsum("ij,ij->j", whitening, whitening) - level**2)[:, None]
    for group in np.flatnonzero((np.bincount(groups + 1)[1:] > 1) & (np.ptp(groups) > 0)):
        rows = np.flatnonzero(groups == group)
        block = whitening[:, rows].T @ whitening[:, rows] - np.outer(level[rows], level[rows])
        errors[rows] = solve_ridge(block, weights[rows], 0.0)
    return weights, intercept, errors
