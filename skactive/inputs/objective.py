"""What an optimisation seeks."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from skactive.inputs.checks import check_choice

GOALS = ("maximize", "minimize", "explore", "estimate")
#: The heading of a campaign's results.
RESULT = "result"


@dataclass(frozen=True)
class Objective:
    """Which outputs are to be made high or low. It is false if no optimum is sought.

    Parameters
    ----------
    goals : dict, optional
        ``"maximize"`` or ``"minimize"`` for each output that matters, by name.

    Examples
    --------
    >>> from skactive import Objective
    >>> Objective({"cost": "minimize"}).signed(3.0)
    -3.0
    """

    goals: Mapping[Hashable, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name, goal in self.goals.items():
            check_choice(goal, f"The goal of {name!r}", GOALS[:2])

    def __bool__(self) -> bool:
        return bool(self.goals)

    @property
    def greater_is_better(self) -> bool:
        """Whether the one output that is optimised is to be high."""
        if len(self.goals) != 1:
            raise ValueError(f"This needs one output to optimise; got {dict(self.goals)}.")
        return "maximize" in self.goals.values()

    @property
    def emphasis(self) -> str | None:
        """The end of the results that matters, if one does: "high" or "low"."""
        return ("high" if self.greater_is_better else "low") if self else None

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


def as_objective(goal: Any) -> Objective:
    """Read a designer's ``goal``."""
    return Objective({RESULT: goal} if check_choice(goal, "goal", GOALS) in GOALS[:2] else {})
