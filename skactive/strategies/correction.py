"""Error correction: measure where a label would most mend the regressor's own mistakes.

A label at x moves the prediction at z by a share w(x, z) of the surprise at x. If e is the
model's error, with mean m and covariance c by a Gaussian process, the squared error over the
targets is expected to fall by

    2 sum_z w(x, z) (m_x m_z + c(x, z)) - sum_z w(x, z)^2 (m_x^2 + c(x, x) + noise)

The last term is what keeps picks away from rows that are merely noisy.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from skactive.inputs import Floats, Ints, Rows, concat_rows, map_chunks, n_rows, take_rows
from skactive.models.beliefs import RegressionBelief
from skactive.models.beliefs.error_model import ErrorModel
from skactive.models.beliefs.neighbourhood import Neighbourhood, Places
from skactive.models.posterior import Posterior, ShrinkingPosterior
from skactive.strategies.base import Request, Scores, Strategy, gaps_to_pending
from skactive.strategies.batch import Batch, sample_positions
from skactive.strategies.variance import covariance_in_chunks

_MOST_TARGETS = 800
_SHORTLIST_ROWS = 1500
_MOST_PENDING = 1000  # conditioning on them is cubic
_LEARNING_RATE = 0.4


class ErrorCorrection(Strategy[RegressionBelief], name="error_correction"):
    """Prefer rows whose label is expected to remove the most squared error from the pool.

    This is the default for regression. A model's own spread shows variance and misses bias, so a
    Gaussian process is fitted beside it to say where it is wrong.
    """

    tasks = ("regression",)
    needs_labels = True
    screens_at_random = True

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        chosen = sample_positions(n_rows(X), _MOST_TARGETS, request.rng)
        targets = take_rows(X, chosen)
        hood = Neighbourhood(belief, targets)
        model = ErrorModel(hood)

        def gains(positions: Ints) -> Floats:
            rows = concat_rows([take_rows(X, positions), targets])
            is_self = positions[:, None] == chosen
            after = len(positions) + np.arange(len(chosen))
            return _CorrectionBatch(hood, model, rows, len(positions), after, is_self).gains()

        return map_chunks(gains, np.arange(n_rows(X)), 4096)

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return max(_SHORTLIST_ROWS, 2 * n)

    def start_batch(
        self, belief: RegressionBelief, X: Rows, scores: Scores, request: Request
    ) -> Batch:
        hood, size = Neighbourhood(belief, X), len(scores)
        targets = sample_positions(size, _MOST_TARGETS, request.rng)
        is_self = np.arange(size)[:, None] == targets
        batch = _CorrectionBatch(hood, ErrorModel(hood), X, size, targets, is_self, request.pending)
        batch.gaps = gaps_to_pending(hood.embed, X, request)
        return batch


class _CorrectionBatch(Batch):
    """The first ``size`` rows are the candidates, and ``targets`` are positions among all rows."""

    def __init__(
        self,
        hood: Neighbourhood,
        model: ErrorModel,
        rows: Rows,
        size: int,
        targets: Ints,
        is_self: Any,
        pending: Rows = None,
    ) -> None:
        self.hood, self.places, self.size, self.targets = hood, hood.place(rows), size, targets
        self.shares = _LEARNING_RATE * self._pull(self.places.take(slice(size)), targets)
        self.shares[is_self] = 0.0  # a row is worth what it teaches about others
        self.squared_shares = np.einsum("ij,ij->i", self.shares, self.shares)
        errors = model.errors(rows)
        self.means = np.column_stack([error.mean for error in errors]).astype(np.float32)
        if pending is not None:
            pending = take_rows(pending, slice(-_MOST_PENDING, None))
            waiting, places = model.errors(pending), hood.place(pending)
            errors = list(map(Posterior.given, errors, waiting))
            # Each pending row mends what the earlier ones have left of its error.
            among = np.tril(_share(hood.similarity(places, places)), -1)
            means = np.column_stack([error.mean for error in waiting])
            left = solve_triangular(among, means, lower=True, unit_diagonal=True)
            self.means -= _share(hood.similarity(self.places, places)) @ left
        self.shrinking = [ShrinkingPosterior(error) for error in errors]
        self.shared = sum(self._shared_variance(error) for error in errors)

    def gains(self) -> Floats:
        means = self.means[: self.size]
        bias = np.sum(means * (self.shares @ self.means[self.targets]), axis=1)
        spread = sum(each.variance + each.noise for each in self.shrinking)
        surprise = np.sum(means**2, axis=1) + np.asarray(spread)[: self.size]
        return 2 * (self.shared + bias) - self.squared_shares * surprise

    def add(self, position: int) -> None:
        for each in self.shrinking:
            step = each.measure(position)
            self.shared -= step[: self.size] * (self.shares @ step[self.targets].astype(np.float32))
        pull = self._pull(self.places.take([position]), slice(None))
        self.means -= pull.T * self.means[position]

    def _pull(self, places: Places, others: Ints | slice) -> Floats:
        """The weight of a new label against the one that a leaf already holds."""
        return _share(self.hood.similarity(places, self.places.take(others)))

    def _shared_variance(self, error: Posterior) -> Floats:
        covariance = covariance_in_chunks(error.take(slice(self.size)), error.take(self.targets))
        return np.einsum("ij,ij->i", self.shares, covariance)


def _share(similarity: Floats) -> Floats:
    return similarity / (1 + similarity)
