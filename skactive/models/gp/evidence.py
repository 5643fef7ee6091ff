"""Find the most probable hyperparameters.

With K the covariance of the n warped results z and ``alpha = K^-1 z``, the loss is

    z . alpha / 2 + logdet(K) / 2 - log Jacobian of the warp - log prior.

Its curvature is approximated by the average information ``(K_i alpha) K^-1 (K_j alpha) / 2``, with
K_i the derivative of K in entry i. That costs little more than the gradient, and Newton steps on
it converge in a handful of iterations.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from skactive.inputs import Bools, Floats
from skactive.linalg import inverse_root, squared_distances
from skactive.models.gp.kernel import matern, rbf
from skactive.models.gp.prior import ENTRY, Hyperprior
from skactive.models.gp.warping import ScaledResults

_MOST_ROWS = 500
_MOST_STEPS = 30
_LONGEST_STEP = 2.0
_TOLERANCE = 0.02  # nats

Derivatives = Callable[[], tuple[Floats, Floats]]


class Evidence:
    """The loss of a vector of hyperparameters on given data."""

    def __init__(
        self, prior: Hyperprior, unit: Floats, scaled: ScaledResults, outliers: Bools
    ) -> None:
        self.prior, self.scaled = prior, scaled
        self.rows = np.ones(len(unit), dtype=bool)
        if len(unit) > _MOST_ROWS:  # a few numbers are well pinned down by a sample
            ranks = np.linspace(0, len(unit) - 1, _MOST_ROWS).astype(int)
            self.rows[np.delete(np.lexsort([*unit.T, scaled.unit]), ranks)] = False
        self.coordinates, self.terms = prior.basis.expand(unit[self.rows])
        is_free = prior.high[prior.shears] > 0
        self.pairs = [columns[is_free] for columns in prior.basis.pairs]
        shears = prior.shears.start + np.flatnonzero(is_free)
        entries = np.r_[prior.basis.coordinate_length, shears, shears]
        self.to_entry = 1.0 * (entries[:, None] == np.arange(len(prior.mean)))
        self.outliers, self.relative_noise = outliers[self.rows], scaled.relative_noise[self.rows]

    def __call__(self, vector: Floats) -> tuple[float, Derivatives]:
        """The loss, and a function that gives its gradient and curvature."""
        prior, terms, kernel = self.prior, self.terms, self.prior.kernel(vector)
        factor = prior.basis.coordinate_length
        scaled = self.coordinates / kernel.length_scale[factor]
        x = kernel.sheared(scaled)
        squared = squared_distances(x, x)
        matern_part, slope = matern(squared, kernel.matern_variance)
        rbf_part = rbf(squared, kernel.rbf_variance)
        noise = np.exp(vector[ENTRY.noise]) * self.relative_noise
        outlier_noise = np.exp(vector[ENTRY.outlier_noise]) * self.outliers
        covariance = (terms * kernel.weights) @ terms.T
        covariance += matern_part
        covariance += rbf_part
        whitener = inverse_root(covariance, noise + outlier_noise)

        z, d_z, log_jacobian, d_log_jacobian = self.scaled.warped(vector[ENTRY.warping], self.rows)
        white = whitener @ z
        pull = prior.precision @ (vector - prior.mean)
        misfit = (white @ white + pull @ (vector - prior.mean)) / 2
        loss = misfit - np.log(whitener.diagonal()).sum() - log_jacobian

        def derivatives() -> tuple[Floats, Floats]:
            alpha, inverse = white @ whitener, whitener.T @ whitener
            # moved[:, i] = K_i alpha, and traces[i] = trace(K^-1 K_i)
            moved = (terms * (kernel.weights * (alpha @ terms))) @ prior.term_map
            leverage = np.einsum("ij,ij->j", inverse @ terms, terms)
            traces = (kernel.weights * leverage) @ prior.term_map
            for entry, part in (ENTRY.matern_variance, matern_part), (ENTRY.rbf_variance, rbf_part):
                moved[:, entry], traces[entry] = part @ alpha, np.vdot(part, inverse)
            for entry, part in (ENTRY.noise, noise), (ENTRY.outlier_noise, outlier_noise):
                moved[:, entry], traces[entry] = part * alpha, (part * inverse.diagonal()).sum()

            # For a length scale or a shear, K_i sums steepness * (p_a - p_b) * (q_a - q_b) over
            # some columns p and q; expanding the product avoids an array of n * n * d differences.
            first, second = self.pairs
            p = np.hstack([scaled, -scaled[:, first], -scaled[:, second]])
            q = np.hstack([kernel.sheared(x), x[:, second], x[:, first]])
            steepness, both, column = 5 / 3 * slope + rbf_part, p * q, alpha[:, None]
            by_column = both * (steepness @ column) + steepness @ (both * column)
            by_column -= p * (steepness @ (q * column)) + q * (steepness @ (p * column))
            steepness *= inverse
            spread = steepness.sum(axis=0) @ both - np.einsum("ij,ij->j", steepness @ p, q)
            moved += by_column @ self.to_entry
            traces += 2 * spread @ self.to_entry

            gradient = (traces - alpha @ moved) / 2 + pull
            gradient[ENTRY.warping] += alpha @ d_z - d_log_jacobian
            moved[:, ENTRY.warping] = -2 * d_z
            whitened = whitener @ moved
            return gradient, whitened.T @ whitened / 2 + prior.precision

        return float(loss), derivatives

    def occam_cost(self, vector: Floats, entries: slice) -> float:
        """What some entries cost in log evidence, by Laplace's approximation at the optimum."""
        curvature = self(vector)[1]()[1][entries, entries]
        return (
            float(
                np.linalg.slogdet(curvature)[1]
                - np.linalg.slogdet(self.prior.precision[entries, entries])[1]
            )
            / 2
        )

    def minimise(self, start: Floats) -> tuple[float, Floats]:
        """Descend from ``start`` within the bounds; return the loss and the vector reached."""
        low, high = self.prior.low, self.prior.high
        vector = np.clip(start, low, high)
        loss, derivatives = self(vector)
        for _ in range(_MOST_STEPS):
            gradient, curvature = derivatives()
            held = np.where(gradient > 0, vector <= low, vector >= high) | (low == high)
            # Damping by the gradient shortens the long steps and leaves the last ones whole.
            curvature.flat[:: len(vector) + 1] += np.abs(gradient) / _LONGEST_STEP + 1e12 * held
            step = -lapack.dposv(curvature, gradient)[1] * ~held
            if -gradient @ step < _TOLERANCE:
                break
            for shrink in 1.0, 0.3, 0.1:
                trial = np.clip(vector + shrink * step, low, high)
                trial_loss, derivatives = self(trial)
                if trial_loss < loss:
                    break
            else:
                break
            vector, loss = trial, trial_loss
        return loss, vector
