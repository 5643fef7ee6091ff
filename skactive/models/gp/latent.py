"""The Gaussian process given its data, on the model's own scales: unit rows and warped results."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas

from skactive.inputs import Bools, Floats, check_memory
from skactive.linalg import inverse_root
from skactive.models.gp.evidence import Evidence
from skactive.models.gp.kernel import Kernel
from skactive.models.gp.outliers import may_discount
from skactive.models.gp.prior import ENTRY, Hyperprior
from skactive.models.gp.warping import ScaledResults, Warp
from skactive.models.posterior import Posterior

_SETTLED = 64  # results, from which a resumed fit keeps the earlier choice on shears
_MOST_OUTLIERS = 3
_SUSPECT_RESIDUALS = (3.0, 6.0)  # among few results and among many, where chance gives more
_OUTLIER_EVIDENCE = 8.0  # the log Bayes factor needed to discount a result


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
    outliers : ndarray of bool of shape (n,)
        The results that are discounted.
    """

    vector: Floats
    kernel: Kernel
    warp: Warp
    unit: Floats
    targets: Floats
    inputs: Floats
    whitener: Floats
    outliers: Bools

    @classmethod
    def fit(
        cls, prior: Hyperprior, unit: Floats, scaled: ScaledResults, last: Self | None = None
    ) -> Self:
        """Condition at the most probable hyperparameters, starting from those of ``last``."""
        check_memory(6 * 8 * len(unit) ** 2, f"A Gaussian process on {len(unit):,} rows")
        outliers = scaled.outliers
        if scaled.constant:  # nothing to learn from, and the likelihood has no maximum
            return cls.at(prior.regularised(prior.mean, len(unit)), prior, unit, scaled, outliers)
        start = prior.mean if last is None or len(last.vector) != len(prior.mean) else last.vector
        is_settled = last is not None and start is last.vector and len(last.unit) >= _SETTLED
        prior = prior.sheared() if is_settled and start[prior.shears].any() else prior
        loss, vector = Evidence(prior, unit, scaled, outliers).minimise(start)
        if len(prior.basis.pairs[0]) and not is_settled:
            # Bayesian model selection: shears are many, and would otherwise fit chance patterns.
            rival = Evidence(prior.sheared(), unit, scaled, outliers)
            rival_loss, sheared = rival.minimise(start if start[prior.shears].any() else vector)
            if rival_loss + rival.occam_cost(sheared, prior.shears) < loss:
                prior, loss, vector = rival.prior, rival_loss, sheared
        fitted = cls.at(prior.regularised(vector, len(unit)), prior, unit, scaled, outliers)
        # Leave-one-out residuals find outliers that lie within the range of the other results.
        for _ in range(_MOST_OUTLIERS if scaled.robust else 0):
            surprise = np.abs(fitted.left_out_residuals()) * ~outliers
            is_suspect = surprise.max() > np.clip(np.sqrt(len(unit)) / 2, *_SUSPECT_RESIDUALS)
            # Next to a discovery, ordinary results are surprising too, so only the first counts.
            row = int(surprise.argmax())
            if not (is_suspect and may_discount(unit, scaled.y, row, scaled.emphasis)):
                break
            outliers = outliers | (surprise == surprise.max())
            rival_loss, vector = Evidence(prior, unit, scaled, outliers).minimise(prior.mean)
            if loss - rival_loss < _OUTLIER_EVIDENCE:
                break
            loss, fitted = rival_loss, cls.at(vector, prior, unit, scaled, outliers)
        return fitted

    @classmethod
    def at(
        cls, vector: Floats, prior: Hyperprior, unit: Floats, scaled: ScaledResults, outliers: Bools
    ) -> Self:
        """Condition at the given hyperparameters; the ``outliers`` get extra noise."""
        kernel, warp = prior.kernel(vector), scaled.warp(vector[ENTRY.warping])
        inputs = kernel.embed(unit)
        noise = np.exp(vector[ENTRY.noise]) * scaled.relative_noise
        noise += np.exp(vector[ENTRY.outlier_noise]) * outliers
        whitener = inverse_root(kernel(inputs, inputs), noise)
        targets = warp.forward(scaled.clipped)
        return cls(vector, kernel, warp, unit, targets, inputs, whitener, outliers)

    def left_out_residuals(self) -> Floats:
        """How many standard deviations each result is from what the others predict for it."""
        precision = np.einsum("ij,ij->j", self.whitener, self.whitener)
        return self.whitener @ self.targets @ self.whitener / np.sqrt(precision)

    @property
    def noise(self) -> float:
        """The variance of one measurement."""
        return float(np.exp(self.vector[ENTRY.noise]))

    def posterior(self, unit: Floats) -> Posterior:
        """The joint belief about the noise-free, warped response."""
        inputs = self.kernel.embed(unit)
        cross = self.kernel(inputs, self.inputs)
        explained = blas.dtrmm(1.0, self.whitener, cross.T, lower=True, overwrite_b=True).T
        variance = self.kernel.diagonal(inputs) - np.einsum("ij,ij->i", explained, explained)
        mean, variance = explained @ (self.whitener @ self.targets), np.maximum(variance, 0.0)
        return Posterior(mean, variance, self.noise, None, explained, self.kernel, inputs)
