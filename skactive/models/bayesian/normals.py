"""Evenly spread normal draws, and Gaussian densities that work on stacks of populations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from skactive.inputs import Bools, Floats

_SOBOL_BITS = 30
_DRAWS_PER_MATCHED_DIMENSION = 4


def even_normals(rng: np.random.Generator, sets: int, size: int, dimensions: int) -> Floats:
    """Independent sets of quasi-random standard normals, of shape (sets, size, dimensions)."""
    engines = (qmc.Sobol(dimensions, bits=_SOBOL_BITS, rng=rng) for _ in range(sets))
    points = np.stack([engine.random_base2((size - 1).bit_length())[:size] for engine in engines])
    return np.asarray(ndtri(points + 2.0 ** -(_SOBOL_BITS + 1)))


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
        return np.asarray(standard_log_density(self.whiten(points)) - volume[..., None])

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


def standard_log_density(points: Floats) -> Floats:
    """The log density of the standard normal over the last axis."""
    squares = np.einsum("...i,...i->...", points, points)
    return np.asarray(-0.5 * (squares + points.shape[-1] * np.log(2 * np.pi)))


def safe_cholesky(matrices: Floats) -> Floats:
    """Cholesky factors of matrices that may be singular, or made indefinite by rounding."""
    diagonal = np.diagonal(matrices, axis1=-2, axis2=-1)
    jitter = 1e-13 * diagonal + 1e-100
    return np.linalg.cholesky(matrices + jitter[..., None] * np.eye(matrices.shape[-1]))
