"""What describing a task is worth: on sets of series, and on tuning tasks.

The evaluated task's whole family is left out of the past. Every figure is given for the half
that the defaults were tuned on, and for the other.
"""

import copy
import zlib

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.common import is_tuning_family, load_series, parser, read_index
from skactive import BayesianDesigner, FeatureSetSearch, MetaWarmStart, Space, load_pretrained

PAST_RUNS, NEW_RUNS = 100, 10
SIZES = ["NumberOfInstances", "NumberOfFeatures", "NumberOfClasses"]


def by_half(table, is_tuned):
    halves = table.groupby(np.where(list(map(is_tuned, table.index)), "tuned", "untuned"))
    return halves.mean().T, halves.sem().T


def families(options, kind):
    """Yield each family's sets, and the shipped model without them."""
    index, meta = read_index(options.data, "timeseries"), load_pretrained(kind)
    for family, sets in index.groupby("family"):
        if not options.tuning_only or is_tuning_family(family):
            yield sets, meta, meta.without(sets.index)


def report(rows, options):
    family = read_index(options.data, "timeseries")["family"]
    table = pd.DataFrame(rows).T
    means, errors = by_half(table, lambda name: is_tuning_family(family[name]))
    print(f"{len(table)} sets", means.join(errors, rsuffix=" se").round(3), sep="\n")


def correlation(options):
    rows = {}
    for sets, whole, past in families(options, "kernel"):
        for name in sets.index:
            task = whole.tasks_[name]
            given = {
                "without": (None, None),
                "meta-features": (task.meta_features, None),
                "statistics": (None, task.column_features),
                "both": (task.meta_features, task.column_features),
            }
            row = {k: spearmanr(past.predict(task.X, *v), task.y)[0] for k, v in given.items()}
            rows[name] = row | {"gain": row["meta-features"] - row["without"]}
    report(rows, options)


def samplers(options, kind, estimator, cv):
    """Points above random sets, on one small set of each family."""
    rows = {}
    for sets, _, past in families(options, kind):
        for name in sets.query("n_train <= 200 and classes <= 20 and channels == 1").index[:1]:
            X, y, X_test, y_test = load_series(options.data, name)
            searches = {"random": ("random", None), "tree": ("tree", past)}
            if kind == "kernel":
                pasts = {"adaptive": past, "no meta trees": undescribed(past), "cold": None}
                searches |= {label: ("adaptive", meta) for label, meta in pasts.items()}
            found = {}
            for label, (sampler, meta) in searches.items():
                search = FeatureSetSearch(estimator, 100, sampler, meta, cv=cv, random_state=0).fit(
                    X, y
                )
                best = np.maximum.accumulate(search.cv_results_["mean_test_score"])
                found[label] = {
                    "at 10": best[9],
                    "at 100": best[-1],
                    "test": search.score(X_test, y_test),
                }
            table = 100 * pd.DataFrame(found)
            rows[name] = table.sub(table.pop("random"), axis=0).unstack()
    report(rows, options)


def undescribed(meta):
    """The same past, blind to meta-features."""
    blind = copy.copy(meta)
    blind.meta_features_, blind.past_ = [], copy.copy(meta.past_)
    vars(blind.past_)["meta_trees"] = None
    return blind


def regret_area(space, meta, described, table):
    designer = BayesianDesigner(
        goal="maximize", space=space, meta_model=meta, meta_features=described, random_state=0
    )
    runs, results = table[space.names], table["target"].to_numpy()
    tried = []
    for _ in range(NEW_RUNS):
        tried.append(designer.query(runs)[0])
        designer.teach(runs.iloc[tried[-1:]], results[tried[-1:]])
    return np.mean(results.max() - np.maximum.accumulate(results[tried])) / np.ptp(results)


def tuning(options):
    """Five folds of tasks; the past is 100 runs of each task in the other folds."""
    folder = options.data / "tuning"
    table = pd.read_csv(folder / "openml_random_forest.csv.gz")
    table = table[table.groupby("task")["target"].transform("nunique") > 1]
    tasks = table["task"].unique()
    true = pd.read_csv(folder / "openml_metafeatures.csv.gz", index_col="task").loc[tasks]
    space, rows = Space.from_table(table.drop(columns=["task", "target"])), {}

    def is_tuned(task):
        return zlib.crc32(str(task).encode()) % 2 == 0

    for seed in range(options.n_seeds):
        shuffled = true.sample(frac=1, random_state=seed).set_axis(tasks)
        kinds = {"without": None, "all 119": true, "3 sizes": true[SIZES], "shuffled": shuffled}
        for fold in np.array_split(np.random.default_rng(seed).permutation(tasks), 5):
            past = table[~table["task"].isin(fold)].sample(frac=1, random_state=seed)
            past = past.groupby("task").head(PAST_RUNS)
            for kind, described in kinds.items():
                meta = MetaWarmStart(random_state=seed)
                meta.fit(past[space.names], past["target"], past["task"], described)
                for task in filter(is_tuned, fold) if options.tuning_only else fold:
                    own = None if described is None else described.loc[task]
                    area = regret_area(space, meta, own, table[table["task"] == task])
                    rows.setdefault(task, {}).setdefault(kind, []).append(area)
    areas = pd.DataFrame(rows).T.map(np.mean)
    means = by_half(areas, is_tuned)[0].assign(all=areas.mean())
    print(
        means.loc["without"].round(4).to_dict(), (means / means.loc["without"]).round(3), sep="\n"
    )


if __name__ == "__main__":
    parts = {
        "correlation": correlation,
        "svm": lambda options: samplers(options, "kernel", SVC(), 5),
        "forest": lambda options: samplers(options, "forest", RandomForestClassifier(10), 2),
        "tuning": tuning,
    }
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    command.add_argument("--n-seeds", type=int, default=2)
    command.add_argument("--tuning-only", action="store_true")
    chosen = command.parse_args()
    with threadpool_limits(1):
        for part in chosen.parts:
            print(part)
            parts[part](chosen)
