"""Models as differential equations, and rival models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skactive import (
    BayesianDesigner,
    ParametricModel,
    expected_information_gain,
    from_ode,
    model_information_gain,
)

PRIOR = {"k1": stats.lognorm(0.3, scale=0.7), "k2": stats.lognorm(0.3, scale=0.2)}


def rates(A, B, k1, k2):
    return -k1 * A, k1 * A - k2 * B


def closed_form(t, k1, k2):
    return k1 * (np.exp(-k1 * t) - np.exp(-k2 * t)) / (k2 - k1)


@pytest.mark.parametrize("fast", [0.7, 1e5])
def test_the_solution_is_the_closed_form_also_when_stiff(fast):
    t, k2 = np.array([[3.0], [0.0], [20.0], [3.0], [1e-3]]), np.linspace(0.1, 0.5, 50)[None]
    function = pickle.loads(pickle.dumps(from_ode(rates, {"A": 1, "B": 0}, "B")))
    assert_allclose(function(t=t, k1=fast + k2, k2=k2), closed_form(t, fast + k2, k2), atol=3e-4)


def test_factors_can_set_the_rates_and_the_start():
    function = from_ode(
        lambda c, k, heat, minutes: {"c": -k * heat * minutes * c}, {"c": "dose"}, time="minutes"
    )
    minutes, heat, dose = np.random.default_rng(0).random((3, 9, 1)) * [[[2]], [[1]], [[1e-6]]]
    k = np.array([[0.5, 1.0, 2.0]])
    expected = dose * np.exp(-k * heat * minutes**2 / 2)
    assert_allclose(function(minutes=minutes, heat=heat, dose=dose, k=k), expected, rtol=2e-3)


def test_a_draw_that_blows_up_does_not_spoil_the_others():
    k = np.array([[0.1, 5.0, np.nan, 0.2]])
    values = from_ode(lambda x, k: k * x**2, {"x": 1})(t=np.array([[1.0]]), k=k)
    assert_allclose(values, [[1 / 0.9, np.nan, np.nan, 1 / 0.8]], rtol=2e-3)


def test_runs_for_equations_are_those_for_their_closed_form():
    exact, solved = (
        ParametricModel(f, PRIOR, 0.02)
        for f in (closed_form, from_ode(rates, {"A": 1, "B": 0}, "B"))
    )
    runs = [
        BayesianDesigner(m, goal="estimate", space={"t": (0, 30)}, random_state=0).suggest(4)
        for m in (exact, solved)
    ]
    assert_allclose(*(np.sort(each["t"]) for each in runs), rtol=0.05)
    gains = [
        expected_information_gain(exact, each, joint=True, random_state=0).value for each in runs
    ]
    assert gains[1] == pytest.approx(gains[0], abs=0.01)


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="observe names 'C'"):
        from_ode(rates, {"A": 1, "B": 0}, "C")
    with pytest.raises(ValueError, match="3 derivatives"):
        from_ode(rates, {"A": 1, "B": 0, "C": 0})(t=1, k1=1, k2=1)


def rivals(spread):
    prior = {"k": stats.lognorm(spread)}
    return {
        "first": ParametricModel(lambda t, k: np.exp(-k * t), prior, noise=0.03),
        "second": ParametricModel(lambda t, k: 1 / (1 + k * t), prior, noise=0.03),
    }


@pytest.mark.parametrize("form", [dict, lambda models: list(models.values())])
def test_the_suggested_run_tells_rivals_apart_as_well_as_any(form):
    models = rivals(0.3)
    run = BayesianDesigner(
        form(models), goal="estimate", space={"t": (0, 20)}, random_state=0
    ).suggest()
    gains = model_information_gain(
        models, pd.DataFrame({"t": [*run["t"], *range(21)]}), random_state=0
    ).value
    assert gains[0] > 0.95 * gains.max()


def test_a_batch_keeps_one_model_from_mimicking_the_other():
    models = rivals(0.8)
    designer = BayesianDesigner(models, goal="estimate", space={"t": (0, 10)}, random_state=0)
    runs = designer.suggest(4)
    spread, piled = (
        model_information_gain(models, r, joint=True, random_state=0).value
        for r in (runs, runs.iloc[[0] * 4])
    )
    assert spread > piled + 0.1
    designer.teach(runs, 1 / (1 + 0.6 * runs["t"]))
    assert designer.estimator_.probabilities_["second"] > 0.95
    assert designer.predict([2.0]) == pytest.approx(1 / 2.2, abs=0.03)
    assert designer.explain([2.0])["predicted"][0] == pytest.approx(1 / 2.2, abs=0.03)
