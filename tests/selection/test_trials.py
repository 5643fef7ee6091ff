import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from skactive import FeatureScaler, KernelRidgeClassifier
from skactive.selection.labelled import Labelled, thin
from skactive.selection.shortcuts import make_trials
from skactive.selection.trials import Candidate, SearchProblem, trial_folds

OWNERS = np.repeat(np.arange(6), [1, 2, 40, 3, 70, 2])
MASKS = np.array([[1, 1, 1, 1, 1, 1], [1, 1, 0, 1, 0, 0], [0, 0, 1, 0, 0, 1]], dtype=bool)


def folds_of(cv, y, groups):
    X = np.zeros((len(y), 1))
    return trial_folds(cv, X, Labelled.read(X, y, None, groups), groups, np.arange(len(y)), 0)


@pytest.fixture(scope="module")
def data():
    """Three overlapping classes in columns of wild scales, with gaps, a constant and a void."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat([0, 1, 2], [30, 21, 15]))
    table = rng.standard_t(3, (66, len(OWNERS))) + 0.5 * rng.normal(size=(3, len(OWNERS)))[codes]
    table *= 10.0 ** rng.integers(-6, 6, len(OWNERS))
    table[rng.random(table.shape) < 0.05] = np.nan
    table[:, -2:] = 0.1, np.nan
    return table, np.array(["low", "mid", "high"])[codes]


@pytest.mark.parametrize(
    ("estimator", "scoring", "is_slow"),
    [
        (SVC(), None, False),
        (KernelRidgeClassifier(0.1), None, False),
        (KernelRidgeClassifier(), "neg_log_loss", False),
        (SVC(C=30, gamma="auto"), "f1_macro", False),
        (SVC(C=0.05, kernel="linear"), "balanced_accuracy", False),
        (SVC(kernel="poly", class_weight="balanced"), None, False),
        (NuSVC(nu=0.3), "top_k_accuracy", False),
        (make_pipeline(MinMaxScaler(), SVC()), None, False),
        (RidgeClassifier(alpha=3), None, False),
        (RidgeClassifierCV(), "f1_micro", False),
        (LinearSVC(C=0.1, tol=1e-8, dual=False), None, False),
        (LogisticRegression(tol=1e-9, max_iter=1000), "neg_log_loss", False),
        (make_pipeline(Normalizer(), SVC()), None, True),
        (LinearSVC(C=0.1, penalty="l1", random_state=0), None, True),
        (DecisionTreeClassifier(random_state=0), None, True),
    ],
    ids=str,
)
def test_trials_equal_the_plain_computation(data, estimator, scoring, is_slow):
    table, y = data
    trials = make_trials(SearchProblem(table, OWNERS, y, folds_of(3, y, None), estimator, scoring))
    plain = make_pipeline(FeatureScaler(), estimator)
    expected = [
        cross_val_score(plain, table[:, m[OWNERS]], y, cv=3, scoring=scoring) for m in MASKS
    ]
    assert trials.is_slow == is_slow
    np.testing.assert_allclose(trials.score(list(map(Candidate, MASKS)), range(3)), expected, 1e-5)


def test_a_number_of_folds_means_what_it_does_in_scikit_learn(data):
    table, y = data
    for ours, theirs in zip(folds_of(5, y, None), StratifiedKFold(5).split(table, y), strict=True):
        np.testing.assert_array_equal(ours[1], theirs[1])


def test_thinning_keeps_the_classes_shares_and_every_class():
    y = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [801, 1, 198]))
    np.testing.assert_allclose(np.bincount(y[thin(np.arange(1000), y, 50)]), [40, 1, 10], atol=1)


def test_groups_are_never_split(data):
    groups = np.arange(66) // 6
    for train, test in folds_of(3, data[1], groups):
        assert set(groups[train]).isdisjoint(groups[test])


def test_the_only_series_of_a_class_always_trains():
    folds = folds_of(5, np.array([0, 0, 0, 1, 2, 2]), None)
    assert sorted(np.concatenate([test for _, test in folds])) == [0, 1, 2, 4, 5]


@settings(max_examples=25)
@given(
    st.sampled_from([SVC, NuSVC, RidgeClassifier, LinearSVC, LogisticRegression]),
    st.fixed_dictionaries(
        {},
        optional={
            "class_weight": st.sampled_from(["balanced", {"low": 9, "mid": 1, "high": 0.2}]),
            "kernel": st.sampled_from(["linear", "poly", "sigmoid"]),
            "gamma": st.sampled_from(["auto", 0.02]),
            "coef0": st.just(0.5),
            "break_ties": st.just(True),
            "fit_intercept": st.just(False),
            "intercept_scaling": st.just(9.0),
        },
    ),
)
def test_cheap_trials_equal_the_plain_computation_under_any_settings(data, kind, options):
    (table, y), estimator = data, kind()
    options = options | {"tol": 1e-7, "max_iter": 100_000}
    estimator.set_params(**{k: v for k, v in options.items() if k in estimator.get_params()})
    trials = make_trials(SearchProblem(table, OWNERS, y, folds_of(3, y, None), estimator))
    expected = cross_val_score(make_pipeline(FeatureScaler(), estimator), table, y, cv=3)
    assert not trials.is_slow
    np.testing.assert_allclose(trials.score([Candidate(MASKS[0])], range(3))[0], expected)
