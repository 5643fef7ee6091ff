"""Aliasing, check and centre runs, and candidates that can be used once."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from skactive import ParametricModel, Space, optimal_design


def cube(k):
    return dict.fromkeys("abcdefghij"[:k], (-1, 1))


def largest_word(X, length):
    return max(
        abs(X[:, list(at)].prod(axis=1).mean()) for at in combinations(range(X.shape[1]), length)
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("k", "n"), [(3, 8), (4, 8), (5, 16), (6, 16), (7, 16), (8, 16)])
def test_screening_designs_have_resolution_four(k, n, seed):
    design = optimal_design(cube(k), "linear", n, random_state=seed)
    X = design.runs.to_numpy()
    assert_allclose(X.T @ X, n * np.eye(k))
    assert largest_word(X, 3) == 0
    assert not design.aliases.to_numpy().any()
    assert k != 5 or largest_word(X, 4) == 0  # resolution V


def test_levels_and_candidates_reach_it_too():
    space = Space({**{name: ["x", "y"] for name in "abcd"}, "e": [1, 5], "f": [0, 2]})
    for given in space, space.grid():
        assert not optimal_design(given, "linear", 16, random_state=0).aliases.to_numpy().any()


def test_aliases_are_those_of_the_half_fraction_until_it_is_folded_over():
    first = optimal_design(cube(3), "linear", 4, random_state=0)
    sign = first.runs.prod(axis=1).iloc[0]
    assert first.aliases.columns.tolist() == ["a*b", "a*c", "b*c"]
    assert_allclose(first.aliases.loc[["c", "b", "a"]], sign * np.eye(3))
    assert (
        not optimal_design(cube(3), "linear", 4, existing=first.runs, random_state=0)
        .aliases.to_numpy()
        .any()
    )


@pytest.mark.parametrize("k", [2, 3, 9])
def test_the_first_check_of_a_plane_is_its_centre(k):
    design = optimal_design(cube(k), "linear", 2 ** min(k, 5) + 1, n_check=1, random_state=0)
    if k < 9:
        assert not design.runs[design.is_check].to_numpy().any()
    assert (design.runs[design.is_check] == 0).to_numpy().mean() > 0.5


def test_a_parabola_is_checked_between_its_runs():
    design = optimal_design(cube(1), "quadratic", 8, n_check=2, random_state=0)
    assert sorted(design.runs["a"][design.is_check]) == [-0.5, 0.5]


def test_centre_runs_share_out_levels_and_blocks():
    space = {"heat": (20, 80), "time": (1, 3), "solvent": ["THF", "DMF"]}
    runs = optimal_design(space, "linear", 12, n_center=4, blocks=2, random_state=0).runs
    centre = runs.query("heat == 50 and time == 2")
    assert (
        centre["solvent"].value_counts().tolist()
        == centre["block"].value_counts().tolist()
        == [2, 2]
    )
    mixture = Space(dict.fromkeys("abc", (0, 1)), mixture=list("abc"))
    runs = optimal_design(mixture, "linear", 4, n_center=1, random_state=0).runs
    assert_allclose(runs[runs.max(axis=1) < 1], 1 / 3, atol=0.02)


def test_without_replicates_it_is_the_best_subset():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)), columns=["a", "b"])
    F = np.column_stack([np.ones(12), table])
    best = max(
        combinations(range(12), 7), key=lambda at: np.linalg.det(F[list(at)].T @ F[list(at)])
    )
    assert sorted(
        optimal_design(table, "linear", 7, replicates=False, random_state=0).runs.index
    ) == list(best)


@pytest.mark.parametrize("options", [{}, {"blocks": 2}, {"n_check": 2}, {"criterion": "I"}])
@pytest.mark.parametrize(
    "model",
    ["linear", ParametricModel(lambda t, k: np.exp(-k * t), {"k": stats.lognorm(0.3)}, 0.1)],
)
def test_each_row_is_used_once_and_equal_rows_each_once(model, options):
    table = pd.DataFrame({"t": [0, 0, 0.5, 1, 1.5, 2, 3, 4, 5, 5.0]})
    runs = optimal_design(
        table, model, 7, existing=table[-1:], replicates=False, random_state=0, **options
    ).runs
    assert runs.index.is_unique
    assert (runs["t"] == 5).sum() <= 1


def test_replicates_that_cannot_be_avoided_are_refused():
    with pytest.raises(ValueError, match="only 3 candidates"):
        optimal_design({"a": [1, 2, 3]}, "linear", 4, replicates=False)
    with pytest.raises(ValueError, match="table of candidates"):
        optimal_design(cube(2), "linear", 4, replicates=False)
