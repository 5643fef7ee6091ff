"""Run all three estimators, with default settings, against random on real data.

No default was tuned on these data sets, and each series set's family is left out of the meta model.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.svm import SVC

import skactive as sk
from benchmarks.common import load_series, load_table, parser, read_index

SERIES = ["Epilepsy", "PickupGestureWiimoteZ", "PowerCons", "Worms"]
POOLS = [
    ("classification", "segment", RandomForestClassifier(50), 200, "accuracy"),
    ("regression", "airfoil", RandomForestRegressor(50), 100, "neg_root_mean_squared_error"),
]


def labels(data, **shared):
    for kind, name, model, budget, scoring in POOLS:
        X, y = load_table(data, kind, name)
        limits = {"max_pool": 1500, "max_test": 1000}
        yield (
            name,
            sk.compare_strategies(
                model, X, y, {"skactive": "auto"}, budget, scoring=scoring, **limits, **shared
            ),
        )


def experiments(data, name="direct_arylation", **shared):
    runs, results = load_table(data, "campaigns", name)
    designers = {"skactive": sk.BayesianDesigner(goal="maximize")}
    yield name, sk.compare_designers(designers, runs.assign(result=results), 40, **shared)


def features(data, **shared):
    index = read_index(data, "timeseries")
    for name in SERIES:
        X_train, y_train, X_test, y_test = load_series(data, name)
        family = index.index[index["family"] == index.loc[name, "family"]]
        search = sk.FeatureSetSearch(SVC(), meta_model=sk.load_pretrained("kernel").without(family))
        X, y = np.concatenate([X_train, X_test]), np.concatenate([y_train, y_test])
        yield name, sk.compare_searches({"skactive": search}, X, y, **shared)


def main():
    options = parser(__doc__).parse_args()
    shared = {"cache": options.cache, "n_jobs": options.n_jobs, "random_state": 0}
    rows = {}
    for part in (labels, experiments, features):
        for name, result in part(options.data, **shared):
            summary = result.summary()
            rows[name] = summary.loc["skactive"].copy()
            rows[name]["random"] = summary.loc["random", "median"]
    columns = ["median", "random", "saving", "difference", "low", "high", "verdict"]
    print(pd.DataFrame(rows).T[columns].infer_objects().to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
