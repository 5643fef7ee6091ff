"""Models with a prior on their parameters, and the information that runs give about them."""

from skactive.models.bayesian.base import BayesianModel
from skactive.models.bayesian.discrimination import model_information_gain, model_probabilities
from skactive.models.bayesian.information import BoundWarning, Gain, expected_information_gain
from skactive.models.bayesian.knowledge import UndefinedWarning
from skactive.models.bayesian.linear import BayesianLinearModel
from skactive.models.bayesian.parametric import ParametricModel

__all__ = [
    "BayesianLinearModel",
    "BayesianModel",
    "BoundWarning",
    "Gain",
    "ParametricModel",
    "UndefinedWarning",
    "expected_information_gain",
    "model_information_gain",
    "model_probabilities",
]
