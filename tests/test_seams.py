"""The two seams: any strategy works everywhere, and any fast path equals plain refitting."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.pipeline import make_pipeline as with_sampler
from imblearn.under_sampling import NearMiss
from scipy.special import entr
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

import skactive as sk
from tests.estimators import logistic

seeds = st.integers(0, 2**16)


class NearLevel(sk.ScoreStrategy):
    """Written outside the package: prefer rows whose prediction is closest to a level."""

    tasks = ("regression",)

    def __init__(self, level=0.0):
        self.level = level

    def utility(self, belief, candidates):
        return -np.abs(belief.mean(candidates) - self.level)


class Greedy(sk.Strategy):
    """Written outside the package: an optimiser that says what it needs by its traits alone."""

    tasks = ("regression",)
    needs_direction = needs_posterior_only = pointwise = True

    def scores(self, belief, candidates, request):
        return request.objective.signed(belief.mean(candidates))


@settings(max_examples=8)
@given(
    seeds,
    st.sampled_from([Ridge(), sk.GaussianProcess(), KNeighborsRegressor(3, weights="distance")]),
)
def test_an_outside_strategy_works_in_the_learner_the_designer_and_the_stream(seed, model):
    rng, space = np.random.default_rng(seed), sk.Space({"a": (0, 1), "b": (0, 1)})
    runs, pool = space.sample(12, random_state=rng), space.sample(50, random_state=rng)
    y = runs["a"] + 2 * runs["b"]
    strategy = NearLevel(float(rng.uniform(*y.quantile([0.3, 0.7]))))
    learner = sk.ActiveLearner(model, strategy, random_state=0).fit(runs, y)
    designer = sk.BayesianDesigner(
        model, goal="explore", space=space, strategy=strategy, random_state=0
    )
    for chooser in learner, designer.fit(runs, y):
        expected = -np.abs(chooser.predict(pool) - strategy.level)
        np.testing.assert_allclose(chooser.utility(pool), expected, atol=1e-9)
        picks = chooser.query(pool, n=4, pending=[0])
        assert len({0, *picks}) == 5
        assert chooser.query(pool)[0] == expected.argmax()
    assert designer.predict(designer.suggest())[0] == pytest.approx(strategy.level, abs=0.02)
    threshold = np.median(scores := learner.utility(pool))
    np.testing.assert_array_equal(
        sk.StreamSampler(learner, threshold=threshold).decide(pool), scores >= threshold
    )


@settings(max_examples=6)
@given(seeds, st.sampled_from(["maximize", "minimize"]))
def test_an_outside_optimiser_gets_the_objective_and_the_past(seed, goal):
    space, sign = sk.Space({"x": (0, 10)}), 1 if goal == "maximize" else -1
    runs = space.sample(12, "sobol", random_state=seed)
    y = -sign * (runs["x"] - 7) ** 2
    designer = sk.BayesianDesigner(goal=goal, space=space, strategy=Greedy(), random_state=0)
    assert designer.fit(runs, y).suggest()["x"][0] == pytest.approx(7, abs=0.2)
    past = sk.MetaWarmStart(goal == "maximize", random_state=0).fit(runs, y)
    assert clone(designer).set_params(meta_model=past).suggest()["x"][0] == pytest.approx(
        7, abs=0.5
    )
    with pytest.raises(ValueError, match="seeks an optimum"):
        sk.ActiveLearner(Ridge(), Greedy()).fit(runs, y)


def drawn(**options):
    """Each setting is left at its default or drawn."""
    return st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in options.items()})


def problem(seed, n_classes=2):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(52, 3)) * [1, 3, 0.3] + [0, 2, 0]
    y = np.arange(40) % n_classes * (np.arange(40) < 34)
    X[:40, 0] += y
    return X[:40], y, rng.uniform(0.2, 3, 40), X[40:]


def error_reduction_by_refits(model, X, y, params, rows):
    now, scores = clone(model).fit(X, y, **params).predict_proba(rows), []
    more = {name: np.append(weight, 1) for name, weight in params.items()}
    for i, chances in enumerate(now):
        fits = (
            clone(model).fit(np.vstack([X, rows[i]]), np.append(y, c), **more)
            for c in range(len(chances))
        )
        after = chances @ [entr(fit.predict_proba(rows)).sum(axis=1) for fit in fits]
        scores.append(entr(now).sum(axis=1).mean() - np.delete(after, i).mean())
    return np.array(scores)


def check_lookahead(model, X, y, params, rows):
    learner = sk.ActiveLearner(model, sk.ExpectedErrorReduction("log"), random_state=0)
    expected = error_reduction_by_refits(learner.fit(X, y, **params).estimator_, X, y, params, rows)
    np.testing.assert_allclose(learner.utility(rows), expected, atol=0.01 * np.abs(expected).max())
    return learner.belief_.lookahead_size > 30


@settings(max_examples=40)
@given(
    seeds,
    st.sampled_from([0.01, 1.0, 30.0]),
    drawn(
        fit_intercept=[False],
        solver=["newton-cg", "newton-cholesky", "liblinear"],
        warm_start=[True],
    ),
    st.sampled_from([{}, {}, {}, {"class_weight": "balanced"}, {"intercept_scaling": 0.1}]),
    st.booleans(),
    st.sampled_from([2, 3]),
)
def test_logistic_lookahead_equals_refitting(seed, alpha, options, other, is_weighted, n_classes):
    X, y, weight, rows = problem(seed, 2 if options.get("solver") == "liblinear" else n_classes)
    model = logistic(alpha, tol=1e-8, max_iter=2000, **options, **other)
    is_fast = check_lookahead(model, X, y, {"sample_weight": weight} if is_weighted else {}, rows)
    assert is_fast == (not other)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), logistic(30.0)),
        make_pipeline(FunctionTransformer(np.round), TargetEncoder(), LogisticRegression()),
        make_pipeline(SelectKBest(k=1), LogisticRegression()),
        with_sampler(NearMiss(), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"fit_intercept": [True, False]}, cv=2),
        logistic(1.0, l1_ratio=1, solver="liblinear"),
        LogisticRegression(tol=0.1),
        GaussianProcessClassifier(optimizer=None),
    ],
)
def test_any_other_fit_is_refitted_whole(model):
    X, y, _, rows = problem(0)
    assert not check_lookahead(model, X, y, {}, rows[:6])


@given(
    seeds,
    st.sampled_from([Ridge, LinearRegression]),
    drawn(alpha=[0.01, 30.0], fit_intercept=[False], positive=[True], solver=["svd", "cholesky"]),
    st.booleans(),
)
def test_the_closed_form_of_a_linear_model_equals_refitting(seed, kind, options, is_weighted):
    X, _, weight, rows = problem(seed)
    y = X @ [1, -1, 2] + np.random.default_rng(seed).normal(size=40)
    options = {k: v for k, v in options.items() if k in kind().get_params()}
    model = kind(**options | ({"solver": "auto"} if {"positive", "solver"} <= set(options) else {}))
    weight = weight if is_weighted else np.ones(40)
    learner = sk.ActiveLearner(model, "expected_error_reduction", random_state=0)
    learner.fit(X, y, sample_weight=weight)
    assert learner.belief_.is_gaussian == ("positive" not in options)
    posterior, expected = learner.belief_.posterior(rows), []
    for row, mean, spread in zip(
        rows, posterior.mean, np.sqrt(posterior.variance + posterior.noise), strict=True
    ):
        low, high = (
            clone(model)
            .fit(np.vstack([X, row]), np.append(y, mean + step), np.append(weight, 1))
            .predict(rows)
            for step in (-spread, spread)
        )
        expected.append(np.mean(((high - low) / 2) ** 2))
    np.testing.assert_allclose(learner.utility(rows), expected, rtol=1e-3)


@given(
    seeds,
    drawn(alpha=[0.3], normalize_y=[True], kernel=[3 * RBF(2.0), RBF(1.0) + WhiteKernel(0.2)]),
)
def test_a_processs_posterior_equals_its_own_predictions_for_each_output(seed, options):
    X, _, _, rows = problem(seed)
    y = np.column_stack([np.sin(X[:, 0]), 500 + 100 * X[:, 1]])
    model = GaussianProcessRegressor(optimizer=None, **{"alpha": 1e-4} | options)
    learner = sk.ActiveLearner(model).fit(X, y)
    mean, covariance = learner.estimator_.predict(rows, return_cov=True)
    for output, posterior in enumerate(learner.belief_.posteriors(rows)):
        white = posterior.noise * (
            1 - model.alpha / (model.alpha + 0.2 * ("White" in str(model.kernel)))
        )
        np.testing.assert_allclose(posterior.mean, mean[:, output], rtol=1e-6, atol=1e-6)
        np.testing.assert_allclose(
            posterior.covariance() + white * np.eye(12), covariance[..., output], atol=1e-6
        )


def test_each_output_has_a_posterior_of_its_own():
    X, _, _, rows = problem(0)
    y = np.column_stack([X[:, 0] + X[:, 2] ** 2, 1000 * np.sin(X[:, 1])])
    for model in Ridge(), Lasso(), make_pipeline(StandardScaler(), KNeighborsRegressor()):
        learner = sk.ActiveLearner(model, random_state=0)
        for output, posterior in enumerate(learner.fit(X, y).belief_.posteriors(rows)):
            alone = learner.fit(X, y[:, output]).belief_.posterior(rows)
            np.testing.assert_allclose(posterior.covariance(), alone.covariance(), atol=1e-6)
            np.testing.assert_allclose(posterior.noise, alone.noise)
