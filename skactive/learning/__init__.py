"""Choosing rows to label."""

from skactive.learning.learner import ActiveLearner
from skactive.learning.pipeline import Pipeline, make_pipeline
from skactive.learning.stopping import LowUtility, StablePredictions
from skactive.learning.stream import StreamSampler
