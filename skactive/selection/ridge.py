"""Kernel ridge regression with a free intercept, and its exact errors on rows that are left out.

With ``K`` the kernel between training rows and ``Y`` the targets, the dual weights are ``A = H Y``,
where ``H`` is the inverse of ``K + noise`` restricted to weights that sum to zero, which leaves the
intercept free. Leaving the rows ``g`` out would miss them by ``inv(H[g, g]) A[g]``.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from skactive.inputs import Floats, Ints
from skactive.linalg import safe_cholesky, solve_ridge

ALPHAS = (1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)


@dataclass(frozen=True, eq=False)
class Targets:
    """What to fit, one column an output; each row's weight; and which rows leave together."""

    values: Floats
    weights: Floats
    groups: Ints

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None, groups: Any = None) -> "Targets":
        """The weights get a mean of one, so that a penalty means the same under any."""
        weights = np.ones(len(values)) if weights is None else weights / weights.mean()
        codes = np.arange(len(values)) if groups is None else pd.factorize(pd.Series(list(groups)))
        return cls(values, weights, codes if groups is None else codes[0])

    def __getitem__(self, rows: Ints | slice) -> "Targets":
        return Targets(self.values[rows], self.weights[rows], self.groups[rows])

    @cached_property
    def blocks(self) -> list[Ints]:
        """The rows of each group that has several. A lone group cannot be left out."""
        sizes = np.bincount(self.groups + 1)[1:]
        several = np.flatnonzero((sizes > 1) & (sizes < len(self.groups)))
        return [np.flatnonzero(self.groups == group) for group in several]

    def loss(self, errors: Floats) -> float:
        return float(self.weights @ np.square(errors).sum(axis=1)) + 1e-300


class RidgeFit:
    """The dual ``weights``, the ``intercept``, and rows' ``errors`` with their group left out."""

    def __init__(self, kernel: Floats, alpha: float, targets: Targets) -> None:
        self.targets = targets
        lower = lapack.dpotri(safe_cholesky(kernel, alpha / targets.weights), lower=True)[0]
        inverse = lower + lower.T
        np.fill_diagonal(inverse, lower.diagonal())
        level = inverse.sum(axis=1)
        self.intercept = level @ targets.values / level.sum()
        inverse -= np.outer(level, level / level.sum())
        self.precision, self.weights = inverse, inverse @ targets.values
        self.errors = self._unblock(self.weights)
        self.loss = targets.loss(self.errors)

    def loss_gradient(self) -> Floats:
        """Give the derivative of ``loss`` by each entry of the kernel and its noise."""
        H, errors = self.precision, self.errors
        pull = self._unblock(self.targets.weights[:, None] * errors)
        left = H * (pull * errors).sum(axis=1)
        for rows in self.targets.blocks:
            left[:, rows] = H[:, rows] @ pull[rows] @ errors[rows].T
        return np.asarray(2 * (left @ H - H @ pull @ self.weights.T))

    def _unblock(self, sides: Floats) -> Floats:
        solved = sides / self.precision.diagonal()[:, None]
        for rows in self.targets.blocks:
            solved[rows] = solve_ridge(self.precision[np.ix_(rows, rows)], sides[rows], 0.0)
        return solved


def best_fit(kernel: Floats, targets: Targets, alphas: Sequence[float]) -> tuple[float, float]:
    """Give the least loss on rows left out, and its penalty, walking downhill from the middle."""
    loss = cache(lambda at: RidgeFit(kernel, alphas[at], targets).loss)
    at = len(alphas) // 2
    for step in (-1, 1):
        while 0 <= at + step < len(alphas) and loss(at + step) < loss(at):
            at += step
    return loss(at), alphas[at]


def kernel_width(distances: Floats) -> float:
    """Give the kernel's ``gamma`` from the squared distances between training rows."""
    return 0.5 / (float(distances.mean()) or 1.0)


def own_distances(rows: Floats) -> Floats:
    """Square the distances among rows, by one symmetric product."""
    return gram_distances(rows @ rows.T)


def gram_distances(gram: Floats) -> Floats:
    """Turn inner products into squared distances, in place."""
    norms = gram.diagonal().copy()
    gram *= -2
    gram += norms
    gram += norms[:, None]
    return gram


def predict_from_distances(distances: Floats, targets: Floats, alpha: float) -> Floats:
    """Train on the first rows of ``distances`` (all rows by training rows); predict the rest."""
    n_train = len(targets)
    kernel = np.exp(-kernel_width(distances[:n_train]) * distances)
    solved = solve_ridge(kernel[:n_train], np.column_stack([targets, np.ones(n_train)]), alpha)
    intercept = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()
    return np.asarray(kernel[n_train:] @ (solved[:, :-1] - solved[:, -1:] * intercept) + intercept)


def low_rank_fit(
    landmarks: Floats, alpha: float, chunks: Iterable[tuple[Floats, Floats, Floats]]
) -> tuple[Floats, Floats]:
    """Nyström's form: the weights of the landmarks, given their kernel, and the intercept.

    Each chunk holds some rows' kernel with the landmarks, their targets and their weights. Only
    sums are kept, so memory does not grow with the rows.
    """
    centre, size = landmarks.mean(axis=0), len(landmarks)
    gram, sides = np.zeros((size + 1, size + 1)), np.zeros((size + 1, 1))
    for kernel, values, weights in chunks:
        root = np.sqrt(weights)[:, None]
        basis = np.hstack([(kernel - centre) * root, root])
        gram += basis.T @ basis
        sides = sides + basis.T @ (values * root)
    gram[:size, :size] += alpha * landmarks
    solved = solve_ridge(gram, sides, 1e-6 * alpha)
    return solved[:size], solved[size] - centre @ solved[:size]
