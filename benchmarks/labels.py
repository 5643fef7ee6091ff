"""Error of label strategies over random's, on public pools, for each family of models."""

import warnings

import numpy as np
import pandas as pd
from sklearn import ensemble, gaussian_process, linear_model, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.preprocessing import scale

from benchmarks.common import geometric_mean, load_table, parser, read_index
from skactive import ActiveLearner, compare_strategies

# Without a floor, a run that makes no mistake would give a ratio of zero.
LEAST_ERROR = 1e-3

PEERS = {
    "classification": {
        "least confident": ("UncertaintySampling", {"method": "least_confident"}),
        "margin sampling": ("UncertaintySampling", {"method": "margin_sampling"}),
        "entropy sampling": ("UncertaintySampling", {"method": "entropy"}),
        "ProbabilisticAL": ("ProbabilisticAL", {"metric": "rbf"}),
        **{
            name: (name, {})
            for name in (
                *("QueryByCommittee", "BatchBALD", "Badge", "Clue", "DropQuery", "Falcun"),
                *("ContrastiveAL", "CoreSet", "TypiClust", "ProbCover", "MaxHerding"),
                "DiscriminativeAL",
            )
        },
    },
    "regression": {
        name: (name, {})
        for name in (
            *("QueryByCommittee", "ExpectedModelChangeMaximization", "GreedySamplingX"),
            *("GreedySamplingTarget", "CoreSet", "TypiClust", "MaxHerding"),
        )
    },
}


def make_model(family, task, n_features):
    if family == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_estimators=30, learning_rate=0.2, verbose=-1, n_jobs=1)
    if family == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=20, n_jobs=1)
    width = RBF(np.sqrt(n_features))
    boosting = {"n_estimators": 20, "learning_rate": 0.3}
    classifier, regressor = {
        "forest": (ensemble.RandomForestClassifier(50), ensemble.RandomForestRegressor(50)),
        "linear": (linear_model.LogisticRegression(), linear_model.Ridge()),
        "svm": (svm.SVC(), svm.SVR()),
        "boosting": (
            ensemble.GradientBoostingClassifier(**boosting),
            ensemble.GradientBoostingRegressor(**boosting),
        ),
        "gp": (
            gaussian_process.GaussianProcessClassifier(10 * width, optimizer=None),
            gaussian_process.GaussianProcessRegressor(width + WhiteKernel(0.1), normalize_y=True),
        ),
    }[family]
    return classifier if task == "classification" else regressor


def load_pool(data, task, name):
    """One-hot, imputed and standardised rows, which is the only form that the peer takes."""
    table, target = load_table(data, task, name)
    table = pd.get_dummies(table).astype(float)
    y = pd.factorize(target, sort=True)[0] if task == "classification" else scale(target)
    return scale(table.fillna(table.median())), y


def error_ratios(options, family, task, name):
    """Each method's error over random's, as a geometric mean along the curve."""
    X, y = load_pool(options.data, task, name)
    model, classifies = make_model(family, task, X.shape[1]), task == "classification"
    methods = {name: name for name in options.strategies or ["auto"]}
    if not options.strategies:
        methods["uncertainty"] = ActiveLearner(model, "margin" if classifies else "max_std", "top")
    if options.peers:
        from benchmarks.labels_peers import Peer

        methods |= {label: Peer(model, *peer) for label, peer in PEERS[task].items()}
        if family == "gp":  # one query takes minutes
            methods.pop("ExpectedModelChangeMaximization", None)
    result = compare_strategies(
        model,
        X,
        y,
        methods,
        budget=options.budget or (200 if classifies else 100),
        batch_size=options.batch_size,
        cv=options.folds,
        scoring="accuracy" if classifies else "neg_root_mean_squared_error",
        random_state=0,
        n_seeds=options.seeds,
        n_jobs=options.n_jobs,
        max_pool=options.pool,
        max_test=options.pool,
        cache=options.cache / "labels",
        progress=False,
    )
    ratios = dict.fromkeys(methods, np.nan)  # stays so for a peer that fails on every fold
    for method in ratios.keys() & set(result.methods):
        scores = result.scores(method)
        error, baseline = (
            np.maximum(classifies - each.mean(), LEAST_ERROR)
            for each in (scores, result.scores("random").loc[scores.index])
        )
        ratios[method] = geometric_mean(error / baseline)
    return ratios


def over_pools(table):
    return np.exp(np.log(table).mean(axis=1, skipna=False))


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--families", nargs="+", default=["forest"])
    arguments.add_argument("--tasks", nargs="+", default=list(PEERS), choices=PEERS)
    arguments.add_argument("--halves", nargs="+", default=["tuned", "untuned"])
    arguments.add_argument("--strategies", nargs="+", help="default: auto and plain uncertainty")
    arguments.add_argument("--peers", action="store_true", help="add scikit-activeml's")
    arguments.add_argument("--budget", type=int, help="default: 200 classes or 100 numbers")
    arguments.add_argument("--batch-size", type=int, default=10)
    arguments.add_argument("--folds", type=int, default=4)
    arguments.add_argument("--seeds", type=int, default=4, help="for each fold")
    arguments.add_argument("--pool", type=int, default=1500)
    options = arguments.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "The number of unique classes")  # 26 letters in 30 labels
    for family in options.families:
        for task in options.tasks:
            names = read_index(options.data, task).index
            halves = {"tuned": names[::2], "untuned": names[1::2]}
            table = pd.DataFrame(
                {
                    (half, name): error_ratios(options, family, task, name)
                    for half in options.halves
                    for name in halves[half]
                }
            )
            means = {half: over_pools(table[half]) for half in options.halves}
            table = table.droplevel(0, axis=1).assign(**means, all=over_pools(table))
            print(f"\n{family}, {task}\n{table.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
