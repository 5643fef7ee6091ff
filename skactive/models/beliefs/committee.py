"""Committees: the members of an ensemble, or bootstrap refits of any other model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array

from skactive.inputs import Array, Floats, Ints, Rows, n_rows, take_rows

FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)
BAGGING = (ensemble.BaggingClassifier, ensemble.BaggingRegressor)
VOTING = (ensemble.VotingClassifier, ensemble.VotingRegressor)
BOOTSTRAP_MEMBERS = 10


@dataclass(frozen=True)
class Committee:
    """Fitted members of one model."""

    members: list[Any]
    #: All classes, sorted, as the members name them. Those of an ensemble name them by position.
    classes: Array
    #: Whether members take bare arrays, as those of forests and bagging do.
    takes_arrays: bool = False
    columns: list[Ints] | None = None

    def predict(self, features: Rows) -> Floats:
        """Predictions of shape (members, rows[, outputs])."""
        return np.stack([member.predict(seen) for member, seen in self._views(features)])

    def each_proba(self, features: Rows) -> Iterator[Floats]:
        """Each member's probabilities, of shape (rows, classes); a class it missed gets zero."""
        size = n_rows(features)
        for member, seen in self._views(features):
            proba = np.zeros((size, len(self.classes)))
            if hasattr(member, "predict_proba"):
                proba[:, self.classes.searchsorted(member.classes_)] = member.predict_proba(seen)
            else:
                proba[np.arange(size), self.classes.searchsorted(member.predict(seen))] = 1.0
            yield proba

    def _views(self, features: Rows) -> Iterator[tuple[Any, Rows]]:
        if self.takes_arrays:
            dtype = np.float32 if self.columns is None else None
            features = check_array(
                features, accept_sparse="csr", dtype=dtype, ensure_all_finite=False
            )
        for position, member in enumerate(self.members):
            yield member, features if self.columns is None else features[:, self.columns[position]]


def make_committee(model: Any, features: Rows, y: Array, seed: int) -> Committee:
    """Take the members of a fitted ensemble, or refit the model on bootstrap samples."""
    classes = np.asarray(model.classes_ if is_classifier(model) else [])
    codes = np.arange(len(classes))
    if isinstance(model, FORESTS):
        return Committee(model.estimators_, codes, takes_arrays=True)
    if isinstance(model, BAGGING):
        return Committee(model.estimators_, codes, True, model.estimators_features_)
    if isinstance(model, VOTING):
        return Committee(model.estimators_, codes)
    rng = np.random.default_rng(seed)
    # Resampling within classes keeps every member fittable, however rare a class is.
    strata = [np.flatnonzero(y == label) for label in classes] or [np.arange(len(y))]
    members = []
    for _ in range(BOOTSTRAP_MEMBERS):
        drawn = np.concatenate([rng.choice(stratum, len(stratum)) for stratum in strata])
        members.append(clone(model).fit(take_rows(features, drawn), y[drawn]))
    return Committee(members, classes)


def voting_ensemble(estimators: Sequence[Any]) -> Any:
    """Join unfitted estimators into one, whose committee they then are."""
    if len(estimators) < 2 or len({is_classifier(member) for member in estimators}) > 1:
        raise ValueError(
            "A committee needs two or more estimators, all classifiers or all regressors; "
            f"got {list(estimators)!r}."
        )
    named = [(f"member_{position}", member) for position, member in enumerate(estimators)]
    if not is_classifier(estimators[0]):
        return ensemble.VotingRegressor(named)
    soft = all(hasattr(member, "predict_proba") for member in estimators)
    return ensemble.VotingClassifier(named, voting="soft" if soft else "hard")
