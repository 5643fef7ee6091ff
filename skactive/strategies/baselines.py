"""Choosing at random, the control in every comparison."""

import numpy as np

from skactive.inputs import Floats, Rows, n_rows
from skactive.models.beliefs import Belief
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch


class Random(Strategy[Belief], name="random"):
    """Give every row the same chance."""

    needs_model = False
    pointwise = space_filling = True
    spreads = False  # as the control, it must not be steered by distances of its own accord

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return 4 * n + 100

    def scores(self, belief: Belief, X: Rows, request: Request) -> Scores:
        return request.rng.random(n_rows(X))

    def start_batch(self, belief: Belief, X: Rows, scores: Scores, request: Request) -> Batch:
        return Batch(scores)

    def extend(self, taken: Floats, n: int, seed: int) -> Floats:
        return np.random.default_rng([seed, len(taken)]).random((n, taken.shape[1]))
