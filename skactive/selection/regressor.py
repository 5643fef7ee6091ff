"""The default regressor: kernel ridge regression, averaged with extremely randomised trees."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor

from skactive.inputs import Array, Floats, Rows, Seed, as_generator, draw_seed
from skactive.inputs.scoring import PairedScoreMixin
from skactive.selection.kernel_model import N_LANDMARKS, KernelModel
from skactive.selection.ridge import RidgeFit

_TREE_COLUMNS = 1000


class KernelForestRegressor(PairedScoreMixin, RegressorMixin, KernelModel):
    """The mean of kernel ridge regression, which follows smooth trends, and of extra trees.

    The kernel is that of :class:`KernelRidgeClassifier`. The trees see up to 1,000 columns, drawn
    in proportion to their variance, and the landmarks only, so their share falls as rows pass
    those.

    Parameters
    ----------
    alpha : float or None, default=None
        The penalty. None takes the one with the least leave-one-out squared error on up to 1,000
        of the rows.
    n_landmarks : int, default=2000
        The most rows that the model keeps. Past that many it takes Nyström's low-rank form, whose
        time is linear in the rows.
    n_estimators : int, default=100
        The number of trees; 0 leaves kernel ridge regression alone.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the trees.

    Attributes
    ----------
    alpha_ : float
        The penalty in use.
    sharpness_ : float
        The factor on deviations from the mean: 1, unless a search has found less to do better.
    forest_ : ExtraTreesRegressor or None

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> KernelForestRegressor(random_state=0).fit(X, 2 * X[:, 0]).predict([[7.5]]).round()
    array([15.])
    """

    def __init__(
        self,
        alpha: float | None = None,
        n_landmarks: int = N_LANDMARKS,
        n_estimators: int = 100,
        random_state: Seed = None,
    ) -> None:
        super().__init__(alpha, n_landmarks)
        self.n_estimators = n_estimators
        self.random_state = random_state

    def fit(self, X: Rows, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Solve for the kernel's weights, and grow the trees.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.
        y : array-like of shape (n_rows,)
            The targets.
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
        self._fit(X, y.astype(float), groups, weights)
        return self

    def predict(self, X: Rows) -> Floats:
        """Predict each row's target.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_rows,)
            The predictions.
        """
        values = self._outputs(X := self._check(X))[:, 0] - self.mean_
        if self.forest_ is not None:
            rough = self.forest_.predict(self._for_trees(X)) * self._unit
            values += len(self.X_fit_) / self.n_rows_ / 2 * (rough - values)
        return np.asarray(self.mean_ + self.sharpness_ * values)

    def _code(self, y: Array) -> Floats:
        return y[:, None]

    def _finish(self, fit: RidgeFit, is_weighted: bool) -> None:
        y = fit.targets.values[:, 0]
        self.mean_ = np.average(y, weights=fit.targets.weights)
        self.forest_, self.sharpness_ = None, 1.0
        if not self.n_estimators:
            return
        rng = as_generator(self.random_state)
        spreads = self.X_fit_.std(axis=0).astype(float)
        # Weighted sampling without replacement, by Efraimidis and Spirakis's keys
        keys = spreads**2 / rng.exponential(size=len(spreads))
        self._columns = np.argsort(-keys)[:_TREE_COLUMNS]
        # Trees take small differences, in a column or the target, for ties.
        self._spreads = np.where(spreads > 0, spreads, 1.0)[self._columns]
        self._unit = y.std() or 1.0
        forest = ExtraTreesRegressor(
            self.n_estimators, max_features=0.1, random_state=draw_seed(rng)
        )
        columns = self._for_trees(self.X_fit_)
        self.forest_ = forest.fit(columns, (y - self.mean_) / self._unit, fit.targets.weights)

    def _for_trees(self, X: Floats) -> Floats:
        return np.asarray(X[:, self._columns] / self._spreads)
