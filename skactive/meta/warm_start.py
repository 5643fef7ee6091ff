"""MetaWarmStart: find the past tasks that resemble a new one, and what did well on them."""

import copy
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import Floats, Ints, Rows, Seed, check_count, draw_seed, paired
from skactive.inputs.plotting import Axes
from skactive.meta import display, storage
from skactive.meta.coding import Coding
from skactive.meta.columns import ColumnModel
from skactive.meta.responses import Responses
from skactive.meta.tasks import PastTask, checked_frame, split_tasks
from skactive.meta.trees import MetaTrees, Node, grow_sampling_tree, walk

_MOST_TREES = 10_000


class MetaWarmStart(BaseEstimator):
    """Learn from past tasks which settings are likely to do well on a new one.

    A meta tree splits the past tasks by their meta-features into groups that respond alike. Each
    of its leaves is the root of a sampling tree, which splits what was tried on those tasks by
    how it scored (Ryoo et al., 2023). Scores are standardised within each task first, so that
    neither their units nor a task's difficulty matter.

    Parameters
    ----------
    greater_is_better : bool, default=True
        The direction of the scores given to ``fit``.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the trees.
    n_meta_trees : int, default=25
        How many meta trees weigh the past tasks. The first is the one that is shown.

    Attributes
    ----------
    tasks_ : dict of PastTask
        Each past task's rows, scores, descriptions and provenance, by name.
    columns_ : list
        The columns of ``X`` that any task had.
    n_features_in_ : int
        Their number.

    See Also
    --------
    add_past_task : Add a finished campaign or search.
    collect_meta_data : Make past tasks from sets of series.

    Examples
    --------
    >>> X = pd.DataFrame({"solvent": ["THF", "DMF"] * 4})
    >>> yields = [80, 20, 75, 30, 1, 9, 2, 8]
    >>> tasks = ["a"] * 4 + ["b"] * 4
    >>> described = pd.DataFrame({"polarity": [0.1, 0.9]}, index=["a", "b"])
    >>> meta = MetaWarmStart(random_state=0).fit(X, yields, tasks, described)
    >>> print(meta.export_text())
    all tasks
    |   polarity <= 0.5 (1 task: a)
    |   |   solvent ...
    >>> int(meta.predict(X[:2], meta_features={"polarity": 0.8}).argmax())
    1
    """

    def __init__(
        self, greater_is_better: bool = True, random_state: Seed = None, *, n_meta_trees: int = 25
    ) -> None:
        self.greater_is_better = greater_is_better
        self.random_state = random_state
        self.n_meta_trees = n_meta_trees

    def fit(
        self,
        X: Rows,
        y: Any,
        tasks: Any = None,
        meta_features: Rows = None,
        column_features: Rows = None,
        provenance: Mapping[Hashable, Mapping[str, str]] | None = None,
        *,
        failed: Any = None,
    ) -> Self:
        """Learn from past tasks, forgetting any known before.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            What was tried: 0/1 indicators, or settings as numbers or levels. Leave an entry
            missing where a task had no such column.
        y : array-like of shape (n_rows,)
            How it scored. Rows without a score are left out.
        tasks : array-like of shape (n_rows,), optional
            The task of each row. By default all rows are one task.
        meta_features : DataFrame indexed by task, optional
            What describes each task before anything is tried on it.
        column_features : DataFrame indexed by (task, column of X), optional
            Statistics of each column on each task, from which its effect can be foreseen.
        provenance : dict, optional
            For each task, a dict of texts that say where its scores came from.
        failed : array-like of bool of shape (n_rows,), optional
            Rows that failed. A designer that starts from this past keeps away from them.

        Returns
        -------
        self
            The fitted estimator.
        """
        table, y, tasks = self._table(X, match_width=False), paired(X, y), paired(X, tasks, "tasks")
        tasks = np.zeros(len(table), dtype=int) if tasks is None else tasks
        descriptions = meta_features, column_features, provenance, self.greater_is_better
        return self._grow(split_tasks(table, y, tasks, *descriptions, paired(X, failed, "failed")))

    def partial_fit(
        self,
        X: Rows,
        y: Any,
        tasks: Any = None,
        meta_features: Rows = None,
        column_features: Rows = None,
        provenance: Mapping[Hashable, Mapping[str, str]] | None = None,
        *,
        failed: Any = None,
    ) -> Self:
        """Take in more tasks, given as in ``fit``. Rows of a known task are appended to it.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            What was tried.
        y : array-like of shape (n_rows,)
            How it scored.
        tasks : array-like of shape (n_rows,), optional
            The task of each row. By default all rows are one new task.
        meta_features, column_features, provenance : DataFrame, DataFrame and dict, optional
            As in :meth:`fit`.
        failed : array-like of bool of shape (n_rows,), optional
            Rows that failed.

        Returns
        -------
        self
            The fitted estimator.
        """
        known = dict(getattr(self, "tasks_", {}))
        table = self._table(X, match_width=bool(known))
        y, tasks = paired(X, y), paired(X, tasks, "tasks")
        if tasks is None:
            tasks = [min(set(range(len(known) + 1)) - known.keys())] * len(table)
        descriptions = meta_features, column_features, provenance, self.greater_is_better
        added = split_tasks(table, y, tasks, *descriptions, paired(X, failed, "failed"))
        for name, task in added.items():
            known[name] = known[name].followed_by(task) if name in known else task
        return self._grow(known)

    def without(self, tasks: Iterable[Hashable]) -> Self:
        """Return a model that never saw the named tasks, to be judged fairly on them.

        Parameters
        ----------
        tasks : iterable of hashable
            The names to leave out.

        Returns
        -------
        MetaWarmStart
            A new fitted model.
        """
        check_is_fitted(self)
        left_out = {tasks} if isinstance(tasks, str) else set(tasks)
        if unknown := left_out - self.tasks_.keys():
            raise ValueError(f"There is no past task named {unknown.pop()!r}.")
        kept = {name: task for name, task in self.tasks_.items() if name not in left_out}
        if not kept:
            raise ValueError("That would leave no past task.")
        return type(self)(**self.get_params())._grow(kept)

    def task_weights(self, meta_features: Any = None) -> pd.Series:
        """Weigh the past tasks for a new one, given its meta-features as a dict or a Series.

        The weights are positive and sum to one. Without meta-features they are equal.

        Parameters
        ----------
        meta_features : dict or Series, optional
            What describes the new task.

        Returns
        -------
        Series of shape (n_tasks,)
            Indexed by task.
        """
        weights = self._weights(meta_features)
        return pd.Series(weights, index=self._task_index(), name="weight")

    def predict(self, X: Rows, meta_features: Any = None, column_features: Rows = None) -> Floats:
        """Estimate how rows would score on a new task.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            Columns are matched by name. One that is absent, or was never seen, is neutral.
        meta_features : dict, Series or one-row DataFrame, optional
            The new task's description.
        column_features : DataFrame indexed by column of X, optional
            The statistics of the columns on the new task.

        Returns
        -------
        ndarray of shape (n_rows,)
            Scores standardised within the task. Higher is better, whatever ``greater_is_better``.
        """
        weights = self._weights(meta_features)
        X = self._table(X, match_width=True)
        coded, centre = self._coding.apply(X), self._responses.centre
        scores = self._responses.predict(coded) @ weights
        for column, change in self._revisions(weights, column_features).items():
            if column in self._numeric:
                position = self._numeric[column]
                scores += change * np.nan_to_num(coded[:, position] - centre[position])
            elif column in X.columns and X[column].isin([0, 1]).all():
                scores += change * (X[column].to_numpy(float) - 0.5)
        return np.asarray(scores)

    def predict_tasks(self, X: Rows) -> pd.DataFrame:
        """Estimate the standardised score of rows on every past task, one column a task.

        Parameters
        ----------
        X : table of shape (n_rows, n_columns)
            What might be tried.

        Returns
        -------
        DataFrame of shape (n_rows, n_tasks)
            Higher is better.
        """
        check_is_fitted(self)
        coded = self._coding.apply(self._table(X, match_width=True))
        return pd.DataFrame(self._responses.predict(coded), columns=self._task_index())

    def column_effects(self, meta_features: Any = None, column_features: Rows = None) -> pd.Series:
        """Estimate what switching each indicator on adds to a new task's standardised score.

        For other numeric columns it is the gain from the lowest value seen to the highest.

        Parameters
        ----------
        meta_features : dict or Series, optional
            What describes the new task.
        column_features : DataFrame indexed by column, optional
            Statistics of each column on the new task.

        Returns
        -------
        Series
            Indexed by column.
        """
        weights = self._weights(meta_features)
        revisions = self._revisions(weights, column_features)
        return self._mean_effects(weights).add(revisions, fill_value=0.0).rename("effect")

    def sampling_leaves(self, meta_features: Any = None) -> list[Node]:
        """List the leaves of the sampling tree under a new task's meta leaf.

        Each has the ``path`` of conditions that leads to it, and the ``mean`` standardised score
        and the ``count`` of the past rows in it.

        Parameters
        ----------
        meta_features : dict or Series, optional
            What describes the new task.

        Returns
        -------
        list of Node
            The leaves.
        """
        check_is_fitted(self)
        members = self._meta_trees.neighbours(self._description(meta_features))
        return [node for node in self._sampling_nodes(members) if node.is_leaf]

    def export_text(self, max_depth: int = 3) -> str:
        """Write out the meta tree and, down to ``max_depth``, the sampling tree of each leaf.

        Parameters
        ----------
        max_depth : int, default=3
            How deep to follow each sampling tree.

        Returns
        -------
        str
            One line for each node.
        """
        return display.as_text(self._outline(max_depth))

    def plot(self, max_depth: int = 2, ax: Axes | None = None) -> Axes:
        """Draw what ``export_text`` writes, and return the axes.

        Parameters
        ----------
        max_depth : int, default=2
            How deep to follow each sampling tree.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        return display.draw(self._outline(max_depth), ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file atomically, as compressed JSON without pickle.

        Parameters
        ----------
        path : str or path
            Where to write.
        """
        check_is_fitted(self)
        storage.write(path, self.get_params() | {"random_state": self._seed}, self.tasks_)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a saved model. A damaged file, or one from a newer version, raises ValueError.

        Parameters
        ----------
        path : str or path
            A file written by :meth:`save`.

        Returns
        -------
        MetaWarmStart
            The fitted model.
        """
        parameters, tasks = storage.read(path)
        return cls(**parameters)._grow(tasks)

    def __sklearn_clone__(self) -> Self:
        # The past is this object's content, and must survive a clone of whatever holds it.
        return copy.deepcopy(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _grow(self, tasks: dict[Hashable, PastTask]) -> Self:
        n_trees = check_count(self.n_meta_trees, "n_meta_trees")
        if n_trees > _MOST_TREES:
            raise ValueError(f"n_meta_trees can be at most {_MOST_TREES:,}; got {n_trees:,}.")
        seed = self.random_state
        if not isinstance(seed, int):
            seed = draw_seed(seed)
        records = list(tasks.values())
        pooled = pd.concat([task.X for task in records], ignore_index=True)
        coding = Coding(pooled)
        if not coding.codes:
            raise ValueError("X holds no value.")
        rows = np.split(coding.apply(pooled), np.cumsum([len(task.y) for task in records])[:-1])
        responses = Responses(rows, [task.standardized for task in records], seed)
        descriptions = pd.DataFrame([task.meta_features for task in records])
        self._meta_trees = MetaTrees(descriptions, responses.profiles(), n_trees, seed)
        self._seed, self._coding, self._responses = seed, coding, responses
        self._numeric = {c.column: at for at, c in enumerate(coding.codes) if c.values is not None}
        self.tasks_ = tasks
        self.columns_ = pooled.columns.to_list()
        self.n_features_in_ = len(self.columns_)
        self._column_model = self._fit_column_model()
        return self

    def _fit_column_model(self) -> ColumnModel | None:
        effects = self._responses.effects
        # Leave one task out: a task's own effects would leak into its inputs.
        others = self._meta_trees.weights_among_tasks()
        np.fill_diagonal(others, 0.0)
        elsewhere = others @ effects / (others.sum(axis=1, keepdims=True) + 1e-12)
        statistics, expected, observed = [], [], []
        for number, task in enumerate(self.tasks_.values()):
            usable = task.column_features.index.intersection(task.X.columns)
            if columns := [column for column in usable if column in self._numeric]:
                positions = [self._numeric[column] for column in columns]
                statistics.append(task.column_features.loc[columns])
                expected.append(elsewhere[number, positions])
                observed.append(effects[number, positions])
        return ColumnModel(statistics, expected, observed, self._seed) if statistics else None

    def _mean_effects(self, weights: Floats) -> pd.Series:
        effects = (weights @ self._responses.effects)[list(self._numeric.values())]
        return pd.Series(effects, index=list(self._numeric))

    def _revisions(self, weights: Floats, column_features: Rows) -> pd.Series:
        """Say how far each column's statistics move its effect from that on similar tasks."""
        if column_features is None or self._column_model is None:
            return pd.Series(dtype=float)
        statistics = checked_frame(column_features, "column_features")
        if statistics.index.nlevels == 2:
            statistics = statistics.droplevel(0)
        if statistics.index.has_duplicates:
            raise ValueError("column_features must describe one task, with one row a column of X.")
        expected = self._mean_effects(weights).reindex(statistics.index, fill_value=0.0)
        return self._column_model.predict(statistics, expected.to_numpy()) - expected

    def _weights(self, meta_features: Any) -> Floats:
        check_is_fitted(self)
        return self._meta_trees.weights(self._description(meta_features))

    def _description(self, meta_features: Any) -> pd.DataFrame | None:
        known = list(dict.fromkeys(code.column for code in self._meta_trees.coding.codes))
        if meta_features is None or not known:
            return None
        if not is_into_dataframe(meta_features):
            meta_features = [pd.Series(meta_features, dtype=object).to_dict()]
        description = checked_frame(meta_features, "meta_features")
        if len(description) != 1:
            raise ValueError(f"meta_features must describe one task; got {len(description)} rows.")
        if absent := [name for name in known if name not in description.columns]:
            raise ValueError(f"meta_features lacks {absent}; give NaN for what is not known.")
        return description

    def _table(self, X: Rows, match_width: bool) -> pd.DataFrame:
        if is_into_dataframe(X):
            table = checked_frame(X, "X")
            if not len(table):
                raise ValueError("X has no rows.")
            return table
        if isinstance(X, list):
            X = np.array(X, dtype=object)  # or numbers beside texts would become texts
        array = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        if match_width and array.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {array.shape[1]} features, but MetaWarmStart is expecting "
                f"{self.n_features_in_} features as input. Pass a frame to match columns by name."
            )
        names = self.columns_ if match_width else None
        return checked_frame(pd.DataFrame(array, columns=names), "X")

    def _task_index(self) -> pd.Index:
        return pd.Index(list(self.tasks_), name="task", tupleize_cols=False)

    def _sampling_nodes(self, members: Ints) -> list[Node]:
        records = list(self.tasks_.values())
        coded = self._coding.apply(pd.concat([records[member].X for member in members]))
        scores = np.concatenate([records[member].standardized for member in members])
        return list(walk(grow_sampling_tree(coded, scores, self._seed), self._coding))

    def _outline(self, max_depth: int) -> list[display.Line]:
        check_is_fitted(self)
        names = [str(name) for name in self.tasks_]
        outline = []
        for node in walk(self._meta_trees.tree, self._meta_trees.coding):
            depth, label = len(node.path), str(node.path[-1]) if node.path else "all tasks"
            if not node.is_leaf:
                outline.append(display.Line(depth, label))
                continue
            members = self._meta_trees.members(node.number)
            listed = ", ".join(names[member] for member in members[:3])
            listed += ", ..." * (len(members) > 3)
            count = f"{len(members)} task{'s' * (len(members) > 1)}"
            outline.append(display.Line(depth, f"{label} ({count}: {listed})"))
            steps = [s for s in self._sampling_nodes(members) if 0 < len(s.path) <= max_depth]
            outline += [display.Line(depth + len(s.path), str(s.path[-1]), s.mean) for s in steps]
        return outline
