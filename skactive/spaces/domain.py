"""The geometry of a space: its factors, its constraints and the forms of its runs.

A set of n runs of d factors has three forms:

table
    A DataFrame in the user's units.
values
    An (n, d) float matrix in the user's units, where a categorical column holds the position of
    its level. Constraints are linear in this form.
unit
    The same with each numeric column scaled so that its bounds are 0 and 1, after taking
    logarithms for a log-scaled factor. Models and searches work in this form.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from skactive.inputs import Bools, Floats, Ints, check_count, select_columns
from skactive.spaces.categorical import Categorical
from skactive.spaces.constraints import LinearConstraints
from skactive.spaces.factors import is_number
from skactive.spaces.parsing import parse_constraint
from skactive.spaces.shorthand import as_factor
from skactive.spaces.sparsity import Sparsity
from skactive.spaces.tables import read_column
from skactive.spaces.walk import Walk

_OPTIONS = "constraints", "mixture", "feasible", "max_active", "min_amount"
_TRACE = 0.005  # of an ingredient's range


class Domain:
    """Factors and constraints, and the conversions between the three forms of a run."""

    def __init__(
        self,
        factors: Mapping[Any, Any],
        constraints: Iterable[str] = (),
        mixture: Sequence[str] | None = None,
        feasible: Callable[[pd.DataFrame], Any] | None = None,
        max_active: int | None = None,
        min_amount: float = 0.0,
    ) -> None:
        if not isinstance(factors, Mapping):
            raise TypeError(f"A space is a dict of factors by name, or a Space; got {factors!r}.")
        if not factors:
            raise ValueError("A space needs at least one factor.")
        if feasible is not None and not callable(feasible):
            raise TypeError(f"`feasible` must be a function of a table of runs, got {feasible!r}.")
        self.factors = {name: as_factor(name, given) for name, given in factors.items()}
        is_one = isinstance(constraints, str)
        self.constraints: tuple[Any, ...] = (constraints,) if is_one else tuple(constraints or ())
        self.mixture = None if mixture is None else tuple(mixture)
        self.feasible, self.max_active, self.min_amount = feasible, max_active, min_amount

        self.names = list(self.factors)
        members = list(self.factors.values())
        self.categorical = np.array([isinstance(factor, Categorical) for factor in members])
        self.n_levels = np.array([factor.n_levels for factor in members], dtype=float)
        self.discrete = np.isfinite(self.n_levels)
        self._top = np.maximum([factor.to_unit(np.array(factor.high)) for factor in members], 1.0)
        comparisons = [row for rule in self.rules for row in parse_constraint(rule, self.names)]
        self.linear = LinearConstraints(comparisons, members)
        self.linear.sparsity = self._sparsity()
        self.walk = Walk(self.linear)
        for j in np.flatnonzero(self.linear.involved & self.categorical):
            raise ValueError(
                f"Factor {self.names[j]!r} is categorical, so it cannot be in a linear "
                "constraint; pass that rule as a `feasible` function."
            )

    def _sparsity(self) -> Sparsity | None:
        if not (is_number(self.min_amount) and self.min_amount >= 0):
            raise ValueError(f"min_amount must be a number, zero or more; got {self.min_amount!r}.")
        if self.max_active is None and not self.min_amount:
            return None
        groups = mixtures(self)[-1:] if self.mixture else mixtures(self)
        if len(groups) != 1 or (self.linear.low[groups[0]] < 0).any():
            raise ValueError(
                "max_active and min_amount need one set of ingredients that cannot be negative: "
                "give mixture=, or one constraint such as 'a + b + c == 100'."
            )
        most = (
            len(groups[0])
            if self.max_active is None
            else check_count(self.max_active, "max_active")
        )
        return Sparsity(groups[0], most, float(self.min_amount))

    @property
    def rules(self) -> tuple[str, ...]:
        """The linear constraints as text, the mixture's included."""
        if self.mixture is None:
            return self.constraints
        return (*self.constraints, " + ".join(map(str, self.mixture)) + " == 1")

    @property
    def constrained(self) -> bool:
        """Whether anything but bounds and levels limits the runs."""
        return bool(self.rules) or self.feasible is not None

    @property
    def size(self) -> float:
        """The number of combinations of levels, ignoring constraints; infinite if continuous."""
        if not self.discrete.all():
            return math.inf
        return math.prod(factor.n_levels for factor in self.factors.values())

    def read(self, table: Any, unknown: Literal["raise", "other"] = "raise") -> Floats:
        """Check a table and return its values. Columns are matched by name.

        Numbers may lie outside the bounds. With ``unknown="other"``, a level that the space
        lacks gets the position -1 instead of raising an error.

        Parameters
        ----------
        table : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        unknown : {"raise", "other"}, default="raise"
            What to do with a level that the space lacks.

        Returns
        -------
        ndarray of shape (n_runs, n_factors)
            Numbers in their own units, and levels as positions.
        """
        columns = zip(self.factors.values(), select_columns(table, self.names), strict=True)
        return np.column_stack([read_column(c, f, unknown == "other") for f, c in columns])

    def table(self, values: Floats) -> pd.DataFrame:
        """Return values as a table.

        Parameters
        ----------
        values : ndarray of shape (n_runs, n_factors)
            Numbers in their own units, and levels as positions.

        Returns
        -------
        DataFrame of shape (n_runs, n_factors)
            The runs in the user's units.
        """
        columns = {}
        for (name, factor), column in zip(self.factors.items(), values.T, strict=True):
            # Left to itself, pandas would turn a level None among texts into NaN.
            mixed = isinstance(factor, Categorical) and len(set(map(type, factor.levels))) > 1
            columns[name] = pd.Series(factor.column(column), dtype=object if mixed else None)
        return pd.DataFrame(columns)

    def to_unit(self, values: Floats) -> Floats:
        """Scale values to the unit form.

        Parameters
        ----------
        values : ndarray of shape (n_runs, n_factors)
            Numbers in their own units, and levels as positions.

        Returns
        -------
        ndarray of shape (n_runs, n_factors)
            Numbers scaled so that the bounds are 0 and 1, and levels as positions.
        """
        columns = zip(self.factors.values(), values.T, strict=True)
        return np.column_stack([factor.to_unit(column) for factor, column in columns])

    def from_unit(self, unit: Floats) -> Floats:
        """Return the values nearest to `unit` that lie within the bounds and on the levels.

        Parameters
        ----------
        unit : ndarray of shape (n_runs, n_factors)
            Numbers scaled so that the bounds are 0 and 1, and levels as positions.

        Returns
        -------
        ndarray of shape (n_runs, n_factors)
            Numbers in their own units, and levels as positions.
        """
        columns = zip(self.factors.values(), unit.T, strict=True)
        return np.column_stack([factor.from_unit(column) for factor, column in columns])

    def encode(self, table: Any) -> Floats:
        """Check a table and return its unit form.

        Parameters
        ----------
        table : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.

        Returns
        -------
        ndarray of shape (n_runs, n_factors)
            Numbers scaled so that the bounds are 0 and 1, and levels as positions.
        """
        return self.to_unit(self.read(table))

    def decode(self, unit: Floats) -> pd.DataFrame:
        """Return the table of the nearest runs within the bounds and on the levels.

        Parameters
        ----------
        unit : ndarray of shape (n_runs, n_factors)
            Numbers scaled so that the bounds are 0 and 1, and levels as positions.

        Returns
        -------
        DataFrame of shape (n_runs, n_factors)
            The runs in the user's units.
        """
        return self.table(self.from_unit(unit))

    def is_feasible(self, unit: Floats) -> Bools:
        """Tell which runs are within bounds and, once on their levels, meet every constraint.

        Parameters
        ----------
        unit : ndarray of shape (n_runs, n_factors)
            Numbers scaled so that the bounds are 0 and 1, and levels as positions.

        Returns
        -------
        ndarray of bool of shape (n_runs,)
            True for a feasible run.
        """
        inside = np.asarray(((unit >= -1e-9) & (unit <= self._top + 1e-9)).all(axis=1))
        if self.constrained:
            values = self.from_unit(unit)
            inside &= self.linear.satisfied(values)
            inside[inside] = passes_function(self, values[inside])
        return inside

    def with_factors(self, factors: Mapping[Any, Any]) -> Self:
        """Return the same space with some of its factors replaced.

        Parameters
        ----------
        factors : dict
            The new factors by name.

        Returns
        -------
        Space
            With the same constraints.
        """
        return type(self)({**self.factors, **factors}, *(getattr(self, name) for name in _OPTIONS))

    def __len__(self) -> int:
        return len(self.factors)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Domain) and self._definition() == other._definition()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.factors, *(getattr(self, name) for name in _OPTIONS))

    def _definition(self) -> tuple[Any, ...]:
        return (
            list(self.factors.items()),
            self.rules,
            self.feasible,
            self.max_active,
            self.min_amount,
        )

    def __repr__(self) -> str:
        options = {name: getattr(self, name) for name in _OPTIONS}
        given = "".join(f", {name}={value!r}" for name, value in options.items() if value)
        return f"Space({self.factors!r}{given})"


