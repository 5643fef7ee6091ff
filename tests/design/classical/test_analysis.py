"""Split-plot designs, and analyses against published ones and simulations."""

from itertools import combinations_with_replacement, product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.preprocessing import PolynomialFeatures

from skactive import Categorical, ParametricModel, Space, factorial_design, optimal_design


def cube(names):
    return dict.fromkeys(names, (-1, 1))


def standard_order(names):
    return pd.DataFrame(
        [row[::-1] for row in product([-1, 1], repeat=len(names))], columns=list(names)
    )


def test_the_plasma_etch_experiment():
    """Montgomery, Design and Analysis of Experiments, example 6.1; ABC is the lack of fit."""
    rates = [550, 669, 633, 642, 1037, 749, 1075, 729, 604, 650, 601, 635, 1052, 868, 1063, 860]
    table = pd.concat([standard_order("ABC")] * 2).assign(result=rates)
    analysis = factorial_design(cube("ABC"), n_replicates=2, model="interactions").analyze(table)
    assert_allclose(
        2 * analysis.effects["estimate"][["A", "B", "C", "A*C"]],
        [-101.625, 7.375, 306.125, -153.625],
    )
    sums = analysis.anova["sum_sq"][["A", "C", "A*C", "lack of fit", "pure error"]]
    assert_allclose(sums, [41310.5625, 374850.0625, 94402.5625, 126.5625, 18020.5])
    assert analysis.anova.loc["lack of fit", "p_value"] == pytest.approx(0.8186, abs=1e-4)
    assert analysis.best()[["A", "C"]].tolist() == [-1, 1]


def test_the_unreplicated_filtration_experiment():
    """Montgomery, example 6.2, where Lenth's pseudo standard error of an effect is 2.625."""
    rates = [45, 71, 48, 65, 68, 60, 80, 65, 43, 100, 45, 104, 75, 86, 70, 96]
    design = factorial_design(cube("ABCD"), model=PolynomialFeatures(4, interaction_only=True))
    analysis = design.analyze(standard_order("ABCD").assign(result=rates))
    assert analysis.method == "lenth"
    assert_allclose(2 * analysis.effects["stderr"][1:], 2.625)
    assert set(analysis.effects.query("p_value < 0.05").index) == {"A", "C", "D", "A C", "A D"}


def test_the_corrosion_experiment():
    """Box, Hunter and Hunter, Statistics for Experimenters, second edition, section 9.1."""
    resistance = [
        [67, 73, 83, 89],
        [65, 91, 87, 86],
        [155, 127, 147, 212],
        [108, 100, 90, 153],
        [140, 142, 121, 150],
        [33, 8, 46, 54],
    ]
    table = pd.DataFrame(
        {
            "heat": np.repeat([360, 370, 380, 380, 370, 360], 4),
            "coating": ["C1", "C2", "C3", "C4"] * 6,
            "whole_plot": np.repeat(range(6), 4),
            "result": np.ravel(resistance),
        }
    )
    space = {"heat": Categorical([360, 370, 380]), "coating": ["C1", "C2", "C3", "C4"]}
    design = optimal_design(
        space, "interactions", 24, hard_to_change=["heat"], n_whole_plots=6, random_state=0
    )
    anova = design.analyze(table.sample(frac=1, random_state=0)).anova
    anova = anova.loc[["heat", "whole plot error", "coating", "heat*coating", "residual"]]
    assert anova["df"].tolist() == [2, 3, 3, 6, 9]
    assert_allclose(anova["sum_sq"], [26519, 14440, 4289, 3270, 1121], atol=0.6)
    assert_allclose(anova["F"].iloc[[0, 2, 3]], [2.75, 11.48, 4.38], atol=0.01)
    assert anova.loc["heat", "p_value"] == pytest.approx(0.209, abs=1e-3)


def gls_information(runs, ratio, degree):
    X = PolynomialFeatures(degree).fit_transform(runs.drop(columns="whole_plot"))
    same = np.equal.outer(*[runs["whole_plot"].to_numpy()] * 2)
    return X.T @ np.linalg.solve(np.eye(len(X)) + ratio * same, X)


