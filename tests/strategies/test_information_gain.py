from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from skactive import (
    BayesianDesigner,
    BayesianLinearModel,
    InformationGain,
    ParametricModel,
    UndefinedWarning,
    expected_information_gain,
)

DECAY = ParametricModel(lambda t, k: np.exp(-k * t), {"k": stats.lognorm(0.5)}, 0.05)
LINES = {
    "exact": make_pipeline(PolynomialFeatures(1), BayesianLinearModel(noise=0.5)),
    "sampled": ParametricModel(
        lambda x, x0, x1: x0 + x1 * x, dict.fromkeys(["x0", "x1"], stats.norm()), 0.5
    ),
}
GRID = pd.DataFrame({"x": np.linspace(-1, 1, 9)})
each_line = pytest.mark.parametrize("line", LINES.values(), ids=LINES)


def designer(model, space=None, **settings):
    return BayesianDesigner(model, goal="estimate", space=space, random_state=0, **settings)


def test_first_run_of_a_decay_is_at_the_best_time():
    planner = designer(DECAY, {"t": (0, 5)})
    assert planner.suggest()["t"].item() == pytest.approx(0.9, abs=0.04)
    assert_allclose(planner.utility(pd.DataFrame({"t": [0.5, 3]})), [1.1111, 0.6145], atol=0.004)


def test_runs_follow_the_posterior():
    planner = designer(DECAY, {"t": (0, 5)})
    planner.run(lambda t: np.exp(-2.5 * t), n=5)
    assert planner.history_["t"].iloc[-1] == pytest.approx(1 / 2.5, abs=0.05)
    assert planner.estimator_.posterior_["k"].mean() == pytest.approx(2.5, abs=0.1)


@each_line
def test_a_line_gets_replicates_at_its_ends(line):
    assert sorted(designer(line, {"x": (-1, 1)}).suggest(4)["x"]) == [-1, -1, 1, 1]


@each_line
def test_replicates_can_be_forbidden(line):
    assert sorted(designer(line, replicates=False).query(GRID, n=4)) == [0, 1, 7, 8]


@each_line
@pytest.mark.parametrize("end", [-1.0, 1.0])
def test_running_runs_count(line, end):
    planner = designer(line, {"x": (-1, 1)}).fit(pd.DataFrame({"x": [end, end]}), [np.nan] * 2)
    assert planner.suggest()["x"].item() == -end


@each_line
def test_targets_change_the_design(line):
    positive = GRID[4:]
    intercept = designer(line, strategy=InformationGain("x0")).query(positive, n=2)
    slope = designer(line, strategy=InformationGain(["x1"])).query(positive, n=4)
    assert (set(intercept), set(slope)) == ({0}, {0, 4})


def test_gain_per_cost():
    times = np.linspace(0, 3, 301)
    best = times[
        np.argmax(expected_information_gain(DECAY, times, random_state=0).value / (0.2 + times))
    ]
    chosen = designer(DECAY, {"t": (0, 3)}, cost=lambda t: 0.2 + t).suggest()
    assert chosen["t"].item() == pytest.approx(best, abs=0.04)


def test_batch_is_the_best_of_all_batches():
    cubic = make_pipeline(PolynomialFeatures(3), BayesianLinearModel(100.0, 0.1))
    terms = np.vander(GRID["x"], 4)

    def volume(rows):
        return np.linalg.det(np.eye(4) + 1e4 * terms[list(rows)].T @ terms[list(rows)])

    best = max(map(volume, combinations_with_replacement(range(9), 4)))
    assert volume(designer(cubic).query(GRID, n=4)) == pytest.approx(best)


def test_second_run_resolves_the_aliases_of_the_first():
    wave = ParametricModel(lambda t, w: np.sin(w * t), {"w": stats.uniform(0, 6)}, 0.05)
    times = pd.DataFrame({"t": [0.4, 5.0]})
    assert designer(wave).query(times, pending=[1]).item() == 0


def test_prior_with_heavy_tails_does_not_mislead_the_screen():
    growth = ParametricModel(
        lambda t, k: np.where(t > 4, 1e6 * (k > 1.3), np.exp(-np.exp(k / 2) * t)),
        {"k": stats.norm()},
        0.05,
    )
    assert designer(growth, {"t": (0, 5)}).suggest()["t"].item() == pytest.approx(0.9, abs=0.1)


def test_several_outputs():
    prior = {"a": stats.lognorm(0.5), "b": stats.lognorm(0.5)}
    model = ParametricModel(lambda t, a, b: (np.exp(-a * t), a * t * np.exp(-b * t)), prior, 0.05)
    times = pd.DataFrame({"t": [0.2, 0.6, 1.4, 3, 5]})
    assert designer(model).query(times).item() == designer(model).utility(times).argmax() == 2


def test_yes_or_no_results_home_in_on_the_threshold():
    model = ParametricModel(
        lambda x, a: expit(8 * (x - a)), {"a": stats.norm()}, likelihood="bernoulli"
    )
    planner = designer(model, {"x": (-4, 4)})
    planner.run(lambda x: float(x > 0.8), n=6)
    assert planner.history_["x"].iloc[-1] == pytest.approx(0.8, abs=0.2)


def test_model_that_is_nan_for_some_draws():
    model = ParametricModel(lambda x, a: x * np.sqrt(a), {"a": stats.norm(1, 1)}, 0.1)
    with pytest.warns(UndefinedWarning):
        assert designer(model).query(GRID[4:], n=2).tolist() == [4, 4]
