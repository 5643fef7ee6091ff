"""One labelled data set with its features extracted, and what a meta model is told about it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skactive.inputs import (
    Array,
    Bools,
    Floats,
    Ints,
    Rows,
    as_targets,
    infer_labels,
    missing_mask,
    seeded_clone,
)
from skactive.meta import MetaWarmStart
from skactive.selection.classifier import KernelRidgeClassifier
from skactive.selection.fingerprints import fingerprint
from skactive.selection.folds import Fold, thin
from skactive.selection.scaling import FeatureScaler
from skactive.selection.trials import SearchProblem
from skactive.timeseries import TimeSeriesFeatures, describe_functions, describe_table
from skactive.timeseries.catalogue import CATALOGUE_VERSION
from skactive.timeseries.panel import Panel, check_series

#: The default classifier's time is cubic in the series, and this many tell sets apart.
DEFAULT_TRIAL_SERIES = 600


def check_labelled_series(X: Rows, y: Any) -> tuple[Panel, Array]:
    """Validate series and their classes."""
    panel = check_series(X)
    if y is None:
        raise ValueError("A feature search requires y to be passed, but the target y is None.")
    y = column_or_1d(as_targets(y), warn=True)
    check_consistent_length(panel, y)
    if (missing := missing_mask(y)).any():
        raise ValueError(f"y has no label (NaN or None) for series {missing.argmax()}.")
    y = infer_labels(y)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    if len(np.unique(y)) < 2:
        raise ValueError(f"y holds one class only, {y.tolist()[0]!r}; a search needs at least two.")
    return panel, y


def check_classifier(estimator: Any) -> None:
    """Refuse what is neither a classifier nor None."""
    if estimator is not None and not is_classifier(estimator):
        raise ValueError(f"estimator must be a classifier; got {estimator!r}.")


@dataclass(frozen=True, eq=False)
class Description:
    """What a meta model keeps of a data set, apart from the trials."""

    meta_features: pd.Series
    column_features: pd.DataFrame
    provenance: dict[str, str]

    def prior(self, meta: MetaWarmStart) -> Floats:
        """Ask a meta model what each function will add; one it knows nothing about gets zero."""
        effects = meta.column_effects(self.meta_features, self.column_features)
        return np.asarray(effects.reindex(self.column_features.index, fill_value=0.0))


class Dataset:
    """The feature table of labelled series, extracted once."""

    def __init__(self, panel: Panel, y: Array, features: TimeSeriesFeatures) -> None:
        self.panel, self.y = panel, y
        self.features = features.fit(panel)
        self.table: Floats = np.asarray(features.transform(panel))
        self.names: list[str] = list(features.functions_)
        self.owners: Ints = pd.Index(self.names).get_indexer(features.column_functions_)

    def problem(
        self,
        estimator: BaseEstimator | None,
        folds: list[Fold],
        scoring: Any,
        seed: int,
        settings: Sequence[dict[str, Any]] = ({},),
    ) -> SearchProblem:
        """Set up the trials of an estimator, or of the default one."""
        if estimator is None:
            sample = partial(thin, y=self.y, most=DEFAULT_TRIAL_SERIES)
            folds = [(sample(train), sample(test)) for train, test in folds]
            # One penalty for all trials spares each an eigendecomposition.
            rows = sample(np.arange(len(self.y)))
            scaled = FeatureScaler().fit_transform(self.table[rows])
            estimator = KernelRidgeClassifier(
                KernelRidgeClassifier().fit(scaled, self.y[rows]).alpha_
            )
        estimator = seeded_clone(estimator, seed)
        return SearchProblem(
            self.table, self.owners, self.y, folds, estimator, scoring, list(settings)
        )

    def describe(self, estimator: BaseEstimator, scoring: Any) -> Description:
        """Compute the meta-features and each function's statistics, and note the origin."""
        provenance = {
            "estimator": " ".join(repr(estimator).split()),
            "metric": getattr(scoring, "__name__", str(scoring or "accuracy")),
            "catalogue": str(CATALOGUE_VERSION),
            "fingerprint": fingerprint(self.panel),
        }
        statistics = describe_functions(self.table, self.y, self.features.column_functions_)
        return Description(describe_table(self.table, self.y), statistics, provenance)


@dataclass(frozen=True, eq=False)
class TriedSets:
    """The trials of one data set: a mask over its functions and a score for each."""

    description: Description
    masks: Bools
    scores: Floats


def as_meta_data(records: dict[Hashable, TriedSets]) -> dict[str, Any]:
    """Stack data sets' records as the arguments of ``MetaWarmStart.fit``."""
    described = {name: record.description for name, record in records.items()}
    names = pd.Index(list(records), tupleize_cols=False)
    tried = [
        pd.DataFrame(record.masks.astype(int), columns=record.description.column_features.index)
        for record in records.values()
    ]
    return {
        "X": pd.concat(tried, ignore_index=True),
        "y": np.concatenate([record.scores for record in records.values()]),
        "tasks": names.repeat([len(part) for part in tried]).to_numpy(),
        "meta_features": pd.DataFrame([d.meta_features for d in described.values()], index=names),
        "column_features": pd.concat([d.column_features for d in described.values()], keys=names),
        "provenance": {name: d.provenance for name, d in described.items()},
    }