@pytest.mark.parametrize("criterion", ["D", "A"])
def test_a_split_plot_design_is_the_best_of_all(criterion):
    plots = [
        [(w, s) for s in pair]
        for w in (-1, 0, 1)
        for pair in combinations_with_replacement((-1, 0, 1), 2)
    ]
    X = PolynomialFeatures(2).fit_transform(np.reshape(plots, (-1, 2))).reshape(-1, 2, 6)
    each = X.mT @ np.linalg.solve(np.eye(2) + 3.0, X)
    every = each[list(combinations_with_replacement(range(18), 4))].sum(axis=1)
    every = every[np.linalg.det(every) > 1e-9]
    best = (
        np.linalg.slogdet(every)[1].max()
        if criterion == "D"
        else np.linalg.inv(every).trace(axis1=1, axis2=2).min() / 6
    )
    design = optimal_design(
        cube("ws"),
        "quadratic",
        8,
        criterion,
        0,
        hard_to_change="w",
        n_whole_plots=4,
        variance_ratio=3,
    )
    assert design.value == pytest.approx(best)
    assert_allclose(
        design.standard_errors.sort_values(),
        np.sort(np.linalg.inv(gls_information(design.runs, 3, 2)).diagonal() ** 0.5),
        rtol=1e-5,
    )


@pytest.mark.parametrize(
    "space",
    [
        Space(
            {"oven": (100, 200), "a": (0, 1), "b": (0, 1), "tool": ["x", "y", "z"]},
            ["oven + 80 * a <= 240"],
        ),
        Space({"oven": (100, 200), **dict.fromkeys("abc", (0, 1))}, mixture=list("abc")),
        Space({"oven": [1, 2, 3], "a": [0, 1, 2], "b": ["x", "y"]}).grid().iloc[2:],
    ],
)
def test_whole_plots_stay_together_within_any_space(space):
    runs = optimal_design(
        space, "interactions", 27, hard_to_change=["oven"], n_whole_plots=7, random_state=0
    ).runs
    assert runs["whole_plot"].is_monotonic_increasing
    assert runs.groupby("whole_plot")["oven"].nunique().tolist() == [1] * 7
    if isinstance(space, Space):
        assert space.is_feasible(space.encode(runs)).all()
    else:
        pd.testing.assert_frame_equal(runs[list(space)], space.loc[runs.index])


@pytest.mark.parametrize(
    ("model", "n", "options"),
    [
        ("interactions", 12, {"blocks": 2}),
        ("interactions", 16, {"hard_to_change": ["a", "b"], "n_whole_plots": 8}),
        ("quadratic", 32, {"hard_to_change": ["a", "b"], "n_whole_plots": 11}),  # not balanced
    ],
)
def test_false_positives_and_power_are_as_stated(model, n, options):
    design, rng = (
        optimal_design(cube("abc"), model, n, random_state=0, **options),
        np.random.default_rng(0),
    )
    runs, found = design.runs, []
    group = runs["block"] if "blocks" in options else runs["whole_plot"]
    for _ in range(400):
        y = runs["a"] + runs["c"] / 2 + rng.normal(size=n) + rng.normal(size=n)[group]
        found.append(design.analyze(y).effects["p_value"] < 0.05)
    rates = pd.DataFrame(found).mean()
    assert_allclose(rates.drop(["intercept", "a", "c"]), 0.05, atol=0.035)
    assert_allclose(rates[["a", "c"]], design.power({"a": 1, "c": 0.5})[["a", "c"]], atol=0.07)


def test_lenths_method_keeps_its_level():
    design, rng = (
        optimal_design(cube("abcdefg"), "linear", 8, random_state=0),
        np.random.default_rng(0),
    )
    p_values = [design.analyze(rng.normal(size=8)).effects["p_value"][1:] for _ in range(150)]
    assert np.mean(np.array(p_values) < 0.05) == pytest.approx(0.05, abs=0.02)
    assert design.power().isna().all()


