"""What an optimisation seeks."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import moocore
import numpy as np

from skactive.inputs.checks import check_choice
from skactive.inputs.tables import listing, number_or_nan
from skactive.inputs.types import Bools, Floats

GOALS = ("maximize", "minimize", "explore", "estimate")
#: The heading of a campaign's results.
RESULT = "result"
_SIGNS = {"maximize": 1, "minimize": -1}
_LIMIT = re.compile(r"\s*(<=?|>=?|≤|≥)(.*)")


@dataclass(frozen=True)
class Goal:
    """What is asked of one result: a direction or a target, and inclusive limits."""

    sign: int = 0
    target: float | None = None
    low: float = -math.inf
    high: float = math.inf

    @classmethod
    def read(cls, name: Hashable, given: Any) -> Self:
        """Read a direction, a target, a limit, a range or a list of those."""
        goal, clauses = cls(), given if isinstance(given, list | tuple) and given else [given]
        if isinstance(given, tuple) and len(given) == 2 and all(map(_is_number, given)):
            clauses = [f">= {given[0]}", f"<= {given[1]}"]
        for clause in clauses:
            limit = _LIMIT.fullmatch(clause) if isinstance(clause, str) else None
            if limit and math.isfinite(bound := number_or_nan(limit[2])):
                is_upper = limit[1] in ("<", "<=", "≤")
                if limit[1] in ("<", ">"):
                    bound = math.nextafter(bound, -math.inf if is_upper else math.inf)
                low, high = (-math.inf, bound) if is_upper else (bound, math.inf)
                goal = replace(goal, low=max(goal.low, low), high=min(goal.high, high))
            elif isinstance(clause, str) and clause in _SIGNS and not goal.is_optimised:
                goal = replace(goal, sign=_SIGNS[clause])
            elif _is_number(clause) and not goal.is_optimised:
                goal = replace(goal, target=float(clause))
            else:
                raise ValueError(
                    f"Cannot read the goal of {name!r}, {given!r}. Give 'maximize', 'minimize', a "
                    "number to aim at or a limit such as '<= 1.5'. A list can add limits to one "
                    "of those, as in ['maximize', '>= 50'] or ['>= 6', '<= 8']."
                )
        if goal.low >= goal.high:
            raise ValueError(f"The limits of {name!r}, {given!r}, leave no room between them.")
        return goal

    @property
    def is_optimised(self) -> bool:
        """Whether some values within the limits are better than others."""
        return bool(self.sign) or self.target is not None

    @property
    def is_limited(self) -> bool:
        """Whether some values are not acceptable."""
        return math.isfinite(self.low) or math.isfinite(self.high)

    def merit(self, values: Floats) -> Floats:
        """Turn results so that higher is better."""
        return self.sign * values if self.target is None else -np.abs(values - self.target)


@dataclass(frozen=True)
class Objective:
    """What is asked of each result. It is false if no optimum is sought.

    Parameters
    ----------
    goals : dict, optional
        For each result that matters, by name: ``"maximize"``, ``"minimize"``, a number to aim at,
        a limit such as ``"<= 1"``, a range ``(low, high)``, or a list that adds limits to one.
    ranges : dict, optional
        The least and the greatest value that a result can have.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive import Objective
    >>> Objective({"cost": "minimize"}).signed(3.0)
    -3.0
    >>> objective = Objective({"yield": "maximize", "pH": 7.0, "impurity": "<= 1"})
    >>> objective.is_best(np.array([[90, 6, 0.5], [80, 7, 0.5], [70, 6, 0.5], [99, 7, 2.0]]))
    array([ True,  True, False, False])
    """

    goals: Mapping[Hashable, Any] = field(default_factory=dict)
    ranges: Mapping[Hashable, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _ = self.each

    def __bool__(self) -> bool:
        return bool(self.goals)

    @cached_property
    def each(self) -> list[Goal]:
        """The goal of each result, in the order of the columns of any matrix of results."""
        return [Goal.read(name, given) for name, given in self.goals.items()]

    @cached_property
    def optimised(self) -> list[int]:
        """The positions of the results that have a direction or a target."""
        return [j for j, goal in enumerate(self.each) if goal.is_optimised]

    @property
    def has_direction(self) -> bool:
        """Whether exactly one result is optimised, and that one is to be high or low."""
        return len(self.optimised) == 1 and bool(self.each[self.optimised[0]].sign)

    @property
    def is_limited(self) -> bool:
        """Whether any result has a limit."""
        return any(goal.is_limited for goal in self.each)

    @cached_property
    def is_plain(self) -> bool:
        """Whether one result is to be high or low, and nothing else is asked."""
        return self.has_direction and not self.is_limited

    @cached_property
    def greater_is_better(self) -> bool:
        """Whether the one result that is optimised is to be high."""
        if not self.has_direction:
            raise ValueError(f"This needs one result to make high or low; got {dict(self.goals)}.")
        return self.each[self.optimised[0]].sign > 0

    @property
    def emphasis(self) -> str | None:
        """The end of the results that matters, if only one does: "high" or "low"."""
        return ("high" if self.greater_is_better else "low") if self.is_plain else None

    def signed(self, values: Any) -> Any:
        """Turn results so that higher is better, or turn such values back into results.

        Parameters
        ----------
        values : float or ndarray
            Results of the one output that is optimised.

        Returns
        -------
        float or ndarray
            The values, negated when minimising.
        """
        return values if self.greater_is_better else -values

    def merits(self, results: Floats) -> Floats:
        """Keep the results that are optimised, turned so that higher is better.

        Parameters
        ----------
        results : ndarray of shape (n, n_results)
            With one result, also of shape (n,).

        Returns
        -------
        ndarray of shape (n, n_optimised)
            For a target, minus the distance from it.
        """
        columns = results.reshape(len(results), len(self.each)).T
        merits = [self.each[j].merit(columns[j]) for j in self.optimised]
        return np.reshape(merits, (len(merits), len(results))).T

    def excess(self, results: Floats) -> Floats:
        """Say how far results lie beyond their limits.

        Parameters
        ----------
        results : ndarray of shape (n, n_results)
            With one result, also of shape (n,).

        Returns
        -------
        ndarray of shape (n, n_results)
            Zero where a limit is met, and NaN for a gap.
        """
        results = results.reshape(len(results), len(self.each))
        low, high = np.transpose([(goal.low, goal.high) for goal in self.each])
        return np.abs(results - results.clip(low, high))

    def possible(self, results: Floats) -> Floats:
        """Clip predictions to the ranges that the results can have.

        Parameters
        ----------
        results : ndarray of shape (n, n_results)
            With one result, of any shape.

        Returns
        -------
        ndarray
            Of the same shape.
        """
        ranges = [
            self.ranges.get(name, (-math.inf, math.inf)) for name in self.goals or self.ranges
        ]
        return np.clip(results, *np.transpose(ranges)) if self.ranges else results

    def is_best(self, results: Floats) -> Bools:
        """Mark the runs that meet the limits, and that no other such run dominates.

        Parameters
        ----------
        results : ndarray of shape (n, n_results)
            With one result, also of shape (n,). A run with a gap is never marked.

        Returns
        -------
        ndarray of bool of shape (n,)
            True on the Pareto front.
        """
        marks = np.all(self.excess(results) == 0, axis=1)
        marks[marks] = is_undominated(self.merits(results[marks]))
        return marks


def is_undominated(merits: Floats) -> Bools:
    """Mark the rows that no other beats in one column while matching it in all."""
    if merits.shape[1] < 2 or not len(merits):
        return np.all(merits == merits.max(axis=0, initial=-np.inf), axis=1)
    return moocore.is_nondominated(merits, maximise=True, keep_weakly=True)


def as_objective(goal: Any, result_range: Any = None) -> Objective:
    """Read a designer's ``goal`` and ``result_range``."""
    names = result_names(goal) or (RESULT,)
    if not isinstance(goal, Mapping):
        goal = {RESULT: goal} if check_choice(goal, "goal", GOALS) in _SIGNS else {}
    if not isinstance(result_range, Mapping | None):
        if len(names) > 1:
            raise ValueError(f"Give result_range by name, as {{{names[0]!r}: {result_range!r}}}.")
        result_range = {names[0]: result_range}
    ranges = {name: _read_range(name, given) for name, given in (result_range or {}).items()}
    check_result_names(ranges, names, "result_range")
    objective = Objective(dict(goal), ranges)
    for name, asked in zip(goal, objective.each, strict=True):
        low, high = ranges.get(name, (-math.inf, math.inf))
        if asked.low > high or asked.high < low:
            raise ValueError(f"The goal of {name!r}, {goal[name]!r}, is outside its result_range.")
    return objective


def result_names(goal: Any) -> tuple[Any, ...]:
    """The results that a goal names; none for a goal in one word."""
    if isinstance(goal, Mapping) and not goal:
        raise ValueError("goal names no result; give a dict such as {'yield': 'maximize'}.")
    return tuple(goal) if isinstance(goal, Mapping) else ()


def check_result_names(given: Iterable[Hashable], names: Iterable[Hashable], what: str) -> None:
    """Refuse a name that is not that of a result."""
    known = list(names)
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{what} names {listing(unknown)}, but the results are {listing(known)}.")


def _read_range(name: Hashable, given: Any) -> tuple[float, float]:
    low, high = given if np.shape(given) == (2,) else (math.nan, math.nan)
    low = -math.inf if low is None else number_or_nan(low)
    high = math.inf if high is None else number_or_nan(high)
    if not low < high:
        raise ValueError(f"The result_range of {name!r} must be (low, high); got {given!r}.")
    return low, high


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
