"""What strategies may ask of a regressor."""

from copy import copy
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from skactive.inputs import Array, Floats, Rows, concat_rows, map_chunks, n_rows
from skactive.models.beliefs.base import Belief
from skactive.models.posterior import Posterior, from_loadings, pool_outputs, rescaled


class RegressionBelief(Belief):
    """Belief of a regressor. The committee's scatter stands in unless a subclass knows better.

    Parameters
    ----------
    estimator : estimator or None
        The fitted model.
    records : Records
        The rows that it learned from, with their labels and weights.
    seed : int
        Seeds any bootstrap.
    """

    task = "regression"
    #: Whether the posterior is the model's own, so that a measurement's effect has a closed form.
    is_gaussian: ClassVar[bool] = False
    _pending: tuple[Rows, ...] = ()
    _measured: list[Posterior]

    @property
    def chunk_size(self) -> int:
        """How many rows' posterior stays small in memory."""
        return max(256, 2**22 // max(256, n_rows(self.X)))

    @property
    def is_smooth(self) -> bool:
        """Whether the predictions have slopes for a search to follow."""
        return self.is_gaussian or super().is_smooth

    @property
    def outputs(self) -> list["RegressionBelief"]:
        """The belief of each model behind this one; a designer has a model for each result."""
        return [self]

    def posteriors(self, X: Rows) -> list[Posterior]:
        """For each output, the joint belief about the noise-free response at ``X``.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        list of Posterior
            One for each output.
        """
        outputs = self._unconditioned(X)
        return list(map(Posterior.given, outputs, self._measured)) if self._pending else outputs

    def posterior(self, X: Rows) -> Posterior:
        """The joint belief for all outputs at once, with their covariances averaged.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        Posterior
            Means, variances and a lazy covariance of the rows.
        """
        posterior = self._pooled(self._unconditioned(X))
        return posterior.given(self._pooled(self._measured)) if self._pending else posterior

    def mean(self, X: Rows) -> Floats:
        """The predicted response.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The means.
        """
        return map_chunks(lambda rows: self.posterior(rows).mean, X, self.chunk_size)

    def std(self, X: Rows) -> Floats:
        """The standard deviation of the response, without the noise of a measurement.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            Pooled over the outputs.
        """
        return map_chunks(lambda rows: self.posterior(rows).std, X, self.chunk_size)

    def members(self, X: Rows) -> Floats:
        """Each committee member's prediction.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_members, n_rows) or (n_members, n_rows, n_outputs)
            In the units of the results.
        """
        predictions = self.committee.predict(self.features(X))
        return np.stack([self._parts.to_target_units(member) for member in predictions])

    def disagreement(self, X: Rows) -> Floats:
        """The variance of the members' predictions, averaged over outputs.

        Parameters
        ----------
        X : rows of length n_rows
            In the form that the estimator takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            Outputs count alike, whatever their units.
        """
        variance = np.sum(self._scatter(self.members(X)) ** 2, axis=2)
        return np.mean(variance.T / self._spreads**2, axis=1)

    def given(self, X_pending: Rows | None) -> Self:
        """The belief once ``X_pending`` has been measured and has come out as predicted.

        Parameters
        ----------
        X_pending : rows or None
            Rows whose results are awaited.

        Returns
        -------
        RegressionBelief
            With the same means and less variance.
        """
        conditioned = copy(self)
        if X_pending is not None:
            conditioned._pending = (*self._pending, X_pending)
            conditioned._measured = self._unconditioned(concat_rows(conditioned._pending))
        return conditioned

    def warp(self, values: Floats) -> Floats:
        """Turn values in the units of the results into those on the scale of ``mean``.

        Parameters
        ----------
        values : ndarray
            Of any shape.

        Returns
        -------
        ndarray
            Of the same shape.
        """
        return values

    def unwarp(self, values: Floats, std: Floats | float = 0.0) -> Floats:
        """Turn values on the scale of ``mean`` into the units of the results.

        Parameters
        ----------
        values : ndarray
            Of any shape.
        std : ndarray or float, default=0.0
            Their uncertainty, by which a prediction beyond the results seen is shrunk.

        Returns
        -------
        ndarray
            Of the same shape.
        """
        return values

    def predict(self, X: Rows) -> Floats:
        predictions = np.asarray(self._model.predict(self.features(X)))
        return self._parts.to_target_units(predictions).reshape(n_rows(X), -1)

    def _possible_labels(self, candidates: Rows) -> tuple[Array, Floats]:
        # Two-point Gauss-Hermite quadrature: one standard deviation either side of the mean.
        results = [
            each.mean[:, None] + np.outer(np.sqrt(each.variance + each.noise), [-1, 1])
            for each in self.posteriors(candidates)
        ]
        labels = np.stack(results, axis=2) if len(results) > 1 else results[0]
        return labels, np.full((len(labels), 2), 0.5)

    def _model_posteriors(self, features: Rows) -> list[Posterior]:
        means = np.reshape(np.asarray(self._model.predict(features)), (n_rows(features), -1)).T
        loadings = self._scatter(self.committee.predict(features))
        return list(map(from_loadings, means, loadings, self._noises))

    def _scatter(self, members: Floats) -> Floats:
        """Weighted offsets from the members' mean, of shape (outputs, rows, members)."""
        members, weights = np.atleast_3d(members).T, self.committee.weights
        return (members - (members @ weights)[..., None]) * np.sqrt(weights)

    @cached_property
    def _noises(self) -> Floats:
        """The noise variance of each output."""
        if self._parts.is_frozen:
            return np.zeros(np.size(self.y[:1]) or 1)
        # Members differ on a labelled row mostly by whether they drew it, which reflects its noise.
        scatter = self._scatter(self.committee.predict(self._training.X))
        return np.average(np.sum(scatter**2, axis=2), axis=1, weights=self._training.weight)

    @cached_property
    def _spreads(self) -> Floats:
        """Each output's spread over the typical spread, so that none rules by its units."""
        spread = self.y.astype(float).std(axis=0) if len(self.y) else np.ones(1)
        spread = np.where(spread > 0, spread, 1.0)
        return spread / np.sqrt(np.mean(spread**2))

    def _pooled(self, outputs: list[Posterior]) -> Posterior:
        return outputs[0] if len(outputs) == 1 else pool_outputs(outputs, self._spreads)

    def _unconditioned(self, X: Rows) -> list[Posterior]:
        outputs, convert = self._model_posteriors(self.features(X)), self._parts.to_target_units
        if not self._parts.target_steps:
            return outputs
        # The slope of the inverse transform across one standard deviation; exact if it is affine.
        mean = np.column_stack([output.mean for output in outputs])
        step = np.column_stack([output.std for output in outputs])
        step = np.maximum(step, 1e-8 * (1 + np.abs(mean).max(axis=0)))
        slope = np.abs(convert(mean + step) - convert(mean - step)) / (2 * step)
        return list(map(rescaled, outputs, convert(mean).T, slope.T))
