"""Test many sources of features against a target at once, with a bound on any false find.

A source's score is how well ridge regression on its features explains the target, as a z-score
among copies of the target with random signs (the wild bootstrap). Related rows share a sign. A
source passes if it beats what the best of all sources reaches on those copies, which is Westfall
and Young's max-T.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from skactive.inputs import Bools, Floats, Ints, Rng
from skactive.linalg import inverse_root
from skactive.meta.tasks import normal_scores
from skactive.selection.labelled import Labelled

N_COPIES, LEVEL = 400, 0.005
_PENALTY = 0.1
#: More classes than this are projected onto as many random directions.
_MOST_OUTPUTS = 6


class SignTest:
    """The true ``outputs``, one column a class or a target, and their copies."""

    def __init__(self, data: Labelled, outputs: Floats, rng: Rng, n_copies: int = N_COPIES) -> None:
        if data.is_regression:  # by rank, or one wild value would decide
            outputs = normal_scores(outputs[:, 0])[:, None]
        elif outputs.shape[1] == 2:
            outputs = outputs[:, :1]
        elif outputs.shape[1] > _MOST_OUTPUTS:
            outputs = outputs @ rng.normal(size=(outputs.shape[1], _MOST_OUTPUTS))
        units = _units(data)
        signs = rng.choice([-1.0, 1.0], (units.max() + 1, 1 + n_copies, 1))
        signs[:, 0] = 1
        copies = signs[units] * (outputs - outputs.mean(axis=0))[:, None]
        self.shape = copies.shape[1:]
        self.copies = (copies - copies.mean(axis=0)).reshape(len(data), -1).astype(np.float32)
        self.totals = self._squares(self.copies)

    def of_grams(self, grams: Iterable[Floats]) -> Floats:
        """Score a source by the best of its centred Gram matrices: the truth, then each copy."""
        scores = [np.zeros(self.shape[0])]
        for gram in (gram for gram in grams if np.trace(gram) > 0):
            whitening = inverse_root(gram * (len(gram) / np.trace(gram)), _PENALTY)
            scores.append(
                self._standardised(self._squares(whitening.astype(np.float32) @ self.copies))
            )
        return np.asarray(np.max(scores, axis=0))

    def of_columns(self, columns: Floats) -> Floats:
        """The same for a few standardised columns, in the primal form."""
        whitened = inverse_root(columns.T @ columns, _PENALTY * columns.shape[1]) @ columns.T
        explained = self._squares(whitened.astype(np.float32) @ self.copies)
        return self._standardised(self.totals - explained) if columns.size else 0 * explained

    def _squares(self, values: Floats) -> Floats:
        return np.einsum("ij,ij->j", values, values).reshape(self.shape).sum(axis=1, dtype=float)

    def _standardised(self, unexplained: Floats) -> Floats:
        values = -np.log((unexplained + 1e-9) / (self.totals + 1e-9))
        return np.asarray((values - values[1:].mean()) / (values[1:].std() + 1e-6))


def passes(scores: Floats) -> Bools:
    """Mark the sources, one a row of scores, that pass."""
    return np.asarray(scores[:, 0] > np.quantile(scores[:, 1:].max(axis=0), 1 - LEVEL))


def _units(data: Labelled) -> Ints:
    """Number what shares a sign: related rows of one class, cut into runs if there are too few."""
    if data.groups is None:
        return np.arange(len(data))
    cells = pd.factorize(data.groups * (data.strata.max() + 1) + data.strata)[0]
    n_runs = 1 if cells.max() >= 15 else -(-32 // (cells.max() + 1))
    runs = pd.Series(cells).groupby(cells).cumcount() * n_runs // np.bincount(cells)[cells]
    return np.asarray(pd.factorize(cells * n_runs + runs)[0])