def snap(space: Domain, unit: Floats) -> Floats:
    """Move runs within the bounds and onto the levels."""
    snapped = np.clip(unit, 0.0, 1.0)
    for j in np.flatnonzero(space.discrete):
        factor = space.factors[space.names[j]]
        snapped[:, j] = factor.to_unit(factor.from_unit(unit[:, j]))
    return snapped


def described(space: Domain) -> dict[int, pd.DataFrame]:
    """The coordinates of the levels of each factor that has descriptors, by its column."""
    factors = enumerate(space.factors.values())
    levels = {j: factor for j, factor in factors if isinstance(factor, Categorical)}
    return {
        j: f.coordinates
        for j, f in levels.items()
        if f.descriptors is not None and f.coordinates.size
    }


def one_hot(space: Domain, unit: Floats) -> Floats:
    """Replace each categorical column by one indicator per level."""
    widths = np.where(space.categorical, space.n_levels, 1).astype(np.intp)
    owners = np.repeat(np.arange(len(space)), widths)
    positions = np.arange(len(owners)) - np.searchsorted(owners, owners)
    return np.where(space.categorical[owners], unit[:, owners] == positions, unit[:, owners])


def unit_levels(space: Domain, j: int, limit: int | None = None) -> Floats:
    """Return the levels of factor `j` in unit form, evenly thinned to at most `limit`."""
    factor = space.factors[space.names[j]]
    if limit is None or factor.n_levels <= limit:
        return factor.to_unit(factor.level(np.arange(int(factor.n_levels))))
    ends = 0.0, factor.high if space.categorical[j] else 1.0
    return np.unique(factor.to_unit(factor.from_unit(np.linspace(*ends, limit))))


