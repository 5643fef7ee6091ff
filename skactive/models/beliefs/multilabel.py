"""The belief of a classifier that gives each row any number of tags.

Its classes are the pairs of a tag and its state, off or on, and a row's probabilities are those of
a tag drawn at random. An entropy or an information is then the mean over the tags, so strategies
for classes work as they are.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from skactive.inputs import Array, Floats, Records, Rows
from skactive.inputs.checks import check_positions
from skactive.models.beliefs.classification import ClassBelief
from skactive.models.beliefs.committee import BOOTSTRAP_MEMBERS, Committee, own_committee
from skactive.models.beliefs.fitting import fit_estimator


class MultiLabelBelief(ClassBelief):
    """Belief of a classifier that was fitted on an indicator matrix."""

    @property
    def classes(self) -> Array:
        return np.arange(2 * self.y.shape[1])

    @property
    def is_linear(self) -> bool:
        return False

    def by_question(self, proba: Floats) -> Floats:
        return proba.reshape(*proba.shape[:-1], -1, 2) * self.y.shape[1]

    def column_of(self, label: Any) -> int | None:
        return 2 * int(check_positions(label, "The tag to find", self.y.shape[1])[0]) + 1

    def proba(self, X: Rows) -> Floats:
        return self._of(self._model, self.features(X))

    def each_proba(self, X: Rows) -> Iterator[Floats]:
        views = self.committee.views(self.features(X))
        if self.forest is None:
            return (self._of(member, seen) for member, seen in views)
        return (self._of(tree, seen, self.forest.classes_) for tree, seen in views)

    @cached_property
    def committee(self) -> Committee:
        if self.forest is not None and (own := own_committee(self._model)) is not None:
            return own
        training, rng = self._training, np.random.default_rng(self.seed)
        draws = rng.integers(len(training), size=(BOOTSTRAP_MEMBERS, len(training)))
        fits = (fit_estimator(self._model, training.take(rows)) for rows in draws)
        members = [self._model] if self._parts.is_frozen else list(fits)
        return Committee(members, np.full(len(members), 1 / len(members)), self.classes)

    def _possible_labels(self, candidates: Rows) -> tuple[Array, Floats]:
        """The likeliest tags, with the most doubtful one either way."""
        pairs = self.by_question(self.proba(candidates))
        each, doubtful = np.arange(len(pairs)), pairs.min(axis=2).argmax(axis=1)
        labels = np.repeat(pairs.argmax(axis=2)[:, None], 2, axis=1)
        labels[each, :, doubtful] = [0, 1]
        return labels, pairs[each, doubtful]

    @cached_property
    def _training(self) -> Records:
        return self._parts.training(self.records)

    def _of(self, model: Any, features: Rows, states: Any = None) -> Floats:
        return as_pairs(_tag_chances(model, features, states))


def as_pairs(on: Floats) -> Floats:
    """Turn the chances of tags into the probabilities of a random tag and its state."""
    return np.stack([1 - on, on], axis=2).reshape(len(on), -1) / on.shape[1]


def _tag_chances(model: Any, X: Rows, states: Any) -> Floats:
    """The chance of each tag, of shape (rows, tags), however the model reports it."""
    if not hasattr(model, "predict_proba"):
        has_margins = hasattr(model, "decision_function")
        return expit(2 * model.decision_function(X)) if has_margins else model.predict(X) * 1.0
    if not isinstance(proba := model.predict_proba(X), list):
        return np.asarray(proba)
    # A tag that has been seen in one state only has one column.
    pairs = zip(proba, model.classes_ if states is None else states, strict=True)
    return np.column_stack([chances[:, -1] * seen[-1] for chances, seen in pairs])
