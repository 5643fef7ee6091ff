"""Measure the comparison runner itself: its overhead, its calibration and its use of two cores."""

import gc
import tempfile
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

from benchmarks.common import load_series, load_table, parser
from skactive import (
    ActiveLearner,
    BayesianDesigner,
    FeatureSetSearch,
    compare_designers,
    compare_searches,
    compare_strategies,
)
from skactive.evaluation.statistics import Pairing

QUIET = {"progress": False}
CUBE = dict.fromkeys("abc", (0, 1))


def ripples(a, b, c):
    return np.sin(7 * a) * np.cos(4 * b) + (c - 0.3) ** 2


class Stopwatch:
    """Adds up the CPU time of the calls that a hand-written loop would make too."""

    seconds = 0.0

    @classmethod
    def around(cls, function):
        def timed(*arguments, **options):
            start = time.process_time()
            outcome = function(*arguments, **options)
            cls.seconds += time.process_time() - start
            return outcome

        return timed


class TimedLearner(ActiveLearner):
    fit = Stopwatch.around(ActiveLearner.fit)
    query = Stopwatch.around(ActiveLearner.query)


class TimedDesigner(BayesianDesigner):
    fit = Stopwatch.around(BayesianDesigner.fit)
    teach = Stopwatch.around(BayesianDesigner.teach)
    suggest = Stopwatch.around(BayesianDesigner.suggest)


def overhead(options):
    """CPU time outside fitting, asking and scoring, relative to the time inside them."""
    X, y = load_table(options.data, "classification", "segment")
    X = scale(X)

    def strategies(model, cache):
        learners = {name: TimedLearner(model, name) for name in ("margin", "random")}
        scoring = Stopwatch.around(get_scorer("accuracy"))
        return compare_strategies(
            model, X, y, learners, cv=5, scoring=scoring, cache=cache, **QUIET
        )

    def designers(strategies, cache):
        methods = {
            name: TimedDesigner(goal="minimize", space=CUBE, strategy=strategy)
            for name, strategy in strategies.items()
        }
        objective = Stopwatch.around(ripples)
        return compare_designers(
            methods, objective, n_seeds=10, space_filling=False, cache=cache, **QUIET
        )

    cases = {
        "50-tree forest": partial(strategies, RandomForestClassifier(50)),
        "logistic regression": partial(strategies, LogisticRegression(max_iter=500)),
        "GP designer": partial(designers, {"gp": "auto", "random": "random"}),
        "GP designer, all of random as overhead": partial(designers, {"gp": "auto"}),
    }
    rows = {}
    for name, compare in cases.items():
        for cached in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                gc.collect()  # so that no case pays for the garbage of another
                Stopwatch.seconds, start = 0.0, time.process_time()
                result = compare(folder if cached else None)
                total = time.process_time() - start
            extra = total - Stopwatch.seconds
            rows[name, "cache" if cached else ""] = {
                "CPU s": total,
                "overhead %": 100 * extra / Stopwatch.seconds,
                "ms per step": 1000 * extra / len(result.steps),
            }
    return pd.DataFrame(rows).T


def false_wins(options):
    """How often a second random method is called better or worse than the first."""
    X, y = load_table(options.data, "classification", "vehicle")
    X, y = X.to_numpy(), pd.factorize(y)[0]
    designer = BayesianDesigner(goal="minimize", space=CUBE, strategy="random")
    cases = {
        "labels, 10 folds": lambda seed: compare_strategies(
            GaussianNB(), X, y, {"again": "random"}, 60, 20, random_state=seed, **QUIET
        ),
        "designs, 10 seeds": lambda seed: compare_designers(
            {"again": designer},
            ripples,
            budget=15,
            n_seeds=10,
            batch_size=6,
            space_filling=False,
            random_state=seed,
            **QUIET,
        ),
    }
    verdicts = {
        name: [compare(seed).summary().loc["again", "verdict"] for seed in range(options.repeats)]
        for name, compare in cases.items()
    }
    return pd.DataFrame(verdicts).apply(pd.Series.value_counts).fillna(0).astype(int).T


