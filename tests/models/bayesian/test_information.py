import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import trapezoid
from scipy.special import entr, expit
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from skactive import (
    BayesianLinearModel,
    BoundWarning,
    GaussianProcess,
    ParametricModel,
    UndefinedWarning,
    expected_information_gain,
    model_information_gain,
    model_probabilities,
)

RATE = {"k": stats.lognorm(0.5)}
TIMES = [0.25, 0.5, 1, 1.5, 2, 3, 5]
QUADRATURE = [0.7871, 1.1111, 1.2245, 1.1127, 0.9423, 0.6145, 0.2255]


def decay(t, k):
    return np.exp(-k * t)


def gain(model, X, joint=False, targets=None, **settings):
    return expected_information_gain(model, X, joint, targets, random_state=0, **settings)


def linear(size, noise):
    prior = {f"b{j}": stats.norm() for j in range(size)}
    function = lambda **v: sum(v[f"x{j}"] * v[f"b{j}"] for j in range(size))  # noqa: E731
    return ParametricModel(function, prior, noise, random_state=0)


def grid(distribution, size):
    return distribution.ppf((np.arange(size) + 0.5) / size)


def gaussian_gain_on_grid(mean, sd, y):
    mean, sd = (part.ravel() for part in np.broadcast_arrays(mean, sd))
    density = stats.norm.pdf(y[:, None], mean, sd).mean(axis=1)
    return trapezoid(entr(density), y) - np.log(sd * np.sqrt(2 * np.pi * np.e)).mean()


def discrete_gain(pmf):
    """For a table of probabilities with one row per outcome and one column per draw."""
    return entr(pmf.mean(axis=1)).sum() - entr(pmf).sum(axis=0).mean()


def test_decay():
    model = ParametricModel(decay, RATE, 0.05)
    result = gain(model, pd.DataFrame({"t": TIMES}))
    assert_allclose(result.value, QUADRATURE, atol=0.003)
    assert np.all((result.stderr > 0) & (result.stderr < 0.003))
    times = np.linspace(0, 5, 251)
    values = gain(model, times).value
    assert (times[values.argmax()], values.max()) == pytest.approx((0.90, 1.2293), abs=0.003)
    assert values[0] == pytest.approx(0, abs=1e-12)


def test_standard_errors_describe_the_errors():
    model = ParametricModel(decay, RATE, 0.05)
    results = [expected_information_gain(model, TIMES, random_state=seed) for seed in range(30)]
    error = np.sqrt(np.mean([(result.value - QUADRATURE) ** 2 for result in results]))
    assert 0.7 < error / np.mean([result.stderr for result in results]) < 1.5


def test_nested_monte_carlo_by_name():
    result = gain(
        ParametricModel(decay, RATE, 0.05), TIMES, method="nested_monte_carlo", n_draws=1000
    )
    assert_allclose(result.value, QUADRATURE, atol=0.09)
    X, exact = np.array([[1.0, 0.3], [1.0, 1.0]]), BayesianLinearModel(noise=0.5)
    result = gain(linear(2, 0.5), X, True, "b1", method="nested_monte_carlo", n_draws=1000)
    assert result.value == pytest.approx(gain(exact, X, True, "x1").value, abs=0.06)
    with pytest.warns(BoundWarning, match="upper bound"):
        assert gain(linear(5, 0.05), np.eye(5), True, method="nested_monte_carlo").value > 15


@pytest.mark.parametrize("size", [2, 5, 10])
@pytest.mark.parametrize("nats", [0.2, 3.5, 25])
def test_linear_models_are_within_three_percent(size, nats):
    X = np.random.default_rng(size).normal(size=(size + 2, size))
    noises = np.geomspace(1e-7, 100, 300)
    exact = 0.5 * np.log1p((np.linalg.svdvals(X) / noises[:, None]) ** 2).sum(axis=1)
    closest = np.abs(exact - nats).argmin()
    model = linear(size, noises[closest])
    assert gain(model, X, True).value == pytest.approx(exact[closest], rel=0.03)
    each = 0.5 * np.log1p((X**2).sum(axis=1) / noises[closest] ** 2)
    assert_allclose(gain(model, X).value, each, rtol=0.03)


