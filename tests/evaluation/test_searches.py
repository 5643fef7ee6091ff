import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from skactive import (
    FeatureScaler,
    FeatureSetSearch,
    MetaWarmStart,
    TimeSeriesFeatures,
    collect_meta_data,
    compare_searches,
)

FUNCTIONS = ["mean", "variance", "skewness", "kurtosis", "maximum", "minimum", "median"]
SPLIT = np.arange(20), np.arange(20, 36)


def make_search(**options):
    defaults = {"n_iter": 5, "functions": FUNCTIONS, "cv": 2, "meta_model": None}
    return FeatureSetSearch(GaussianNB(), **defaults | options)


def test_each_score_is_that_of_the_chosen_features_on_the_outer_fold(series, ax):
    X, y = series
    train, test = SPLIT

    def plain(functions):
        return make_pipeline(TimeSeriesFeatures(functions), FeatureScaler(), GaussianNB())

    searches = {"short": make_search(n_iter=4), "long": make_search(), "all": plain(FUNCTIONS)}
    result = compare_searches(searches, X, y, cv=[SPLIT], progress=False)
    assert result.curves.groupby("method")["spent"].apply(list).to_dict() == {
        "short": [1, 3, 4],
        "long": [1, 3, 4, 5],
        "random": [1, 3, 4, 5],
        "all": [1],
    }
    for method in ("long", "random"):
        for n, features in result.picks[method, 0].itertuples(index=False):
            expected = plain(features).fit(X[train], y[train]).score(X[test], y[test])
            assert result.scores(method).loc[0, n] == pytest.approx(expected)
    everything = plain(FUNCTIONS).fit(X[train], y[train]).score(X[test], y[test])
    assert result.scores("all").loc[0].tolist() == [everything] * 4
    inner = result.using(score="inner_score").scores("long").loc[0]
    assert inner.index.tolist() == [1, 2, 3, 4, 5]
    assert inner.is_monotonic_increasing
    legend = [text.get_text() for text in result.plot(ax).get_legend().texts]
    assert legend == ["short", "long", "all", "random", "inner score"]


def test_test_labels_do_not_reach_the_search(series):
    X, y = series
    flipped = np.r_[y[:20], 1 - y[20:]]
    honest, misled = (
        compare_searches(make_search(), X, labels, cv=[SPLIT], progress=False).curves
        for labels in (y, flipped)
    )
    assert honest["inner_score"].tolist() == misled["inner_score"].tolist()
    np.testing.assert_allclose(honest["score"], 1 - misled["score"])


def test_shuffled_labels_score_at_chance_outside_and_above_it_inside():
    finals = []
    for seed in range(6):
        X, y = np.random.default_rng(seed).normal(size=(1020, 20)), np.arange(1020) % 2
        split = [(np.arange(20), np.arange(20, 1020))]
        options = {"cv": split, "checkpoints": [], "progress": False}
        result = compare_searches({"random": make_search(n_iter=15)}, X, y, **options)
        finals.append(result.curves.loc[0, ["score", "inner_score"]])
    outer, inner = np.mean(finals, axis=0)
    assert outer == pytest.approx(0.5, abs=0.026)  # four standard errors
    assert inner > 0.6


def test_groups_reach_the_inner_folds_and_the_scorer_is_the_searchs_own(series):
    search = make_search(cv=GroupKFold(2), scoring="f1")
    result = compare_searches({"s": search}, *series, cv=2, groups=np.arange(36) // 4)
    assert (result.score, result.failures.empty) == ("f1", True)


def test_other_searches_are_scored_once_and_need_their_own_baseline(series):
    grid = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 2, 3]}, cv=2)
    result = compare_searches({"grid": grid, "random": GaussianNB()}, *series, cv=[SPLIT])
    fitted = clone(grid).fit(series[0][:20], series[1][:20])
    assert result.curves.loc[0, ["spent", "inner_score"]].tolist() == [3, fitted.best_score_]
    with pytest.raises(ValueError, match="needs a 'random' one"):
        compare_searches({"grid": grid}, *series)


def test_past_tasks_that_have_seen_the_data_are_left_out(series):
    X, y = series
    other = np.random.default_rng(1).normal(size=X.shape)
    datasets = {"old": (X[:24], y[:24]), "other": (other, y)}
    past = MetaWarmStart(random_state=0)
    past.fit(
        **collect_meta_data(datasets, GaussianNB(), 6, functions=FUNCTIONS, cv=2, random_state=0)
    )

    def curves(meta):
        searches = {"warm": make_search(n_iter=2, meta_model=meta)}
        return compare_searches(searches, X[::-1], y[::-1], cv=2, progress=False).curves

    pd.testing.assert_frame_equal(curves(past), curves(past.without(["old"])))
