import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import FeatureFunction, TimeSeriesFeatures

X = np.random.default_rng(0).normal(size=(20, 2, 30))
ANY_LENGTH = "series may have another length than in fit"


@parametrize_with_checks(
    [TimeSeriesFeatures(["mean", "quantile", "kernel_peak"])],
    expected_failed_checks=lambda _: {
        "check_n_features_in_after_fitting": ANY_LENGTH,
        "check_transformer_general": ANY_LENGTH,
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def first(x):
    return x[0]


def sorts_in_place(x):
    x.sort()
    return x[0]


def test_column_names():
    features = TimeSeriesFeatures({"mean": None, "fft_coefficient": [{"coeff": 1, "attr": "abs"}]})
    assert features.fit(X[:, 0]).get_feature_names_out().tolist() == [
        "value__mean",
        'value__fft_coefficient__attr_"abs"__coeff_1',
    ]
    assert features.fit(X).get_feature_names_out()[2] == "dim_1__mean"
    features.set_params(channel_names=["left", "right"]).fit(X)
    assert features.get_feature_names_out()[2] == "right__mean"
    assert features.column_functions_.tolist() == ["mean", "fft_coefficient"] * 2


def test_pandas_output_keeps_the_index():
    frame = pd.DataFrame(X[:3, 0], index=list("xyz"))
    table = TimeSeriesFeatures(["mean"]).set_output(transform="pandas").fit_transform(frame)
    pd.testing.assert_frame_equal(table, frame.mean(axis=1).to_frame("value__mean"))


def test_another_channel_count_gives_both():
    with pytest.raises(ValueError, match="1 channels, but the series in fit had 2"):
        TimeSeriesFeatures().fit(X).transform(X[:, 0])


def test_a_selection_equals_its_columns_and_survives_clone_and_pickle():
    features = TimeSeriesFeatures().fit(X)
    names = ["kernel_diff_peak", "fourier_entropy", "median"]
    expected = features.transform(X)[:, np.isin(features.column_functions_, names)]
    selection = features.select(names)
    for twin in (selection, clone(selection).fit(X), pickle.loads(pickle.dumps(selection))):
        assert_array_equal(twin.transform(X), expected)
    assert "median" in estimator_html_repr(selection)


def test_a_selection_leaves_the_original_alone():
    features = TimeSeriesFeatures(["mean", "median"]).set_output(transform="pandas").fit(X)
    features.select(["mean"]).set_output(transform="default")
    assert features.transform(X).columns[1] == "dim_0__median"


def test_only_requested_functions_are_computed(monkeypatch):
    monkeypatch.delattr(np.fft, "rfft")
    monkeypatch.delattr(np, "sort")
    assert_array_equal(TimeSeriesFeatures(["maximum"]).fit_transform(X), X.max(axis=2))


def test_own_functions_get_their_own_copy():
    rise = FeatureFunction("rise", lambda x, by: x[by] - x[0], [{"by": 2}])
    table = TimeSeriesFeatures([sorts_in_place, first, rise]).fit_transform([[5, 1, 9, np.nan]])
    assert_array_equal(table, [[1, 5, 4]])


@pytest.mark.parametrize("functions", [None, ["mean", FeatureFunction("top", np.max)]])
def test_workers_change_nothing(functions, capsys):
    series = [np.random.default_rng(n).normal(size=n) for n in range(1, 2000, 60)]
    expected = TimeSeriesFeatures(functions).fit_transform(series)
    table = TimeSeriesFeatures(functions, n_jobs=2, progress=True).fit_transform(series)
    assert_array_equal(table, expected)
    assert "100%" in capsys.readouterr().err


def test_grid_search_over_functions_with_unequal_lengths():
    y = np.arange(20) % 2
    series = [x[: 20 + row // 2] * (1 + 9 * y[row]) for row, x in enumerate(X[:, 0])]
    pipeline = make_pipeline(TimeSeriesFeatures(), KNeighborsClassifier(1))
    grid = {"timeseriesfeatures__functions": [["length"], ["standard_deviation"]]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(series, y)
    assert (search.best_index_, search.best_score_) == (1, 1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"functions": ["meen"]}, "Did you mean 'mean'"),
        ({"functions": []}, "empty"),
        ({"functions": "mean"}, "must be a list"),
        ({"functions": ["mean", "mean"]}, "'mean' twice"),
        ({"functions": [lambda x: 0]}, "has no name"),
        ({"functions": [np.diff]}, "'diff' must give one number"),
        ({"functions": ["linear_trend_timewise"]}, "dates"),
        ({"functions": {"quantile": [{"p": 0.5}]}}, "does not take the setting {'p': 0.5}"),
        ({"functions": {"quantile": [0.5]}}, "list of dicts"),
        ({"functions": {"quantile": {"q": 0.5}}}, "list of dicts"),
        ({"functions": {"kernel_wins": [{"scale": 9, "kernel": 0}]}}, "does not take"),
        ({"functions": {"interval_quantile": [{"level": 1, "part": 3, "q": 0}]}}, "does not take"),
        ({"channel_names": ["a", "a"]}, "2 different names"),
    ],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises((ValueError, TypeError), match=message):
        TimeSeriesFeatures(**parameters).fit_transform(X)
