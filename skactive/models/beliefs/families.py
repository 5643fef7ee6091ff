"""What kind of model an estimator holds, as the traits that other layers ask about."""

from collections.abc import Collection
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, svm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.utils import get_tags

from skactive.models.bayesian import BayesianModel
from skactive.models.beliefs.unwrap import parts_of, unwrap
from skactive.models.gp import GaussianProcess
from skactive.models.rivals import RivalModels

FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BAGGING = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
ADABOOST = (ensemble.AdaBoostClassifier, ensemble.AdaBoostRegressor)
BOOSTING = (
    *ADABOOST,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)
SVMS = (svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR)
# These have weights, but their predictions are not linear in them.
GLMS = (linear_model.GammaRegressor, linear_model.PoissonRegressor, linear_model.TweedieRegressor)


def has_settings(model: Any, free: str = "", **allowed: Collection[Any]) -> bool:
    """Whether each parameter is ``free`` to vary, has an ``allowed`` value, or has its default.

    A fast path names what it is tested for, so any other setting, a future one too, rules it out.
    """
    defaults, names = type(model)().get_params(deep=False), free.split()
    return all(
        name in names or (np.ndim(value) == 0 and value in (defaults[name], *allowed.get(name, ())))
        for name, value in model.get_params(deep=False).items()
    )


def has_prior(estimator: Any) -> bool:
    """Whether an estimator can predict before any result."""
    return isinstance(unwrap(estimator).model, BayesianModel | RivalModels)


def needs_few_results(estimator: Any) -> bool:
    """Whether an estimator is sound on two results, as neighbours or a search are not."""
    parts, bayesian = unwrap(estimator), GaussianProcess | GaussianProcessRegressor | BayesianModel
    return isinstance(parts.model, bayesian) and not parts.is_tuned


def own_process(estimator: Any) -> GaussianProcess | None:
    """The library's Gaussian process inside an estimator, if it learns and keeps its posterior."""
    parts = unwrap(estimator)
    is_own = getattr(type(parts.model), "posterior", None) is GaussianProcess.posterior
    return parts.model if is_own and not parts.is_frozen else None


def is_made_of_trees(estimator: Any) -> bool:
    """Whether an estimator is a tree or an ensemble of trees, from any library."""
    ensembles = [part for part in parts_of(estimator) if isinstance(part, BAGGING + ADABOOST)]
    has_default_trees = any(part.estimator is None for part in ensembles)
    return has_default_trees or any(hasattr(part, "max_depth") for part in parts_of(estimator))


def takes_series(estimator: Any) -> bool:
    """Whether an estimator, or any part of it, reads its rows as series of any length."""
    return any(get_tags(part).input_tags.three_d_array for part in parts_of(estimator))


def has_rivals(estimator: Any) -> bool:
    """Whether the question is which of several models is true."""
    return isinstance(unwrap(estimator).model, RivalModels)
