"""Each labelling strategy against its definition."""

import numpy as np
import pytest
from joblib import parallel_config
from scipy.spatial.distance import cdist
from scipy.stats import entropy, spearmanr
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_blobs, make_classification
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mutual_info_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale

import skactive as ska
from skactive.strategies.coverage import CoverageBatch
from tests.estimators import logistic


def classes(n_classes=2, n_features=4):
    X, y = make_classification(
        70, n_features, n_informative=3, n_redundant=0, n_classes=n_classes, random_state=1
    )
    return X[:40], y[:40], X[40:]


def responses():
    X = np.random.default_rng(0).uniform(-2, 2, size=(45, 2))
    return X[:15], np.sin(X[:15]).sum(axis=1), X[15:]


def utility(model, strategy, X, y, pool):
    return ska.ActiveLearner(model, strategy, random_state=0).fit(X, y).utility(pool)


def after_each_label(model, X, y, pool):
    """Today's probabilities (rows, classes), and those after each refit (rows, labels, ...)."""
    now = clone(model).fit(X, y).predict_proba(pool)
    after = [
        [clone(model).fit([*X, row], [*y, c]).predict_proba(pool) for c in np.unique(y)]
        for row in pool
    ]
    return now, np.array(after)


class Echo(ClassifierMixin, BaseEstimator):
    """Takes each row as its own class probabilities."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.asarray(X)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("least_confident", [0.5, 0.3]),
        ("margin", [0.8, 0.5]),
        ("entropy", np.log(2) * np.array([1.4855, 1.1568])),
    ],
)
def test_uncertainty(name, expected):
    scores = utility(Echo(), name, np.eye(3), [0, 1, 2], [[0.2, 0.3, 0.5], [0.1, 0.2, 0.7]])
    np.testing.assert_allclose(scores, expected, atol=1e-4)


def test_committee_scores():
    X, y, pool = classes(3)
    forest = RandomForestClassifier(8, min_samples_leaf=4, random_state=0).fit(X, y)
    members = np.array([tree.predict_proba(pool) for tree in forest.estimators_])
    votes = np.eye(3)[members.argmax(axis=2)].mean(axis=0)
    np.testing.assert_allclose(utility(forest, "vote_entropy", X, y, pool), entropy(votes, axis=1))
    divergence = entropy(members, members.mean(axis=0)[None], axis=2).mean(axis=0)
    for name in "kl_disagreement", "bald":
        np.testing.assert_allclose(utility(forest, name, X, y, pool), divergence, atol=1e-12)


def test_any_list_is_a_committee():
    X, y, pool = responses()
    members = [Ridge(), KNeighborsRegressor(2)]
    expected = np.var([member.fit(X, y).predict(pool) for member in members], axis=0)
    np.testing.assert_allclose(utility(members, "vote_entropy", X, y, pool), expected)
    np.testing.assert_allclose(utility(Ridge(), ska.KLDisagreement(members), X, y, pool), expected)


def test_epig_is_the_mean_mutual_information_with_the_pool():
    X, y, pool = classes(3)
    forest = RandomForestClassifier(8, random_state=0).fit(X, y)
    votes = np.array([tree.predict(pool).astype(int) for tree in forest.estimators_]).T
    expected = [np.mean([mutual_info_score(a, b) for b in votes]) for a in votes[:4]]
    np.testing.assert_allclose(utility(forest, "epig", X, y, pool)[:4], expected, atol=1e-9)


def test_gaussian_information():
    X, y, pool = responses()
    model = GaussianProcessRegressor(alpha=0.1, optimizer=None).fit(X, y)
    covariance = model.predict(pool, return_cov=True)[1]
    total = covariance.diagonal() + 0.1
    np.testing.assert_allclose(utility(model, "bald", X, y, pool), 0.5 * np.log(total / 0.1))
    gain = -0.5 * np.log(1 - covariance**2 / np.outer(total, total)).mean(axis=1)
    np.testing.assert_allclose(utility(model, "epig", X, y, pool), gain)


@pytest.mark.parametrize(
    ("model", "data", "least_correlation"),
    [
        (LogisticRegression(tol=1e-9), classes(), 0.99),
        (logistic(1 / 30, tol=1e-9, max_iter=999), classes(3), 0.99),
        (LogisticRegression(fit_intercept=False, tol=1e-9), classes(2, 600), 0.99),
        (GaussianProcessClassifier(2 * RBF(2.0), optimizer=None), classes(), 0.8),
        (GaussianNB(), classes(3), 0.999),
    ],
)
def test_lookahead_against_refitting(model, data, least_correlation):
    now, after = after_each_label(model, *data)
    others = 1 - np.eye(len(now))
    risks = {"zero_one": 1 - after.max(axis=3), "log": entropy(after, axis=3)}
    for loss, risk in risks.items():
        expected = np.einsum("cl,clt,ct->c", now, risk, others) / (len(now) - 1)
        scores = utility(model, ska.ExpectedErrorReduction(loss), *data)
        assert spearmanr(scores, -expected).statistic > least_correlation
        if least_correlation > 0.9:
            assert np.ptp(scores + expected) < 0.05 * np.ptp(expected)
    if not isinstance(model, LogisticRegression):
        change = np.sqrt(np.mean(np.sum((after - now) ** 2, axis=3), axis=2))
        scores = utility(model, "expected_model_change", *data)
        assert spearmanr(scores, np.sum(now * change, axis=1)).statistic > least_correlation


def test_refits_give_the_same_in_parallel_and_only_for_the_shortlist():
    X, y, pool = classes()
    everything = utility(GaussianNB(), "expected_error_reduction", X, y, pool)
    learner = ska.ActiveLearner(GaussianNB(), ska.ExpectedErrorReduction(n_candidates=5), n_jobs=2)
    with parallel_config("threading"):
        scores = learner.fit(X, y).utility(pool)
    assert set(np.flatnonzero(np.isclose(scores, everything, atol=0))) == set(scores.argsort()[-5:])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_gradient_length_and_fisher_variance(n_classes):
    X, y, pool = classes(n_classes)
    model = logistic(0.5).fit(X, y)
    free = slice(1, None) if n_classes == 2 else slice(None)

    def parts(row):
        p = model.predict_proba([row])[0]
        return p, (np.diag(p) - np.outer(p, p))[free, free], np.append(row, 1.0)

    lengths = [
        sum(p[c] * np.linalg.norm(np.outer((p - np.eye(n_classes)[c])[free], f)) for c in set(y))
        for p, _, f in map(parts, pool)
    ]
    np.testing.assert_allclose(utility(model, "expected_model_change", X, y, pool), lengths)
    information = [np.kron(slope, np.outer(f, f)) for _, slope, f in map(parts, [*X, *pool])]
    fisher = sum(information[:40]) + np.diag([0.5, 0.5, 0.5, 0.5, 1e-9] * len(model.coef_))
    gradients = np.vstack([np.kron(slope, f) for _, slope, f in map(parts, pool)])

    def variance(F):
        return np.sum(gradients.T * np.linalg.solve(F, gradients.T)) / len(pool)

    expected = [variance(fisher) - variance(fisher + more) for more in information[40:]]
    scores = utility(model, "variance_reduction", X, y, pool)
    np.testing.assert_allclose(scores, expected, rtol=1e-4)


@pytest.mark.parametrize("noise", [0.1, 1e-6])
def test_variance_reduction_and_its_batch_against_refitting(noise):
    X, y, pool = responses()
    model = GaussianProcessRegressor(RBF(1.5), alpha=noise, optimizer=None)

    def variance(picks):
        fitted = clone(model).fit([*X, *pool[picks]], np.zeros(15 + len(picks)))
        return np.mean(fitted.predict(pool, return_std=True)[1] ** 2)

    falls = variance([]) - np.array([variance([i]) for i in range(30)])
    for name in "variance_reduction", "expected_error_reduction":
        np.testing.assert_allclose(utility(model, name, X, y, pool), falls, rtol=1e-5)
    picks = []
    for _ in range(5):
        picks.append(min(set(range(30)) - set(picks), key=lambda i: variance([*picks, i])))
    learner = ska.ActiveLearner(model, "variance_reduction").fit(X, y)
    assert list(learner.query(pool, n=5)) == picks
    change = utility(model, "expected_model_change", X, y, pool)
    np.testing.assert_allclose(change, np.sqrt(2 / np.pi * falls), rtol=1e-5)


def test_linear_regression_against_its_weights():
    X, y, pool = responses()
    known, rows = (np.column_stack([part, np.ones(len(part))]) for part in (X, pool))
    precision = known.T @ known + np.diag([1.0, 1.0, 0.0])
    left = [np.trace(rows @ np.linalg.solve(precision + np.outer(f, f), rows.T)) for f in rows]
    assert np.corrcoef(utility(Ridge(), "variance_reduction", X, y, pool), left)[0, 1] < -0.999999
    leverage = np.sum(rows.T * np.linalg.solve(precision, rows.T), axis=0)
    ratio = utility(Ridge(), "expected_model_change", X, y, pool)
    ratio /= np.sqrt(1 + leverage) * np.linalg.norm(rows, axis=1)
    np.testing.assert_allclose(ratio, ratio[0])


def test_density_wraps_any_base():
    X, y, pool = classes()
    X, y = X[:20], y[:20]
    density = np.exp(-cdist(scale(pool), scale(pool), "sqeuclidean") / 4).mean(axis=1)
    for base in "entropy", ska.BALD(), lambda model, rows: np.abs(rows[:, 0]):
        weighted = utility(GaussianNB(), ska.DensityWeighted(base, beta=2), X, y, pool)
        plain = utility(GaussianNB(), base, X, y, pool)
        np.testing.assert_allclose(weighted, plain * density**2, rtol=1e-4)


def test_blend_shifts_from_gradient_to_entropy():
    data, model = classes(), LogisticRegression()
    length, doubt = (utility(model, name, *data) for name in ("expected_model_change", "entropy"))
    expected = 0.75 * length / length.max() + 0.25 * doubt / doubt.max()
    np.testing.assert_allclose(utility(model, ska.GradientEntropy(halfway=120), *data), expected)


def test_coreset_is_greedy_k_centre():
    X, y, pool = responses()
    centres, points = list(X / pool.std(axis=0)), pool / pool.std(axis=0)
    for row in ska.ActiveLearner(Ridge(), "coreset").fit(X, y).query(pool, n=8):
        assert row == cdist(points, centres).min(axis=1).argmax()
        centres.append(points[row])


def test_lcmd_prefers_a_crowd_to_an_outlier():
    pool = np.r_[np.linspace(1, 3, 50), 110.0][:, None]
    picks = [
        ska.ActiveLearner(Ridge(), name).fit([[0], [100]], [0, 1]).query(pool)[0]
        for name in ("lcmd", "coreset")
    ]
    assert picks == [49, 50]


def test_typiclust_takes_the_middle_of_unlabelled_clusters():
    centres = np.array([[0, 0], [0, 30], [30, 0]])
    X, cluster = make_blobs([50, 90, 70], centers=centres, shuffle=False, random_state=0)
    learner = ska.ActiveLearner(GaussianNB(), "typiclust", random_state=0)
    rows = learner.fit(X, [0] + [None] * 209).query(n=2)
    assert list(cluster[rows]) == [1, 2]
    assert np.abs(X[rows] - centres[1:]).max() < 1


def test_badge_starts_with_the_longest_gradient():
    X, y, pool = classes(3)
    learner = ska.ActiveLearner(GaussianNB(), "badge").fit(X[:20], y[:20])
    proba = learner.predict_proba(pool)
    errors = np.linalg.norm(proba - np.eye(3)[proba.argmax(axis=1)], axis=1)
    lengths = errors * np.sqrt(np.sum(scale(pool) ** 2, axis=1) + 1)
    np.testing.assert_allclose(learner.utility(pool), lengths)
    assert learner.query(pool, n=3)[0] == lengths.argmax()


def test_running_coverage_equals_a_recount():
    rng = np.random.default_rng(0)
    similarity, (covered, weights) = rng.random((300, 20)), rng.random((2, 300))
    batch = CoverageBatch(similarity, covered.copy(), weights, np.ones(20))
    for pick in 3, 7:
        batch.add(pick)
    covered = np.max([covered, similarity[:, 3], similarity[:, 7]], axis=0)
    expected = weights @ np.maximum(similarity - covered[:, None], 0)
    np.testing.assert_allclose(batch.gains(), expected, atol=1e-8)


@pytest.mark.parametrize("n_labels", [20, 260])
def test_error_correction_goes_where_a_forest_is_confidently_wrong(n_labels):
    X, pool = np.linspace(0, 1, n_labels)[:, None], np.linspace(0.001, 1.5, 200)[:, None]
    learner = ska.ActiveLearner(RandomForestRegressor(10), random_state=0).fit(X, X[:, 0])
    assert pool[learner.query(pool)] > 1.1
    assert pool[learner.utility(pool).argmax()] > 1.1


def test_a_function_is_a_strategy_and_top_takes_its_scores_as_they_are():
    X, y, pool = responses()
    learner = ska.ActiveLearner(Ridge(), lambda model, rows: model.predict(rows), "top").fit(X, y)
    assert list(learner.query(pool, n=6)) == list(np.argsort(-learner.predict(pool))[:6])
    with pytest.raises(ValueError, match="one score for each"):
        learner.set_params(strategy=lambda model, rows: rows).query(pool)


def test_a_diverse_batch_does_not_clump():
    centres = [[0, -6], [0, 0], [0, 6], [9, 0]]
    pool, blob = make_blobs(400, centers=centres, cluster_std=0.2, random_state=0)
    learner = ska.ActiveLearner(LogisticRegression(), "margin").fit([[-3, -0.4], [3, 0.4]], [0, 1])
    assert len(set(blob[learner.query(pool, n=3)])) == 3
    assert len(set(blob[learner.set_params(batch="top").query(pool, n=3)])) == 1
