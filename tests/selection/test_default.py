"""The search without trials: weights, channels, regression, scale and explanations."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_regressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import recall_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

from skactive import (
    FeatureScaler,
    FeatureSetSearch,
    KernelForestRegressor,
    KernelRidgeClassifier,
    MetaWarmStart,
    TimeSeriesFeatures,
    compare_searches,
    make_windows,
)
from skactive.selection.ridge import RidgeFit, Targets
from skactive.selection.weighing import weigh_families

FEW = ["mean", "variance", "skewness", "mean_abs_change"]


def bumps(n, n_channels=1, seed=0, size=3.0):
    """The second class has a bump at points 40 to 48 of the last channel."""
    X, y = np.random.default_rng(seed).normal(size=(n, n_channels, 64)), np.arange(n) % 2
    X[:, -1, 40:48] += size * y[:, None]
    return X, y


@pytest.fixture(scope="module")
def fitted():
    return FeatureSetSearch(random_state=0).fit(*bumps(60, 8))


@pytest.mark.parametrize("groups", [None, np.arange(12) // 3])
def test_the_gradient_of_the_leave_out_loss_equals_finite_differences(groups):
    rng = np.random.default_rng(0)
    kernel, change = rbf_kernel(rng.normal(size=(12, 3))), rbf_kernel(rng.normal(size=(12, 3)))
    targets = Targets.of(rng.normal(size=(12, 2)), rng.uniform(0.5, 2, 12), groups)
    up, down = (RidgeFit(kernel + h * change, 0.1, targets).loss for h in (1e-6, -1e-6))
    slope = np.vdot(RidgeFit(kernel, 0.1, targets).loss_gradient(), change)
    assert slope == pytest.approx((up - down) / 2e-6, rel=1e-5)


def test_a_weak_family_that_adds_something_outweighs_noise():
    X = np.random.default_rng(0).normal(size=(200, 42))
    targets = Targets.of((2 * X[:, 0] + X[:, 1])[:, None])
    found = weigh_families(X, np.r_[0, 1, [2] * 40], targets)
    np.testing.assert_allclose(found.errors, [0.2, 0.8, 1], atol=0.12)
    assert found.weights[1] > 0.05
    assert found.weights[2] == 0


def test_it_computes_and_exports_only_what_it_chose(fitted):
    X, y = bumps(100, 8, seed=1)
    assert fitted.score(X, y) > 0.95
    assert fitted.best_channels_ == [fitted.channel_effects_.idxmax()] == ["dim_7"]
    assert fitted.family_weights_["weight"].sum() == pytest.approx(1)
    chosen = fitted.feature_effects_.query("chosen").index
    assert {name.split("__")[1] for name in fitted.get_feature_names_out()} == set(chosen)
    assert set(chosen) == set(fitted.best_features_) < set(fitted.feature_effects_.index)
    exported = TimeSeriesFeatures(fitted.features_.to_tsfresh()).fit_transform(X[:2])
    np.testing.assert_array_equal(exported, fitted.transform(X[:2]))
    blind = np.where(np.arange(8)[:, None] < 7, np.nan, X)
    np.testing.assert_array_equal(fitted.predict_proba(blind), fitted.predict_proba(X))
    with pytest.raises(ValueError, match="no value in the channels 'dim_7'"):
        fitted.predict(blind[:, ::-1])


def test_its_families_become_a_past_task(fitted):
    meta = MetaWarmStart().fit(**fitted.to_meta_data("bumps"))
    effects = meta.column_effects()
    assert effects["interval_quantile"] > effects["word_diff_share"]


def test_explain_finds_the_channel_and_the_time(fitted):
    found = fitted.explain()
    assert found.channels["dim_7"] == 1
    assert found.time[[40, 44]].sum() > 0.7
    assert "diff" not in found.functions.index[0]
    channels, _, _ = found.plot()
    assert channels.get_yticklabels()[-1].get_text() == "dim_7"


def test_on_noise_it_is_neither_hopeful_nor_sure():
    searches = [FeatureSetSearch().fit(*bumps(30, seed=seed, size=0)) for seed in range(6)]
    new = bumps(30, seed=9)[0]
    assert np.mean([search.best_score_ for search in searches]) < 0.58
    assert np.mean([search.predict_proba(new).max(axis=1) for search in searches]) < 0.62


@pytest.mark.parametrize(
    ("n_channels", "options"), [(4, {}), (30, {}), (4, {"estimator": SVC(), "n_iter": 20})]
)
def test_classes_that_differ_only_in_a_lag_between_two_channels(n_channels, options):
    rng, y = np.random.default_rng(0), np.arange(130) % 2
    X = rng.normal(size=(130, n_channels, 40))
    X[:, 3] = [np.roll(x, 3 if label else -3) for x, label in zip(X[:, 1], y, strict=True)]
    search = FeatureSetSearch(random_state=0, **options).fit(X[:80], y[:80])
    assert search.score(X[80:], y[80:]) > 0.95
    assert search.best_channels_ == ["dim_1", "dim_3"]


@pytest.mark.parametrize("joins", [lambda a, b: a + 0.2 * b, lambda a, b: a * (1 + b)])
def test_a_channel_that_adds_little_or_only_in_company_is_kept(joins):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=(200, 8))
    X = levels[..., None] + 0.1 * rng.normal(size=(200, 8, 20))
    search = FeatureSetSearch(task="regression", random_state=0)
    assert search.fit(X, joins(levels[:, 2], levels[:, 5])).best_channels_ == ["dim_2", "dim_5"]


def test_noise_channels_of_overlapping_windows_are_dropped():
    rng, state = np.random.default_rng(0), np.arange(4000) // 100 % 2
    frame = pd.DataFrame(rng.normal(size=(4000, 6)), columns=list("abcdef"))
    frame = frame.assign(c=frame["c"] * (1 + state), state=state, machine=np.arange(4000) // 400)
    windows = make_windows(frame, 40, 10, "machine", labels="state")
    assert FeatureSetSearch(random_state=0).fit(*windows).best_channels_ == ["c"]


def test_a_static_column_that_flips_the_meaning_of_the_series():
    X, bump = bumps(240)
    site = np.random.default_rng(1).integers(2, size=240)
    frame, y = pd.DataFrame({"x": list(X[:, 0]), "site": np.array(["n", "s"])[site]}), bump ^ site
    search = FeatureSetSearch().fit(frame[:160], y[:160])
    assert search.score(frame[160:], y[160:]) > 0.9
    assert search.explain().channels["site"] > 0.2


@pytest.mark.parametrize(
    "search",
    [
        FeatureSetSearch(task="regression"),
        FeatureSetSearch(task="regression", n_iter=5, functions=FEW),
        FeatureSetSearch(Ridge(), 8, "tree", functions=FEW),
        FeatureSetSearch(ExtraTreesRegressor(10), 8, "random", functions=FEW),
    ],
    ids=range(4),
)
def test_regression_on_sorted_whole_numbers(search):
    y = np.arange(120)
    X = np.random.default_rng(0).normal(size=(120, 30)) + y[:, None] / 20
    search.set_params(random_state=0).fit(X[::2], y[::2])
    assert is_regressor(search)
    assert not hasattr(search, "predict_proba")
    assert min(search.best_score_, search.score(X[1::2], y[1::2])) > 0.9


@pytest.mark.parametrize("estimator", [SVR(), Ridge(), KernelForestRegressor(0.1, n_estimators=0)])
def test_regression_trials_equal_a_pipeline(estimator):
    X = bumps(40)[0]
    y, folds = X[:, 0].mean(axis=1), [(np.arange(30), np.arange(30, 40))]
    search = FeatureSetSearch(estimator, 1, "random", functions=FEW, cv=folds, random_state=0).fit(
        X, y
    )
    plain = make_pipeline(TimeSeriesFeatures(search.best_features_), FeatureScaler(), estimator)
    assert search.best_score_ == pytest.approx(cross_val_score(plain, X, y, cv=folds)[0], abs=1e-3)


def test_one_real_extreme_is_fitted_and_does_not_choose_the_features():
    rng = np.random.default_rng(0)
    y = rng.uniform(1, 3, 350)
    y[0] = 12
    X = y[:, None] * np.sin(np.arange(60) / 2 + rng.uniform(0, 6, (350, 1)))
    X += rng.normal(0, 0.3, X.shape)
    search = FeatureSetSearch(task="regression", random_state=0).fit(X[:150], y[:150])
    assert search.score(X[150:], y[150:]) > 0.96
    assert search.predict(X[:1])[0] > 10


def test_regression_is_compared_with_random():
    X = bumps(40)[0]
    search = FeatureSetSearch(task="regression", n_iter=6, functions=FEW, meta_model=None)
    result = compare_searches({"ours": search}, X, X[:, 0].mean(axis=1), cv=2, progress=False)
    assert result.curves.query("method == 'ours' and spent == 6")["score"].min() > 0.7


@pytest.mark.parametrize("y", [np.arange(200) % 100, np.arange(200) / 7])
def test_quantities_are_not_taken_for_classes(y):
    with pytest.raises(ValueError, match="task='regression'"):
        FeatureSetSearch().fit(np.zeros((200, 5)), y)


def test_the_low_rank_form_is_ridge_regression_on_nystroms_features():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(1500, 5)), rng.uniform(0, 2, 1500)
    y = np.sin(X[:, 0]) + rng.normal(size=1500)
    model = KernelForestRegressor(0.3, 40, n_estimators=0).fit(X, y, sample_weight=weights)
    root = np.linalg.cholesky(rbf_kernel(model.X_fit_, gamma=model.gamma_))
    mapped = np.linalg.solve(root, rbf_kernel(model.X_fit_, X, gamma=model.gamma_)).T
    expected = Ridge(0.3).fit(mapped, y, weights / weights.mean()).predict(mapped)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-3)


def test_many_series_are_all_used_and_the_model_does_not_grow():
    sizes = []
    for n in (3000, 9000):
        model = KernelRidgeClassifier(n_landmarks=100)
        search = FeatureSetSearch(
            model, 2, functions=FEW, meta_model=None, search_size=200, random_state=0
        )
        X, y = bumps(n)
        y[:3] = 2  # a rare class stays known
        assert search.fit(X, y).best_estimator_[-1].n_rows_ == n
        assert search.classes_.tolist() == [0, 1, 2]
        assert search.score(*bumps(200, seed=1)) > 0.9
        sizes.append(len(pickle.dumps(search)))
    assert sizes[1] < 1.05 * sizes[0]


def test_another_model_is_refitted_on_all_series_in_their_order():
    X, y = bumps(2100)
    search = FeatureSetSearch(
        KNeighborsClassifier(1), 1, functions=FEW, meta_model=None, search_size=50
    )
    y = np.random.default_rng(0).permutation(y)
    assert search.fit(X, y).score(X, y) == 1


def test_weights_find_a_rare_class_and_silence_wrong_labels():
    X, y = bumps(400, size=0.9)
    rows, new = np.flatnonzero((y == 0) | (np.arange(400) < 40)), bumps(200, seed=1, size=0.9)
    plain, balanced = (
        recall_score(new[1], FeatureSetSearch(class_weight=w).fit(X[rows], y[rows]).predict(new[0]))
        for w in (None, "balanced")
    )
    assert balanced > plain + 0.2
    X, y = bumps(90)
    is_right = np.arange(90) < 30
    for search in (FeatureSetSearch(), FeatureSetSearch(make_pipeline(SVC()), 8, functions=FEW)):
        search.fit(X, np.where(is_right, y, 1 - y), sample_weight=is_right)
        assert search.score(*bumps(50, seed=1)) > 0.85
    with pytest.raises(ValueError, match="KNeighborsClassifier takes no sample_weight"):
        FeatureSetSearch(KNeighborsClassifier(), functions=FEW).fit(X, y, sample_weight=is_right)
