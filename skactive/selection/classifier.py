"""The default classifier: kernel ridge regression on class indicators."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin

from skactive.inputs import Array, Floats, Rows
from skactive.inputs.scoring import PairedScoreMixin
from skactive.selection.kernel_model import KernelModel
from skactive.selection.ridge import RidgeFit

_SHARPNESS = np.geomspace(0.0625, 64, 31)


class KernelRidgeClassifier(PairedScoreMixin, ClassifierMixin, KernelModel):
    """Least-squares classifier with a wide Gaussian kernel, which tunes itself in closed form.

    The kernel is ``exp(-d / (2 * mean d))`` for the squared distance ``d``, with the mean taken
    over pairs of training rows.

    Parameters
    ----------
    alpha : float or None, default=None
        The penalty. None takes the one with the least leave-one-out squared error on up to 1,000
        of the rows.
    n_landmarks : int, default=2000
        The most rows that the model keeps. Past that many it takes Nyström's low-rank form, whose
        time is linear in the rows.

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

    def fit(self, X: Rows, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Solve for the weights, and calibrate probabilities on leave-one-out predictions.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            The classes.
        groups : array-like of shape (n_rows,), optional
            Related rows, which are left out together, so that the tuning holds for new groups.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        self
            The fitted estimator.
        """
        X, y, groups, weights = self._read(X, y, groups, sample_weight)
        if y.dtype.kind == "f" and (y % 1).any():
            raise ValueError(
                "Unknown label type: y holds continuous numbers, which are no classes."
            )
        self.classes_ = np.unique(y)
        self._fit(X, y, groups, weights)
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

    def _code(self, y: Array) -> Floats:
        return np.asarray(y[:, None] == self.classes_, dtype=float)

    def _finish(self, fit: RidgeFit, is_weighted: bool) -> None:
        targets, weights = fit.targets.values, fit.targets.weights[:, None]
        scores, wanted = targets - fit.errors, weights * softened(targets, len(targets))
        self.sharpness_ = _SHARPNESS[np.argmax(log_likelihoods(scores, wanted, _SHARPNESS))]
        self.offsets_ = np.zeros(targets.shape[1])

        def loss(offsets: Floats) -> tuple[float, Floats]:
            logs = log_softmax(self.sharpness_ * scores + offsets, axis=1)
            return -float(np.vdot(wanted, logs)), (weights * np.exp(logs) - wanted).sum(axis=0)

        # A fit that nearly interpolates hardly heeds weights, so they move its thresholds too.
        if is_weighted:
            self.offsets_ = minimize(loss, self.offsets_, jac=True).x / self.sharpness_

    def _scores(self, X: Rows) -> Floats:
        return np.asarray(self._outputs(self._check(X)) + self.offsets_)


def softened(indicators: Floats, n_rows: int) -> Floats:
    """Smooth labels as Platt does, which keeps probabilities finite where no mistake is made."""
    return (n_rows * indicators + 1 / indicators.shape[1]) / (n_rows + 1)


def log_likelihoods(scores: Floats, wanted: Floats, factors: Floats) -> Floats:
    """Rate the softmax of the scores times each factor."""
    return np.array([np.vdot(wanted, log_softmax(one * scores, axis=1)) for one in factors])
