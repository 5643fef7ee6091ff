"""A joint Gaussian belief about the noise-free response at a set of rows.

With n rows, the covariance is never stored whole. It is held as

    cov(a, b) = scale_a scale_b (kernel(inputs_a, inputs_b)
                                 + loadings_a . loadings_b - explained_a . explained_b)

A Gaussian process has a kernel and what its data explain; a linear model or a committee has
loadings alone. Conditioning on more rows only adds columns to ``explained``.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import eigh

from skactive.inputs import Floats, Ints, Rng, check_memory
from skactive.linalg import inverse_root

_JITTER = 1e-9
_PICKS_BEFORE_TABLE, _LARGEST_TABLE = 100, 2500


@dataclass(frozen=True)
class Posterior:
    """Means, variances and a lazy covariance of the response at n rows.

    Parameters
    ----------
    mean : ndarray of shape (n,) or (n, n_outputs)
        The expected response.
    variance : ndarray of shape (n,)
        Of the response without noise.
    noise : float or ndarray of shape (n,)
        Variance that one measurement adds.
    loadings, explained : ndarray of shape (n, rank), optional
        Low-rank terms that are added to the covariance, and subtracted from it.
    kernel : callable, optional
        Prior covariance between two arrays of ``inputs``.
    inputs : ndarray of shape (n, ...), optional
        The rows as the kernel takes them.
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

    @property
    def information(self) -> Floats:
        """The expected information gain of measuring each row alone, in nats."""
        # Without noise the gain is infinite; this floor keeps the ranking of the rows.
        ratio = np.maximum(self.variance, 0.0) / np.maximum(self.noise, 1e-100)
        return 0.5 * np.prod(self.mean.shape[1:]) * np.log1p(ratio)

    def take(self, positions: Ints | list[int] | slice) -> Self:
        """Keep some of the rows.

        Parameters
        ----------
        positions : array-like of int or slice
            The rows to keep.

        Returns
        -------
        Posterior
            Of those rows.
        """
        parts = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(self, **{k: part[positions] for k, part in parts.items() if np.ndim(part)})

    def covariance(self, other: Self | None = None) -> Floats:
        """Covariance of these rows with the rows of ``other``, or with themselves.

        Parameters
        ----------
        other : Posterior, optional
            Of m rows, from the same model.

        Returns
        -------
        ndarray of shape (n, m)
            Without the noise.
        """
        other = self if other is None else other
        check_memory(8 * len(self) * len(other), f"A {len(self)} by {len(other)} covariance")
        if self.kernel is None:
            block = np.zeros((len(self), len(other)))
        else:
            block = np.array(self.kernel(self.inputs, other.inputs), dtype=float, copy=None)
        if self.loadings is not None and other.loadings is not None:
            block += self.loadings @ other.loadings.T
        if self.explained is not None and other.explained is not None:
            block -= self.explained @ other.explained.T
        if self.scale is not None and other.scale is not None:
            block *= self.scale[:, None]
            block *= other.scale
        return block

    def given(self, measured: Self, results: Floats | None = None) -> Self:
        """The belief once the rows of ``measured`` have given ``results``, or as predicted.

        Parameters
        ----------
        measured : Posterior
            Of m rows, from the same model.
        results : ndarray of shape (m,), optional
            What they gave.

        Returns
        -------
        Posterior
            Of the same n rows.
        """
        whitener = measured.whitener
        gained = self.covariance(measured) @ whitener
        mean = self.mean
        if results is not None:
            mean = mean + gained @ (whitener.T @ (results - measured.mean))
        variance = np.maximum(self.variance - np.einsum("ij,ij->i", gained, gained), 0.0)
        if self.scale is not None:
            gained = gained / np.where(self.scale == 0, 1.0, self.scale)[:, None]
        explained = gained if self.explained is None else np.hstack([self.explained, gained])
        return replace(self, mean=mean, variance=variance, explained=explained)

    @cached_property
    def whitener(self) -> Floats:
        """A matrix W such that W W' inverts the covariance of measurements at these rows."""
        floor = _JITTER * self.variance.max() + np.finfo(float).tiny
        return inverse_root(self.covariance(), np.maximum(self.noise, floor)).T

    def sample(self, rng: Rng, n: int = 1) -> Floats:
        """Draw the response jointly at all rows.

        Parameters
        ----------
        rng : Generator
            The source of randomness.
        n : int, default=1
            The number of draws.

        Returns
        -------
        ndarray of shape (n, n_rows)
            Without the noise.
        """
        if self.kernel is None and self.explained is None and self.loadings is not None:
            root = self.loadings if self.scale is None else self.loadings * self.scale[:, None]
        else:
            values, vectors = eigh(self.covariance())
            # The symmetric root, since the signs of eigenvectors depend on rounding.
            root = vectors * np.sqrt(np.maximum(values, 0.0)) @ vectors.T
        return self.mean + rng.standard_normal((n, root.shape[1])) @ root.T


