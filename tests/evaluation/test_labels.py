import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, log_loss
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import skactive
from skactive import ActiveLearner, compare_strategies
from skactive.strategies import Margin
from tests.estimators import logistic

QUICK = {"budget": 20, "cv": 2, "random_state": 0, "progress": False}


class LargestFirstColumn(BaseEstimator):
    """A learner from outside the library, with no model of its own."""

    def fit(self, X, y):
        self.order_ = [row for row in np.argsort(-X[:, 0]) if y[row] is None]
        return self

    def query(self, n):
        return self.order_[:n]


def test_each_score_is_that_of_a_plain_fit_on_the_labels_bought(blobs):
    X, y = blobs
    splits = list(KFold(3).split(X))
    options = QUICK | {"cv": splits, "budget": 25, "scoring": ["f1_macro", "accuracy"]}
    result = compare_strategies(GaussianNB(), X, y, ["margin", LargestFirstColumn()], **options)
    assert result.methods == ["margin", "LargestFirstColumn()", "random"]
    assert result.curves["spent"].tolist() == [10, 20, 25] * 9
    for step in result.steps.itertuples():
        train, test = splits[step.repeat]
        rows = result.picks[step.method, step.repeat]["row"].to_numpy()[: step.n]
        assert len(set(rows) & set(train)) == step.n
        predicted = GaussianNB().fit(X[rows], y[rows]).predict(X[test])
        assert step.f1_macro == pytest.approx(f1_score(y[test], predicted, average="macro"))
        assert step.accuracy == pytest.approx(np.mean(predicted == y[test]))
    assert result.curves["score"].tolist() == result.steps["f1_macro"].tolist()


def test_methods_share_their_start_and_their_model_seed(blobs):
    forest = ExtraTreesClassifier(3)
    result = compare_strategies(forest, *blobs, {"again": "random", "m": "margin"}, **QUICK)
    starts = result.curves.query("spent == 10").groupby("repeat")["score"].nunique()
    assert starts.tolist() == [1, 1]
    again, random = (result.picks[name, 0]["row"].tolist() for name in ("again", "random"))
    assert again[:10] == random[:10]
    assert again[10:] != random[10:]
    assert forest.random_state is None


def test_every_kind_of_strategy_gets_a_name(blobs):
    def doubt(model, X):
        return -model.predict_proba(X).max(axis=1)

    result = compare_strategies(GaussianNB(), *blobs, [doubt, Margin(), "random"], **QUICK)
    assert result.methods == ["doubt", "Margin()", "random"]


def test_whole_learners_are_scored_by_their_own_model(blobs):
    pipe = skactive.make_pipeline(StandardScaler(), ActiveLearner(LogisticRegression()))
    learners = {"pipe": pipe, "own": ActiveLearner(LogisticRegression())}
    result = compare_strategies(GaussianNB(), *blobs, learners, **QUICK)
    alone = compare_strategies(LogisticRegression(), *blobs, "auto", **QUICK)
    pd.testing.assert_frame_equal(result.scores("own"), alone.scores("auto"))
    assert result.scores("pipe").shape == (2, 2)
    assert not hasattr(learners["own"], "estimator_")


def test_a_good_strategy_is_found_better():
    X = np.random.default_rng(0).normal(size=(600, 3))
    options = QUICK | {"budget": 30, "batch_size": 5, "cv": 10}
    result = compare_strategies(logistic(0.01), X, X.sum(1) > 0, "margin", **options)
    margin = result.summary(on="final").loc["margin"]
    assert margin["verdict"] == "better"
    assert margin["saving"] > 1.3


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist])
def test_the_container_does_not_change_the_result(blobs, convert):
    X, y = blobs
    expected = compare_strategies(GaussianNB(), X, y, "margin", **QUICK)
    labels = pd.Series(np.array(list("abc"))[y], index=np.arange(120, 240)[::-1], dtype="category")
    result = compare_strategies(GaussianNB(), convert(X), labels, "margin", **QUICK)
    pd.testing.assert_frame_equal(result.curves, expected.curves)


def test_texts_mixed_frames_sparse_rows_and_several_outputs(blobs):
    X, y = blobs
    texts = [f"{['red', 'green', 'blue'][label]} item{row}" for row, label in enumerate(y)]
    frame = pd.DataFrame({"colour": [text.split()[0] for text in texts], "size": X[:, 3]})
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]))
    for model, rows, targets in [
        (make_pipeline(TfidfVectorizer(), MultinomialNB(alpha=0.01)), texts, y - 1),
        (make_pipeline(encode, LogisticRegression()), frame.set_axis(texts), y == 0),
        (Ridge(1e-3), sparse.coo_matrix(X), X[:, 0]),
        (Ridge(1e-3), X, X[:, :2]),
    ]:
        summary = compare_strategies(model, rows, targets, **QUICK).summary()
        assert summary["median"].min() > 0.95


