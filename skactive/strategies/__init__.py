"""Rules that turn a belief into the next thing to measure."""

from skactive.strategies.acquisition import (
    ExpectedImprovement,
    ProbabilityOfImprovement,
    UpperConfidenceBound,
)
from skactive.strategies.base import Request, ScoreStrategy, Strategy
from skactive.strategies.baselines import Random
from skactive.strategies.information import InformationGain
from skactive.strategies.names import STRATEGIES, make_strategy
from skactive.strategies.space_filling import LatinHypercube, Sobol
from skactive.strategies.thompson import ThompsonSampling
from skactive.strategies.uncertainty import Entropy, LeastConfident, Margin, MaxStd
from skactive.strategies.variance import VarianceReduction

__all__ = [
    "STRATEGIES",
    "Entropy",
    "ExpectedImprovement",
    "InformationGain",
    "LatinHypercube",
    "LeastConfident",
    "Margin",
    "MaxStd",
    "ProbabilityOfImprovement",
    "Random",
    "Request",
    "ScoreStrategy",
    "Sobol",
    "Strategy",
    "ThompsonSampling",
    "UpperConfidenceBound",
    "VarianceReduction",
    "make_strategy",
]
