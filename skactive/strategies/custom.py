"""A user's function as a strategy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skactive.inputs import Rows, n_rows
from skactive.models.beliefs import Belief
from skactive.strategies.base import Request, Scores, Strategy


class FunctionStrategy(Strategy[Belief]):
    """Score candidates with ``function(fitted_estimator, X)``; higher is better."""

    pointwise = True

    def __init__(self, function: Callable[[Any, Rows], Any]) -> None:
        self.function = function

    def scores(self, belief: Belief, X: Rows, request: Request) -> Scores:
        scores = np.asarray(self.function(belief.estimator, X), dtype=float)
        if scores.shape != (n_rows(X),):
            raise ValueError(
                f"The strategy function must return one score for each of {n_rows(X)} "
                f"rows; it returned shape {scores.shape}."
            )
        if (bad := np.flatnonzero(~np.isfinite(scores))).size:
            raise ValueError(f"The strategy function gave {scores[bad[0]]} to candidate {bad[0]}.")
        return scores
