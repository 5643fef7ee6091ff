"""The table of strategy names."""

from typing import Any

from sklearn.base import clone

from skactive.inputs import check_choice
from skactive.strategies.acquisition import (
    ExpectedImprovement,
    ProbabilityOfImprovement,
    UpperConfidenceBound,
)
from skactive.strategies.acquisition import (
    ExpectedImprovement,
    ProbabilityOfImprovement,
    UpperConfidenceBound,
)
from skactive.strategies.base import Strategy
from skactive.strategies.baselines import Random
from skactive.strategies.custom import FunctionStrategy
from skactive.strategies.information import InformationGain
from skactive.strategies.space_filling import LatinHypercube, Sobol
from skactive.strategies.thompson import ThompsonSampling
from skactive.strategies.information import InformationGain
from skactive.strategies.space_filling import LatinHypercube, Sobol
from skactive.strategies.thompson import ThompsonSampling
from skactive.strategies.uncertainty import Entropy, LeastConfident, Margin, MaxStd
from skactive.strategies.variance import VarianceReduction

STRATEGIES: dict[str, type[Strategy]] = {
    "random": Random,
    "least_confident": LeastConfident,
    "margin": Margin,
    "entropy": Entropy,
    "max_std": MaxStd,
    "variance_reduction": VarianceReduction,
    "expected_improvement": ExpectedImprovement,
    "probability_of_improvement": ProbabilityOfImprovement,
    "ucb": UpperConfidenceBound,
    "thompson": ThompsonSampling,
    "information_gain": InformationGain,
    "latin_hypercube": LatinHypercube,
    "sobol": Sobol,
}


def make_strategy(strategy: Any, task: str, direction: int = 0) -> Strategy:
    """Turn a name, an object or a function into a strategy, and check that it suits the task."""
    made: Strategy
    if isinstance(strategy, Strategy):
        made = clone(strategy)
    elif callable(strategy):
        made = FunctionStrategy(strategy)
    else:
        made = STRATEGIES[check_choice(strategy, "strategy", STRATEGIES)]()
    if not _suits(made, task, direction):
        cause = f"is not defined for {task}" if task not in made.tasks else "seeks an optimum"
        suited = [name for name, kind in STRATEGIES.items() if _suits(kind, task, direction)]
        raise ValueError(
            f"Strategy {strategy!r} {cause}; use 'auto' or one of {', '.join(suited)}."
        )
    return made


def _suits(strategy: Strategy | type[Strategy], task: str, direction: int) -> bool:
    return task in strategy.tasks and (direction != 0 or not strategy.needs_direction)
