"""Is this the user's model? Strategies see the whole fit, whatever the estimator is."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestRegressor, VotingClassifier, VotingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, RepeatedStratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier

import skactive as sk
from skactive.inputs import take_rows

X, CODES = make_classification(90, 4, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
NUMBERS = X[:, 0] + X[:, 1] ** 2
FEW = np.arange(90) < 30


def strategies(task):
    for name, kind in sk.STRATEGIES.items():
        if task in kind.tasks and not kind.needs_direction and name != "information_gain":
            yield kind(n_candidates=3) if hasattr(kind(), "n_candidates") else name


def partly(y, known=FEW):
    return np.where(known, y, None)


MODELS = [
    ("classification", LogisticRegression(), "sample_weight"),
    ("classification", make_pipeline(StandardScaler(), SVC()), "svc__sample_weight"),
    ("classification", [GaussianNB(), make_pipeline(LogisticRegression())], "sample_weight"),
    ("regression", Ridge(), "sample_weight"),
    ("regression", SVR(), "sample_weight"),
    ("regression", RandomForestRegressor(3), "sample_weight"),
]


@pytest.mark.parametrize(("task", "model", "name"), MODELS, ids=str)
def test_weight_zero_equals_leaving_the_row_out(task, model, name):
    y, weight = (
        CODES if task == "classification" else NUMBERS,
        np.r_[np.zeros(6), 1 + X[6:30, 2] ** 2],
    )
    for strategy in strategies(task):
        learner = sk.ActiveLearner(model, strategy, random_state=0)
        expected = learner.fit(X[6:30], y[6:30], **{name: weight[6:]}).utility(X[30:])
        got = learner.fit(X[:30], y[:30], **{name: weight}).utility(X[30:])
        np.testing.assert_allclose(got, expected, err_msg=str(strategy))


@pytest.mark.parametrize("width", [4, 600])
def test_a_ridge_posterior_weighs_its_rows(width):
    rng = np.random.default_rng(0)
    rows, y, weight = rng.normal(size=(40, width)), rng.normal(size=30), rng.uniform(0.1, 9, 30)
    learner = sk.ActiveLearner(Ridge(2.0)).fit(rows[:30], y, sample_weight=weight)
    posterior, full = learner.belief_.posterior(rows[30:]), np.column_stack([rows, np.ones(40)])
    precision = full[:30].T * weight @ full[:30] + np.diag([2.0] * width + [0.0])
    expected = posterior.noise * full[30:] @ np.linalg.solve(precision, full[30:].T)
    np.testing.assert_allclose(posterior.covariance(), expected, atol=1e-6)


@pytest.mark.parametrize("strategy", ["auto", "max_std", sk.VoteEntropy([Ridge(), SVR()])], ids=str)
def test_rows_of_tiny_weight_hardly_count(strategy):
    def utility(y, weight):
        learner = sk.ActiveLearner(SVR(C=10), strategy, random_state=0)
        return learner.fit(X[:50], y[:50], sample_weight=weight).utility(X[50:])

    wrong, tiny = (
        NUMBERS + np.r_[np.full(5, 6.0), np.zeros(85)],
        np.r_[np.full(5, 1e-6), np.ones(45)],
    )
    moved = [
        np.abs(utility(wrong, w) - utility(NUMBERS, w)).mean() / utility(NUMBERS, w).std()
        for w in (tiny, None)
    ]
    assert moved[0] < 0.6 * moved[1]


@pytest.mark.parametrize("name", [True, "importance"])
@pytest.mark.parametrize("inside", [False, True])
def test_routed_weights_reach_the_model_and_the_strategy(name, inside):
    weight = np.where(np.arange(90) < 5, 0.0, 1 + X[:, 2] ** 2)
    expected = sk.ActiveLearner(Ridge(), "max_std").fit(X, partly(NUMBERS), sample_weight=weight)
    with config_context(enable_metadata_routing=True):
        ridge = Ridge().set_fit_request(sample_weight=name)
        if inside:
            learner = sk.ActiveLearner(make_pipeline(FunctionTransformer(), ridge), "max_std")
        else:
            learner = sk.make_pipeline(FunctionTransformer(), sk.ActiveLearner(ridge, "max_std"))
        learner.fit(X, partly(NUMBERS), **{"sample_weight" if name is True else name: weight})
        np.testing.assert_allclose(learner.utility(), expected.utility())


def test_members_of_a_committee_weigh_the_classes_that_the_user_named():
    y = np.array([5, 1, 0])[CODES]
    member = LogisticRegression(class_weight={1: 30, 5: 0.1, 0: 1})
    learner = sk.ActiveLearner([member, member]).fit(X, y)
    np.testing.assert_allclose(learner.predict_proba(X), member.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("strategy", ["margin", "vote_entropy", "bald", "epig", "kl_disagreement"])
def test_a_voters_weight_counts_as_that_many_voters(strategy):
    def utility(members, weights):
        voting = VotingClassifier(list(zip("abcd", members, strict=False)), weights=weights)
        return sk.ActiveLearner(voting, strategy, random_state=0).fit(X, partly(CODES)).utility()

    svc, bayes = SVC(), GaussianNB()
    weighted = utility([svc, bayes, "drop", LogisticRegression()], [2, 1, 5, 0])
    np.testing.assert_allclose(weighted, utility([svc, svc, bayes], None), atol=1e-12)
    assert weighted.any()


def test_a_voting_regressors_spread_is_weighted():
    voting = VotingRegressor([("a", Ridge()), ("b", SVR())], weights=[3, 1])
    learner = sk.ActiveLearner(voting, "max_std").fit(X, partly(NUMBERS))
    first, second = (member.predict(X) for member in learner.estimator_.estimators_)
    np.testing.assert_allclose(learner.utility(), np.sqrt(0.75 * 0.25) * np.abs(first - second))


TRAINED = LogisticRegression().fit(X, np.array(list("pqr"))[CODES])


@pytest.mark.parametrize("n_labels", [0, 1, 6])
@pytest.mark.parametrize(
    "model",
    [
        FrozenEstimator(TRAINED),
        make_pipeline(FunctionTransformer(), FrozenEstimator(TRAINED)),
        FrozenEstimator(make_pipeline(FunctionTransformer(), TRAINED)),
        [FrozenEstimator(TRAINED)] * 2,
        VotingClassifier([("a", FrozenEstimator(TRAINED))], voting="soft"),
    ],
)
def test_a_frozen_classifier_is_used_as_it_is(model, n_labels):
    y = ["p"] * n_labels + [None] * (90 - n_labels)
    learner = sk.ActiveLearner(model, "least_confident").fit(X, y)
    np.testing.assert_allclose(learner.utility(), 1 - TRAINED.predict_proba(X).max(axis=1))
    assert learner.predict(X).tolist() == TRAINED.predict(X).tolist()
    for strategy in strategies("classification"):
        assert len(set(learner.set_params(strategy=strategy).query(n=3))) == 3


def test_a_frozen_member_keeps_classes_that_the_others_have_not_met():
    y = np.array(list("pqr"), dtype=object)[CODES]
    learner = sk.ActiveLearner([FrozenEstimator(TRAINED), GaussianNB()]).fit(X, partly(y, y != "p"))
    np.testing.assert_allclose(learner.predict_proba(X)[:, 0], TRAINED.predict_proba(X)[:, 0] / 2)


@pytest.mark.parametrize("n_labels", [0, 5])
@pytest.mark.parametrize(
    "model",
    [GaussianProcessRegressor(alpha=0.1, normalize_y=True, optimizer=None), BayesianRidge()],
)
def test_a_frozen_regressor_keeps_its_own_scaling(model, n_labels):
    model = clone(model).fit(X[:40] - X[:40].mean(axis=0), 500 + 100 * NUMBERS[:40])
    learner = sk.ActiveLearner(FrozenEstimator(model), "max_std")
    learner.fit(X, partly(NUMBERS, np.arange(90) < n_labels))
    mean, std = model.predict(X, return_std=True)
    noise = 1 / model.alpha_ if isinstance(model, BayesianRidge) else 0.0
    np.testing.assert_allclose(learner.utility() ** 2 + noise, std**2)
    np.testing.assert_allclose(learner.belief_.mean(X), mean)
    for strategy in strategies("regression"):
        assert len(set(learner.set_params(strategy=strategy).query(n=3))) == 3


@pytest.mark.parametrize("labels", [[0, 2, 1], ["p", "q", "r"]])
@pytest.mark.parametrize(
    "wrap", [lambda m: m, lambda m: make_pipeline(StandardScaler(), m), lambda m: [m, SVC()]]
)
def test_xgboost_before_every_class_has_been_seen(labels, wrap):
    y = np.array(labels, dtype=object)[CODES]
    learner = sk.ActiveLearner(wrap(XGBClassifier(n_estimators=3, n_jobs=1)), random_state=0)
    learner.fit(X, partly(y, CODES < 2))
    assert set(learner.predict(X)) == set(labels[:2])
    assert learner.score(X, partly(y, CODES < 2)) > 0.8
    for strategy in "auto", "bald", sk.ExpectedErrorReduction(n_candidates=2):
        assert len(learner.set_params(strategy=strategy).query(n=2)) == 2


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (GaussianProcessClassifier(multi_class="one_vs_one", optimizer=None), CODES),
        (GridSearchCV(SVC(), {"C": [0.1, 9]}, cv=KFold(2, shuffle=True)), CODES),
        (
            GridSearchCV(
                SVC(), {"C": [0.1, 9]}, cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=2)
            ),
            CODES,
        ),
        (
            make_pipeline(
                FunctionTransformer(np.round, feature_names_out="one-to-one"),
                TargetEncoder(),
                Ridge(),
            ),
            NUMBERS,
        ),
        (make_pipeline(StandardScaler(), LogisticRegression()), CODES),
        (TransformedTargetRegressor(Ridge(), transformer=StandardScaler()), NUMBERS),
    ],
)
def test_the_same_seed_gives_the_same_batch_also_with_pandas_output(model, y):
    for strategy in "auto", "bald", "coreset":
        learner = sk.ActiveLearner(model, strategy, random_state=0)
        expected = learner.fit(X, partly(y)).query(n=3)
        with config_context(transform_output="pandas"):
            np.testing.assert_array_equal(learner.fit(X, partly(y)).query(n=3), expected)


GROUP = np.random.default_rng(0).permutation(np.repeat(np.arange(4), [60, 10, 10, 10]))
WORDS = [
    " ".join(f"g{g}w{k}" for k in np.random.default_rng(i).integers(0, 9, 8))
    for i, g in enumerate(GROUP)
]
POINTS = 9 * np.eye(4)[GROUP] + X / 4
SIZES = pd.CategoricalDtype(["s", "m", "l", "xl"], ordered=True)
KINDS_OF_ROWS = {
    "text column": (
        pd.DataFrame({"text": WORDS}),
        make_column_transformer((TfidfVectorizer(), "text")),
    ),
    "polars text": (
        pl.DataFrame({"text": WORDS}),
        make_pipeline(FunctionTransformer(lambda t: t["text"].to_list()), TfidfVectorizer()),
    ),
    "dicts": (
        [{f"k{g}": 1 + x, "kind": f"c{g}"} for g, x in zip(GROUP, X[:, 0] / 99, strict=True)],
        DictVectorizer(sparse=False),
    ),
    "several shapes": (
        [(row[:1], row[1:].reshape(3, 1)) for row in POINTS],
        FunctionTransformer(lambda pairs: np.array([np.r_[a, b.ravel()] for a, b in pairs])),
    ),
    "gaps": (pd.DataFrame(POINTS).astype("Float64").mask(X > 2.5), SimpleImputer()),
    "None in lists": (np.where(X > 2.5, None, POINTS).tolist(), SimpleImputer()),
    "ragged series": (
        [np.repeat(row, 5 + i % 3) for i, row in enumerate(POINTS)],
        sk.TimeSeriesFeatures(["mean", "first_location_of_maximum"]),
    ),
    "ordered levels and dates": (
        pd.DataFrame(
            {
                "size": pd.Categorical.from_codes(GROUP, dtype=SIZES),
                "day": pd.to_datetime(GROUP, unit="D"),
            }
        ),
        FunctionTransformer(lambda t: np.c_[t["size"].cat.codes, t["day"].dt.day]),
    ),
}


@pytest.mark.parametrize(("rows", "step"), KINDS_OF_ROWS.values(), ids=KINDS_OF_ROWS)
def test_whatever_the_estimator_takes_works_from_the_first_batch(rows, step):
    learner = sk.ActiveLearner(make_pipeline(step, SVC()), random_state=0).fit(rows, [None] * 90)
    first = learner.query(n=4)
    assert set(GROUP[first]) == {0, 1, 2, 3}
    learner.teach(take_rows(rows, first), GROUP[first])
    assert set(first).isdisjoint(learner.unlabelled_)
    assert learner.score(rows, GROUP) > 0.85
    learner.fit(rows, partly(GROUP))
    for strategy in "auto", "coreset", "bald", sk.ExpectedErrorReduction(n_candidates=2):
        assert learner.set_params(strategy=strategy).query(n=2).min() >= 30


@pytest.mark.parametrize("n_labels", [0, 30])
def test_series_of_a_new_length_can_be_queried_and_taught(n_labels):
    series = np.repeat(POINTS, 6, axis=1)
    model = make_pipeline(sk.TimeSeriesFeatures(["first_location_of_maximum"]), SVC())
    learner = sk.ActiveLearner(model, random_state=0).fit(
        series, partly(GROUP, np.arange(90) < n_labels)
    )
    shorter = np.repeat(POINTS, 4, axis=1)
    rows = learner.query(shorter, n=6)
    assert len(learner.teach(shorter[rows], GROUP[rows]).y_labelled_) == n_labels + 6
    assert len(learner.query(n=2)) == 2


def test_new_rows_take_the_pools_types():
    pool = pd.DataFrame(
        {
            "size": pd.Series(["s", "l"], dtype=SIZES),
            "kind": pd.Categorical(["z", "a"], ["z", "a"]),
            "n": [1, 2],
        }
    )
    model = make_pipeline(make_column_transformer(("passthrough", ["n"])), Ridge())
    learner = sk.ActiveLearner(model).fit(pool, [0, 1])
    known = learner.teach(pd.DataFrame({"n": [3.0], "kind": ["b"], "size": ["m"]}), [2]).X_labelled_
    assert known["size"].cat.codes.tolist() == [0, 2, 1]
    assert (known["kind"].cat.codes.tolist(), known["n"].dtype) == ([0, 1, 2], int)
    with pytest.raises(ValueError, match="'huge' in row 0; the ordered levels are"):
        learner.teach(pd.DataFrame({"n": [3], "kind": ["a"], "size": ["huge"]}), [2])


def test_an_unseen_level_names_the_remedy():
    pool = pd.DataFrame({"c": list("abcdef")})
    learner = sk.ActiveLearner(make_pipeline(OneHotEncoder(), Ridge())).fit(
        pool, [0, 1] + [None] * 4
    )
    for call in learner.query, learner.utility, learner.predict:
        with pytest.raises(ValueError, match=r"unknown categories.*handle_unknown.*Pipeline"):
            call(pool)


def test_a_pipeline_around_a_learner_has_its_verbs():
    learner = sk.ActiveLearner(LogisticRegression(), "margin", random_state=0)
    pipe = sk.make_pipeline(StandardScaler(), learner).fit(X, partly(CODES))
    plain = clone(learner).fit(StandardScaler().fit_transform(X), partly(CODES))
    for each in pipe, plain:
        rules = [sk.StablePredictions(0.8, patience=2), sk.LowUtility(0.1)]
        each.label([0, 40], [None, 1]).run(
            CODES.take, 50, 5, cost=1 + X[:, 0] ** 2, stop=rules, progress=False
        )
    pd.testing.assert_frame_equal(pipe.history_, plain.history_)
    assert repr(pipe.stopped_by_) == repr(plain.stopped_by_)
    np.testing.assert_array_equal(pipe.unlabelled_, plain.unlabelled_)
    np.testing.assert_array_equal(pipe.X_labelled_[-1], X[pipe.history_["position"].iloc[-1]])
    assert not hasattr(sk.make_pipeline(StandardScaler(), Ridge()), "run")


def test_a_pipelines_last_step_sees_the_labelled_rows_alone():
    pipe = sk.make_pipeline(StandardScaler(), SelectKBest(k=1))
    assert pipe.fit_transform(X, partly(CODES)).shape == (90, 1)
    np.testing.assert_allclose(pipe[1].scores_, f_classif(X[:30], CODES[:30])[0])
    got = sk.make_pipeline(Ridge()).fit(X, partly(NUMBERS)).predict(X)
    np.testing.assert_allclose(got, Ridge().fit(X[:30], NUMBERS[:30]).predict(X))
