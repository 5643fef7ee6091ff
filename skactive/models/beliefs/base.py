"""What strategies may ask of any fitted estimator."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from skactive.inputs import Array, Floats, Records, Rows, parallel_map
from skactive.inputs.rows import CHUNK_ROWS, concat_rows, map_chunks, n_rows, take_rows
from skactive.models.beliefs.committee import Committee, bootstrap_committee, own_committee
from skactive.models.beliefs.embedding import Embedder, fit_embedder, reference_sample
from skactive.models.beliefs.families import BOOSTING, FORESTS, GLMS, SVMS
from skactive.models.beliefs.fitting import fit_estimator
from skactive.models.beliefs.unwrap import unwrap

REFIT_CANDIDATES = 30


class Fantasies(NamedTuple):
    """What the model would predict after learning each possible label of some candidates."""

    #: Of shape (candidates, labels).
    chances: Floats
    #: Of shape (candidates, labels, classes or outputs, targets).
    predictions: Floats


class Belief:
    """A fitted estimator and the records behind it, as strategies see them.

    This base class is also the belief before any model can be fitted, which knows only where the
    labelled rows lie. Learners and designers make beliefs; strategies only read them.

    Parameters
    ----------
    estimator : estimator or None
        The user's whole estimator, fitted.
    records : Records
        The rows, targets, weights and other arguments that it was fitted on.
    seed : int
        For anything that is fitted beside it.

    Attributes
    ----------
    X : rows
        The labelled rows.
    y : ndarray of shape (n_labelled,) or (n_labelled, n_outputs)
        Their targets.
    weight : ndarray of shape (n_labelled,) or None
        Their weights.
    """

    task: ClassVar[str | None] = None

    def __init__(self, estimator: Any, records: Records, seed: int) -> None:
        self.estimator, self.records, self.seed = estimator, records, seed
        self.X, self.y, self.weight = records.X, records.y, records.weight
        self._parts = unwrap(estimator)
        self._model = self._parts.model

    @property
    def chunk_size(self) -> int:
        """How many rows' predictions stay small in memory."""
        return CHUNK_ROWS

    @property
    def lookahead_size(self) -> int:
        """For how many candidates ``outcomes`` is affordable."""
        return REFIT_CANDIDATES

    @property
    def is_linear(self) -> bool:
        """Whether the model's scores are linear in its weights."""
        return hasattr(self._model, "coef_") and not isinstance(self._model, SVMS + GLMS)

    @property
    def is_smooth(self) -> bool:
        """Whether the predictions have slopes for a search to follow."""
        return self.is_linear or isinstance(self._model, SVMS)

    @property
    def is_boosted(self) -> bool:
        """Whether the model is a boosted ensemble, which is overconfident on few labels."""
        return isinstance(self._model, BOOSTING)

    @property
    def forest(self) -> Any:
        """The model if it is a forest, whose leaves tell which rows are alike; otherwise None."""
        return self._model if isinstance(self._model, FORESTS) else None

    @cached_property
    def committee(self) -> Committee:
        """The model's own members, or its refits on bootstrap samples."""
        if (own := own_committee(self._model)) is not None:
            return own
        if self._parts.is_frozen:  # every refit would be the model itself
            classes = np.asarray(getattr(self._model, "classes_", []))
            return Committee([self._model], np.ones(1), classes)
        return bootstrap_committee(self._model, self._training, self.seed)

    def features(self, X: Rows) -> Rows:
        """Pass rows through the steps before the model.

        Parameters
        ----------
        X : rows
            As the estimator takes them.

        Returns
        -------
        rows
            As the model inside it sees them.
        """
        return self._parts.features(X)

    def embedder(self, reference: Rows) -> Embedder:
        """Learn coordinates in which distances between rows mean something.

        Parameters
        ----------
        reference : rows
            They set the scales.

        Returns
        -------
        callable
            From rows to an array of shape (n_rows, n_coordinates).
        """
        sample = reference_sample(reference)
        if n_rows(sample) < n_rows(self.X):  # a handful of candidates shows no scale
            sample = concat_rows([sample, reference_sample(self.X)])
        embed = fit_embedder(self.features(sample))
        return lambda X: map_chunks(lambda rows: embed(self.features(rows)), X)

    def predict(self, X: Rows) -> Floats:
        """Predict class probabilities or responses.

        Parameters
        ----------
        X : rows
            As the estimator takes them.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_outputs)
            The predictions.
        """
        raise NotImplementedError

    def outcomes(self, candidates: Rows, targets: Rows, n_jobs: int | None) -> Iterator[Fantasies]:
        """Look one label ahead, as refitting the user's whole estimator would.

        Parameters
        ----------
        candidates : rows
            Each is labelled in turn, with a weight of one.
        targets : rows
            Where to predict.
        n_jobs : int or None
            Workers for the refits.

        Returns
        -------
        iterator of (chances, predictions)
            For a few candidates at a time: arrays of shape (n_candidates, n_labels) and
            (n_candidates, n_labels, n_classes or n_outputs, n_targets).
        """
        labels, chances = self._possible_labels(candidates)
        kind, estimator, records, seed = type(self), self.estimator, self.records, self.seed

        def refit(position: int) -> Fantasies:
            row, predictions = take_rows(candidates, [position]), []
            for label in labels[position]:
                taught = records.extended(row, np.array([label]))
                after = kind(fit_estimator(estimator, taught), taught, seed)
                predictions.append(after.predict(targets).T)
            return Fantasies(chances[[position]], np.array([predictions]))

        return parallel_map(refit, range(n_rows(candidates)), n_jobs=n_jobs)

    def _possible_labels(self, candidates: Rows) -> tuple[Array, Floats]:
        """A few labels for each candidate, and their chances."""
        raise NotImplementedError

    @cached_property
    def _training(self) -> Records:
        return self._parts.training(self.records)
