"""Runs as a linear model sees them, and the tests that they allow before any result is in.

Whole plots make two strata of error. Each has a mean square, from the residuals within the plots
and from what the plots add (Henderson's method III). The variance of an estimate is a sum of the
two, whose degrees of freedom are Satterthwaite's. In a balanced design that is the classical ANOVA.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import orth

from skactive.design.classical.problem import independent
from skactive.design.classical.terms import Nonlinear, Terms
from skactive.inputs import Bools, Floats, Ints


@dataclass(frozen=True)
class Layout:
    """Runs with their blocks and whole plots; ``kept`` marks the terms that the space allows."""

    terms: Terms
    kept: Bools
    points: Floats
    blocks: Ints
    plots: Ints | None

    def __post_init__(self) -> None:
        if isinstance(self.terms, Nonlinear):
            raise TypeError(
                "This needs a model that is linear in its terms. Fit the ParametricModel to the "
                "results, and read its summary."
            )

    @cached_property
    def columns(self) -> pd.DataFrame:
        """Those of all terms, estimable or not."""
        return pd.DataFrame(self.terms.rows(self.points)[0, :, 0], columns=self.terms.names).loc[
            :, self.kept
        ]

    @cached_property
    def offsets(self) -> Floats:
        """The blocks' columns, centred so that the intercept is the mean over all runs."""
        indicators = pd.get_dummies(self.blocks, dtype=float).to_numpy()
        return (indicators - indicators.mean(axis=0))[:, 1:]

    @cached_property
    def is_estimable(self) -> Bools:
        """Whether each term is more than a sum of the blocks and of the terms before it."""
        rows = np.hstack([self.offsets, self.columns])
        return independent(rows[None], 1e-8)[self.offsets.shape[1] :]

    @cached_property
    def X(self) -> Floats:
        """The estimable terms, then the blocks."""
        return np.hstack([self.columns.loc[:, self.is_estimable], self.offsets])

    @property
    def names(self) -> pd.Index:
        """Those of the estimable terms."""
        return self.columns.columns[self.is_estimable].rename("term")

    @cached_property
    def indicators(self) -> Floats:
        """A column for each whole plot."""
        return (
            np.empty((len(self.X), 0))
            if self.plots is None
            else pd.get_dummies(self.plots, dtype=float).to_numpy()
        )

    @cached_property
    def is_whole_plot_term(self) -> Bools:
        """Whether each column of ``X`` is constant within every plot."""
        return np.abs(residuals(self.indicators, self.X)).max(axis=0) < 1e-9 * np.abs(self.X).max(
            axis=0
        )

    @cached_property
    def freedom(self) -> tuple[int, int]:
        """The degrees of freedom for error within the plots, and between them."""
        rank = basis(np.hstack([self.X, self.indicators])).shape[1]
        return len(self.X) - rank, rank - self.X.shape[1]

    @cached_property
    def plot_weight(self) -> float:
        """How many times the plots' variance the mean square between them holds."""
        return float(np.sum(residuals(self.X, self.indicators) ** 2)) / max(self.freedom[1], 1)

    def covariance(self, ratio: float) -> Floats | None:
        """That of the results, over the variance within plots; None without any."""
        return (
            None
            if self.plots is None
            else np.eye(len(self.X)) + ratio * self.indicators @ self.indicators.T
        )

    def estimator(self, ratio: float) -> Floats:
        """The matrix that turns results into generalised least squares estimates."""
        covariance = self.covariance(ratio)
        weighted = self.X if covariance is None else np.linalg.solve(covariance, self.X)
        return np.linalg.solve(self.X.T @ weighted, weighted.T)

    def variances(self, contrasts: Floats, squares: tuple[float, float]) -> tuple[Floats, Floats]:
        """The variance of some sums of the results, and its degrees of freedom.

        ``squares`` are the mean squares within and between plots.
        """
        of_runs = np.sum(contrasts**2, axis=1)
        of_plots = np.sum((contrasts @ self.indicators) ** 2, axis=1) / (self.plot_weight or 1.0)
        weights = np.array([of_runs - of_plots, of_plots])
        weights[np.abs(weights) < 1e-9 * of_runs] = 0.0
        parts = np.where(weights == 0, 0.0, weights * np.array(squares)[:, None])
        # A difference of mean squares could be negative.
        parts[0] = np.maximum(parts[0], -parts[1] / 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = np.where(weights == 0, 0.0, parts**2 / np.array(self.freedom)[:, None]).sum(
                axis=0
            )
            return parts.sum(axis=0), parts.sum(axis=0) ** 2 / spread


def basis(columns: Floats) -> Floats:
    """Orthonormal columns with the same span, whatever the scales."""
    lengths = np.linalg.norm(columns, axis=0)
    return orth(columns / np.where(lengths > 0, lengths, 1.0), 1e-9) if columns.size else columns


def residuals(columns: Floats, values: Floats) -> Floats:
    """What least squares on some columns leaves of the values."""
    span = basis(columns)
    return values - span @ (span.T @ values)
