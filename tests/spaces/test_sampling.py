import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import pdist

from skactive import Integer, Real, Space
from skactive.spaces.sampling import perturb, sample_unit

METHODS = ["random", "sobol", "latin_hypercube"]
SEVEN = list("abcdefg")
UNIT = (0, 1)
# Each space comes with its rule written out independently.
HARD = {
    "ordered": (
        Space(dict.fromkeys(SEVEN, UNIT), [" <= ".join(SEVEN)]),
        lambda r: (np.diff(r[SEVEN]) >= 0).all(axis=1),
    ),
    "strictly ordered integers": (
        Space(dict.fromkeys(SEVEN, range(12)), [" < ".join(SEVEN)]),
        lambda r: (np.diff(r[SEVEN]) > 0).all(axis=1),
    ),
    "ordered log": (
        Space(dict.fromkeys(SEVEN, Real(1e-9, 1, log=True)), [" < ".join(SEVEN)]),
        lambda r: (np.diff(r[SEVEN]) > 0).all(axis=1),
    ),
    "bounded mixture": (
        Space({"a": (0.1, 0.3), "b": (0, 0.01), "c": (0.5, 0.9), "s": ["x", "y"]}, mixture="abc"),
        lambda r: abs(r.a + r.b + r.c - 1) < 1e-12,
    ),
    "stepped mixture": (
        Space(dict.fromkeys("abcd", Real(0, 1, step=0.05)), ["a >= 2 * b"], mixture="abcd"),
        lambda r: (abs(r.a + r.b + r.c + r.d - 1) < 1e-12) & (r.a >= 2 * r.b - 1e-12),
    ),
    "integer equation": (
        Space(dict.fromkeys("abc", range(200)), ["7 * a + 11 * b + 13 * c == 1000"]),
        lambda r: 7 * r.a + 11 * r.b + 13 * r.c == 1000,
    ),
    "mixed equation": (
        Space({"n": Integer(1, 99, log=True), "v": [1, 2, 7], "x": (0, 9)}, ["n + v + x = 20.5"]),
        lambda r: abs(r.n + r.v + r.x - 20.5) < 1e-9,
    ),
    "thin slab": (
        Space(dict.fromkeys("abc", UNIT), ["0.9999 <= a + b + c <= 1"]),
        lambda r: (r.a + r.b + r.c).between(0.9999, 1),
    ),
    "equality in disguise": (
        Space(dict.fromkeys("abc", UNIT), ["a + b <= 1", "a + b >= 1"]),
        lambda r: abs(r.a + r.b - 1) < 1e-9,
    ),
    "far scales": (
        Space({"a": (0, 1e-9), "b": (0, 1e9)}, ["1e9 * a + b / 1e9 == 1"]),
        lambda r: abs(1e9 * r.a + r.b / 1e9 - 1) < 1e-9,
    ),
    "small disc": (
        Space({"a": UNIT, "b": UNIT}, feasible=lambda r: np.hypot(r.a - 0.3, r.b - 0.6) < 0.01),
        lambda r: np.hypot(r.a - 0.3, r.b - 0.6) < 0.01,
    ),
}


@pytest.mark.parametrize("method", ["random", "sobol"])
@pytest.mark.parametrize("name", HARD)
def test_samples_and_neighbours_are_feasible_and_distinct(name, method):
    space, rule = HARD[name]
    runs = space.sample(20, method, random_state=0)
    assert rule(runs).all()
    assert len(runs.drop_duplicates()) == 20
    unit = space.encode(runs)
    assert space.is_feasible(unit).all()
    rng = np.random.default_rng(0)
    moved = perturb(space, perturb(space, unit, rng), rng, scale=0.01)
    assert rule(space.decode(moved)).all()
    assert (moved != unit).any()


def test_ordered_factors_are_order_statistics():
    runs = HARD["ordered"][0].sample(1000, random_state=0)
    for rank, name in enumerate(SEVEN, start=1):
        assert stats.kstest(runs[name], stats.beta(rank, 8 - rank).cdf).statistic < 0.07


