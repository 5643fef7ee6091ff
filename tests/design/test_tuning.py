import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RandomizedSearchCV,
    cross_val_score,
)
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skactive import BayesianSearchCV, Integer, MetaWarmStart, Real, add_past_task
from skactive.spaces.parameters import parameter_spaces

X, Y = load_iris(return_X_y=True)


class Peak(BaseEstimator):
    """Its score peaks where ``x`` is a thousandth of the number of rows."""

    def __init__(self, x=0.0, other=None):
        self.x, self.other = x, other

    def fit(self, X, y=None):
        self.top_ = len(X) / 500
        return self

    def score(self, X, y=None):
        return -((self.x - self.top_) ** 2)


def test_results_equal_a_grid_search_of_the_same_candidates():
    model, groups = make_pipeline(StandardScaler(), SVC()), np.arange(150) % 7
    options = {"cv": GroupKFold(3), "scoring": ["accuracy", "f1_macro"], "refit": "f1_macro"}
    space = {"svc__C": stats.loguniform(0.01, 100), "standardscaler": [StandardScaler(), None]}
    ours = BayesianSearchCV(model, space, 7, n_points=3, random_state=0, **options)
    ours.fit(X, Y, groups=groups)
    grid = [{name: [value] for name, value in one.items()} for one in ours.cv_results_["params"]]
    plain = GridSearchCV(model, grid, **options).fit(X, Y, groups=groups)
    ours_table, plain_table = (
        pd.DataFrame(s.cv_results_).filter(like="test") for s in (ours, plain)
    )
    pd.testing.assert_frame_equal(ours_table, plain_table)
    assert (len(grid), ours.best_params_) == (7, plain.best_params_)
    assert is_classifier(ours)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), plain.predict(X))


def test_it_homes_in_where_random_does_not():
    space, rows = {"x": stats.uniform(0, 1)}, np.zeros((300, 1))
    ours = BayesianSearchCV(Peak(), space, 10, cv=2, random_state=0).fit(rows)
    random = RandomizedSearchCV(Peak(), space, n_iter=30, cv=2, random_state=0).fit(rows)
    assert ours.best_params_["x"] == pytest.approx(0.3, abs=0.005)
    assert ours.best_score_ > random.best_score_


def test_a_shuffling_splitter_gives_every_candidate_the_same_folds():
    search = BayesianSearchCV(Ridge(), {"max_iter": (100, 900)}, 4, KFold(3, shuffle=True))
    assert np.ptp(search.fit(X, Y).cv_results_["split0_test_score"]) == 0


def test_small_spaces_are_tried_once_with_their_values_as_given():
    space = [{"x": [0.5, 1], "other": [(8, 8), None]}, {"x": (0.0, 1.0)}]
    tried = BayesianSearchCV(Peak(), space, 11, 2, random_state=0).fit(X).cv_results_["params"]
    assert len(tried) == 11
    assert sorted(repr([one["x"], one["other"]]) for one in tried[:4]) == [
        "[0.5, (8, 8)]",
        "[0.5, None]",
        "[1, (8, 8)]",
        "[1, None]",
    ]


@pytest.mark.parametrize(
    ("given", "factor"),
    [
        ((1, 8), Integer(1, 8)),
        ((1e-3, 1, "log-uniform"), Real(1e-3, 1, log=True)),
        (SimpleNamespace(low=0, high=1, prior="uniform", dtype=float), Real(0, 1)),
        (SimpleNamespace(low=1, high=8, prior="uniform", dtype=np.int64), Integer(1, 8)),
        (stats.randint(2, 9), Integer(2, 8)),
        (stats.uniform(1, 3), Real(1, 4)),
        (stats.loguniform(1, 100), Real(1, 100, log=True)),
    ],
)
def test_the_spaces_of_other_libraries(given, factor):
    assert parameter_spaces({"a": given}, 5)[0][0].factors["a"] == factor


def test_failures_are_recorded_or_raised():
    search = BayesianSearchCV(SVC(), {"C": [-2, -1, 1, 1e-3]}, random_state=0)
    with pytest.warns((FitFailedWarning, UserWarning)):
        table = pd.DataFrame(search.fit(X, Y).cv_results_).set_index("param_C").sort_index()
    assert table["mean_test_score"].isna().tolist() == [True, True, False, False]
    assert table["rank_test_score"].tolist() == [3, 3, 2, 1]
    with pytest.raises(ValueError, match="'C' parameter"):
        search.set_params(error_score="raise").fit(X, Y)
    with pytest.raises(ValueError, match="fits failed"):
        BayesianSearchCV(SVC(), {"C": [-2, -1]}).fit(X, Y)


def test_text_nesting_and_workers():
    texts, y = ["good day", "bad day", "good one", "bad one"] * 5, [1, 0] * 10
    model = make_pipeline(CountVectorizer(), MultinomialNB())
    search = BayesianSearchCV(model, {"multinomialnb__alpha": (0.1, 2.0)}, 3, 2, random_state=0)
    assert cross_val_score(search, texts, y, cv=2).tolist() == [1, 1]
    one, two = (clone(search).set_params(n_jobs=n).fit(texts, y) for n in (1, 2))
    assert one.cv_results_["params"] == two.cv_results_["params"]


def test_a_past_search_is_stored_with_its_description_and_recalled_by_it():
    meta, search = MetaWarmStart(random_state=0), BayesianSearchCV(Peak(), {"x": (0.0, 1.0)}, 8, 2)
    for n_rows in (100, 140, 180, 220, 780, 820, 860, 900):
        add_past_task(
            meta, search.set_params(random_state=n_rows).fit(np.zeros((n_rows, 1))), n_rows
        )
    assert meta.tasks_[140].meta_features["n_rows"] == 140
    for n_rows in (150, 850):
        first = search.set_params(meta_model=meta, n_iter=1).fit(np.zeros((n_rows, 1))).best_params_
        assert first["x"] == pytest.approx(n_rows / 1000, abs=0.1)
