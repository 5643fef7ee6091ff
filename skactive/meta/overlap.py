"""Read past tasks in terms of today's factors, whatever their own bounds, levels and columns."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Floats, listing
from skactive.meta.tasks import PastTask
from skactive.spaces import Categorical, Real, Space
from skactive.spaces.factors import NumericFactor
from skactive.spaces.shorthand import Factor
from skactive.spaces.tables import read_levels, widen_levels

_MOST_OUTCOMES = 400


class Overlap:
    """The past runs and today's space, inside one box that holds both.

    A run that lacks a numeric factor is put at that factor's median, and one that lacks a
    categorical factor at a level of its own. A run with text where today's factor is a number,
    such as ``gamma="scale"``, has no place in the box and is left out.

    Parameters
    ----------
    runs : DataFrame
        The rows of all past tasks, one after the other.
    space : Space

    Attributes
    ----------
    box : Space
        It is the same for all spaces that the past covers.
    unit : ndarray of shape (n_runs, d)
        The past runs in the box's unit form; NaN for one that is left out.
    widened : Space
        Today's factors with the past's other levels added.
    """

    def __init__(self, runs: pd.DataFrame, space: Space) -> None:
        runs = _by_todays_names(runs, space.names)
        box: dict[Hashable, Factor] = {}
        widened, columns = dict(space.factors), []
        self._scale, self._shift = np.ones(len(space)), np.zeros(len(space))
        self._positions: dict[int, Floats] = {}
        for j, (name, factor) in enumerate(space.factors.items()):
            if isinstance(factor, Categorical):
                widened[name] = levels = _with_past_levels(runs[name], factor)
                box[name] = ordered = levels.with_levels(sorted(levels.levels, key=repr))
                # The last entry keeps -1, an unknown level, as it is.
                self._positions[j] = np.array([*np.ravel(ordered.find(factor.levels)), -1.0])
                columns.append(read_levels(runs[name], ordered, allow_unknown=False))
            else:
                numbers = _past_numbers(runs[name], factor)
                box[name] = covering = _covering_range(factor, numbers)
                ends = np.array([factor.low, max(factor.high, covering.high)], dtype=float)
                ends[0] = covering.low if ends[0] == ends[1] else ends[0]
                here, there = factor.to_unit(ends), covering.to_unit(ends)
                self._scale[j] = np.ptp(there) / np.ptp(here)
                self._shift[j] = there[0] - self._scale[j] * here[0]
                columns.append(covering.to_unit(numbers))
        self.box, self.widened, self.unit = Space(box), Space(widened), np.column_stack(columns)
        if np.isnan(self.unit).any(axis=1).all():
            name = space.names[int(np.isnan(self.unit).sum(axis=0).argmax())]
            raise ValueError(
                f"No past run fits the space: factor {name!r} is a number now, but meta_model "
                f"has {listing(runs[name].drop_duplicates().tolist())}."
            )

    def to_box(self, unit: Floats) -> Floats:
        """Turn runs in the unit form of today's space into that of the box."""
        moved = unit * self._scale + self._shift
        for j, positions in self._positions.items():
            moved[:, j] = positions[unit[:, j].astype(np.intp)]
        return moved


def stack_runs(tasks: Mapping[Hashable, PastTask]) -> pd.DataFrame:
    """Return the rows of all tasks in one table, indexed by task and row."""
    runs = pd.concat([task.X for task in tasks.values()], ignore_index=True)
    labels = [(name, row) for name, task in tasks.items() for row in range(len(task.y))]
    return runs.set_axis(pd.Index(labels, tupleize_cols=False))


def _by_todays_names(runs: pd.DataFrame, names: list[Any]) -> pd.DataFrame:
    known = list(runs.columns)
    if set(known).isdisjoint(names):
        unnamed = list(range(len(names))), [f"x{j}" for j in range(len(names))]
        if len(known) == len(names) and (known in unnamed or names in unnamed):
            return runs.set_axis(names, axis="columns")
        raise ValueError(
            f"meta_model knows none of the factors {listing(names)}; its past tasks have "
            f"the columns {listing(known)}."
        )
    return runs.reindex(columns=names)


def _with_past_levels(cells: pd.Series, factor: Categorical) -> Categorical:
    try:
        return widen_levels(cells, factor)
    except ValueError as error:
        raise ValueError(f"In the past tasks of meta_model: {error}") from None


def _past_numbers(cells: pd.Series, factor: NumericFactor) -> Floats:
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    given = numbers[np.isfinite(numbers)]
    usual = np.median(given) if len(given) else factor.from_unit(np.array(0.5))
    return np.where(cells.isna(), usual, np.where(np.isinf(numbers), np.nan, numbers))


def _covering_range(factor: NumericFactor, numbers: Floats) -> Real:
    known = numbers[numbers > (0 if factor.log else -math.inf)]
    low, high = float(known.min(initial=factor.low)), float(known.max(initial=factor.high))
    return Real(low, high if high > low else low + (abs(low) or 1.0), log=factor.log)


def past_outcomes(tasks: Mapping[Hashable, PastTask], space: Space) -> tuple[Floats, Floats]:
    """The runs of the tasks that had failures, in today's unit form, and which of them worked."""
    parts = [part for task in tasks.values() if len(task.failed) for part in (task.X, task.failed)]
    if not parts:
        return np.empty((0, len(space))), np.empty(0)
    runs = _by_todays_names(pd.concat(parts, ignore_index=True), space.names)
    succeeded = np.resize([1.0, 0.0], len(parts)).repeat(list(map(len, parts)))
    unit = np.empty((len(runs), len(space)))
    for j, (name, factor) in enumerate(space.factors.items()):
        if isinstance(factor, Categorical):
            unit[:, j] = read_levels(runs[name], factor, allow_unknown=True)
        else:
            unit[:, j] = factor.to_unit(_past_numbers(runs[name], factor))
    usable = np.flatnonzero(np.isfinite(unit).all(axis=1))
    kept = np.random.default_rng(0).permutation(usable)[:_MOST_OUTCOMES]
    return unit[kept], succeeded[kept]
