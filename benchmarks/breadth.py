"""Time every public call on a small input and on one ten times larger, with peak memory.

python -m benchmarks.breadth [--only PATTERN]
"""

import argparse
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import datasets, ensemble, linear_model, svm
from sklearn.gaussian_process import GaussianProcessClassifier

import skactive as sk
from benchmarks.common import cpu_seconds, peak_megabytes

MODELS = {
    "classification": {
        "forest": ensemble.RandomForestClassifier(50),
        "linear": linear_model.LogisticRegression(),
        "svm": svm.SVC(),
        "boosting": ensemble.HistGradientBoostingClassifier(max_iter=30),
        "gp": GaussianProcessClassifier(),
    },
    "regression": {
        "forest": ensemble.RandomForestRegressor(50),
        "linear": linear_model.Ridge(),
        "svm": svm.SVR(),
        "boosting": ensemble.HistGradientBoostingRegressor(max_iter=30),
        "gp": sk.GaussianProcess(),
    },
}
SPACE = {"a": (0, 1), "b": (-5, 5), "c": (1, 9), "d": range(8), "e": ["p", "q", "r"]}


def pool(task, size):
    if task == "classification":
        return datasets.make_classification(size, 12, n_informative=6, n_classes=3, random_state=7)
    return datasets.make_friedman1(size, 12, noise=1, random_state=7)


def response(a, b, c, d, e):
    return np.sin(5 * a) * b - (c - 4) ** 2 / 9 + d / 4 + (e == "q")


def runs(size, seed=0):
    table = sk.Space(SPACE).sample(size, random_state=seed)
    return table, response(**table)


def series(size, length=150):
    rng = np.random.default_rng(7)
    y = np.arange(size) % 3
    return np.sin(np.arange(length) / (3 + y[:, None] / 8)) + rng.normal(size=(size, length)), y


def saturation(s, top, half):
    return top * s / (half + s)


def kinetics():
    prior = {"top": stats.lognorm(0.4), "half": stats.lognorm(0.7)}
    return sk.ParametricModel(saturation, prior, noise=0.05, random_state=0)


def doses(size):
    return pd.DataFrame({"s": np.linspace(0.1, 10, size)})


def query(task, model, strategy, size):
    X, y = pool(task, size)
    y = np.where(np.arange(size) < 100, y, np.nan)
    return partial(sk.ActiveLearner(model, strategy, random_state=0).fit(X, y).query, n=10)


def label_loop(size):
    X, y = pool("classification", size)
    learner = sk.ActiveLearner(linear_model.LogisticRegression(), random_state=0)

    def loop():
        learner.fit(X, np.full(size, None))
        for _ in range(5):
            rows = learner.query(n=10)
            learner.teach(X[rows], y[rows])
        return learner.utility(), learner.predict(X)

    return loop


def suggest(size, n=1, **settings):
    settings = {"goal": "maximize", "space": SPACE, "random_state": 0} | settings
    history = runs(size)
    return lambda: sk.BayesianDesigner(**settings).fit(*history).suggest(n=n)


def query_table(size):
    designer = sk.BayesianDesigner(goal="maximize", space=SPACE, random_state=0).fit(*runs(30))
    return partial(designer.query, runs(size, seed=1)[0], n=4)


def campaign(size):
    settings = {"goal": "maximize", "space": SPACE, "random_state": 0}
    return lambda: sk.BayesianDesigner(**settings).run(response, n=size, progress=False)


