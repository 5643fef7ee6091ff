"""``score`` for estimators that take it from scikit-learn."""

from typing import Any

from skactive.inputs.identity import paired
from skactive.inputs.types import Rows


class PairedScoreMixin:
    """Refuses targets whose index pairs them with other rows than their order does."""

    def score(self, X: Rows, y: Any, sample_weight: Any = None) -> float:
        """Score the predictions: by R² for a regressor, and by accuracy for a classifier.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            The rows to predict.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Their true targets.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row counts.

        Returns
        -------
        float
            Higher is better.
        """
        weight = paired(X, sample_weight, "sample_weight")
        return super().score(X, paired(X, y), weight)  # type: ignore[misc]
