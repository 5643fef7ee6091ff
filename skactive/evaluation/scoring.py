"""Score models on held-out rows, also while their labels lack some of the classes."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.metrics import get_scorer
from sklearn.utils.metaestimators import available_if

from skactive.evaluation.plot import Measure
from skactive.inputs import Array, Floats, Rows
from skactive.models.beliefs.unwrap import explaining_unseen_levels

Scorer: TypeAlias = Callable[[Any, Rows, Any], float]

#: The score of a search, which counts labelled rows and needs no scorer.
FOUND = "found"
_RESERVED = {"method", "repeat", "n", "cost", "seconds", "cpu_seconds", "inner_score"}
_LABELS = {"r2": "R²"}


def make_scorers(scoring: Any, classifier: bool, has_tags: bool = False) -> dict[str, Scorer]:
    """Name one scorer or several, in any of scikit-learn's forms."""
    if scoring is None:
        scoring = ("f1_micro" if has_tags else "accuracy") if classifier else "r2"
    if not isinstance(scoring, Mapping):
        several = scoring if isinstance(scoring, list | tuple) else [scoring]
        scoring = {one if isinstance(one, str) else "score": one for one in several}
        if len(scoring) < len(several):
            raise ValueError("Several scorers need distinct names: pass scoring as a dict.")
    if not scoring or _RESERVED & set(scoring):
        raise ValueError(f"scoring needs a scorer, and no name among {sorted(_RESERVED)}.")
    return {name: get_scorer(None if name == FOUND else scorer) for name, scorer in scoring.items()}


def score_all(scorers: Mapping[str, Scorer], model: Any, X: Rows, y: Any) -> dict[str, float]:
    """Apply each scorer to a fitted model."""
    with explaining_unseen_levels():
        return {name: float(scorer(model, X, y)) for name, scorer in scorers.items()}


def held_out_measures(scorers: Mapping[str, Scorer]) -> dict[str, Measure]:
    """Describe the scorers' columns. In scikit-learn a higher score is always better."""
    labels = {n: f"Held-out {_LABELS.get(n, n.replace('_', ' '))}" for n in scorers}
    return {n: Measure("Rows found" if n == FOUND else label) for n, label in labels.items()}


def constant_classifier(label: Any, classes: Array) -> DummyClassifier:
    """Predict the only class seen so far, on which most classifiers cannot be fitted."""
    return DummyClassifier().fit(np.zeros((len(classes), 1)), classes, 1.0 * (classes == label))


class AllClasses(ClassifierMixin, BaseEstimator):
    """A fitted classifier that gives probability zero to the classes that it has not met."""

    def __init__(self, model: Any, classes: Array) -> None:
        self.model = model
        self.classes = classes

    @property
    def classes_(self) -> Array:
        return self.classes

    def predict(self, X: Rows) -> Any:
        return self.model.predict(X)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Rows) -> Floats:
        return self._widen(self.model.predict_proba(X), 0.0)

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: Rows) -> Floats:
        scores = self.model.decision_function(X)
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return self._widen(scores, scores.min() - 1.0)

    def _widen(self, known: Floats, fill: float) -> Floats:
        wide = np.full((len(known), len(self.classes)), fill)
        wide[:, np.searchsorted(self.classes, self.model.classes_)] = known
        return wide
