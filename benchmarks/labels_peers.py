"""scikit-activeml's pool strategies behind ``fit`` and ``query``."""

import inspect
import warnings

import numpy as np
from skactiveml import pool
from skactiveml.classifier import SklearnClassifier
from skactiveml.regressor import SklearnNormalRegressor, SklearnRegressor
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC


class Peer(BaseEstimator):
    """The peer's strategy ``name``, given the model in whichever form its ``query`` asks for."""

    def __init__(self, estimator, name, options=None, random_state=None):
        self.estimator = estimator
        self.name = name
        self.options = options
        self.random_state = random_state

    def fit(self, X, y):
        self.X_, self.y_ = X, np.asarray(y, dtype=float)
        return self

    def query(self, *, n):
        kind, options = getattr(pool, self.name), dict(self.options or {})
        classes = np.unique(self.y_[~np.isnan(self.y_)])
        if "classes" in inspect.signature(kind).parameters:
            options["classes"] = classes
        strategy = kind(**options, random_state=self.random_state)
        wanted = inspect.signature(strategy.query).parameters
        models = {}
        for role in wanted.keys() & {"clf", "reg", "estimator", "ensemble", "discriminator"}:
            models[role] = self._wrapped(role, classes)
        with warnings.catch_warnings(action="ignore"):
            return strategy.query(self.X_, self.y_, batch_size=n, **models)

    def _wrapped(self, role, classes):
        model, seed = clone(self.estimator), self.random_state
        if role == "discriminator":
            return SklearnClassifier(LogisticRegression(), classes=[0, 1], random_state=seed)
        if isinstance(model, SVC):
            model.set_params(probability=True)
        if role == "ensemble" and not hasattr(model, "bootstrap"):
            bagging = BaggingClassifier if is_classifier(model) else BaggingRegressor
            model = bagging(model, n_estimators=10, random_state=seed)
        if is_classifier(model):
            return SklearnClassifier(model, classes=classes, random_state=seed)
        has_spread = "return_std" in inspect.signature(model.predict).parameters
        return (SklearnNormalRegressor if has_spread else SklearnRegressor)(
            model, random_state=seed
        )
