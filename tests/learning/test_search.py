"""Finding the members of a rare class, and knowing when to stop."""

from math import comb

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from skactive import ActiveLearner, Find, RecallReached, compare_strategies, make_pipeline
from skactive.learning.recall import p_value

X, Y = make_classification(
    1500, 8, n_clusters_per_class=1, weights=[0.95], flip_y=0, class_sep=1.5, random_state=0
)


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_a_search_from_nothing_stops_with_nearly_all_found(model):
    names = np.where(Y, "Relevant", "other")
    learner = make_pipeline(
        StandardScaler(), ActiveLearner(model, Find("relevant"), random_state=0)
    )
    rule = RecallReached("relevant")
    learner.fit(X, [None] * len(X)).run(
        lambda rows: names[rows], len(X), 20, stop=rule, progress=False
    )
    assert learner.stopped_by_ is rule
    assert rule.n_found_ == Y[learner.labelled_].sum() >= 0.95 * Y.sum()
    assert len(learner.history_) < 0.75 * len(X)


def test_the_p_value_is_hypergeometric():
    # 19 were found; 2 more would put recall under 0.95. None was among the last 60 of 100 left.
    batches, is_member = np.repeat([-1, 0, 1], [19, 30, 30]), np.arange(79) < 19
    once = comb(40, 2) / comb(100, 2)
    repeated = sum(once ** (1 + more / 2) for more in range(99))
    assert p_value(batches, is_member, 40, 0.95) == pytest.approx(2 * repeated)


def test_it_keeps_its_level_when_the_order_is_no_better_than_random():
    rng, early = np.random.default_rng(0), []
    for _ in range(300):
        is_member, batches = rng.permutation(1000) < 150, np.arange(1000) // 10
        looks = range(700, 1001, 10)
        n = next(n for n in looks if p_value(batches[:n], is_member[:n], 1000 - n, 0.95) < 0.05)
        early.append(is_member[:n].sum() < 0.95 * 150)
    assert np.mean(early) <= 0.05


def test_labels_of_unknown_order_are_no_evidence_but_a_loop_of_ones_own_is():
    order, known = np.argsort(-Y, kind="stable"), np.full(len(X), np.nan)
    known[order[:1200]] = Y[order[:1200]]
    learner = ActiveLearner(LogisticRegression(), Find(1))
    assert not RecallReached(1)(learner.fit(X[order], known[order]))
    rule, known[:] = RecallReached(1), np.nan
    verdicts = []
    for n in range(100, 1300, 100):
        known[order[:n]] = Y[order[:n]]
        verdicts.append(rule(learner.fit(X, known)))
    assert verdicts == sorted(verdicts) != [verdicts[0]] * 12


def test_copies_of_a_member_come_first_and_an_unseen_class_is_sought_everywhere():
    rows, labels = [[0], [9], [9], [7], [20], [0.1]], ["a", "b", None, None, None, None]
    learner = ActiveLearner(LogisticRegression(), Find("b"), random_state=0)
    assert learner.fit(rows[:4], labels[:4]).query().tolist() == [2]
    assert learner.set_params(strategy=Find("c")).fit(rows, labels).query().tolist() == [4]


def test_a_class_that_cannot_occur_is_refused():
    with pytest.raises(ValueError, match=r"'spma'.*'spam'"):
        ActiveLearner(LogisticRegression(), Find("spma"), classes=["spam", "ham"]).fit(
            X, [None] * len(X)
        )


def test_comparisons_count_the_rows_found():
    result = compare_strategies(
        LogisticRegression(), X, Y, {"find": Find(1)}, 100, cv=3, scoring="found", progress=False
    )
    found = result.scores("find").iloc[:, -1]
    assert found.tolist() == [Y[result.picks["find", fold]["row"]].sum() for fold in range(3)]
    assert found.mean() > 5 * result.scores("random").iloc[:, -1].mean()
