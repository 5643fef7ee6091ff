import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import GaussianProcess
from skactive.models.gp.evidence import Evidence
from skactive.models.gp.kernel import Basis
from skactive.models.gp.prior import ENTRY, Hyperprior
from skactive.models.gp.warping import ScaledResults

GRID = np.linspace(0, 1, 101)[:, None]


def wave(X):
    return np.sin(6 * X[:, 0]) + 0.5 * np.sin(17 * X[:, 0]) * np.exp(-3 * X[:, 0])


def noisy_wave(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 1))
    return X, wave(X) + 0.05 * rng.standard_normal(n)


def rmse(model, X, truth):
    return np.sqrt(np.mean((model.predict(X) - truth) ** 2))


@parametrize_with_checks([GaussianProcess()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_posterior_equals_scikit_learns_at_the_same_hyperparameters():
    rng = np.random.default_rng(0)
    X, new = rng.random((25, 3)), rng.random((10, 3))
    y = 40 + 7 * (wave(X) + X[:, 1]) + rng.normal(0, 0.3, 25)
    space = dict.fromkeys(["x0", "x1", "x2"], (0, 1))
    ours = GaussianProcess(space=space, noise=0.3, trend=False).fit(X, y)
    fitted, lengths = ours.latent_.kernel, ours.length_scale_
    kernel = fitted.matern_variance * Matern(lengths, nu=2.5) + fitted.rbf_variance * RBF(lengths)
    oracle = GaussianProcessRegressor(
        kernel + ConstantKernel(fitted.weights[0]),
        alpha=0.3**2 / y.var(),
        normalize_y=True,
        optimizer=None,
    )
    mean, covariance = oracle.fit(X, y).predict(new, return_cov=True)
    np.testing.assert_allclose(ours.predict(new), mean, rtol=1e-4)
    np.testing.assert_allclose(ours.posterior(new).covariance(), covariance, atol=2e-3)
    std = ours.predict(new, return_std=True)[1]
    np.testing.assert_allclose(std**2, covariance.diagonal(), rtol=1e-3)


@pytest.mark.parametrize("warping", [-2.0, 0.3, 4.0])
def test_gradient_equals_finite_differences(warping):
    rng = np.random.default_rng(1)
    unit = np.column_stack([rng.random(20), rng.integers(3, size=20), rng.random(20)])
    options = {"trend": True, "descriptors": {1: rng.normal(size=(3, 10))}}
    prior = Hyperprior(
        Basis(np.array([False, True, False]), [np.arange(3)], **options), None
    ).sheared()
    scaled = ScaledResults(unit, np.exp(wave(unit)) + unit[:, 1], None, robust=True)
    evidence = Evidence(prior, unit, scaled, np.arange(20) == 3)
    vector = prior.mean + 0.5 * rng.standard_normal(len(prior.mean))
    vector[ENTRY.warping] = warping
    numeric = approx_fprime(vector, lambda at: evidence(at)[0], 1e-6)
    np.testing.assert_allclose(evidence(vector)[1]()[0], numeric, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("warping", [-5.0, 0.0, 5.0])
def test_warp_is_invertible_beyond_the_results_and_has_the_slope_it_states(warping):
    warp = ScaledResults(np.eye(3), np.array([2.0, 3.0, 9.0]), None, robust=False).warp(warping)
    y = np.array([-4.0, 2.5, 6.0, 30.0])
    back, slope = warp.inverse(warp.forward(y))
    np.testing.assert_allclose(back, y, rtol=1e-9)
    np.testing.assert_allclose(slope, 1e-6 / (warp.forward(y + 1e-6) - warp.forward(y)), rtol=1e-4)


def test_three_points_leave_it_unsure():
    inside = []
    for seed in range(20):
        model = GaussianProcess(space={"x": (0, 1)}).fit(*noisy_wave(3, seed))
        mean, std = model.predict(GRID, return_std=True)
        inside.append(np.mean(np.abs(mean - wave(GRID)) < 2 * std))
    assert np.mean(inside) > 0.75


def test_three_points_on_a_line_do_not_prove_a_line():
    model = GaussianProcess().fit([[0.0], [0.5], [1.0]], [0.0, 1.0, 2.0])
    assert model.predict([[0.25]], return_std=True)[1][0] > 0.25


def test_learns_noise_and_which_factor_matters():
    rng = np.random.default_rng(0)
    X = rng.random((120, 2))
    model = GaussianProcess(trend=False).fit(X, wave(X) + 0.1 * rng.standard_normal(120))
    assert model.noise_ == pytest.approx(0.1, rel=0.25)
    assert model.length_scale_[1] > 5 * model.length_scale_[0]


@pytest.mark.parametrize("slip", [3.0, -4.0, 1e6, -1e6])
def test_a_wild_result_does_no_harm(slip):
    X, y = noisy_wave(25)
    y[0] += slip
    assert rmse(GaussianProcess().fit(X, y), GRID, wave(GRID)) < 0.07
    assert rmse(GaussianProcess(warp=False).fit(X, y), GRID, wave(GRID)) > 0.14


def test_skewed_results_are_predicted_in_proportion():
    X, y = noisy_wave(30)
    predicted = GaussianProcess().fit(X, np.exp(3 * y)).predict(GRID[5:-5])
    assert np.abs(np.log(predicted) - 3 * wave(GRID[5:-5])).mean() < 0.15


@pytest.mark.parametrize("level", [0.0, 3.0])
def test_constant_results_and_replicates_are_fitted(level):
    X = np.repeat([[0.1], [0.7]], 5, axis=0)
    mean, std = GaussianProcess().fit(X, np.full(10, level)).predict([[0.1], [0.4]], True)
    np.testing.assert_allclose(mean, level)
    assert std[1] > std[0]


def test_units_and_row_order_do_not_matter():
    X, y = noisy_wave(15)
    plain = GaussianProcess().fit(X, y).predict(GRID)
    scaled = GaussianProcess().fit(1e9 * X[::-1], 1e-12 * y[::-1]).predict(1e9 * GRID)
    np.testing.assert_allclose(1e12 * scaled, plain, atol=1e-6)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_levels_need_no_encoding_and_a_new_one_is_uncertain(frame):
    x, level = np.tile(np.linspace(0, 1, 6), 3), ["a"] * 6 + ["b"] * 6 + ["c"] * 6
    model = GaussianProcess().fit(frame({"x": x, "level": level}), x + np.repeat([0, 5, 1], 6))
    mean, std = model.predict(frame({"level": ["b", "new"], "x": [0.5, 0.5]}), return_std=True)
    assert mean[0] == pytest.approx(5.5, abs=0.02)
    assert std[1] > 20 * std[0]


def test_a_resumed_fit_takes_fewer_steps_to_the_same_answer(monkeypatch):
    X, y = noisy_wave(61)
    warm = GaussianProcess(warm_start=True).fit(X[:-1], y[:-1])
    calls, loss = [], Evidence.__call__
    monkeypatch.setattr(Evidence, "__call__", lambda *args: calls.append(1) or loss(*args))
    warm.fit(X, y)
    resumed = len(calls)
    cold = GaussianProcess().fit(X, y)
    assert resumed < len(calls) - resumed
    np.testing.assert_allclose(warm.predict(GRID), cold.predict(GRID), atol=0.01)


def test_many_rows_are_all_used():
    assert rmse(GaussianProcess().fit(*noisy_wave(900)), GRID, wave(GRID)) < 0.01


def test_too_many_rows_are_refused():
    with pytest.raises(ValueError, match="GiB"):
        GaussianProcess().fit(*noisy_wave(50_000))


def test_survives_a_search_and_pickle():
    search = GridSearchCV(GaussianProcess(), {"noise": [0.05, 50.0]}, cv=2).fit(*noisy_wave(30))
    assert search.best_params_ == {"noise": 0.05}
    assert rmse(pickle.loads(pickle.dumps(search)), GRID, search.predict(GRID)) == 0


@pytest.mark.parametrize(
    "settings", [{"noise": -1}, {"emphasis": "best"}, {"length_scale_bounds": (2, 1)}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        GaussianProcess(**settings).fit(*noisy_wave(5))


@pytest.mark.parametrize("direction", [[1.0, 1.0, -1.0], [1.0, 0.0, 0.0]])
def test_a_ridge_is_learned_in_any_direction(direction):
    X = np.random.default_rng(0).random((540, 3))
    y = np.sin(9 * X @ direction / np.linalg.norm(direction))
    model = GaussianProcess().fit(X[:40], y[:40])
    assert model.score(X[40:], y[40:]) > 0.95  # 0.68 for the slanted one without a shear
    assert (model.latent_.kernel.shear is None) == (np.count_nonzero(direction) == 1)
