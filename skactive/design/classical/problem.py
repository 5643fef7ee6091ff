"""The criterion that a design is to maximise, as a function of its information matrix M.

D is log det M. A and I are both -trace(W inv(M)): W is the identity for A, and for I the mean of
f f' over the region. With several draws from a prior, the criterion is their mean. Terms are
whitened, so that M is near n times the identity whatever the units.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from skactive.design.classical.region import Region
from skactive.design.classical.terms import Terms
from skactive.inputs import Bools, Floats, Ints, check_memory

#: Keeps the information of an unfinished design invertible.
RIDGE = 1e-7
_SINGULAR = 1e-11
_ROWS_AT_ONCE = 256


class DesignProblem:
    """A model and a criterion, with what is known before the new runs.

    Parameters
    ----------
    terms : Terms
    region : Region
    spanning : ndarray
        Points that can estimate every term that any design can.
    criterion : {"D", "A", "I"}
    existing : ndarray
        Points that have been run.
    blocks : ndarray of int
        The block of each new run, then that of each existing one.
    prior_cov : array-like or None
    noise : float
    """

    def __init__(
        self,
        terms: Terms,
        region: Region,
        spanning: Floats,
        criterion: str,
        existing: Floats,
        blocks: Ints,
        prior_cov: Any = None,
        noise: float = 1.0,
    ) -> None:
        self.terms, self.criterion, self.noise = terms, criterion, noise
        self.existing = existing
        # The whole plot of each run, and their variance over the noise's, in a split-plot design
        self.plots: Ints | None = None
        self.ratio = 0.0
        self.blocks, earlier = np.split(blocks, [len(blocks) - len(existing)])
        check_memory(32 * len(spanning) * terms.rows(spanning[:1]).size, "The model's terms")
        raw = _stacked(terms.rows(spanning)) / noise
        self.kept = _independent(raw, terms) if prior_cov is None else np.ones(raw.shape[-1], bool)
        self.names = [name for name, kept in zip(terms.names, self.kept, strict=True) if kept]
        self.size = len(self.names)
        prior_root = _precision_root(prior_cov, self.names)
        scaled = raw[..., self.kept] / np.sqrt(len(spanning))
        typical = np.hstack([scaled, np.tile(prior_root, (len(raw), 1, 1))])
        self.whitener = _whitener(typical)

        sizes = np.bincount(blocks)
        # Centred indicators leave the intercept as the mean over all runs.
        self.contrasts = (np.eye(len(sizes)) - sizes / sizes.sum())[:, 1:]
        n_offsets = 0
        if self.contrasts.size:
            offsets = terms.offsets(spanning)
            self.offset_scale = np.sqrt(np.mean(offsets**2, axis=(1, 2), keepdims=True)) + 1e-100
            n_offsets = (len(sizes) - 1) * offsets.shape[-1]
        padding = np.zeros((n_offsets, n_offsets))
        whitened_prior = prior_root @ self.whitener
        self.known = np.stack([block_diag(root.T @ root, padding) for root in whitened_prior])
        if len(existing):
            self.known += gram(self.rows(existing, earlier))
        self.weights: Floats | None = None
        if criterion != "D":
            moments = np.eye(self.size) / self.size if criterion == "A" else self._moments(region)
            weights = self.whitener.mT @ moments @ self.whitener
            self.unit = float(np.trace(weights, axis1=1, axis2=2).mean()) / self.size
            self.weights = np.stack([block_diag(each / self.unit, padding) for each in weights])

    def _moments(self, region: Region) -> Floats:
        points = region.reference
        pieces = np.array_split(points, 1 + len(points) // _ROWS_AT_ONCE)
        total = sum(gram(self.terms.gradients(piece)[..., self.kept]) for piece in pieces)
        return np.asarray(total) / len(points)

    def rows(self, points: Floats, blocks: Ints | None = None) -> Floats:
        """Whitened rows (draws, points, rows per point, terms), then those of given blocks."""
        raw = self.terms.rows(points)
        kept = _stacked(raw if self.kept.all() else raw[..., self.kept])
        rows = (kept @ (self.whitener / self.noise)).reshape(*raw.shape[:3], self.size)
        if blocks is None or not self.contrasts.size:
            return rows
        offsets = self.terms.offsets(points) / self.offset_scale
        effects = offsets[..., None] * self.contrasts[blocks, None, None]
        return np.concatenate([rows, effects.reshape(*rows.shape[:3], -1)], axis=-1)

    def information(self, rows: Floats) -> Floats:
        """The information after runs with these rows."""
        information = self.known + gram(rows) + RIDGE * np.eye(rows.shape[-1])
        if self.plots is None:
            return information
        # Generalised least squares: the runs of a whole plot share an error.
        members = self.plots == np.arange(self.plots.max() + 1)[:, None]
        totals = members @ rows[0, :, 0]
        return information - totals.T * self.ratio / (1 + self.ratio * members.sum(axis=1)) @ totals

    def score(self, information: Floats) -> float:
        """The criterion, on a scale where a step of 0.01 is one percent of efficiency."""
        if self.weights is None:
            return float(np.linalg.slogdet(information)[1].mean()) / self.size
        size = information.shape[-1]
        loss = np.einsum("qij,qij->q", self.weights[:, :size, :size], np.linalg.inv(information))
        return -float(np.log(loss.mean()))

    def without_blocks(self, information: Floats) -> Floats:
        """The information about the model's terms that is left once blocks are estimated."""
        terms, blocks = slice(self.size), slice(self.size, None)
        shared = information[:, blocks, terms]
        lost = shared.mT @ np.linalg.solve(information[:, blocks, blocks], shared)
        return information[:, terms, terms] - lost

    def describe(self, information: Floats) -> tuple[float, pd.Series]:
        """The criterion and the standard errors in the units of the terms."""
        exact = self.without_blocks(information) - RIDGE * np.eye(self.size)
        if np.linalg.eigvalsh(exact).min() < _SINGULAR:
            exact += RIDGE * np.eye(self.size)
        variances = np.einsum("qij,qij->qi", self.whitener @ np.linalg.inv(exact), self.whitener)
        errors = pd.Series(np.median(np.sqrt(variances), axis=0), self.names, name="standard error")
        if self.weights is not None:
            return self.unit * float(np.exp(-self.score(exact))), errors
        volume = np.linalg.slogdet(self.whitener)[1].mean()
        return self.size * self.score(exact) - 2 * float(volume), errors

    def missing_rank(self, rows: Floats) -> int:
        """How many directions runs with these rows leave unknown, for the typical draw."""
        values = np.linalg.eigvalsh(self.known + gram(rows))
        return int(np.median((values < _SINGULAR * np.maximum(values[:, -1:], 1.0)).sum(axis=1)))


