"""What strategies may ask of a classifier."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.utils.extmath import row_norms

from skactive.inputs import Array, Floats, Ints, Records, Rows, map_chunks
from skactive.inputs.rows import CHUNK_ROWS
from skactive.inputs.targets import is_label
from skactive.models.beliefs.base import Belief
from skactive.models.beliefs.committee import has_proba
from skactive.models.beliefs.families import SVMS
from skactive.models.beliefs.linear import input_lengths

_REFIT_LABELS = 3


class ClassBelief(Belief):
    """Belief of a classifier.

    Parameters
    ----------
    estimator : estimator or None
        The fitted model.
    records : Records
        The rows that it learned from, with their labels and weights.
    seed : int
        Seeds any bootstrap.
    """

    task = "classification"

    @property
    def classes(self) -> Array:
        """The labels, in the order of the columns of probabilities."""
        return np.asarray(self.estimator.classes_)

    @property
    def chunk_size(self) -> int:
        return min(CHUNK_ROWS, 1 + 2**21 // len(self.classes))

    def proba(self, X: Rows) -> Floats:
        """Class probabilities.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of the classes.
        """
        features = self.features(X)
        if has_proba(self._model):
            return np.asarray(self._model.predict_proba(features))
        if hasattr(self._model, "decision_function"):
            return softmax(self._class_margins(features), axis=1)
        return self.committee.proba(features, hard=True)

    def by_question(self, proba: Floats) -> Floats:
        """Split probabilities by the questions that a label answers: one, or one for each tag.

        Parameters
        ----------
        proba : ndarray of shape (..., n_classes)
            As ``proba`` or ``each_proba`` gives them.

        Returns
        -------
        ndarray of shape (..., n_questions, n_answers)
            Each question's probabilities sum to one.
        """
        return proba[..., None, :]

    def column_of(self, label: Any) -> int | None:
        """Find a class among the columns of ``proba``.

        Parameters
        ----------
        label : class or int
            In any letter case; with several tags to a row, the position of a tag.

        Returns
        -------
        int or None
            None if no row has that label yet.
        """
        return next(iter(np.flatnonzero(is_label(self.classes, label)).tolist()), None)

    def predict(self, X: Rows) -> Floats:
        return self.proba(X)

    def each_proba(self, X: Rows) -> Iterator[Floats]:
        """Each committee member's probabilities in turn.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        iterator of ndarray of shape (n_rows, n_classes)
            In the order of ``committee.weights``.
        """
        return self.committee.each_proba(self.features(X))

    def gradient_length(self, X: Rows) -> Floats:
        """Expected length of the log loss's gradient in the weights, at each row.

        A model without weights is read as a linear layer on standardised features.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            Averaged over the predicted classes.
        """
        embed = None if self.is_linear else self.embedder(self.X if len(self.y) else X)

        def length(rows: Rows) -> Floats:
            proba = self.proba(rows)
            errors = np.sqrt(np.abs(row_norms(proba, squared=True)[:, None] - 2 * proba + 1))
            if proba.shape[1] == 2:  # two classes share one vector of weights
                errors /= np.sqrt(2)
            inputs = self.features(rows) if embed is None else embed(rows)
            return np.sum(proba * errors, axis=1) * input_lengths(self._model, inputs)

        return map_chunks(length, X, self.chunk_size)

    def _possible_labels(self, candidates: Rows) -> tuple[Array, Floats]:
        codes, chances = likeliest(self.proba(candidates), _REFIT_LABELS)
        return self.classes[codes], chances

    @cached_property
    def _training(self) -> Records:
        # The model may know the classes by their positions.
        y = np.asarray(self._model.classes_)[self.classes.searchsorted(self.y)]
        return self._parts.training(replace(self.records, y=y))

    def _class_margins(self, features: Rows) -> Floats:
        n_classes = len(self.classes)
        if n_classes == 2:
            return np.outer(self._model.decision_function(features), [-1.0, 1.0])
        if not isinstance(self._model, SVMS):
            return np.asarray(self._model.decision_function(features))
        # An SVC's one-vs-rest scores are counts of votes. A class's worst duel is a distance.
        duelling = copy(self._model).set_params(decision_function_shape="ovo")
        first, second = np.triu_indices(n_classes, 1)

        def worst_duels(rows: Rows) -> Floats:
            duels = duelling.decision_function(rows).T
            table = np.full((n_classes, n_classes, duels.shape[1]), np.inf)
            table[first, second], table[second, first] = duels, -duels
            return np.asarray(table.min(axis=1).T)

        return map_chunks(worst_duels, features, 1 + 2**22 // n_classes**2)


def likeliest(proba: Floats, most: int) -> tuple[Ints, Floats]:
    """The columns of each row's ``most`` likeliest classes, and their chances among themselves."""
    codes = np.argsort(-proba, axis=1, kind="stable")[:, :most]
    chances = np.take_along_axis(proba, codes, axis=1)
    return codes, chances / chances.sum(axis=1, keepdims=True)
