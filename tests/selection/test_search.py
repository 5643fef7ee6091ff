import pickle

import numpy as np
import pytest
from joblib import parallel_config
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import FeatureFunction, FeatureScaler, FeatureSetSearch, TimeSeriesFeatures


@pytest.fixture
def cold(functions):
    return FeatureSetSearch(SVC(), 20, meta_model=None, functions=functions, cv=3, random_state=0)


def tried(search):
    return list(map(tuple, search.cv_results_["features"]))


@parametrize_with_checks(
    [FeatureSetSearch(None, 2, "random", functions={"cwt_coefficients": None, "mean": None}, cv=2)],
    expected_failed_checks=lambda _: (
        dict.fromkeys(
            [
                "check_n_features_in_after_fitting",
                "check_transformer_general",
                "check_classifiers_train",
            ],
            "series may have any length",
        )
        | {
            "check_sample_weights_pandas_series": "its X is the id and the time of a long frame",
            "check_sample_weight_equivalence_on_dense_data": "a copy is not left out with its row",
        }
    ),
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_every_trial_equals_a_pipeline_on_the_same_folds(cold, shifted):
    X, y = shifted
    groups = np.arange(60) // 5
    cold.set_params(n_iter=4, scoring="f1_macro", cv=GroupKFold(3).split(X, y, groups)).fit(X, y)
    for names, score in zip(tried(cold), cold.cv_results_["mean_test_score"], strict=True):
        plain = make_pipeline(TimeSeriesFeatures(list(names)), FeatureScaler(), SVC())
        expected = cross_val_score(plain, X, y, groups=groups, cv=GroupKFold(3), scoring="f1_macro")
        assert score == pytest.approx(expected.mean())
    assert cold.best_score_ == cold.cv_results_["mean_test_score"].max()


def test_it_finds_the_useful_function_and_computes_only_what_it_chose(cold, shifted, functions):
    X, y = shifted
    calls = []
    useless = FeatureFunction("useless", lambda x: calls.append(1) or x[0] - x[1])
    cold.set_params(functions=[*functions, useless], max_features=2).fit(X, y)
    assert cold.feature_effects_.index[0] == "mean"
    assert "mean" in cold.best_features_
    assert cold.cv_results_["n_features"].max() == 2
    columns = list(cold.get_feature_names_out())
    np.testing.assert_allclose(cold.transform(X)[:, columns.index("value__mean")], X.mean(axis=1))
    assert cold.score(X, y) > 0.9
    assert len(calls) == len(X)
    assert list(cold.features_.to_tsfresh()) == cold.best_features_


def test_adaptive_never_repeats_and_stops_when_all_is_tried(cold, shifted):
    cold.set_params(n_iter=100).fit(*shifted)
    assert len(tried(cold)) == len(set(tried(cold))) == 2**6 - 1


def test_adaptive_learns_from_its_trials(cold, shifted):
    noise = [FeatureFunction(f"step{i}", lambda x, i=i: x[i] - x[i + 1]) for i in range(22)]
    cold.set_params(functions=["mean", *noise], n_iter=50, max_features=4).fit(*shifted)
    assert np.mean(["mean" in names for names in tried(cold)[25:]]) > 0.6  # chance is under 0.18


def test_random_takes_each_function_half_of_the_time(cold, shifted):
    cold.set_params(sampler="random", n_iter=300).fit(*shifted)
    assert cold.cv_results_["n_features"].mean() == pytest.approx(3, abs=0.2)
    assert tuple(cold.best_features_) == tried(cold)[cold.best_index_]


def test_after_is_the_shorter_search(cold, shifted):
    earlier = cold.fit(*shifted).after(6, *shifted)
    shorter = clone(cold).set_params(n_iter=6).fit(*shifted)
    assert (tried(earlier), earlier.best_features_) == (tried(shorter), shorter.best_features_)
    X = shifted[0]
    np.testing.assert_allclose(earlier.decision_function(X), shorter.decision_function(X))
    assert len(tried(cold)) == 20


def test_slow_trials_do_not_depend_on_the_workers(cold, shifted):
    cold.set_params(estimator=ExtraTreeClassifier(), n_iter=16)
    with parallel_config(backend="threading"):
        one, two = (clone(cold).set_params(n_jobs=n).fit(*shifted) for n in (1, 2))
    assert tried(one) == tried(two)
    np.testing.assert_array_equal(*(s.cv_results_["mean_test_score"] for s in (one, two)))


def test_early_dropping_spares_folds_and_keeps_the_best(cold, shifted):
    cold.set_params(estimator=DecisionTreeClassifier(), sampler="random", n_iter=30, cv=5)
    raced = cold.fit(*shifted).cv_results_
    whole = clone(cold).set_params(early_dropping=False).fit(*shifted).cv_results_
    dropped = raced["dropped"]
    assert dropped.sum() >= 5
    assert not whole["dropped"].any()
    assert np.isnan(raced["split4_test_score"][dropped]).all()
    np.testing.assert_allclose(
        raced["mean_test_score"][~dropped], whole["mean_test_score"][~dropped]
    )
    assert (
        raced["mean_test_score"][dropped].max() < cold.best_score_ == whole["mean_test_score"].max()
    )


def test_interrupted_search_keeps_its_trials(cold, shifted):
    allowance = iter(range(8 * 3))

    def impatient(model, X, y):
        if next(allowance, None) is None:
            raise KeyboardInterrupt
        return model.score(X, y)

    with pytest.raises(KeyboardInterrupt):
        cold.set_params(scoring=impatient).fit(*shifted)
    assert len(tried(cold)) == 8
    assert set(cold.predict(shifted[0])) == {"low", "high"}


def test_time_limit_leaves_at_least_one_trial(cold, shifted):
    assert len(tried(cold.set_params(max_time=1e-9).fit(*shifted))) == 1


def test_cost_limit_leaves_out_a_dear_function(cold, shifted):
    dear = FeatureFunction("dear", np.mean, cost=1000)
    cold.set_params(functions=[dear, "maximum", "skewness"])
    assert "dear" in cold.fit(*shifted).best_features_
    assert "dear" not in cold.set_params(max_cost=0.5).fit(*shifted).best_features_


def test_joint_search_finds_the_only_workable_parameter(cold, shifted):
    cold.set_params(param_distributions={"gamma": [1e7, 1e6, 0.1, 1e5]}).fit(*shifted)
    assert cold.best_params_ == {"gamma": 0.1}
    assert cold.best_estimator_[-1].gamma == 0.1
    assert cold.estimator.gamma == "scale"


@pytest.mark.parametrize("counts", [(5, 5), (6, 1), (2, 2, 1), (1, 1, 1)])
def test_noise_and_tiny_classes_end_with_a_set(cold, counts):
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.random.default_rng(0).normal(size=(len(y), 12))
    search = cold.set_params(estimator=None, cv=5).fit(X, y)
    assert search.best_features_
    assert search.predict_proba(X).shape == (len(y), len(counts))


def test_constant_series_end_with_a_set(cold):
    assert cold.fit(np.ones((12, 5)), [0, 1] * 6).best_features_


def test_channels_and_unequal_lengths(cold):
    rng, y = np.random.default_rng(0), np.tile([0, 1], 15)
    X = [rng.normal(size=(2, rng.integers(10, 30))) + np.array([[0], [3 * label]]) for label in y]
    cold.set_params(max_features=1).fit(X[:20], y[:20])
    assert (cold.best_features_, cold.score(X[20:], y[20:])) == (["mean"], 1)
    with pytest.raises(ValueError, match=r"1 channels.* had 2"):
        cold.predict(np.ones((3, 20)))


def test_pandas_output(cold, shifted):
    with config_context(transform_output="pandas"):
        table = cold.set_params(estimator=None).fit_transform(*shifted)
        assert cold.score(*shifted) > 0.9
    assert "value__mean" in table.columns


def test_pickle_and_grid_search(cold, shifted):
    X, y = shifted
    grid = GridSearchCV(cold.set_params(n_iter=5), {"estimator__gamma": [1e7, 0.1]}, cv=KFold(2))
    assert grid.fit(X, y).best_params_ == {"estimator__gamma": 0.1}
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(grid)).predict(X), grid.predict(X))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sampler": "adaptiv"}, "Did you mean 'adaptive'"),
        ({"sampler": "tree"}, "meta_model is None"),
        ({"meta_model": "meta.json.gz"}, "MetaWarmStart.load"),
        ({"estimator": LinearRegression()}, "Regression needs numbers in y, but it holds 'low'"),
        ({"estimator": FeatureScaler()}, "must be a classifier or a regressor"),
        ({"task": "regresion"}, "Did you mean 'regression'"),
        ({"scoring": ["accuracy", "f1"]}, "one scorer"),
        ({"scoring": lambda *_: np.nan}, "The scorer gave nan"),
        ({"estimator": SVC(gamma=-1)}, "gamma"),
        ({"cv": iter(())}, "no splits"),
        ({"n_iter": 0}, "n_iter"),
    ],
)
def test_bad_settings_are_named(cold, shifted, parameters, message):
    with pytest.raises(ValueError, match=message):
        cold.set_params(**parameters).fit(*shifted)


def test_missing_label_is_named(cold, shifted):
    with pytest.raises(ValueError, match="series 1"):
        cold.fit(shifted[0][:4], ["a", None, "b", "a"])
