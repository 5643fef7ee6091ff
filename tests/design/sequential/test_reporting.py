import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from skactive import BayesianDesigner, GaussianProcess, Real, Space

SPACE = Space({"a": (0, 1), "b": (0, 1), "level": ["p", "q"]})


def truth(runs):
    return 10 - 12 * (runs["a"] - 0.7) ** 2 + runs["b"]


@pytest.fixture(scope="module")
def designer():
    runs = SPACE.sample(40, "sobol", random_state=0)
    y = truth(runs) + np.random.default_rng(0).normal(0, 0.1, 40)
    designer = BayesianDesigner(goal="maximize", space=SPACE, random_state=0)
    return designer.fit(runs, y, failed=runs["a"] < 0.06)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_predicted_best_is_near_the_optimum_and_its_interval_holds(designer):
    best = designer.predict_best()
    assert (best["a"], best["b"]) == pytest.approx((0.7, 1), abs=0.05)
    assert best["lower"] < truth(best) < best["upper"] < best["lower"] + 0.6


def test_the_predicted_best_among_candidates(designer):
    pool = SPACE.sample(10, random_state=1)
    assert designer.predict_best(pool)["a"] == pool["a"][truth(pool).idxmax()]


def test_an_interval_is_the_models_own():
    X, y, process = [[0.0], [1.0]], [0.0, 1.0], GaussianProcessRegressor(RBF(0.5), optimizer=None)
    table = BayesianDesigner(process, goal="maximize").fit(X, y).explain([[0.6]], level=0.9)
    mean, std = process.fit(X, y).predict([[0.6]], return_std=True)
    expected = mean + 1.644854 * std * np.array([0, -1, 1])
    np.testing.assert_allclose(table[["predicted", "lower", "upper"]].iloc[0], expected, atol=1e-5)


def test_explain_says_what_speaks_for_a_run(designer):
    table = designer.explain(pd.DataFrame({"a": [0.7, 0.0], "b": [1, 0.5], "level": "p"}))
    assert table["reason"].tolist() == ["predicted to beat the best", "unlikely to beat the best"]
    assert table["chance_of_success"][0] > table["chance_of_success"][1]


def test_importance_is_each_factors_share_of_the_variance(designer):
    a = np.linspace(0, 1, 1001)
    variances = np.array([np.var(12 * (a - 0.7) ** 2), 1 / 12, 0])
    np.testing.assert_allclose(designer.importance(), variances / variances.sum(), atol=0.015)


def test_progress_plot_shows_the_best_so_far(designer, ax):
    assert designer.plot_progress(ax) is ax
    expected = designer.history_.query("not failed")["result"].cummax()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), expected)


def test_one_factor_plot_is_a_slice_through_the_best_run(designer, ax):
    a, predicted = designer.plot_surrogate("a", ax).lines[0].get_data()
    expected = truth({"a": a, "b": designer.best_["b"]})
    np.testing.assert_allclose(predicted[20:], expected[20:], atol=0.25)


def test_the_default_map_shows_the_two_leading_factors(designer, ax):
    designer.plot_surrogate(ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a", "b")


@pytest.mark.parametrize("factors", ["level", ["level", "a"]])
def test_levels_are_named_on_their_axis(designer, ax, factors):
    labels = designer.plot_surrogate(factors, ax).get_xticklabels()
    assert [label.get_text() for label in labels] == ["p", "q"]


def test_importance_plot_has_a_bar_per_factor(designer, ax):
    widths = [bar.get_width() for bar in designer.plot_importance(ax).patches]
    assert widths == sorted(designer.importance())


def test_reports_say_why_they_cannot_be_given(designer):
    with pytest.raises(NotFittedError, match="no runs yet"):
        BayesianDesigner(goal="maximize").plot_progress()
    with pytest.raises(ValueError, match="factor must be one of"):
        designer.plot_surrogate("c")
    with pytest.raises(AttributeError, match="have a best run"):
        BayesianDesigner(goal="explore").fit([[0], [1]], [0, 1]).best_  # noqa: B018


def test_factors_may_be_named_like_the_forecasts_columns():
    designer = BayesianDesigner(goal="maximize", space={"lower": (0, 1)}, random_state=0)
    best = designer.fit({"lower": [0, 0.5, 1]}, [10, 20, 30]).predict_best()
    assert list(best.index) == ["lower", "predicted", "lower_", "upper"]


def test_intervals_on_three_results_hold_the_truth():
    rng, grid, inside = np.random.default_rng(0), np.linspace(0, 1, 50), []
    for frequency, phase in rng.uniform([2, 0], [9, 6], (40, 2)):
        x = rng.random(3)
        designer = BayesianDesigner(goal="explore", space={"x": (0, 1)})
        table = designer.fit({"x": x}, np.sin(frequency * x + phase)).explain({"x": grid})
        response = np.sin(frequency * grid + phase)
        inside.append((table["lower"] <= response) & (response <= table["upper"]))
    assert np.mean(inside) > 0.88


def test_without_a_space_the_process_keeps_its_own():
    process = GaussianProcess(space={"x": Real(1, 1000, log=True)})
    designer = BayesianDesigner(process, goal="maximize").fit({"x": [1, 10, 500]}, [1, 3, 2])
    runs = {"x": np.linspace(1, 1000, 50)}
    np.testing.assert_allclose(designer.explain(runs)["predicted"], designer.predict(runs))
