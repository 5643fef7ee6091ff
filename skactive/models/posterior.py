"""A joint Gaussian belief about the noise-free response at a set of rows.

With n rows, the covariance is never stored whole. It is held as

    cov(a, b) = scale_a scale_b (kernel(inputs_a, inputs_b)
                                 + loadings_a . loadings_b - explained_a . explained_b)

A Gaussian process has a kernel and what its data explain; a linear model or a committee has
loadings alone. Conditioning on more rows only adds columns to ``explained``.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular

from skactive.inputs import Floats, Ints, check_memory

_JITTER = 1e-9


@dataclass(frozen=True)
class Posterior:
    """Means, variances and a lazy covariance of the response at n rows.

    Parameters
    ----------
    mean : ndarray of shape (n,) or (n, n_outputs)
    variance : ndarray of shape (n,)
        Of the response without noise.
    noise : float or ndarray of shape (n,)
        Variance that one measurement adds.
    loadings, explained : ndarray of shape (n, rank), optional
    kernel : callable, optional
        Prior covariance between two arrays of ``inputs``.
    inputs : ndarray of shape (n, ...), optional
    scale : ndarray of shape (n,), optional
        Turns the terms of the covariance into the units of ``mean``.
    """

    mean: Floats
    variance: Floats
    noise: float | Floats
    loadings: Floats | None = None
    explained: Floats | None = None
    kernel: Callable[[Any, Any], Floats] | None = None
    inputs: Any = None
    scale: Floats | None = None

    def __len__(self) -> int:
        return len(self.variance)

    @property
    def std(self) -> Floats:
        """Standard deviation of the response without noise."""
        return np.sqrt(np.maximum(self.variance, 0.0))

    def take(self, positions: Ints | list[int] | slice) -> Self:
        """Keep some of the rows."""
        per_row = {name: value for name, value in vars(self).items() if np.ndim(value)}
        return replace(self, **{name: value[positions] for name, value in per_row.items()})

    def covariance(self, other: Self | None = None) -> Floats:
        """Covariance of these rows with the rows of ``other``, or with themselves."""
        other = self if other is None else other
        check_memory(8 * len(self) * len(other), f"A {len(self)} by {len(other)} covariance")
        block = np.zeros((len(self), len(other)))
        if self.kernel is not None:
            block += self.kernel(self.inputs, other.inputs)
        if self.loadings is not None and other.loadings is not None:
            block += self.loadings @ other.loadings.T
        if self.explained is not None and other.explained is not None:
            block -= self.explained @ other.explained.T
        if self.scale is not None and other.scale is not None:
            block *= np.outer(self.scale, other.scale)
        return block

    def given(self, measured: Self) -> Self:
        """The belief once the rows of ``measured`` have come out as predicted."""
        spread = measured.covariance()
        floor = _JITTER * measured.variance.max() + np.finfo(float).tiny
        spread[np.diag_indices_from(spread)] += np.maximum(measured.noise, floor)
        try:
            root = cholesky(spread, lower=True, check_finite=False)
            gained = solve_triangular(root, measured.covariance(self), lower=True).T
        except np.linalg.LinAlgError:
            # Rows that are already known exactly leave only rounding error, and teach nothing.
            values, vectors = eigh(spread)
            kept = values > max(floor, -values[0])
            gained = self.covariance(measured) @ (vectors[:, kept] / np.sqrt(values[kept]))
        variance = np.maximum(self.variance - np.einsum("ij,ij->i", gained, gained), 0.0)
        if self.scale is not None:
            gained = gained / self.scale[:, None]
        explained = gained if self.explained is None else np.hstack([self.explained, gained])
        return replace(self, variance=variance, explained=explained)

    def sample(self, rng: np.random.Generator, n: int = 1) -> Floats:
        """Draw the response jointly at all rows; the shape is (n, rows)."""
        if self.kernel is None and self.explained is None and self.loadings is not None:
            root = self.loadings if self.scale is None else self.loadings * self.scale[:, None]
        else:
            values, vectors = eigh(self.covariance())
            root = vectors * np.sqrt(np.maximum(values, 0.0))
        return self.mean + rng.standard_normal((n, root.shape[1])) @ root.T
