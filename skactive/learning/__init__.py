"""Choosing rows to label."""

from skactive.learning.estimates import Estimate
from skactive.learning.learner import ActiveLearner
from skactive.learning.pipeline import Pipeline, make_pipeline
from skactive.learning.recall import RecallReached
from skactive.learning.stopping import DiminishingReturns, LowUtility, StablePredictions
from skactive.learning.stream import StreamSampler
from skactive.learning.tester import ActiveTester
from skactive.learning.votes import Consensus, consensus
