"""The Gaussian process given its data, on the model's own scales: unit rows and warped results."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas

from skactive.inputs import Bools, Floats, check_memory
from skactive.models.gp.evidence import Evidence, inverse_root
from skactive.models.gp.kernel import Kernel
from skactive.models.gp.prior import BEND, NOISE, WILD_NOISE, Prior
from skactive.models.gp.warping import Outcomes, Warp
from skactive.models.posterior import Posterior

_MOST_SLIPS = 3
_SUSPECT_RESIDUALS = (3.0, 6.0)  # among few results and among many, where chance gives more
# Nats of evidence that it takes to discount a result, and to discount the best one
_PROOF_OF_SLIP = 8.0
_PROOF_AT_EMPHASIS = 20.0


@dataclass(frozen=True)
class LatentProcess:
    """A Gaussian process conditioned on n results.

    Parameters
    ----------
    vector : ndarray
        The hyperparameters, laid out as in :mod:`skactive.models.gp.prior`.
    kernel : Kernel
    warp : Warp
        The map from results to ``targets``.
    unit : ndarray of shape (n, d)
    targets : ndarray of shape (n,)
    inputs : ndarray
        ``unit`` as the kernel takes it.
    whitener : ndarray of shape (n, n)
        The inverse of the Cholesky factor of the targets' covariance.
    """

    vector: Floats
    kernel: Kernel
    warp: Warp
    unit: Floats
    targets: Floats
    inputs: Floats
    whitener: Floats

    @classmethod
    def fit(cls, prior: Prior, unit: Floats, outcomes: Outcomes, last: Self | None = None) -> Self:
        """Condition at the most probable hyperparameters, starting from those of ``last``."""
        check_memory(6 * 8 * len(unit) ** 2, f"A Gaussian process on {len(unit):,} rows")
        wild = outcomes.wild
        if outcomes.constant:  # nothing to learn from, and the likelihood has no maximum
            return cls.at(prior.cautious(prior.mean, len(unit)), prior, unit, outcomes, wild)
        start = prior.mean if last is None or len(last.vector) != len(prior.mean) else last.vector
        loss, vector = Evidence(prior, unit, outcomes, wild).minimise(start)
        fitted = cls.at(prior.cautious(vector, len(unit)), prior, unit, outcomes, wild)
        # A slip within the range of the other results shows only against its neighbours.
        for _ in range(_MOST_SLIPS if outcomes.robust else 0):
            surprise = np.abs(fitted.left_out_residuals()) * ~wild
            if surprise.max() < np.clip(np.sqrt(len(unit)) / 2, *_SUSPECT_RESIDUALS):
                break
            wild = wild | (surprise == surprise.max())
            rival_loss, vector = Evidence(prior, unit, outcomes, wild).minimise(prior.mean)
            is_extreme = outcomes.is_emphasised(int(surprise.argmax()))
            if loss - rival_loss < (_PROOF_AT_EMPHASIS if is_extreme else _PROOF_OF_SLIP):
                break
            loss, fitted = rival_loss, cls.at(vector, prior, unit, outcomes, wild)
        return fitted

    @classmethod
    def at(
        cls, vector: Floats, prior: Prior, unit: Floats, outcomes: Outcomes, wild: Bools
    ) -> Self:
        """Condition at the given hyperparameters; the ``wild`` results get extra noise."""
        kernel, warp = prior.kernel(vector), outcomes.warp(vector[BEND])
        inputs = kernel.embed(unit)
        noise = np.exp(vector[NOISE]) + np.exp(vector[WILD_NOISE]) * wild
        whitener = inverse_root(kernel(inputs, inputs), noise)
        return cls(vector, kernel, warp, unit, warp.forward(outcomes.tamed), inputs, whitener)

    def left_out_residuals(self) -> Floats:
        """How many standard deviations each result is from what the others predict for it."""
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return np.asarray(self.whitener @ self.targets @ self.whitener / np.sqrt(precision))

    @property
    def noise(self) -> float:
        """The variance of one measurement."""
        return float(np.exp(self.vector[NOISE]))

    def posterior(self, unit: Floats) -> Posterior:
        """The joint belief about the noise-free, warped response."""
        inputs = self.kernel.embed(unit)
        cross = self.kernel(inputs, self.inputs)
        explained = blas.dtrmm(1.0, self.whitener, cross.T, lower=True, overwrite_b=True).T
        variance = self.kernel.diagonal(inputs) - np.einsum("ij,ij->i", explained, explained)
        return Posterior(
            mean=explained @ (self.whitener @ self.targets),
            variance=np.maximum(variance, 0.0),
            noise=self.noise,
            explained=explained,
            kernel=self.kernel,
            inputs=inputs,
        )
