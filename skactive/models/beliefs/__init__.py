"""The only place that looks at an estimator's type or opens it: it fits any, and reads any."""

from skactive.models.beliefs.base import Belief
from skactive.models.beliefs.classification import ClassBelief
from skactive.models.beliefs.factory import ModelBelief, make_belief
from skactive.models.beliefs.fitting import fit_estimator, unmet_need
from skactive.models.beliefs.parametric import ParametricBelief, given_targets
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.beliefs.unwrap import unwrap
from skactive.models.inference.simulator import FactorValues
from skactive.models.information.estimate import target_names
from skactive.models.information.lookahead import Lookahead
