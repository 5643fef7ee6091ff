import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import (
    ActiveLearner,
    BayesianDesigner,
    DiminishingReturns,
    LowUtility,
    StablePredictions,
    make_pipeline,
)
from tests.estimators import logistic

X, TRUTH = make_classification(120, n_features=4, class_sep=2, random_state=0)
Y = np.where(np.arange(120) < 20, TRUTH, None)


@parametrize_with_checks(
    [ActiveLearner(LogisticRegression()), ActiveLearner(Ridge())],
    expected_failed_checks=lambda _: {"check_supervised_y_no_nan": "NaN marks an unlabelled row"},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_scores_the_labelled_rows():
    y = np.where(np.arange(120) % 2, TRUTH, None)
    grid = {"estimator": [logistic(1e6), logistic(1.0)], "strategy": ["margin"]}
    search = GridSearchCV(ActiveLearner(LogisticRegression()), grid, cv=3).fit(X, y)
    assert search.best_index_ == 1
    assert search.best_estimator_.query() % 2 == 0


@pytest.mark.parametrize("seed", [None, 0, np.random.RandomState(0), np.random.default_rng(0)])
def test_query_changes_no_state(seed):
    learner = ActiveLearner(RandomForestClassifier(5), random_state=seed).fit(X, Y)
    before = pickle.dumps(learner)
    assert list(learner.query(n=5)) == list(learner.query(n=5))
    assert pickle.dumps(learner) == before


@given(st.permutations(range(20, 120)), st.integers(0, 40), st.integers(0, 40), st.integers(1, 20))
def test_positions_are_open_and_distinct(order, n_taught, n_pending, n):
    taught, pending = order[:n_taught], order[n_taught : n_taught + n_pending]
    learner = ActiveLearner(GaussianNB(), "margin").fit(X, Y).teach(X[taught], TRUTH[taught])
    rows = learner.query(n=n, pending=pending)
    assert len(set(rows)) == n
    assert set(rows) <= set(order[n_taught + n_pending :])


def test_teaching_equals_fitting():
    taught = ActiveLearner(LogisticRegression()).teach(X[:1], TRUTH[:1]).teach(X[1:20], TRUTH[1:20])
    direct = LogisticRegression().fit(X[:20], TRUTH[:20])
    np.testing.assert_allclose(taught.predict_proba(X), direct.predict_proba(X))


def test_sample_weight_follows_its_rows():
    weights = np.random.default_rng(0).uniform(0, 5, 120)
    learner = ActiveLearner(LogisticRegression()).fit(X, Y, sample_weight=weights)
    with pytest.raises(ValueError, match="same arguments"):
        learner.teach(X[20:30], TRUTH[20:30])
    learner.teach(X[20:30], TRUTH[20:30], sample_weight=weights[20:30])
    direct = LogisticRegression().fit(X[:30], TRUTH[:30], sample_weight=weights[:30])
    np.testing.assert_allclose(learner.estimator_.coef_, direct.coef_)


def test_inputs_are_neither_changed_nor_watched():
    rows, y = X.copy(), Y.copy()
    rows.flags.writeable = False
    learner = ActiveLearner(SVC(), random_state=0).fit(rows, y)
    first = learner.query(n=5)
    assert list(y) == list(Y)
    y[first] = TRUTH[first]
    assert list(learner.query(n=5)) == list(first)


@pytest.mark.parametrize("name", ["auto", "margin", "coreset", "variance_reduction"])
def test_dear_rows_are_passed_over(name):
    learner = ActiveLearner(LogisticRegression(), name, random_state=0).fit(X, Y)
    rows, cost = learner.query(n=5), np.ones(120)
    cost[rows] = 1e6
    assert not set(rows) & set(learner.query(n=5, cost=cost))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: a.query(10), TypeError, "did you mean n=10"),
        (lambda a: a.query(n=0), ValueError, "at least 1"),
        (lambda a: a.query(pending=[500]), ValueError, "position 500"),
        (lambda a: a.query(cost=np.zeros(120)), ValueError, "positive"),
        (lambda a: a.query(X[:, :2]), ValueError, "4 features"),
        (lambda a: a.teach(X[0], [1]), ValueError, r"X\[\[i\]\]"),
        (lambda a: a.teach(X[:2], [1]), ValueError, "each of the 2 rows"),
        (lambda a: a.teach(X[:2], [1.0, np.inf]), ValueError, "inf in row 1"),
        (lambda a: a.teach(X[:2], ["1", "n/a"]), ValueError, "'n/a' in row 1"),
        (lambda a: a.score(X, [None] * 120), ValueError, "no row"),
        (lambda a: ActiveLearner(SVC()).fit(X[:2], ["a", -1]), ValueError, "mixes text"),
        (lambda a: ActiveLearner(SVC()).fit(X[:2], np.eye(2)), ValueError, "one label"),
        (lambda a: ActiveLearner([SVC(), Ridge()]).fit(X, Y), ValueError, "all classifiers"),
        (lambda a: ActiveLearner("svm").fit(X, Y), TypeError, "classifier or a regressor"),
    ],
)
def test_errors_name_the_cause(call, error, message):
    learner = ActiveLearner(Ridge()).fit(X, Y)
    with pytest.raises(error, match=message):
        call(learner)
    assert len(learner.y_labelled_) == 20


