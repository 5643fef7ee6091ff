"""What more labels would buy, judged by what half of the present ones have changed."""

import numpy as np

from skactive.inputs import Rows, n_rows
from skactive.models.beliefs import Belief, fit_estimator, unmet_need
from skactive.models.beliefs.embedding import reference_sample

# The share of changed predictions that is a net gain in accuracy, fitted on public pools
_NET_SHARE = 0.4


def expected_gain(belief: Belief, unlabelled: Rows, n: int) -> float:
    """The rise in accuracy or R² from ``n`` more labels; NaN while there is no telling.

    A model's excess error falls about as one over its labels. What is left of it is measured by how
    far a fit on half of them differs on the unlabelled rows, which noise in the labels does not
    keep from shrinking.
    """
    if not (n := min(n, n_rows(unlabelled))):
        return 0.0
    records, rng = belief.records, np.random.default_rng(belief.seed)
    keys = np.unique(records.y, axis=0 if records.y.ndim > 1 else None, return_inverse=True)[1]
    half = records.take(np.sort(np.lexsort([rng.random(len(records)), keys.ravel()])[::2]))
    if unmet_need(belief.estimator, half.y, 2):
        return np.nan
    rows = reference_sample(unlabelled)
    now, before = (
        np.asarray(model.predict(rows))
        for model in (belief.estimator, fit_estimator(belief.estimator, half))
    )
    fitted = np.asarray(belief.estimator.predict(reference_sample(records.X)))
    if (fitted == fitted[0]).all():
        return np.nan  # a model that gives every row the same answer has not begun
    if belief.task == "classification":
        left = _NET_SHARE * np.mean(now != before)
    else:
        left = np.mean(
            np.mean((now - before) ** 2, axis=0) / np.maximum(records.y.var(axis=0), 1e-300)
        )
    return float(min(left, 1.0) * n / (len(records) + n))
