"""Active search: find the members of a rare class, rather than learn a model."""

from typing import Any

import numpy as np

from skactive.inputs import Floats, Ints, Rows, map_chunks, n_rows
from skactive.models.beliefs import ClassBelief
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import best_first, per_cost
from skactive.strategies.coverage import Coverage


class Find(Strategy[ClassBelief], name="find"):
    """Pick the rows that are likeliest to belong to one class, to find the most of them.

    Until a member is known, batches cover the pool. The score of a single row is its probability.

    Parameters
    ----------
    label : class or int, default=1
        The class to find; with several tags to a row, the position of a tag.

    See Also
    --------
    RecallReached : Stop such a search once nearly all are found.

    References
    ----------
    Cormack, G. and Grossman, M. (2015). Autonomy and reliability of continuous active learning for
    technology-assisted review. arXiv:1504.06868.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skactive import ActiveLearner, Find
    >>> X, y = [[0], [1], [2], [3], [4]], ["ham", None, None, None, "spam"]
    >>> ActiveLearner(LogisticRegression(), Find("spam")).fit(X, y).query(n=2)
    array([3, 2])
    """

    tasks = ("classification",)
    pointwise = True
    wants_copies = True

    def __init__(self, label: Any = 1) -> None:
        self.label = label

    def scores(self, belief: ClassBelief, X: Rows, request: Request) -> Scores:
        if (column := belief.column_of(self.label)) is None:
            return np.zeros(n_rows(X))

        def chance(rows: Rows) -> Floats:
            return belief.by_question(belief.proba(rows)).reshape(n_rows(rows), -1)[:, column]

        return map_chunks(chance, X, belief.chunk_size)

    def select(self, belief: ClassBelief, X: Rows, request: Request) -> Ints:
        scores = self.scores(belief, X, request)
        if not np.ptp(scores):
            return Coverage().select(belief, X, request)
        order = request.rng.permutation(len(scores))  # pools are often sorted
        return order[best_first(per_cost(scores, request.cost)[order], request.n)]
