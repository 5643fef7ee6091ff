import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import BayesianLinearModel, expected_information_gain

STRAIGHT_LINES = [
    ([0, 0, 0, 0], 1.417, [0.243, 1.0]),
    ([-1, -1 / 3, 1 / 3, 1], 2.562, [0.243, 0.318]),
    ([-1, -1, 1, 1], 2.833, [0.243, 0.243]),
]


@parametrize_with_checks([BayesianLinearModel()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("x", "nats", "spreads"), STRAIGHT_LINES)
def test_straight_line(x, nats, spreads):
    X, line = np.column_stack([np.ones(4), x]), BayesianLinearModel(np.eye(2), noise=0.5)
    gain = expected_information_gain(line, X, joint=True)
    assert (gain.value, gain.stderr) == (pytest.approx(nats, abs=5e-4), 0)
    assert_allclose(line.fit(X, np.zeros(4)).summary()["std"], spreads, atol=5e-4)


def test_posterior_and_evidence_match_the_textbook():
    rng = np.random.default_rng(0)
    X, y, root = rng.normal(size=(7, 3)), rng.normal(size=7), rng.normal(size=(3, 3))
    prior, centre = root @ root.T, np.array([1.0, -2.0, 0.5])
    model = BayesianLinearModel(prior, 0.3, centre).fit(X[:2], y[:2]).partial_fit(X[2:], y[2:])
    covariance = np.linalg.inv(np.linalg.inv(prior) + X.T @ X / 0.09)
    assert_allclose(model.covariance_, covariance)
    assert_allclose(model.coef_, covariance @ (np.linalg.solve(prior, centre) + X.T @ y / 0.09))
    marginal = stats.multivariate_normal(X @ centre, X @ prior @ X.T + 0.09 * np.eye(7))
    assert model.log_evidence_ == pytest.approx(marginal.logpdf(y))
    assert_allclose(model.predict(X, return_std=True)[1] ** 2, np.diag(X @ covariance @ X.T))
    assert_allclose(model.posterior_.std(), np.sqrt(np.diag(covariance)), rtol=0.05)


def test_units_do_not_matter():
    X, y = np.array([[1.0, 0.2], [1.0, 0.7], [1.0, -0.4]]), np.array([0.3, 1.1, -0.2])
    plain = BayesianLinearModel(1.0, 0.1).fit(X, y)
    scaled = BayesianLinearModel([1e-6, 1e-42], 1e-13).fit(X * [1e-9, 1e9], y * 1e-12)
    assert_allclose(scaled.coef_ * [1e3, 1e21], plain.coef_)


def test_unfitted_model_answers_from_the_prior_and_stays_unfitted():
    model = BayesianLinearModel([4.0, 9.0], prior_mean=[1.0, 2.0])
    mean, std = model.predict([[1.0, 1.0]], return_std=True)
    assert_allclose([mean[0], std[0]], [3.0, np.sqrt(13)])
    assert not [name for name in vars(model) if name.endswith("_")]


def test_columns_are_matched_by_name():
    X = pd.DataFrame({"a": [1.0, 2.0, 3.0], "b": [0.0, 1.0, 0.0]})
    model = pickle.loads(pickle.dumps(BayesianLinearModel().fit(X, [1.0, 2.0, 3.0])))
    assert_allclose(model.predict(X[["b", "a"]].assign(note="x")), model.predict(X))
    assert_allclose(model.simulate(X, {"b": 10.0, "a": 1.0}, noise=False), [1, 12, 3])


def test_grid_search_prefers_a_prior_that_covers_the_truth():
    X = np.random.default_rng(0).normal(size=(30, 2))
    search = GridSearchCV(BayesianLinearModel(), {"prior_cov": [1e-4, 100.0]}).fit(X, X @ [5, -3])
    assert search.best_params_ == {"prior_cov": 100.0}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prior_cov": np.eye(3)}, "suit 2 columns"),
        ({"prior_cov": [[1, 2], [2, 1]]}, "positive semi-definite"),
        ({"prior_cov": -1.0}, "at least zero"),
        ({"noise": 0}, "positive standard deviation"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        BayesianLinearModel(**settings).fit(np.eye(2), [1.0, 2.0])
