"""The only place that looks at an estimator's type: it turns any fitted one into a belief."""

from skactive.models.beliefs.base import Belief
from skactive.models.beliefs.classification import ClassBelief
from skactive.models.beliefs.factory import make_belief
from skactive.models.beliefs.regression import RegressionBelief

__all__ = ["Belief", "ClassBelief", "RegressionBelief", "make_belief"]
