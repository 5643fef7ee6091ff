"""How much one measurement lowers the mean variance of a Gaussian belief over some targets."""

import numpy as np
from sklearn.utils import gen_batches

from skactive.inputs import Floats, Ints, Rows, check_memory, map_chunks
from skactive.models.beliefs import RegressionBelief
from skactive.models.posterior import Posterior, ShrinkingPosterior
from skactive.strategies.batch import Batch

_CHUNK_ENTRIES = 2**18
# Running sums lose digits as they shrink; at this share of their start they are computed afresh.
_REFRESH_SHARE = 1e-6


def variance_reduction(belief: RegressionBelief, X: Rows, targets: Rows) -> Floats:
    """The fall in the targets' mean variance if each candidate alone were measured."""
    theirs = belief.posterior(targets)

    def reduction(rows: Rows) -> Floats:
        ours = ShrinkingPosterior(belief.posterior(rows))
        shared = covariance_in_chunks(ours.start, theirs)
        squares = np.einsum("ij,ij->i", shared, shared)
        return squares / len(theirs) / (ours.variance + ours.noise)

    return map_chunks(reduction, X, min(belief.chunk_size, 1 + 2**22 // len(theirs)))


def covariance_in_chunks(ours: Posterior, theirs: Posterior) -> Floats:
    """A large covariance, computed in pieces that stay in the processor's cache."""
    size = 1 + _CHUNK_ENTRIES // len(theirs)
    check_memory(8 * len(ours) * len(theirs), f"A {len(ours)} by {len(theirs)} covariance")
    block = np.empty((len(ours), len(theirs)))
    for part in gen_batches(len(ours), size):
        block[part] = ours.take(part).covariance(theirs)
    return block


class VarianceBatch(Batch):
    """Keeps each candidate's variance reduction exact, at one matrix-vector product a pick."""

    def __init__(self, posterior: Posterior, targets: Ints) -> None:
        self.shrinking, self.targets = ShrinkingPosterior(posterior), targets
        self.shared = covariance_in_chunks(posterior, posterior.take(targets))
        self.n_absorbed = 0
        self._recount()

    def gains(self) -> Floats:
        total = self.shrinking.variance + self.shrinking.noise
        return np.maximum(self.squares, 0.0) / len(self.targets) / total

    def add(self, position: int) -> None:
        earlier = self.shrinking.steps[self.n_absorbed :]
        step = self.shrinking.measure(position)
        there = step[self.targets]
        overlap = self.shared @ there - (earlier[:, self.targets] @ there) @ earlier
        self.squares += step * (step * (there @ there) - 2 * overlap)
        if self.squares.max() < self.trusted:
            steps = self.shrinking.steps[self.n_absorbed :]
            self.shared -= steps.T @ steps[:, self.targets]
            self.n_absorbed += len(steps)
            self._recount()

    def _recount(self) -> None:
        self.squares = np.einsum("ij,ij->i", self.shared, self.shared)
        self.trusted = _REFRESH_SHARE * self.squares.max()