def passes_function(space: Domain, values: Floats) -> Bools:
    """Tell which runs the `feasible` function allows."""
    if space.feasible is None or not len(values):
        return np.ones(len(values), dtype=bool)
    verdict = np.array(space.feasible(space.table(values)))
    if verdict.shape != (len(values),) or verdict.dtype != bool:
        raise ValueError(
            f"`feasible` gets a table of runs and must return one boolean per row; for "
            f"{len(values)} rows it returned shape {verdict.shape} of type {verdict.dtype}."
        )
    return verdict


def mixtures(space: Domain) -> list[Ints]:
    """The positions of each group of factors whose sum is fixed."""
    groups = [(np.flatnonzero(row), row) for row in space.linear.A_eq]
    return [group for group, row in groups if len(group) > 1 and np.ptp(row[group]) == 0]


def without_traces(space: Domain, unit: Floats) -> Floats:
    """Set each ingredient of a mixture that is all but at its least amount to exactly that."""
    for group in mixtures(space):
        low, free = space.linear.low[group], space.linear.continuous[group]
        free = free & [not space.factors[space.names[j]].log for j in group]
        values = space.from_unit(unit)
        is_trace = (unit[:, group] < _TRACE) & free
        traces = (values[:, group] - low) * is_trace
        # The continuous ingredient with the most room above and below makes up the total.
        room = np.minimum(values[:, group] - low, space.linear.high[group] - values[:, group])
        room = np.where(free & ~is_trace, room, -1.0)
        values[:, group] = np.where(is_trace, low, values[:, group])
        values[np.arange(len(unit)), group[room.argmax(axis=1)]] += traces.sum(axis=1)
        moved = space.to_unit(values)
        unit = np.where((is_trace.any(axis=1) & space.is_feasible(moved))[:, None], moved, unit)
    return unit
