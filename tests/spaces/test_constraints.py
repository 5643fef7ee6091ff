import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skactive import Real, Space
from skactive.spaces.domain import mixtures
from skactive.spaces.sampling import grid_unit

FACTORS = {"a": (0, 1), "e": (0, 1), "flow (mL/min)": (0, 5), "solvent": ["THF", "DMF"]}


@pytest.mark.parametrize(
    ("text", "rows", "bounds"),
    [
        ("a + 2*e <= 1", [[1, 2, 0, 0]], [1]),
        ("1e-3 * a >= (e - 4) / 2", [[-1e-3, 0.5, 0, 0]], [2]),
        ("-a ≤ flow (mL/min) <= 3", [[-1, 0, -1, 0], [0, 0, 1, 0]], [0, 3]),
        ("`flow (mL/min)` * 2 <= a + a", [[-2, 0, 2, 0]], [0]),
    ],
)
def test_parsing(text, rows, bounds):
    linear = Space(FACTORS, [text]).linear
    assert_allclose(linear.A_ub, rows)
    assert_allclose(linear.b_ub, bounds)


def test_equalities_and_mixtures_agree():
    for space in (Space(FACTORS, "a = 1 - e"), Space(FACTORS, mixture=["a", "e"])):
        assert_array_equal(space.linear.A_eq, [[1, 1, 0, 0]])
        assert_array_equal(space.linear.b_eq, [1])
        assert_array_equal(mixtures(space), [[0, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a * e <= 1", "must be linear"),
        ("a / 0 <= 1", "must be linear"),
        ("a + ee <= 1", "'ee' is not a factor"),
        ("a + e", "must compare"),
        ("a != e", "must compare"),
        ("a <= ", "write it like"),
        ("1 <= 2", "no factor"),
        ("solvent <= 1", "'solvent' is categorical"),
    ],
)
def test_unusable_constraints(text, message):
    with pytest.raises(ValueError, match=message):
        Space(FACTORS, [text])


def test_constraints_are_never_run(tmp_path):
    with pytest.raises(ValueError, match="must be linear"):
        Space(FACTORS, [f"open({str(tmp_path / 'made')!r}, 'w') <= 1"])
    assert not list(tmp_path.iterdir())


def test_interval_by_hand():
    linear = Space({"a": (0, 1), "b": (0, 1)}, ["a + b <= 1"]).linear
    runs = np.array([[0.2, 0.3], [0.5, 0.5]])
    assert_allclose(linear.interval(runs, np.array([1.0, 0])), [[-0.2, -0.5], [0.5, 0]], atol=1e-12)
    assert_allclose(linear.interval(runs[1], np.array([2.0, -2])), [-0.25, 0.25])


def test_grid_equals_brute_force():
    space = Space(
        {"a": range(6), "s": ["x", "y"], "b": [1, 2, 5], "c": range(-3, 4)},
        ["a < b + c", "a - c <= 2"],
        feasible=lambda runs: (runs["s"] == "x") | (runs["a"] > 2),
    )
    expected = [
        (a, s, b, c)
        for a, s, b, c in itertools.product(range(6), "xy", [1, 2, 5], range(-3, 4))
        if a < b + c and a - c <= 2 and (s == "x" or a > 2)
    ]
    assert list(space.grid().itertuples(index=False, name=None)) == expected


def test_a_stepped_mixture_is_listed_although_its_box_is_large():
    space = Space(dict.fromkeys("abcdefg", Real(0, 1, step=0.1)), mixture="abcdefg")
    assert space.size == 11**7
    assert len(space.grid()) == 8008  # 16 choose 6


def test_large_spaces_are_never_listed():
    space = Space({f"x{j}": range(10) for j in range(20)})
    assert space.size == 10**20
    assert (
        grid_unit(
            space,
        )
        is None
    )
    with pytest.raises(ValueError, match="too many to list"):
        space.grid()
    with pytest.raises(ValueError, match="'a' is continuous"):
        Space(FACTORS).grid()
