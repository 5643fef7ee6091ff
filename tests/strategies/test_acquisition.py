import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from skactive import BayesianDesigner, ProbabilityOfImprovement, UpperConfidenceBound
from skactive.strategies.acquisition import log_unit_improvement

X = np.array([[0.05], [0.3], [0.32], [0.6], [0.95]])
Y = np.array([0.1, 1.2, 0.8, -0.4, 0.5])
GRID = np.linspace(0, 1, 40)[:, None]


def process():
    return GaussianProcessRegressor(RBF(0.15), alpha=0.04, optimizer=None)


def designer(strategy, goal="maximize", seed=0):
    return BayesianDesigner(process(), goal=goal, strategy=strategy, random_state=seed).fit(X, Y)


@pytest.mark.parametrize(("goal", "sign"), [("maximize", 1), ("minimize", -1)])
def test_scores_are_the_textbook_ones_against_the_best_posterior_mean(goal, sign):
    model = process().fit(X, sign * Y)
    mean, std = model.predict(GRID, return_std=True)
    z = (mean - model.predict(X).max()) / std
    improvement = std * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
    for strategy, expected in [
        ("expected_improvement", improvement),
        ("auto", improvement - (improvement - std * z.clip(0)) * np.sqrt(0.04 / (0.04 + std**2))),
        (ProbabilityOfImprovement(margin=0), stats.norm.cdf(z)),
        (UpperConfidenceBound(kappa=1.5), mean + 1.5 * std),
    ]:
        fitted = designer(strategy, goal)
        np.testing.assert_allclose(fitted.utility(GRID), expected, rtol=1e-6, atol=1e-12)
        assert fitted.query(GRID)[0] == expected.argmax()


@pytest.mark.parametrize("z", [-1e6, -2e4, -300.0, -40.0, -3.0, 0.0, 2.0])
def test_log_improvement_equals_quadrature_where_the_plain_formula_underflows(z):
    rate = max(-z, 1.0)
    area = integrate.quad(lambda t: t * np.exp(z * t / rate - (t / rate) ** 2 / 2), 0, 60)[0]
    expected = np.log(area / rate**2)
    found = log_unit_improvement(np.array([z]))[0] - stats.norm.logpdf(z)
    assert found == pytest.approx(expected, abs=1e-3)


def test_a_batch_is_the_same_as_picking_one_after_another():
    fitted, picks = designer("expected_improvement"), []
    for _ in range(4):
        picks.extend(fitted.query(GRID, pending=picks))
    np.testing.assert_array_equal(fitted.query(GRID, n=4), picks)
    assert np.diff(np.sort(picks)).min() > 1


def test_gain_is_divided_by_cost():
    fitted, cost = designer("expected_improvement"), np.geomspace(100, 1, len(GRID))
    pick = fitted.query(GRID, cost=cost)[0]
    assert pick == (fitted.utility(GRID) / cost).argmax() != fitted.query(GRID)[0]


def test_thompson_picks_each_row_as_often_as_it_is_the_best():
    rows = np.array([[0.2], [0.22], [0.42], [0.8]])
    draws = process().fit(X, Y).sample_y(rows, 20_000)
    expected = np.bincount(draws.argmax(axis=0), minlength=4) / 20_000
    picks = designer("thompson").set_params(replicates=True).query(rows, n=2000)
    np.testing.assert_allclose(np.bincount(picks, minlength=4) / 2000, expected, atol=0.035)


def test_seeking_an_optimum_needs_a_direction():
    with pytest.raises(ValueError, match="seeks an optimum"):
        designer("ucb", goal="explore")
