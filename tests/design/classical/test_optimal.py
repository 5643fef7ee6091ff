import pickle
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.preprocessing import PolynomialFeatures

from skactive import (
    ParametricModel,
    Real,
    Space,
    factorial_design,
    latin_hypercube_design,
    optimal_design,
    sobol_design,
)

LINE = {"x": (-1, 1)}
CUBE = dict.fromkeys("abc", range(-2, 3))
SIMPLEX = Space(dict.fromkeys("abc", (0, 1)), mixture=list("abc"))


def design(space, model="quadratic", n_runs=6, criterion="D", **settings):
    return optimal_design(space, model, n_runs, criterion, random_state=0, **settings)


def terms(runs, **settings):
    return PolynomialFeatures(2, **settings).fit_transform(np.asarray(runs, dtype=float))


def mean_determinant(X):
    return np.linalg.det(X.T @ X / len(X)) ** (1 / X.shape[1])


def saturation(s, top, half):
    return top * s / (half + s)


def test_quadratic_on_a_line():
    found = design(LINE)
    assert sorted(found.runs["x"]) == [-1, -1, 0, 0, 1, 1]
    assert (found.value, found.efficiency) == (pytest.approx(3.466, abs=5e-4), 1)
    even = factorial_design(LINE, 6, model="quadratic")
    assert even.value == pytest.approx(2.776, abs=5e-4)
    assert even.efficiency == pytest.approx(np.exp((2.776 - 3.466) / 3), abs=0.015)


@pytest.mark.parametrize("seed", range(3))
def test_published_designs(seed):
    runs = optimal_design(CUBE, "quadratic", 15, "D", seed).runs
    assert mean_determinant(terms(runs)) == pytest.approx(3.675919, abs=1e-6)
    found = optimal_design(CUBE, "quadratic", 15, "I", seed)
    X, everywhere = terms(found.runs), terms(list(product(*CUBE.values())))
    variance = np.trace(everywhere.T @ everywhere / 125 @ np.linalg.inv(X.T @ X))
    assert 15 * variance <= 7.878
    assert found.value == pytest.approx(variance)
    runs = optimal_design({name: [-1, 1] for name in "abcdefg"}, "interactions", 34, "D", seed).runs
    assert mean_determinant(terms(runs, interaction_only=True)) >= 0.922328


def test_michaelis_menten():
    model = ParametricModel(
        saturation, {"top": stats.norm(1, 1e-6), "half": stats.norm(2, 1e-6)}, 0.1
    )
    found = design({"s": (0, 10)}, model, 4)
    assert_allclose(sorted(found.runs["s"]), [20 / 14, 20 / 14, 10, 10], rtol=1e-3)
    s = found.runs["s"].to_numpy()
    slopes = np.column_stack([s / (2 + s), -s / (2 + s) ** 2]) / 0.1
    assert_allclose(found.standard_errors**2, np.diag(np.linalg.inv(slopes.T @ slopes)), rtol=1e-3)
    far = design({"s": (0, 1e5)}, model, 2)
    assert far.runs["s"].min() == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize(
    "prior", [{"a": [1.0], "b": [2.0]}, {"a": stats.norm(1, 1e-9), "b": stats.norm(2, 1e-9)}]
)
def test_logistic(prior):
    model = ParametricModel(lambda x, a, b: expit(b * (x - a)), prior, likelihood="bernoulli")
    assert_allclose(sorted(design({"x": (-5, 5)}, model, 2).runs["x"]), [0.2283, 1.7717], atol=2e-3)


def test_nonlinear_model_is_averaged_over_its_prior():
    """The mean of log(t exp(-k t)) peaks at one over the mean of k, not over its median."""
    model = ParametricModel(lambda t, k: np.exp(-k * t), {"k": stats.expon()}, 0.05)
    assert design({"t": (0, 5)}, model, 1).runs["t"].item() == pytest.approx(1, abs=0.05)


def test_several_outputs_need_fewer_runs():
    prior = {"a": [1.0], "b": [4.0]}
    model = ParametricModel(lambda t, a, b: (np.exp(-a * t), np.exp(-b * t)), prior, 0.1)
    assert design({"t": (0, 5)}, model, 1).runs["t"].item() == pytest.approx(2 / 5, abs=2e-3)


