"""What strategies may ask of a regressor."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from skactive.inputs import Floats, Rows, concat_rows, map_chunks, n_rows
from skactive.models.beliefs.base import Belief, Fantasies
from skactive.models.posterior import Posterior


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

    def disagreement(self, X: Rows) -> Floats:
        """The variance of the members' predictions, averaged over outputs."""
        variance = self.members(X).var(axis=0) / self._output_shares**2
        return variance.reshape(n_rows(X), -1).mean(axis=1)

    def given(self, X_pending: Rows) -> Self:
        """The belief once ``X_pending`` has been measured and has come out as predicted."""
        plain, conditioned = copy(self), copy(self)
        plain._pending = ()
        conditioned._pending = (*self._pending, X_pending)
        conditioned._measured = plain.posterior(concat_rows(conditioned._pending))
        return conditioned

    def predict(self, X: Rows) -> Floats:
        """The estimator's predictions, of shape (rows, outputs)."""
        return np.reshape(self.estimator.predict(X), (n_rows(X), -1))

    def outcomes(self, candidates: Rows, targets: Rows, n_jobs: int | None) -> Iterator[Fantasies]:
        """Refit with each candidate one predictive standard deviation above and below its mean."""
        posterior = self.posterior(candidates)
        spread = np.sqrt(posterior.variance + posterior.noise)
        steps = np.multiply.outer(np.outer(spread, [-1, 1]), self._output_shares)
        results = posterior.mean[:, None] + steps
        return self._refit(candidates, results, np.full((len(spread), 2), 0.5), targets, n_jobs)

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
        centred = (members - members.mean(axis=0)) / self._output_shares
        loadings = np.moveaxis(centred, 1, 0).reshape(n_rows(features), -1)
        return loadings / np.sqrt(loadings.shape[1])

    @cached_property
    def _output_shares(self) -> Floats:
        """Each output's spread over the typical spread, so that none rules by its units."""
        spread = self.parts.to_model_units(self.y.astype(float)).std(axis=0)
        spread = np.where(spread > 0, spread, 1.0)
        return spread / np.sqrt(np.mean(spread**2))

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
