"""What every strategy is given, and what it provides."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skactive.inputs import Floats, Ints, Rows, map_chunks, n_rows, row_keys, take_rows
from skactive.models.beliefs import Belief
from skactive.strategies.batch import Batch, SpreadBatch, fill_batch, per_cost

Scores = Floats

_SHORTLIST_ROWS = 4096
_SHORTLIST_PER_PICK = 10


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

    def start_batch(self, belief: Any, candidates: Rows, scores: Scores, request: Request) -> Batch:
        """Say how ``scores`` change with pending rows and picks; by default, with distance."""
        embed = belief.embedder(candidates)
        pending = None if request.pending is None else embed(request.pending)
        return SpreadBatch(scores, embed(candidates), pending)

    def select(self, belief: Belief, candidates: Rows, request: Request) -> Ints:
        """Positions of the batch among the candidates, best first."""
        scores = self.scores(belief, candidates, request)
        ranking = np.argsort(-per_cost(scores, request.cost), kind="stable")
        if not request.diverse or (request.n == 1 and request.pending is None):
            return ranking[: request.n]
        size = max(_SHORTLIST_ROWS, _SHORTLIST_PER_PICK * request.n)
        keys = row_keys(candidates)
        if n_rows(candidates) > size:
            # Copies would crowd the shortlist, so the first of each row goes first.
            is_copy = pd.Series(keys[ranking]).duplicated().to_numpy()
            ranking = np.concatenate([ranking[~is_copy], ranking[is_copy]])
        shortlist = np.sort(ranking[:size])
        request = request.narrowed(shortlist)
        rows = take_rows(candidates, shortlist)
        batch = self.start_batch(belief, rows, scores[shortlist], request)
        distinct = None if request.replicates else keys[shortlist]
        return shortlist[fill_batch(batch, request.n, distinct, request.cost)]


class ScoreStrategy(Strategy):
    """A strategy whose score of a row depends on that row alone."""

    def utility(self, belief: Any, candidates: Rows) -> Scores:
        """Score some of the candidates."""
        raise NotImplementedError

    def scores(self, belief: Any, candidates: Rows, request: Request) -> Scores:
        return map_chunks(lambda rows: self.utility(belief, rows), candidates)
