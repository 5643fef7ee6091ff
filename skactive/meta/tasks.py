"""The record of one past task, and how users' tables become such records."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy.special import ndtri
from scipy.stats import rankdata

from skactive.inputs import Floats, Records, Rows, as_frame
from skactive.inputs.runs import read_flags
from skactive.inputs.tables import as_seconds
from skactive.inputs.targets import read_responses


@dataclass(frozen=True, eq=False)
class PastTask:
    """What was tried on one past task, and how it scored.

    Parameters
    ----------
    X : DataFrame
        The tried rows in the user's units, with only the columns that this task had.
    y : ndarray
        Their scores as given.
    greater_is_better : bool
        The direction of ``y``.
    meta_features : dict
        The task's description; empty if it has none.
    column_features : DataFrame
        Statistics of the columns of ``X`` on this task, one row a column; empty if it has none.
    provenance : dict of str
        Where the scores came from, such as the estimator and the metric.
    failed : DataFrame
        The rows that were tried and failed; empty if none did.

    Examples
    --------
    >>> task = PastTask(pd.DataFrame({"dose": [1, 2, 3]}), np.array([9.0, 5.0, 0.1]), False)
    >>> task.standardized.round(2)
    array([-1.22,  0.  ,  1.22])
    """

    X: pd.DataFrame
    y: Floats
    greater_is_better: bool
    meta_features: dict[Hashable, Any] = field(default_factory=dict)
    column_features: pd.DataFrame = field(default_factory=pd.DataFrame)
    provenance: dict[str, str] = field(default_factory=dict)
    failed: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def standardized(self) -> Floats:
        """The normal scores of ``y``: mean 0, variance 1, and higher is better."""
        return normal_scores(self.y if self.greater_is_better else -self.y)

    def followed_by(self, later: "PastTask") -> "PastTask":
        """Append the rows of ``later``, whose descriptions replace those given before.

        Parameters
        ----------
        later : PastTask
            More rows of the same task.

        Returns
        -------
        PastTask
            A new one with the rows of both.
        """
        X, y = pd.concat([self.X, later.X], ignore_index=True), np.concatenate([self.y, later.y])
        statistics = self.column_features if later.column_features.empty else later.column_features
        described, origin = (
            self.meta_features | later.meta_features,
            self.provenance | later.provenance,
        )
        failed = pd.concat([self.failed, later.failed], ignore_index=True)
        return PastTask(X, y, self.greater_is_better, described, statistics, origin, failed)


def normal_scores(values: Floats) -> Floats:
    """Standardise by rank, so that neither units nor one wild value matter. Equal values give 0."""
    scores = ndtri((rankdata(values) - 0.5) / len(values))
    return np.asarray((scores - scores.mean()) / (scores.std() or 1.0))


def checked_frame(table: Rows, name: str) -> pd.DataFrame:
    """Give any table as a pandas frame with distinct column names and no infinite value."""
    frame = (as_frame(table) if is_into_dataframe(table) else pd.DataFrame(table)).infer_objects()
    for position in np.flatnonzero([dtype.kind in "mM" for dtype in frame.dtypes]):
        frame.isetitem(position, as_seconds(frame.iloc[:, position]))
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"{name} has more than one column named {repeated!r}.")
    numbers = frame.select_dtypes("floating")
    for row, column in np.argwhere(np.isinf(numbers.to_numpy(float, na_value=np.nan)))[:1]:
        raise ValueError(
            f"Column {numbers.columns[column]!r} of {name} holds infinity "
            f"in row {frame.index.to_list()[row]!r}."
        )
    return frame


def split_tasks(
    X: pd.DataFrame,
    y: Any,
    tasks: Any,
    meta_features: Rows,
    column_features: Rows,
    provenance: Mapping[Hashable, Mapping[str, str]] | None,
    greater_is_better: bool,
    failed: Any,
) -> dict[Hashable, PastTask]:
    """Split stacked tables into one record a task, in order of first appearance."""
    if y is None:
        raise ValueError("MetaWarmStart requires y to be passed, but the target y is None.")
    given = Records.read(range(len(X)), y).y
    if given.size != len(X):
        raise ValueError(f"y needs one score for each of {len(X)} rows; got shape {given.shape}.")
    has_failed = read_flags(failed, len(X))
    scores = np.where(has_failed, np.nan, read_responses(given.ravel(), ["y"]))
    if np.isnan(scores).all():
        raise ValueError("y holds no score, only NaN.")
    labels = pd.Series(list(tasks))
    if len(labels) != len(X):
        raise ValueError(f"tasks needs one entry for each of {len(X)} rows; got {len(labels)}.")
    if labels.isna().any():
        raise ValueError(f"tasks names no task for row {labels.isna().argmax()}.")
    scored = np.flatnonzero(~np.isnan(scores))
    codes, index = pd.factorize(labels.iloc[scored])
    names = index.to_list()
    descriptions = _split_meta_features(meta_features, names)
    statistics = _split_column_features(column_features, names)
    present = X.notna().to_numpy()
    records = {}
    for code, name in enumerate(names):
        rows = scored[codes == code]
        runs = X.iloc[rows, present[rows].any(axis=0)].reset_index(drop=True).infer_objects()
        described = descriptions.get(name, {}), statistics.get(name, pd.DataFrame())
        origin = dict((provenance or {}).get(name, {}))
        lost = X[has_failed & labels.isin([name]).to_numpy()].dropna(axis="columns", how="all")
        lost = lost.reset_index(drop=True).infer_objects()
        records[name] = PastTask(runs, scores[rows], greater_is_better, *described, origin, lost)
    return records


def _split_meta_features(table: Rows, names: list[Hashable]) -> dict[Hashable, dict[Hashable, Any]]:
    if table is None:
        return {}
    frame = checked_frame(table, "meta_features")
    if frame.index.has_duplicates:
        repeated = frame.index[frame.index.duplicated()].to_list()[0]
        raise ValueError(f"meta_features has more than one row for task {repeated!r}.")
    if absent := [name for name in names if name not in frame.index]:
        raise ValueError(f"meta_features must be indexed by task; it has no row for {absent[0]!r}.")
    return dict(frame.to_dict("index"))


def _split_column_features(table: Rows, names: list[Hashable]) -> dict[Hashable, pd.DataFrame]:
    if table is None:
        return {}
    frame = checked_frame(table, "column_features")
    if frame.index.nlevels != 2 or frame.index.has_duplicates:
        raise ValueError("column_features must be indexed by distinct (task, column of X) pairs.")
    parts = {name: part.droplevel(0) for name, part in frame.astype(float).groupby(level=0)}
    if parts.keys().isdisjoint(names):
        raise ValueError(f"column_features names none of the tasks, such as {names[0]!r}.")
    return parts
