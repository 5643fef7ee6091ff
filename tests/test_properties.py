"""Properties that hold across the estimators."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

import skactive as sk

few = settings(max_examples=4)
seeds = st.integers(0, 2**16)
LEARNERS = [
    *((LogisticRegression(), name) for name in ("auto", "margin", "coreset", "variance_reduction")),
    *((Ridge(), name) for name in ("auto", "max_std", "lcmd", "expected_model_change")),
]


def labelled_pool(model, rng):
    X = rng.normal(size=(120, 3))
    y = X[:, 0] + X[:, 1] ** 2 + rng.normal(size=120) / 4
    if isinstance(model, LogisticRegression):
        y = y > np.median(y[:20])
    return X, np.where(np.arange(120) < 20, y, np.nan)


def batch(model, strategy, X, y):
    learner = sk.ActiveLearner(sk.make_pipeline(StandardScaler(), model), strategy, random_state=0)
    return learner.fit(X, y).query(n=4)


@pytest.mark.parametrize(("model", "strategy"), LEARNERS, ids=str)
@few
@given(seed=seeds)
def test_a_batch_of_labels_ignores_units(model, strategy, seed):
    X, y = labelled_pool(model, np.random.default_rng(seed))
    other_y = 1e-6 * y + 1e-5 if isinstance(model, Ridge) else y
    rescaled = batch(model, strategy, X * [1e-6, 1, 1e6] + [0, 50, 0], other_y)
    np.testing.assert_array_equal(rescaled, batch(model, strategy, X, y))


@pytest.mark.parametrize(("model", "strategy"), LEARNERS, ids=str)
@few
@given(seed=seeds)
def test_a_batch_of_labels_ignores_the_order_of_the_pool(model, strategy, seed):
    rng = np.random.default_rng(seed)
    X, y = labelled_pool(model, rng)
    order = np.r_[:20, 20 + rng.permutation(100)]
    shuffled = order[batch(model, strategy, X[order], y[order])]
    np.testing.assert_array_equal(shuffled, batch(model, strategy, X, y))


@pytest.mark.parametrize("goal", ["maximize", "explore"])
@few
@given(seed=seeds)
def test_the_next_experiment_ignores_the_order_of_runs_and_candidates(goal, seed):
    rng = np.random.default_rng(seed)
    space = sk.Space({"a": (0, 1), "b": (0, 9), "c": ["x", "y"]})
    runs, candidates = space.sample(12, random_state=rng), space.sample(60, random_state=rng)
    results = np.sin(4 * runs["a"]) + runs["b"] / 9 + (runs["c"] == "x")
    designer = sk.BayesianDesigner(goal=goal, space=space, random_state=0)
    expected = designer.fit(runs, results).query(candidates)
    past, order = rng.permutation(12), rng.permutation(60)
    chosen = designer.fit(runs.iloc[past], results.iloc[past]).query(candidates.iloc[order])
    np.testing.assert_array_equal(order[chosen], expected)


@few
@given(seed=seeds, unit=st.sampled_from([1e-9, 1e-3, 1e6]))
def test_information_ignores_units(seed, unit):
    def gain(unit):
        prior = {"k": stats.lognorm(0.5, scale=1 / unit)}
        model = sk.ParametricModel(lambda t, k: unit * np.exp(-k * t), prior, noise=0.05 * unit)
        times = pd.DataFrame({"t": unit * np.array([0.3, 1.0, 4.0])})
        return sk.expected_information_gain(model, times, random_state=seed).value

    np.testing.assert_allclose(gain(unit), gain(1.0), atol=1e-4)


@few
@given(seed=seeds)
def test_a_search_repeats_and_leaves_its_inputs_alone(seed):
    X, y = np.random.default_rng(seed).normal(size=(24, 30)), np.arange(24) % 2
    X[0, 5] = np.nan
    X.flags.writeable = y.flags.writeable = False
    functions = ["mean", "variance", "skewness", "kurtosis", "maximum"]
    first, second = (
        sk.FeatureSetSearch(n_iter=6, functions=functions, random_state=seed).fit(X, y)
        for _ in range(2)
    )
    assert first.best_features_ == second.best_features_
    scores = [search.cv_results_["mean_test_score"] for search in (first, second)]
    np.testing.assert_array_equal(*scores)


def test_a_learner_around_a_search_scores_as_the_search_predicts():
    X, y = np.random.default_rng(0).normal(size=(40, 30)), np.arange(40) % 2
    search = sk.FeatureSetSearch(n_iter=3, functions=["mean", "variance"], meta_model=None)
    learner = sk.ActiveLearner(search, "least_confident").fit(X[:20], y[:20])
    np.testing.assert_allclose(learner.utility(X), 1 - learner.predict_proba(X).max(axis=1))
    assert len(set(learner.set_params(strategy="auto").query(X, n=3))) == 3
