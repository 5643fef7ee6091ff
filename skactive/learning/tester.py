"""Learn a fitted model's score from as few labels as possible."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from skactive.base.locking import exclusive
from skactive.inputs import Array, Ints, Records, Rows, Seed, Status, as_generator, as_rows, n_rows
from skactive.inputs.checks import check_count, check_level, check_positions
from skactive.inputs.tables import number_or_nan
from skactive.inputs.targets import check_classes, read_classes, read_responses, spelling
from skactive.learning.estimates import Estimate, Scoring
from skactive.learning.pool import in_asked_order
from skactive.learning.strata import Strata, stratify


class ActiveTester(BaseEstimator):
    """Choose which rows to label to learn a fitted model's score, and estimate it without bias.

    A learner's own labels cannot tell that score, since it chose the hardest rows. This draws a
    stratified random sample, with more rows where the model is likelier to err, and weighs each
    label by the rows that it stands for.

    Parameters
    ----------
    estimator : fitted estimator
        A classifier or regressor of one output, or a learner around one. It is never refitted.
    scoring : str or scorer, optional
        As in scikit-learn, such as "precision", "f1_macro" or "neg_mean_absolute_error"; it must
        take sample weights. By default accuracy, or R² for a regressor.
    random_state : int or Generator, optional
        Equal seeds give equal rows, so stored labels can be given to a new tester.

    Attributes
    ----------
    pool_ : rows
        The ``X`` of the last ``fit``.

    See Also
    --------
    ActiveLearner : Choose rows to learn from.

    References
    ----------
    Cochran, W. (1977). Sampling Techniques, third edition, chapter 5. Wiley.

    Fay, M. and Feuer, E. (1997). Confidence intervals for directly standardized rates: a method
    based on the gamma distribution. Statistics in Medicine 16.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.svm import SVC
    >>> from skactive import ActiveTester
    >>> X, y = load_digits(return_X_y=True)
    >>> model, X, y = SVC().fit(X[:300], y[:300]), X[300:], y[300:]
    >>> tester = ActiveTester(model, random_state=0).fit(X)
    >>> rows = tester.query(n=100)
    >>> estimate = tester.label(rows, y[rows]).estimate()
    >>> estimate.low < model.score(X, y) < estimate.high
    True
    """

    def __init__(self, estimator: Any, scoring: Any = None, random_state: Seed = None) -> None:
        self.estimator = estimator
        self.scoring = scoring
        self.random_state = random_state

    @exclusive
    def fit(self, X: Rows, y: None = None) -> Self:
        """Take the rows on which the score is wanted, and forget any labels.

        Parameters
        ----------
        X : rows
            Rows that the model was not trained on.
        y : None
            Labels come through :meth:`label`.

        Returns
        -------
        self
            Ready to ``query``.
        """
        model, X = self.estimator, as_rows(X)
        if not (hasattr(model, "fit") and (is_classifier(model) or is_regressor(model))):
            raise TypeError(f"estimator must be a fitted classifier or regressor; got {model!r}.")
        if y is not None:
            raise ValueError("fit takes the rows alone; give labels to label(rows, labels).")
        if not n_rows(X):
            raise ValueError("X has 0 samples, but a score needs at least one row.")
        scoring = Scoring.of(model, X, self.scoring)
        self._strata: Strata = stratify(scoring, as_generator(self.random_state))
        self._scoring, size = scoring, n_rows(X)
        self._records = Records(X, np.full(size, None), np.arange(size), np.full(size, Status.OPEN))
        self._is_drawn, self.pool_ = np.zeros(size, dtype=bool), X
        return self

    def query(self, *, n: int = 1, pending: Any = None) -> Ints:
        """Choose the rows to label next. Until they are labelled, the same rows come again.

        Parameters
        ----------
        n : int, default=1
            Size of the batch.
        pending : array-like of int, optional
            Positions of rows that are out for labelling.

        Returns
        -------
        ndarray of shape (n,)
            Positions in ``pool_``, of which any first part is a sound sample too. Fewer than ``n``,
            with a warning, if fewer rows are left.
        """
        check_is_fitted(self)
        status = self._records.status.copy()
        waiting = check_positions(pending, "pending", len(status))
        status[waiting] = np.maximum(status[waiting], Status.PENDING)
        is_counted = (status == Status.PENDING) | ((status == Status.DONE) & self._is_drawn)
        rows = self._strata.draw(check_count(n, "n"), status == Status.OPEN, is_counted)
        self._is_drawn[rows] = True
        return rows

    @exclusive
    def label(self, rows: Any, labels: Any) -> Self:
        """Give or correct the true labels of rows.

        Parameters
        ----------
        rows : int or array-like of shape (n_rows,)
            Positions in ``pool_``. A row that ``query`` did not draw stands for itself alone, so
            it cannot bias the estimate.
        labels : array-like of shape (n_rows,)
            None skips a row, and a later query replaces it. A Series or dict that is indexed by
            the rows may be in any order.

        Returns
        -------
        self
            Unchanged if a label is refused.
        """
        check_is_fitted(self)
        check_positions(rows, "rows", len(self._records))
        positions = np.ravel(rows).astype(np.intp)
        labels = [labels] * len(positions) if pd.api.types.is_scalar(labels) else labels
        new = Records.read(positions, in_asked_order(labels, positions, self.pool_))
        y, status = self._records.y.copy(), self._records.status.copy()
        y[positions] = self._read(column_or_1d(new.y))
        status[positions] = np.where(new.status == Status.DONE, Status.DONE, Status.SKIPPED)
        # Rows that an earlier tester with this seed drew are known by coming first in their strata.
        self._is_drawn[positions] |= self._strata.is_leading(status != Status.OPEN)[positions].all()
        self._records = replace(self._records, y=y, status=status)
        return self

    def estimate(self, *, level: float = 0.95, scoring: Any = None) -> Estimate:
        """Estimate the model's score on all of ``pool_``.

        Parameters
        ----------
        level : float, default=0.95
            The probability that the interval holds the score.
        scoring : str or scorer, optional
            Another score from the same labels, though the rows were not chosen for it.

        Returns
        -------
        Estimate
            With ``value``, ``low`` and ``high``.
        """
        check_is_fitted(self)
        check_level(level)
        done = self._records.done
        weights, groups = self._strata.weights(done.ids, self._is_drawn[done.ids])
        chosen = self._scoring if scoring is None else self._scoring.by(scoring)
        return chosen.estimate(done.ids, done.y, weights, groups, level)

    def _read(self, y: Array) -> Array:
        """Labels in the model's own spelling; one that it has never seen is a class too."""
        if (classes := self._scoring.classes) is None:
            return read_responses(y, ["labels"])
        known = {spelling(label) for label in classes}
        cells = list(dict.fromkeys(y[~pd.isna(y)].tolist()))
        others = [c for c in cells if known.isdisjoint([spelling(c), spelling(number_or_nan(c))])]
        check_classes(np.array([*classes.tolist(), *others], dtype=object))
        return read_classes(y, [*classes, *others])