def past(n_tasks):
    table, results = runs(40 * n_tasks, seed=2)
    return partial(sk.MetaWarmStart().fit, table, results, tasks=np.arange(len(table)) // 40)


def suggest_warm(n_tasks):
    # A meta model's summary of the past is remembered, so this times the later suggestions.
    call = suggest(10, meta_model=past(n_tasks)())
    call()
    return call


def posterior(size):
    return partial(kinetics().fit, doses(size), saturation(doses(size)["s"], 1.2, 0.8))


def estimate(size):
    designer = sk.BayesianDesigner(kinetics(), goal="estimate", space={"s": (0, 10)})
    return partial(designer.suggest, n=size)


def linear_gain(size):
    X = np.random.default_rng(7).normal(size=(size, 8))
    return partial(sk.expected_information_gain, sk.BayesianLinearModel(np.eye(8), 0.5), X)


def read_file(size):
    X, y = series(size)
    folder = tempfile.TemporaryDirectory()
    np.savetxt(Path(folder.name, "series.tsv"), np.column_stack([y, X]), delimiter="\t")
    return lambda: sk.read_timeseries(Path(folder.name, "series.tsv"))


def long_frame(size):
    frame = pd.DataFrame(series(size)[0]).reset_index(names="id").melt("id", var_name="time")
    frame = frame.astype({"time": int})
    return partial(sk.series_from_frame, frame, id="id", time="time", values="value")


def search(size, n_iter=30, estimator=None):
    return partial(sk.FeatureSetSearch(estimator, n_iter, random_state=0).fit, *series(size))


def collect(size):
    data = {"waves": series(60)}
    return partial(sk.collect_meta_data, data, svm.SVC(), n_sets=size, progress=False)


def compare_labels(size):
    model, data = linear_model.LogisticRegression(), pool("classification", size)
    return partial(sk.compare_strategies, model, *data, ["auto"], 50, cv=3, progress=False)


def compare_runs(size):
    designers = {"gp": sk.BayesianDesigner(goal="maximize", space=SPACE)}
    return partial(sk.compare_designers, designers, response, 10, n_seeds=size, progress=False)


def compare_sets(size):
    searches = {"default": sk.FeatureSetSearch(n_iter=10)}
    return partial(sk.compare_searches, searches, *series(size), cv=2, progress=False)


def cases():
    """Yield a name, what grows, its small size, and a function from a size to the timed call."""
    for task, models in MODELS.items():
        for family, model in models.items():
            for name, strategy in sk.strategies.STRATEGIES.items():
                if task in strategy.tasks and not strategy.needs_direction:
                    prepare = partial(query, task, model, name)
                    yield f"query: {task}, {family}, {name}", "rows", 2000, prepare
    yield "ActiveLearner: five rounds from cold", "rows", 2000, label_loop
    for name in ("expected_improvement", "probability_of_improvement", "ucb", "thompson"):
        yield f"suggest: {name}", "runs", 30, partial(suggest, strategy=name)
    yield "suggest: explore", "runs", 30, partial(suggest, goal="explore")
    forest = MODELS["regression"]["forest"]
    yield "suggest: forest", "runs", 30, partial(suggest, estimator=forest)
    yield "suggest: batch", "picks", 3, partial(suggest, 30)
    yield "suggest: warm", "past tasks", 10, suggest_warm
    yield "suggest: estimate", "picks", 2, estimate
    yield "BayesianDesigner.query", "candidates", 5000, query_table
    yield "BayesianDesigner.run", "runs", 10, campaign
    yield "MetaWarmStart.fit", "past tasks", 10, past
    yield "ParametricModel.fit", "runs", 20, posterior
    gain = partial(sk.expected_information_gain, kinetics())
    yield "information gain: each", "candidates", 200, lambda n: partial(gain, doses(n))
    yield "information gain: joint", "runs", 4, lambda n: partial(gain, doses(n), joint=True)
    yield "information gain: linear", "candidates", 10_000, linear_gain
    yield "optimal_design", "runs", 30, lambda n: partial(sk.optimal_design, SPACE, n_runs=n)
    for design in (sk.latin_hypercube_design, sk.sobol_design):
        yield design.__name__, "runs", 64, partial(partial, design, SPACE)
    extract = sk.TimeSeriesFeatures().fit_transform
    yield "extraction: many", "series", 100, lambda n: partial(extract, series(n)[0])
    yield "extraction: long", "points", 2000, lambda n: partial(extract, series(9, n)[0])
    yield "describe_dataset", "series", 100, lambda n: partial(sk.describe_dataset, *series(n))
    yield "read_timeseries", "series", 200, read_file
    yield "series_from_frame", "series", 200, long_frame
    yield "search: default", "series", 100, search
    yield "search: default", "trials", 30, partial(search, 100)
    yield "search: svm", "series", 60, partial(search, estimator=svm.SVC())
    trees = ensemble.RandomForestClassifier(20)
    yield "search: forest", "series", 30, partial(search, n_iter=10, estimator=trees)
    yield "search: predict", "series", 100, lambda n: partial(search(60)().predict, series(n)[0])
    yield "collect_meta_data", "sets", 20, collect
    yield "compare_strategies", "rows", 1000, compare_labels
    yield "compare_designers", "seeds", 2, compare_runs
    yield "compare_searches", "series", 30, compare_sets


def import_seconds():
    """Time importing skactive, and scikit-learn's ensembles alone, in fresh interpreters."""
    code = "import time; import {}; print(time.process_time())"
    return {
        module: float(subprocess.check_output([sys.executable, "-c", code.format(module)]))
        for module in ("skactive", "sklearn.ensemble")
    }


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--only", default="", help="time the calls whose name matches")
    only = options.parse_args().only
    print("| Call | Size | Seconds | At ten times the size | Growth | Peak MB there |")
    print("|---|---|--:|--:|--:|--:|")
    for name, unit, size, prepare in cases():
        if re.search(only, name):
            small = cpu_seconds(prepare(size), repeats=2)  # the first call may compile
            call = prepare(10 * size)
            large, peak = cpu_seconds(call, repeats=1), peak_megabytes(call)
            figures = f"{small:.3f} | {large:.3f} | {large / small:.1f} | {peak:.0f}"
            print(f"| {name} | {size:,} {unit} | {figures} |", flush=True)
    print("\nSeconds to import:", import_seconds())


if __name__ == "__main__":
    main()
