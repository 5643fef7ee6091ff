"""Rules that turn a belief into the next thing to measure."""

from skactive.strategies.base import Request, ScoreStrategy, Strategy
from skactive.strategies.baselines import Random
from skactive.strategies.names import STRATEGIES, make_strategy
from skactive.strategies.uncertainty import Entropy, LeastConfident, Margin, MaxStd
from skactive.strategies.variance import VarianceReduction

__all__ = [
    "STRATEGIES",
    "Entropy",
    "LeastConfident",
    "Margin",
    "MaxStd",
    "Random",
    "Request",
    "ScoreStrategy",
    "Strategy",
    "VarianceReduction",
    "make_strategy",
]
