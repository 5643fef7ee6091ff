"""When a search for a rare class has found nearly all of it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import hypergeom
from sklearn.base import BaseEstimator

from skactive.inputs import Bools, Ints, check_level, n_rows
from skactive.inputs.targets import is_label

# What taking the barest of all stretches costs: enough in simulations of a random order
_CHOICE_OF_STRETCH = 2.0


class RecallReached(BaseEstimator):
    """Stop a search once it has found a share of a class's members, with a stated confidence.

    It tests whether so many could still be missing. If they were, the latest rows would have held
    more members than they did, even had they been drawn at random. That holds as long as rows are
    read in an order no worse than random, such as that of :class:`Find`.

    Parameters
    ----------
    label : class or int, default=1
        The class to find; with several tags to a row, the position of a tag.
    recall : float, default=0.95
        The share of the pool's members that is to be found.
    confidence : float, default=0.95
        It stops too early in at most one minus this share of searches.

    Attributes
    ----------
    p_value_ : float
        At the last call, of the hypothesis that the recall is still too low.
    n_found_ : int
        The members found in the pool so far.

    References
    ----------
    Callaghan, M. and Müller-Hansen, F. (2020). Statistical stopping criteria for automated
    screening in systematic reviews. Systematic Reviews 9.
    """

    def __init__(self, label: Any = 1, recall: float = 0.95, confidence: float = 0.95) -> None:
        self.label = label
        self.recall = recall
        self.confidence = confidence

    def __call__(self, learner: Any) -> bool:
        """Take note of the learner's latest batch, and say whether to stop."""
        check_level(self.confidence)
        if not 0 < self.recall <= 1:
            raise ValueError(f"recall is a share above 0 and up to 1; got {self.recall!r}.")
        rows, y = learner.labelled_, learner.y_labelled_
        is_member = (is_label(y, self.label) if y.ndim == 1 else y[:, self.label] == 1)[rows >= 0]
        batches, size = self._batches(learner, rows := rows[rows >= 0]), n_rows(learner.pool_)
        self.n_found_ = int(is_member.sum())
        self.p_value_ = p_value(batches, is_member, size - len(rows), self.recall)
        return self.p_value_ < 1 - self.confidence

    def _batches(self, learner: Any, rows: Ints) -> Ints:
        """The batch in which each row was read; -1 for those that were labelled beforehand."""
        seen = getattr(self, "_seen", None)
        if seen is None or not np.isin(seen.index, rows).mean() > 0.9:  # another project
            asked = getattr(learner, "history_", pd.DataFrame(columns=["position", "round"]))
            seen = asked.groupby("position")["round"].last().reindex(rows, fill_value=-1)
        self._seen = seen.reindex(rows, fill_value=max(seen, default=-1) + 1)
        return self._seen.to_numpy(int)


def p_value(batches: Ints, is_member: Bools, n_unread: int, recall: float) -> float:
    """The chance of a stretch of latest batches with so few members, were recall too low."""
    found = int(is_member.sum())
    missing = int(np.floor(found / recall + 1e-9)) + 1 - found
    if missing > n_unread:
        return 0.0
    is_ordered = batches >= 0
    if not found or not is_ordered.any():
        return 1.0
    read = np.cumsum(np.bincount(batches[is_ordered])[::-1])
    hits = np.cumsum(np.bincount(batches[is_ordered], is_member[is_ordered])[::-1]).astype(int)
    # Of the stretches with equally many members, the longest says most.
    longest = np.diff(hits, append=hits[-1] + 1) > 0
    read, hits = read[longest], hits[longest]
    least = float(hypergeom.cdf(hits, n_unread + read, missing + hits, read).min())
    # The test is repeated. With j more members missing, a stretch is that bare with the chance
    # least ** (1 + j / missing), and the sum over j bounds all those chances to stop too early.
    return min(_CHOICE_OF_STRETCH * least / max(1 - least ** (1 / missing), 1e-12), 1.0)
