"""Choose the belief that fits an estimator."""

from typing import Any

from numpy.typing import NDArray
from sklearn import ensemble, svm
from sklearn.base import is_classifier
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor

from skactive.inputs import Rows
from skactive.models.beliefs.base import Belief, ClassBelief, RegressionBelief
from skactive.models.beliefs.committee import BAGGING, FORESTS, VOTING
from skactive.models.beliefs.gaussian import NativeBelief, ProcessBelief
from skactive.models.beliefs.linear import LinearBelief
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
}


def make_belief(estimator: Any, X: Rows, y: NDArray[Any], seed: int) -> Belief:
    """Wrap an estimator that was fitted on ``X`` and ``y``; None gives a belief with no model."""
    if estimator is None:
        return Belief(None, X, y, seed, "none")
    model = unwrap(estimator).model
    family = _family(model)
    if is_classifier(model):
        return ClassBelief(estimator, X, y, seed, family)
    if hasattr(model, "posterior"):
        return NativeBelief(estimator, X, y, seed, family)
    exact = {"gp": ProcessBelief, "linear": LinearBelief}
    return exact.get(family, RegressionBelief)(estimator, X, y, seed, family)


def _family(model: Any) -> str:
    if hasattr(model, "posterior"):
        return "gp"
    for family, types in _FAMILIES.items():
        if isinstance(model, types):
            return family
    return "linear" if hasattr(model, "coef_") else "other"
