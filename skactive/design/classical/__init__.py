"""Designs that are fixed before any run is made."""

from skactive.design.classical.analysis import Analysis
from skactive.design.classical.optimal import optimal_design
from skactive.design.classical.result import Design
from skactive.design.classical.standard import (
    factorial_design,
    latin_hypercube_design,
    sobol_design,
)
