"""What every strategy is given, and what it provides."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skactive.inputs import Floats, Ints, Keys, Rows, concat_rows, map_chunks, row_keys, take_rows
from skactive.models.beliefs.embedding import Embedder
from skactive.strategies.batch import Batch, Gaps, SpreadBatch, fill_batch, per_cost

Scores = Floats

_SHORTLIST_ROWS = 4096
_SHORTLIST_PER_PICK = 10
# A larger batch is filled in rounds, each of which takes the latest picks as pending.
_LARGEST_ROUND = 1000
_MOST_RECALLED = 2000


@dataclass(frozen=True)
class Request:
    """What is asked for, apart from the belief and the candidates.

    Parameters
    ----------
    n : int
        Size of the batch, at most the number of candidates unless ``replicates``.
    rng : Generator
    pending : rows or None
        Rows that are being measured.
    cost : ndarray or None
        One positive cost per candidate.
    direction : {1, -1, 0}
        Whether a high response is sought, a low one, or neither.
    diverse : bool
        False takes the best scores as they are.
    replicates : bool
        Whether a candidate may be picked more than once.
    n_jobs : int or None
    """

    n: int
    rng: np.random.Generator
    pending: Rows | None = None
    cost: Floats | None = None
    direction: int = 0
    diverse: bool = True
    replicates: bool = False
    n_jobs: int | None = None

    def narrowed(self, positions: Ints) -> "Request":
        """The same request for some of the candidates."""
        return self if self.cost is None else replace(self, cost=self.cost[positions])

    def with_pending(self, rows: Rows) -> "Request":
        """The same request with more rows that are being measured."""
        earlier = [] if self.pending is None else [self.pending]
        return replace(self, pending=concat_rows([*earlier, rows]))


class Strategy(BaseEstimator):
    """A rule that scores candidates from a belief, and fills a batch with them."""

    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")
    #: Whether the strategy reads the model's predictions, and so cannot start cold.
    needs_model: ClassVar[bool] = True
    #: Whether the strategy seeks an optimum.
    needs_direction: ClassVar[bool] = False

    def scores(self, belief: Any, candidates: Rows, request: Request) -> Scores:
        """The textbook score of each candidate on its own; higher is better."""
        raise NotImplementedError

    def screen(self, belief: Any, candidates: Rows, request: Request) -> Scores | None:
        """A cheaper score to shortlist by, for a strategy whose batch does its own scoring."""
        return None

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        """From how many of the best candidates a batch of ``n`` is filled."""
        return max(_SHORTLIST_ROWS, _SHORTLIST_PER_PICK * n)

    def start_batch(self, belief: Any, candidates: Rows, scores: Scores, request: Request) -> Batch:
        """Say how ``scores`` change with pending rows and picks; by default, with distance."""
        return SpreadBatch(
            scores, gaps_to_pending(belief.embedder(candidates), candidates, request)
        )

    def select(self, belief: Any, candidates: Rows, request: Request) -> Ints:
        """Positions of the batch among the candidates, best first."""
        scores = self.screen(belief, candidates, request) if request.diverse else None
        if scores is None:
            scores = self.scores(belief, candidates, request)
            if not request.diverse or (request.n == 1 and request.pending is None):
                return best_first(per_cost(scores, request.cost), request.n)
        priority = np.array(per_cost(scores, request.cost))
        picks = np.empty(0, dtype=np.intp)
        while left := request.n - len(picks):
            part = replace(request, n=left if request.replicates else min(left, _LARGEST_ROUND))
            if len(picks):
                part = part.with_pending(take_rows(candidates, picks[-_MOST_RECALLED:]))
            size = min(self.shortlist_size(len(scores), part.n), len(scores) - len(picks))
            shortlist, keys = _shortlist(candidates, priority, size, request.rng)
            rows, part = take_rows(candidates, shortlist), part.narrowed(shortlist)
            batch = self.start_batch(belief, rows, scores[shortlist], part)
            if batch.gaps is None and not request.replicates and self._avoids_twins(part):
                batch.gaps = gaps_to_pending(belief.embedder(rows), rows, part)
            chosen = fill_batch(batch, part.n, None if request.replicates else keys, part.cost)
            picks = np.concatenate([picks, shortlist[chosen]])
            priority[picks] = -np.inf
        return picks

    def _avoids_twins(self, request: Request) -> bool:
        return True


class ScoreStrategy(Strategy):
    """A strategy whose score of a row depends on that row alone.

    Examples
    --------
    >>> from skactive import ScoreStrategy
    >>> class LikelyPositive(ScoreStrategy):
    ...     tasks = ("classification",)
    ...     def utility(self, belief, candidates):
    ...         return belief.proba(candidates)[:, 1]
    """

    def utility(self, belief: Any, candidates: Rows) -> Scores:
        """Score some of the candidates."""
        raise NotImplementedError

    def scores(self, belief: Any, candidates: Rows, request: Request) -> Scores:
        return map_chunks(lambda rows: self.utility(belief, rows), candidates, belief.chunk_size)


def gaps_to_pending(embed: Embedder, candidates: Rows, request: Request) -> Gaps:
    """Start the distances from the candidates to the rows that are out for measurement."""
    return Gaps(embed(candidates), None if request.pending is None else embed(request.pending))


def sample_positions(size: int, most: int, rng: np.random.Generator) -> Ints:
    """All positions in order, or a random ``most`` of them."""
    return np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False))


def best_first(scores: Scores, n: int) -> Ints:
    """Positions of the ``n`` highest scores, without sorting the rest; the first wins a tie."""
    cut = max(len(scores) - n, 0)
    best = np.flatnonzero(scores >= np.partition(scores, cut)[cut])
    return best[np.argsort(-scores[best], kind="stable")[:n]]


def _shortlist(
    candidates: Rows, priority: Scores, size: int, rng: np.random.Generator
) -> tuple[Ints, Keys]:
    """Positions and keys of the best distinct rows, then of copies; -inf marks a taken row."""
    shuffled = np.flatnonzero(priority > -np.inf)
    if len(shuffled) <= size:
        return shuffled, row_keys(take_rows(candidates, shuffled))
    rng.shuffle(shuffled)  # pools are often sorted, so position must not settle ties
    depth = size
    while True:
        ranking = shuffled[best_first(priority[shuffled], depth)]
        keys = row_keys(take_rows(candidates, ranking))
        is_copy = pd.Series(keys).duplicated().to_numpy()
        if np.sum(~is_copy) >= size or depth >= len(shuffled):
            kept = np.argsort(is_copy, kind="stable")[:size]
            return ranking[kept], keys[kept]
        depth *= 4
