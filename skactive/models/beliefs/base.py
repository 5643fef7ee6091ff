"""What strategies may ask of any fitted estimator."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import clone

from skactive.inputs import (
    Array,
    Floats,
    Rows,
    concat_rows,
    map_chunks,
    n_rows,
    parallel_map,
    take_rows,
)
from skactive.inputs.rows import CHUNK_ROWS
from skactive.models.beliefs.committee import Committee, make_committee
from skactive.models.beliefs.embedding import Embedder, fit_embedder, reference_sample
from skactive.models.beliefs.unwrap import unwrap

REFIT_CANDIDATES = 30


class Fantasies(NamedTuple):
    """What the model would predict after learning each possible label of some candidates."""

    #: Of shape (candidates, labels).
    chances: Floats
    #: Of shape (candidates, labels, classes or outputs, targets).
    predictions: Floats


class Belief:
    """A fitted estimator and the labelled rows behind it.

    This base class is also the belief before any model can be fitted: with ``estimator=None``
    it knows only where the labelled rows lie.
    """

    task: ClassVar[str | None] = None

    def __init__(self, estimator: Any, X: Rows, y: Array, seed: int, family: str) -> None:
        self.estimator, self.X, self.y, self.seed, self.family = estimator, X, y, seed, family
        self.parts = unwrap(estimator)
        self.model = self.parts.model

    @property
    def chunk_size(self) -> int:
        """How many rows' predictions stay small in memory."""
        return CHUNK_ROWS

    @property
    def lookahead_size(self) -> int:
        """For how many candidates ``outcomes`` is affordable."""
        return REFIT_CANDIDATES

    def features(self, X: Rows) -> Rows:
        """Rows as the model inside the estimator sees them."""
        return self.parts.features(X)

    def embedder(self, reference: Rows) -> Embedder:
        """A map from rows to coordinates for distances, scaled to the rows of ``reference``."""
        sample = reference_sample(reference)
        if n_rows(sample) < n_rows(self.X):  # a handful of candidates shows no scale
            sample = concat_rows([sample, reference_sample(self.X)])
        embed = fit_embedder(self.features(sample))
        return lambda X: map_chunks(lambda rows: embed(self.features(rows)), X)

    def predict(self, X: Rows) -> Floats:
        """Class probabilities or responses, of shape (rows, classes or outputs)."""
        raise NotImplementedError

    def outcomes(self, candidates: Rows, targets: Rows, n_jobs: int | None) -> Iterator[Fantasies]:
        """Look one label ahead, for a few of the candidates at a time."""
        raise NotImplementedError

    @cached_property
    def committee(self) -> Committee:
        """The model's own members, or refits of it on resampled rows."""
        y = self.parts.to_model_units(self.y)
        return make_committee(self.model, self.features(self.X), y, self.seed)

    def _refit(
        self, rows: Rows, labels: Array, chances: Floats, targets: Rows, n_jobs: int | None
    ) -> Iterator[Fantasies]:
        """Look ahead by refitting the model, with the steps before it held fixed."""
        known, more, where = (self.features(X) for X in (self.X, rows, targets))
        kind, model, parts, y, seed = type(self), self.model, self.parts, self.y, self.seed
        family = self.family

        def refit(position: int) -> Fantasies:
            X, predictions = concat_rows([known, take_rows(more, [position])]), []
            for label in labels[position]:
                taught = parts.to_model_units(np.concatenate([y, [label]]))
                after = kind(clone(model).fit(X, taught), X, taught, seed, family)
                predictions.append(parts.to_target_units(after.predict(where)).T)
            return Fantasies(chances[[position]], np.array([predictions]))

        return parallel_map(refit, range(n_rows(rows)), n_jobs=n_jobs)
