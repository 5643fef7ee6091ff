"""Expected hypervolume improvement, against moocore's volumes of sampled results."""

import moocore
import numpy as np
import pytest
from numpy.testing import assert_allclose

from skactive.inputs.objective import Goal
from skactive.strategies.pareto import Boxes, partition


def front_of(size, width, seed=0):
    points = np.abs(np.random.default_rng(seed).normal(size=(size, width)))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def sampled_gain(front, reference, merits):
    volume = moocore.Hypervolume(ref=reference, maximise=True)
    return np.mean([volume(np.vstack([front, merit])) for merit in merits]) - volume(front)


@pytest.mark.parametrize("width", [2, 3, 4])
@pytest.mark.parametrize("decimals", [1, 9])
def test_boxes_fill_exactly_what_the_front_leaves(width, decimals):
    front, reference = front_of(15, width).round(decimals), np.full(width, -0.1)
    lower, upper = partition(front, reference, np.full(width, 2.0))
    left = 2.1**width - moocore.hypervolume(front, ref=reference, maximise=True)
    assert np.prod(upper - lower, axis=1).sum() == pytest.approx(left)


@pytest.mark.parametrize("mean", [[0.6, -0.6, 0.3], [0.2, -0.9, 1.2], [0.9, -0.1, -0.4]])
def test_gain_with_both_directions_and_a_target_is_that_of_samples(mean):
    goals = [Goal(1), Goal(-1), Goal(target=0.4)]
    front, reference = front_of(8, 3) - [0, 0, 1], np.array([-0.1, -0.1, -1.1])
    boxes = Boxes(front, reference, np.array([50, 50, 0.0]), goals, [lambda y: y] * 3)
    draws = np.random.default_rng(1).normal(mean, 0.3, (20_000, 3))
    merits = np.column_stack([goal.merit(y) for goal, y in zip(goals, draws.T, strict=True)])
    gain = boxes.expected_gain([(np.array([m]), np.array([0.3]), 1.0) for m in mean])
    assert_allclose(gain, sampled_gain(front, reference, merits), rtol=0.04)


def test_volumes_are_in_the_units_of_the_results_under_a_warp():
    front, reference = 1 + 20 * front_of(25, 2), np.ones(2)
    boxes = Boxes(front, reference, np.full(2, 22.0), [Goal(1)] * 2, [np.log] * 2)
    draws = np.exp(np.random.default_rng(1).normal([2.9, 2.2], 0.2, (20_000, 2)))
    gain = boxes.expected_gain([(np.array([m]), np.array([0.2]), 1.0) for m in (2.9, 2.2)])
    assert_allclose(gain, sampled_gain(front, reference, draws.clip(max=22)), rtol=0.06)


def test_scalarised_gains_rank_rows_much_as_volumes_do():
    front, reference, rows = front_of(60, 6), np.zeros(6), front_of(40, 6, seed=1)
    rows *= np.linspace(0.6, 1.6, 40)[:, None]
    assert partition(front, reference, np.full(6, 9.0)) is None
    boxes = Boxes(front, reference, np.full(6, 9.0), [Goal(1)] * 6, [lambda y: y] * 6)
    gains = boxes.expected_gain([(column, np.full(40, 0.02), 1.0) for column in rows.T])
    volumes = np.array([sampled_gain(front, reference, [row]) for row in rows])
    assert volumes[gains.argmax()] >= np.sort(volumes)[-3]
