"""Self-training: a classifier learns from its own confident predictions (Yarowsky, 1995)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.semi_supervised import SelfTrainingClassifier

from skactive.inputs import Floats, Ints, Records, Rows, map_chunks, n_rows, take_rows
from skactive.models.beliefs import fit_estimator, make_belief, unwrap

_MOST_ROUNDS = 5


def self_trained(model: Any, known: Records, unlabelled: Rows, threshold: float) -> Any:
    """Refit on the labels and on the rows whose likeliest class reaches ``threshold``."""
    if not is_classifier(model) or isinstance(threshold, bool) or not 0 < threshold <= 1:
        raise ValueError(
            "self_training needs a classifier and a probability above 0 and up to 1; "
            f"got {type(model).__name__} and {threshold!r}."
        )
    if not n_rows(unlabelled) or unwrap(model).is_frozen:
        return model
    records = known.extended(unlabelled, known.y[:1].repeat(n_rows(unlabelled)))
    codes = np.r_[model.classes_.searchsorted(known.y), np.full(n_rows(unlabelled), -1)]
    # The adapter is cloned in every round, which a closure keeps the rows out of.
    adapter = _ByPosition(lambda: (model, records))
    trainer = SelfTrainingClassifier(adapter, np.nextafter(threshold, 0), max_iter=_MOST_ROUNDS)
    return trainer.fit(np.arange(len(records))[:, None], codes).estimator_.belief_.estimator


class _ByPosition(ClassifierMixin, BaseEstimator):
    """Takes positions and class codes, since ``SelfTrainingClassifier`` needs a numeric matrix."""

    def __init__(self, source: Callable[[], tuple[Any, Records]]) -> None:
        self.source = source

    def fit(self, X: Ints, y: Ints) -> Self:
        model, records = self.source()
        taught = replace(records.take(X[:, 0]), y=model.classes_[y])
        self.belief_ = make_belief(fit_estimator(model, taught), taught, 0)
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X: Ints) -> Floats:
        rows = take_rows(self.source()[1].X, X[:, 0])
        return map_chunks(self.belief_.predict, rows, self.belief_.chunk_size)

    def predict(self, X: Ints) -> Ints:
        return self.predict_proba(X).argmax(axis=1)
