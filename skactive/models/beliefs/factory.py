"""Choose the belief that fits an estimator."""

from typing import Any

from sklearn import ensemble, linear_model, svm
from sklearn.base import is_classifier
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor

from skactive.inputs import Array, Rows
from skactive.models.beliefs.base import Belief
from skactive.models.beliefs.classification import ClassBelief
from skactive.models.beliefs.committee import BAGGING, FORESTS, VOTING
from skactive.models.beliefs.gaussian import NativeBelief, ProcessBelief
from skactive.models.beliefs.linear import LinearBelief
from skactive.models.beliefs.logistic import LogisticBelief, is_plain_logistic
from skactive.models.beliefs.process_classifier import ProcessClassBelief
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.beliefs.unwrap import unwrap

_FAMILIES: dict[str, tuple[type, ...]] = {
    "forest": FORESTS,
    "committee": BAGGING + VOTING,
    "gp": (GaussianProcessClassifier, GaussianProcessRegressor),
    "svm": (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR),
    "boosting": (
        ensemble.GradientBoostingClassifier,
        ensemble.GradientBoostingRegressor,
        ensemble.HistGradientBoostingClassifier,
        ensemble.HistGradientBoostingRegressor,
        ensemble.AdaBoostClassifier,
        ensemble.AdaBoostRegressor,
    ),
    # These have weights, but their predictions are not linear in them.
    "other": (
        linear_model.GammaRegressor,
        linear_model.PoissonRegressor,
        linear_model.TweedieRegressor,
    ),
}


def make_belief(estimator: Any, X: Rows, y: Array, seed: int) -> Belief:
    """Wrap an estimator that was fitted on ``X`` and ``y``; None gives a belief with no model."""
    if estimator is None:
        return Belief(None, X, y, seed, "none")
    model = unwrap(estimator).model
    family = _family(model)
    return _kind(model, family)(estimator, X, y, seed, family)


def _kind(model: Any, family: str) -> type[Belief]:
    if type(model) is linear_model.LogisticRegression and is_plain_logistic(model):
        return LogisticBelief
    if isinstance(model, GaussianProcessClassifier):
        return ProcessClassBelief
    if is_classifier(model):
        return ClassBelief
    if hasattr(model, "posterior"):
        return NativeBelief
    return {"gp": ProcessBelief, "linear": LinearBelief}.get(family, RegressionBelief)


def _family(model: Any) -> str:
    if hasattr(model, "posterior"):
        return "gp"
    for family, types in _FAMILIES.items():
        if isinstance(model, types):
            return family
    return "linear" if hasattr(model, "coef_") else "other"