def test_an_estimators_own_error_is_raised_and_min_labels_avoids_it():
    model = make_pipeline(PCA(4), SVC())
    with pytest.raises(ValueError, match="n_components"):
        ActiveLearner(model).fit(X[:3], [0, 1, 0])
    assert len(ActiveLearner(model, min_labels=4).fit(X[:3], [0, 1, 0]).query(X, n=3)) == 3


@pytest.mark.parametrize(
    ("model", "need"),
    [
        (KNeighborsClassifier(), "5 labels and two classes"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=3), "two classes of 3 and 2 labels"),
        (CalibratedClassifierCV(SVC(), cv=3), "two classes of 3 and 2 labels"),
        (GridSearchCV(KNeighborsRegressor(), {}, cv=2), "10 labels"),
    ],
)
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_cold_start_lasts_as_long_as_the_estimator_needs(model, need):
    learner = ActiveLearner(model, "random", random_state=0).fit(X, [None] * 120)
    with pytest.raises(NotFittedError, match=need):
        learner.run(TRUTH.take, 3, 1, progress=False).predict(X)
    assert learner.run(TRUTH.take, 10, 1, progress=False).predict(X).shape == (120,)


def test_self_training_follows_the_pool_but_does_not_steer_queries():
    rows = np.r_[np.linspace(0, 6, 60), np.linspace(9, 10, 60)][:, None]
    truth, y = np.repeat([0, 1], 60), np.full(120, None)
    y[[0, 119]] = 0, 1
    plain = ActiveLearner(LogisticRegression(), "margin").fit(rows, y)
    helped = ActiveLearner(LogisticRegression(), "margin", self_training=0.8).fit(rows, y)
    assert plain.score(rows, truth) < 0.95 < helped.score(rows, truth)
    np.testing.assert_array_equal(helped.utility(), plain.utility())
    assert len(helped.y_labelled_) == 2


def cold(strategy="margin"):
    return ActiveLearner(LogisticRegression(), strategy, random_state=0).fit(X, [None] * 120)


def test_run_spends_its_budget_exactly(capsys):
    learner = cold().run(TRUTH.take, budget=23, batch_size=10)
    assert learner.history_["round"].value_counts().tolist() == [10, 10, 3]
    assert list(learner.y_labelled_) == list(TRUTH[learner.history_["position"]])
    assert learner.stopped_by_ == "budget"
    assert "Labelling" in capsys.readouterr().err


def test_run_never_overspends_a_cost_budget():
    cost = np.random.default_rng(0).uniform(1, 5, 120)
    spent = cold().run(TRUTH.take, 30, cost=cost, progress=False).history_["cost"].sum()
    assert 25 < spent <= 30


def test_run_skips_unanswered_rows_and_ends_with_the_pool():
    answers = np.where(np.arange(120) % 3, TRUTH, None)
    learner = cold().run(answers.take, 1000, 50, progress=False)
    assert sorted(learner.history_["position"]) == list(range(120))
    assert (len(learner.y_labelled_), learner.stopped_by_) == (80, "pool")


def test_labels_survive_an_interrupt_and_a_failed_fit():
    learner = cold()

    def oracle(rows):
        if len(learner.y_labelled_) == 20:
            raise KeyboardInterrupt
        return TRUTH[rows]

    with pytest.raises(KeyboardInterrupt):
        learner.run(oracle, progress=False)
    assert len(learner.history_) == len(learner.y_labelled_) == 20
    with pytest.raises(ValueError, match="'tol' parameter"):
        learner.set_params(estimator__tol=-1).run(TRUTH.take, progress=False)
    assert len(learner.y_labelled_) == 30


