"""A noisy wave on 201 points and a process with a fixed length scale, with known outcomes."""

from functools import cache

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from skactive import BayesianDesigner

GRID = np.linspace(0, 1, 201)[:, None]
TRUTH = np.sin(6 * GRID[:, 0]) + 0.5 * np.sin(17 * GRID[:, 0]) * np.exp(-3 * GRID[:, 0])


def campaign(goal, strategy, length_scale, checkpoints, seed):
    rng = np.random.default_rng(seed)
    model = length_scale and GaussianProcessRegressor(
        RBF(length_scale), alpha=0.05**2, optimizer=None
    )
    designer = BayesianDesigner(model, goal=goal, strategy=strategy, random_state=seed)
    tried, rows, scores = [], rng.choice(len(GRID), 3, replace=False), []
    while True:
        designer.teach(GRID[rows], TRUTH[rows] + 0.05 * rng.standard_normal(len(rows)))
        tried.extend(rows)
        if len(tried) in checkpoints:
            error = np.sqrt(np.mean((designer.predict(GRID) - TRUTH) ** 2))
            scores.append([error, TRUTH[tried].min() - TRUTH.min()])
        if len(tried) == checkpoints[-1]:
            return scores
        rows = designer.query(GRID)


@cache
def medians(goal, strategy, length_scale=0.08, checkpoints=(10, 12, 20)):
    """RMSE and regret by the number of runs, over 20 seeds."""
    scores = [campaign(goal, strategy, length_scale, checkpoints, seed) for seed in range(20)]
    return [dict(zip(checkpoints, column, strict=True)) for column in np.median(scores, axis=0).T]


def test_largest_sd_at_ten_runs_beats_random_at_twenty():
    largest_sd, random = medians("explore", "max_std")[0], medians("explore", "random")[0]
    assert largest_sd[10] < random[20]
    assert largest_sd[10] == pytest.approx(0.078, rel=0.25)
    assert largest_sd[20] == pytest.approx(0.041, rel=0.25)


def test_the_wrong_length_scale_stalls():
    errors = medians("explore", "max_std", 0.3)[0]
    assert errors[20] == pytest.approx(0.105, rel=0.15)
    assert errors[20] > 0.8 * errors[10]


def test_the_default_model_does_not_stall():
    assert medians("explore", "max_std", None, (20,))[0][20] < 0.055


def test_expected_improvement_wins_on_regret_and_loses_on_rmse():
    error, regret = medians("minimize", "expected_improvement", checkpoints=(12,))
    explored_error, explored_regret = medians("explore", "max_std")
    assert regret[12] < explored_regret[12] / 3
    assert error[12] > explored_error[12]
