"""Choosing rows to label."""

from skactive.learning.learner import ActiveLearner

__all__ = ["ActiveLearner"]
