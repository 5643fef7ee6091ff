"""Choosing at random, the control in every comparison."""

from skactive.inputs import Rows, n_rows
from skactive.models.beliefs import Belief
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch


class Random(Strategy):
    """Give every row the same chance."""

    needs_model = False

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return 4 * n + 100

    def scores(self, belief: Belief, candidates: Rows, request: Request) -> Scores:
        return request.rng.random(n_rows(candidates))

    def start_batch(
        self, belief: Belief, candidates: Rows, scores: Scores, request: Request
    ) -> Batch:
        return Batch(scores)

    def _avoids_twins(self, request: Request) -> bool:
        # As the control, it must not be steered by distances of its own accord.
        return request.pending is not None
