"""Spaces in which some factors are held at one setting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Array, Floats, Ints, listing
from skactive.spaces.factors import NumericFactor
from skactive.spaces.shorthand import Factor
from skactive.spaces.space import Space
from skactive.spaces.tables import read_column


@dataclass(frozen=True)
class Fixed(NumericFactor):
    """A factor with one value left, which keeps its scale, so that runs keep their unit form."""

    factor: Factor
    low: float
    high: float
    log: bool = False

    @property
    def n_levels(self) -> float:
        return 1

    def level(self, positions: Ints) -> Floats:
        return np.full(np.shape(positions), self.low)

    def rank(self, values: Floats) -> Floats:
        return np.zeros(np.shape(values))

    def to_unit(self, values: Floats) -> Floats:
        return self.factor.to_unit(values)

    def column(self, values: Floats) -> Array:
        return self.factor.column(values)


def positions_of(space: Space, names: Any, what: str) -> list[int]:
    """The columns of some factors, or of one."""
    names = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in names if name not in space.factors]:
        raise ValueError(
            f"{what} names {listing(unknown)}; the factors are {listing(space.names)}."
        )
    return [space.names.index(name) for name in names]


def read_fixed(space: Space, fixed: Mapping[Any, Any] | None) -> dict[int, float]:
    """Check settings by name, and return their values by column."""
    if not isinstance(fixed, Mapping | pd.Series | None):
        raise TypeError(f"fixed must be a dict of settings by factor; got {fixed!r}.")
    settings, values = {} if fixed is None else dict(fixed), {}
    for j, (name, cell) in zip(
        positions_of(space, settings, "fixed"), settings.items(), strict=True
    ):
        factor = space.factors[name]
        try:
            value = read_column(pd.Series([cell], name=name), factor, allow_unknown=False)
        except ValueError as error:
            error.add_note("That is in fixed. To add a level, use set_params(space=...).")
            raise
        # A condition that nobody chooses may lie between a range's steps, but not outside it.
        if not factor.low <= value[0] <= factor.high:
            raise ValueError(f"fixed holds {name!r} at {cell!r}, outside {factor!r}.")
        values[j] = float(value[0])
    return values


def fixing(space: Space, values: Mapping[int, float]) -> Space:
    """The space with these columns held at these values."""
    held = {space.names[j]: Fixed(space.factors[space.names[j]], v, v) for j, v in values.items()}
    return space.with_factors(held) if held else space
