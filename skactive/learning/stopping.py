"""Rules that say when more labels are no longer worth asking for."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import cohen_kappa_score, r2_score

from skactive.inputs import Rows, check_count, take_rows
from skactive.models.beliefs.embedding import reference_sample

#: Called with the learner after each batch; True means stop.
StoppingRule: TypeAlias = Callable[[Any], bool]


class DiminishingReturns(BaseEstimator):
    """Stop when more labels no longer pay, which on noisy data is long before predictions settle.

    Parameters
    ----------
    min_gain : float, default=0.006
        The least rise in accuracy, or in R², that is worth ``horizon`` labels.
    horizon : int, optional
        By default as many labels again as there are.
    patience : int, default=3
        Over how many batches the forecast is averaged.

    Attributes
    ----------
    gains_ : list of float
        The forecast after each batch.

    See Also
    --------
    ActiveLearner.forecast_gain : The forecast.
    """

    def __init__(
        self, min_gain: float = 0.006, horizon: int | None = None, patience: int = 3
    ) -> None:
        self.min_gain = min_gain
        self.horizon = horizon
        self.patience = patience

    def __call__(self, learner: Any) -> bool:
        """Take note of the learner's latest batch, and say whether to stop."""
        patience, n_labels = check_count(self.patience, "patience"), len(learner.y_labelled_)
        if learner.estimator_ is None:
            return False
        seen, self._n_labels = getattr(self, "_n_labels", np.inf), n_labels
        if n_labels < seen:  # the first call, or another project
            self.gains_: list[float] = []
        if n_labels != seen:
            self.gains_.append(learner.forecast_gain(self.horizon or n_labels))
        recent = self.gains_[-patience:]
        return bool(len(recent) == patience and np.mean(recent) < self.min_gain)


class StablePredictions(BaseEstimator):
    """Stop once new labels no longer change the predictions on the pool.

    Call it with the learner after each batch, or pass it to ``ActiveLearner.run``.

    Parameters
    ----------
    agreement : float, default=0.99
        The least agreement between the predictions of two fits in a row: Cohen's kappa for a
        classifier, and R² for a regressor.
    patience : int, default=3
        For how many batches in a row it must hold.

    Attributes
    ----------
    agreements_ : list of float

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skactive import ActiveLearner, StablePredictions
    >>> X, y = make_blobs(500, centers=[[0, 0], [9, 9]], random_state=0)
    >>> learner = ActiveLearner(LogisticRegression(), random_state=0).fit(X, [None] * 500)
    >>> len(learner.run(y.take, 500, 5, stop=StablePredictions(), progress=False).history_)
    20
    """

    def __init__(self, agreement: float = 0.99, patience: int = 3) -> None:
        self.agreement = agreement
        self.patience = patience

    def __call__(self, learner: Any) -> bool:
        patience = check_count(self.patience, "patience")
        if learner.estimator_ is None:
            return False
        now, n_labels = learner.predict(reference_sample(learner.pool_)), len(learner.y_labelled_)
        seen, before = getattr(self, "_last", (np.inf, None))
        if n_labels < seen:  # the first call, or another project
            self.agreements_: list[float] = []
        elif n_labels > seen:
            self.agreements_.append(_agreement(before, now, is_classifier(learner)))
        self._last = n_labels, now
        recent = self.agreements_[-patience:]
        return len(recent) == patience and min(recent) >= self.agreement


class LowUtility(BaseEstimator):
    """Stop once no unlabelled row of the pool has a utility of ``threshold`` or more.

    Parameters
    ----------
    threshold : float
        In the units of the strategy's ``utility``.
    """

    def __init__(self, threshold: float) -> None:
        self.threshold = threshold

    def __call__(self, learner: Any) -> bool:
        if learner.estimator_ is None:
            return False
        rows: Rows = take_rows(learner.pool_, learner.unlabelled_)
        return not np.any(learner.utility(rows) >= self.threshold)


def _agreement(before: Any, now: Any, classifies: bool) -> float:
    if len(np.unique(np.concatenate([before, now]))) == 1:
        return 0.0  # a model that gives every row the same answer has not settled, but not begun
    return float(
        cohen_kappa_score(np.ravel(before), np.ravel(now)) if classifies else r2_score(now, before)
    )
