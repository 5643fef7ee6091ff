"""The belief of ``GaussianProcessClassifier``, which can learn one more label without a refit.

The model holds one latent process for two classes, and one for each class if there are more. A
new label is a one-dimensional Laplace problem at its own row, which reaches other rows through a
rank-one update of the latent mean and variance.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit

from skactive.inputs import Floats, Rows, n_rows
from skactive.models.beliefs.base import Fantasies
from skactive.models.beliefs.classification import ClassBelief, likeliest
from skactive.models.posterior import Posterior

_MOST_LABELS = 10
_BISECTIONS = 30
_CHUNK_ENTRIES = 2**20


class ProcessClassBelief(ClassBelief):
    """Belief of scikit-learn's one-versus-rest Gaussian process classifier."""

    @property
    def lookahead_size(self) -> int:
        return int(np.clip(8192 // len(self.classes) ** 2, 100, 2048))

    def outcomes(self, candidates: Rows, targets: Rows, n_jobs: int | None) -> Iterator[Fantasies]:
        """Update the latent processes for each candidate under each of its labels."""
        codes, chances = likeliest(self.proba(candidates), _MOST_LABELS)
        inner = self.model.base_estimator_
        processes = dict(enumerate(inner.estimators_)) if len(self.classes) > 2 else {1: inner}
        features = self.features(candidates), self.features(targets)
        latents = {code: [_latent(gp, rows) for rows in features] for code, gp in processes.items()}
        size = 1 + _CHUNK_ENTRIES // (codes.shape[1] * len(processes) * n_rows(targets))
        for start in range(0, len(codes), size):
            rows = slice(start, start + size)
            proba = [
                _updated(here.take(rows), there, codes[rows] == code)
                for code, (here, there) in latents.items()
            ]
            stacked = np.stack([1 - proba[0], proba[0]] if len(proba) == 1 else proba, axis=2)
            yield Fantasies(chances[rows], stacked / stacked.sum(axis=2, keepdims=True))


def _latent(process: Any, features: Rows) -> Posterior:
    kernel = process.kernel_
    inputs = np.asarray(features, dtype=float if kernel.requires_vector_input else None)
    cross = kernel(inputs, process.X_train_)
    explained = solve_triangular(process.L_, (cross * process.W_sr_).T, lower=True).T
    variance = np.maximum(kernel.diag(inputs) - np.sum(explained**2, axis=1), 0.0)
    mean = cross @ (process.y_train_ - process.pi_)
    return Posterior(mean, variance, 0.0, explained=explained, kernel=kernel, inputs=inputs)


def _updated(here: Posterior, there: Posterior, is_member: Any) -> Floats:
    """The chance of the class at the targets, of shape (candidates, labels, targets)."""
    mean, variance = here.mean[:, None], here.variance[:, None]
    # The mode moves by variance * residual, where residual = label - expit(the new mode).
    residual = is_member - 0.5
    for halving in range(2, _BISECTIONS):
        residual += np.sign(is_member - expit(mean + variance * residual) - residual) / 2**halving
    weight = (is_member - residual) * (1 - is_member + residual)
    shared = here.covariance(there)[:, None]
    left = there.variance - shared**2 * (weight / (1 + weight * variance))[:, :, None]
    moved = there.mean + shared * residual[:, :, None]
    return expit(moved / np.sqrt(1 + np.pi / 8 * np.maximum(left, 0.0)))
