"""The only place that looks at an estimator's type: it turns any fitted one into a belief."""

from skactive.models.beliefs.base import Belief, ClassBelief, RegressionBelief
from skactive.models.beliefs.factory import make_belief

__all__ = ["Belief", "ClassBelief", "RegressionBelief", "make_belief"]
