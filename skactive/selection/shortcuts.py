"""Cheap trials for models that see their input only through inner products.

Such a model gives the same answers on any table with the same inner products, so a trial adds up
stored Gram matrices instead of handling thousands of columns.
"""

from collections.abc import Sequence
from copy import copy

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_regressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import (
    LogisticRegression,
    Ridge,
    RidgeClassifier,
    RidgeClassifierCV,
    RidgeCV,
)
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, NuSVR

from skactive.inputs import Array, Floats, Ints
from skactive.models.beliefs import unwrap
from skactive.selection.classifier import KernelRidgeClassifier
from skactive.selection.gram import FunctionGrams, Gram
from skactive.selection.kernel_model import N_LANDMARKS
from skactive.selection.regressor import KernelForestRegressor
from skactive.selection.ridge import predict_from_distances
from skactive.selection.trials import Candidate, RefittedTrials, SearchProblem, Trials

#: Past this many training series, matrices of all pairs cost more than they save.
MAX_SERIES = N_LANDMARKS
STORED_BYTES = 2**29

_COLUMNWISE = (SimpleImputer, StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler)
_KERNEL_MACHINES = (SVC, NuSVC, SVR, NuSVR)
_LABEL_METRICS = "accuracy", "balanced_acc", "f1", "jaccard", "matthews", "precision", "recall"


def make_trials(problem: SearchProblem, n_jobs: int | None = None) -> Trials:
    """Choose the cheapest way to get the scores of the plain computation."""
    parts = [unwrap(problem.model(setting)) for setting in range(len(problem.settings))]
    steps = parts[0].steps
    if (
        all(len(train) <= MAX_SERIES for train, _ in problem.folds)
        and all(type(step) in _COLUMNWISE for step in steps)
        and all(repr(part.steps) == repr(steps) for part in parts)
        and all(_sees_only_products(p.model) and not (p.is_tuned or p.is_frozen) for p in parts)
        # A scorer of the user's own may look at the columns or at the coefficients.
        and not callable(problem.scoring)
        and problem.weights is None
    ):
        return GramTrials(problem, list(steps), [part.model for part in parts])
    return RefittedTrials(problem, n_jobs)


class GramTrials:
    """Trials from Gram matrices, one stack a fold, scaled by that fold's training series."""

    is_slow = False

    def __init__(
        self, problem: SearchProblem, steps: list[BaseEstimator], models: list[BaseEstimator]
    ) -> None:
        self.models = models
        self.scorer = problem.scorer()
        self.is_regression = is_regressor(problem.estimator)
        self.counts_hits = not self.is_regression and problem.scoring in (
            None,
            "accuracy",
            "f1_micro",
        )
        self.needs_only_labels = self.counts_hits or str(problem.scoring).startswith(_LABEL_METRICS)
        self.grams, self.labels = [], []
        room = STORED_BYTES / len(problem.folds)
        for (train, test), scaled in zip(problem.folds, problem.scaled_tables(), strict=True):
            for step in map(clone, steps):
                scaled = np.asarray(step.fit(scaled[: len(train)]).transform(scaled))
            self.grams.append(FunctionGrams(scaled, len(train), problem.owners, room))
            classes, codes = np.unique(problem.y[train], return_inverse=True)
            self.labels.append((classes, codes, problem.y[test]))

    def score(self, candidates: Sequence[Candidate], folds: Sequence[int]) -> Floats:
        return np.array([[self._score(one, fold) for fold in folds] for one in candidates])

    def _score(self, candidate: Candidate, fold: int) -> float:
        gram, model = self.grams[fold].of(candidate.with_static), self.models[candidate.setting]
        classes, codes, truth = self.labels[fold]
        if isinstance(model, KernelForestRegressor) and model.alpha is not None:
            values = predict_from_distances(
                gram.squared_distances(), classes[codes, None], model.alpha
            )
            return self.scorer(_Values(), values[:, 0], truth)
        if self.needs_only_labels and (found := _predict(model, gram, codes)) is not None:
            predicted = classes[found]
            if self.counts_hits:
                return np.count_nonzero(predicted == truth) / len(truth)
            return self.scorer(_Answers(classes), predicted, truth)
        model = clone(model)
        if isinstance(model, _KERNEL_MACHINES):
            model.set_params(gamma=_gamma(model, gram))
        train, test = np.split(gram.coordinates(), [gram.n_train])
        return self.scorer(model.fit(train, classes[codes]), test, truth)


class _Answers(ClassifierMixin, BaseEstimator):
    """Hand finished predictions to a scikit-learn scorer, in the place of its X."""

    def __init__(self, classes: Array) -> None:
        self.classes_ = classes

    def predict(self, X: Array) -> Array:
        return X


class _Values(RegressorMixin, BaseEstimator):
    """The same for a regressor."""

    def predict(self, X: Array) -> Array:
        return X


def _sees_only_products(model: BaseEstimator) -> bool:
    # Exact types, since a subclass may do anything.
    if type(model) is KernelForestRegressor:
        return not model.n_estimators
    if type(model) in _KERNEL_MACHINES:
        return model.kernel in ("linear", "poly", "rbf", "sigmoid")
    if type(model) in (Ridge, RidgeCV, RidgeClassifier, RidgeClassifierCV, KernelRidgeClassifier):
        return not getattr(model, "positive", False)
    if type(model) is LogisticRegression:
        return not model.l1_ratio and getattr(model, "penalty", None) not in ("l1", "elasticnet")
    return type(model) is LinearSVC and model.penalty == "l2"


def _predict(model: BaseEstimator, gram: Gram, labels: Ints) -> Ints | None:
    """Label the test rows straight from the kernel, for the two commonest models."""
    if isinstance(model, KernelRidgeClassifier) and model.alpha is not None:
        targets = np.eye(labels.max() + 1)[labels]
        return predict_from_distances(gram.squared_distances(), targets, model.alpha).argmax(axis=1)
    if type(model) is SVC and model.kernel in ("linear", "rbf") and model.class_weight is None:
        train, test = np.split(_kernel(model, gram), [gram.n_train])
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svc = copy(model)  # quicker than a clone, and the model is never fitted itself
            svc.kernel = "precomputed"
            return svc.fit(train, labels).predict(test)
    return None


def _gamma(model: BaseEstimator, gram: Gram) -> float:
    if model.gamma == "scale":
        return 1 / (gram.n_columns * gram.variance) if gram.variance > 0 else 1.0
    return 1 / gram.n_columns if model.gamma == "auto" else float(model.gamma)


def _kernel(model: BaseEstimator, gram: Gram) -> Floats:
    if model.kernel == "linear":
        return gram.products
    exponents = gram.squared_distances()
    exponents *= -_gamma(model, gram)
    return np.exp(exponents, out=exponents)