@pytest.mark.parametrize("noise", [1.0, 0.01])
@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize("joint", [False, True])
def test_nuisance_parameters_and_posteriors(noise, is_fitted, joint):
    X = np.array([[1, 1, 0.5], [1, -1, 0.2], [2, 0.3, -1], [0, 1, 1]])
    model, exact = linear(3, noise), BayesianLinearModel(noise=noise)
    prior = np.eye(3)
    if is_fitted:
        model.fit(X[:1], [0.4]), exact.fit(X[:1], [0.4])
        prior = np.linalg.inv(prior + X[:1].T @ X[:1] / noise**2)
    experiments = [X] if joint else X[:, None]
    after = [np.linalg.inv(np.linalg.inv(prior) + rows.T @ rows / noise**2) for rows in experiments]
    about_first = np.squeeze([0.5 * np.log(prior[0, 0] / each[0, 0]) for each in after])
    assert_allclose(gain(exact, X, joint, ["x0"]).value, about_first, atol=1e-8)
    assert_allclose(gain(model, X, joint, ["b0"]).value, about_first, atol=0.03)
    assert_allclose(gain(model, X, joint).value, gain(exact, X, joint).value, rtol=0.03)


def test_many_weak_measurements():
    X = np.random.default_rng(0).normal(size=(500, 2))
    exact = gain(BayesianLinearModel(noise=40.0), X, True).value
    assert gain(linear(2, 40.0), X, True).value == pytest.approx(exact, rel=0.01)


def test_nonlinear_nuisance():
    prior = {"half": stats.lognorm(0.7), "top": stats.lognorm(0.3)}
    model = ParametricModel(lambda s, half, top: top * s / (half + s), prior, 0.05)
    mean, y = (
        grid(prior["top"], 100) / (2 * grid(prior["half"], 100)[:, None] + 1),
        np.linspace(-0.4, 2.2, 90),
    )
    left = np.mean([gaussian_gain_on_grid(row, 0.05, y) for row in mean])
    expected = gaussian_gain_on_grid(mean, 0.05, y) - left
    assert gain(model, [0.5], targets="half").value == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    ("function", "prior", "noise"),
    [
        (lambda x, a: x * a**2, stats.norm(), 0.02),
        (lambda x, a: x * np.sin(a), stats.uniform(0, 20), 0.004),
        (lambda x, a: x * a, stats.beta(0.7, 2), 0.01),
    ],
    ids=["two modes", "many modes", "bounded"],
)
def test_replicates_teach_as_much_as_their_mean(function, prior, noise):
    mean = function(1.0, grid(prior, 3000))
    y = np.arange(mean.min() - 3 * noise, mean.max() + 3 * noise, noise / 2)
    expected = gaussian_gain_on_grid(mean, noise / 2, y)
    joint = gain(ParametricModel(function, {"a": prior}, noise), np.ones(4), True)
    single = gain(ParametricModel(function, {"a": prior}, noise / 2), [1.0], True)
    assert_allclose([joint.value, single.value], expected, rtol=0.02)


def test_noise_that_is_unknown_or_follows_the_signal():
    left, spread = decay(1.0, grid(RATE["k"], 300)), stats.lognorm(0.5, scale=0.05)
    expected = gaussian_gain_on_grid(left[:, None], grid(spread, 60), np.linspace(-0.6, 1.5, 200))
    assert gain(ParametricModel(decay, RATE, spread), [1]).value == pytest.approx(
        expected, abs=0.01
    )
    expected = gaussian_gain_on_grid(left, 0.1 * left, np.geomspace(1e-3, 2, 400))
    model = ParametricModel(decay, RATE, lambda mean: 0.1 * mean)
    assert gain(model, [1]).value == pytest.approx(expected, abs=0.02)


def test_bernoulli_and_binomial():
    def response(x, a):
        return expit(3 * (x - a))

    chance = response(0.5, grid(stats.norm(), 2000))
    coin = ParametricModel(response, {"a": stats.norm()}, likelihood="bernoulli")
    for trials in (1, 8, 300):
        expected = discrete_gain(stats.binom.pmf(np.arange(trials + 1)[:, None], trials, chance))
        model = ParametricModel(response, {"a": stats.norm()}, likelihood="binomial", trials=trials)
        assert gain(model, [0.5]).value == pytest.approx(expected, abs=0.005)
        assert gain(coin, np.full(trials, 0.5), True).value == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("exposure", [0.1, 5, 200])
def test_poisson(exposure):
    model = ParametricModel(lambda x, a: a * x, {"a": stats.gamma(2)}, likelihood="poisson")
    counts = np.arange(12 * exposure + 30)[:, None]
    expected = discrete_gain(stats.poisson.pmf(counts, exposure * grid(stats.gamma(2), 600)))
    assert gain(model, [exposure]).value == pytest.approx(expected, rel=0.01)
    assert gain(model, [exposure / 2] * 2, True).value == pytest.approx(expected, rel=0.03)


