"""Choose the belief that fits an estimator."""

from typing import Any, TypeAlias

from sklearn.base import is_classifier
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import BayesianRidge

from skactive.inputs import Records
from skactive.models.bayesian import BayesianLinearModel, ParametricModel
from skactive.models.beliefs.base import Belief
from skactive.models.beliefs.classification import ClassBelief
from skactive.models.beliefs.gaussian import FrozenRidgeBelief, NativeBelief, ProcessBelief
from skactive.models.beliefs.linear import LinearBelief, is_plain_ridge
from skactive.models.beliefs.logistic import LogisticBelief, is_plain_logistic
from skactive.models.beliefs.multilabel import MultiLabelBelief
from skactive.models.beliefs.parametric import LinearModelBelief, ParametricBelief, RivalsBelief
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.beliefs.unwrap import unwrap
from skactive.models.rivals import RivalModels

#: The belief of any fitted model.
ModelBelief: TypeAlias = ClassBelief | RegressionBelief


def make_belief(estimator: Any, records: Records, seed: int) -> Belief:
    """Wrap an estimator that was fitted on the records; None gives a belief with no model."""
    has_tags = estimator is not None and records.y.ndim > 1 and is_classifier(estimator)
    return (MultiLabelBelief if has_tags else _kind(estimator))(estimator, records, seed)


def _kind(estimator: Any) -> type[Belief]:
    if estimator is None:
        return Belief
    parts = unwrap(estimator)
    model, learns = parts.model, not parts.is_frozen
    if is_classifier(model):
        return LogisticBelief if learns and is_plain_logistic(model) else ClassBelief
    if isinstance(model, ParametricModel):
        return ParametricBelief
    if isinstance(model, RivalModels):
        return RivalsBelief
    if hasattr(model, "posterior"):
        return LinearModelBelief if isinstance(model, BayesianLinearModel) else NativeBelief
    if isinstance(model, GaussianProcessRegressor):
        return ProcessBelief
    if not learns and isinstance(model, BayesianRidge):
        return FrozenRidgeBelief
    return LinearBelief if learns and is_plain_ridge(model) else RegressionBelief
