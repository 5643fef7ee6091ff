import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from skactive import FeatureScaler, KernelForestRegressor, KernelRidgeClassifier
from skactive.selection.ridge import ALPHAS, RidgeFit, Targets


@parametrize_with_checks(
    [KernelRidgeClassifier(), KernelForestRegressor(n_estimators=3), FeatureScaler()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "a copy is not left out with its row"
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_it_is_ridge_regression_in_the_kernels_space_tuned_by_leaving_one_out():
    X, y = make_classification(24, 6, n_informative=4, n_classes=3, random_state=1)
    distances = cdist(X, X, "sqeuclidean")
    embedded, targets = np.linalg.cholesky(np.exp(-distances / distances.mean() / 2)), np.eye(3)[y]
    misses = {
        alpha: targets - cross_val_predict(Ridge(alpha), embedded, targets, cv=LeaveOneOut())
        for alpha in ALPHAS
    }
    kernel, groups = embedded @ embedded.T, np.arange(24) % 5
    np.testing.assert_allclose(RidgeFit(kernel, 0.1, Targets.of(targets)).errors, misses[0.1])
    unseen = cross_val_predict(Ridge(0.1), embedded, targets, groups=groups, cv=LeaveOneGroupOut())
    np.testing.assert_allclose(
        RidgeFit(kernel, 0.1, Targets.of(targets, None, groups)).errors, targets - unseen
    )
    model = KernelRidgeClassifier().fit(X, y)
    assert model.alpha_ == min(misses, key=lambda alpha: np.sum(misses[alpha] ** 2))
    expected = Ridge(model.alpha_).fit(embedded, targets).predict(embedded)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-8)


def test_probabilities_are_about_as_sure_as_the_model_is_right():
    X, y = make_classification(1200, 8, flip_y=0.3, random_state=0)
    model = KernelRidgeClassifier().fit(X[:200], y[:200])
    sureness = model.predict_proba(X[200:]).max(axis=1).mean()
    assert abs(sureness - model.score(X[200:], y[200:])) < 0.06


def test_scaler_follows_its_formula_with_gaps_and_ignores_rounding_noise():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(30, 3)) * [1e-9, 1, 1e9]
    X[rng.random(X.shape) < 0.2] = np.nan
    lower, median, upper = np.nanquantile(X[:20], [0.25, 0.5, 0.75], axis=0)
    squashed = np.sin(np.arctan(np.nan_to_num((X - median) / (upper - lower))))
    expected = (squashed - squashed[:20].mean(axis=0)) / squashed[:20].std(axis=0)
    np.testing.assert_allclose(FeatureScaler().fit(X[:20]).transform(X), expected)
    flat = FeatureScaler().fit([[0.3, np.nan], [0.1 + 0.2, np.nan]])
    np.testing.assert_array_equal(flat.transform([[9, 9]]), 0)