def gram(rows: Floats) -> Floats:
    """The sum of the outer products of rows, for each draw."""
    stacked = _stacked(rows)
    return stacked.mT @ stacked


def _stacked(rows: Floats) -> Floats:
    return rows.reshape(len(rows), rows.shape[1] * rows.shape[2], rows.shape[3])


def independent(rows: Floats, tolerance: float) -> Bools:
    """Mark the columns of (draws, rows, terms) that the earlier ones do not determine."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    left = np.asarray(np.linalg.qr(rows / np.where(lengths > 0, lengths, 1.0), mode="r"))
    kept = np.zeros(rows.shape[-1], dtype=bool)
    for j in range(len(kept)):
        length = np.linalg.norm(left[..., j : j + 1], axis=1, keepdims=True)
        kept[j] = np.median(length) > tolerance
        if kept[j]:
            axis = left[..., j : j + 1] / np.maximum(length, 1e-300)
            left[..., j:] -= axis * (axis.mT @ left[..., j:])
    return kept


def _independent(rows: Floats, terms: Terms) -> Bools:
    """The terms that the space can tell apart."""
    # Slopes from finite differences have fewer correct digits than terms that are given.
    kept = independent(rows, 1e-10 if terms.drops_aliases else 1e-5)
    if not (terms.drops_aliases or kept.all()):
        raise ValueError(
            f"No design in this space can tell the parameter {terms.names[kept.argmin()]!r} from "
            "the others. Fix it, give prior_cov, or narrow a range where the model is mostly flat."
        )
    if not kept.any():
        raise ValueError("The model has no term that differs from zero in this space.")
    return kept


def _whitener(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    lengths = np.where(lengths > 1e-100, lengths, 1.0)
    floor = np.tile(1e-12 * np.eye(rows.shape[-1]), (len(rows), 1, 1))
    return np.linalg.inv(np.linalg.qr(np.hstack([rows / lengths, floor]), mode="r")) / lengths.mT


def _precision_root(prior_cov: Any, names: list[str]) -> Floats:
    """Rows whose outer products add up to the inverse of the prior covariance."""
    if prior_cov is None:
        return np.zeros((0, len(names)))
    if isinstance(prior_cov, dict):
        if unknown := [name for name in prior_cov if name not in names]:
            raise ValueError(f"prior_cov names {unknown}, but the terms are {names}.")
        prior_cov = [prior_cov.get(name, np.inf) for name in names]
    cov = np.asarray(prior_cov, dtype=float)
    if cov.ndim > 2 or set(cov.shape) - {len(names)}:
        raise ValueError(f"prior_cov has shape {cov.shape}, but the terms are {names}.")
    if cov.ndim < 2 and np.all(cov > 0):
        return np.eye(len(names)) / np.sqrt(cov)
    if cov.ndim < 2 or not np.allclose(cov, cov.T) or not np.linalg.eigvalsh(cov)[0] > 0:
        raise ValueError("prior_cov must hold positive variances, or be positive definite.")
    return np.linalg.inv(np.linalg.cholesky(cov))
