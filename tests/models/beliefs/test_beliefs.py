import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skactive.inputs import Records
from skactive.models.beliefs import make_belief
from skactive.models.beliefs.embedding import fit_embedder
from skactive.models.posterior import ShrinkingPosterior

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(30, 3)), RNG.normal(size=(12, 3))
Y = 500 + 100 * np.sin(X[:, 0]) + RNG.normal(size=30)


def belief_of(model, X=X, y=Y):
    return make_belief(clone(model).fit(X, y), Records.of(X, y), 0)


def process(**options):
    return GaussianProcessRegressor(RBF(1.5) + WhiteKernel(0.1), optimizer=None, **options)


@pytest.mark.parametrize(
    "model",
    [
        process(normalize_y=True),
        TransformedTargetRegressor(process(), transformer=StandardScaler()),
        GridSearchCV(make_pipeline(process(normalize_y=True)), {}, cv=2),
    ],
)
def test_wrapped_process_keeps_its_own_uncertainty_in_the_targets_units(model):
    scaler = StandardScaler().fit(X)
    plain = process(normalize_y=True).fit(scaler.transform(X), Y)
    mean, covariance = plain.predict(scaler.transform(NEW), return_cov=True)
    covariance -= 0.1 * Y.var() * np.eye(12)
    posterior = belief_of(make_pipeline(StandardScaler(), model)).posterior(NEW)
    np.testing.assert_allclose(posterior.mean, mean)
    np.testing.assert_allclose(posterior.covariance(), covariance, atol=1e-6)
    np.testing.assert_allclose(posterior.variance, covariance.diagonal())
    np.testing.assert_allclose(posterior.noise, 0.1 * Y.var())


def test_conditioning_equals_a_refit():
    after = process().fit(np.vstack([X, NEW[:3]]), [*Y, 1, 2, 3])
    mean, std = after.predict(NEW, return_std=True)
    posterior = belief_of(process()).posterior(NEW)
    given = posterior.given(posterior.take([0, 1, 2]), np.array([1, 2, 3]))
    np.testing.assert_allclose(given.mean, mean)
    shrinking = ShrinkingPosterior(posterior)
    for position in range(3):
        shrinking.measure(position)
    for variance in given.variance, shrinking.variance:
        np.testing.assert_allclose(variance, std**2 - 0.1)


def test_linear_belief_matches_bayesian_ridge():
    model = BayesianRidge(fit_intercept=False).fit(X, Y - 500)
    posterior = make_belief(model, Records.of(X, Y - 500), 0).posterior(NEW)
    np.testing.assert_allclose(posterior.covariance(), NEW @ model.sigma_ @ NEW.T)


@pytest.mark.parametrize("width", [5, 600])
def test_ridge_on_narrow_and_wide_sparse_rows(width):
    rows = sparse.random_array((40, width), density=0.3, rng=0).tocsr()
    posterior = belief_of(Ridge(2.0), rows[:30]).posterior(rows[30:])
    dense = np.column_stack([rows.toarray(), np.ones(40)])
    precision = dense[:30].T @ dense[:30] + np.diag([2.0] * width + [0.0])
    expected = posterior.noise * dense[30:] @ np.linalg.solve(precision, dense[30:].T)
    np.testing.assert_allclose(posterior.covariance(), expected, atol=1e-6)
    np.testing.assert_allclose(posterior.variance, expected.diagonal())


def test_forest_is_its_own_committee_and_no_output_rules_by_its_units():
    belief = belief_of(RandomForestRegressor(7, random_state=0))
    trees = [tree.predict(NEW) for tree in belief.estimator.estimators_]
    np.testing.assert_allclose(belief.std(NEW), np.std(trees, axis=0))
    y = np.column_stack([Y, X[:, 1]])
    belief = belief_of(RandomForestRegressor(7, random_state=0), y=y)
    trees = np.array([tree.predict(NEW) for tree in belief.estimator.estimators_])
    expected = (trees.var(axis=0) / y.var(axis=0)).mean(axis=1) * y.var(axis=0).mean()
    np.testing.assert_allclose(belief.std(NEW) ** 2, expected)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(9, random_state=0),
        BaggingClassifier(KNeighborsClassifier(1), max_samples=8, max_features=2, random_state=0),
    ],
)
def test_members_that_missed_a_class_stay_aligned(model):
    belief = belief_of(model, y=np.array(["a rare one", *np.where(Y[1:] > 500, "c", "b")]))
    members = np.array(list(belief.each_proba(X)))
    assert members[:, :, 0].max(axis=1).min() == 0
    np.testing.assert_allclose(members.mean(axis=0), belief.estimator.predict_proba(X))


def test_bootstrap_members_see_the_real_labels():
    model = LogisticRegression(class_weight={"low": 1, "high": 1000})
    belief = belief_of(model, y=np.where(Y > 500, "high", "low"))
    assert np.mean(list(belief.each_proba(NEW)), axis=(0, 1))[0] > 0.6


def test_svc_is_unsure_between_classes_and_sure_within_them():
    belief = belief_of(SVC(kernel="linear"), np.array([[0.0], [4], [8]]), np.arange(3))
    proba = belief.proba(np.array([[2.0], [4], [6]]))
    assert proba[0, 0] == pytest.approx(proba[0, 1])
    assert proba[2, 1] == pytest.approx(proba[2, 2])
    assert proba[1, 1] > 0.75
    assert belief.estimator.decision_function_shape == "ovr"


def test_embedding_is_free_of_units():
    moved = X * [1e-9, 1, 1e9] + [0, 1e6, 0]
    np.testing.assert_allclose(fit_embedder(moved)(moved), fit_embedder(X)(X), atol=1e-6)
    series = [np.arange(length, dtype=float) for length in (5, 9, 50)]
    assert np.isfinite(fit_embedder(series)(series)).all()
