"""Turn finished work into past tasks."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe

from skactive.inputs import Bools, Floats, Status, as_frame, listing
from skactive.inputs.objective import as_objective, result_names
from skactive.inputs.runs import RunTable, read_runs
from skactive.inputs.tables import as_seconds, is_missing, is_time
from skactive.meta import MetaWarmStart
from skactive.spaces.space import as_space


def add_past_task(
    meta_model: MetaWarmStart,
    source: Any,
    name: Hashable,
    meta_features: Any = None,
    *,
    metric: str | None = None,
) -> MetaWarmStart:
    """Add a finished campaign or parameter search to a meta model, which may be a new one.

    Parameters
    ----------
    meta_model : MetaWarmStart
        It is updated in place.
    source : BayesianDesigner, search, DataFrame or dict
        A designer or its ``history_``; a fitted scikit-learn search or its ``cv_results_``; or a
        fitted :class:`FeatureSetSearch`.
        Failed runs are remembered, and running ones are left out.
    name : hashable
        What to call the task.
    meta_features : Series or dict, optional
        What describes the task; by default a :class:`BayesianSearchCV`'s own description.
    metric : str, optional
        Which score of a search with several; by default the one it was refitted on.

    Returns
    -------
    meta_model : MetaWarmStart
        The same object.

    Examples
    --------
    >>> from skactive import BayesianDesigner, MetaWarmStart, add_past_task
    >>> space = {"temperature": (20, 120)}
    >>> old = BayesianDesigner(goal="maximize", space=space, random_state=0)
    >>> old = old.run(lambda temperature: 90 - (temperature - 71) ** 2 / 50, n=8)
    >>> meta = add_past_task(MetaWarmStart(), old, "first substrate")
    >>> new = BayesianDesigner(goal="maximize", space=space, meta_model=meta, random_state=0)
    >>> print(round(new.suggest().loc[0, "temperature"], -1))
    70.0
    """
    if name in getattr(meta_model, "tasks_", ()):
        raise ValueError(f"meta_model already has a task named {name!r}; choose another name.")
    if hasattr(source, "to_meta_data"):  # a feature search, which describes its data itself
        return meta_model.partial_fit(**source.to_meta_data(name))
    runs, results, failed, greater_is_better = _read(source, metric)
    if greater_is_better not in (None, meta_model.greater_is_better):
        raise ValueError(
            f"{'Higher' if greater_is_better else 'Lower'} results are better in task {name!r}, "
            f"but meta_model has greater_is_better={meta_model.greater_is_better}."
        )
    described = None
    if meta_features is None and hasattr(source, "cv_results_"):
        meta_features = getattr(source, "meta_features_", None)
    if meta_features is not None:
        is_row = isinstance(meta_features, Mapping | pd.Series)
        described = pd.DataFrame([dict(meta_features)]) if is_row else as_frame(meta_features)
        described = described.set_axis(pd.Index([name], tupleize_cols=False))
    tasks = [name] * len(runs)
    return meta_model.partial_fit(_storable(runs), results, tasks, described, failed=failed)


def _read(source: Any, metric: str | None) -> tuple[pd.DataFrame, Any, Bools, bool | None]:
    """The runs, their results, and whether higher is better, if the source says."""
    if hasattr(source, "history_") and hasattr(source, "goal"):
        objective, space = as_objective(source.goal), source.space
        names = result_names(source.goal)
        metric = names[0] if metric is None and len(names) == 1 else metric
        if names and metric not in names:
            raise ValueError(
                f"The designer has the results {listing(names)}; name one with metric=."
            )
        runs = _read_history(source.history_, space and as_space(space).names, names, metric)
        sign = objective.each[names.index(metric) if names else 0].sign if objective else 0
        return *runs, sign > 0 if sign else None
    if hasattr(source, "cv_results_"):
        refit = getattr(source, "refit", None)
        chosen = refit if getattr(source, "multimetric_", False) else None
        metric = metric or (chosen if isinstance(chosen, str) else None)
        source = source.cv_results_
    if isinstance(source, Mapping | pd.DataFrame) and "params" in source:
        return *_read_search(source, metric or "score"), True
    if is_into_dataframe(source):
        return *_read_history(as_frame(source), None), None
    raise TypeError(
        "Expected a designer that has runs, its history_, a fitted search or its cv_results_; "
        f"got {type(source).__name__}."
    )


def _read_history(
    table: pd.DataFrame, factors: Any, names: Sequence[Any] = (), metric: Any = None
) -> tuple[pd.DataFrame, Floats, Bools]:
    """The runs with their one result, or with that of several ``names`` which is the ``metric``."""
    if not names and len(RunTable.of(table, factors).results) != 1:
        raise ValueError(
            f"A past task needs one column 'result'; got {listing(list(table.columns))}. For "
            "named results, pass the designer."
        )
    runs = read_runs(table, factors=factors, outputs=names)
    runs = runs.take(runs.where(Status.DONE, Status.FAILED))
    y = runs.y[:, names.index(metric)] if len(names) > 1 else runs.y
    return runs.X, y, runs.status == Status.FAILED


def _read_search(results: Any, metric: str) -> tuple[pd.DataFrame, Any, Bools]:
    if f"mean_test_{metric}" not in results:
        metrics = [k.removeprefix("mean_test_") for k in results if k.startswith("mean_test_")]
        raise ValueError(f"The search has the scores {listing(metrics)}; name one with metric=.")
    settings = list(results["params"])
    if settings and isinstance(settings[0], Mapping):
        runs = pd.DataFrame(settings, dtype=object)
    else:  # read back from a file, where the dicts have become text
        columns = [key for key in results if key.startswith("param_")]
        runs = pd.DataFrame({key.removeprefix("param_"): list(results[key]) for key in columns})
    scores = np.asarray(results[f"mean_test_{metric}"], dtype=float)
    # Later rounds of successive halving have more resources, so their scores do not compare.
    first_round = np.asarray(results["iter"]) == 0 if "iter" in results else True
    return runs, np.where(first_round & np.isfinite(scores), scores, np.nan), ~np.isfinite(scores)


def _storable(runs: pd.DataFrame) -> pd.DataFrame:
    """Write objects such as estimators as text, by which a space recognises its levels."""

    def plain(cell: Any) -> Any:
        if cell is None:  # a setting, as in max_depth=None, rather than a gap
            return "None"
        if is_time(cell):
            return float(as_seconds(pd.Series([cell]))[0])
        return cell if is_missing(cell) or isinstance(cell, str | Real | np.bool_) else str(cell)

    return runs.astype(object).map(plain)
