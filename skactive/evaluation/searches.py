"""Compare searches on outer folds that they never saw."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from skactive.base.cache import Folder
from skactive.base.folds import check_groups
from skactive.evaluation.folds import Fold, check_labelled, make_repeats
from skactive.evaluation.methods import BASELINE, name_methods, root_seed, seeded_method
from skactive.evaluation.plot import Measure
from skactive.evaluation.result import Comparison
from skactive.evaluation.runner import Trace, budget_measures, run_all
from skactive.evaluation.scoring import Scorer, held_out_measures, make_scorers, score_all
from skactive.inputs import Array, Ints, Rows, Seed, check_count, take_rows
from skactive.meta import MetaWarmStart
from skactive.selection import FeatureSetSearch
from skactive.selection.pretrained import kind_for, shared_pretrained

_CHECKPOINTS = [step * 10**power for power in range(7) for step in (1, 3)]


def compare_searches(
    searches: Any,
    X: Rows,
    y: Any,
    cv: Any = 5,
    n_jobs: int | None = None,
    *,
    scoring: Any = None,
    groups: Any = None,
    n_seeds: int = 1,
    checkpoints: Iterable[int] | None = None,
    random_state: Seed = 0,
    cache: Folder = None,
    progress: bool = True,
) -> Comparison:
    """Measure whether a search beats a random one on rows that neither saw, and by how much.

    Each search is fitted on the training rows of each outer fold. At each checkpoint, the model
    that it would have chosen by then is scored on the test rows. ``inner_score`` beside it is
    the best cross-validated score that the search had seen, which is optimistic. Past tasks that
    share series with ``X`` are left out of a search's meta model.

    Parameters
    ----------
    searches : dict
        By name, a :class:`FeatureSetSearch`, or any other estimator, which is scored once.
        Unless "random" is among the names, it is the longest search with ``sampler="random"``.
    X : array or list
        Whatever the searches take, such as raw series.
    y : array-like
        The answer for every row.
    cv : int, splitter or iterable of splits, default=5
        The outer folds. A number gives shuffled, stratified folds that keep each group, or else
        the copies of each row, on one side. ``[(train, test)]`` is a fixed split.
    n_jobs : int, optional
        Searches at a time, on joblib's active backend. The result does not depend on it.
    scoring : str, callable, list or dict, optional
        By default the first search's. Of several, the first is the score and all are in ``steps``.
    groups : array-like or "copies", optional
        Groups for the outer folds and each search's own. With "copies", equal rows form a group.
    n_seeds : int, default=1
        Repeats of each split, with other seeds for the searches.
    checkpoints : list of int, optional
        Numbers of trials to score on the outer fold, besides the last; by default 1, 3, 10, 30...
    random_state : int, Generator or None, default=0
        Seeds the folds and the searches. With a cache, None means 0.
    cache : path, optional
        A folder that keeps each finished search's scores, to resume or extend the comparison.
    progress : bool, default=True
        Show a progress bar.

    Returns
    -------
    Comparison
        The curves, with a summary against the random search.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive import FeatureSetSearch, compare_searches
    >>> y = np.arange(30) % 2
    >>> X = np.random.default_rng(0).normal(scale=1 + y[:, None], size=(30, 50))
    >>> functions = ["mean", "variance", "skewness"]
    >>> search = FeatureSetSearch(n_iter=3, functions=functions, cv=3, meta_model=None)
    >>> compare_searches({"adaptive": search}, X, y, cv=2).curves.columns.tolist()
    ['method', 'repeat', 'spent', 'score', 'inner_score']
    """
    X, y = check_labelled(X, y)
    methods = name_methods(searches, "searches")
    staged = {name: one for name, one in methods.items() if isinstance(one, FeatureSetSearch)}
    if BASELINE not in methods:
        if not staged:
            raise ValueError("Without a FeatureSetSearch to copy, searches needs a 'random' one.")
        longest = max(staged.values(), key=lambda search: search.n_trials)
        methods[BASELINE] = clone(longest).set_params(sampler="random", meta_model=None)
    for name, search in staged.items():
        if seen := search.tasks_seen(X):  # the past has seen the test rows
            past = search.meta_model
            if not isinstance(past, MetaWarmStart):
                past = shared_pretrained(kind_for(search.estimator))
            fair = past.without(seen) if len(seen) < len(past.tasks_) else None
            methods[name] = clone(search).set_params(meta_model=fair)

    first = next(iter(staged.values() or methods.values()))
    classifier = is_classifier(first)
    scoring = getattr(first, "scoring", None) if scoring is None else scoring
    task = _Task(X, y, check_groups(groups, X), make_scorers(scoring, classifier))
    seed = root_seed(random_state, cached=cache is not None)
    folds, pairing = make_repeats(X, y, cv, task.groups, classifier, n_seeds, seed)
    if checkpoints is None:  # with each search's length, so that a longer one is scored there too
        checkpoints = [*_CHECKPOINTS, *(search.n_trials for search in staged.values())]
    trials = sorted({check_count(n, "A checkpoint") for n in checkpoints})
    lengths = {n: one.n_trials for n, one in methods.items() if isinstance(one, FeatureSetSearch)}
    compared = {n: (m, [t for t in trials if t < lengths.get(n, 0)]) for n, m in methods.items()}
    runs = run_all(_play, task, compared, folds, n_jobs, cache, progress)
    inner = {"inner_score": Measure("Best inner score")} if "inner_score" in runs["steps"] else {}
    return Comparison(
        **runs,
        spent="n",
        score=next(iter(task.scorers)),
        budgets=budget_measures(Measure("Trials", log=True)),
        metrics=held_out_measures(task.scorers) | inner,
        pairing=pairing,
    )


@dataclass(frozen=True)
class _Task:
    X: Rows
    y: Array
    groups: Ints | None
    scorers: dict[str, Scorer]


def _play(task: _Task, method: tuple[Any, list[int]], fold: Fold, trace: Trace) -> None:
    search, checkpoints = seeded_method(method[0], fold.seed), method[1]
    X, y = take_rows(task.X, fold.train), task.y[fold.train]
    X_test, y_test = take_rows(task.X, fold.test), task.y[fold.test]
    groups = None if task.groups is None else task.groups[fold.train]
    search.fit(X, y, **{"groups": groups} if groups is not None and hasattr(search, "cv") else {})

    trials = getattr(search, "cv_results_", {})
    inner = np.fmax.accumulate(trials.get("mean_test_score", [np.nan])).tolist()
    with trace.step(n=len(inner)) as last:
        if trials:
            last["inner_score"] = inner[-1]
        last |= score_all(task.scorers, search, X_test, y_test)
    if not isinstance(search, FeatureSetSearch):
        return

    steps = enumerate(zip(trials["elapsed_time"].tolist(), inner[:-1], strict=False), start=1)
    earlier = [{"n": n, "seconds": seconds, "inner_score": best} for n, (seconds, best) in steps]
    stages = {n: search.after(n, X, y) for n in checkpoints if n < len(inner)}
    for n, stage in stages.items():
        earlier[n - 1] |= score_all(task.scorers, stage, X_test, y_test)
    trace.steps[:0] = earlier
    stages[len(inner)] = search
    trace.picks = {"n": list(stages), "features": [s.best_features_ for s in stages.values()]}
