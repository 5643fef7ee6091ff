"""The table of strategy names."""

from typing import Any

from sklearn.base import clone

from skactive.inputs import check_choice
from skactive.strategies.acquisition import (
    ExpectedImprovement,
    ProbabilityOfImprovement,
    UpperConfidenceBound,
)
from skactive.strategies.base import Strategy
from skactive.strategies.baselines import Random
from skactive.strategies.blends import DensityWeighted, GradientEntropy
from skactive.strategies.correction import ErrorCorrection
from skactive.strategies.coverage import Coverage, UncertainCoverage
from skactive.strategies.custom import FunctionStrategy
from skactive.strategies.disagreement import BALD, KLDisagreement, VoteEntropy
from skactive.strategies.diversity import BADGE, LCMD, CoreSet, TypiClust
from skactive.strategies.epig import EPIG
from skactive.strategies.information import InformationGain
from skactive.strategies.lookahead import (
    ExpectedErrorReduction,
    ExpectedModelChange,
    VarianceReduction,
)
from skactive.strategies.space_filling import LatinHypercube, Sobol
from skactive.strategies.thompson import ThompsonSampling
from skactive.strategies.uncertainty import Entropy, LeastConfident, Margin, MaxStd

STRATEGIES: dict[str, type[Strategy]] = {
    "random": Random,
    "least_confident": LeastConfident,
    "margin": Margin,
    "entropy": Entropy,
    "max_std": MaxStd,
    "variance_reduction": VarianceReduction,
    "vote_entropy": VoteEntropy,
    "kl_disagreement": KLDisagreement,
    "bald": BALD,
    "epig": EPIG,
    "expected_model_change": ExpectedModelChange,
    "expected_error_reduction": ExpectedErrorReduction,
    "density_weighted": DensityWeighted,
    "gradient_entropy": GradientEntropy,
    "coreset": CoreSet,
    "lcmd": LCMD,
    "badge": BADGE,
    "typiclust": TypiClust,
    "coverage": Coverage,
    "uncertain_coverage": UncertainCoverage,
    "error_correction": ErrorCorrection,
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
    elif isinstance(strategy, type) and issubclass(strategy, Strategy):
        raise TypeError(f"strategy must be an object, not a class: use {strategy.__name__}().")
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
