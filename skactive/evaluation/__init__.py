"""Paired comparisons against random: one runner, one result type, its plots."""

from skactive.evaluation.designs import compare_designers
from skactive.evaluation.labels import compare_strategies
from skactive.evaluation.ranks import rank_methods
from skactive.evaluation.result import Comparison
from skactive.evaluation.searches import compare_searches
