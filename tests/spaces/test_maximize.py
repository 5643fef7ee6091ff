import numpy as np
import pytest

from skactive import Integer, Space
from skactive.spaces.maximize import maximize


def best(score, space, **options):
    return maximize(score, space, np.random.default_rng(0), **options)[0]


def bowl(centre):
    return lambda unit: -100 * ((unit - centre) ** 2).sum(axis=1)


def test_climbs_a_tilted_bowl_in_twenty_dimensions():
    rng = np.random.default_rng(0)
    centre, tilt = rng.uniform(0.1, 0.9, 20), np.eye(20) + 0.08 * rng.standard_normal((20, 20))
    space = Space({f"x{j}": (0, 1) for j in range(20)})
    found = best(lambda unit: -100 * (((unit - centre) @ tilt) ** 2).sum(axis=1), space)
    np.testing.assert_allclose(found, centre, atol=0.01)


def test_searches_twenty_factors_of_ten_levels_without_listing_them():
    values = np.random.default_rng(0).random((20, 10))
    space = Space({f"x{j}": list("abcdefghij") for j in range(20)})
    found = best(lambda unit: values[np.arange(20), unit.astype(int)].sum(axis=1), space)
    np.testing.assert_array_equal(found, values.argmax(axis=1))


def test_an_integer_is_searched_not_rounded():
    # Between the levels the score peaks at 0.5; on them, at the far end.
    space = Space({"k": range(6), "x": (0, 1)})
    found = best(lambda u: u[:, 0] + 9 * np.sinc(5 * u[:, 0] - 2.5) ** 50 - u[:, 1] ** 2, space)
    np.testing.assert_allclose(found, [1, 0], atol=0.05)


def test_finds_one_of_a_million_levels():
    space = Space({"k": Integer(0, 10**6)})
    found = best(lambda unit: -np.abs(unit[:, 0] - 0.123456), space)
    assert abs(space.from_unit(found[None])[0, 0] - 123456) < 200


@pytest.mark.parametrize(
    ("rules", "answer"),
    [
        ({"constraints": ["a + b <= 1"]}, [0.55, 0.45, 0.2]),
        ({"mixture": ["a", "b", "c"]}, [0.55, 0.45, 0.0]),
        ({"feasible": lambda runs: runs["a"] ** 2 + runs["b"] ** 2 <= 0.25}, [0.374, 0.332, 0.2]),
    ],
)
def test_reaches_the_edge_of_a_constraint_and_never_crosses_it(rules, answer):
    space = Space(dict.fromkeys("abc", (0, 1)), **rules)
    ranked = maximize(bowl([0.9, 0.8, 0.2]), space, np.random.default_rng(0))
    assert space.is_feasible(ranked).all()
    np.testing.assert_allclose(ranked[0], answer, atol=0.03)


def test_a_needle_is_found_beside_a_hint():
    space = Space({f"x{j}": (0, 1) for j in range(6)})

    def needle(unit):
        return np.maximum(bowl(0.31)(unit), -0.2)

    np.testing.assert_allclose(best(needle, space, around=np.full((1, 6), 0.3)), 0.31, atol=1e-3)


def test_a_stepped_score_is_climbed_without_slopes():
    space = Space({f"x{j}": (0, 1) for j in range(4)})
    found = best(lambda unit: np.ceil(10 * bowl(0.7)(unit)), space, smooth=False)
    np.testing.assert_allclose(found, 0.7, atol=0.04)
