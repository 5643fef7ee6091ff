"""Choosing rows to label."""

from skactive.learning.learner import ActiveLearner
from skactive.learning.stopping import LowUtility, StablePredictions
from skactive.learning.stream import StreamSampler

__all__ = ["ActiveLearner", "LowUtility", "StablePredictions", "StreamSampler"]
