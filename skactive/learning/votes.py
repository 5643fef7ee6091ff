"""Combine the labels of several annotators, by how reliable each proves to be."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy import sparse
from scipy.special import softmax

from skactive.inputs import Floats, Ints, as_frame, as_targets, check_memory, infer_labels
from skactive.inputs.targets import check_classes, read_classes

_MOST_ROUNDS, _TOLERANCE = 200, 1e-4
# In votes: how firmly an annotator's error rate keeps to the crowd's, and their confusion to it
_RATE_PRIOR, _CONFUSION_PRIOR = 6.0, 6.0
_SHARED_MISTAKES = 0.05  # the correlation between two annotators' mistakes


class Consensus(NamedTuple):
    """What several annotators' votes say together.

    Parameters
    ----------
    labels : Series of shape (n_rows,)
        The likeliest label of each row; missing where nobody voted.
    confidence : Series of shape (n_rows,)
        The probability of that label, or zero. It can serve as a sample weight, and the rows
        where it is lowest need another opinion.
    reliability : Series of shape (n_annotators,)
        The share of each annotator's votes that are right, judged by the others' votes.
    proba : DataFrame of shape (n_rows, n_classes)
        The probability of each class.
    """

    labels: pd.Series
    confidence: pd.Series
    reliability: pd.Series
    proba: pd.DataFrame


def consensus(votes: Any, *, classes: Any = None) -> Consensus:
    """Infer each row's class from several annotators' votes, and each annotator's reliability.

    Each annotator has a confusion matrix. With few votes it stays near a single rate of mistakes,
    and that rate near the crowd's.

    Parameters
    ----------
    votes : table or array of shape (n_rows, n_annotators)
        Classes, with None, NaN or a blank where an annotator gave none; -1 is a class.
    classes : list, optional
        The labels that can occur, as for :class:`ActiveLearner`.

    Returns
    -------
    Consensus
        With ``labels``, ``confidence``, ``reliability`` and ``proba``, indexed as ``votes`` is.

    References
    ----------
    Dawid, A. and Skene, A. (1979). Maximum likelihood estimation of observer error-rates using the
    EM algorithm. Applied Statistics 28.

    Examples
    --------
    >>> from skactive import consensus
    >>> votes = {"a": ["cat", "dog", "dog"], "b": ["cat", "dog", None], "c": ["dog", "dog", "dog"]}
    >>> consensus(votes).labels.tolist()
    ['cat', 'dog', 'dog']
    """
    is_table = is_into_dataframe(votes) or isinstance(votes, dict)
    table = as_frame(votes) if is_table else None
    cells = as_targets(votes if table is None else table.to_numpy(dtype=object))
    if cells.ndim != 2 or pd.isna(cells).all():
        raise ValueError(
            f"votes needs some labels, in rows by annotators; it has shape {cells.shape}."
        )
    rows, annotators = np.nonzero(~pd.isna(cells))
    given = cells[rows, annotators]
    given = infer_labels(given if classes is None else read_classes(given, classes))
    check_classes(given)
    if given.dtype.kind == "f" and (given % 1).any():
        raise ValueError(f"votes must be classes, but holds the number {given[given % 1 != 0][0]}.")
    # Gaps turn whole numbers into floats.
    names, codes = np.unique(
        given.astype(int) if given.dtype.kind == "f" else given, return_inverse=True
    )
    proba, reliability = _infer(rows, annotators, codes, (*cells.shape, len(names)))
    index, columns = (None, None) if table is None else table.axes
    has_vote = np.bincount(rows, minlength=len(cells)) > 0
    labels = names[proba.argmax(axis=1)]
    return Consensus(
        pd.Series(
            labels if has_vote.all() else np.where(has_vote, labels.astype(object), None),
            index,
            name="label",
        ),
        pd.Series(proba.max(axis=1) * has_vote, index, name="confidence"),
        pd.Series(reliability, columns, name="reliability"),
        pd.DataFrame(proba, index, names),
    )


def _infer(
    rows: Ints, annotators: Ints, codes: Ints, shape: tuple[int, ...]
) -> tuple[Floats, Floats]:
    """Collapsed variational Bayes: a vote is weighed by its annotator's record on other rows."""
    n, m, k = shape
    check_memory(8 * (2 * m * k * k + 6 * len(rows) * k), f"A consensus on {k:,} classes")
    each, is_vote = np.arange(len(rows)), codes[:, None] == np.arange(k)
    by_row = sparse.csr_array((np.ones(len(rows)), (rows, each)), (n, len(rows)))
    by_answer = sparse.csr_array(
        (np.ones(len(rows)), (annotators * k + codes, each)), (m * k, len(rows))
    )
    n_votes, turnout = np.bincount(annotators, minlength=m), np.bincount(rows, minlength=n)
    proba = (by_row @ is_vote + 0.1 / k) / (turnout[:, None] + 0.1)
    for _ in range(_MOST_ROUNDS):
        truth = proba[rows]
        counts = (by_answer @ truth).reshape(m, k, k)  # annotator, vote, truth
        hits = np.trace(counts, axis1=1, axis2=2)
        typical = (hits.sum() + 1) / (len(rows) + 2)
        rate = (hits[annotators] - truth[each, codes] + _RATE_PRIOR * typical) / (
            n_votes[annotators] - 1 + _RATE_PRIOR
        )
        # Mistakes fall as the whole crowd's do.
        mistakes = (counts.sum(axis=0) + 1) * (1 - np.eye(k))
        mistakes /= np.maximum(mistakes.sum(axis=0), 1)
        expected = np.where(is_vote, rate[:, None], (1 - rate[:, None]) * mistakes[codes])
        chances = counts[annotators, codes] - truth + _CONFUSION_PRIOR * expected
        chances /= counts.sum(axis=1)[annotators] - truth + _CONFUSION_PRIOR
        shares = proba[turnout > 0].sum(axis=0) + 1
        evidence, prior = by_row @ np.log(chances), np.log(shares)
        earlier, proba = proba, (proba + softmax(evidence + prior, axis=1)) / 2
        if np.abs(proba - earlier).max() < _TOLERANCE:
            break
    # Annotators share mistakes, so their votes count as fewer (Kish's design effect).
    proba = softmax(
        evidence / (1 + _SHARED_MISTAKES * np.maximum(turnout - 1, 0))[:, None] + prior, axis=1
    )
    return proba, np.where(
        n_votes, (hits + _RATE_PRIOR * typical) / (n_votes + _RATE_PRIOR), np.nan
    )