def test_missing_results_are_left_out_and_lost_terms_named():
    design = factorial_design(
        {"a": (0, 1), "b": (0, 1)}, 3, random_state=0, n_replicates=2, model="quadratic"
    )
    a, b = design.runs["a"], design.runs["b"]
    y = 3 * a - (b - 0.3) ** 2 + np.random.default_rng(0).normal(0, 1e-3, 18)
    assert_allclose(
        design.analyze(y).best()[["a", "b", "predicted"]].astype(float), [1, 0.3, 3], atol=0.01
    )
    with pytest.warns(UserWarning, match=r"cannot estimate 'a\^2'"):
        analysis = design.analyze(y.mask(a == 0.5))
    assert analysis.inestimable == ["a^2"]
    assert analysis.effects.loc["a^2"].isna().all()
    assert analysis.effects.loc["a", "estimate"] == pytest.approx(1.5, abs=0.01)
    assert len(analysis.plot_effects().get_yticklabels()) == 4
    assert_allclose(
        analysis.plot_residuals().collections[0].get_offsets()[:, 1], analysis.residuals
    )
    plt.close("all")


def test_centre_runs_show_curvature_as_lack_of_fit():
    design = optimal_design(cube("ab"), "interactions", 8, n_center=4, random_state=0)
    y = 2 * design.runs["a"] ** 2 + np.random.default_rng(0).normal(0, 0.3, 8)
    is_centre = design.runs["a"] == 0
    expected = 4 * 4 * (y[is_centre].mean() - y[~is_centre].mean()) ** 2 / 8 / y[is_centre].var()
    assert design.analyze(y).anova.loc["lack of fit", "F"] == pytest.approx(expected)


def test_mistakes_are_named():
    design = optimal_design(cube("ab"), "linear", 8, hard_to_change=["a"], random_state=0)
    curve = ParametricModel(lambda a, k: np.exp(-k * a), {"k": stats.lognorm(0.3)}, 0.1)
    calls = {
        "8 runs but 3": lambda: design.analyze([1, 2, 3]),
        "'n.d.'": lambda: design.analyze([1, 2, 3, 4, 5, 6, 7, "n.d."]),
        "another order": lambda: design.analyze(pd.Series(range(8))[::-1]),
        "'whole_plot'": lambda: design.analyze(design.runs[["a", "b"]].assign(result=1)),
        "column 'result'": lambda: design.analyze(design.runs.assign(y=1)),
        "names 'c'": lambda: design.power({"c": 1}),
        "names 'oven'": lambda: optimal_design(cube("ab"), hard_to_change=["oven"]),
        "from 3": lambda: optimal_design(cube("ab"), hard_to_change=["a"], n_whole_plots=2),
        "does not go with": lambda: optimal_design(cube("ab"), hard_to_change=["a"], blocks=2),
        "Fit the ParametricModel": lambda: optimal_design(cube("a"), curve, 2).analyze([1, 2]),
    }
    for message, call in calls.items():
        with pytest.raises((TypeError, ValueError), match=message):
            call()


def test_equal_results_show_no_effect():
    for n in 8, 12:
        design = optimal_design(cube("abcdefg"), "linear", n, random_state=0)
        assert not (design.analyze(np.full(n, 0.1)).effects["p_value"][1:] < 1).any()


def test_the_two_noises_are_those_of_the_mean_squares():
    design = optimal_design(
        cube("ab"), "linear", 24, hard_to_change="a", n_whole_plots=6, random_state=0
    )
    rng = np.random.default_rng(0)
    analysis = design.analyze(
        rng.normal(size=24) + 3 * rng.normal(size=7)[design.runs["whole_plot"]]
    )
    squares = analysis.anova["sum_sq"] / analysis.anova["df"]
    assert analysis.noise**2 == pytest.approx(squares["residual"])
    assert analysis.whole_plot_noise**2 == pytest.approx(
        (squares["whole plot error"] - squares["residual"]) / 4
    )
