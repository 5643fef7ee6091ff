"""What a user may pass as ``strategy``."""

from typing import Any

from sklearn.base import clone

from skactive.inputs import check_choice
from skactive.strategies.base import STRATEGIES, Strategy
from skactive.strategies.custom import FunctionStrategy


def make_strategy(strategy: Any, task: str | None, seeks_optimum: bool = False) -> Strategy[Any]:
    """Turn a name, an object or a function into a strategy, and check that it suits the task."""

    def suits(kind: Any) -> bool:
        return task in kind.tasks and (seeks_optimum or not kind.needs_direction)

    made: Strategy[Any]
    if isinstance(strategy, Strategy):
        made = clone(strategy)
    elif isinstance(strategy, type) and issubclass(strategy, Strategy):
        raise TypeError(f"strategy must be an object, not a class: use {strategy.__name__}().")
    elif callable(strategy):
        made = FunctionStrategy(strategy)
    else:
        made = STRATEGIES[check_choice(strategy, "strategy", STRATEGIES)]()
    if not suits(made):
        cause = f"is not defined for {task}" if task not in made.tasks else "seeks an optimum"
        suited = ", ".join(name for name, kind in STRATEGIES.items() if suits(kind))
        raise ValueError(f"Strategy {strategy!r} {cause}; use 'auto' or one of {suited}.")
    return made