def test_a_mixture_is_uniform_on_its_simplex():
    runs = Space(dict.fromkeys("abcde", UNIT), mixture="abcde").sample(1000, random_state=0)
    for name in runs:
        assert stats.kstest(runs[name], stats.beta(1, 4).cdf).statistic < 0.07


def test_an_integer_equation_is_covered_evenly():
    space = Space(dict.fromkeys("abc", range(5)), ["a + b + c == 4"])
    counts = space.decode(sample_unit(space, 1500, random_state=0)).value_counts()
    assert len(counts) == 15
    assert stats.chisquare(counts).pvalue > 0.001


def test_latin_hypercube_fills_every_stratum():
    space = Space({"x": (0, 12), "rate": Real(1, 1e12, log=True), "n": range(4), "s": list("abc")})
    runs = space.sample(12, "latin_hypercube", random_state=0)
    assert_array_equal(np.sort(runs["x"] // 1), range(12))
    assert_array_equal(np.sort(np.log10(runs["rate"]) // 1), range(12))
    assert set(runs["n"].value_counts()) == {3}
    assert set(runs["s"].value_counts()) == {4}


def test_space_filling_beats_random_in_a_mixture():
    space = Space(dict.fromkeys("abc", UNIT), mixture="abc")
    closest = {
        method: np.mean([pdist(sample_unit(space, 12, method, seed)).min() for seed in range(3)])
        for method in ("random", "sobol")
    }
    assert closest["sobol"] > 1.5 * closest["random"]


def test_no_repeat_until_the_space_is_used_up():
    space = Space({"n": range(3), "s": ["a", "b"]})
    assert len(space.sample(6, random_state=0).drop_duplicates()) == 6
    assert set(space.sample(12, random_state=0).value_counts()) == {2}


@pytest.mark.parametrize(
    "space",
    [
        Space({"a": UNIT, "b": UNIT}, ["a + b >= 3"]),
        Space({"a": UNIT, "b": UNIT}, ["a < b", "b < a"]),
        Space({"a": (0.6, 1), "b": (0.6, 1)}, mixture="ab"),
        Space({"a": range(9), "b": range(9)}, ["2 * a + 4 * b == 7"]),
        Space({"a": UNIT}, feasible=lambda runs: runs["a"] > 1),
    ],
)
def test_nothing_feasible(space):
    with pytest.raises(ValueError, match="No run is feasible"):
        space.sample(1)


def test_a_feasibility_function_must_answer_for_each_row():
    with pytest.raises(ValueError, match="one boolean per row"):
        Space({"a": UNIT}, feasible=lambda runs: True).sample(1)


@pytest.mark.parametrize("method", METHODS)
def test_seeds_reproduce_and_units_do_not_matter(method):
    plain = Space(dict.fromkeys("abc", UNIT), ["a + b <= 1"]).sample(9, method, random_state=1)
    scaled = Space({"a": (0, 1e-9), "b": (0, 1e9), "c": UNIT}, ["1e9 * a + b / 1e9 <= 1"])
    runs = scaled.sample(9, method, random_state=1)
    pd.testing.assert_frame_equal(runs, scaled.sample(9, method, random_state=1))
    assert_allclose(runs / [1e-9, 1e9, 1], plain)


@given(st.lists(st.integers(-5, 5), min_size=4, max_size=4).filter(any), st.booleans(), st.data())
def test_any_rule_through_a_known_run_can_be_sampled(weights, equal, data):
    space = {"a": range(8), "b": Real(0, 2, step=0.25), "c": [1, 2, 9], "d": Real(1, 9, log=True)}
    known = Space(space).sample(1, random_state=data.draw(st.integers(0, 99))).to_numpy()[0]
    total = float(known @ weights)
    rule = " + ".join(f"{weight} * {name}" for weight, name in zip(weights, space, strict=True))
    runs = Space(space, [f"{rule} {'==' if equal else '<='} {total!r}"]).sample(5, random_state=0)
    excess = runs.to_numpy() @ weights - total
    assert ((abs(excess) if equal else excess) < 1e-8).all()
    assert runs["c"].isin([1, 2, 9]).all()
    assert (runs["b"] % 0.25 == 0).all()