def test_stable_predictions_can_be_reused():
    rule = StablePredictions(patience=2)
    lengths = [
        len(cold().run(TRUTH.take, 120, 5, stop=rule, progress=False).history_) for _ in "ab"
    ]
    assert lengths[0] == lengths[1] < 120
    assert min(rule.agreements_[-2:]) >= 0.99
    assert len(rule.agreements_) == lengths[0] // 5 - 1


def test_low_utility():
    rule = LowUtility(0.2)
    learner = cold().run(TRUTH.take, 120, 2, stop=[rule], progress=False)
    assert learner.stopped_by_ is rule
    assert 0.1 < learner.utility()[learner.unlabelled_].max() < 0.2


def mean_error(model, rows, truth, strategy, budget):
    errors = []
    for seed in range(20):
        learner = ActiveLearner(model, strategy, random_state=seed).fit(rows[::2], [None] * 800)
        learner.run(truth[::2].take, budget, 20, progress=False)
        errors.append(1 - learner.score(rows[1::2], truth[1::2]))
    return np.mean(errors)


def test_default_beats_random():
    rows, truth = load_digits(return_X_y=True)
    problems = [(KNeighborsClassifier(3), rows[:1600], truth[:1600], 80, 0.7)]
    problems += [(RandomForestRegressor(15), *make_friedman1(1600, random_state=1), 80, 0.9)]
    for *problem, budget, ratio in problems:
        assert mean_error(*problem, "auto", budget) < ratio * mean_error(*problem, "random", budget)


def test_query_synthesis_finds_a_class_boundary():
    def inside(a, b):
        return np.where(a**2 + b**2 < 0.5, "in", "out")

    space = {"a": (-1, 1), "b": (-1, 1)}
    designer = BayesianDesigner(SVC(C=100), goal="explore", space=space, random_state=0)
    for _ in range(10):
        runs = designer.suggest(n=4)
        designer.teach(runs, inside(runs["a"], runs["b"]))
    radius = np.hypot(designer.history_["a"], designer.history_["b"])[-12:]
    assert np.median(np.abs(radius - 0.5**0.5)) < 0.13  # 0.21 at random


def noisy_problem(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(8000, 10))
    return rows, rng.random(8000) < 1 / (1 + np.exp(-1.5 * rows[:, 0] - rows[:, 1]))


def test_diminishing_returns_stop_a_noisy_project_near_its_final_accuracy():
    shortfalls = []
    for seed in range(4):
        rows, truth = noisy_problem(seed)
        learner, rule = ActiveLearner(LogisticRegression(), random_state=seed), DiminishingReturns()
        learner.fit(rows[:2000], [None] * 2000).run(truth.take, 1000, 30, stop=rule, progress=False)
        assert learner.stopped_by_ is rule
        final = LogisticRegression().fit(rows[:2000], truth[:2000]).score(rows[2000:], truth[2000:])
        shortfalls.append(final - learner.score(rows[2000:], truth[2000:]))
    assert np.mean(shortfalls) < 0.01


def test_the_forecast_for_least_squares_is_that_of_theory():
    # With d features and noise variance v, the excess error of n labels is v d / (n - d - 1).
    rng, gains = np.random.default_rng(0), []
    for _ in range(30):
        rows = rng.normal(size=(1000, 5))
        known = np.where(np.arange(1000) < 100, rows[:, 0] + rng.normal(size=1000), np.nan)
        gains.append(ActiveLearner(Ridge(1e-6), random_state=0).fit(rows, known).forecast_gain(300))
    assert np.mean(gains) == pytest.approx((6 / 94 - 6 / 394) / 2, rel=0.3)


def test_a_model_that_has_not_begun_is_not_taken_to_be_finished():
    rows, truth = noisy_problem(0)
    learner = ActiveLearner(HistGradientBoostingClassifier(max_iter=5), random_state=0)
    learner.fit(rows[:300], [None] * 300).run(
        truth.take, 36, 6, stop=DiminishingReturns(), progress=False
    )
    assert learner.stopped_by_ == "budget"
