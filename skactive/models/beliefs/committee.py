"""Committees: the members of an ensemble, or bootstrap refits of any other model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.utils import check_array

from skactive.inputs import Floats, Ints, Rows, n_rows, take_rows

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
    """Fitted members. Classifiers among them predict positions in the list of all classes."""

    members: list[Any]
    n_classes: int = 0
    #: Whether members take bare arrays, as those of forests and bagging do.
    takes_arrays: bool = False
    columns: list[Ints] | None = None

    def predict(self, features: Rows) -> Floats:
        """Predictions of shape (members, rows[, outputs])."""
        return np.stack([member.predict(seen) for member, seen in self._views(features)])

    def proba(self, features: Rows) -> Floats:
        """Probabilities of shape (members, rows, classes); a class a member missed gets zero."""
        size = n_rows(features)
        proba = np.zeros((len(self.members), size, self.n_classes))
        for votes, (member, seen) in zip(proba, self._views(features), strict=True):
            if hasattr(member, "predict_proba"):
                votes[:, member.classes_.astype(int)] = member.predict_proba(seen)
            else:
                votes[np.arange(size), member.predict(seen).astype(int)] = 1.0
        return proba

    def _views(self, features: Rows) -> Iterator[tuple[Any, Rows]]:
        if self.takes_arrays:
            dtype = np.float32 if self.columns is None else None
            features = check_array(
                features, accept_sparse="csr", dtype=dtype, ensure_all_finite=False
            )
        for position, member in enumerate(self.members):
            yield member, features if self.columns is None else features[:, self.columns[position]]


def make_committee(model: Any, features: Rows, y: NDArray[Any], seed: int) -> Committee:
    """Take the members of a fitted ensemble, or refit the model on bootstrap samples."""
    n_classes = len(model.classes_) if is_classifier(model) else 0
    if isinstance(model, FORESTS):
        return Committee(model.estimators_, n_classes, takes_arrays=True)
    if isinstance(model, BAGGING):
        return Committee(model.estimators_, n_classes, True, model.estimators_features_)
    if isinstance(model, VOTING):
        return Committee(model.estimators_, n_classes)
    rng = np.random.default_rng(seed)
    targets = np.searchsorted(model.classes_, y) if n_classes else y
    # Resampling within classes keeps every member fittable, however rare a class is.
    strata = [np.flatnonzero(targets == code) for code in range(n_classes)] or [np.arange(len(y))]
    members = []
    for _ in range(BOOTSTRAP_MEMBERS):
        drawn = np.concatenate([rng.choice(stratum, len(stratum)) for stratum in strata])
        members.append(clone(model).fit(take_rows(features, drawn), targets[drawn]))
    return Committee(members, n_classes)
