"""Feature search on the time-series archives: against random, all features and published figures.

Only families that the defaults were not tuned on are used, and the evaluated set's whole family is
left out of the meta model. Each finished data set is kept in the cache folder; empty it to rerun.
"""

import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import cpu_seconds, is_tuning_family, load_series, parser, read_index
from skactive import (
    FeatureScaler,
    FeatureSetSearch,
    KernelRidgeClassifier,
    MetaWarmStart,
    TimeSeriesFeatures,
    compare_searches,
    load_pretrained,
)

TSFRESH_SAMPLE = 2


class NoMetaTree(MetaWarmStart):
    def column_effects(self, meta_features=None, column_features=None):
        return super().column_effects(None, column_features)


class NoStatistics(MetaWarmStart):
    def column_effects(self, meta_features=None, column_features=None):
        return super().column_effects(meta_features, None)


class NoPast(MetaWarmStart):
    def column_effects(self, meta_features=None, column_features=None):
        return 0 * super().column_effects()


def ablated(meta, kind):
    model = kind()
    vars(model).update(vars(meta))
    return model


@cache
def past_without(kind, members):
    return load_pretrained(kind).without(members)


def all_features(*steps):
    return make_pipeline(TimeSeriesFeatures(), *steps)


def compare(searches, series, **options):
    """Run the searches on the archive's own split, and give the table of their steps."""
    X_train, y_train, X_test, y_test = series
    split = np.split(np.arange(len(y_train) + len(y_test)), [len(y_train)])
    X, y = np.concatenate([X_train, X_test]), np.concatenate([y_train, y_test])
    result = compare_searches(
        searches, X, y, cv=[tuple(split)], checkpoints=[], progress=False, **options
    )
    if len(result.failures):
        raise RuntimeError(result.failures)
    return result


def run_svm(series, family):
    meta = past_without("kernel", family)
    search = partial(FeatureSetSearch, SVC(), scoring="f1_micro")
    searches = {
        "adaptive": search(meta_model=meta),
        "adaptive, no meta tree": search(meta_model=ablated(meta, NoMetaTree)),
        "adaptive, no statistics": search(meta_model=ablated(meta, NoStatistics)),
        "adaptive, alignment only": search(meta_model=ablated(meta, NoPast)),
        "adaptive, cold": search(meta_model=None),
        "tree": search(sampler="tree", meta_model=meta),
        "random": search(sampler="random", n_iter=10_000),
        "all features": all_features(FeatureScaler(), SVC()),
        "all features, standard scaling": all_features(
            SimpleImputer(keep_empty_features=True), StandardScaler(), SVC()
        ),
    }

    def best_trial(model, X, y):
        if getattr(model, "sampler", None) != "adaptive" or type(model.meta_model) is not type(
            meta
        ):
            return 0.0
        functions = TimeSeriesFeatures(model.cv_results_["features"][model.best_index_])
        return make_pipeline(functions, FeatureScaler(), SVC()).fit(*series[:2]).score(X, y)

    return compare(searches, series, scoring={"test": "accuracy", "best_trial": best_trial}).steps


def run_forest(series, family):
    """Search with a small forest, then judge each choice by forests of the usual size."""
    meta = past_without("forest", family)
    search = partial(FeatureSetSearch, RandomForestClassifier(10), scoring="f1_micro", cv=3)
    searches = {
        "adaptive": search(meta_model=meta),
        "adaptive, cold": search(meta_model=None, n_iter=10),
        "tree": search(sampler="tree", meta_model=meta),
        "random": search(sampler="random"),
    }
    result = compare(searches, series, scoring={"small_forest": "accuracy"})
    X_train, y_train, X_test, y_test = series
    choices = {name: result.picks[name, 0]["features"].iloc[-1] for name in ("adaptive", "random")}
    rows = []
    for name, functions in (choices | {"all features": None}).items():
        scaled = make_pipeline(TimeSeriesFeatures(functions), FeatureScaler())
        train, test = scaled.fit_transform(X_train), scaled.transform(X_test)
        forests = [RandomForestClassifier(random_state=s).fit(train, y_train) for s in range(2)]
        whole = make_pipeline(scaled, forests[0])
        rows.append(
            {
                "method": name,
                "test": np.mean([forest.score(test, y_test) for forest in forests]),
                "predict_seconds": cpu_seconds(partial(whole.predict, X_test), repeats=1),
            }
        )
    return pd.concat([result.steps, pd.DataFrame(rows)])


def run_default(series, family):
    searches = {
        "default": FeatureSetSearch(meta_model=past_without("kernel", family)),
        "random": FeatureSetSearch(sampler="random", n_iter=1),
        "all features": all_features(FeatureScaler(), KernelRidgeClassifier()),
    }
    steps = compare(searches, series, scoring={"test": "accuracy"}).steps
    return steps.assign(tsfresh_seconds=tsfresh_seconds(series[0]))


