"""One labelled data set with its features extracted, and what a meta model is told about it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from skactive.base.folds import Split
from skactive.inputs import Bools, Floats, Ints, Rows, listing, seeded_clone
from skactive.inputs.identity import row_ids
from skactive.meta import MetaWarmStart
from skactive.selection.classifier import KernelRidgeClassifier
from skactive.selection.fingerprints import fingerprint
from skactive.selection.kernel_model import KernelModel
from skactive.selection.labelled import Labelled
from skactive.selection.refit import fit_sample
from skactive.selection.regressor import KernelForestRegressor
from skactive.selection.scaling import FeatureScaler
from skactive.selection.trials import SearchProblem
from skactive.timeseries import TimeSeriesFeatures, describe_functions, describe_table
from skactive.timeseries.catalogue import CATALOGUE_VERSION
from skactive.timeseries.landmarks import series_landmarks
from skactive.timeseries.panel import Panel, check_series

#: The default classifier's time is cubic in the series, and this many tell sets apart.
DEFAULT_TRIAL_SERIES = 600


@dataclass(frozen=True, eq=False)
class Description:
    """What a meta model keeps of a data set, apart from the trials."""

    meta_features: pd.Series
    column_features: pd.DataFrame
    provenance: dict[str, str]

    def prior(self, meta: MetaWarmStart, with_statistics: bool = True) -> Floats:
        """Ask a meta model what each function will add; one it knows nothing about gets zero."""
        statistics = self.column_features if with_statistics else None
        effects = meta.column_effects(self.meta_features, statistics)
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
    """The feature table of labelled series, extracted once by fitted ``features``."""

    def __init__(self, data: Labelled, features: TimeSeriesFeatures) -> None:
        self.data, self.features, self.table = data, features, features.table(data.panel)
        self.names: list[str] = list(features.functions_)
        self.owners: Ints = pd.Index(self.names).get_indexer(features.column_functions_)
        self.owners[self.owners < 0] = len(self.names)

    def problem(
        self,
        estimator: BaseEstimator | None,
        folds: list[Split],
        scoring: Any,
        seed: int,
        settings: list[dict[str, Any]],
    ) -> SearchProblem:
        """Set up the trials of an estimator, or of the default one's kernel."""
        data = self.data
        if estimator is None:
            folds = list(map(self.thinned, folds))
            # One penalty for all trials spares each the tuning.
            estimator = default_model(data.is_regression)
            estimator.set_params(**{"n_estimators": 0} if data.is_regression else {})
            rows = data.sample(DEFAULT_TRIAL_SERIES)
            scaled = np.asarray(FeatureScaler().fit_transform(self.table[rows]))
            estimator.set_params(alpha=fit_sample(estimator, scaled, data[rows]).alpha_)
        model = seeded_clone(estimator, seed)
        return SearchProblem(
            self.table, self.owners, data.y, folds, model, scoring, settings, data.weights
        )

    def describe(self, estimator: BaseEstimator, scoring: Any) -> Description:
        """Compute the meta-features and each function's statistics, and note the origin."""
        usual = "r2" if self.data.is_regression else "accuracy"
        provenance = {
            "estimator": " ".join(repr(estimator).split()),
            "metric": getattr(scoring, "__name__", str(scoring or usual)),
            "catalogue": str(CATALOGUE_VERSION),
            "fingerprint": fingerprint(self.data.panel),
        }
        classes = self.data.strata
        statistics = describe_functions(self.table, classes, self.features.column_functions_)
        columns = self.features.column_functions_
        landmarks = series_landmarks(self.data.panel, self.table, columns, classes)
        described = pd.concat([landmarks, describe_table(self.table, classes)])
        return Description(described, statistics.loc[self.names], provenance)

    def thinned(self, fold: Split) -> Split:
        """Cut each side of a fold to what a trial of the default model takes."""
        train, test = (self.data.sample(DEFAULT_TRIAL_SERIES, side) for side in fold)
        return train, test


def default_model(is_regression: bool) -> KernelModel:
    """Give the estimator that None stands for."""
    return KernelForestRegressor() if is_regression else KernelRidgeClassifier()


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


def check_not_empty(X: Rows, features: TimeSeriesFeatures) -> Panel:
    """Refuse a series without a value in any chosen channel, whose answer could only be made up."""
    panel, ids = features.aligned(check_series(X)), row_ids(X)
    is_used = np.isin(features.channel_names_, features.used_channels_)
    for row in np.flatnonzero(~panel.lengths[:, is_used].any(axis=1)):
        name = "" if ids is None else f" (id {ids.tolist()[row]!r})"
        where = "" if is_used.all() else f" in the channels {listing(features.used_channels_)}"
        raise ValueError(f"Series {row}{name} holds no value{where}, so nothing can be predicted.")
    return panel
