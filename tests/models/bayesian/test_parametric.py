import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import betaln, comb, logsumexp
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import BayesianLinearModel, ParametricModel, UndefinedWarning

RATE = {"k": stats.lognorm(0.5)}
TIMES = pd.DataFrame({"t": [0.5, 1.0, 2.0]})
LEFT = [0.47, 0.22, 0.05]


def decay(t, k):
    return np.exp(-k * t)


def level(x, a):
    return a * x


def plane(**values):
    return values["a"] + values["b"] * values["x0"] + values["c"] * values.get("x4", 0.0)


def fitted(function, prior, X, y, **settings):
    return ParametricModel(function, prior, random_state=0, **settings).fit(X, y)


def assert_follows(draws, distribution, distance=0.04):
    assert stats.kstest(draws, distribution.cdf).statistic < distance


class ShortlyNamed(ParametricModel):
    def __repr__(self):
        # Test names must not hold addresses, which differ between parallel workers.
        return "ParametricModel()"


@parametrize_with_checks(
    [ShortlyNamed(plane, dict.fromkeys("abc", stats.norm(0, 10)), 1.0, n_draws=200)]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_simulation_based_calibration():
    """The truth's rank among posterior draws is uniform when the truth comes from the prior."""
    prior = {"k": stats.lognorm(0.5), "a": stats.uniform(0.5, 1)}
    model = ParametricModel(
        lambda t, k, a: a * np.exp(-k * t), prior, stats.lognorm(0.5, scale=0.02), n_draws=300
    )
    times, ranks = np.linspace(0, 3, 6), []
    for seed, truth in model.sample_parameters(150, random_state=0).iterrows():
        fit = (
            clone(model)
            .set_params(random_state=seed)
            .fit(times, model.simulate(times, truth, seed))
        )
        ranks.append((fit.posterior_ < truth).mean())
    for _, column in pd.DataFrame(ranks).items():
        assert stats.kstest(column, "uniform").pvalue > 0.005
        assert 0.25 < column.std() < 0.325


@pytest.mark.parametrize("noise", [1.0, 1e-6])
def test_six_correlated_parameters_match_the_closed_form(noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8, 6)) + 2 * rng.normal(size=(8, 1))
    y = rng.normal(X @ rng.normal(size=6), noise)
    prior = {f"b{j}": stats.norm() for j in range(6)}
    model = fitted(
        lambda **v: sum(v[f"x{j}"] * v[f"b{j}"] for j in range(6)), prior, X, y, noise=noise
    )
    exact = BayesianLinearModel(noise=noise).fit(X, y)
    whitened = np.linalg.solve(
        np.linalg.cholesky(exact.covariance_), (model.posterior_ - exact.coef_).T
    )
    assert_allclose(whitened.mean(axis=1), 0, atol=0.08)
    assert_allclose(np.cov(whitened), np.eye(6), atol=0.1)
    assert model.log_evidence_ == pytest.approx(exact.log_evidence_, abs=0.02)


def test_binomial_and_bernoulli_match_the_beta_posterior():
    prior, runs = {"a": stats.beta(2, 3)}, pd.DataFrame({"x": 1.0, "n": [10, 30]})
    model = fitted(level, prior, runs, [7, 24], likelihood="binomial", trials="n")
    assert_follows(model.posterior_["a"], stats.beta(33, 12))
    evidence = np.log(comb(10, 7) * comb(30, 24)) + betaln(33, 12) - betaln(2, 3)
    assert model.log_evidence_ == pytest.approx(evidence, abs=0.02)
    assert_allclose(model.predict(runs), np.array([10, 30]) * 33 / 45, rtol=0.01)
    model = fitted(level, prior, np.ones(4), [True, True, False, True], likelihood="bernoulli")
    assert_follows(model.posterior_["a"], stats.beta(5, 4))


def test_poisson_matches_the_gamma_posterior():
    model = fitted(level, {"a": stats.gamma(2)}, [0, 10, 1000], [0, 31, 2950], likelihood="poisson")
    assert_follows(model.posterior_["a"], stats.gamma(2983, scale=1 / 1011))


def test_unknown_noise_matches_the_inverse_gamma_posterior():
    y = np.array([0.5, -1.2, 2.0, 0.1])
    noise = lambda mean, variance: np.sqrt(variance)  # noqa: E731
    model = fitted(lambda x: x, {"variance": stats.invgamma(3)}, np.zeros(4), y, noise=noise)
    assert_follows(model.posterior_["variance"], stats.invgamma(5, scale=1 + y @ y / 2))


