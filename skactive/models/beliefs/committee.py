"""Committees: the members of an ensemble, or bootstrap refits of any other model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from sklearn import ensemble, get_config
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if

from skactive.inputs import Array, Floats, Ints, Records, Rows, n_rows
from skactive.inputs.records import WEIGHT
from skactive.models.beliefs.families import BAGGING, FORESTS
from skactive.models.beliefs.fitting import fit_estimator
from skactive.models.beliefs.unwrap import VOTING, unwrap, voters
from skactive.models.rivals import RivalModels

BOOTSTRAP_MEMBERS = 10


@dataclass(frozen=True)
class Committee:
    """Fitted members of one model."""

    members: list[Any]
    #: The share of each member in the vote; they sum to one.
    weights: Floats
    #: All classes, sorted, as the members name them. Those of an ensemble name them by position.
    classes: Array
    #: Whether members take bare arrays, as those of forests and bagging do.
    takes_arrays: bool = False
    columns: list[Ints] | None = None

    def predict(self, features: Rows) -> Floats:
        """Predictions of shape (members, rows[, outputs])."""
        return np.stack([member.predict(seen) for member, seen in self.views(features)])

    def each_proba(self, features: Rows, hard: bool = False) -> Iterator[Floats]:
        """Each member's probabilities, or its vote if ``hard``, of shape (rows, classes)."""
        size = n_rows(features)
        for member, seen in self.views(features):
            proba = np.zeros((size, len(self.classes)))
            if has_proba(member) and not hard:
                proba[:, self.classes.searchsorted(member.classes_)] = member.predict_proba(seen)
            else:
                proba[np.arange(size), self.classes.searchsorted(member.predict(seen))] = 1.0
            yield proba

    def proba(self, features: Rows, hard: bool = False) -> Floats:
        """The weighted mean of ``each_proba``."""
        return reduce(np.add, map(np.multiply, self.weights, self.each_proba(features, hard)))

    def views(self, features: Rows) -> Iterator[tuple[Any, Rows]]:
        if self.takes_arrays:
            dtype = np.float32 if self.columns is None else None
            features = check_array(features, "csr", dtype=dtype, ensure_all_finite=False)
        for position, member in enumerate(self.members):
            yield member, features if self.columns is None else features[:, self.columns[position]]


class _FitsRealLabels:
    """Fits each member as it would be fitted alone, where scikit-learn recodes the labels."""

    estimators: list[tuple[str, Any]]

    def fit(self, X: Rows, y: Array, sample_weight: Any = None) -> Self:
        def fitted(member: Any) -> Any:
            is_routed = get_config()["enable_metadata_routing"]
            name = WEIGHT if is_routed else unwrap(member).prefix + WEIGHT
            columns = {} if sample_weight is None else {name: sample_weight}
            return fit_estimator(member, replace(Records.of(X, y), columns=columns))

        self.estimators_ = [fitted(member) for _, member in self.estimators if member != "drop"]
        return self


class RegressorCommittee(_FitsRealLabels, ensemble.VotingRegressor):
    """The mean of several regressors, any of which may be frozen."""


class ClassifierCommittee(_FitsRealLabels, ensemble.VotingClassifier):
    """A vote of several classifiers, each of which keeps its own classes."""

    @property
    def classes_(self) -> Array:
        return np.unique(np.concatenate([member.classes_ for member in self.estimators_]))

    def predict(self, X: Rows) -> Array:
        return self.classes_[_of_voting(self).proba(X, self.voting == "hard").argmax(axis=1)]

    @available_if(lambda self: self.voting == "soft")
    def predict_proba(self, X: Rows) -> Floats:
        return _of_voting(self).proba(X)


def as_estimator(estimator: Any) -> Any:
    """Join a list of estimators into one. A voting ensemble with a frozen member is rebuilt so."""
    if type(estimator) in VOTING and any(member.is_frozen for member in voters(estimator)):
        kind = ClassifierCommittee if is_classifier(estimator) else RegressorCommittee
        return kind(**estimator.get_params(deep=False))
    if isinstance(estimator, dict):
        return RivalModels(estimator)
    if not isinstance(estimator, list | tuple):
        return estimator
    if len(estimator) < 2 or len({is_classifier(member) for member in estimator}) > 1:
        raise ValueError(
            "A committee needs two or more estimators, all classifiers or all regressors; "
            f"got {list(estimator)!r}."
        )
    named = [(f"member_{position}", member) for position, member in enumerate(estimator)]
    if not is_classifier(estimator[0]):
        return RegressorCommittee(named)
    return ClassifierCommittee(named, voting="soft" if all(map(has_proba, estimator)) else "hard")


def has_proba(model: Any) -> bool:
    """Whether a classifier gives probabilities; one-against-one processes only have the method."""
    is_duelling = getattr(unwrap(model).model, "multi_class", None) == "one_vs_one"
    return hasattr(model, "predict_proba") and not is_duelling


def own_committee(model: Any) -> Committee | None:
    """The members of a fitted ensemble."""
    if isinstance(model, VOTING):
        return _of_voting(model)
    if not isinstance(model, FORESTS + BAGGING):
        return None
    members, codes = model.estimators_, np.arange(len(getattr(model, "classes_", ())))
    columns = getattr(model, "estimators_features_", None)
    return Committee(members, np.full(len(members), 1 / len(members)), codes, True, columns)


def bootstrap_committee(model: Any, training: Records, seed: int) -> Committee:
    """Refit a model on bootstrap samples of what it was fitted on."""
    classes, rng = np.asarray(getattr(model, "classes_", [])), np.random.default_rng(seed)
    # Resampling within classes keeps every member fittable, however rare a class is.
    strata = [np.flatnonzero(training.y == c) for c in classes] or [np.arange(len(training))]
    members = []
    for _ in range(BOOTSTRAP_MEMBERS):
        drawn = training.take(np.concatenate([rng.choice(rows, len(rows)) for rows in strata]))
        members.append(clone(model).fit(drawn.X, drawn.y, **drawn.fit_params))
    return Committee(members, np.full(len(members), 1 / len(members)), classes)


def _of_voting(model: Any) -> Committee:
    weights = np.ones(len(model.estimators)) if model.weights is None else np.array(model.weights)
    weights = weights[[member != "drop" for _, member in model.estimators]]
    classes = np.asarray(getattr(model, "classes_", []))
    names = classes if isinstance(model, ClassifierCommittee) else np.arange(len(classes))
    return Committee(model.estimators_, weights / weights.sum(), names)
