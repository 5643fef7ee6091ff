"""Factors, constraints, encoding, space-filling samples and searches over a space."""

from skactive.spaces.categorical import Categorical
from skactive.spaces.factors import Discrete, Integer, Real
from skactive.spaces.space import Space
