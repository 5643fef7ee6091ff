"""Ids and channel names travel with series, from a long frame to a prediction."""

import pickle
from copy import copy
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import skactive as sk


def long_frame(ids, ragged=False):
    rng, y = (
        np.random.default_rng(0),
        pd.Series(np.arange(len(ids)) % 2, pd.Index(ids, tupleize_cols=False)),
    )
    frame = pd.DataFrame(
        [(id, t, c) for id, c in y.items() for t in range(12 + ragged * c)],
        columns=["unit", "t", "c"],
    )
    frame["flow"], frame["heat"] = rng.normal(np.outer([3, -3], frame["c"]))
    return frame.drop(columns="c").sample(frac=1, random_state=0), y


def search():
    return sk.FeatureSetSearch(functions=["mean"], n_iter=1, cv=2, meta_model=None)


@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize(
    "ids", [range(100, 120), list("abcdefghijklmnopqrst"), list(product("ab", range(10)))]
)
def test_labels_and_channels_are_matched_by_name(ids, ragged):
    frame, y = long_frame(ids, ragged)
    X, ordered = sk.series_from_frame(frame, "unit", "t", labels=y.to_dict())
    swapped = sk.series_from_frame(frame, "unit", "t", ["heat", "flow"])
    train, test = train_test_split(X, test_size=6, random_state=0)
    fitted = search().fit(train, y)
    assert fitted.score(test, y) == 1
    assert fitted.predict(pickle.loads(pickle.dumps(swapped))).tolist() == ordered.tolist()
    assert cross_val_score(search(), X, ordered, cv=2, error_score="raise").min() == 1
    table = fitted.features_.set_output(transform="pandas").transform(swapped[:3])
    assert (list(table), list(table.index)) == (
        ["flow__mean", "heat__mean"],
        list(ordered.index[:3]),
    )
    with pytest.raises(ValueError, match=r"\['flow', 'cold'\], but.*\['flow', 'heat'\]"):
        fitted.predict(sk.series_from_frame(frame.rename(columns={"heat": "cold"}), "unit", "t"))


@pytest.mark.parametrize("ragged", [False, True])
def test_a_learner_recognises_series_whose_channels_are_in_another_order(ragged):
    frame, y = long_frame(range(100, 120), ragged)
    X = sk.series_from_frame(frame, "unit", "t")
    swapped = sk.series_from_frame(frame, "unit", "t", ["heat", "flow"])
    model = make_pipeline(sk.TimeSeriesFeatures(["mean"]), GaussianNB())
    learner = sk.ActiveLearner(model).fit(X, [None] * 20).teach(swapped[:10], y)
    assert learner.unlabelled_.tolist() == list(range(10, 20))
    assert learner.score(swapped, y) == learner.score(X, y) == 1
    assert learner.query(swapped, n=10).min() == 10


@pytest.mark.parametrize("ids", [range(20), range(100, 120)])
def test_labels_that_cannot_be_put_in_order_are_refused(ids):
    frame, y = long_frame(ids)
    X = sk.series_from_frame(frame, "unit", "t")
    with pytest.raises(ValueError, match="another order"):
        cross_val_score(search(), X, y, cv=2, error_score="raise")
    with pytest.raises(ValueError, match="another order"):
        make_pipeline(sk.TimeSeriesFeatures(["mean"]), GaussianNB()).fit(X, y)


def test_names_follow_indexing_and_are_dropped_where_they_could_mislead():
    X = sk.series_from_frame(long_frame(list("abcd"))[0].sort_index(), "unit", "t")
    for part, ids, channels in [
        (X[::-1], "dcba", ("flow", "heat")),
        (X[[2, 0], ...], "ca", ("flow", "heat")),
        (X[:, ::-1, :5], "abcd", ("heat", "flow")),
        (X[1:, 1], "bcd", ("heat",)),
        (X[2], "c", ("flow", "heat")),
        (copy(X - X.mean(axis=2, keepdims=True)).astype("f4"), "abcd", ("flow", "heat")),
    ]:
        assert (part.ids.tolist(), part.channels) == (list(ids), channels)
    for part in np.roll(X, 1, axis=0), X.T, X[:, :, 0], np.take(X, [1, 0, 2, 3], axis=0), X.mean(0):
        assert getattr(part, "ids", None) is None
    assert isinstance(X.sum(), float)


def test_the_columns_of_a_nested_frame_are_channels():
    data = np.random.default_rng(0).normal(size=(2, 5, 9))
    X = pd.DataFrame({"flow": list(data[0]), "heat": list(data[1])})
    features = sk.TimeSeriesFeatures(["mean"]).fit(X)
    np.testing.assert_allclose(features.transform(X[["heat", "flow"]]), data.mean(axis=2).T)


LONG = long_frame(range(8))[0]


@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        LONG.sort_index(),
        LONG.sort_index()[:24],
        LONG.set_axis(range(4), axis=1),
        LONG.set_index(["unit", "t"]).rename_axis([None, None]),
        LONG.sort_index().set_index("unit"),
        LONG.sort_index().assign(t=np.arange(96) * 0.37),
        pl.DataFrame(LONG[["flow", "t", "unit"]].to_dict("list")),
    ],
)
def test_a_long_frame_is_pointed_to_its_reader(frame):
    with pytest.raises(ValueError, match="series_from_frame"):
        sk.TimeSeriesFeatures(["mean"]).fit_transform(frame)


@given(st.integers(0, 999), st.sampled_from([5, 30, 400]), st.sampled_from([2, 5, 40]))
def test_a_wide_frame_of_counts_is_not_taken_for_a_long_one(seed, n, most):
    counts = np.random.default_rng(seed).integers(most, size=(n, 12))
    for table in counts, counts.cumsum(axis=1):
        means = sk.TimeSeriesFeatures(["mean"]).fit_transform(pd.DataFrame(table))
        np.testing.assert_allclose(means[:, 0], table.mean(axis=1))
