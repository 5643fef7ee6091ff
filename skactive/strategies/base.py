"""What every strategy is given, and what it provides."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from threadpoolctl import threadpool_limits

from skactive.inputs import Floats, Ints, Keys, Objective, Rng, Rows, row_keys
from skactive.inputs.rows import concat_rows, map_chunks, n_rows, take_rows
from skactive.models.beliefs import Belief
from skactive.models.beliefs.embedding import Embedder
from skactive.strategies.batch import Batch, Gaps, SpreadBatch, best_first, fill_batch, per_cost

Scores = Floats
BeliefT = TypeVar("BeliefT", bound=Belief)

_SHORTLIST_ROWS = 4096
_SHORTLIST_PER_PICK = 10
# A larger batch is filled in rounds, each of which takes the latest picks as pending.
_LARGEST_ROUND = 1000
_MOST_RECALLED = 2000
_LONG_ROUND = 200


@dataclass(frozen=True)
class Request:
    """What is asked for, apart from the belief and the candidates.

    Parameters
    ----------
    n : int
        Size of the batch, at most the number of candidates unless ``replicates``.
    rng : Generator
        The source of any randomness.
    pending : rows, optional
        Rows that are being measured.
    cost : ndarray of shape (n_candidates,), optional
        What each candidate costs.
    objective : Objective, optional
        What is to be optimised; by default nothing.
    diverse : bool, default=True
        False takes the best scores as they are.
    replicates : bool, default=False
        Whether a candidate may be picked more than once.
    n_jobs : int, optional
        Workers for refits.
    context : callable, optional
        Moves rows to the conditions that the batch is held at. The best so far is then sought
        among the measured rows as it moves them.
    """

    n: int
    rng: Rng
    pending: Rows | None = None
    cost: Floats | None = None
    objective: Objective = field(default_factory=Objective)
    diverse: bool = True
    replicates: bool = False
    n_jobs: int | None = None
    context: Callable[[Rows], Rows] | None = None


def narrowed(request: Request, positions: Ints) -> Request:
    """The same request for some of the candidates."""
    return request if request.cost is None else replace(request, cost=request.cost[positions])


def with_pending(request: Request, rows: Rows) -> Request:
    """The same request with more rows that are being measured."""
    earlier = [] if request.pending is None else [request.pending]
    return replace(request, pending=concat_rows([*earlier, rows])) if n_rows(rows) else request


#: The strategies by the names that ``strategy=`` takes.
STRATEGIES: dict[str, type["Strategy[Any]"]] = {}


class Strategy(BaseEstimator, Generic[BeliefT]):
    """A rule that scores candidates from a belief, and fills a batch with them.

    A subclass writes :meth:`scores` and declares its traits, which are all that the learner, the
    designer and the stream know about it. :meth:`select` does the rest, and the other methods are
    optional ways to refine it. With ``class Mine(Strategy, name="mine")``, ``strategy="mine"``
    means it.

    Attributes
    ----------
    tasks : tuple of str
        Which of "classification" and "regression" it suits; by default both.
    needs_model : bool
        Whether it reads predictions, and so cannot start cold; by default True.
    needs_labels : bool
        Whether it fits something of its own to the labels, even beside a frozen model.
    needs_direction : bool
        Whether it seeks an optimum, which ``request.objective`` describes.
    needs_posterior_only : bool
        Whether it reads nothing but ``belief.posterior``, ``mean`` and ``std``. A designer may
        then give it runs scaled to the unit cube, warped results, and the past before any result.
    pointwise : bool
        Whether a row's score depends on that row alone, as a stream requires.
    space_filling : bool
        Whether :meth:`extend` gives the next points of a design in the unit cube.
    screens_at_random : bool
        Whether its scores are dear and depend on the pool, so that the shortlist is a sample and
        :meth:`start_batch` does the scoring.
    spreads : bool
        Whether a batch avoids near duplicates of its own picks; by default True.
    wants_copies : bool
        Whether a copy of a labelled row is worth as much as any other; by default they go last.

    See Also
    --------
    ScoreStrategy : For a score that depends on one row alone.
    Acquisition : For an optimiser's score of a mean and a spread.
    """

    tasks: ClassVar[tuple[str, ...]] = ("classification", "regression")
    needs_model: ClassVar[bool] = True
    needs_labels: ClassVar[bool] = False
    needs_direction: ClassVar[bool] = False
    needs_posterior_only: ClassVar[bool] = False
    pointwise: ClassVar[bool] = False
    space_filling: ClassVar[bool] = False
    screens_at_random: ClassVar[bool] = False
    spreads: ClassVar[bool] = True
    wants_copies: ClassVar[bool] = False

    def __init_subclass__(cls, name: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name is not None:
            STRATEGIES[name] = cls

    def suits(self, objective: Objective) -> bool:
        """Say whether it can work towards a goal with a target, limits or several results.

        Parameters
        ----------
        objective : Objective
            The goal.

        Returns
        -------
        bool
            By default only if it needs no model, or explores one result.
        """
        return not self.needs_model or (len(objective.goals) < 2 and not self.needs_direction)

    def scores(self, belief: BeliefT, X: Rows, request: Request) -> Scores:
        """Give each candidate on its own the textbook score.

        Parameters
        ----------
        belief : Belief
            What the model knows.
        X : rows
            In the form that the belief takes.
        request : Request
            What is asked for.

        Returns
        -------
        ndarray of shape (n_candidates,)
            Higher is better.
        """
        raise NotImplementedError

    def screen(self, belief: BeliefT, X: Rows, request: Request) -> Scores | None:
        """Give a cheaper score to shortlist by, if the batch does its own scoring.

        Parameters
        ----------
        belief, X, request : Belief, rows and Request
            As in :meth:`scores`.

        Returns
        -------
        ndarray of shape (n_candidates,) or None
            None shortlists by :meth:`scores`.
        """
        return request.rng.random(n_rows(X)) if self.screens_at_random else None

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        """Say from how many of the best candidates a batch is filled.

        Parameters
        ----------
        n_candidates, n : int
            The sizes of the pool and of the batch.

        Returns
        -------
        int
            At least ``n``.
        """
        return max(_SHORTLIST_ROWS, _SHORTLIST_PER_PICK * n)

    def start_batch(self, belief: BeliefT, X: Rows, scores: Scores, request: Request) -> Batch:
        """Say how scores change with pending rows and picks; by default, with distance.

        Parameters
        ----------
        belief, X : Belief and rows
            As in :meth:`scores`, for the shortlist.
        scores : ndarray of shape (n_candidates,)
            What the shortlist was chosen by.
        request : Request
            What is asked for.

        Returns
        -------
        Batch
            The running scores.
        """
        gaps = gaps_to_pending(belief.embedder(X), X, request)
        return SpreadBatch(scores, gaps)

    def log_scorer(self, belief: BeliefT, request: Request) -> Callable[[Rows], Floats] | None:
        """Give the log gain as a function of rows, if an optimiser can follow it through a space.

        Parameters
        ----------
        belief, request : Belief and Request
            As in :meth:`scores`; the gain allows for the pending rows.

        Returns
        -------
        callable or None
            With None, a designer selects from a sample of the space and refines it.
        """
        return None

    def extend(self, taken: Floats, n: int, seed: int) -> Floats:
        """Continue a design, if the strategy is ``space_filling``.

        Parameters
        ----------
        taken : ndarray of shape (n_taken, n_factors)
            The points so far, in the unit cube.
        n : int
            How many more are wanted.
        seed : int
            The same throughout a campaign.

        Returns
        -------
        ndarray of shape (n, n_factors)
            The next points.
        """
        raise NotImplementedError

    def select(self, belief: BeliefT, X: Rows, request: Request) -> Ints:
        """Choose a batch: shortlist the candidates, then pick greedily by gain per cost.

        Parameters
        ----------
        belief, X, request : Belief, rows and Request
            As in :meth:`scores`.

        Returns
        -------
        ndarray of shape (request.n,)
            Positions among the candidates, best first.
        """
        scores = self.screen(belief, X, request) if request.diverse else None
        if scores is None:
            scores = self.scores(belief, X, request)
            if not request.diverse or (request.n == 1 and request.pending is None):
                return best_first(per_cost(scores, request.cost), request.n)
        priority = np.array(per_cost(scores, request.cost))
        picks = np.empty(0, dtype=np.intp)
        while left := request.n - len(picks):
            part = replace(request, n=left if request.replicates else min(left, _LARGEST_ROUND))
            if len(picks):
                part = with_pending(part, take_rows(X, picks[-_MOST_RECALLED:]))
            size = min(self.shortlist_size(len(scores), part.n), len(scores) - len(picks))
            shortlist, keys = _shortlist(X, priority, size, request.rng)
            rows, part = take_rows(X, shortlist), narrowed(part, shortlist)
            # A long round is thousands of small products, between which other threads only spin.
            with threadpool_limits(1) if part.n > _LONG_ROUND else nullcontext():
                batch = self.start_batch(belief, rows, scores[shortlist], part)
                spreads = self.spreads or part.pending is not None
                if batch.gaps is None and spreads and not request.replicates:
                    batch.gaps = gaps_to_pending(belief.embedder(rows), rows, part)
                chosen = fill_batch(batch, part.n, None if request.replicates else keys, part.cost)
            picks = np.concatenate([picks, shortlist[chosen]])
            priority[picks] = -np.inf
        return picks


class ScoreStrategy(Strategy[BeliefT]):
    """A strategy whose score of a row depends on that row alone.

    Examples
    --------
    >>> from skactive import ScoreStrategy
    >>> class LikelyPositive(ScoreStrategy):
    ...     tasks = ("classification",)
    ...     def utility(self, belief, candidates):
    ...         return belief.proba(candidates)[:, 1]
    """

    pointwise = True

    def utility(self, belief: BeliefT, X: Rows) -> Scores:
        """Score some of the candidates; the base class passes them in chunks.

        Parameters
        ----------
        belief : Belief
            What the model knows.
        X : rows
            In the form that the belief takes.

        Returns
        -------
        ndarray of shape (n_candidates,)
            Higher is better.
        """
        raise NotImplementedError

    def scores(self, belief: BeliefT, X: Rows, request: Request) -> Scores:
        return map_chunks(lambda rows: self.utility(belief, rows), X, belief.chunk_size)


def gaps_to_pending(embed: Embedder, X: Rows, request: Request) -> Gaps:
    """Start the distances from the candidates to the rows that are out for measurement."""
    return Gaps(embed(X), None if request.pending is None else embed(request.pending))


def _shortlist(X: Rows, priority: Scores, size: int, rng: Rng) -> tuple[Ints, Keys]:
    """Positions and keys of the best distinct rows, then of copies; -inf marks a taken row."""
    shuffled = np.flatnonzero(priority > -np.inf)
    if len(shuffled) <= size:
        return shuffled, row_keys(take_rows(X, shuffled))
    rng.shuffle(shuffled)  # pools are often sorted, so position must not settle ties
    depth = size
    while True:
        ranking = shuffled[best_first(priority[shuffled], depth)]
        keys = row_keys(take_rows(X, ranking))
        is_copy = pd.Series(keys).duplicated().to_numpy()
        if np.sum(~is_copy) >= size or depth >= len(shuffled):
            kept = np.argsort(is_copy, kind="stable")[:size]
            return ranking[kept], keys[kept]
        depth *= 4
