"""MetaWarmStart: find the past tasks that resemble a new one, and what did well on them."""

import copy
import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import Floats, Rows, Seed, check_count, draw_seed, paired
from skactive.inputs.plotting import Axes
from skactive.meta import display, storage
from skactive.meta.past import PastModel
from skactive.meta.similarity import Mixture
from skactive.meta.tasks import PastTask, checked_frame, split_tasks
from skactive.meta.trees import Node, walk

_MOST_TREES = 10_000


class MetaWarmStart(BaseEstimator):
    """Learn from past tasks which settings are likely to do well on a new one.

    Meta trees split the past tasks by their meta-features into groups that respond alike. Each
    leaf is the root of a sampling tree, which splits what was tried by how it scores on those
    tasks (Ryoo et al., 2023). Leaving each task out in turn shows how far the meta-features can be
    trusted, and :meth:`worth` reports it. Scores are standardised within each task first, so that
    neither their units nor a task's difficulty matter.

    Parameters
    ----------
    greater_is_better : bool, default=True
        The direction of the scores given to ``fit``.
    random_state : int, RandomState, Generator or None, default=None
        Seeds the trees.
    n_meta_trees : int, default=100
        How many meta trees weigh the past tasks. A shallow one is shown for them.

    Attributes
    ----------
    tasks_ : dict of PastTask
        Each past task's rows, scores, descriptions and provenance, by name.
    columns_ : list
        The columns of ``X`` that any task had.
    n_features_in_ : int
        Their number.
    past_ : PastModel
        The model of those tasks, which searches and designers read.
    meta_features_ : list
        The names of the meta-features that any task had.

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
        self, greater_is_better: bool = True, random_state: Seed = None, *, n_meta_trees: int = 100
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
        weights = self.mixture(meta_features).weights
        return pd.Series(weights, index=self._task_index(), name="weight")

    def mixture(self, meta_features: Any = None) -> Mixture:
        """Give the blend of past tasks that ``predict`` and a designer start from.

        Parameters
        ----------
        meta_features : dict or Series, optional
            What describes the new task.

        Returns
        -------
        Mixture
            The tasks' ``weights``, and the ``trend`` that is added to them, which sums to zero.
        """
        check_is_fitted(self)
        key, (known, mixture) = joblib.hash(meta_features), self.past_.last_mixture
        if mixture is None or key != known:  # a designer asks at every step
            mixture = self.past_.mixture(self._description(meta_features))
            self.past_.last_mixture = key, mixture
        return Mixture(*map(np.copy, mixture))

    def worth(self) -> pd.DataFrame:
        """Estimate what this past is worth to a new task, by predicting each task from the others.

        Near copies among the tasks flatter it.

        Returns
        -------
        DataFrame of shape (n_tasks, 2)
            The rank correlation of each task's scores with that prediction,
            ``without_meta_features`` and ``with_meta_features``. It is NaN if either is constant.
        """
        check_is_fitted(self)
        return self.past_.worth().set_axis(self._task_index())

    def meta_feature_importances(self) -> pd.Series:
        """Say which meta-features the model leans on.

        Returns
        -------
        Series
            Shares that sum to one, the largest first; all zero if none has earned any trust.
        """
        check_is_fitted(self)
        trees = self.past_.meta_trees
        shares = pd.Series(dtype=float) if trees is None else trees.helpfulness()
        return shares.sort_values(ascending=False).rename("importance")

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
        blend = self.mixture(meta_features).total
        X = self._table(X, match_width=True)
        scores = self.past_.responses.predict(X) @ blend
        codes = {code.column: code for code in self.past_.coding.codes if code.values is not None}
        for column, change in self._revisions(blend, column_features).items():
            if column in codes and column in X.columns:
                usual = np.nanmean(codes[column].apply(self.past_.runs[column]))
                scores += change * np.nan_to_num(codes[column].apply(X[column]) - usual)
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
        scores = self.past_.responses.predict(self._table(X, match_width=True))
        return pd.DataFrame(scores, columns=self._task_index())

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
        weights = self.mixture(meta_features).total
        revisions = self._revisions(weights, column_features)
        return self._mean_effects(weights).add(revisions, fill_value=0.0).rename("effect")

    def sampling_leaves(self, meta_features: Any = None) -> list[Node]:
        """List the leaves of the sampling tree for a new task's blend of past ones.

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
        blend = self.mixture(meta_features).total
        return [node for node in self.past_.sampling_nodes(blend) if node.is_leaf]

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
        storage.write(path, self.get_params() | {"random_state": self.past_.seed}, self.tasks_)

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
        self.past_ = past = PastModel(dict(tasks), n_trees, seed)
        if past.is_of_sets:  # every search needs these; a designer reads the past in its own space
            past.left_out()
        self.tasks_, self.columns_ = tasks, past.runs.columns.to_list()
        self.meta_features_ = list(dict.fromkeys(c.column for c in past.description_coding.codes))
        self.n_features_in_ = len(self.columns_)
        return self

    def _mean_effects(self, weights: Floats) -> pd.Series:
        return self.past_.responses.effects.T @ weights

    def _revisions(self, weights: Floats, column_features: Rows) -> pd.Series:
        """Say how far each column's statistics move its effect from that on similar tasks."""
        if column_features is None or (model := self.past_.column_model) is None:
            return pd.Series(dtype=float)
        statistics = checked_frame(column_features, "column_features")
        if statistics.index.nlevels == 2:
            statistics = statistics.droplevel(0)
        if statistics.index.has_duplicates:
            raise ValueError("column_features must describe one task, with one row a column of X.")
        expected = self._mean_effects(weights).reindex(statistics.index, fill_value=0.0)
        return model.predict(statistics, expected.to_numpy()) - expected

    def _description(self, meta_features: Any) -> pd.DataFrame | None:
        known = self.meta_features_
        if meta_features is None or not known:
            return None
        if not is_into_dataframe(meta_features):
            meta_features = [pd.Series(meta_features, dtype=object).to_dict()]
        description = checked_frame(meta_features, "meta_features")
        if len(description) != 1:
            raise ValueError(f"meta_features must describe one task; got {len(description)} rows.")
        absent = [name for name in known if name not in description.columns]
        if absent and not description.columns.isin(known).all():  # a name may be misspelt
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

    def _outline(self, max_depth: int) -> list[display.Line]:
        check_is_fitted(self)
        names, trees, outline = [str(name) for name in self.tasks_], self.past_.meta_trees, []
        root = Node(0, (), True, 0.0, len(names))
        for node in [root] if trees is None else walk(trees.tree, trees.coding):
            depth, label = len(node.path), str(node.path[-1]) if node.path else "all tasks"
            if not node.is_leaf:
                outline.append(display.Line(depth, label))
                continue
            members = np.arange(len(names)) if trees is None else trees.members(node.number)
            listed = ", ".join(names[member] for member in members[:3])
            listed += ", ..." * (len(members) > 3)
            count = f"{len(members)} task{'s' * (len(members) > 1)}"
            outline.append(display.Line(depth, f"{label} ({count}: {listed})"))
            blend = np.bincount(members, minlength=len(names)) / len(members)
            steps = [s for s in self.past_.sampling_nodes(blend) if 0 < len(s.path) <= max_depth]
            outline += [display.Line(depth + len(s.path), str(s.path[-1]), s.mean) for s in steps]
        return outline
