"""Make a table of extracted features fit for any classifier."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, gen_batches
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

    Parameters
    ----------
    weights : array-like of shape (n_features,), default=None
        The variance to give each column, in place of 1.
    dtype : dtype, default=numpy.float64
        That of the result.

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

    def __init__(self, weights: Any = None, dtype: Any = np.float64) -> None:
        self.weights = weights
        self.dtype = dtype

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
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Rows, y: Any = None) -> Floats:
        """Fit and scale in one pass.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.
        y : None
            Ignored.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            Without NaN.
        """
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        scaled = np.empty(X.shape, self.dtype)
        self.median_, self.spread_, self.mean_, self.scale_ = np.empty((4, X.shape[1]))
        for part in _blocks(X):
            columns = np.ascontiguousarray(X[:, part].T)
            self.median_[part], self.spread_[part] = _centre_and_spread(columns)
            squashed = _squash(columns.T, self.median_[part], self.spread_[part], self.dtype)
            self.mean_[part] = squashed.mean(axis=0)
            squashed -= self.mean_[part].astype(self.dtype)
            deviation = np.sqrt(np.einsum("ij,ij->j", squashed, squashed) / len(X))
            self.scale_[part] = np.where(deviation > 0, deviation, 1.0)
            scaled[:, part] = squashed * self._gain(part)
        return scaled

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
        scaled = np.empty(X.shape, self.dtype)
        for part in _blocks(X):
            squashed = _squash(X[:, part], self.median_[part], self.spread_[part], self.dtype)
            squashed -= self.mean_[part].astype(self.dtype)
            scaled[:, part] = squashed * self._gain(part)
        return scaled

    def reweighted(self, columns: Any, weights: Floats) -> Self:
        """Give a fitted copy for some of the columns, with new weights.

        Parameters
        ----------
        columns : ndarray of bool of shape (n_features,)
            Those to keep.
        weights : ndarray
            One for each that is kept.

        Returns
        -------
        FeatureScaler
            The copy.
        """
        other = type(self)(weights, self.dtype)
        other.median_, other.spread_ = self.median_[columns], self.spread_[columns]
        other.mean_, other.scale_ = self.mean_[columns], self.scale_[columns]
        other.n_features_in_ = len(weights)
        return other

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _gain(self, part: slice) -> Floats:
        weights = 1.0 if self.weights is None else np.asarray(self.weights[part])
        return np.asarray(np.sqrt(weights) / self.scale_[part], self.dtype)


def _blocks(X: Floats) -> Iterator[slice]:
    """Cut the columns into blocks whose temporaries stay in the processor's cache."""
    return gen_batches(X.shape[1], max(2**15 // len(X), 16))


def _squash(X: Floats, median: Floats, spread: Floats, dtype: Any) -> Floats:
    offsets = X - median
    with np.errstate(over="ignore"):
        offsets /= spread
        offsets = offsets.astype(dtype, copy=False)
    np.copyto(offsets, 0.0, where=np.isnan(offsets))
    np.clip(offsets, -1e9, 1e9, out=offsets)
    lengths = offsets * offsets
    lengths += 1
    offsets /= np.sqrt(lengths, out=lengths)
    return offsets


def _centre_and_spread(columns: Floats) -> tuple[Floats, Floats]:
    """Take each row's quartiles by one sort, since ``np.nanquantile`` loops in Python."""
    ordered, rows = np.sort(columns), np.arange(len(columns))
    last = np.maximum(columns.shape[1] - np.isnan(columns).sum(axis=1) - 1, 0)
    positions = np.outer([0.25, 0.5, 0.75], last)
    below, above = (ordered[rows, edge(positions).astype(int)] for edge in (np.floor, np.ceil))
    lower, median, upper = np.nan_to_num(below + (above - below) * (positions % 1))
    spread, noise = upper - lower, _ROUNDING * np.abs(median)
    flat = spread <= noise
    deviation = np.nansum(np.abs(columns[flat] - median[flat, None]), axis=1) / columns.shape[1]
    spread[flat] = np.where(deviation > noise[flat], deviation, np.inf)
    return median, spread
