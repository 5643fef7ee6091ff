"""Regressors with a prior on their parameters."""

from skactive.models.bayesian.base import BayesianModel
from skactive.models.bayesian.linear import BayesianLinearModel
from skactive.models.bayesian.parametric import ParametricModel
