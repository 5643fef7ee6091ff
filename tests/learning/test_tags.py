"""Multi-label classification."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import entr
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

from skactive import (
    STRATEGIES,
    ActiveLearner,
    Find,
    StablePredictions,
    StreamSampler,
    compare_strategies,
    make_pipeline,
)

X = np.random.default_rng(0).normal(size=(300, 4))
TAGS = np.column_stack([X[:, 0] > 0, X[:, 1] > 0.5, X[:, 2] > 2.2, X[:, 0] + X[:, 3] < 0]).astype(
    int
)
FOREST, LINEAR = (
    RandomForestClassifier(8, random_state=0),
    OneVsRestClassifier(LogisticRegression()),
)
MODELS = [
    FOREST,
    LINEAR,
    MultiOutputClassifier(LogisticRegression()),
    MultiOutputClassifier(LinearSVC()),
    ClassifierChain(LogisticRegression(), order=[3, 2, 1, 0]),
    KNeighborsClassifier(3),
    RidgeClassifier(),
    XGBClassifier(n_estimators=5),
    make_pipeline(StandardScaler(), LINEAR),
]


def known(n):
    return np.where(np.arange(len(X))[:, None] < n, TAGS, np.nan)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_any_estimator_works_from_no_labels_through_unseen_tags(model):
    learner = ActiveLearner(model, random_state=0).fit(X, known(0))
    learner.run(lambda rows: TAGS[rows], 60, 6, stop=StablePredictions(), progress=False)
    assert np.mean(learner.predict(X) == TAGS) > 0.85
    assert not TAGS[:12, 2].any()
    learner.fit(X, known(12))
    assert not learner.predict(X)[:, 2].any()
    assert len(learner.set_params(strategy="bald").query(n=3)) == 3


@pytest.mark.parametrize("model", [FOREST, LINEAR], ids=["forest", "linear"])
@pytest.mark.parametrize(
    "name",
    [
        n
        for n, kind in STRATEGIES.items()
        if "classification" in kind.tasks and not kind.needs_direction
    ],
)
def test_every_strategy_for_classes_takes_tags(model, name):
    picks = ActiveLearner(model, name, random_state=0).fit(X[:24], known(12)[:24]).query(n=4)
    assert len(set(picks)) == 4
    assert picks.min() >= 12


def test_scores_are_means_over_the_tags():
    on = clone(LINEAR).fit(X[:200], TAGS[:200]).predict_proba(X)
    expected = {
        "margin": 1 - np.abs(2 * on - 1),
        "entropy": entr(on) + entr(1 - on),
        "least_confident": np.minimum(on, 1 - on),
    }
    for name, scores in expected.items():
        assert_allclose(
            ActiveLearner(LINEAR, name).fit(X, known(200)).utility(), scores.mean(axis=1)
        )
    assert_allclose(ActiveLearner(LINEAR, Find(1)).fit(X, known(200)).utility(), on[:, 1])


def test_tags_in_any_form_and_through_every_verb():
    expected = ActiveLearner(LINEAR, random_state=0).fit(X, known(30)).query(n=5)
    frame = pd.DataFrame(known(30), columns=list("abcd")).astype("boolean")
    learner = ActiveLearner(LINEAR, random_state=0).fit(
        X, frame.mask(frame.index.to_series() >= 20)
    )
    learner.label(range(20, 25), sparse.csr_array(TAGS[20:25]))
    learner.teach(X[25:31], pd.DataFrame(TAGS[25:31], columns=list("abcd"))[list("dcba")])
    assert_array_equal(learner.label([30], [None]).query(n=5), expected)
    assert_array_equal(learner.y_labelled_, TAGS[:30])
    learner.label(range(200), TAGS[:200]).label([50], [1 - TAGS[50]])
    assert learner.suspect_labels(1).tolist() == [50]


@pytest.mark.parametrize(
    ("cell", "message"), [(np.nan, "Row 3.*gap for tag 1"), (2, "row 3 has 2")]
)
def test_an_unclear_row_is_refused(cell, message):
    y = known(10)
    y[3, 1] = cell
    with pytest.raises(ValueError, match=message):
        ActiveLearner(FOREST).fit(X, y)


def test_streams_and_comparisons():
    stream = StreamSampler(ActiveLearner(LINEAR), budget=0.2, random_state=0)
    for chunk in np.split(np.arange(300), 10):
        asked = chunk[stream.decide(X[chunk])]
        stream.teach(X[asked], TAGS[asked])
    assert np.mean(stream.predict(X) == TAGS) > 0.9
    result = compare_strategies(LINEAR, X, TAGS, budget=60, cv=3, progress=False)
    assert result.score == "f1_micro"
    assert result.scores("auto").iloc[:, -1].mean() > result.scores("random").iloc[:, -1].mean()