@pytest.mark.parametrize("criterion", "DAI")
@pytest.mark.parametrize("prior_cov", [None, 0.5])
def test_small_problem_matches_brute_force(criterion, prior_cov):
    table = pd.DataFrame(np.random.default_rng(1).uniform(-1, 1, (9, 2)), columns=["a", "b"])
    X, existing = terms(table, interaction_only=True), table[:2]
    known = X[:2].T @ X[:2] + (0 if prior_cov is None else np.eye(4) / prior_cov)
    weights = {"D": None, "A": np.eye(4) / 4, "I": X.T @ X / 9}[criterion]

    def loss(rows):
        information = known + X[list(rows)].T @ X[list(rows)]
        if (determinant := np.linalg.det(information)) < 1e-9:
            return np.inf
        return (
            determinant**-0.25
            if weights is None
            else np.trace(weights @ np.linalg.inv(information))
        )

    model = PolynomialFeatures(2, interaction_only=True)
    found = design(table, model, 4, criterion, existing=existing, prior_cov=prior_cov)
    best = min(map(loss, combinations_with_replacement(range(9), 4)))
    assert loss(found.runs.index) == pytest.approx(best)
    assert (np.exp(-found.value / 4) if weights is None else found.value) == pytest.approx(best)
    assert 0.8 < found.efficiency <= 1


@given(st.integers(0, 10**6))
def test_efficiency_is_a_lower_bound(seed):
    """Twelve runs can be orthogonal, which fixes the best determinant."""
    found = latin_hypercube_design(dict.fromkeys("abcd", (-1, 1)), 12, seed)
    truth = mean_determinant(np.column_stack([np.ones(12), found.runs]))
    assert 0.95 * truth < found.efficiency <= truth + 1e-6


def test_a_optimal_weights_and_continuous_levels():
    assert sorted(design(LINE, n_runs=8, criterion="A").runs["x"]) == [-1, -1, 0, 0, 0, 0, 1, 1]
    cubic = design(LINE, PolynomialFeatures(3), 4).runs["x"]
    assert_allclose(sorted(cubic), [-1, -(0.2**0.5), 0.2**0.5, 1], atol=1e-3)


def test_standard_errors():
    found = design({"heat": (20, 80), "time": (1, 5)}, "interactions", 8, noise=2.0)
    assert list(found.standard_errors.index) == ["intercept", "heat", "time", "heat*time"]
    assert_allclose(found.standard_errors, 2 / np.sqrt(8))


def test_units_and_logarithms():
    runs = design({"tiny": (1e-9, 3e-9), "huge": Real(1e5, 1e9, log=True)}, n_runs=9).runs
    assert_allclose(np.unique(runs["tiny"]), [1e-9, 2e-9, 3e-9])
    assert_allclose(np.unique(runs["huge"]), [1e5, 1e7, 1e9])


def test_mixture_gives_the_simplex_lattice():
    found = design(SIMPLEX)
    assert list(found.standard_errors.index) == ["a", "b", "c", "a*b", "a*c", "b*c"]
    lattice = [p for p in product([0, 0.5, 1], repeat=3) if sum(p) == 1]
    assert_allclose(sorted(found.runs.round(9).to_numpy().tolist()), lattice)


def test_bounded_mixture_with_a_categorical_factor():
    factors = {"a": (0.1, 0.6), "b": (0.1, 0.5), "c": (0.05, 0.7), "oven": ["gas", "electric"]}
    space = Space(factors, ["a + b <= 0.8"], mixture=list("abc"))
    found = design(space, n_runs=14)
    assert space.is_feasible(space.encode(found.runs)).all()
    assert len(found.standard_errors) == 9
    assert found.efficiency > 0.9


def test_curved_limit():
    disk = Space(dict.fromkeys("ab", (-1, 1)), feasible=lambda runs: runs.a**2 + runs.b**2 <= 1)
    radii = np.sort(np.linalg.norm(design(disk).runs, axis=1))
    assert_allclose(radii, [0, 1, 1, 1, 1, 1], atol=0.03)


