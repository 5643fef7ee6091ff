"""Try random sets of functions on many data sets, for a meta model to learn from."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skactive.base.cache import Folder, Outcome, cache_key, cached_map
from skactive.inputs import Bools, Rows, Seed, check_count, draw_seed
from skactive.selection.dataset import Dataset, as_meta_data
from skactive.selection.labelled import Labelled, task_of
from skactive.selection.shortcuts import make_trials
from skactive.selection.trials import Candidate, trial_folds
from skactive.timeseries import TimeSeriesFeatures
from skactive.timeseries.catalogue import CATALOGUE_VERSION


def collect_meta_data(
    datasets: Mapping[Hashable, tuple[Rows, Any]],
    estimator: BaseEstimator | None = None,
    n_sets: int = 300,
    n_jobs: int | None = None,
    *,
    functions: Any = None,
    scoring: Any = None,
    cv: Any = 5,
    random_state: Seed = None,
    cache: Folder = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Cross-validate random sets of feature functions on each of several data sets.

    The sets range from two functions to most of the catalogue, evenly on a log scale.

    Parameters
    ----------
    datasets : dict
        ``(X, y)`` by name, with series in any form that :class:`TimeSeriesFeatures` takes.
    estimator : classifier, regressor or None, default=None
        None is the default classifier of :class:`FeatureSetSearch`.
    n_sets : int, default=300
        Trials on each data set.
    n_jobs : int or None, default=None
        Data sets worked on at once, on joblib's active backend.
    functions, scoring, cv, random_state : optional
        As in :class:`FeatureSetSearch`.
    cache : path or None, default=None
        A folder that keeps each finished data set, so that a call with the same data, settings
        and integer ``random_state`` resumes. One stored data set is tried again, and
        all are discarded if its scores differ.
    progress : bool, default=True
        Whether to show a progress bar.

    Returns
    -------
    dict
        The arguments of :meth:`MetaWarmStart.fit`.

    Examples
    --------
    >>> from skactive import MetaWarmStart
    >>> noise, y = np.random.default_rng(0).normal(size=(20, 30)), np.repeat([0, 1], 10)
    >>> datasets = {"shifted": (noise + y[:, None], y), "far": (noise + 2 * y[:, None], y)}
    >>> functions = ["mean", "skewness", "kurtosis"]
    >>> data = collect_meta_data(datasets, n_sets=20, functions=functions, random_state=0)
    >>> MetaWarmStart().fit(**data).column_effects().idxmax()
    'mean'
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError("datasets must be a dict with at least one entry, name: (X, y).")
    task_of(estimator, None)
    settings = estimator, check_count(n_sets, "n_sets", minimum=2), functions, scoring, cv
    job = partial(_try_random_sets, *settings, draw_seed(random_state))
    items = list(datasets.items())

    def keys() -> Iterator[tuple[str, str]]:
        return product([cache_key(job, CATALOGUE_VERSION)], map(cache_key, items))

    found = cached_map(job, items, cache, keys, n_jobs, progress, "Data sets")
    return as_meta_data(dict(zip(datasets, found, strict=True)))


def _try_random_sets(
    estimator: BaseEstimator | None,
    n_sets: int,
    functions: Any,
    scoring: Any,
    cv: Any,
    seed: int,
    item: tuple[Hashable, tuple[Rows, Any]],
) -> Outcome:
    name, series = item
    try:
        labelled = Labelled.read(*series, task_of(estimator, None))
        folds = trial_folds(cv, series[0], labelled, None, labelled.sample(None), seed)
        data = Dataset(labelled, TimeSeriesFeatures(functions).fit(labelled.panel))
        problem = data.problem(estimator, folds, scoring, seed, [{}])
        masks = _draw_sets(n_sets, len(data.names), [seed, *repr(name).encode()])
        scores = make_trials(problem).score(list(map(Candidate, masks)), range(len(folds)))
    except Exception as error:
        error.add_note(f"This happened on the data set {name!r}.")
        raise
    return data.describe(problem.estimator, scoring).with_trials(masks, scores.mean(axis=1))


def _draw_sets(n_sets: int, n_functions: int, seed: list[int]) -> Bools:
    rng = np.random.default_rng(seed)
    smallest = 2 if n_functions > 8 else 1
    sizes = np.geomspace(smallest, max(smallest, 0.7 * n_functions), n_sets).round()
    return rng.random((n_sets, n_functions)).argsort(axis=1) < sizes[:, None]
