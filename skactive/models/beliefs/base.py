"""What strategies may ask of a fitted estimator."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import clone

from skactive.inputs import Floats, Rows, concat_rows, map_chunks, n_rows
from skactive.models.beliefs.committee import Committee, make_committee
from skactive.models.beliefs.embedding import Embedder, fit_embedder, reference_sample
from skactive.models.beliefs.unwrap import unwrap
from skactive.models.posterior import Posterior


class Belief:
    """A fitted estimator and the labelled rows behind it.

    This base class is also the belief before any model can be fitted: with ``estimator=None``
    it knows only where the labelled rows lie.
    """

    task: ClassVar[str | None] = None

    def __init__(self, estimator: Any, X: Rows, y: NDArray[Any], seed: int, family: str) -> None:
        self.estimator, self.X, self.y, self.seed, self.family = estimator, X, y, seed, family
        self.parts = unwrap(estimator)
        self.model = self.parts.model

    def features(self, X: Rows) -> Rows:
        """Rows as the model inside the estimator sees them."""
        return self.parts.features(X)

    def embedder(self, reference: Rows) -> Embedder:
        """A map from rows to coordinates for distances, scaled to the rows of ``reference``."""
        embed = fit_embedder(self.features(reference_sample(reference)))
        return lambda X: map_chunks(lambda rows: embed(self.features(rows)), X)

    def refit(self, X_more: Rows, y_more: NDArray[Any]) -> Self:
        """The belief of a fresh fit on the labelled rows and these."""
        X, y = concat_rows([self.X, X_more]), np.concatenate([self.y, y_more])
        return type(self)(clone(self.estimator).fit(X, y), X, y, self.seed, self.family)

    @cached_property
    def committee(self) -> Committee:
        """The model's own members, or refits of it on resampled rows."""
        y = self.parts.to_model_units(self.y)
        return make_committee(self.model, self.features(self.X), y, self.seed)


class ClassBelief(Belief):
    """Belief of a classifier."""

    task = "classification"

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, in the order of the columns of probabilities."""
        return np.asarray(self.model.classes_)

    def proba(self, X: Rows) -> Floats:
        """Class probabilities, of shape (rows, classes)."""
        features = self.features(X)
        if hasattr(self.model, "predict_proba"):
            return np.asarray(self.model.predict_proba(features))
        if hasattr(self.model, "decision_function"):
            margins = self.model.decision_function(features)
            if margins.ndim == 1:
                margins = np.column_stack([-margins, margins])
            return np.asarray(softmax(margins, axis=1))
        return np.asarray(self.committee.proba(features).mean(axis=0))

    def member_proba(self, X: Rows) -> Floats:
        """Each committee member's probabilities, of shape (members, rows, classes)."""
        return self.committee.proba(self.features(X))


class RegressionBelief(Belief):
    """Belief of a regressor. The committee's scatter stands in unless a subclass knows better."""

    task = "regression"
    _pending: tuple[Rows, ...] = ()
    _measured: Posterior

    def posterior(self, X: Rows) -> Posterior:
        """The joint belief about the noise-free response at ``X``, in the target's units."""
        posterior = self._in_target_units(self._model_posterior(self.features(X)))
        return posterior.given(self._measured) if self._pending else posterior

    def mean(self, X: Rows) -> Floats:
        """The predicted response."""
        return map_chunks(lambda rows: self.posterior(rows).mean, X, self.chunk_size)

    def std(self, X: Rows) -> Floats:
        """The standard deviation of the response, without the noise of a measurement."""
        return map_chunks(lambda rows: self.posterior(rows).std, X, self.chunk_size)

    def members(self, X: Rows) -> Floats:
        """Each committee member's prediction, of shape (members, rows[, outputs])."""
        predictions = self.committee.predict(self.features(X))
        return np.stack([self.parts.to_target_units(member) for member in predictions])

    def given(self, X_pending: Rows) -> Self:
        """The belief once ``X_pending`` has been measured and has come out as predicted."""
        plain, conditioned = copy(self), copy(self)
        plain._pending = ()
        conditioned._pending = (*self._pending, X_pending)
        conditioned._measured = plain.posterior(concat_rows(conditioned._pending))
        return conditioned

    @property
    def chunk_size(self) -> int:
        """How many rows' posterior stays small in memory."""
        return max(256, 2**22 // max(256, n_rows(self.X)))

    def _model_posterior(self, features: Rows) -> Posterior:
        loadings = self._scatter(features)
        variance = np.einsum("ij,ij->i", loadings, loadings)
        return Posterior(self.model.predict(features), variance, self._noise, loadings=loadings)

    def _scatter(self, features: Rows) -> Floats:
        members = self.committee.predict(features)
        centred = (members - members.mean(axis=0)) / np.sqrt(len(members))
        return np.asarray(np.moveaxis(centred, 1, 0).reshape(n_rows(features), -1))

    @cached_property
    def _noise(self) -> float:
        # Members differ on a labelled row mostly by whether they drew it, which reflects its noise.
        return float(np.mean(np.sum(self._scatter(self.features(self.X)) ** 2, axis=1)))

    def _in_target_units(self, posterior: Posterior) -> Posterior:
        if not self.parts.target_steps:
            return posterior
        # The slope of the inverse transform across one standard deviation; exact if it is affine.
        mean, convert = posterior.mean.T, self.parts.to_target_units
        step = np.maximum(posterior.std, 1e-8 * (1 + np.abs(mean).max()))
        rise = convert((mean + step).T) - convert((mean - step).T)
        slope = np.sqrt(np.mean(rise.reshape(len(step), -1) ** 2, axis=1)) / (2 * step)
        return replace(
            posterior,
            mean=convert(posterior.mean),
            variance=posterior.variance * slope**2,
            noise=posterior.noise * slope**2,
            scale=slope if posterior.scale is None else slope * posterior.scale,
        )
