"""The rest of a labelling project: testing, stopping, finding, tags, text, and mending labels.

    python -m benchmarks.labelling DATA_FOLDER [--parts testing stopping finding tags ...]

The peers are ASReview, cleanlab and scikit-activeml. Pools are sorted by name, and every other one
was tuned on.
"""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.preprocessing import normalize, scale
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks.common import cpu_seconds, geometric_mean, load_table, parser, read_index
from benchmarks.labels import load_pool, make_model
from skactive import (
    ActiveLearner,
    ActiveTester,
    DiminishingReturns,
    Find,
    RecallReached,
    compare_strategies,
    consensus,
)

N_SEEDS, N_TEST_LABELS, N_DRAWS = 16, 100, 64
FAMILIES = "forest", "linear", "boosting"


def pools(data, task="classification"):
    for at, name in enumerate(read_index(data, task).index):
        X, y = load_pool(data, task, name)
        order = np.random.default_rng(0).permutation(len(y))
        yield ("untuned" if at % 2 else "tuned"), name, X[order], y[order]


def tested_models(data, task):
    """Models of up to 500 rows, each with up to 3,000 other rows to be scored on."""
    for half, name, X, y in pools(data, task):
        n = min(500, len(y) // 3)
        for family in FAMILIES:
            model = make_model(family, task, X.shape[1]).set_params(random_state=0)
            yield half, name, family, model.fit(X[:n], y[:n]), X[n : n + 3000], y[n : n + 3000]


def testing(options):
    """Squared error over a random sample's, and how often the interval holds, in two rounds."""
    rows = []
    for task, scoring in (
        ("classification", "accuracy"),
        ("classification", "f1"),
        ("regression", "neg_mean_squared_error"),
    ):
        for half, name, family, model, X, y in tested_models(options.data, task):
            if scoring == "f1" and len(model.classes_) > 2:
                continue
            truth, errors, holds = get_scorer(scoring)(model, X, y), [], []
            for seed in range(N_DRAWS):
                tester = ActiveTester(model, scoring, seed).fit(X)
                for _ in range(2):
                    tester.label(asked := tester.query(n=N_TEST_LABELS // 2), y[asked])
                value, low, high, _ = tester.estimate()
                errors.append((value - truth) ** 2)
                holds.append(low <= truth <= high)
            if by_chance := random_error(scoring, y, model.predict(X), truth):
                rows.append(
                    (
                        scoring,
                        half,
                        name,
                        family,
                        truth,
                        np.mean(errors) / by_chance,
                        np.mean(holds),
                    )
                )
    table = pd.DataFrame(
        rows, columns=["scoring", "half", "pool", "model", "score", "ratio", "holds"]
    )
    summary = {"ratio": [geometric_mean, "max"], "holds": ["mean", "min"]}
    for by in ["scoring", "half"], ["scoring", "model"]:
        print(table.groupby(by).agg(summary).round(3))
    print(
        "Accuracy over 0.98",
        table.query("scoring == 'accuracy' and score > 0.98").round(3),
        sep="\n",
    )


def random_error(scoring, y, predicted, truth):
    """The mean squared error of the score on a simple random sample."""
    rng = np.random.default_rng(0)
    rows = np.array([rng.choice(len(y), N_TEST_LABELS, replace=False) for _ in range(2000)])
    if scoring == "f1":
        scores = (
            2 * (y * predicted)[rows].sum(axis=1) / np.maximum((y + predicted)[rows].sum(axis=1), 1)
        )
    else:
        scores = (y == predicted if scoring == "accuracy" else -((y - predicted) ** 2))[rows].mean(
            axis=1
        )
    return np.mean((scores - truth) ** 2)


def stopped(model, X, y, seed):
    """The share of a pool labelled when the rule fires, and the accuracy short of that with all."""
    order, size = np.random.default_rng(seed).permutation(len(y)), min(1500, int(0.7 * len(y)))
    pool, test, model = (
        order[:size],
        order[size : size + 3000],
        clone(model).set_params(random_state=seed),
    )
    learner = ActiveLearner(model, random_state=seed).fit(X[pool], [None] * size)
    learner.run(
        lambda rows: y[pool[rows]], 0.6 * size, 30, stop=DiminishingReturns(), progress=False
    )
    final = model.fit(X[pool], y[pool]).score(X[test], y[test])
    return len(learner.history_) / size, final - learner.score(X[test], y[test])


def stopping(options):
    """A run that reaches 60% of the pool is cut off there."""
    rows = {}
    for half, name, X, y in pools(options.data):
        for family in FAMILIES[:2]:
            model = make_model(family, "classification", X.shape[1])
            rows[family, half, name] = np.mean(
                [stopped(model, X, y, s) for s in range(N_SEEDS)], axis=0
            )
    X, y = intents(options.data, 10)
    noisy = mislabelled(y, 0)[0]
    runs = [stopped(LogisticRegression(C=10), X, noisy, s) for s in range(N_SEEDS)]
    rows["linear", "untuned", "noisy text"] = np.mean(runs, axis=0)
    table = pd.DataFrame(rows, index=["labelled", "short"]).T
    table["met"] = (table["labelled"] < 0.5) & (table["short"] <= 0.01)
    print(table.round(3).to_string(), table.groupby(level=[0, 1]).mean().round(3), sep="\n")


def intents(data, n_classes):
    """TF-IDF of the bank queries in the first few classes."""
    table, y = load_table(data, "text", "banking77")
    y = pd.factorize(y)[0]
    return TfidfVectorizer(sublinear_tf=True).fit_transform(table["text"][y < n_classes]), y[
        y < n_classes
    ]


def error_over_random(model, X, y, methods, budget):
    """One minus the default score, over random's, as a geometric mean along the curve."""
    options = {"n_seeds": N_SEEDS // 4, "max_pool": 1500, "max_test": 700, "progress": False}
    result = compare_strategies(model, X, y, methods, budget, 20, cv=4, **options)
    errors = {name: 1 - result.scores(name).mean() for name in result.methods}
    return {name: round(geometric_mean(errors[name] / errors["random"]), 3) for name in methods}


def text(options):
    X, y = intents(options.data, 30)
    print(
        error_over_random(LogisticRegression(C=10), X, y, {n: n for n in ("auto", "margin")}, 300)
    )


class AnyTags(BaseEstimator):
    """A strategy of scikit-activeml's that reads no labels, as it has none for several tags."""

    def __init__(self, name, random_state=None):
        self.name = name
        self.random_state = random_state

    def fit(self, X, y):
        from benchmarks.labels_peers import Peer

        self.peer_ = Peer(None, self.name, None, self.random_state).fit(
            X, 0 * y[:, 0].astype(float)
        )
        return self

    def query(self, *, n):
        return self.peer_.query(n=n)


def tags(options):
    """Birds and scene were tuned on."""
    methods = {"auto": "auto", **{name: AnyTags(name) for name in ("CoreSet", "TypiClust")}}
    for name in read_index(options.data, "multilabel").index:
        with np.load(Path(options.data, "multilabel", name)) as arrays:
            X, y = scale(arrays["X"].astype(float)), arrays["Y"].astype(int)
        print(name, error_over_random(RandomForestClassifier(30), X, y, methods, 200), flush=True)


def wide(options):
    """A fit and a query on made embeddings, over the estimator's own fit and prediction."""
    rng, model = np.random.default_rng(1), LogisticRegression(C=10)
    for size, n in (5000, 300), (10_000, 1000), (50_000, 2000):
        y = rng.integers(100, size=size)
        X = normalize(0.3 * rng.normal(size=(100, 768))[y] + rng.normal(size=(size, 768))).astype(
            np.float32
        )
        known = np.where(np.arange(size) < n, y, np.nan)
        own = cpu_seconds(lambda: model.fit(X[:n], y[:n]).predict_proba(X))  # noqa: B023
        ours = cpu_seconds(lambda: ActiveLearner(model).fit(X, known).query(n=20))  # noqa: B023
        print(f"{size:,} rows, {n:,} labels: {ours:.2f} s, {ours / own:.2f} times its own")


@cache
def screening(data, name):
    """TF-IDF as ASReview's default has it, and which papers were included."""
    table, y = load_table(data, "text", f"screening_{name}")
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_df=0.95)
    return words.fit_transform(table["text"].fillna("")), y.to_numpy()


def starts(y, seed):
    """One paper of each kind, known beforehand."""
    return [np.random.default_rng(seed).choice(np.flatnonzero(y == kind)) for kind in (0, 1)]


def asreview_reading(X, y, seed):
    """ASReview's default classifier and balancer, refitted after each ten papers as ours is."""
    from asreview.models.balancers import Balanced
    from asreview.models.classifiers import SVM

    read = starts(y, seed)
    while y[read].sum() < 0.95 * y.sum():
        model = SVM(loss="squared_hinge", C=0.11)
        model.fit(X[read], y[read], sample_weight=Balanced(9.8).compute_sample_weight(y[read]))
        scores = model.decision_function(X)
        scores[read] = -np.inf
        read += np.argsort(-scores)[:10].tolist()
    return reading_to_recall(y, read)


def reading_to_recall(y, read):
    return (np.argmax(np.cumsum(y[read]) >= 0.95 * y.sum()) + 1) / len(y)


def our_reading(model, X, y, seed, stops=True):
    """The shares read until 95% are found and until the rule stops, and the recall then."""
    known, first = np.full(len(y), None), starts(y, seed)
    known[first] = y[first]
    learner = ActiveLearner(model, Find(1), random_state=seed).fit(X, known)
    at_stop = np.nan, np.nan
    if stops:
        learner.run(lambda rows: y[rows], len(y), stop=RecallReached(1), progress=False)
        at_stop = len(learner.y_labelled_) / len(y), learner.y_labelled_.sum() / y.sum()
    while learner.y_labelled_.sum() < 0.95 * y.sum():
        learner.run(lambda rows: y[rows], 10, progress=False)
    return reading_to_recall(y, learner.labelled_), *at_stop


def finding(options):
    models = {
        "svm": LinearSVC(C=0.11, class_weight="balanced"),
        "logistic": LogisticRegression(solver="liblinear"),
    }
    for name in "bannach_brown_2019", "kitchenham_2010":
        X, y = screening(options.data, name)
        print(
            name, "ASReview", np.mean([asreview_reading(X, y, s) for s in range(N_SEEDS)]).round(3)
        )
        for label, model in models.items():
            runs = np.array([our_reading(model, X, y, s, label == "svm") for s in range(N_SEEDS)])
            print(
                name,
                label,
                runs.mean(axis=0).round(3),
                "too early:",
                np.sum(runs[:, 2] < 0.95),
                flush=True,
            )


def mislabelled(y, seed):
    """The labels with a tenth changed to other classes, and which those are."""
    rng, k = np.random.default_rng(seed), y.max() + 1
    is_wrong = rng.permutation(len(y)) < len(y) // 10
    return np.where(is_wrong, (y + rng.integers(1, k, len(y))) % k, y), is_wrong


def precisions(model, X, y, seed):
    """The share of wrong labels in the most doubted tenth: ours, then by cleanlab's scores."""
    from cleanlab.rank import get_label_quality_scores

    rows = np.random.default_rng(seed).permutation(len(y))[:800]
    X, (noisy, is_wrong) = X[rows], mislabelled(y[rows], seed)
    n, model = is_wrong.sum(), clone(model).set_params(random_state=seed)
    orders = [ActiveLearner(model, random_state=seed).fit(X, noisy).suspect_labels(n)]
    proba = cross_val_predict(model, X, noisy, cv=KFold(5), method="predict_proba")
    for method in "self_confidence", "normalized_margin":
        orders.append(np.argsort(get_label_quality_scores(noisy, proba, method=method))[:n])
    return [is_wrong[order].mean() for order in orders]


def suspects(options):
    rows = {}
    for half, name, X, y in pools(options.data):
        for family in FAMILIES[:2]:
            model = make_model(family, "classification", X.shape[1])
            rows[family, half, name] = np.mean(
                [precisions(model, X, y, s) for s in range(N_SEEDS)], axis=0
            )
    table = pd.DataFrame(rows, index=["ours", "self confidence", "margin"]).T
    print(table.round(3).to_string(), table.groupby(level=[0, 1]).mean().round(3), sep="\n")


def votes(options):
    """Accuracy on the rows that were tuned on and on the others; a tied majority counts in part."""
    for name in "music_genre", "medical_cause":
        with np.load(Path(options.data, "annotators", f"{name}.npz")) as arrays:
            given, y = arrays["Z"], arrays["y"]
        counts = (given[..., None] == np.arange(y.max() + 1)).sum(axis=1)
        leads, found = (
            counts == counts.max(axis=1, keepdims=True),
            consensus(np.where(given < 0, np.nan, given)),
        )
        table = pd.DataFrame(
            {
                "consensus": found.labels == y,
                "majority": leads[np.arange(len(y)), y] / leads.sum(axis=1),
                "confidence": found.confidence,
            }
        )
        print(
            name, table.groupby(np.resize(["tuned", "untuned"], len(y))).mean().round(3), sep="\n"
        )


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (testing, stopping, finding, tags, text, wide, suspects, votes)
    }
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    options = command.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in options.parts:
            parts[part](options)
