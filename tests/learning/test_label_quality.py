"""Suspect labels, and the consensus of several annotators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs, make_regression
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skactive import ActiveLearner, consensus, make_pipeline

WRONG = [11, 40, 77, 123, 190]


@pytest.mark.parametrize("model", [LogisticRegression(), SVC(), RandomForestClassifier(20)])
def test_wrong_classes_are_found_by_their_place_in_the_pool(model):
    X, y = make_blobs(200, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    y[WRONG] = (y[WRONG] + 1) % 3
    labels = np.array(["a", "b", "c"], dtype=object)[y]
    labels[::7] = np.where(np.isin(np.arange(200), WRONG), labels, None)[::7]
    for learner in (
        ActiveLearner(model, random_state=0),
        make_pipeline(StandardScaler(), ActiveLearner(model, random_state=0)),
    ):
        learner.fit(X, labels).teach([[0.1, 0.1]], ["b"])  # wrong too, but not in the pool
        assert sorted(learner.suspect_labels(n=5)) == WRONG


def test_a_huge_typo_does_not_hide_smaller_ones():
    X, y = make_regression(200, 4, noise=1, random_state=0)
    y[WRONG] += [1e6, 20, -20, 15, -15]
    assert sorted(ActiveLearner(Ridge(0.01), random_state=0).fit(X, y).suspect_labels(5)) == WRONG


def test_copies_do_not_vouch_for_each_other():
    X, y = make_blobs(60, centers=[[0, 0], [6, 0]], random_state=0)
    y[7] = 1 - y[7]
    learner = ActiveLearner(KNeighborsClassifier(1), random_state=0).fit(
        X.repeat(2, axis=0), y.repeat(2)
    )
    assert sorted(learner.suspect_labels(2)) == [14, 15]
    with pytest.raises(NotFittedError, match="label some more"):
        learner.fit(X, [None] * 60).suspect_labels()


def crowd(skills, n_classes, shares=None, asked=0.6, n=1500):
    rng = np.random.default_rng(0)
    truth, shape = rng.choice(n_classes, n, p=shares), (n, len(skills))
    votes = np.where(
        rng.random(shape) < skills,
        truth[:, None],
        (truth[:, None] + rng.integers(1, n_classes, shape)) % n_classes,
    )
    return np.where(rng.random(shape) < asked, votes, np.nan), truth


@pytest.mark.parametrize(
    ("skills", "n_classes", "shares"),
    [
        ([0.95, 0.9, 0.5, 0.5, 0.34, 0.34, 0.34], 3, None),
        ([0.9, 0.8, 0.8, 0.7, 0.1], 2, None),
        ([0.62] * 25, 2, [0.8, 0.2]),
        ([0.7] * 5, 12, None),
    ],
)
def test_consensus_is_nearly_as_good_as_knowing_the_annotators(skills, n_classes, shares):
    votes, truth = crowd(skills, n_classes, shares)
    odds = np.log(np.array(skills) * (n_classes - 1) / (1 - np.array(skills)))
    best = np.argmax(
        odds @ (votes[..., None] == np.arange(n_classes)) + np.log(shares or 1), axis=1
    )
    found, voted = consensus(votes), ~np.isnan(votes).all(axis=1)
    is_right = (found.labels == truth)[voted]
    assert is_right.mean() > np.mean((best == truth)[voted]) - 0.025
    assert found.confidence[voted].mean() == pytest.approx(is_right.mean(), abs=0.06)
    np.testing.assert_allclose(found.reliability, skills, atol=0.07)


def test_votes_keep_their_names_and_gaps():
    votes = pd.DataFrame(
        {"first": ["cat", "dog", "", "cat"], "second": ["cat", "dog", None, "dog"], "absent": None},
        index=list("wxyz"),
    )
    found = consensus(votes)
    assert found.labels[:2].to_dict() == {"w": "cat", "x": "dog"}
    assert pd.isna(found.labels["y"])
    assert found.confidence.nsmallest(2).index.tolist() == ["y", "z"]
    assert found.reliability.isna().to_dict() == {"first": False, "second": False, "absent": True}
    assert consensus([[-1, -1, 1], [1, 1, np.nan]]).labels.tolist() == [-1, 1]
    assert consensus([["a", "a"], ["a", None]]).confidence.tolist() == [1, 1]


def test_unclear_votes_are_refused():
    with pytest.raises(ValueError, match="differ only in case"):
        consensus([["cat", "Cat "], ["dog", "dog"]])
    assert consensus([["cat", "Cat "], ["dog", "dog"]], classes=["cat", "dog"]).labels.tolist() == [
        "cat",
        "dog",
    ]
    with pytest.raises(ValueError, match="must be classes"):
        consensus([[0.5, 1.5]])
