import numpy as np
import pytest
from sklearn import pipeline
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_classif
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler, TargetEncoder

from skactive import ActiveLearner, BayesianDesigner, make_pipeline

X, TRUTH = make_classification(80, n_features=8, random_state=0)
Y = np.where(np.arange(80) % 4 == 1, TRUTH, None)


def learner():
    return ActiveLearner(LogisticRegression(), "margin", random_state=0)


def test_each_step_sees_the_rows_it_can_learn_from(tmp_path):
    pipe = make_pipeline(StandardScaler(), SelectKBest(k=3), learner(), memory=str(tmp_path))
    pipe.fit(X, Y)
    np.testing.assert_allclose(pipe[0].mean_, X.mean(axis=0))
    np.testing.assert_allclose(pipe[1].scores_, f_classif(X[1::4], TRUTH[1::4])[0])
    assert list(pipe.query(n=3)) == list(pipe[-1].query(n=3))
    assert pipe.score(X, Y) == np.mean(pipe.predict(X[1::4]) == TRUTH[1::4])
    pipe.teach(X[::4], TRUTH[::4])
    known = np.arange(80) % 4 < 2
    np.testing.assert_allclose(pipe[0].mean_, X.mean(axis=0))
    np.testing.assert_allclose(pipe[1].scores_, f_classif(X[known], TRUTH[known])[0])
    assert not known[pipe.query(n=40)].any()
    np.testing.assert_allclose(pipe.utility(), pipe.utility(X))


@pytest.mark.parametrize(
    "step",
    [
        SelectFromModel(LogisticRegression()),
        make_column_transformer((SelectKBest(k=2), [0, 1, 2, 3])),
        PCA(3),
        "passthrough",
    ],
)
def test_from_no_labels_to_an_empty_pool(step):
    pipe, seen = make_pipeline(step, learner()).fit(X, [None] * 80), []
    for candidates in None, X, None, X:
        rows = pipe.query(candidates, n=20)
        pipe.teach(X[rows], TRUTH[rows])
        seen += list(rows)
    assert sorted(seen) == list(range(80))
    assert pipe.predict(X).shape == (80,)
    with pytest.warns(UserWarning, match="only 0"):
        pipe.query()


def test_pending_and_cost_keep_their_positions():
    pipe = make_pipeline(StandardScaler(), learner()).fit(X, Y)
    best, cost = pipe.query()[0], np.ones(80)
    cost[10] = 1e-9
    assert best not in pipe.query(n=5, pending=[best])
    assert pipe.query(cost=cost)[0] == 10
    with pytest.raises(TypeError, match="n=3"):
        pipe.query(3)


def test_a_lossy_step_does_not_use_up_the_pool():
    texts = ["good", "bad", "Good!", "Bad!", "GOOD"]
    pipe = make_pipeline(TfidfVectorizer(), learner()).fit(texts, [1, 0, None, None, None])
    assert sorted(pipe.query(texts, n=3)) == [2, 3, 4]


def test_a_target_encoder_does_not_leak():
    ids, y = np.arange(80)[:, None], np.where(np.arange(80) < 60, X[:, 0], np.nan)
    pipe = make_pipeline(TargetEncoder(smooth=0.0), ActiveLearner(Ridge())).fit(ids, y)
    assert np.corrcoef(pipe[-1].X_labelled_[:, 0], y[:60])[0, 1] < 0.1


def test_fit_parameters_reach_their_step():
    weights = np.arange(80.0)
    pipe = make_pipeline("passthrough", learner()).fit(X, Y, activelearner__sample_weight=weights)
    pipe.teach(X[:1], TRUTH[:1], activelearner__sample_weight=[50.0])
    rows = [*range(1, 80, 4), 0]
    direct = LogisticRegression().fit(X[rows], TRUTH[rows], sample_weight=[*weights[1::4], 50])
    np.testing.assert_allclose(pipe[-1].estimator_.coef_, direct.coef_)


def test_last_step_of_scikit_learns_pipeline():
    pipe = pipeline.make_pipeline(StandardScaler(), learner()).fit(X, Y)
    assert all(Y[row] is None for row in pipe[-1].query(n=5))


def test_designer_as_last_step():
    pipe = make_pipeline(StandardScaler(), BayesianDesigner(Ridge(), goal="maximize"))
    pipe.fit(X[:40], X[:40, 0]).teach(X[40:50], X[40:50, 0])
    assert pipe.query(X[50:])[0] == X[50:, 0].argmax()
    assert not hasattr(make_pipeline(StandardScaler(), Ridge()), "query")
