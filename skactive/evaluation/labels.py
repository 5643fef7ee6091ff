"""Compare labelling strategies by replaying a labelled data set."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.dummy import DummyRegressor

from skactive.base.budget import Budget, check_picks
from skactive.base.cache import Folder
from skactive.base.folds import check_groups
from skactive.evaluation.folds import Fold, check_labelled, make_repeats
from skactive.evaluation.methods import BASELINE, name_methods, root_seed, seeded_method
from skactive.evaluation.plot import Measure
from skactive.evaluation.result import Comparison
from skactive.evaluation.runner import Trace, budget_measures, run_all
from skactive.evaluation.scoring import (
    FOUND,
    AllClasses,
    Scorer,
    constant_classifier,
    held_out_measures,
    make_scorers,
    score_all,
)
from skactive.inputs import (
    Bools,
    Records,
    check_costs,
    check_count,
    derive_seed,
    listing,
    seeded_clone,
    take_rows,
)
from skactive.inputs.targets import (
    check_classes,
    infer_labels,
    is_label,
    missing_mask,
    read_classes,
)
from skactive.inputs.types import Array, Floats, Ints, Rows, Seed
from skactive.learning import ActiveLearner
from skactive.models.beliefs import fit_estimator, unmet_need
from skactive.models.beliefs.committee import as_estimator
from skactive.strategies.names import make_strategy

# Many models cannot be fitted on fewer, such as five nearest neighbours.
_FEWEST_STARTING_LABELS = 5


def compare_strategies(
    estimator: Any,
    X: Rows,
    y: Any,
    strategies: Any = ("auto",),
    budget: float = 200,
    batch_size: int = 10,
    cv: Any = 10,
    scoring: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    *,
    groups: Any = None,
    n_initial: int | None = None,
    n_seeds: int = 1,
    max_pool: int | None = None,
    max_test: int | None = None,
    cost: Any = None,
    classes: Sequence[Any] | None = None,
    cache: Folder = None,
    progress: bool = True,
) -> Comparison:
    """Measure whether choosing labels beats random labels on your data, and by how much.

    In each fold the training labels are hidden. Every strategy starts from the same random
    labels, asks for a batch at a time, and is scored on the test rows after each batch, once
    there are labels enough to fit the estimator.

    Parameters
    ----------
    estimator : scikit-learn classifier or regressor
        The model that learns from the labels.
    X : array, data frame, sparse matrix or list
        Whatever ``estimator`` takes.
    y : array-like
        The answer for every row.
    strategies : list or dict, default=("auto",)
        Anything that :class:`ActiveLearner` takes as a strategy, or whole learners: objects with
        ``fit(X, partly_labelled_y)`` and ``query(n=...)``. One without ``predict`` is scored
        through ``estimator``. A dict gives the names. "random" is added unless it is among them.
    budget : int or float, default=200
        Labels per run, the starting ones included; with ``cost``, their total cost.
    batch_size : int, default=10
        Labels asked for at a time.
    cv : int, splitter or iterable of splits, default=10
        A number gives shuffled folds, stratified for a classifier, that keep each group, or else
        the copies of each row, on one side.
    scoring : str, callable, list or dict, optional
        By default accuracy, micro-averaged F1 for tags, or R². Of several, the first is the score
        and all are in ``steps``. "found" counts the labelled members of the class that
        :class:`Find` seeks, or else of the rarest.
    random_state : int, Generator or None, default=0
        Seeds the folds, the starting labels, the strategies, and models that have no seed.
        With a cache, None means 0.
    n_jobs : int, optional
        Runs at a time, on joblib's active backend. The result does not depend on it.
    groups : array-like or "copies", optional
        Groups for ``cv``. With "copies", equal rows form a group.
    n_initial : int, optional
        Shared random starting labels; by default the fewest batches that hold five. With 0,
        each strategy makes its own start.
    n_seeds : int, default=1
        Repeats of each split, from other starting labels. They narrow the interval.
    max_pool, max_test : int, optional
        Use a random sample of at most this many of each fold's training and test rows.
    cost : array-like, optional
        The cost of each row's label. Strategies see it, and it becomes the x axis.
    classes : list, optional
        The true labels, as in :class:`ActiveLearner`.
    cache : path, optional
        A folder that keeps each finished run, to resume or extend the comparison.
    progress : bool, default=True
        Show a progress bar.

    Returns
    -------
    Comparison
        The curves, with a summary against random labels.

    See Also
    --------
    ActiveLearner : Label with the strategy that wins.
    rank_methods : Summarise comparisons on several data sets.

    References
    ----------
    Nadeau, C. and Bengio, Y. (2003). Inference for the generalization error. Machine Learning 52.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from skactive import compare_strategies
    >>> X, y = load_wine(return_X_y=True)
    >>> result = compare_strategies(GaussianNB(), X, y, ["margin"], budget=40, cv=3, random_state=0)
    >>> result.summary().index.tolist()
    ['margin', 'random']
    """
    X, y = check_labelled(X, y)
    classifier = is_classifier(estimator := as_estimator(estimator))
    if classes is not None:
        y = infer_labels(read_classes(y, classes))
    elif classifier and y.ndim == 1:
        check_classes(y)
    methods = name_methods(strategies, "strategies")
    if methods.get(BASELINE, BASELINE) == BASELINE:
        methods[BASELINE] = RandomLabels()
    methods = {name: _as_learner(estimator, method, X, classes) for name, method in methods.items()}

    seed = root_seed(random_state, cached=cache is not None)
    splits, pairing = make_repeats(X, y, cv, check_groups(groups, X), classifier, n_seeds, seed)
    folds = [_subsample(fold, max_pool, max_test) for fold in splits]
    plan = Budget.checked(budget, batch_size, in_cost=cost is not None)
    if cost is None:
        plan = _fit_to_pool(plan, min(len(fold.train) for fold in folds))
    if n_initial is None:
        n_initial = batch_size * math.ceil(_FEWEST_STARTING_LABELS / batch_size)
    present = np.unique(y) if classifier and y.ndim == 1 else None
    n_initial, scorers = (
        check_count(n_initial, "n_initial", 0),
        make_scorers(scoring, classifier, y.ndim > 1),
    )
    is_sought = _sought(y, methods, classifier) if FOUND in scorers else None
    task = _Task(
        estimator, X, y, present, check_costs(cost, X), plan, n_initial, scorers, is_sought
    )
    runs = run_all(_play, task, methods, folds, n_jobs, cache, progress)
    labelled: dict[str, dict[int, Ints]] = {}
    for (method, repeat), picks in runs["picks"].items():  # one seed stands for each split
        labelled.setdefault(method, {})[repeat // n_seeds] = picks["row"].to_numpy()
    pairing = pairing.given_labels(
        train=[split.train for split in splits[::n_seeds]],
        test=[fold.test for fold in folds[::n_seeds]],
        labelled={method: list(rows.values()) for method, rows in labelled.items()},
    )
    return Comparison(
        **runs,
        spent="n" if cost is None else "cost",
        score=next(iter(task.scorers)),
        budgeted="n" if cost is None else "cost",
        budgets=budget_measures(Measure("Labels"), has_cost=cost is not None),
        metrics=held_out_measures(task.scorers),
        pairing=pairing,
    )


class RandomLabels(BaseEstimator):
    """The baseline: any unlabelled rows, whatever they cost, without a model."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Rows, y: Array) -> Self:
        self.unlabelled_ = missing_mask(y)
        return self

    def query(self, *, n: int, cost: Floats | None = None) -> Ints:
        order = np.random.default_rng(self.random_state).permutation(len(self.unlabelled_))
        return order[self.unlabelled_[order]][:n]