def rescaled(posterior: Posterior, mean: Floats, slope: Floats | float) -> Posterior:
    """The belief after a transform with these values and slopes at its means (the delta method)."""
    scale = slope * (np.ones(len(posterior)) if posterior.scale is None else posterior.scale)
    variance, noise = posterior.variance * slope**2, posterior.noise * slope**2
    return replace(posterior, mean=mean, variance=variance, noise=noise, scale=scale)


def from_loadings(mean: Floats, loadings: Floats, noise: Floats | float) -> Posterior:
    """The belief whose covariance is ``loadings @ loadings.T``."""
    return Posterior(mean, np.einsum("ij,ij->i", loadings, loadings), noise, loadings)


def pool_outputs(outputs: Sequence[Posterior], spreads: Floats | float = 1.0) -> Posterior:
    """One belief about all outputs, with the mean of their covariances in units of ``spreads``.

    Outputs that have a kernel must share it, and differ in scale alone.
    """
    if len(outputs) == 1:
        return outputs[0]
    mean = np.column_stack([output.mean for output in outputs])
    slopes = np.ones(len(outputs)) / spreads / np.sqrt(len(outputs))
    parts: list[Any] = list(map(rescaled, outputs, mean.T, slopes))
    if parts[0].kernel is not None:
        ratio = np.sqrt(sum(part.scale**2 for part in parts)) / parts[0].scale
        return rescaled(parts[0], mean, ratio)
    loadings = np.hstack([part.loadings * part.scale[:, None] for part in parts])
    return from_loadings(mean, loadings, sum(part.noise for part in parts))


class ShrinkingPosterior:
    """The variances of a posterior while its own rows are measured one by one.

    This is a Cholesky factorisation done a column at a time, so a measurement costs time linear
    in the rows.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.start, self.variance = posterior, posterior.variance
        floor = _JITTER * posterior.variance.max() + np.finfo(float).tiny
        self.noise = np.broadcast_to(np.maximum(posterior.noise, floor), len(posterior))
        self._buffer, self._count = np.empty((16, len(posterior))), 0
        self._table: Floats | None = None

    @property
    def steps(self) -> Floats:
        """One row for each measurement; the covariance has fallen by ``steps.T @ steps``."""
        return self._buffer[: self._count]

    def measure(self, position: int) -> Floats:
        """Condition on one row, and return its step."""
        if self._count == _PICKS_BEFORE_TABLE and len(self.start) <= _LARGEST_TABLE:
            self._table = self.start.covariance()  # one matrix product beats many vector products
        if self._table is None:
            column = self.start.take([position]).covariance(self.start)[0]
        else:
            column = self._table[position]
        column = column - self.steps[:, position] @ self.steps
        # Rounding must not let two rows share more than their variances allow.
        bound = np.sqrt(self.variance * self.variance[position])
        total = self.variance[position] + self.noise[position]
        step: Floats = np.clip(column, -bound, bound) / np.sqrt(total)
        if self._count == len(self._buffer):
            self._buffer = np.vstack([self._buffer, np.empty_like(self._buffer)])
        self._buffer[self._count] = step
        self._count += 1
        self.variance = np.maximum(self.variance - step**2, 0.0)
        return step