def test_very_large_counts_approach_the_fisher_limit():
    prior = stats.gamma(2)
    model = ParametricModel(lambda x, a: a * x, {"a": prior}, likelihood="poisson")
    limit = prior.entropy() - 0.5 * (np.log(2 * np.pi * np.e / 1e7) + prior.expect(np.log))
    assert gain(model, [1e7]).value == pytest.approx(limit, abs=0.03)
    assert gain(model, [5e6, 5e6], True).value == pytest.approx(limit, abs=0.03)


def test_several_outputs():
    prior = {"a": stats.norm(), "b": stats.norm()}
    model = ParametricModel(lambda x, a, b: (a * x, b), prior, [0.5, 0.01])
    expected = 0.5 * np.log1p(np.array([0, 4, 36])) + 0.5 * np.log1p(1e4)
    assert_allclose(gain(model, [0, 1, 3]).value, expected, rtol=0.01)


def test_a_ridge_too_thin_to_cover_gives_a_bound_and_says_so():
    prior = {"a": stats.norm(), "b": stats.norm()}
    model = ParametricModel(lambda x, a, b: (a**2 + b**2) * x, prior, 1e-5)
    truth = stats.chi2(2).entropy() - stats.norm(0, 1e-5 / np.sqrt(2)).entropy()
    with pytest.warns(BoundWarning, match="lower bound"):
        result = gain(model, [1.0, 1.0], True, n_draws=512)
    assert result.is_bound
    assert truth - 0.5 < result.value < truth


def test_draws_where_the_model_is_nan_are_ruled_out():
    model = ParametricModel(lambda x, a: x * np.sqrt(a) ** 2, {"a": stats.norm()}, 0.3)
    expected = gaussian_gain_on_grid(grid(stats.halfnorm(), 1000), 0.3, np.linspace(-2, 6, 100))
    with pytest.warns(UndefinedWarning):
        assert gain(model, [1.0]).value == pytest.approx(expected, abs=0.03)


def test_priors_from_tables():
    table = pd.DataFrame({"k": RATE["k"].rvs(5000, random_state=0)})
    assert_allclose(gain(ParametricModel(decay, table, 0.05), TIMES).value, QUADRATURE, atol=0.02)
    three = ParametricModel(decay, {"k": [0.5, 1.0, 2.0]}, 1e-3)
    assert gain(three, [1.0]).value == pytest.approx(np.log(3), abs=0.01)
    assert gain(three, [1.0, 2.0], True).value == pytest.approx(np.log(3), abs=0.01)


def test_units_do_not_matter():
    plain = gain(ParametricModel(decay, RATE, 0.05), TIMES).value
    prior = {"k": stats.lognorm(0.5, scale=1e-9)}
    scaled = ParametricModel(lambda t, k: 1e-12 * decay(t, k) + 1e-6, prior, 5e-14)
    assert_allclose(gain(scaled, np.multiply(TIMES, 1e9)).value, plain, atol=1e-5)


def test_equal_seeds_give_equal_values():
    model = linear(3, 0.1)
    assert_array_equal(gain(model, np.eye(3), True).value, gain(model, np.eye(3), True).value)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_scikit_learn_process_is_exact(is_fitted):
    seen, X = np.array([[0.1], [0.5], [0.6]]), np.linspace(0, 1, 5)[:, None]
    process = GaussianProcessRegressor(
        RBF(0.3) + WhiteKernel(0.04), optimizer=None, normalize_y=True
    )
    cov = RBF(0.3)(X)
    if is_fitted:
        process.fit(seen, [100.0, 300.0, -50.0])
        cross = RBF(0.3)(X, seen)
        cov -= cross @ np.linalg.solve(RBF(0.3)(seen) + 0.04 * np.eye(3), cross.T)
    assert_allclose(gain(process, X).value, 0.5 * np.log1p(np.diag(cov) / 0.04))
    expected = 0.5 * np.linalg.slogdet(np.eye(5) + cov / 0.04)[1]
    assert gain(process, X, True).value == pytest.approx(expected)


def test_own_process_matches_its_predictions():
    seen, X = np.linspace(0, 1, 6)[:, None], np.array([[0.1], [0.55], [1.3]])
    process = GaussianProcess(noise=0.1, warp=False).fit(seen, np.sin(4 * seen[:, 0]))
    std = process.predict(X, return_std=True)[1]
    assert_allclose(gain(process, X).value, 0.5 * np.log1p(std**2 / 0.01), rtol=1e-3)
    assert (
        gain(process, X).value.max() < gain(process, X, True).value < gain(process, X).value.sum()
    )