@dataclass(frozen=True)
class _Task:
    estimator: Any
    X: Rows
    y: Array
    classes: Array | None
    cost: Floats | None
    budget: Budget
    n_initial: int
    scorers: dict[str, Scorer]
    #: Which rows a search counts, if it is scored by those found.
    is_sought: Bools | None


def _sought(y: Array, methods: dict[str, Any], classifier: bool) -> Bools:
    """Mark the members of the class that the methods seek, or else of the rarest."""
    if not classifier:
        raise ValueError("scoring='found' counts the members of a class, so it needs a classifier.")
    given = (getattr(method, "strategy", None) for method in methods.values())
    strategies = (
        make_strategy(each, "classification") for each in given if each not in (None, "auto")
    )
    labels = {each.label for each in strategies if hasattr(each, "label")}
    if len(labels) > 1:
        raise ValueError(f"The strategies seek different classes: {listing(list(labels))}.")
    if y.ndim > 1:
        return y[:, labels.pop() if labels else y.sum(axis=0).argmin()] == 1
    label = labels.pop() if labels else pd.Series(y).value_counts().idxmin()
    if not (is_sought := is_label(y, label)).any():
        raise ValueError(
            f"No row has the label {label!r}; y holds {listing(np.unique(y).tolist())}."
        )
    return is_sought