def test_scores_exist_while_classes_are_still_unseen(blobs):
    X, y = blobs
    train, test = np.arange(60), np.arange(60, 120)
    options = QUICK | {"cv": [(train, test)], "budget": 3, "batch_size": 1, "n_initial": 1}
    model = LogisticRegression()
    result = compare_strategies(model, X, y, "margin", scoring="neg_log_loss", n_seeds=4, **options)
    classes_seen = set()
    for step in result.steps.itertuples():
        rows = result.picks[step.method, step.repeat]["row"].to_numpy()[: step.n]
        seen, proba = np.unique(y[rows]), np.zeros((60, 3))
        fitted = clone(model).fit(X[rows], y[rows]) if len(seen) > 1 else None
        proba[:, seen] = fitted.predict_proba(X[test]) if fitted else 1
        assert step.neg_log_loss == pytest.approx(-log_loss(y[test], proba))
        classes_seen.add(len(seen))
    assert classes_seen >= {1, 2}


def test_without_shared_labels_each_method_makes_its_own_start(blobs):
    X, y = blobs
    options = QUICK | {"cv": [(np.arange(60), np.arange(60, 120))], "n_initial": 0}
    result = compare_strategies(GaussianNB(), X, y, {"own": LargestFirstColumn()}, **options)
    assert result.picks["own", 0]["row"].tolist() == np.argsort(-X[:60, 0])[:20].tolist()


def test_costs_are_the_axis_and_bound_the_budget(blobs):
    X, y = blobs
    cost = np.where(np.arange(120) % 2, 0.5, 4.0)
    result = compare_strategies(GaussianNB(), X, y, "margin", cost=cost, **QUICK | {"budget": 60})
    spent = result.curves.groupby(["method", "repeat"])["spent"].max()
    for name, picks in result.picks.items():
        assert 56 < spent[name] == cost[picks["row"]].sum() <= 60
    bought = result.steps.groupby("method")["n"].max()
    assert bought["margin"] > bought["random"]


def test_limits_on_pool_and_test_rows(blobs):
    def n_test(model, X, y):
        return len(y)

    with pytest.warns(UserWarning, match="a fold has only 15 rows"):
        result = compare_strategies(
            GaussianNB(), *blobs, "margin", max_pool=15, max_test=7, scoring=n_test, **QUICK
        )
    assert set(result.curves["score"]) == {7}
    assert set(result.picks["margin", 0]["row"]) == set(result.picks["random", 0]["row"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"strategies": ["margn"]}, "Did you mean 'margin'"),
        ({"estimator": Ridge()}, "'margin' is not defined for regression"),
        ({"strategies": []}, "nothing to compare"),
        ({"strategies": ["margin", "margin"]}, "repeats a name"),
        ({"y": [None] + [0] * 119}, "no value in 1 rows, the first at position 0"),
        ({"y": [0, 1]}, "each of the 120 rows"),
        ({"budget": 0.5}, "budget must be a whole number"),
        ({"batch_size": 0}, "batch_size must be a whole number"),
        ({"cost": np.zeros(120)}, "cost must be positive"),
        ({"cost": np.full(120, 99)}, "nothing that a budget of 20 pays for"),
        ({"scoring": {"n": "accuracy"}}, "no name among"),
    ],
)
def test_bad_input_is_named(blobs, change, message):
    arguments = {"estimator": GaussianNB(), "X": blobs[0], "y": blobs[1], "strategies": "margin"}
    with pytest.raises(ValueError, match=message):
        compare_strategies(**arguments | QUICK | change)


@pytest.mark.parametrize(
    "model", [KNeighborsClassifier(15), GridSearchCV(GaussianNB(), {}, scoring="roc_auc")]
)
@pytest.mark.filterwarnings("ignore:The least populated class")
def test_curves_begin_once_the_estimator_can_be_fitted(blobs, model):
    X, y = blobs
    result = compare_strategies(model, X, y == 0, ["margin"], **QUICK | {"budget": 40})
    assert result.summary()["repeats"].tolist() == [2, 2]
    assert result.scores("random").columns[0] > 10


def test_a_budget_too_small_for_the_estimator_is_named(blobs):
    with pytest.raises(ValueError, match="ended before there were 25 labels"):
        compare_strategies(KNeighborsClassifier(25), *blobs, ["margin"], **QUICK)


def test_a_column_of_labels_counts_as_a_vector(blobs):
    X, y = blobs
    plain, column = (
        compare_strategies(GaussianNB(), X, labels, ["margin"], **QUICK).curves
        for labels in (y, pd.DataFrame({"kind": y}))
    )
    pd.testing.assert_frame_equal(plain, column)
