"""Make a table of extracted features fit for any classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive.inputs import Floats, Rows

#: A spread below this share of a column's magnitude is rounding error.
_ROUNDING = 1e-13


class FeatureScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill gaps with the median, squash outliers, and standardise.

    Among thousands of features some always have a wild value, which would decide every distance.
    So each value becomes ``u / sqrt(1 + u**2)``, where ``u`` is its distance from the median in
    interquartile ranges, before the column gets mean 0 and variance 1. A column that is constant
    or empty in ``fit`` becomes zero.

    Attributes
    ----------
    median_, spread_ : ndarray of shape (n_features,)
        The median and the interquartile range, or the mean absolute deviation where that is zero.
    mean_, scale_ : ndarray of shape (n_features,)
        The mean and the standard deviation of the squashed values.

    Examples
    --------
    >>> scaler = FeatureScaler().fit([[1.0], [2.0], [3.0]])
    >>> scaler.transform([[1.0], [np.nan], [1e9]]).ravel().round(2)
    array([-1.22,  0.  ,  1.73])
    """

    def fit(self, X: Rows, y: Any = None) -> Self:
        """Learn each column's centre and spread from the values that it has.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        lower, self.median_, upper = _quartiles(X)
        noise = _ROUNDING * np.abs(self.median_)
        self.spread_ = upper - lower
        flat = self.spread_ <= noise
        deviation = np.nansum(np.abs(X[:, flat] - self.median_[flat]), axis=0) / len(X)
        self.spread_[flat] = np.where(deviation > noise[flat], deviation, np.inf)
        squashed = self._squash(X)
        self.mean_, deviation = squashed.mean(axis=0), squashed.std(axis=0)
        self.scale_ = np.where(deviation > 0, deviation, 1.0)
        return self

    def transform(self, X: Rows) -> Floats:
        """Scale the columns.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            Without NaN.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        scaled = self._squash(X)
        scaled -= self.mean_
        scaled /= self.scale_
        return scaled

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _squash(self, X: Floats) -> Floats:
        offsets = X - self.median_
        with np.errstate(over="ignore"):
            offsets /= self.spread_
        offsets[np.isnan(offsets)] = 0.0
        np.clip(offsets, -1e9, 1e9, out=offsets)
        offsets /= np.sqrt(1 + offsets * offsets)
        return np.asarray(offsets)


def _quartiles(X: Floats) -> Floats:
    """Equal ``np.nanquantile``, which loops over columns in Python; an empty column gives zeros."""
    ordered = np.sort(X, axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(X), axis=0) - 1, 0)
    positions = np.outer([0.25, 0.5, 0.75], last)
    below = np.take_along_axis(ordered, np.floor(positions).astype(int), axis=0)
    above = np.take_along_axis(ordered, np.ceil(positions).astype(int), axis=0)
    return np.nan_to_num(below + (above - below) * (positions % 1))
