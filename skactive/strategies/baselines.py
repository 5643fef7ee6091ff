"""Choosing at random, the control in every comparison."""

import numpy as np

from skactive.inputs import Floats, Rows, n_rows
from skactive.models.beliefs import Belief
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch
from skactive.strategies.names import register


@register("random")
class Random(Strategy[Belief]):
    """Give every row the same chance."""

    needs_model = False
    pointwise = space_filling = True
    spreads = False  # as the control, it must not be steered by distances of its own accord

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return 4 * n + 100

    def scores(self, belief: Belief, candidates: Rows, request: Request) -> Scores:
        return request.rng.random(n_rows(candidates))

    def start_batch(
        self, belief: Belief, candidates: Rows, scores: Scores, request: Request
    ) -> Batch:
        return Batch(scores)

    def extend(self, taken: Floats, n: int, seed: int) -> Floats:
        return np.random.default_rng([seed, len(taken)]).random((n, taken.shape[1]))
