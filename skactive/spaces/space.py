"""The settings that an experiment can take.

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
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from skactive.inputs import (
    Bools,
    Floats,
    Ints,
    Seed,
    as_generator,
    check_choice,
    check_count,
    check_memory,
)
from skactive.spaces.categorical import Categorical
from skactive.spaces.constraints import LinearConstraints
from skactive.spaces.enumeration import enumerate_values
from skactive.spaces.parsing import parse_constraint
from skactive.spaces.sampling import METHODS, neighbour_values, sample_values
from skactive.spaces.shorthand import as_factor, infer_factor
from skactive.spaces.tables import as_frame, read_levels, read_numbers, select_columns
from skactive.spaces.walk import Walk

_GRID_LIMIT = 100_000


class Space:
    """The factors of an experiment and the constraints between them.

    Parameters
    ----------
    factors : dict
        Each factor by name: a tuple ``(low, high)`` for a continuous range, a ``range`` for
        integers, a list of levels (ordered if they are all numbers), or a :class:`Real`,
        :class:`Integer`, :class:`Discrete` or :class:`Categorical`.
    constraints : list of str, default=()
        Linear rules such as ``"a + 2 * b <= 1"``, ``"a + b == 1"`` or ``"t1 < t2 < t3"``.
        They are parsed, never evaluated.
    mixture : list of str, optional
        Factors that sum to 1.
    feasible : callable, optional
        Any other rule. It gets a DataFrame of runs and returns one boolean per row.

    Attributes
    ----------
    names : list
        The factors' names, in the order of the columns of every table and matrix.
    categorical, discrete : ndarray of bool
        Which factors have unordered levels, and which have levels of any kind.
    n_levels : ndarray of float
        The number of levels of each factor; infinite for a continuous one.
    linear : LinearConstraints
        The linear constraints as matrices.

    Examples
    --------
    >>> from skactive import Space
    >>> space = Space({"a": (0, 1), "b": (0, 1), "solvent": ["THF", "DMF"]}, ["a + b <= 1"])
    >>> runs = space.sample(8, method="sobol", random_state=0)
    >>> bool((runs["a"] + runs["b"] <= 1).all())
    True
    """

    def __init__(
        self,
        factors: Mapping[Any, Any],
        constraints: Iterable[str] = (),
        mixture: Sequence[str] | None = None,
        feasible: Callable[[pd.DataFrame], Any] | None = None,
    ) -> None:
        if not isinstance(factors, Mapping):
            raise TypeError(f"A space is a dict of factors by name, or a Space; got {factors!r}.")
        if not factors:
            raise ValueError("A space needs at least one factor.")
        if feasible is not None and not callable(feasible):
            raise TypeError(f"`feasible` must be a function of a table of runs, got {feasible!r}.")
        self.factors = {name: as_factor(name, given) for name, given in factors.items()}
        self.constraints = (
            (constraints,) if isinstance(constraints, str) else (*(constraints or ()),)
        )
        self.mixture = None if mixture is None else tuple(mixture)
        self.feasible = feasible

        self.names = list(self.factors)
        members = list(self.factors.values())
        self.categorical = np.array([isinstance(factor, Categorical) for factor in members])
        self.n_levels = np.array([factor.n_levels for factor in members], dtype=float)
        self.discrete = np.isfinite(self.n_levels)
        comparisons = [row for rule in self.rules for row in parse_constraint(rule, self.names)]
        self.linear = LinearConstraints(comparisons, members)
        self.walk = Walk(self.linear)
        for j in np.flatnonzero(self.linear.involved & self.categorical):
            raise ValueError(
                f"Factor {self.names[j]!r} is categorical, so it cannot be in a linear "
                "constraint; pass that rule as a `feasible` function."
            )

    @classmethod
    def from_table(cls, table: Any) -> "Space":
        """Return the smallest box that holds a table of runs.

        A numeric column becomes a continuous range, log-scaled if its values are spread evenly
        over two decades or more. Any other column becomes a set of levels.
        """
        frame = as_frame(table)
        if frame.empty:
            raise ValueError(f"Cannot infer a space from an empty table of shape {frame.shape}.")
        columns = select_columns(frame, list(frame.columns))
        return cls({column.name: infer_factor(column) for column in columns})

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

    @property
    def mixtures(self) -> list[Ints]:
        """The positions of each group of factors whose sum is fixed."""
        groups = [(np.flatnonzero(row), row) for row in self.linear.A_eq]
        return [group for group, row in groups if len(group) > 1 and np.ptp(row[group]) == 0]

    def read(self, table: Any, unknown: Literal["raise", "other"] = "raise") -> Floats:
        """Check a table and return its values. Columns are matched by name.

        Numbers may lie outside the bounds. With ``unknown="other"``, a level that the space
        lacks gets the position -1 instead of raising an error.
        """
        columns = zip(self.factors.values(), select_columns(table, self.names), strict=True)
        return np.column_stack(
            [
                read_levels(column, factor, allow_unknown=unknown == "other")
                if isinstance(factor, Categorical)
                else read_numbers(column, factor)
                for factor, column in columns
            ]
        )

    def table(self, values: Floats) -> pd.DataFrame:
        """Return values as a table."""
        columns = {}
        for (name, factor), column in zip(self.factors.items(), values.T, strict=True):
            # Left to itself, pandas would turn a level None among texts into NaN.
            mixed = isinstance(factor, Categorical) and len(set(map(type, factor.levels))) > 1
            columns[name] = pd.Series(factor.column(column), dtype=object if mixed else None)
        return pd.DataFrame(columns)

    def to_unit(self, values: Floats) -> Floats:
        """Scale values to the unit form."""
        columns = zip(self.factors.values(), values.T, strict=True)
        return np.column_stack([factor.to_unit(column) for factor, column in columns])

    def from_unit(self, unit: Floats) -> Floats:
        """Return the values nearest to `unit` that lie within the bounds and on the levels."""
        columns = zip(self.factors.values(), unit.T, strict=True)
        return np.column_stack([factor.from_unit(column) for factor, column in columns])

    def encode(self, table: Any) -> Floats:
        """Check a table and return its unit form."""
        return self.to_unit(self.read(table))

    def decode(self, unit: Floats) -> pd.DataFrame:
        """Return the table of the nearest runs within the bounds and on the levels."""
        return self.table(self.from_unit(unit))

    def snap(self, unit: Floats) -> Floats:
        """Move runs within the bounds and onto the levels."""
        snapped = np.clip(unit, 0.0, 1.0)
        for j in np.flatnonzero(self.discrete):
            factor = self.factors[self.names[j]]
            snapped[:, j] = factor.to_unit(factor.from_unit(unit[:, j]))
        return snapped

    @property
    def one_hot_columns(self) -> Ints:
        """The position of the factor behind each column of `one_hot`."""
        widths = np.where(self.categorical, self.n_levels, 1).astype(np.intp)
        return np.repeat(np.arange(len(self)), widths)

    def one_hot(self, unit: Floats) -> Floats:
        """Replace each categorical column by one indicator per level."""
        owners = self.one_hot_columns
        positions = np.arange(len(owners)) - np.searchsorted(owners, owners)
        return np.where(self.categorical[owners], unit[:, owners] == positions, unit[:, owners])

    def unit_levels(self, j: int, limit: int | None = None) -> Floats:
        """Return the levels of factor `j` in unit form, evenly thinned to at most `limit`."""
        factor = self.factors[self.names[j]]
        if limit is None or factor.n_levels <= limit:
            return factor.to_unit(factor.level(np.arange(int(factor.n_levels))))
        ends = 0.0, factor.high if self.categorical[j] else 1.0
        return np.unique(factor.to_unit(factor.from_unit(np.linspace(*ends, limit))))

    def passes_function(self, values: Floats) -> Bools:
        """Tell which runs the `feasible` function allows."""
        if self.feasible is None or not len(values):
            return np.ones(len(values), dtype=bool)
        verdict = np.array(self.feasible(self.table(values)))
        if verdict.shape != (len(values),) or verdict.dtype != bool:
            raise ValueError(
                f"`feasible` gets a table of runs and must return one boolean per row; for "
                f"{len(values)} rows it returned shape {verdict.shape} of type {verdict.dtype}."
            )
        return verdict

    def is_feasible(self, unit: Floats) -> Bools:
        """Tell which runs are within bounds and, once on their levels, meet every constraint."""
        top = np.where(self.categorical, self.n_levels - 1, 1.0)
        inside = np.asarray(((unit >= -1e-9) & (unit <= top + 1e-9)).all(axis=1))
        if self.constrained:
            values = self.from_unit(unit)
            inside &= self.linear.satisfied(values)
            inside[inside] = self.passes_function(values[inside])
        return inside

    def sample_unit(self, n: int, method: str = "random", random_state: Seed = None) -> Floats:
        """Return `n` feasible runs in unit form. Runs of a discrete space may repeat."""
        check_choice(method, "method", METHODS)
        check_memory(64 * n * len(self), f"A sample of {n:,} runs")
        return self.to_unit(sample_values(self, n, method, as_generator(random_state)))

    def sample(self, n: int, method: str = "random", random_state: Seed = None) -> pd.DataFrame:
        """Return a table of feasible runs, distinct while the space has enough of them.

        Parameters
        ----------
        n : int
            The number of runs.
        method : {"random", "sobol", "latin_hypercube"}, default="random"
            How the runs are spread.
        random_state : int or Generator, optional
            Equal seeds give equal runs.
        """
        n, rng = check_count(n, "n"), as_generator(random_state)
        unit = self.sample_unit(n, method, rng)
        if self.discrete.any() and len(np.unique(unit, axis=0)) < n:
            spare = self.grid_unit(max(_GRID_LIMIT, 4 * n))
            spare = self.sample_unit(8 * n, "random", rng) if spare is None else spare
            distinct = pd.DataFrame(np.vstack([unit, rng.permutation(spare)])).drop_duplicates()
            unit = np.resize(distinct.to_numpy(), unit.shape)
        return self.decode(unit)

    def perturb(self, unit: Floats, rng: np.random.Generator, scale: float = 0.2) -> Floats:
        """Return a feasible random neighbour of each feasible run, or else the run itself."""
        values = neighbour_values(self, unit, rng, scale)
        return np.where(self.passes_function(values)[:, None], self.to_unit(values), unit)

    def grid_unit(self, limit: int = _GRID_LIMIT) -> Floats | None:
        """Return every feasible run in unit form, or None if there are more than `limit`."""
        values = enumerate_values(self.linear, limit)
        return None if values is None else self.to_unit(values[self.passes_function(values)])

    def grid(self, limit: int = _GRID_LIMIT) -> pd.DataFrame:
        """Return a table of every feasible run of a discrete space with at most `limit` runs."""
        for j in np.flatnonzero(~self.discrete):
            raise ValueError(f"Factor {self.names[j]!r} is continuous; give it levels or a step.")
        unit = self.grid_unit(limit)
        if unit is None:
            raise ValueError(
                f"The space has {self.size:,} combinations, too many to list with limit={limit:,}."
            )
        return self.decode(unit)

    def __len__(self) -> int:
        return len(self.factors)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Space) and self._definition() == other._definition()

    def _definition(self) -> tuple[Any, ...]:
        return list(self.factors.items()), self.rules, self.feasible

    def __repr__(self) -> str:
        options = {name: getattr(self, name) for name in ("constraints", "mixture", "feasible")}
        given = "".join(f", {name}={value!r}" for name, value in options.items() if value)
        return f"Space({self.factors!r}{given})"


SpaceLike: TypeAlias = Space | Mapping[Any, Any]


def as_space(space: SpaceLike) -> Space:
    """Return a space, building it if a plain dict of factors is given."""
    return space if isinstance(space, Space) else Space(space)