def tsfresh_seconds(X):
    """Estimate the CPU time of tsfresh's default calculators from the first few series."""
    from tsfresh import extract_features

    sample = X[:TSFRESH_SAMPLE].reshape(TSFRESH_SAMPLE, -1)
    frame = pd.DataFrame({"id": np.indices(sample.shape)[0].ravel(), "value": sample.ravel()})
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        extract_features(frame.astype(float), column_id="id", n_jobs=0, disable_progressbar=True)
    return (time.process_time() - start) * len(X) / TSFRESH_SAMPLE


def run(part, index, options):
    """Run one part on its data sets, or read them from the cache."""
    held_out = index[~index.family.map(is_tuning_family)]
    if part == "default":
        sets = held_out.dropna(subset="published_FreshPRINCE")
    else:
        sets = held_out.query("n_train <= 200 and classes <= 20")
    runner = {"svm": run_svm, "forest": run_forest, "default": run_default}[part]
    tables = {}
    for name, family in sets.family.items():
        path = options.cache / "feature_search" / f"{part}-{name}.csv"
        if not path.exists():
            members = tuple(index.index[index.family == family])
            steps = runner(load_series(options.data, name), members)
            path.parent.mkdir(parents=True, exist_ok=True)
            steps.to_csv(path.with_suffix(".part"), index=False)
            path.with_suffix(".part").replace(path)
        tables[name] = pd.read_csv(path)
    return pd.concat(tables, names=["set", None]).reset_index(level="set")


def per_set(steps, column):
    """Give the last value of a column, one row a data set and one column a method."""
    return steps.groupby(["set", "method"], sort=False)[column].last().unstack().dropna(axis=1)


def mean_curves(steps):
    return 100 * steps.pivot_table("inner_score", index="n", columns="method")


def print_lead(label, ours, theirs):
    lead = 100 * (ours - theirs)
    print(f"{label}: {lead.mean():+.2f} points (standard error {lead.sem():.2f}, {len(lead)} sets)")


def report(part, steps, index):
    test = per_set(steps, "test")
    table = mean_curves(steps).reindex([1, 10, 30, 100, 1000, 10_000]).T.dropna(axis=1, how="all")
    print(f"\n{part}\n", table.join(100 * test.mean().rename("test"), how="outer").round(2))
    if part == "default":
        for name, figures in index.loc[test.index].filter(like="published").items():
            print_lead(f"over {name} ({100 * figures.mean():.2f})", test["default"], figures)
        seconds = [per_set(steps, c)["default"].sum() for c in ("cpu_seconds", "tsfresh_seconds")]
        print("CPU seconds: the search {:.0f}, tsfresh's extraction {:.0f}".format(*seconds))
        return
    for method in test.columns.drop("adaptive"):
        print_lead(f"test, over {method}", test["adaptive"], test[method])
    inner, early = per_set(steps, "inner_score"), per_set(steps[steps.n == 10], "inner_score")
    print_lead("best CV, over random's last", inner["adaptive"], inner["random"])
    print_lead("best CV at 10, over cold", early["adaptive"], early["adaptive, cold"])
    if part == "svm":
        print_lead(
            "consensus over best trial", test["adaptive"], per_set(steps, "best_trial").adaptive
        )
        seconds = per_set(steps, "cpu_seconds")["random"]
        print(f"median milliseconds a trial: {seconds.median() / 10:.2f}")
    else:
        seconds = per_set(steps, "predict_seconds")
        ratios = seconds["all features"] / seconds["adaptive"]
        total = seconds["all features"].sum() / seconds["adaptive"].sum()
        print(f"prediction: {total:.1f} times as fast in sum, {ratios.median():.1f} in the median")


def draw(results, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    for ax, part, title in zip(axes, ("forest", "svm"), ("Random forest", "RBF SVM"), strict=True):
        mean_curves(results[part])[["adaptive", "tree", "random"]].plot(ax=ax, logx=True)
        ax.set(title=title, xlabel="Trials", ylabel="Best cross-validated micro-F1 (%)")
        ax.legend(title=None)
    figure.savefig(path, dpi=100)


def main():
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", default=["default", "svm", "forest"])
    command.add_argument("--figure", type=Path, default=Path("docs/images/feature-search.png"))
    options = command.parse_args()
    index = read_index(options.data, "timeseries")
    results = {}
    for part in options.parts:
        results[part] = run(part, index, options)
        report(part, results[part], index)
    if {"svm", "forest"} <= results.keys():
        draw(results, options.figure)


if __name__ == "__main__":
    main()
