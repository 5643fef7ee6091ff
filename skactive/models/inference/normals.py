"""Evenly spread normal draws, and normal densities that come in stacks and mixtures."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.constants import golden
from scipy.spatial.distance import cdist
from scipy.special import ndtri, softmax
from scipy.stats import qmc

from skactive.inputs import Bools, Floats, Ints, Rng
from skactive.linalg import safe_cholesky

_SOBOL_BITS = 30
_DRAWS_PER_MATCHED_DIMENSION = 4


def sobol_normals(rng: Rng, sets: int, size: int, dimensions: int) -> Floats:
    """Independent sets of quasi-random standard normals, of shape (sets, size, dimensions)."""
    engines = (qmc.Sobol(dimensions, bits=_SOBOL_BITS, rng=rng) for _ in range(sets))
    points = np.stack([engine.random_base2((size - 1).bit_length())[:size] for engine in engines])
    return ndtri(points + 2.0 ** -(_SOBOL_BITS + 1))


def match_moments(normals: Floats) -> Floats:
    """Give each set zero mean and unit covariance, so that it integrates quadratics exactly."""
    count = normals.shape[-2] // _DRAWS_PER_MATCHED_DIMENSION
    leading = normals[..., :count]
    return np.concatenate([Normal.fit(leading).whiten(leading), normals[..., count:]], axis=-1)


@dataclass(frozen=True)
class Normal:
    """Multivariate normals with means (..., d) and covariances ``root @ root.T`` (..., d, d).

    The methods take points of shape (..., m, d).
    """

    mean: Floats
    root: Floats

    @classmethod
    def fit(cls, points: Floats) -> Self:
        """Match the mean and covariance of each population."""
        mean = points.mean(axis=-2)
        centred = points - mean[..., None, :]
        return cls(mean, safe_cholesky(centred.mT @ centred / points.shape[-2]))

    def colour(self, normals: Floats) -> Floats:
        """Turn standard normals into draws."""
        return self.mean[..., None, :] + normals @ self.root.mT

    def whiten(self, points: Floats) -> Floats:
        """Turn draws into standard normals."""
        return (points - self.mean[..., None, :]) @ np.linalg.inv(self.root).mT

    def log_density(self, points: Floats) -> Floats:
        """The log density at each point."""
        volume = np.log(np.abs(np.diagonal(self.root, axis1=-2, axis2=-1))).sum(axis=-1)
        return standard_log_density(self.whiten(points)) - volume[..., None]

    def marginal(self, kept: Bools) -> Self:
        """The distribution of some of the coordinates."""
        rows = self.root[..., kept, :]
        return type(self)(self.mean[..., kept], safe_cholesky(rows @ rows.mT))

    def given(self, fixed: Bools, values: Floats) -> Self:
        """The other coordinates, for each row of ``values`` that the ``fixed`` ones take."""
        count = int(fixed.sum())
        order = np.argsort(~fixed, kind="stable")
        rows = self.root[..., order, :]
        root = safe_cholesky(rows @ rows.mT)
        seen = Normal(self.mean[..., fixed], root[..., :count, :count]).whiten(values)
        mean = self.mean[..., None, ~fixed] + seen @ root[..., count:, :count].mT
        return type(self)(mean, root[..., None, count:, count:])


@dataclass(frozen=True)
class Mixture:
    """Weights (k,) and a stack of k normals."""

    weights: Floats
    components: Normal

    @classmethod
    def of_patches(cls, points: Floats, count: int, rng: Rng) -> Self:
        """Fit a normal to the points nearest to each of some random ones among them."""
        whitened = Normal.fit(points).whiten(points)
        nearest = cdist(whitened, rng.choice(whitened, count), "sqeuclidean").argmin(axis=1)
        patches = [points[nearest == patch] for patch in range(count)]
        patches = [patch for patch in patches if len(patch) > 2 * points.shape[1]]
        means = np.array([patch.mean(axis=0) for patch in patches])
        spreads = [np.atleast_2d(np.cov(patch.T)) for patch in patches]
        sizes = np.array([len(patch) for patch in patches])
        # Widened patches overlap, and leave no gaps between them.
        return cls(sizes / sizes.sum(), Normal(means, 1.2 * safe_cholesky(np.array(spreads))))

    def log_density(self, points: Floats) -> Floats:
        """The log density at points of shape (..., d)."""
        each = self.components.log_density(points.reshape(-1, points.shape[-1]))
        return log_sum_exp(each + np.log(self.weights)[:, None], axis=0).reshape(points.shape[:-1])

    def marginal(self, kept: Bools) -> Self:
        """The distribution of some of the coordinates."""
        return type(self)(self.weights, self.components.marginal(kept))

    def draw(self, normals: Floats, rng: Rng) -> Floats:
        """Turn standard normals of shape (..., m, d) into draws."""
        chosen = assign_components(self.weights, normals.shape[:-1], rng)
        return _colour_each(self.components.mean[chosen], self.components.root[chosen], normals)

    def draw_given(self, fixed: Bools, values: Floats, normals: Floats, rng: Rng) -> Floats:
        """Draw the other coordinates, (groups, m, free), for each row of the fixed ones."""
        fit = self.components.marginal(fixed).log_density(values).T
        weights = softmax(fit + np.log(self.weights), axis=1)
        chosen = assign_components(weights, normals.shape[:-1], rng)
        free = self.components.given(fixed, values)
        means = free.mean[chosen, np.arange(len(values))[:, None]]
        return _colour_each(means, free.root[chosen, 0], normals)

    @property
    def overall(self) -> Normal:
        """The normal with the same mean and covariance."""
        means, roots = self.components.mean, self.components.root
        offsets = means - self.weights @ means
        spreads = roots @ roots.mT + offsets[:, :, None] * offsets[:, None, :]
        return Normal(self.weights @ means, safe_cholesky(np.tensordot(self.weights, spreads, 1)))


def assign_components(weights: Floats, shape: tuple[int, ...], rng: Rng) -> Ints:
    """Assign a component to each draw, in the right proportions in any stretch of draws."""
    places = (golden * np.arange(shape[-1]) + rng.uniform(size=(*shape[:-1], 1))) % 1
    limits = np.cumsum(weights, axis=-1)[..., None, :-1]
    return (places[..., None] > limits).sum(axis=-1)


def _colour_each(means: Floats, roots: Floats, normals: Floats) -> Floats:
    return means + np.einsum("...ij,...j->...i", roots, normals)


def log_sum_exp(values: Floats, axis: int = -1) -> Floats:
    """Like scipy's ``logsumexp``, which takes several times as long."""
    top = np.maximum(values.max(axis=axis, keepdims=True), -1e300)
    total = np.exp(np.maximum(values - top, -100.0)).sum(axis=axis)
    return np.log(total) + top.squeeze(axis)


def standard_log_density(points: Floats) -> Floats:
    """The log density of the standard normal over the last axis."""
    squares = np.einsum("...i,...i->...", points, points)
    return -0.5 * (squares + points.shape[-1] * np.log(2 * np.pi))
