"""Strategies that weigh one score by another."""

from typing import Any

import numpy as np

from skactive.inputs import Floats, Rows, map_chunks
from skactive.linalg import squared_distances
from skactive.models.beliefs import Belief, ClassBelief
from skactive.models.beliefs.embedding import reference_sample
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.names import make_strategy
from skactive.strategies.uncertainty import Entropy, plain_uncertainty

_DENSITY_ROWS = 1024


class DensityWeighted(Strategy[Belief], name="density_weighted"):
    """Multiply any score by the row's mean similarity to the pool.

    Similarity is Gaussian in the distance between standardised rows. The mean is taken over at
    most 1,024 rows, so time and memory are linear in the pool.

    Parameters
    ----------
    base : str, strategy or function, optional
        By default ``"margin"`` for classification and ``"max_std"`` for regression.
    beta : float, default=1.0
        The power of the density; 0 leaves the base score as it is.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skactive import ActiveLearner, DensityWeighted
    >>> X = [[-1, 0], [1, 0], [0, 30], [0.1, 0], [0.1, 1], [0.1, 2]]
    >>> y = [0, 1] + [None] * 4
    >>> for strategy in "entropy", DensityWeighted("entropy"):
    ...     print(ActiveLearner(LogisticRegression(), strategy).fit(X, y).query())
    [2]
    [4]
    """

    def __init__(self, base: Any = None, beta: float = 1.0) -> None:
        self.base = base
        self.beta = beta

    def scores(self, belief: Belief, X: Rows, request: Request) -> Scores:
        if not 0 <= self.beta < np.inf:
            raise ValueError(f"beta must be zero or more; got {self.beta!r}.")
        base = plain_uncertainty(belief.task) if self.base is None else self.base
        base = make_strategy(base, belief.task, bool(request.objective))
        scores = base.scores(belief, X, request)
        embed = belief.embedder(X)
        sample = embed(reference_sample(X, _DENSITY_ROWS)).astype(np.float32)
        width = float(sample.var(axis=0).sum()) or 1.0

        def density(points: Floats) -> Floats:
            return np.exp(squared_distances(points, sample) / -width).mean(axis=1)

        def of_rows(rows: Rows) -> Floats:
            return map_chunks(density, embed(rows).astype(np.float32), 256)

        weights = map_chunks(of_rows, X).astype(float) ** self.beta
        return (scores - min(scores.min(), 0.0)) * weights


class GradientEntropy(Strategy[ClassBelief], name="gradient_entropy"):
    """Start with expected gradient length, and shift to entropy as labels accumulate.

    Each score is divided by its largest value in the pool. After Zhang, Lease and Wallace.

    Parameters
    ----------
    halfway : float, default=100
        With n labels, entropy has the weight ``n / (n + halfway)``.
    """

    tasks = ("classification",)

    def __init__(self, halfway: float = 100) -> None:
        self.halfway = halfway

    def scores(self, belief: ClassBelief, X: Rows, request: Request) -> Scores:
        if not 0 <= self.halfway < np.inf:
            raise ValueError(f"halfway must be a number of labels; got {self.halfway!r}.")
        entropy = Entropy().scores(belief, X, request)
        length = belief.gradient_length(X)
        weight = len(belief.y) / (len(belief.y) + self.halfway or 1)
        entropy, length = (scores / (scores.max() or 1.0) for scores in (entropy, length))
        return weight * entropy + (1 - weight) * length
