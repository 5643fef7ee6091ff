"""Fit the scaler and the model on chosen features: on a sample first, then on everything."""

from collections.abc import Iterator

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import gen_batches

from skactive.inputs import Array, Floats, Ints, check_memory, progress_bar
from skactive.selection.kernel_model import CHUNK_ROWS, N_LANDMARKS, KernelModel
from skactive.selection.labelled import Labelled
from skactive.selection.scaling import FeatureScaler
from skactive.selection.trials import fit_weighted
from skactive.timeseries import TimeSeriesFeatures


def landmarks(model: BaseEstimator, data: Labelled) -> Ints:
    """The rows whose features are held at once."""
    return data.sample(model.n_landmarks if isinstance(model, KernelModel) else N_LANDMARKS)


def fit_sample(model: BaseEstimator, scaled: Floats, data: Labelled) -> BaseEstimator:
    """Fit a copy of the model, with what it can use of the groups and the weights."""
    if isinstance(model, KernelModel):
        return clone(model).fit(scaled, data.y, data.groups, data.weights)
    return fit_weighted(clone(model), scaled, data.y, data.weights)


def fit_all(
    model: BaseEstimator,
    features: TimeSeriesFeatures,
    scaler: FeatureScaler,
    scaled: Floats,
    data: Labelled,
    progress: bool,
) -> Pipeline:
    """Fit on all of ``data``, given the ``scaled`` features of its landmarks.

    The others are extracted in chunks, which a kernel model takes one at a time.
    """
    scaler.set_output(transform="default")  # the model is fitted on arrays
    rows, everything = landmarks(model, data), data.sample(None)
    if len(rows) == len(everything):
        return make_pipeline(scaler, fit_sample(model, scaled, data[rows]))
    others = np.setdiff1d(everything, rows)

    def chunks() -> Iterator[tuple[Floats, Ints]]:
        yield scaled, rows
        with progress_bar(progress, len(others), "Refitting") as bar:
            for part in gen_batches(len(others), chunk_rows(features)):
                table = features.table(data.panel[others[part]])
                yield np.asarray(scaler.transform(table)), others[part]
                bar.update(len(table))

    if isinstance(model, KernelModel):
        weights = np.ones(len(data)) if data.weights is None else data.weights
        weights = weights / weights[everything].mean()
        fitted = fit_sample(model, scaled, data[rows])
        fitted.fit_chunks((table, data.y[at], weights[at]) for table, at in chunks())
        return make_pipeline(scaler, fitted)
    what = f"For a model that is not the default, the features of {len(data):,} series"
    check_memory(scaled[0].nbytes * len(everything), what)
    whole: Array = np.empty((len(everything), scaled.shape[1]), scaled.dtype)
    for table, at in chunks():
        whole[np.searchsorted(everything, at)] = table
    return make_pipeline(scaler, fit_sample(model, whole, data[everything]))


def chunk_rows(features: TimeSeriesFeatures) -> int:
    """How many series to extract at once, for a table of at most 128 MiB."""
    return int(np.clip(2**24 // features.blocks_["columns"].sum(), 1, CHUNK_ROWS))