def _as_learner(estimator: Any, strategy: Any, X: Rows, classes: Any) -> Any:
    if hasattr(strategy, "fit") and hasattr(strategy, "query"):
        return strategy
    learner = ActiveLearner(estimator, strategy=strategy, classes=classes)
    # A fit without labels is free, and refuses a strategy that does not suit before any run.
    clone(learner).fit(take_rows(X, [0]), [None])
    return learner


def _subsample(fold: Fold, max_pool: int | None, max_test: int | None) -> Fold:
    """Shuffle the pool as well: a sorted one would break ties in favour of its first class."""
    rng = np.random.default_rng(derive_seed(fold.seed, 0))
    for name, limit in {"max_pool": max_pool, "max_test": max_test}.items():
        if limit is not None:
            check_count(limit, name)
    pool, test = rng.permutation(fold.train)[:max_pool], rng.permutation(fold.test)[:max_test]
    return replace(fold, train=pool, test=np.sort(test))


def _fit_to_pool(budget: Budget, pool_size: int) -> Budget:
    if budget.total <= pool_size:
        return budget
    cause = f"The budget is {budget.total} labels, but a fold has only {pool_size} rows to label"
    warnings.warn(f"{cause}; the comparison ends there.", stacklevel=3)
    return replace(budget, total=pool_size)


def _play(task: _Task, method: Any, fold: Fold, trace: Trace) -> None:
    seed = derive_seed(fold.seed, 1)
    learner, estimator = seeded_method(method, seed), seeded_clone(task.estimator, seed)
    pool, answers = take_rows(task.X, fold.train), task.y[fold.train]
    X_test, y_test = take_rows(task.X, fold.test), task.y[fold.test]
    costs = np.ones(len(answers)) if task.cost is None else task.cost[fold.train]
    options = {} if task.cost is None else {"cost": costs}
    known = np.full(answers.shape, None if is_classifier(estimator) else np.nan)
    labelled = np.zeros(len(answers), dtype=bool)
    bought: list[int] = []
    scorers = {name: scorer for name, scorer in task.scorers.items() if name != FOUND}
    spent = 0.0

    def ask() -> Ints:
        n = min(task.budget.next_batch(spent), len(answers) - len(bought))
        return check_picks(learner.query(n=n, **options), n, labelled) if n else np.arange(0)

    if task.n_initial:
        rows: Ints = np.arange(min(task.n_initial, len(answers)))  # the pool is shuffled
    else:
        learner.fit(pool, known.copy())
        rows = ask()
    while n_paid := task.budget.affordable(costs[rows], spent):
        rows, unpaid = rows[:n_paid], rows[n_paid:]
        known[rows], labelled[rows] = answers[rows], True
        bought += rows.tolist()
        spent += costs[rows].sum()
        learner.fit(pool, known.copy())
        model = (
            _predictor(task, learner, estimator, pool, answers, np.flatnonzero(labelled))
            if scorers
            else None
        )
        with trace.step(len(bought), None if task.cost is None else spent) as step:
            if task.is_sought is not None:
                step[FOUND] = float(task.is_sought[fold.train[bought]].sum())
            if model is not None:
                step |= score_all(scorers, model, X_test, y_test)
        if unpaid.size:
            break
        rows = ask()
    task.budget.check_used(len(bought))
    if model is None and scorers:
        need = unmet_need(estimator, answers[labelled], min_labels=2) or "the labels"
        raise ValueError(f"The budget ended before there were {need} that a fit needs.")
    trace.picks = {"row": fold.train[bought].tolist()}


def _predictor(
    task: _Task, learner: Any, estimator: Any, pool: Rows, answers: Array, labelled: Ints
) -> Any:
    """Return the learner, or else the estimator fitted on its labels; None if they are too few."""
    seen = np.unique(answers[labelled])
    if task.classes is not None and len(seen) == 1:
        return constant_classifier(seen[0], task.classes)
    if len(labelled) == 1 and not is_classifier(estimator):
        return DummyRegressor().fit([[0]], answers[labelled])
    if getattr(learner, "estimator_", learner) is None:
        return None
    model = learner
    if not hasattr(learner, "predict"):
        if unmet_need(estimator, answers[labelled], min_labels=2):
            return None
        model = fit_estimator(estimator, Records.of(take_rows(pool, labelled), answers[labelled]))
    if task.classes is not None and len(seen) < len(task.classes):
        return AllClasses(model, task.classes)
    return model
