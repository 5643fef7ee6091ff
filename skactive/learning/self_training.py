"""Self-training: a classifier learns from its own confident predictions."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from skactive.base.labels import Labels
from skactive.inputs import Floats, Rows, concat_rows, map_chunks, take_rows
from skactive.models.beliefs import make_belief

_MOST_ROUNDS = 5


def fit_with_confident_rows(model: Any, labels: Labels, threshold: float, seed: int) -> Any:
    """Refit on the labels and on open rows whose likeliest class reaches ``threshold``."""
    if not is_classifier(model) or isinstance(threshold, bool) or not 0 < threshold <= 1:
        raise ValueError(
            "self_training needs a classifier and a probability above 0 and up to 1; "
            f"got {type(model).__name__} and {threshold!r}."
        )
    if labels.per_row:
        raise ValueError(f"self_training has no {sorted(labels.per_row)} for the rows it guesses.")
    X, y, left = labels.X, labels.y, np.flatnonzero(labels.is_open)
    for _ in range(_MOST_ROUNDS):
        if not len(left):
            break
        belief, rows = make_belief(model, X, y, seed), take_rows(labels.pool, left)

        def best_class(part: Rows, belief: Any = belief) -> Floats:
            proba = belief.proba(part)
            return np.column_stack([proba.max(axis=1), proba.argmax(axis=1)])

        confidence, codes = map_chunks(best_class, rows, belief.chunk_size).T
        if not (sure := np.flatnonzero(confidence >= threshold)).size:
            break
        X = concat_rows([X, take_rows(rows, sure)])
        y = np.concatenate([y, model.classes_[codes[sure].astype(int)]])
        model, left = clone(model).fit(X, y, **labels.params), np.delete(left, sure)
    return model
