"""Linear constraints as matrices on `values`, the (n, d) matrix of runs in the user's units."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from skactive.inputs import Bools, Floats
from skactive.spaces.factors import Discrete, Real
from skactive.spaces.parsing import Constraint
from skactive.spaces.shorthand import Factor
from skactive.spaces.sparsity import Sparsity

_RELATIVE_TOLERANCE = 1e-10
# A strict inequality stays this fraction of the finest resolution away from its bound.
_STRICT_MARGIN = 1e-4


def _resolution(factor: Factor) -> float:
    """Return the smallest change of a factor that matters."""
    if isinstance(factor, Discrete) and len(factor.values) > 1:
        return float(np.diff(factor.values).min())
    if isinstance(factor, Real):
        return factor.step or 1e-2 * (factor.low if factor.log else factor.high - factor.low)
    return min(abs(factor.high), 1.0) or 1.0


class LinearConstraints:
    """``A_ub @ x <= b_ub``, ``A_eq @ x == b_eq`` and ``low <= x <= high``.

    Attributes
    ----------
    involved : ndarray of bool
        Which factors appear in a constraint.
    sparsity : Sparsity or None
        How few ingredients of a mixture may be used.
    """

    sparsity: Sparsity | None = None

    def __init__(self, comparisons: Sequence[Constraint], factors: Sequence[Factor]) -> None:
        self.factors = list(factors)
        self.low = np.array([factor.low for factor in factors], dtype=float)
        self.high = np.array([factor.high for factor in factors], dtype=float)
        self.continuous = np.array([math.isinf(factor.n_levels) for factor in factors])
        self._resolution = np.array([_resolution(factor) for factor in factors])

        rows = np.array([row.coefficients for row in comparisons]).reshape(-1, len(factors))
        bounds = np.array([row.bound - self._margin(row) for row in comparisons])
        equal = np.array([row.relation == "==" for row in comparisons], dtype=bool)
        self.A_ub, self.b_ub = rows[~equal], bounds[~equal]
        self.A_eq, self.b_eq = rows[equal], bounds[equal]
        self.involved: Bools = np.asarray(rows.any(axis=0))

    def _margin(self, row: Constraint) -> float:
        if row.relation != "<":
            return 0.0
        effects = np.abs(row.coefficients) * self._resolution
        return _STRICT_MARGIN * float(effects[effects > 0].min())

    @cached_property
    def one_sided(self) -> tuple[Floats, Floats]:
        """All constraints as ``A @ x <= b``, with each equality as two rows."""
        rows = np.vstack([self.A_ub, self.A_eq, -self.A_eq])
        return rows, np.concatenate([self.b_ub, self.b_eq, -self.b_eq])

    def tolerance(self, rows: Floats, values: Floats) -> Floats:
        """Return the rounding error to forgive in ``rows @ values.T``."""
        # An offset adds only the rounding of the numbers themselves.
        magnitudes = np.minimum(np.abs(values), self.high - self.low) + self._resolution
        return np.abs(rows) @ (_RELATIVE_TOLERANCE * magnitudes + 4e-16 * np.abs(values)).T

    def satisfied(self, values: Floats) -> Bools:
        """Tell which runs meet the constraints. Bounds are not checked."""
        rows, bounds = self.one_sided
        excess = rows @ values.T - bounds[:, None]
        is_met = np.all(excess <= self.tolerance(rows, values), axis=0)
        return is_met if self.sparsity is None else is_met & self.sparsity.satisfied(values)

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """Bounds narrowed by what each constraint implies, given the other factors' bounds."""
        low, high = self.low, self.high
        rows, bounds = self.one_sided
        for _ in range(len(low)):
            least = np.minimum(rows * low, rows * high)
            room = bounds[:, None] - (least.sum(axis=1, keepdims=True) - least)
            limit = np.clip(room / np.where(rows == 0, 1.0, rows), low, high)
            low = np.vstack([low, np.where(rows < 0, limit, low)]).max(axis=0)
            high = np.vstack([high, np.where(rows > 0, limit, high)]).min(axis=0)
            high = np.maximum(low, high)
        return low, high

    @cached_property
    def _walls(self) -> tuple[Floats, Floats]:
        identity = np.eye(len(self.low))
        rows = np.vstack([self.A_ub, identity, -identity])
        return rows, np.concatenate([self.b_ub, self.high, -self.low])

    def interval(self, values: Floats, direction: Floats) -> tuple[Floats, Floats]:
        """Return the least and greatest t for which ``values + t * direction`` stays inside.

        The runs must be feasible and the direction must keep the equalities. Either may be a
        single vector or a matrix with one row per run.
        """
        rows, bounds = self._walls
        directions = np.atleast_2d(direction).T
        rates = rows @ directions
        # Moving along a wall must not be blocked by rounding in its rate.
        rates[np.abs(rates) <= 1e-12 * (np.abs(rows) @ np.abs(directions))] = 0.0
        met = rates.any(axis=1)
        slack = np.maximum(bounds[met, None] - rows[met] @ np.atleast_2d(values).T, 1e-200)
        closing = rates[met] / slack
        with np.errstate(divide="ignore"):
            least = -1 / np.abs(closing.min(axis=0, initial=0.0))
            greatest = 1 / np.abs(closing.max(axis=0, initial=0.0))
        shape = np.broadcast_shapes(np.shape(values), np.shape(direction))[:-1]
        return least.reshape(shape), greatest.reshape(shape)

    @cached_property
    def _correction(self) -> Floats:
        span = (self.high - self.low) * self.continuous
        size = np.linalg.norm(self.A_eq * span, axis=1, keepdims=True)
        size[size == 0] = 1.0
        return np.linalg.pinv(self.A_eq * span / size).T * span / size

    def restore_equalities(self, values: Floats) -> Floats:
        """Return the nearest runs that meet the equalities, moving continuous factors only."""
        return values - (values @ self.A_eq.T - self.b_eq) @ self._correction