def coverage(options):
    """How often the 95% interval holds the mean difference over fresh data sets of one kind."""

    def classes(rng):
        X = rng.normal(size=(1000, 6))
        y = X[:, :2].sum(axis=1) > 0.2 * rng.logistic(size=1000)
        return LogisticRegression(), X, y, "margin"

    def curved(rng):
        X = rng.normal(size=(800, 3))
        return Ridge(), X, np.sin(X).sum(axis=1) + 0.5 * rng.normal(size=800), "max_std"

    def noisy(rng):
        X = rng.uniform(-1, 1, size=(2000, 5))
        y = X.sum(axis=1) + X[:, 0] * X[:, 1] + rng.laplace(size=2000)
        return Ridge(), X, y, "max_std"

    rows = {}
    for name, draw in {"classes": classes, "curved": curved, "noisy": noisy}.items():
        intervals = {"ours": [], "plain t": [], "Nadeau-Bengio": []}
        for seed in range(options.repeats):
            model, X, y, strategy = draw(np.random.default_rng(seed))
            learner = ActiveLearner(model, strategy, batch="top")
            result = compare_strategies(
                model, X, y, {"active": learner}, 40, random_state=seed, **QUIET
            )
            pairings = [result.pairing, Pairing(), Pairing(overlap=1 / 9)]
            for found, pairing in zip(intervals.values(), pairings, strict=True):
                found.append(replace(result, pairing=pairing).summary().loc["active"])
        for kind, found in intervals.items():
            table = pd.DataFrame(found)
            truth = table["difference"].mean()
            rows[name, kind] = {
                "covered %": 100 * ((table["low"] <= truth) & (truth <= table["high"])).mean(),
                "width": (table["high"] - table["low"]).mean(),
                "established %": 100 * (table["verdict"] != "not established").mean(),
            }
    return pd.DataFrame(rows).T


def shuffled_labels(options):
    """Balanced accuracy of searches on two classes whose labels are noise; chance is 0.5."""
    X_train, y_train, X_test, y_test = load_series(options.data, "GunPoint")
    X, y = np.concatenate([X_train, X_test]), np.concatenate([y_train, y_test])
    cv = StratifiedShuffleSplit(1, train_size=50)
    search = FeatureSetSearch(meta_model=None, scoring="balanced_accuracy")
    finals = []
    for seed in range(max(options.repeats // 8, 2)):
        noise = np.random.default_rng(seed).permutation(y)
        result = compare_searches(
            {"adaptive": search}, X, noise, cv=cv, checkpoints=[], random_state=seed, **QUIET
        )
        finals.append(result.curves.groupby("method")[["score", "inner_score"]].mean())
    return pd.concat(finals).groupby("method").agg(["mean", stats.sem])


def scaling(options):
    """Wall time on one worker and on two, the start of the workers included. Needs idle cores."""
    X, y = load_table(options.data, "classification", "segment")

    def timed(n_splits, n_jobs):
        cv, start = ShuffleSplit(n_splits), time.perf_counter()
        forest = RandomForestClassifier(50)
        result = compare_strategies(
            forest, X, y, "margin", 100, cv=cv, random_state=0, n_jobs=n_jobs, **QUIET
        )
        return time.perf_counter() - start, result.curves

    timed(1, 1)  # loads whatever is loaded on first use
    n_splits = max(round(options.seconds / timed(1, 1)[0]), 2)
    (one, curves), (two, same) = timed(n_splits, 1), timed(n_splits, 2)
    figures = {"one worker, s": one, "two workers, s": two, "speed-up": one / two}
    return pd.DataFrame([{"runs": 2 * n_splits, **figures, "equal curves": curves.equals(same)}])


PARTS = {part.__name__: part for part in (overhead, false_wins, coverage, shuffled_labels, scaling)}

if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    arguments.add_argument("--repeats", type=int, default=200, help="of each calibration")
    arguments.add_argument("--seconds", type=float, default=60, help="of one worker, in scaling")
    options = arguments.parse_args()
    for name in options.only:
        print(f"\n{name}: {PARTS[name].__doc__}")
        print(PARTS[name](options).round(3).to_string(), flush=True)