def test_huge_space_is_not_listed():
    runs = design({f"x{j}": range(10) for j in range(20)}, "linear", 24).runs
    assert runs.dtypes.map(pd.api.types.is_integer_dtype).all()
    assert mean_determinant(np.column_stack([np.ones(24), runs / 4.5 - 1])) > 0.93


@pytest.mark.parametrize("wrap", [dict, pd.DataFrame, pl.DataFrame])
def test_dense_grid(wrap):
    assert_allclose(
        sorted(design(wrap({"x": list(np.linspace(-1, 1, 5001))})).runs["x"]),
        [-1, -1, 0, 0, 1, 1],
        atol=1e-9,
    )


def test_candidates_keep_their_index_and_notes():
    table = pd.DataFrame({"t": [0.1, 1, 3], "stock": [1, np.nan, 2]}, index=list("abc"))
    model = ParametricModel(lambda t, k: np.exp(-k * t), {"k": stats.lognorm(0.5)}, 0.05)
    assert design(table, model, 2).runs.equals(table.loc[["b", "b"]])


def test_existing_runs_are_complemented():
    existing = pd.DataFrame({"note": "old", "x": [-1, -1, 1, 1]})
    assert design(LINE, n_runs=2, existing=existing).runs["x"].tolist() == [0, 0]


def test_blocks_are_confounded_with_the_highest_interaction():
    found = design(dict.fromkeys("abc", (-1, 1)), "interactions", 8, blocks=2)
    runs = found.runs
    assert runs["block"].tolist() == [1] * 4 + [2] * 4
    assert (runs.a * runs.b * runs.c).groupby(runs["block"]).nunique().tolist() == [1, 1]
    assert found.efficiency == 1
    assert design(LINE, n_runs=7, blocks=[2, 5]).runs["block"].value_counts().tolist() == [5, 2]


def test_check_runs_lie_where_the_design_does_not():
    found = design(LINE, n_runs=8, n_check=2)
    assert_allclose(sorted(found.runs["x"][found.is_check]), [-0.5, 0.5], atol=1e-3)
    assert sorted(found.runs["x"][~found.is_check]) == [-1, -1, 0, 0, 1, 1]


def test_prior_allows_fewer_runs_than_terms():
    doubtful = {"a^2": 1.0, "b^2": 1.0, "a*b": 1.0}
    found = design(dict.fromkeys("ab", (-1, 1)), n_runs=4, prior_cov=doubtful)
    assert np.isfinite(found.standard_errors).all()
    assert len(found.runs.drop_duplicates()) == 4


def test_order_is_random_but_reproducible():
    first, again, other = (optimal_design(LINE, n_runs=12, random_state=s).runs for s in (0, 0, 1))
    assert first.equals(again)
    assert not first.equals(other)
    assert design(LINE, randomize=False).runs["x"].is_monotonic_increasing


def test_result_pickles_and_escapes_its_levels():
    found = pickle.loads(pickle.dumps(design({"tag": ["<b>", "plain"]}, "linear", 2)))
    assert "&lt;b&gt;" in found._repr_html_()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space": CUBE, "n_runs": 9}, "at least 10 runs"),
        ({"space": CUBE, "n_runs": 12, "blocks": 3, "n_check": 1}, "at least 13 runs"),
        ({"n_runs": 1, "existing": {"x": [1.0, 1.0]}}, "at least 2 runs"),
        ({"criterion": "G"}, "one of 'D', 'A', 'I'"),
        ({"model": "quadradic"}, "Did you mean 'quadratic'"),
        ({"blocks": [2, 2]}, "cannot form"),
        ({"prior_cov": [1.0, 2.0]}, "the terms are"),
        ({"existing": {"x": [0.5, "1,5"]}}, "holds '1,5' in row 1"),
        ({"space": Space({"x": (0, 1), "y": (0, 1)}, ["x + y >= 3"])}, "constraint"),
        (
            {
                "model": ParametricModel(
                    lambda x, a, b: a * b * x, dict.fromkeys("ab", stats.lognorm(1)), 1
                )
            },
            "tell the parameter 'b'",
        ),
    ],
)
def test_bad_requests(settings, message):
    with pytest.raises(ValueError, match=message):
        design(**{"space": LINE} | settings)


