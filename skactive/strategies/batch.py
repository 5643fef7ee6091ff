"""The one loop that fills a batch, and the running scores that it draws on."""

from collections.abc import Callable

import numpy as np
from sklearn.utils.extmath import row_norms

from skactive.inputs import Floats, Ints, Keys
from skactive.models.posterior import Posterior


class Batch:
    """Scores of the candidates while a batch is filled. In this base class they never change."""

    def __init__(self, scores: Floats) -> None:
        self.scores = scores

    def gains(self) -> Floats:
        """What each candidate would add to the rows picked so far."""
        return self.scores

    def add(self, position: int) -> None:
        """Take note of a pick."""


class SpreadBatch(Batch):
    """Discounts each score by the candidate's closeness to rows that are picked or pending."""

    def __init__(self, scores: Floats, points: Floats, pending: Floats | None) -> None:
        super().__init__(scores - min(scores.min(), 0.0) + np.finfo(np.float32).tiny)
        self.points, self.norms = points, row_norms(points, squared=True)
        self.reach = float(points.var(axis=0).sum()) / 8 or 1.0
        self.novelty = np.ones(len(points))
        for point in () if pending is None else pending:
            self._cover(point)

    def gains(self) -> Floats:
        return self.scores * self.novelty

    def add(self, position: int) -> None:
        self._cover(self.points[position])

    def _cover(self, point: Floats) -> None:
        squared = np.maximum(self.norms - 2 * self.points @ point + point @ point, 0.0)
        np.minimum(self.novelty, -np.expm1(-squared / self.reach), out=self.novelty)


class ConditionedBatch(Batch):
    """Scores a posterior that is conditioned on each pick, as if it came out as predicted."""

    def __init__(self, posterior: Posterior, score: Callable[[Posterior], Floats]) -> None:
        self.posterior, self.score = posterior, score

    def gains(self) -> Floats:
        return self.score(self.posterior)

    def add(self, position: int) -> None:
        self.posterior = self.posterior.given(self.posterior.take([position]))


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
            allowed = np.flatnonzero(fresh)
            picks.append(int(allowed[np.argmax(gains[allowed])]))
            fresh &= keys != keys[picks[-1]]
        if len(picks) < n:
            batch.add(picks[-1])
    return np.array(picks, dtype=np.intp)


def per_cost(gains: Floats, cost: Floats | None) -> Floats:
    """Divide by cost; negative gains are shifted first, or a dear row would look better."""
    return gains if cost is None else (gains - min(gains.min(), 0.0)) / cost
