from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from skactive import GaussianProcess, MetaWarmStart, Real, Space
from skactive.design.warm.blend import mix
from skactive.design.warm.past import recall
from skactive.design.warm.process import WarmProcess, _match
from skactive.meta.overlap import Overlap
from skactive.models.gp.warping import ScaledResults
from skactive.models.posterior import Posterior

LINE = Space({"x": (0, 1)})
GRID = np.linspace(0, 1, 41)[:, None]


def test_tasks_fill_each_others_gaps():
    """Each task saw one half of a wave that they share, so neither could predict the other half."""
    x = np.r_[np.linspace(0, 0.6, 15), np.linspace(0.4, 1, 15)]
    meta = MetaWarmStart().fit(pd.DataFrame({"x": x}), np.sin(19 * x), np.repeat([0, 1], 15))
    _, responses = recall(meta, None, LINE, None).at(GRID)
    for response in responses.T:
        assert np.corrcoef(response, np.sin(19 * GRID[:, 0]))[0, 1] > 0.95


def test_the_unknown_scale_is_integrated_out():
    rng = np.random.default_rng(0)
    root, z, mean = rng.normal(size=(8, 8)), rng.normal(size=8), rng.normal(size=8)
    covariance = root @ root.T + np.eye(8)
    means = np.column_stack([mean, -mean, 2 * z])

    def density(log_u, prior_mean):
        u = np.exp(log_u)
        return (
            stats.multivariate_normal(prior_mean, covariance).pdf(u * z) * u**8 / np.exp(u * u / 2)
        )

    exact = np.log([integrate.quad(partial(density, prior_mean=m), -4, 3)[0] for m in means.T])
    fits, _ = _match(np.linalg.inv(np.linalg.cholesky(covariance)), means, z)
    assert_allclose(fits - fits[0], exact - exact[0], atol=0.02)


@pytest.fixture(scope="module")
def waves():
    x = np.tile(GRID[::2, 0], 4)
    tasks = np.repeat(range(4), 21)
    meta = MetaWarmStart().fit(pd.DataFrame({"x": x}), np.sin(9 * x + tasks / 2), tasks)
    return recall(meta, None, LINE, None)


def test_the_posterior_follows_its_results_and_finds_their_task(waves):
    unit = GRID[::6]
    scaled = ScaledResults(unit, 5 + 3 * np.sin(9 * unit[:, 0] + 1.5), None, robust=True)
    process = WarmProcess.fit(waves, unit, scaled, None, True)
    posterior = process.posterior(GRID)
    assert process.weights.argmax() == 3
    assert_allclose(
        process.warp.inverse(posterior.mean)[0], 5 + 3 * np.sin(9 * GRID[:, 0] + 1.5), atol=0.2
    )
    assert_allclose(posterior.covariance().diagonal(), posterior.variance, atol=1e-9)
    assert np.linalg.eigvalsh(posterior.covariance()).min() > -1e-9


def test_mixing_matches_the_moments_of_a_mixture(waves):
    first = GaussianProcess(space=LINE).fit(GRID[::9], GRID[::9, 0] ** 3).posterior(GRID)
    loadings = np.random.default_rng(0).normal(size=(41, 3))
    second = Posterior(GRID[:, 0], (loadings**2).sum(axis=1), 0.1, loadings=loadings)
    mixed, gap = mix(first, second, 0.25), first.mean - second.mean
    expected = 0.75 * first.covariance() + 0.25 * second.covariance()
    expected += 0.75 * 0.25 * np.outer(gap, gap)
    assert_allclose(mixed.mean, 0.75 * first.mean + 0.25 * second.mean)
    assert_allclose(mixed.covariance(), expected, atol=1e-12)
    assert_allclose(mixed.variance, expected.diagonal(), atol=1e-12)


def test_todays_runs_and_equal_past_runs_meet_in_the_box():
    space = Space({"t": (2, 3), "rate": Real(1, 10, log=True), "fixed": [5], "s": ["z", "b"]})
    today = space.sample(4, random_state=0)
    others = pd.DataFrame({"t": [0, 9], "rate": [0.1, 1e3], "fixed": [1, 2], "s": ["a", None]})
    overlap = Overlap(pd.concat([today, others]), space)
    assert_allclose(overlap.to_box(space.encode(today)), overlap.unit[:4])
    assert_allclose(overlap.unit[4:, :2], [[0, 0], [1, 1]])
