"""BayesianSearchCV, cold and warm, beside RandomizedSearchCV on the classification tables.

Random search tries 120 candidates, from which the expected best of fewer follows exactly. The
warm start's past is 60 of those candidates on each other table.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import comb
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import RandomizedSearchCV, StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.common import load_table, parser, read_index
from skactive import BayesianSearchCV, MetaWarmStart, add_past_task, describe_table

N_RANDOM, N_ROWS = 120, 500
MODELS = {
    "svm": (SVC(), {"C": stats.loguniform(1e-2, 1e4), "gamma": stats.loguniform(1e-5, 10)}),
    "boosting": (
        HistGradientBoostingClassifier(max_iter=25, max_bins=32, random_state=0),
        {
            "learning_rate": stats.loguniform(0.01, 1),
            "max_leaf_nodes": stats.randint(2, 17),
            "min_samples_leaf": stats.randint(2, 61),
            "l2_regularization": stats.loguniform(1e-3, 30),
            "max_features": stats.uniform(0.1, 0.9),
        },
    ),
}


def sample(data, name):
    X, y = load_table(data, "classification", name)
    rows = np.random.default_rng(0).permutation(len(y))[:N_ROWS]
    X = pd.get_dummies(X.iloc[rows]).astype(float)
    return scale(X.fillna(X.median())), y.iloc[rows].to_numpy()


def expected_best(scores, n):
    chances = comb(np.arange(len(scores)), n - 1) / comb(len(scores), n)
    return np.sort(scores) @ chances


def compare(model, space, tables, n_seeds):
    cv = StratifiedKFold(3, shuffle=True, random_state=0)
    random = RandomizedSearchCV(model, space, n_iter=N_RANDOM, cv=cv, refit=False, random_state=0)
    tried = {name: pd.DataFrame(random.fit(*table).cv_results_) for name, table in tables.items()}
    everything = MetaWarmStart(random_state=0)
    for name, results in tried.items():
        past = results.sample(60, random_state=len(name))
        add_past_task(everything, past, name, describe_table(*tables[name]))
    rows = {}
    for name, table in tables.items():
        scores, past = tried[name]["mean_test_score"].to_numpy(), everything.without([name])
        rows[name] = {f"random {n}": expected_best(scores, n) for n in (8, 20, 60)}
        for label, n_iter, meta in (("cold 20", 20, None), ("warm 8", 8, past)):
            search = BayesianSearchCV(model, space, n_iter, cv, meta_model=meta, refit=False)
            found = [
                search.set_params(random_state=s).fit(*table).best_score_ for s in range(n_seeds)
            ]
            rows[name][label] = np.mean(found)
    return 100 * pd.DataFrame(rows).T


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    command.add_argument("--n-seeds", type=int, default=3)
    options = command.parse_args()
    names = read_index(options.data, "classification").index
    tables = {name: sample(options.data, name) for name in names}
    for kind in options.models:
        # Boosting grows a tree for each class, so it leaves out the tables with many.
        usable = {n: t for n, t in tables.items() if kind == "svm" or len(set(t[1])) <= 7}
        with threadpool_limits(1):
            best = compare(*MODELS[kind], usable, options.n_seeds)
        lead = best.sub(best["random 60"], axis=0)
        summary = pd.DataFrame({"accuracy": best.mean(), "lead": lead.mean(), "se": lead.sem()})
        print(kind, f"{len(best)} tables", summary.round(2), sep="\n", flush=True)