def test_pipelines_are_opened():
    x = np.array([[-1.0], [-1.0], [1.0], [1.0]])
    line = make_pipeline(PolynomialFeatures(1), BayesianLinearModel(noise=0.5))
    assert gain(line, x, True).value == pytest.approx(2.833, abs=5e-4)
    assert not hasattr(line[0], "n_features_in_")
    scaled = make_pipeline(StandardScaler(), BayesianLinearModel(noise=0.5)).fit(7 * x, np.ones(4))
    assert gain(scaled, [[14.0]]).value == pytest.approx(0.5 * np.log1p(16 / 17))


def test_no_rows_teach_nothing():
    model = ParametricModel(decay, RATE, 0.05)
    assert gain(model, np.empty((0, 1)), True).value == 0
    assert gain(model, np.empty((0, 1))).value.shape == (0,)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (ParametricModel(decay, RATE, 0.05), {"targets": ["K"]}, "one of 'k'"),
        (ParametricModel(decay, RATE, 0.05), {"targets": []}, "targets is empty"),
        (BayesianLinearModel(), {"targets": ["slope"]}, r"parameters are \['x0'\]"),
        (GaussianProcessRegressor(), {"targets": ["a"]}, "named parameters"),
        (Ridge(), {}, "needs a model with a prior"),
    ],
)
def test_bad_requests(model, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gain(model, [[1.0]], **settings)


class TestDiscrimination:
    @staticmethod
    def rivals(noise):
        priors = stats.norm(0, 1), stats.norm(1, 0.3)
        return [
            ParametricModel(lambda x, a: a * x, {"a": p}, noise, random_state=0) for p in priors
        ]

    @pytest.mark.parametrize("noise", [0.5, 1e-4])
    @pytest.mark.parametrize("n_runs", [1, 3])
    def test_gain_matches_the_divergence_of_the_predictions(self, noise, n_runs):
        y, weights = np.linspace(-7, 7, 1000), np.array([0.3, 0.7])
        density = stats.norm.pdf(y[:, None], [0, 1], np.hypot([1, 0.3], noise / np.sqrt(n_runs)))
        expected = trapezoid(entr(density @ weights) - entr(density) @ weights, y)
        result = model_information_gain(self.rivals(noise), np.ones(n_runs), True, weights, 0)
        assert result.value == pytest.approx(expected, abs=0.015)

    def test_probabilities_follow_the_evidence(self):
        models = dict(zip("ab", (m.fit([1.0], [0.2]) for m in self.rivals(0.5)), strict=True))
        odds = stats.norm.pdf(0.2, [0, 1], np.hypot([1, 0.3], 0.5)) * [1, 3]
        assert_allclose(
            model_probabilities(models, {"b": 3, "a": 1}), odds / odds.sum(), atol=0.005
        )

    def test_models_must_have_seen_the_same_runs(self):
        first, second = self.rivals(0.5)
        with pytest.raises(ValueError, match="same runs"):
            model_information_gain([first.fit([1.0], [0.2]), second], [1.0])


@pytest.mark.parametrize("noise", [1e-4, 1e-9])
def test_a_sharp_run_reveals_a_discrete_parameter_and_no_more(noise):
    model = ParametricModel(lambda x, a: a * x, {"a": stats.randint(0, 8)}, noise)
    assert gain(model, [1.0]).value == pytest.approx(np.log(8), abs=0.03)


def test_a_target_may_be_a_numpy_position():
    line = BayesianLinearModel(np.eye(2), 0.5)
    assert gain(line, [[0.0, 1.0]], targets=np.int64(1)).value == pytest.approx(np.log(5) / 2)


def test_a_run_that_rules_draws_out_leaves_the_other_rows_alone():
    model = ParametricModel(lambda x, a: a + 0 * np.sqrt(a - x), {"a": stats.norm()}, 0.5)
    X = [0.0, -9.0, 1.0, 0.0]
    with pytest.warns(UndefinedWarning) as caught:
        assert gain(model, X).value[1] == pytest.approx(np.log(5) / 2, abs=0.01)
    assert len(caught) == 1
    with pytest.warns(UndefinedWarning):
        assert_allclose(model.predict(X), stats.truncnorm(X, np.inf).mean(), atol=0.03)
