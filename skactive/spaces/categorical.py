"""Unordered factors, and recognising their levels in tables that have been saved as text."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Array, Floats, Ints
from skactive.inputs.tables import READ_AS_MISSING, is_missing
from skactive.spaces.descriptors import as_coordinates, read_descriptors


def _as_saved(cell: object) -> Hashable:
    """Return a key that is the same before and after a trip through a text file."""
    text = str(cell)
    if text.lower() in ("true", "false"):
        return "1" if text.lower() == "true" else "0"
    try:
        return f"{float(text):.12g}"
    except ValueError:
        return text


def _identity(level: object) -> Hashable:
    return isinstance(level, str), str(level)


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Categorical:
    """A set of levels with no order: solvents, suppliers, kernels, on or off.

    Parameters
    ----------
    levels : iterable
        Any distinct values. Numbers given here are mere names, such as those of machines.
    descriptors : DataFrame, optional
        Numbers that describe each level, indexed by level: from one column to thousands, in any
        units. Models then predict an untried level from those like it. A gap counts as the
        column's median. Other rows are allowed, and describe the levels of past campaigns.

    Examples
    --------
    >>> from skactive import Categorical
    >>> Categorical(["THF", "DMF", None]).n_levels
    3
    """

    levels: tuple[Any, ...]
    descriptors: pd.DataFrame | None
    log = False
    low = 0.0

    def __init__(self, levels: Iterable[Any], descriptors: Any = None) -> None:
        if isinstance(levels, str):
            raise TypeError(f"Categorical needs a list of levels, got the text {levels!r}.")
        given = [level.item() if isinstance(level, np.generic) else level for level in levels]
        if not given:
            raise ValueError("Categorical needs at least one level.")
        distinct = {_identity(level): level for level in given}
        vars(self)["levels"] = tuple(distinct.values())
        if descriptors is not None:
            descriptors = read_descriptors(descriptors, self.levels, self.find)
        vars(self)["descriptors"] = descriptors

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Categorical) or self.levels != other.levels:
            return False
        if self.descriptors is None or other.descriptors is None:
            return self.descriptors is other.descriptors
        return self.descriptors is other.descriptors or self.descriptors.equals(other.descriptors)

    def __hash__(self) -> int:
        return hash(self.levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.levels, self.descriptors)

    def __repr__(self) -> str:
        given = (
            ""
            if self.descriptors is None
            else f", descriptors=<{self.descriptors.shape[1]} columns>"
        )
        return f"Categorical(levels={self.levels!r}{given})"

    @cached_property
    def coordinates(self) -> pd.DataFrame:
        """The descriptors as every model sees them, a row for each level; without any, no columns.

        They are ranked and standardised; more than eight become their principal components.
        """
        if self.descriptors is None:
            return pd.DataFrame(index=range(len(self.levels)))
        return as_coordinates(self.descriptors.iloc[: len(self.levels)])

    def with_levels(self, levels: Iterable[Any]) -> "Categorical":
        """Return a factor with other levels and the same descriptors.

        Parameters
        ----------
        levels : iterable
            A level that the descriptors lack is described by their median.

        Returns
        -------
        Categorical
            The new factor.
        """
        plain = Categorical(levels)
        if self.descriptors is None:
            return plain
        table = self.descriptors
        described = {found[0] for found in plain.find(table.index) if found}
        absent = [level for at, level in enumerate(plain.levels) if at not in described]
        usual = pd.DataFrame(
            [table.median()] * len(absent), pd.Index(absent, dtype=object, tupleize_cols=False)
        )
        return Categorical(plain.levels, pd.concat([table, usual]) if absent else table)

    @property
    def n_levels(self) -> float:
        """The number of levels."""
        return len(self.levels)

    @property
    def high(self) -> float:
        """The position of the last level."""
        return len(self.levels) - 1.0

    def level(self, positions: Ints) -> Floats:
        """Return the numeric form of levels, which is their position.

        Parameters
        ----------
        positions : ndarray of int of shape (n,)
            Positions among the levels, from zero.

        Returns
        -------
        ndarray of shape (n,)
            The same as floats.
        """
        return np.asarray(positions, dtype=float)

    def position(self, values: Floats) -> Ints:
        """Return the nearest position of a level.

        Parameters
        ----------
        values : ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.

        Returns
        -------
        ndarray of int of shape (n,)
            Positions among the levels, from zero.
        """
        return np.rint(np.clip(values, 0, self.high)).astype(np.intp)

    def snap(self, values: Floats) -> Floats:
        """Return the nearest position of a level, as a float.

        Parameters
        ----------
        values : ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.

        Returns
        -------
        ndarray of shape (n,)
            Whole numbers.
        """
        return self.level(self.position(values))

    def to_unit(self, values: Floats) -> Floats:
        """Return positions unchanged: they have no scale.

        Parameters
        ----------
        values : ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.

        Returns
        -------
        ndarray of shape (n,)
            The same.
        """
        return values

    from_unit = snap

    def draw(self, uniform: Floats, low: Floats | float, high: Floats | float) -> Floats:
        """Turn uniform numbers into equally likely positions from `low` to `high`.

        Parameters
        ----------
        uniform : ndarray of shape (n,)
            Numbers between 0 and 1.
        low, high : float or ndarray of shape (n,)
            The least and the greatest position.

        Returns
        -------
        ndarray of shape (n,)
            Settings in the factor's own units; for a categorical factor, positions of levels.
        """
        return self.snap(np.floor(low + uniform * (high - low + 1)))

    def column(self, values: Floats) -> Array:
        """Return the levels at these positions, in the type that the user's table should hold.

        Parameters
        ----------
        values : ndarray of int of shape (n,)
            Positions among the levels, from zero.

        Returns
        -------
        ndarray of shape (n,)
            The levels.
        """
        if {type(level) for level in self.levels} in ({bool}, {int}, {float}):
            return np.array(self.levels)[self.position(values)]
        return np.fromiter(self.levels, dtype=object)[self.position(values)]

    def find(self, cells: Iterable[Any]) -> list[list[int]]:
        """Return, for each cell of a table, the positions of the levels that it can stand for.

        Parameters
        ----------
        cells : iterable
            Entries of a table.

        Returns
        -------
        list of list of int
            Empty for an unknown cell, and longer than one for an ambiguous one.
        """
        exact = {_identity(level): [at] for at, level in enumerate(self.levels)}
        saved: dict[Hashable, list[int]] = {}
        for at, level in enumerate(self.levels):
            saved.setdefault(_as_saved(level), []).append(at)
        empty = [at for at, level in enumerate(self.levels) if is_missing(level)]
        blank = [at for at, name in enumerate(self.levels) if str(name).lower() in READ_AS_MISSING]

        def matches(cell: object) -> list[int]:
            if _identity(cell) in exact:
                return exact[_identity(cell)]
            if is_missing(cell):
                return blank
            return empty if str(cell) == "" else saved.get(_as_saved(cell), [])

        return [matches(cell) for cell in cells]
