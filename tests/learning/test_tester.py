"""Estimating a fitted model's score from few labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, get_scorer, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from skactive import ActiveLearner, ActiveTester


def problem(model=None, **options):
    if options.pop("numbers", False):
        X, y = make_friedman1(1800, noise=1, random_state=0)
    else:
        X, y = make_classification(
            1800, 6, n_informative=4, n_clusters_per_class=1, random_state=3, **options
        )
    return (
        (LogisticRegression() if model is None else model).fit(X[:300], y[:300]),
        X[300:],
        y[300:],
    )


def estimates(model, X, y, scoring, n_seeds, skip=0.0):
    found = []
    for seed in range(n_seeds):
        tester, rng = ActiveTester(model, scoring, seed).fit(X), np.random.default_rng(seed)
        for n in 30, 70:
            rows = tester.query(n=n)
            tester.label(rows, np.where(rng.random(n) < skip, None, y[rows]))
        found.append(tester.estimate())
    return pd.DataFrame(found)


@pytest.mark.parametrize(
    ("scoring", "options"),
    [
        ("accuracy", {"class_sep": 0.7}),
        (
            "accuracy",
            {"class_sep": 3, "flip_y": 0.02},
        ),  # near 0.99, and the mistakes are unforeseeable
        ("precision", {"weights": [0.85], "class_sep": 0.5, "flip_y": 0.1}),
        ("recall", {"weights": [0.85]}),
        ("f1_macro", {"n_classes": 3}),
        ("neg_mean_squared_error", {"numbers": True, "model": Ridge()}),
    ],
)
def test_estimates_are_unbiased_and_intervals_hold(scoring, options):
    model, X, y = problem(**options)
    truth, found = get_scorer(scoring)(model, X, y), estimates(model, X, y, scoring, 80, skip=0.15)
    assert abs(found["value"].mean() - truth) < 3.5 * found["value"].sem()
    assert ((found["low"] <= truth) & (truth <= found["high"])).mean() >= 0.9
    assert (found["high"] - found["low"]).mean() < 8 * found["value"].std()


def test_it_beats_a_random_sample():
    model, X, y = problem(flip_y=0)
    truth = model.score(X, y)
    errors = (estimates(model, X, y, None, 80)["value"] - truth) ** 2
    assert errors.mean() < 0.6 * truth * (1 - truth) / 100


@pytest.mark.parametrize(
    ("scoring", "options"),
    [
        ("roc_auc", {"model": SVC()}),
        ("neg_log_loss", {}),
        (make_scorer(f1_score, pos_label=0), {}),
        ("r2", {"numbers": True, "model": RandomForestRegressor(10, random_state=0)}),
    ],
)
def test_any_score_is_near_with_some_labels_and_exact_with_all(scoring, options):
    model, X, y = problem(**options)
    tester, truth = (
        ActiveTester(model, scoring, 0).fit(X[:200]),
        get_scorer(scoring)(model, X[:200], y[:200]),
    )
    rows = tester.query(n=80)
    _, low, high, _ = tester.label(rows, y[rows]).estimate(level=0.99)
    assert low < truth < high
    with pytest.warns(UserWarning, match="only 120"):
        rows = tester.query(n=500)
    assert tester.label(rows, y[rows]).estimate() == pytest.approx((truth, truth, truth, 200))


def test_hand_picked_mistakes_do_not_bias_it():
    model, X, y = problem(class_sep=0.7)
    tester, wrong = (
        ActiveTester(model, random_state=0).fit(X),
        np.flatnonzero(model.predict(X) != y),
    )
    tester.label(wrong, y[wrong])
    rows = tester.query(n=100)
    assert tester.label(rows, y[rows]).estimate().value == pytest.approx(
        model.score(X, y), abs=0.03
    )


def test_rounds_pending_rows_and_a_new_tester_give_the_same_sample():
    model, X, y = problem()
    whole, parts = (ActiveTester(model, random_state=0).fit(X) for _ in range(2))
    rows, first = whole.query(n=60), parts.query(n=25)
    assert [*first, *parts.query(n=35, pending=first)] == rows.tolist()
    expected = whole.label(rows, y[rows]).estimate()
    resumed = ActiveTester(model, random_state=0).fit(X).label(rows, pd.Series(y[rows], rows)[::-1])
    assert resumed.estimate() == pickle.loads(pickle.dumps(whole)).estimate() == expected


def test_labels_are_read_in_the_models_spelling():
    texts = ["win money", "see you", "win now", "you later"] * 5
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    learner = ActiveLearner(model).fit(texts, ["spam", "ham"] * 10)
    tester = ActiveTester(learner, random_state=0).fit(texts[:4])
    assert tester.label([0, 1, 2, 3], ["Spam ", "HAM", "advert", "spam"]).estimate().value == 0.5
    with pytest.raises(ValueError, match="mixes"):
        tester.label([0], [1])


def test_mistakes_are_named():
    model, X, _ = problem()
    with pytest.raises(NotFittedError):
        ActiveTester(SVC()).fit(X)
    with pytest.raises(ValueError, match="needs labels"):
        ActiveTester(model).fit(X).estimate()
    with pytest.raises(ValueError, match="no average"):
        ActiveTester(model, "neg_median_absolute_error").fit(X)
