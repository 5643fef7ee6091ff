"""The one loop that fills a batch, and the running scores that it draws on."""

from collections.abc import Callable

import numpy as np
from sklearn.utils.extmath import row_norms

from skactive.inputs import Bools, Floats, Ints, Keys, Rng
from skactive.linalg import nearest
from skactive.models.posterior import Posterior, ShrinkingPosterior

#: Rows are near duplicates within this share of the typical squared distance from the pool's
#: middle.
_DUPLICATE_SHARE = 1e-3


class Gaps:
    """The squared distance from each candidate to the nearest row that is taken."""

    def __init__(self, points: Floats, taken: Floats | None = None) -> None:
        self.points, self.norms = points, row_norms(points, squared=True)
        sample = points[:: 1 + len(points) // 128]
        self.scale = float(np.median(row_norms(sample - np.median(sample, axis=0), squared=True)))
        self.squared = np.full(len(points), np.inf)
        if taken is not None:
            self.squared = nearest(points, taken)[0]

    def to(self, position: int) -> Floats:
        """Squared distances from all candidates to one of them."""
        squared = self.norms + self.norms[position] - self.points @ (2 * self.points[position])
        return np.abs(squared)

    def add(self, position: int) -> None:
        """Take one of the candidates."""
        np.minimum(self.squared, self.to(position), out=self.squared)

    def are_clear(self) -> Bools:
        """Mark the candidates that are no near duplicate of a taken row."""
        return self.squared > _DUPLICATE_SHARE * self.scale


class Batch:
    """Scores of the candidates while a batch is filled. In this base class they never change.

    Parameters
    ----------
    scores : ndarray of shape (n_candidates,)
        The scores before any pick.
    """

    #: If set, the loop keeps these up to date and avoids near duplicates of pending and picked
    #: rows.
    gaps: Gaps | None = None

    def __init__(self, scores: Floats) -> None:
        self.scores = scores

    def gains(self) -> Floats:
        """What each candidate would add to the rows picked so far.

        Returns
        -------
        ndarray of shape (n_candidates,)
            Higher is better.
        """
        return self.scores

    def add(self, position: int) -> None:
        """Take note of a pick.

        Parameters
        ----------
        position : int
            The picked candidate.
        """


class SpreadBatch(Batch):
    """Discounts each score by the candidate's closeness to rows that are picked or pending."""

    gaps: Gaps

    def __init__(self, scores: Floats, gaps: Gaps) -> None:
        positive = scores - min(scores.min(), 0.0)
        super().__init__(positive + 1e-9 * (positive.max() or 1.0))
        self.gaps, self.reach = gaps, gaps.scale / 8 or 1.0

    def gains(self) -> Floats:
        return self.scores * -np.expm1(-self.gaps.squared / self.reach)


class ConditionedBatch(Batch):
    """Scores a posterior that is conditioned on each pick, as if it came out as predicted."""

    _shrinking: ShrinkingPosterior | None = None

    def __init__(self, posterior: Posterior, score: Callable[[Posterior], Floats]) -> None:
        self.posterior, self.score = posterior, score

    def gains(self) -> Floats:
        return self.score(self.posterior)

    def add(self, position: int) -> None:
        self._shrinking = self._shrinking or ShrinkingPosterior(self.posterior)
        self._shrinking.measure(position)
        # Scores read each row on its own, so the covariance need not be carried along.
        mean, noise = self.posterior.mean, self.posterior.noise
        self.posterior = Posterior(mean, self._shrinking.variance, noise)


def fill_batch(batch: Batch, n: int, keys: Keys | None, cost: Floats | None) -> Ints:
    """Pick ``n`` positions greedily, by gain per cost.

    Candidates with the same key are copies, of which a second is picked only when nothing else is
    left. Without keys, one position may be picked any number of times.
    """
    picks: list[int] = []
    fresh = np.ones(0 if keys is None else len(keys), dtype=bool)
    for _ in range(n):
        gains = per_cost(batch.gains(), cost)
        if keys is None:
            picks.append(int(np.argmax(gains)))
        else:
            if not fresh.any():
                fresh[:] = True
                fresh[picks] = False
            clear = fresh if batch.gaps is None else fresh & batch.gaps.are_clear()
            allowed = np.flatnonzero(clear if clear.any() else fresh)
            picks.append(int(allowed[np.argmax(gains[allowed])]))
            fresh &= keys != keys[picks[-1]]
        if len(picks) < n:
            batch.add(picks[-1])
            if batch.gaps is not None:
                batch.gaps.add(picks[-1])
    return np.array(picks, dtype=np.intp)


def per_cost(gains: Floats, cost: Floats | None) -> Floats:
    """Divide by cost; negative gains are shifted first, or a dear row would look better."""
    return gains if cost is None else (gains - min(gains.min(), 0.0)) / cost


def best_first(scores: Floats, n: int) -> Ints:
    """Positions of the ``n`` highest scores, without sorting the rest; the first wins a tie."""
    cut = max(len(scores) - n, 0)
    best = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
    return best[np.argsort(-scores[best], kind="stable")[:n]]


def sample_positions(size: int, most: int, rng: Rng) -> Ints:
    """All positions in order, or a random ``most`` of them."""
    return np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False))