def test_signal_dependent_noise_and_several_outputs_match_a_grid():
    def both(t, k):
        return np.exp(-k * t), 1 - np.exp(-k * t)

    y = np.array([[0.5, 0.45], [np.nan, 0.8], [0.05, np.nan]])
    model = fitted(both, RATE, TIMES, y, noise=[lambda mean: 0.2 * mean, 0.1])
    k = RATE["k"].ppf((np.arange(4000) + 0.5) / 4000)
    first, second = both(TIMES.to_numpy(), k)
    terms = (
        stats.norm.logpdf(y[:, :1], first, 0.2 * first),
        stats.norm.logpdf(y[:, 1:], second, 0.1),
    )
    fit = np.nansum(terms, axis=(0, 1))
    assert model.log_evidence_ == pytest.approx(logsumexp(fit) - np.log(4000), abs=0.02)
    mean, std = model.predict(TIMES, return_std=True)
    assert_allclose(mean[:, 0], np.average(first, weights=np.exp(fit), axis=1), rtol=0.01)
    assert_allclose(std[:, 0], std[:, 1])


def test_separate_modes_keep_their_weights():
    model = fitted(lambda x, a: x * a**2, {"a": stats.norm(0.5, 1)}, [1.0], [1.0], noise=1e-4)
    assert (model.posterior_["a"] > 0).mean() == pytest.approx(1 / (1 + np.exp(-1)), abs=0.04)


def test_thin_curved_ridge():
    """On a circle, the angle keeps its uniform prior."""
    prior = {"a": stats.norm(), "b": stats.norm()}
    model = fitted(lambda x, a, b: x * (a**2 + b**2), prior, [1.0], [2.0], noise=1e-3)
    angles = np.arctan2(model.posterior_["a"], model.posterior_["b"])
    assert_follows(angles, stats.uniform(-np.pi, 2 * np.pi), 0.05)
    assert model.log_evidence_ == pytest.approx(stats.chi2(2).logpdf(2), abs=0.05)


def test_long_campaign_keeps_distinct_draws():
    model, rng = (
        ParametricModel(level, {"a": stats.Normal()}, 0.1, n_draws=1000),
        np.random.default_rng(0),
    )
    y = rng.normal(0.7, 0.1, (100, 5))
    for batch in y:
        model.set_params(random_state=0).partial_fit(np.ones(5), batch)
    assert model.posterior_["a"].nunique() > 950
    assert_follows(model.posterior_["a"], stats.norm(y.sum() / 500.01, 50001**-0.5), 0.07)


def test_result_far_in_the_tail():
    model = fitted(level, {"a": stats.norm()}, [1.0], [30.0], noise=0.1, n_draws=1000)
    assert_follows(model.posterior_["a"], stats.norm(3000 / 101, 101**-0.5), 0.07)
    model = fitted(level, {"a": stats.uniform()}, [1.0], [2.0], noise=0.1)
    assert_follows(model.posterior_["a"], stats.truncnorm(-20, -10, 2, 0.1))


@pytest.mark.parametrize(("prior", "y"), [(stats.norm(), 1e6), (stats.expon(), 1000.0)])
def test_result_out_of_reach_is_an_error(prior, y):
    with pytest.raises(ValueError, match="too far in the tail"):
        fitted(level, {"a": prior}, [1.0], [y], noise=0.1, n_draws=200)


def test_draws_where_the_model_is_nan_are_ruled_out():
    def root(x, a):
        return x * np.sqrt(a) ** 2

    with pytest.warns(UndefinedWarning, match=r"NaN .* for 50.\d+% of the draws.* x=1, a=-"):
        model = fitted(root, {"a": stats.norm()}, [1.0], [0.0], noise=1.0)
    assert_follows(model.posterior_["a"], stats.halfnorm(scale=0.5**0.5))
    with pytest.warns(UndefinedWarning):
        assert clone(model).predict([1.0]) == pytest.approx(stats.halfnorm.mean(), abs=0.03)
    with pytest.raises(ValueError, match="NaN"):
        fitted(root, {"a": stats.norm(-50)}, [1.0], [0.0], noise=1.0)


@pytest.mark.parametrize("prior", [stats.norm(), stats.lognorm(1), stats.uniform(0.2, 3)])
def test_table_of_draws_survives_sharp_data(prior):
    table = pd.DataFrame({"a": prior.rvs(3000, random_state=0)})
    model = fitted(level, table, [1.0], [1.3], noise=1e-6)
    assert_follows(model.posterior_["a"], stats.norm(1.3, 1e-6))
    assert model.log_evidence_ == pytest.approx(prior.logpdf(1.3), abs=0.08)


def test_dependence_in_a_prior_is_kept():
    joint = stats.multivariate_normal([1, -1], [[1, 1.8], [1.8, 4]])
    table = pl.DataFrame(joint.rvs(4000, random_state=0), ["a", "b"])
    for prior in (table, {("a", "b"): joint}):
        model = fitted(lambda x, a, b: a * x, prior, [1.0], [2.0], noise=1e-3)
        assert_follows(model.posterior_["b"], stats.norm(0.8, np.sqrt(4 - 1.8**2)), 0.06)


