"""Thompson sampling: act as if one random draw of the response were the truth."""

import numpy as np

from skactive.inputs import Floats, Ints, Rows, n_rows, row_keys, take_rows
from skactive.models.beliefs import RegressionBelief
from skactive.strategies.acquisition import UpperConfidenceBound
from skactive.strategies.base import Request, Scores, Strategy, narrowed
from skactive.strategies.batch import Batch, best_first, fill_batch

_MOST_JOINT_ROWS = 512


class ThompsonSampling(Strategy[RegressionBelief], name="thompson"):
    """Pick each row with the probability that it is the best.

    Every pick of a batch has its own joint draw of the response. In a large pool the draws cover
    the rows with the best optimistic bounds, since the others would next to never win.
    """

    tasks = ("regression",)
    needs_direction = True
    needs_posterior_only = True

    def scores(self, belief: RegressionBelief, X: Rows, request: Request) -> Scores:
        drawn, draws = _draw(belief, X, request, 1)
        values = belief.mean(X)
        values[drawn] = request.objective.signed(draws[0])
        return request.objective.signed(belief.unwarp(values))

    def select(self, belief: RegressionBelief, X: Rows, request: Request) -> Ints:
        drawn, draws = _draw(belief.given(request.pending), X, request, request.n)
        keys = None if request.replicates else row_keys(take_rows(X, drawn))
        return drawn[fill_batch(_Draws(draws), request.n, keys, narrowed(request, drawn).cost)]


class _Draws(Batch):
    """Moves on to the next draw after each pick."""

    def gains(self) -> Floats:
        return np.asarray(self.scores[0])

    def add(self, position: int) -> None:
        self.scores = self.scores[1:]


def _draw(belief: RegressionBelief, X: Rows, request: Request, n: int) -> tuple[Ints, Floats]:
    """The positions of the rows that could be best, and ``n`` joint draws at them."""
    drawn: Ints = np.arange(n_rows(X))
    if len(drawn) > (size := max(_MOST_JOINT_ROWS, n)):
        bounds = UpperConfidenceBound(kappa=3.0).scores(belief, X, request)
        drawn = best_first(bounds, size)
    posterior = belief.posterior(take_rows(X, drawn))
    return drawn, request.objective.signed(posterior.sample(request.rng, n))
