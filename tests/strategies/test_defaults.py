"""The two default strategies against the formulas on the methods page, by brute force."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_classification, make_friedman1
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression

from skactive import ActiveLearner, ErrorCorrection, Request, UncertainCoverage
from skactive.models.beliefs.error_model import ErrorModel
from skactive.models.beliefs.neighbourhood import Neighbourhood


def similarity(forest, hood, left, right):
    """The share of trees with a common leaf, over one plus the scaled squared distance."""
    shared = (forest.apply(left)[:, None] == forest.apply(right)).mean(axis=2)
    offsets = (hood.embed(left)[:, None] - hood.embed(right)) * hood.importance**0.25
    return shared / (1 + (offsets**2).sum(axis=2) / hood.reach)


@pytest.mark.parametrize("seed", range(3))
def test_uncertain_coverage_is_greedy_weighted_facility_location(seed):
    X, y = make_classification(100, 5, flip_y=0.2, random_state=seed)
    learner = ActiveLearner(RandomForestClassifier(20), random_state=seed).fit(X[:20], y[:20])
    forest, belief, pool = learner.estimator_, learner.belief_, X[20:]
    hood = Neighbourhood(belief, pool)
    weight = (1 - np.abs(np.diff(forest.predict_proba(pool)))[:, 0] + 1e-3) ** 2
    k = similarity(forest, hood, pool, pool)
    covered, expected = similarity(forest, hood, pool, X[:20]).max(axis=1), []
    for _ in range(5):
        expected.append(np.argmax(weight * (np.maximum(k - covered, 0) @ weight)))
        covered = np.maximum(covered, k[expected[-1]])
    strategy, request = UncertainCoverage(), Request(5, np.random.default_rng(0))
    batch = strategy.start_batch(belief, pool, strategy.scores(belief, pool, request), request)
    for position in expected:
        assert batch.gains().argmax() == position
        batch.add(position)


@pytest.mark.parametrize("seed", range(3))
def test_error_correction_is_the_expected_fall_in_squared_error(seed):
    X, y = make_friedman1(70, 5, noise=1, random_state=seed)
    learner = ActiveLearner(RandomForestRegressor(20), random_state=seed).fit(X[:20], y[:20])
    belief, pool = learner.belief_, X[20:]
    hood = Neighbourhood(belief, pool)
    (error,) = ErrorModel(hood).errors(pool)
    k = similarity(learner.estimator_, hood, pool, pool)
    w, m = 0.4 * k / (1 + k) * ~np.eye(len(pool), dtype=bool), error.mean
    gain = 2 * (w * (np.outer(m, m) + error.covariance())).sum(axis=1)
    gain -= (w**2).sum(axis=1) * (m**2 + error.variance + error.noise)
    scores = ErrorCorrection().scores(belief, pool, Request(1, np.random.default_rng(0)))
    np.testing.assert_allclose(scores, gain, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("model", [RandomForestClassifier(20), LogisticRegression()])
@pytest.mark.parametrize("batch_size", [1, 10])
def test_a_cluster_that_the_model_is_sure_of_soon_gets_a_label(model, batch_size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 6))
    y = (X[:, 0] + rng.normal(size=2000) > 0) * 1  # a noisy boundary, which is never settled
    X[-300:], y[-300:] = rng.normal([5, 0, 0, 0, 0, 0], 0.5, (300, 6)), 0
    learner = ActiveLearner(model, random_state=0).fit(X, np.where(np.arange(2000) < 20, y, None))
    asked = learner.run(y.take, 10, batch_size, progress=False).history_["position"]
    assert (asked >= 1700).any()


def test_pending_rows_count_as_picks_in_error_correction():
    X, y = make_friedman1(90, 5, noise=1, random_state=0)
    belief = ActiveLearner(RandomForestRegressor(20), random_state=0).fit(X[:20], y[:20]).belief_
    pool, strategy, rng = X[20:], ErrorCorrection(), np.random.default_rng(0)
    stepwise = strategy.start_batch(belief, pool, np.zeros(70), Request(1, rng))
    for position in range(4):
        stepwise.add(position)
    at_once = strategy.start_batch(belief, pool, np.zeros(70), Request(1, rng, pending=pool[:4]))
    np.testing.assert_allclose(at_once.gains(), stepwise.gains(), rtol=1e-3, atol=1e-3)


def test_a_model_that_tells_no_rows_apart_gets_a_batch_that_covers_the_pool():
    X, y = make_blobs(400, centers=8, cluster_std=0.1, center_box=(-50, 50), random_state=0)
    known = np.where(y < 2, y, np.nan)
    known[np.flatnonzero(y < 2)[10:]] = np.nan
    learner = ActiveLearner(HistGradientBoostingClassifier(max_iter=5), random_state=0).fit(
        X, known
    )
    assert sorted(y[learner.query(n=6)]) == [2, 3, 4, 5, 6, 7]
