import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skactive import Categorical, Discrete, Integer, Real, Space
from skactive.spaces.domain import one_hot, snap, unit_levels


@pytest.mark.parametrize(
    ("given", "factor"),
    [
        ((20, 120), Real(20, 120)),
        (range(1, 9), Integer(1, 8)),
        (range(10, 0, -3), Integer(1, 10, step=3)),
        (range(4, 5), Discrete([4])),
        ([1, -1, 0], Discrete([-1, 0, 1], log=False)),
        (np.array([0.01, 0.1, 1.0]), Discrete([0.01, 0.1, 1.0], log=True)),
        ([1, 50, 100], Discrete([1, 50, 100], log=False)),
        ([True, False], Categorical([True, False])),
        ([3, None], Categorical([3, None])),
        ({"b", "a"}, Categorical(["a", "b"])),
    ],
)
def test_shorthand(given, factor):
    assert Space({"x": given}).factors["x"] == factor


@pytest.mark.parametrize("given", [("THF", "DMF"), (1, 2, 3), (2, 1), (0, np.inf), [], "THF", 5])
def test_unusable_factor_is_named(given):
    with pytest.raises(ValueError, match="Factor 'speed'"):
        Space({"speed": given})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Real(0, 1, log=True), "above zero"),
        (lambda: Real(0, 1, step=0), "step above zero"),
        (lambda: Integer(0, 1.5), "whole numbers"),
        (lambda: Discrete([0, 1], log=True), "above zero"),
        (lambda: Discrete(["a"]), "finite numbers"),
        (lambda: Space({}), "at least one factor"),
    ],
)
def test_bad_definitions(build, message):
    with pytest.raises(ValueError, match=message):
        build()


MIXED = Space(
    {
        "t": (20, 120),
        "rate": Real(1e-4, 1, log=True),
        "n": range(1, 6),
        "dose": Real(0.1, 0.55, step=0.1),
        "solvent": ["THF", "DMF", None],
    }
)


def test_encoding_by_hand():
    run = {"t": 45, "rate": 1e-3, "n": 4, "dose": 0.1, "solvent": "DMF"}
    unit = MIXED.encode(run)
    assert_allclose(unit, [[0.25, 0.25, 0.75, 0, 1]])
    assert_allclose(one_hot(MIXED, unit), [[0.25, 0.25, 0.75, 0, 0, 1, 0]])


def test_decoding_clips_snaps_and_keeps_types():
    runs = MIXED.decode(np.array([[1.5, 1.0, 0.3, 0.45, 2.0], [-1, 0, 9, 1, 0]]))
    assert runs.to_dict("list") == {
        "t": [120, 20],
        "rate": [1, 1e-4],
        "n": [2, 5],
        "dose": [0.3, 0.5],
        "solvent": [None, "THF"],
    }
    assert runs["n"].dtype == np.int64


def test_tables_survive_the_unit_form():
    runs = MIXED.sample(50, random_state=0)
    pd.testing.assert_frame_equal(MIXED.decode(MIXED.encode(runs)), runs)
    assert_allclose(snap(MIXED, MIXED.encode(runs)), MIXED.encode(runs))


def test_levels_are_thinned_without_being_listed():
    space = Space({"n": Integer(0, 10**12), "c": list("abc")})
    assert_allclose(unit_levels(space, 0, limit=5), [0, 0.25, 0.5, 0.75, 1])
    assert_array_equal(unit_levels(space, 1), [0, 1, 2])


def test_equality_pickle_and_repr():
    space = Space({"a": (0, 1), "b": range(3), "c": [0.5, 0.7], "d": ["x"]}, ["a + b <= 2"])
    assert pickle.loads(pickle.dumps(space)) == space
    assert space != Space(space.factors)
    assert repr(space).endswith("'d': Categorical(levels=('x',))}, constraints=('a + b <= 2',))")