def test_two_humps_in_a_table_are_kept():
    draws = np.random.default_rng(0).normal(np.repeat([-3.0, 3.0], [500, 1500]), 0.3)
    fresh = ParametricModel(level, {"a": draws}, 1.0).sample_parameters(2000, random_state=0)
    assert stats.ks_2samp(fresh["a"], draws).statistic < 0.04


@pytest.mark.parametrize("prior", [[1.0, 2.0, 3.0], stats.randint(1, 4)])
def test_parameter_with_few_values_keeps_to_them(prior):
    shares = fitted(level, {"a": prior}, [1.0], [1.5], noise=0.5).posterior_["a"].value_counts()
    expected = stats.norm.pdf(1.5, [1, 2, 3], 0.5)
    assert_allclose(shares.sort_index() / 4000, expected / expected.sum(), atol=0.03)


def test_any_container_gives_the_same_posterior():
    expected = fitted(decay, RATE, TIMES, LEFT, noise=0.05).posterior_
    noted = TIMES.assign(note=["a", None, "c"])[["note", "t"]].set_axis([7, 3, 5])
    for X in (
        noted,
        pl.DataFrame({"t": [0.5, 1, 2]}),
        TIMES.to_numpy(),
        TIMES["t"],
        {"t": [0.5, 1, 2]},
    ):
        assert_array_equal(fitted(decay, RATE, X, pd.Series(LEFT), noise=0.05).posterior_, expected)


def test_text_levels_and_default_arguments():
    def yields(solvent, a, scale=2.0):
        return np.where(solvent == "THF", a, 0.0) * scale

    model = ParametricModel(yields, {"a": stats.norm(1, 0.1)}, 0.1)
    runs = pd.DataFrame({"solvent": ["THF", "DMF"]})
    assert_allclose(model.predict(runs), [2, 0], atol=1e-3)
    assert_allclose(model.predict(runs.assign(scale=5)), [5, 0], atol=1e-3)


def test_survives_pickle_search_and_display():
    model = fitted(decay, {"k": stats.gamma(4, scale=0.3)}, TIMES, LEFT, noise=0.05, n_draws=200)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(TIMES), model.predict(TIMES))
    assert "ParametricModel" in estimator_html_repr(model)
    t = np.tile([0.5, 1, 2], 4)
    search = GridSearchCV(model, {"noise": [5.0, 0.02]}, cv=2).fit(t[:, None], decay(t, 2.5))
    assert search.best_params_ == {"noise": 0.02}


def test_summary_and_plots():
    model = ParametricModel(plane, {"a": stats.norm(1, 2), "b": stats.norm(), "c": stats.norm()}, 1)
    assert_allclose(model.summary(level=0.6827).loc["a"], [1, 2, -1, 3], atol=0.12)
    for names, label in (("a", "a"), (["b", "c"], "b"), (None, "median")):
        assert model.plot_posterior(names, ax=Figure().subplots()).get_xlabel().startswith(label)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": pd.DataFrame({"t": [0.5, "1,5", 2]})}, "Column 't' holds '1,5' in row 1"),
        ({"X": pd.DataFrame({"t": ["0.5", "1", "n/a"]})}, "Column 't' holds 'n/a' in row 2"),
        ({"X": TIMES.rename(columns={"t": "time"})}, "no column 't'"),
        ({"X": np.ones((3, 2))}, "2 unnamed columns"),
        ({"y": [0.4, np.inf, 0.1]}, "holds inf in row 1"),
        ({"y": [0.4, "n/a", 0.1]}, "holds 'n/a' in row 1"),
        ({"y": [0.4, None, 0.1]}, "no value .* in row 1"),
        ({"y": np.ones((3, 2))}, "gives 1 output"),
        ({"prior": {"rate": stats.norm()}}, r"prior names \['rate'\]"),
        ({"prior": {"k": 1.0}}, "default argument"),
        ({"prior": {"k": stats.norm(0, -1)}}, "check its arguments"),
        ({"noise": None}, "Give noise"),
        ({"noise": -1}, "positive standard deviation"),
        ({"noise": None, "likelihood": "poisson"}, "0.47 in row 0; the poisson"),
        ({"noise": None, "likelihood": "binomial"}, "Give trials"),
        ({"function": lambda t, k: np.sum(k * t, axis=0)}, "must return an array of shape"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    arguments = {"function": decay, "prior": RATE, "X": TIMES, "y": LEFT, "noise": 0.05} | changes
    with pytest.raises((ValueError, TypeError), match=message):
        fitted(**arguments)
