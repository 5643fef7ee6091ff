"""One labelled data set with its features extracted, and what a meta model is told about it."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from skactive.base.folds import Split
from skactive.inputs import Array, Bools, Floats, Ints, Rows, paired, seeded_clone
from skactive.inputs.identity import row_ids
from skactive.inputs.targets import as_targets, infer_labels, missing_mask
from skactive.meta import MetaWarmStart
from skactive.selection.classifier import KernelRidgeClassifier
from skactive.selection.fingerprints import fingerprint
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
    y = column_or_1d(as_targets(paired(X, y)), warn=True)
    check_consistent_length(panel, y)
    if (missing := missing_mask(y)).any():
        raise ValueError(f"y has no label (NaN or None) for series {missing.argmax()}.")
    y = infer_labels(y)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    if len(np.unique(y)) < 2:
        raise ValueError(f"y holds one class only, {y.tolist()[0]!r}; a search needs at least two.")
    return panel, y


def thin(rows: Ints, y: Array, most: int) -> Ints:
    """Keep about ``most`` of the rows, evenly spaced within each class and at least one of each."""
    if len(rows) <= most:
        return rows
    ordered = rows[np.argsort(y[rows], kind="stable")]
    firsts = np.unique(y[ordered], return_index=True)[1]
    return np.sort(ordered[np.union1d(firsts, np.arange(most) * len(rows) // most)])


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

    def with_trials(self, masks: Bools, scores: Floats) -> dict[str, Any]:
        """The description beside a mask over the functions and a score for each trial, as JSON."""
        return {
            "X": masks.astype(int).tolist(),
            "y": scores.tolist(),
            "meta_features": self.meta_features.to_dict(),
            "column_features": self.column_features.to_dict("tight"),
            "provenance": self.provenance,
        }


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
        folds: list[Split],
        scoring: Any,
        seed: int,
        settings: list[dict[str, Any]],
    ) -> SearchProblem:
        """Set up the trials of an estimator, or of the default one."""
        if estimator is None:
            sample = partial(thin, y=self.y, most=DEFAULT_TRIAL_SERIES)
            folds = [(sample(train), sample(test)) for train, test in folds]
            # One penalty for all trials spares each an eigendecomposition.
            rows = sample(np.arange(len(self.y)))
            scaled = FeatureScaler().fit_transform(self.table[rows])
            alpha = KernelRidgeClassifier().fit(scaled, self.y[rows]).alpha_
            estimator = KernelRidgeClassifier(alpha)
        estimator = seeded_clone(estimator, seed)
        return SearchProblem(self.table, self.owners, self.y, folds, estimator, scoring, settings)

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


def as_meta_data(tasks: dict[Hashable, dict[str, Any]]) -> dict[str, Any]:
    """Stack data sets' trials as the arguments of ``MetaWarmStart.fit``."""
    names, parts = pd.Index(list(tasks), tupleize_cols=False), list(tasks.values())
    statistics = [pd.DataFrame.from_dict(part["column_features"], "tight") for part in parts]
    tried = [pd.DataFrame(p["X"], columns=s.index) for p, s in zip(parts, statistics, strict=True)]
    return {
        "X": pd.concat(tried, ignore_index=True),
        "y": np.concatenate([part["y"] for part in parts]),
        "tasks": names.repeat(list(map(len, tried))).to_numpy(),
        "meta_features": pd.DataFrame([part["meta_features"] for part in parts], index=names),
        "column_features": pd.concat(statistics, keys=names),
        "provenance": {name: part["provenance"] for name, part in tasks.items()},
    }


def check_not_empty(X: Rows) -> Panel:
    """Refuse a series without a single value, whose class could only be made up."""
    panel, ids = check_series(X), row_ids(X)
    for row in np.flatnonzero(~panel.lengths.any(axis=1)):
        name = "" if ids is None else f" (id {ids.tolist()[row]!r})"
        raise ValueError(f"Series {row}{name} holds no value, so it has no class to predict.")
    return panel
