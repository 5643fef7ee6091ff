"""Is this the user's model? The designer, around wrapped processes and other estimators."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import skactive as sk

SPACE = {"a": (0, 1), "b": (10, 30)}
RUNS = sk.Space({"a": (0.2, 0.7), "b": (12, 25)}).sample(10, random_state=0)
Y = np.exp(3 * RUNS["a"] - ((RUNS["b"] - 20) / 5) ** 2)


class Subclass(sk.GaussianProcess):
    pass


def fitted(estimator=None, space=SPACE, runs=RUNS, y=Y, noise=None, **settings):
    designer = sk.BayesianDesigner(
        estimator, goal="maximize", space=space, random_state=0, **settings
    )
    return designer.fit(runs, y, noise=noise)


def past():
    runs = sk.Space(SPACE).sample(60, random_state=1)
    return sk.MetaWarmStart(random_state=0).fit(
        runs, runs["a"] - (runs["b"] / 20 - 1) ** 2, np.arange(60) % 3
    )


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        Subclass(),
        make_pipeline(sk.GaussianProcess()),
        sk.make_pipeline("passthrough", make_pipeline(Subclass())),
        make_pipeline(FunctionTransformer(), sk.GaussianProcess()),
        make_pipeline(StandardScaler(), sk.GaussianProcess()),
        GridSearchCV(sk.GaussianProcess(), {"trend": [True]}, cv=2),
    ],
)
def test_a_wrapped_process_behaves_as_the_plain_one(estimator, is_warm):
    settings = {"meta_model": past()} if is_warm else {}
    plain, wrapped = fitted(**settings), fitted(estimator, **settings)
    runs = plain.suggest(2)
    pd.testing.assert_frame_equal(wrapped.suggest(2), runs, atol=1e-3)
    pd.testing.assert_frame_equal(wrapped.explain(runs), plain.explain(runs), rtol=1e-3)


def test_a_process_under_a_target_transformer_predicts_in_the_users_units():
    wrapped = fitted(TransformedTargetRegressor(sk.GaussianProcess(), transformer=StandardScaler()))
    runs = fitted().suggest(2)
    pd.testing.assert_frame_equal(wrapped.suggest(2), runs, atol=1e-3)
    pd.testing.assert_frame_equal(wrapped.explain(runs), fitted().explain(runs), rtol=1e-3)


def test_a_subclass_keeps_its_own_fit():
    class Halved(sk.GaussianProcess):
        def fit(self, X, y):
            return super().fit(X, y / 2)

    np.testing.assert_allclose(fitted(Halved()).predict(RUNS), fitted().predict(RUNS) / 2)


@pytest.mark.parametrize("is_warm", [False, True])
def test_a_known_noise_is_kept_to(is_warm):
    settings = {"meta_model": past()} if is_warm else {}
    for noise in 0.001, 2.0:
        model = fitted(sk.GaussianProcess(noise=noise), **settings).estimator_
        assert model.noise_ == pytest.approx(noise, rel=1e-3)
        # No more than one measurement's, and no less than that of all of them pooled.
        std = model.predict(RUNS, return_std=True)[1]
        assert noise / np.sqrt(len(RUNS)) * 0.95 < std.min() <= std.max() < 1.3 * noise


@pytest.mark.parametrize("is_warm", [False, True])
def test_each_run_may_have_its_own_noise(is_warm):
    settings = {"meta_model": past()} if is_warm else {}
    noise, y = np.r_[50.0, np.full(9, 0.01)], np.r_[Y[0] + 3, Y[1:]]
    designer = fitted(y=y, noise=noise, **settings)
    errors = np.abs(designer.predict(RUNS) - y)
    assert errors[0] > 2 > 0.03 > errors[1:].max()
    again = clone(designer).fit(pd.read_csv(io.StringIO(designer.history_.to_csv())))
    np.testing.assert_allclose(again.predict(RUNS), designer.predict(RUNS), rtol=1e-4)
    with pytest.raises(ValueError, match="only be given to a GaussianProcess"):
        fitted(Ridge(), noise=noise)


@pytest.mark.parametrize("is_warm", [False, True])
@pytest.mark.parametrize("strategy", ["ucb", "thompson", "expected_improvement", "max_std"])
def test_utilities_are_in_the_units_of_the_results(strategy, is_warm):
    settings = {"strategy": strategy} | ({"meta_model": past()} if is_warm else {})
    candidates = sk.Space(SPACE).sample(20, random_state=2)
    plain, scaled = (fitted(y=unit * Y, **settings).utility(candidates) for unit in (1, 1000))
    np.testing.assert_allclose(scaled, 1000 * plain, rtol=1e-3, atol=1e-3)


class Numeric(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.asarray(X, dtype=float)


@pytest.mark.parametrize("levels", [["x", "y", "z"], [1, 2, 3]])
@pytest.mark.parametrize("step", [sk.FeatureScaler(), FunctionTransformer(np.log1p), Numeric()])
def test_levels_are_encoded_for_any_step_that_cannot_read_them(step, levels):
    space = sk.Space({"a": (0, 1), "kind": sk.Categorical(levels)})
    runs = space.sample(30, random_state=0)
    y = 5.0 * (runs["kind"] == levels[1])  # no line through 1, 2, 3 gives this
    assert fitted(make_pipeline(step, Ridge(1e-6)), space, runs, y).score(runs, y) > 0.999


@pytest.mark.parametrize("levels", [["x", "y", "z"], [1, 2, 3]])
def test_a_step_that_reads_levels_gets_them_as_they_are(levels):
    space, masses = (
        sk.Space({"kind": sk.Categorical(levels)}),
        dict(zip(levels, [3, 9, 4], strict=True)),
    )
    look_up = FunctionTransformer(lambda runs: runs[["kind"]].map(masses.__getitem__))
    runs = space.grid()[:2]
    designer = fitted(make_pipeline(look_up, LinearRegression()), space, runs, [6, 18])
    np.testing.assert_allclose(designer.predict(space.grid()), [6, 18, 8])
