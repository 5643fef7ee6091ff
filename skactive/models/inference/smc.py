"""Tempered sequential Monte Carlo.

Several populations run side by side, each towards its own target, as arrays of shape
(populations, particles, d). The new likelihood is switched on in steps that keep half of the
effective sample; after each the particles are resampled and moved by Metropolis-Hastings.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from skactive.inputs import Bools, Floats, Ints, Rng
from skactive.models.inference.normals import Mixture, Normal, sobol_normals, standard_log_density

LogDensity = Callable[[Floats], Floats]

_MOST_STAGES = 400
_MOST_SWEEPS = 8
_MOST_PATCHES = 64
_PATCH_DRAWS = 30
#: The share of the way to an independent draw, in squared distance, after which moving stops.
_ENOUGH_TRAVEL = 0.8
_BEST_ACCEPTANCE = 0.3


class Population:
    """Particles whose target is ``log_base + power * log_new``, starting at a power of zero."""

    def __init__(self, z: Floats, log_base: LogDensity, log_new: LogDensity, rng: Rng) -> None:
        self.z, self.log_base, self.log_new, self.rng = z, log_base, log_new, rng
        self.base, self.new = log_base(z), log_new(z)
        self.power = np.zeros((len(z), 1))
        self.stride = np.full((len(z), 1), 1.7 / np.sqrt(z.shape[-1]))
        #: The log of the mean of the new likelihood under the base.
        self.log_evidence = np.zeros(len(z))

    def temper(self) -> None:
        """Raise the power to one. A population with no possible particle is left as it is."""
        self.new[np.isneginf(self.new).all(axis=1)] = 0.0
        for _ in range(_MOST_STAGES):
            top = self.new.max(axis=1, keepdims=True)
            step = _next_step(self.new - top, 1 - self.power)
            weights = np.exp(step * (self.new - top))
            self.log_evidence += np.log(weights.mean(axis=1)) + (step * top)[:, 0]
            self.power = np.where(step < 1 - self.power, self.power + step, 1.0)
            self._keep(resample(weights, self.rng))
            self.move()
            if np.all(self.power == 1):
                self._keep(self.rng.permutation(self.z.shape[1]))
                return
        raise ValueError(
            "The results lie too far in the tail of the prior to reach their posterior. Check "
            "their units and the noise, or widen the prior."
        )

    def move(self) -> None:
        """Take steps until the particles have forgotten where they were."""
        start, fitted, rate = self.z, Normal.fit(self.z), 1.0
        n_patches = _count_patches(start[0]) if len(start) == 1 else 0
        for _ in range(_MOST_SWEEPS):
            self._differential_step()
            if n_patches and rate < 0.5:
                self._patchwork_step(n_patches)
            else:
                rate = self.independent_step(self.rng.standard_normal(self.z.shape))
            travel = np.mean((fitted.whiten(self.z) - fitted.whiten(start)) ** 2, axis=(0, 1)) / 2
            if travel.min() > _ENOUGH_TRAVEL:
                return

    def independent_step(self, normals: Floats) -> float:
        """Propose fresh draws, which settles a Gaussian at once; return the share accepted."""
        # Cross-fitted proposals: a normal fitted to a particle is biased toward it,
        # so each half draws from the fit to the other. Copies lie side by side, in one half.
        halves = np.array_split(self.z, 2, axis=1)
        fits = [Normal.fit(half) for half in reversed(halves)]
        whitened = np.hstack(list(map(Normal.whiten, fits, halves)))
        proposed = np.hstack(list(map(Normal.colour, fits, np.array_split(normals, 2, axis=1))))
        correction = standard_log_density(whitened) - standard_log_density(normals)
        return float(self._accept(proposed, correction).mean())

    def _patchwork_step(self, n_patches: int) -> None:
        """The same with many small normals, which can follow a curved ridge or several modes."""
        halves, proposed, corrections = np.array_split(self.z[0], 2), [], []
        for half, other in zip(halves, reversed(halves), strict=True):
            mixture = Mixture.of_patches(other, n_patches, self.rng)
            proposed.append(mixture.draw(self.rng.standard_normal(half.shape), self.rng))
            corrections.append(mixture.log_density(half) - mixture.log_density(proposed[-1]))
        self._accept(np.concatenate(proposed)[None], np.concatenate(corrections))

    def _keep(self, particles: Ints) -> None:
        chosen = np.arange(len(self.z))[:, None], particles
        self.z, self.base, self.new = self.z[chosen], self.base[chosen], self.new[chosen]

    def _differential_step(self) -> None:
        """Step along the difference of two other particles.

        Differences follow curved ridges, and a whole one leads from one mode to another.
        """
        rng, size = self.rng, self.z.shape[1]
        difference = self.z[:, rng.permutation(size)] - self.z[:, rng.permutation(size)]
        stride = self.stride * np.exp(rng.standard_normal(self.base.shape))
        stride[:, rng.uniform(size=size) < 0.1] = 1.0
        step = stride[..., None] * difference
        # Copies of a single particle have no differences, so a few steps are blind.
        blind = np.flatnonzero(rng.uniform(size=size) < 0.05)
        lengths = 10 ** rng.uniform(-6, 0, (len(blind), 1))
        step[:, blind] = lengths * rng.standard_normal(step[:, blind].shape)
        rate = self._accept(self.z + step, 0.0).mean(axis=1, keepdims=True)
        self.stride = np.minimum(self.stride * np.exp(3 * (rate - _BEST_ACCEPTANCE)), 2.0)

    def _accept(self, proposed: Floats, correction: Floats | float) -> Bools:
        base, new = self.log_base(proposed), self.log_new(proposed)
        with np.errstate(invalid="ignore"):
            odds = base - self.base + self.power * (new - self.new) + correction
        accepted: Bools = odds > -self.rng.exponential(size=odds.shape)
        self.z = np.where(accepted[..., None], proposed, self.z)
        self.base = np.where(accepted, base, self.base)
        self.new = np.where(accepted, new, self.new)
        return accepted


def resample(weights: Floats, rng: Rng) -> Ints:
    """Systematic resampling of each row."""
    rows, size = weights.shape
    limits = np.cumsum(weights, axis=1)
    reached = np.floor(limits / limits[:, -1:] * size + rng.uniform(size=(rows, 1)))
    copies = np.diff(reached.astype(int), axis=1, prepend=0)
    return np.repeat(np.tile(np.arange(size), rows), copies.ravel()).reshape(rows, size)


def bridge_evidence(z: Floats, log_density: LogDensity, guess: float, rng: Rng) -> float:
    """Refine the log integral of a density from draws of it, by bridge sampling."""
    fitted, ours = np.array_split(z, 2)
    normals = sobol_normals(rng, 1, *ours.shape)[0]

    def bridge(known: Normal | Mixture, theirs: Floats) -> tuple[float, float]:
        own, other = (log_density(points) - known.log_density(points) for points in (ours, theirs))
        estimate = guess
        for _ in range(20):
            overlaps = expit(other - estimate).mean() + 1e-9, expit(estimate - own).mean() + 1e-9
            estimate += float(np.log(overlaps[0] / overlaps[1]))
        return min(overlaps), estimate

    normal = Normal.fit(fitted)
    best = bridge(normal, normal.colour(normals))
    if best[0] < 0.3 and (n_patches := _count_patches(z)):
        mixture = Mixture.of_patches(fitted, n_patches, rng)
        best = max(best, bridge(mixture, mixture.draw(normals, rng)))
    return best[1] if best[0] > 0.02 else guess


def _count_patches(z: Floats) -> int:
    """How many patches half of the particles (m, d) can fill; zero if too few to help."""
    count = min(_MOST_PATCHES, len(z) // (_PATCH_DRAWS * z.shape[1]))
    return count if count >= 4 else 0


def _next_step(log_weights: Floats, room: Floats) -> Floats:
    """The largest rise in power, up to ``room``, that keeps half of the possible particles."""
    wanted = 0.5 * np.isfinite(log_weights).sum(axis=1, keepdims=True)

    def is_safe(step: Floats) -> Bools:
        weights = np.exp(step * log_weights)
        total, squares = weights.sum(axis=1), np.einsum("ij,ij->i", weights, weights)
        return (total**2 / squares)[:, None] >= wanted

    # A finished population takes a step too small to matter.
    room = np.maximum(room, 1e-300)
    if (safe := is_safe(room)).all():
        return room
    low, high = np.full(room.shape, -460.0), np.log(room)
    for _ in range(13):
        middle = (low + high) / 2
        is_low = is_safe(np.exp(middle))
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return np.where(safe, room, np.exp(low))
