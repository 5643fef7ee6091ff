"""Awkward inputs that labelling projects bring."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_blobs
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils import estimator_html_repr

from skactive import STRATEGIES, ActiveLearner
from skactive.strategies.names import make_strategy


def names(task):
    suited = [
        n for n, kind in STRATEGIES.items() if task in kind.tasks and not kind.needs_direction
    ]
    return ["auto", *(name for name in suited if name != "information_gain")]


CLASSIFYING, REGRESSING = names("classification"), names("regression")
BOTH = [("classification", name) for name in CLASSIFYING]
BOTH += [("regression", name) for name in REGRESSING]


def quick(name, task):
    """The named strategy, with few refits."""
    if name == "auto":
        return name
    strategy = make_strategy(name, task)
    return strategy.set_params(n_candidates=2) if hasattr(strategy, "n_candidates") else strategy


def linear(task):
    return LogisticRegression() if task == "classification" else Ridge()


def partly(y, known):
    hidden = np.full(np.shape(y), None)
    hidden[known] = np.asarray(y, dtype=object)[known]
    return hidden


def problem(task, n=60, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, 3))
    response = X[:, 0] + X[:, 1] ** 2
    return X, np.digitize(response, [0.2, 1.2]) if task == "classification" else response


def check_batch(learner, X, y, n_known=20):
    rows = learner.fit(X, partly(y, slice(n_known))).query(n=4, pending=[n_known])
    assert rows.dtype.kind == "i"
    assert len(set(rows)) == 4
    assert n_known < rows.min() <= rows.max() < len(y)
    scores = learner.utility(X)
    assert scores.shape == (len(y),)
    assert np.isfinite(scores).all()
    return rows


@pytest.mark.parametrize(("task", "name"), BOTH)
def test_frame_with_text_columns_and_a_text_index(task, name):
    X, y = problem(task)
    columns = {"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", "down")}
    columns["c"] = pd.Categorical(np.where(X[:, 2] > 0, "x", "y"))
    frame = pd.DataFrame(columns, index=[f"row {i}" for i in range(60, 0, -1)])
    steps = make_column_transformer((OneHotEncoder(), ["b", "c"]), (StandardScaler(), ["a"]))
    learner = ActiveLearner(make_pipeline(steps, linear(task)), quick(name, task), random_state=0)
    rows = check_batch(learner, frame, y)
    learner.teach(frame.iloc[rows][["c", "a", "b"]], y[rows])
    assert not set(rows) & set(learner.query(frame, n=3))
    assert len(learner.fit(frame, [None] * 60).query(n=5)) == 5


def test_polars_and_pandas_give_the_batch_of_an_array():
    X, y = problem("classification")
    learner = ActiveLearner(LogisticRegression(), random_state=0)
    columns = dict(zip("abc", X.T, strict=True))
    batches = [
        check_batch(learner, t, y) for t in (X, pd.DataFrame(columns), pl.DataFrame(columns))
    ]
    assert np.ptp(batches, axis=0).max() == 0


@pytest.mark.parametrize(("task", "name"), BOTH)
def test_raw_texts(task, name):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    texts = [" ".join(f"w{w}" for w in rng.integers(300 * c, 900 + 300 * c, 60)) for c in y]
    model = make_pipeline(TfidfVectorizer(), linear(task))
    check_batch(ActiveLearner(model, quick(name, task), random_state=0), texts, y)


@pytest.mark.parametrize("name", ["auto", "coreset", "expected_error_reduction", "badge"])
def test_sparse_rows_are_never_densified(name):
    X = sparse.random_array((1000, 50_000), density=2e-4, rng=0).tocsr()  # 400 MB if dense
    learner = ActiveLearner(LogisticRegression(), quick(name, "classification"))
    learner.fit(X, partly(np.arange(1000) % 2, slice(20)))
    tracemalloc.start()
    assert len(learner.query(n=3)) == 3
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


@pytest.mark.parametrize(("task", "name"), BOTH)
def test_missing_features(task, name):
    X, y = problem(task)
    X[::3, 2] = np.nan
    forest = RandomForestClassifier(3) if task == "classification" else RandomForestRegressor(3)
    check_batch(ActiveLearner(forest, quick(name, task), random_state=0), X, y)


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("classification", SVC()),
        ("classification", GaussianProcessClassifier(optimizer=None)),
        ("classification", HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=2)),
        ("classification", [SVC(), GaussianNB()]),
        ("regression", SVR()),
        ("regression", GradientBoostingRegressor(n_estimators=2)),
        ("regression", GaussianProcessRegressor(optimizer=None)),
    ],
    ids=str,
)
def test_every_strategy_with_models_that_give_no_probability_or_spread(task, model):
    for name in names(task):
        check_batch(ActiveLearner(model, quick(name, task), random_state=0), *problem(task))


@pytest.mark.parametrize(
    "model", [Ridge(), RandomForestRegressor(4), GaussianProcessRegressor(optimizer=None)]
)
def test_several_outputs(model):
    X, y = problem("regression")
    for name in REGRESSING:
        learner = ActiveLearner(model, quick(name, "regression"), random_state=0)
        check_batch(learner, X, np.column_stack([y, 1000 * X[:, 2]]))
    assert learner.predict(X).shape == (60, 2)


@pytest.mark.parametrize(
    ("labels", "dtype", "kind"),
    [
        (["no", "yes"], "string", str),
        ([False, True], "boolean", np.bool_),
        ([-1, 1], "Int64", np.integer),
        ([3, 7], "category", np.integer),
        (["a", "b"], "category", str),
        ([-1, 1], object, np.integer),
    ],
)
def test_predictions_keep_the_label_type(labels, dtype, kind):
    X = np.arange(8.0)[:, None]
    y = pd.Series([labels[0]] * 2 + [pd.NA] * 4 + [labels[1]] * 2, dtype=dtype)
    learner = ActiveLearner(LogisticRegression()).fit(X, y)
    assert set(learner.query(n=4)) == {2, 3, 4, 5}
    predicted = learner.teach(X[[2]], [labels[0]]).predict(X[[0, 7]])
    assert list(predicted) == labels
    assert isinstance(predicted[0], kind)


@pytest.mark.parametrize("batch", ["diverse", "top"])
@pytest.mark.parametrize("n_known", [0, 1, 3])
def test_cold_start_visits_every_cluster(n_known, batch):
    centres = [[0, 0], [0, 20], [20, 0], [20, 20], [40, 10]]
    X, cluster = make_blobs([200, 100, 50, 20, 10], centers=centres, shuffle=False, random_state=0)
    learner = ActiveLearner(SVC(), "margin", batch).fit(X, partly(cluster, slice(n_known)))
    rows = learner.query(n=4 if n_known else 6)
    assert set(cluster[rows]) | set(cluster[:n_known]) == set(range(5))
    with pytest.raises(NotFittedError, match=f"two classes; it has {n_known} label"):
        learner.predict(X)
    assert learner.teach(X[rows], cluster[rows]).score(X, cluster) > 0.5


@pytest.mark.parametrize("name", CLASSIFYING)
def test_new_class_with_one_example(name):
    X, y = problem("classification")
    learner = ActiveLearner(SVC(), quick(name, "classification"), random_state=0)
    learner.fit(X, partly(y.astype(str), slice(20))).teach([[9.0, 9.0, 9.0]], ["a new class"])
    assert "a new class" in learner.classes_
    assert len(set(learner.query(n=3))) == 3


@pytest.mark.parametrize("name", ["auto", "vote_entropy", "bald", "epig", "badge"])
def test_thousands_of_classes(name):
    X = np.random.default_rng(0).normal(size=(4200, 2))
    learner = ActiveLearner(KNeighborsClassifier(3), name)
    assert learner.fit(X, partly(np.arange(4200) // 2, slice(4100))).query(n=5).min() >= 4100


@pytest.mark.parametrize(("task", "name"), [c for c in BOTH if c[1] != "find"])
def test_copies_and_near_twins_are_not_bought_twice(task, name):
    """A search is the exception: a copy of a member is a member."""
    X, y = problem(task, 30)
    origin = np.tile(np.arange(30), 10)
    learner = ActiveLearner(linear(task), quick(name, task), random_state=0)
    rows = learner.fit(X[origin], partly(y[origin], slice(15))).query(n=12)
    assert len(set(origin[rows])) == 12
    assert origin[rows].min() >= 15
    if name not in ("sobol", "latin_hypercube"):
        twins = X[origin] + np.random.default_rng(0).normal(0, 1e-3, (300, 3))
        first = learner.query(twins, n=5)
        second = learner.query(twins, n=5, pending=first)
        assert not set(origin[first]) & set(origin[second])


@pytest.mark.parametrize(("task", "name"), BOTH)
def test_asking_for_more_than_is_left(task, name):
    X, y = problem(task, 23)
    X[22] = X[21]
    learner = ActiveLearner(linear(task), quick(name, task)).fit(X, partly(y, slice(20)))
    with pytest.warns(UserWarning, match="only 3 are left"):
        assert sorted(learner.query(n=10)) == [20, 21, 22]
    with pytest.warns(UserWarning, match="only 0 are left"):
        assert learner.query(X[:0]).shape == (0,)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_large_pool_and_a_batch_of_more_than_one_round(task):
    X, y = problem(task, 100_000)
    forest = RandomForestClassifier(5) if task == "classification" else RandomForestRegressor(5)
    learner = ActiveLearner(forest, random_state=0).fit(X, partly(y, slice(50)))
    tracemalloc.start()
    rows = learner.query(n=1010)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(rows)) == 1010
    assert rows.min() >= 50
    assert peak < 200e6


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (Ridge(), "margin", "not defined for regression.*max_std"),
        (SVC(), "max_std", "not defined for classification.*margin"),
        (Ridge(), "ucb", "seeks an optimum"),
        (SVC(), "margins", "Did you mean 'margin'"),
    ],
)
def test_unsuitable_strategy_fails_at_once(model, name, message):
    with pytest.raises(ValueError, match=message):
        ActiveLearner(model, name).fit([[0], [1]], [None, None])


def test_notebook_clone_and_pickle():
    X, y = problem("classification")
    learner = ActiveLearner(SVC(), random_state=0)
    assert "SVC" in estimator_html_repr(learner)
    assert "SVC" in estimator_html_repr(learner.fit(X, [None] * 60))
    rows = learner.fit(X, partly(y, slice(20))).query(n=4)
    assert "SVC" in estimator_html_repr(learner)
    assert list(pickle.loads(pickle.dumps(learner)).query(n=4)) == list(rows)
    assert list(clone(learner).fit(X, partly(y, slice(20))).query(n=4)) == list(rows)


@pytest.mark.parametrize(("task", "name"), BOTH)
def test_constant_features_and_targets(task, name):
    y = np.arange(30) % 2 if task == "classification" else np.ones(30)
    forest = RandomForestClassifier(2) if task == "classification" else RandomForestRegressor(2)
    check_batch(ActiveLearner(forest, quick(name, task)), np.ones((30, 2)), y)


@pytest.mark.parametrize("name", ["expected_error_reduction", "variance_reduction"])
def test_single_precision_rows(name):
    X, y = problem("classification")
    learner = ActiveLearner(LogisticRegression(), name)
    single, double = (learner.fit(A, partly(y, slice(20))).utility() for A in (X.astype("f4"), X))
    np.testing.assert_allclose(single, double, atol=1e-4)
