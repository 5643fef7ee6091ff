"""What the default classifier and regressor share: a Gaussian kernel that tunes itself."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length, check_scalar, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive.inputs import Array, Floats, Ints, Rows, check_count, check_memory, map_chunks, paired
from skactive.linalg import squared_distances
from skactive.selection.labelled import check_weights, thin
from skactive.selection.ridge import (
    ALPHAS,
    RidgeFit,
    Targets,
    best_fit,
    kernel_width,
    low_rank_fit,
    own_distances,
)

N_LANDMARKS = 2000
CHUNK_ROWS = 1000
_MOST_TUNING_ROWS = 1000


class KernelModel(BaseEstimator):
    """Kernel ridge regression on coded targets: exact up to ``n_landmarks`` rows, then low-rank."""

    def __init__(self, alpha: float | None = None, n_landmarks: int = N_LANDMARKS) -> None:
        self.alpha = alpha
        self.n_landmarks = n_landmarks

    def _code(self, y: Array) -> Floats:
        """Give the targets as a table of numbers."""
        raise NotImplementedError

    def _finish(self, fit: RidgeFit, is_weighted: bool) -> None:
        """Learn whatever else needs the exact fit on the landmarks."""
        raise NotImplementedError

    def _read(self, X: Rows, y: Any, groups: Any, sample_weight: Any) -> tuple[Any, ...]:
        """Validate, and leave out the rows without weight."""
        y, groups = paired(X, y), paired(X, groups, "groups")
        weights = paired(X, sample_weight, "sample_weight")
        X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_min_samples=2)
        check_consistent_length(y, groups)
        check_count(self.n_landmarks, "n_landmarks", minimum=2)
        if self.alpha is not None:
            check_scalar(self.alpha, "alpha", (int, float), min_val=0, include_boundaries="neither")
        return X, y, groups, check_weights(weights, X)

    def _fit(self, X: Floats, y: Array, groups: Any, weights: Floats | None) -> None:
        targets = Targets.of(self._code(y), weights, groups)
        counted = np.flatnonzero(targets.weights > 0)
        rows: Ints = thin(counted, y, self.n_landmarks)
        check_memory(5 * 8 * len(rows) ** 2, f"A kernel on {len(rows):,} landmarks")
        self.X_fit_, sample = X[rows], targets[rows]
        kernel = own_distances(self.X_fit_).astype(float, copy=False)
        self.gamma_ = kernel_width(kernel)
        np.exp(np.multiply(kernel, -self.gamma_, out=kernel), out=kernel)
        few = np.random.default_rng(0).permutation(len(rows))[:_MOST_TUNING_ROWS]
        self.alpha_ = self.alpha or best_fit(kernel[np.ix_(few, few)], sample[few], ALPHAS)[1]
        fit = RidgeFit(kernel, self.alpha_, sample)
        self.dual_coef_, self.intercept_, self.n_rows_ = fit.weights, fit.intercept, len(rows)
        self._finish(fit, bool(np.ptp(sample.weights)))
        if len(rows) < len(counted):
            parts = gen_batches(len(X), CHUNK_ROWS)
            self.fit_chunks((X[at], y[at], targets.weights[at]) for at in parts)

    def fit_chunks(self, chunks: Iterable[tuple[Floats, Array, Floats]]) -> None:
        """Solve a fitted model again from more rows, keeping its landmarks and its tuning.

        Parameters
        ----------
        chunks : iterable of (X, y, sample_weight)
            All rows, the landmarks among them, with weights whose mean is one.
        """

        def coded() -> Iterator[tuple[Floats, Floats, Floats]]:
            for X, y, weights in chunks:
                self.n_rows_ += len(y)
                yield self._kernel(X), self._code(y), weights

        self.n_rows_ = 0
        landmarks = np.exp(-self.gamma_ * own_distances(self.X_fit_.astype(float)))
        self.dual_coef_, self.intercept_ = low_rank_fit(landmarks, self.alpha_, coded())

    def _kernel(self, X: Floats) -> Floats:
        distances = squared_distances(self.X_fit_.astype(X.dtype, copy=False), X).T
        return np.exp(-self.gamma_ * distances.astype(float))

    def _check(self, X: Rows) -> Floats:
        check_is_fitted(self)
        # In double precision, so that a row's answer does not depend on its company.
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False))

    def _outputs(self, X: Floats) -> Floats:
        def outputs(rows: Floats) -> Floats:
            return self._kernel(rows) @ self.dual_coef_ + self.intercept_

        return map_chunks(outputs, X, size=CHUNK_ROWS)
