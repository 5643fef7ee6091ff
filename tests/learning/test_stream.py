import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from skactive import ActiveLearner, StreamSampler

X = np.random.default_rng(0).normal(size=(3000, 2))
Y = (X[:, 0] > 0).astype(int)


def trained(strategy="auto"):
    return ActiveLearner(LogisticRegression(), strategy).fit(X[:30], Y[:30])


def test_fixed_threshold():
    learner = trained("entropy")
    ask = StreamSampler(learner, threshold=0.6).decide(X)
    np.testing.assert_array_equal(ask, learner.utility(X) >= 0.6)
    assert StreamSampler(learner, budget=0.01, threshold=0.6).decide(X).sum() <= 30


@pytest.mark.parametrize("strategy", ["auto", "random", lambda model, rows: np.ones(len(rows))])
def test_budget_holds_at_every_point_and_is_used_under_drift(strategy):
    drifting = X + np.linspace(0, 6, 3000)[:, None]
    ask = StreamSampler(trained(strategy), budget=0.1, random_state=0).decide(drifting)
    assert np.all(ask.cumsum() <= 0.1 * np.arange(1, 3001) + 1e-9)
    assert ask.reshape(3, -1).mean(axis=1) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("strategy", ["auto", "random"])
def test_a_chunk_equals_its_rows(strategy):
    whole, single = (StreamSampler(trained(strategy), 0.2, random_state=0) for _ in range(2))
    assert list(whole.decide(X[:200])) == [single.decide(X[[i]])[0] for i in range(200)]


def test_asks_near_the_boundary():
    ask = StreamSampler(trained(), explore=0, random_state=0).decide(X)
    assert np.abs(X[ask, 0]).mean() < 0.3 * np.abs(X[:, 0]).mean()


def test_memory_forgets_an_old_concept():
    y = np.where(np.arange(3000) < 2000, Y, 1 - Y)
    learner, scores = ActiveLearner(LogisticRegression()), []
    for memory in None, 60:
        stream = StreamSampler(learner, memory=memory, random_state=0)
        for rows in np.split(np.arange(3000), 30):
            asked = rows[stream.decide(X[rows])]
            stream.teach(X[asked], y[asked])
        scores.append(np.mean(stream.predict(X) == 1 - Y))
    assert scores[0] < 0.6 < 0.9 < scores[1]
    assert not hasattr(learner, "estimator_")


def test_regression_asks_where_the_spread_is_large():
    stream = StreamSampler(ActiveLearner(Ridge()).fit(X[:30], X[:30, 0]), random_state=0)
    assert np.hypot(*X[stream.decide(X)].T).mean() > 2


def test_bad_settings():
    with pytest.raises(ValueError, match="needs a pool"):
        StreamSampler(trained("coreset")).decide(X)
    with pytest.raises(ValueError, match="shares"):
        StreamSampler(trained(), budget=100).decide(X)
