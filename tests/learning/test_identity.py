"""Which row is this? Labels belong to rows, however the rows and the labels come back."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skactive as sk
from skactive.inputs import find_copies, take_rows

X, CODES = load_iris(return_X_y=True)
NAMES = np.array(["ash", "elm", "oak"], dtype=object)[CODES]
FRAME = pd.DataFrame(X, columns=list("abcd"))


def partly(truth, step=10):
    return np.where(np.arange(len(truth)) % step, None, truth)


def started(rows=X, truth=NAMES, **settings):
    return sk.ActiveLearner(GaussianNB(), "margin", random_state=0, **settings).fit(
        rows, partly(truth)
    )


def labels_by_position(learner):
    found = find_copies(learner.X_labelled_, learner.pool_)
    return dict(zip(found.tolist(), learner.y_labelled_, strict=True))


def linear(X, y):
    return sk.BayesianLinearModel().fit(X, y)


def parametric(X, y):
    return sk.ParametricModel(lambda a, k: k * a, {"k": stats.norm()}, noise=1.0).fit(X, y)


CALLS = {
    "learner.fit": lambda X, y: sk.ActiveLearner(GaussianNB()).fit(X, y),
    "learner.teach": lambda X, y: started(FRAME, CODES).teach(X, y),
    "learner.score": lambda X, y: started(FRAME, CODES).score(X, y),
    "sample_weight": lambda X, y: sk.ActiveLearner(Ridge()).fit(X, CODES, sample_weight=y + 1),
    "cost": lambda X, y: started(FRAME).query(X, cost=y + 1),
    "stream": lambda X, y: sk.StreamSampler(sk.ActiveLearner(GaussianNB())).teach(X, y),
    "pipeline.fit": lambda X, y: sk.make_pipeline(StandardScaler(), started()).fit(X, y),
    "pipeline.score": lambda X, y: sk.make_pipeline(Ridge()).fit(FRAME, CODES).score(X, y),
    "designer.fit": lambda X, y: sk.BayesianDesigner(goal="maximize").fit(X, y),
    "designer.failed": lambda X, y: sk.BayesianDesigner(goal="explore").teach(X, CODES, y > 1),
    "process.fit": lambda X, y: sk.GaussianProcess().fit(X, y),
    "linear.fit": linear,
    "linear.score": lambda X, y: linear(FRAME, CODES).score(X, y),
    "parametric.fit": parametric,
    "classifier.fit": lambda X, y: sk.KernelRidgeClassifier().fit(X, y),
    "search.fit": lambda X, y: sk.FeatureSetSearch().fit(X, y),
    "describe": sk.describe_table,
    "meta.fit": lambda X, y: sk.MetaWarmStart().fit(X, y),
    "meta.tasks": lambda X, y: sk.MetaWarmStart().fit(X, CODES, y),
    "comparison": lambda X, y: sk.compare_strategies(GaussianNB(), X, y),
    "groups": lambda X, y: sk.compare_strategies(GaussianNB(), X, CODES, groups=y),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("shuffled", ["rows", "answers"])
def test_the_same_index_in_another_order_is_refused(call, shuffled):
    rows, answers = FRAME, pd.Series(CODES)
    if shuffled == "rows":
        rows = rows.sample(frac=1, random_state=0)
    else:
        answers = answers.sample(frac=1, random_state=0)
    with pytest.raises(ValueError, match=r"another order.*\.loc\[X.index\].*\.to_numpy\(\)"):
        call(rows, answers)


@pytest.mark.parametrize(
    "answer",
    [
        lambda sheet, rows: sheet.iloc[rows],
        lambda sheet, rows: sheet.iloc[np.sort(rows)],
        lambda sheet, rows: sheet.iloc[np.sort(rows)].to_dict(),
        lambda sheet, rows: pd.Series(NAMES).iloc[np.sort(rows)],
        lambda sheet, rows: pd.Series(NAMES[rows]),
    ],
)
@pytest.mark.parametrize("index", [range(150), [f"r{i}" for i in range(150)], range(900, 750, -1)])
def test_an_oracles_indexed_answers_reach_their_rows(answer, index):
    learner = started(FRAME.set_axis(index))
    history = learner.run(partial(answer, pd.Series(NAMES, index)), 20, progress=False).history_
    assert history["label"].tolist() == NAMES[history["position"]].tolist()
    assert learner.y_labelled_[15:].tolist() == history["label"].tolist()


def test_an_oracle_asked_about_the_whole_pool_may_answer_with_a_plain_series():
    learner = sk.ActiveLearner(GaussianNB(), "random").fit(X[::15], [None] * 10)
    learner.run(lambda rows: pd.Series(NAMES[::15][rows]), 10, progress=False)
    assert labels_by_position(learner) == dict(enumerate(NAMES[::15]))


def messy_pool():
    rng = np.random.default_rng(0)
    pool = pd.DataFrame(
        {
            "tiny": rng.normal(size=60) * 1e-4,
            "single": rng.normal(300, 5, 60).astype("float32"),
            "count": pd.array([None, *range(59)], dtype="Int64"),
            "flag": pd.Series([True, False, None] * 20, dtype=object),
            "zip": ["007", "010", "A1"] * 20,
            "size": pd.Categorical(["s", "l"] * 30, ["s", "m", "l"], ordered=True),
            "day": pd.date_range("2020-01-01", periods=60),
            "note": [None, "NA", "fine"] * 20,
        }
    )
    pick = make_column_transformer(("passthrough", ["tiny", "single"]))
    return pool, make_pipeline(pick, GaussianNB())


@pytest.mark.parametrize("options", [{}, {"float_format": "%.15g"}])
@pytest.mark.parametrize("rows", [[7], [0], [5], [3, 4, 6, 9], list(range(11, 20))])
def test_rows_are_recognised_after_a_trip_through_csv(rows, options):
    pool, model = messy_pool()
    y = np.arange(60) % 2
    learner = sk.ActiveLearner(model).fit(pool, np.where(np.arange(60) < 50, None, y))
    back = pd.read_csv(io.StringIO(pool.iloc[rows].to_csv(index=False, **options)))
    assert set(rows).isdisjoint(learner.teach(back, y[rows]).unlabelled_)
    assert len(learner.unlabelled_) == 50 - len(rows)
    expected = pool.iloc[[*range(50, 60), *rows]].reset_index(drop=True)
    pd.testing.assert_frame_equal(learner.X_labelled_, expected)


def test_rows_that_differ_only_far_down_or_by_an_offset_stay_apart():
    pool = np.array([[1.7e12 + k, 1.0] for k in range(4)] + [[0, 1e9 + k / 8] for k in range(4)])
    assert find_copies(pool, pool[[1, 6]]).tolist() == [-1, 0, -1, -1, -1, -1, 1, -1]
    assert find_copies([[48.8583701], [48.8583712]], [[48.8583712]]).tolist() == [-1, 0]


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_a_sheet_taught_again_grown_or_corrected_updates_its_rows(convert):
    rows = convert(X[:100])
    learner = sk.ActiveLearner(LogisticRegression()).fit(rows, [None] * 100)
    first, grown = [0, 60, 1, 61], [61, 2, 0, 60, 62, 1]
    learner.teach(take_rows(rows, first), CODES[first]).teach(take_rows(rows, first), CODES[first])
    learner.teach(take_rows(rows, grown), [0, 0, 0, 1, 1, 0])
    assert learner.y_labelled_.tolist() == [0, 1, 0, 0, 0, 1]
    assert labels_by_position(learner) == {0: 0, 60: 1, 1: 0, 61: 0, 2: 0, 62: 1}


def test_an_index_tells_equal_rows_apart():
    pool = pd.DataFrame({"x": [0.0, 0, 0, 1, 1]}, index=list("abcde"))
    learner = sk.ActiveLearner(Ridge()).fit(pool, [1, None, None, 5, None])
    learner.teach(pool.loc[["c"]], [2]).teach(pool.loc[["a"]], [3])
    assert (learner.unlabelled_.tolist(), learner.y_labelled_.tolist()) == ([1, 4], [3, 5, 2])
    learner.teach(pd.DataFrame({"x": [0.0, 0.0]}, index=["b", "new"]), [7, 8])
    assert learner.y_labelled_.tolist() == [3, 5, 2, 7, 8]


def test_rows_outside_the_pool_and_arrivals_in_a_stream_are_replicates():
    learner = sk.ActiveLearner(Ridge()).fit([[0], [1]], [0, 1])
    assert learner.teach([[5]], [4]).teach([[5]], [6]).y_labelled_.tolist() == [0, 1, 4, 6]
    stream = sk.StreamSampler(sk.ActiveLearner(Ridge()))
    stream.teach([[0], [1]], [0, 1]).teach([[1], [1]], [2, 3])
    assert stream.learner_.y_labelled_.tolist() == [0, 1, 2, 3]


def test_label_sets_corrects_and_withdraws_like_a_fresh_fit():
    weights, y = np.random.default_rng(0).uniform(1, 5, 150), partly(CODES)
    learner = sk.ActiveLearner(LogisticRegression(tol=1e-9, max_iter=999))
    learner.fit(X, y, sample_weight=weights)
    assert learner.label([3, 10, 20, 3], [2, 1, None, 0]).label(77, 1) is learner
    y[[3, 10, 20, 77]] = 0, 1, None, 1
    fresh = clone(learner).fit(X, y, sample_weight=weights)
    np.testing.assert_array_equal(learner.unlabelled_, fresh.unlabelled_)
    np.testing.assert_allclose(learner.predict_proba(X), fresh.predict_proba(X), atol=1e-4)
    assert learner.label(np.arange(150), None).estimator_ is None
    assert len(learner.query(n=150)) == 150
    with pytest.raises(ValueError, match="position 150"):
        learner.label([150], [0])


@pytest.mark.parametrize(
    "blank",
    [
        lambda y, gap: np.where(gap, "", y.astype(str)),
        lambda y, gap: pd.Series(np.where(gap, " \t", y), dtype="category"),
        lambda y, gap: np.where(gap, "\xa0", y).tolist(),
        lambda y, gap: pl.Series(np.where(gap, "", y).tolist()),
        np.ma.masked_array,
        lambda y, gap: np.ma.masked_array(CODES, gap),
        lambda y, gap: np.where(gap, "", CODES.astype(object)).tolist(),
    ],
)
def test_blank_and_masked_labels_are_no_class(blank):
    gap = np.arange(150) % 10 > 0
    learner = sk.ActiveLearner(GaussianNB()).fit(X, blank(NAMES, gap))
    assert (len(learner.classes_), len(learner.unlabelled_)) == (3, 135)
    assert learner.score(X, blank(NAMES, gap)) > 0.9


@pytest.mark.parametrize(("truth", "variant"), [(NAMES, "Ash"), (NAMES, " ash"), (CODES, "0")])
def test_variants_of_a_label_are_refused_or_read_as_their_class(truth, variant):
    learner = started(truth=truth)
    calls = [
        lambda: learner.teach(X[[1]], [variant]),
        lambda: learner.label([1], [variant]),
        lambda: learner.run(lambda rows: [variant] * len(rows), progress=False),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=rf"{truth.tolist()[0]!r}, {variant!r}"):
            call()
        assert (len(learner.y_labelled_), len(learner.unlabelled_)) == (15, 135)
    learner = started(truth=truth, classes=np.unique(truth)).label([1], [variant])
    assert learner.y_labelled_[-1] == truth[0]
    assert learner.predict(X).dtype.kind == started(truth=truth).predict(X).dtype.kind
    with pytest.raises(ValueError, match="holds 'fir', but the classes are"):
        learner.label([2], ["fir"])


def test_classes_may_differ_in_case_if_both_are_listed():
    y = np.array(["a", "A", "b"], dtype=object)[CODES]
    learner = started(truth=y, classes=["a", "A", "b"]).label([1, 2], ["A", "B"])
    assert learner.y_labelled_[-2:].tolist() == ["A", "b"]
    with pytest.raises(ValueError, match="holds 'a '"):
        learner.label([3], ["a "])
    options = {"budget": 20, "cv": 2, "progress": False}
    with pytest.raises(ValueError, match="differ only in case"):
        sk.compare_strategies(GaussianNB(), X, y, **options)
    assert sk.compare_strategies(
        GaussianNB(), X, y, classes=["a", "A", "b"], **options
    ).failures.empty


def test_a_resumed_run_continues_its_history_and_a_fit_starts_anew():
    learner = started().run(NAMES.take, 20, progress=False).run(NAMES.take, 10, progress=False)
    assert learner.history_["round"].tolist() == np.repeat([0, 1, 2], 10).tolist()
    assert learner.history_["position"].is_unique
    learner.fit(X[:20], [None] * 20)
    assert not hasattr(learner, "history_")
    assert not hasattr(learner, "stopped_by_")


@pytest.mark.parametrize("wrap", [lambda a: a, lambda a: sk.make_pipeline(StandardScaler(), a)])
def test_threads_lose_no_label(wrap):
    learner = wrap(sk.ActiveLearner(Ridge())).fit(X[:100], [None] * 100)

    def give(row):
        return learner.label([row], [row]) if row % 2 else learner.teach(X[[row]], [row])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(give, range(40)))
    assert sorted(learner.y_labelled_) == list(range(40))