def test_factorial():
    space = {"heat": (20, 80), "cycles": range(1, 4), "solvent": ["THF", "DMF"]}
    runs = factorial_design(space, 3, n_replicates=2).runs
    assert runs.value_counts().to_dict() == dict.fromkeys(
        product([20, 50, 80], [1, 2, 3], ["THF", "DMF"]), 2
    )
    assert len(factorial_design(SIMPLEX, 4).runs) == 10
    with pytest.raises(ValueError, match="too many"):
        factorial_design({f"x{j}": range(10) for j in range(20)})


@pytest.mark.parametrize("make", [latin_hypercube_design, sobol_design])
def test_space_filling_designs_visit_every_slice(make):
    runs = make({"a": (0, 16), "b": (0, 16)}, 16, random_state=0).runs
    assert [sorted(runs[name].astype(int)) for name in "ab"] == [list(range(16))] * 2


@pytest.mark.parametrize("n_runs", [2, 3])
def test_too_few_space_filling_runs_have_no_efficiency(n_runs):
    for seed in range(10):
        found = sobol_design(dict.fromkeys("abc", (0, 1)), n_runs, seed)
        assert found.efficiency == 0
        assert found.standard_errors.isna().all()


def information_after_blocks(X, blocks):
    centred = pd.get_dummies(np.asarray(blocks)).to_numpy(float)[:, 1:]
    full = np.hstack([X, centred - centred.mean(axis=0)])
    return np.linalg.inv(np.linalg.inv(full.T @ full)[: X.shape[1], : X.shape[1]])


def test_one_new_block_is_set_apart_from_the_existing_runs():
    existing = pd.DataFrame({"x": [-1.0, 1.0] * 3})
    # Centre runs alone could not tell curvature from the new day's offset.
    found = design(LINE, n_runs=2, existing=existing, blocks=1)
    assert sorted(found.runs["x"].abs()) == [0, 1]


def test_existing_blocks_keep_their_effects_and_numbers():
    first = design(LINE, n_runs=5, blocks=2).runs
    found = design(LINE, n_runs=4, existing=first, blocks=2)
    assert found.runs["block"].tolist() == [3, 3, 4, 4]
    both = pd.concat([first, found.runs])
    information = information_after_blocks(terms(both[["x"]]), both["block"])
    assert found.value == pytest.approx(np.linalg.slogdet(information)[1], abs=1e-5)


def test_blocks_for_a_nonlinear_model_match_brute_force():
    prior = {"top": stats.norm(1, 1e-5), "half": stats.norm(2, 1e-5)}
    levels, blocks = [0.5, 1, 2, 5, 10], [1, 1, 2, 2, 2]

    def log_determinant(s):
        slopes = np.column_stack([s / (2 + s), -s / (2 + s) ** 2])
        return np.linalg.slogdet(information_after_blocks(slopes, blocks))[1]

    plans = [np.array(plan) for plan in product(levels, repeat=5) if plan[0] < plan[1]]
    found = design({"s": levels}, ParametricModel(saturation, prior, 1.0), 5, blocks=[2, 3])
    assert found.value == pytest.approx(log_determinant(found.runs["s"].to_numpy()), abs=1e-3)
    assert found.value == pytest.approx(max(map(log_determinant, plans)), abs=1e-3)


def test_a_block_shifts_the_log_rate_of_each_output():
    prior = {"a": stats.norm(1, 1e-5), "b": stats.norm(0.5, 1e-5)}
    model = ParametricModel(
        lambda x, a, b: (np.exp(a + b * x), np.exp(a - b * x)), prior, likelihood="poisson"
    )
    found = design(LINE, model, 4, blocks=2)
    x, shift, zero = found.runs["x"], found.runs["block"] - 1.5, np.zeros(4)
    rows = np.vstack([np.c_[zero + 1, x, shift, zero], np.c_[zero + 1, -x, zero, shift]])
    information = rows.T * np.exp(rows[:, :2] @ [1, 0.5]) @ rows
    errors = np.sqrt(np.diag(np.linalg.inv(information)))[:2]
    assert_allclose(found.standard_errors, errors, rtol=1e-3)
