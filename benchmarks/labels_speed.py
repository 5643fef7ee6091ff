"""Time label strategies beside scikit-activeml's, and on large pools."""

import argparse
import time
from functools import partial

import numpy as np
from scipy.stats import spearmanr
from sklearn.base import is_classifier
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression, Ridge

from benchmarks.common import cpu_seconds, peak_megabytes
from benchmarks.labels_peers import Peer
from skactive import STRATEGIES, ActiveLearner

LABELS = 200
LOGISTIC, FOREST = LogisticRegression(), RandomForestClassifier(50, random_state=0)
PROCESS = GaussianProcessRegressor(RBF(1.5), alpha=0.05, normalize_y=True, optimizer=None)
REGRESSION_FOREST = RandomForestRegressor(50, random_state=0)

SLOW_PAIRS = [
    ("expected_error_reduction", LOGISTIC, "MonteCarloEER", {}),
    ("variance_reduction", PROCESS, "ExpectedModelVarianceReduction", {}),
]
PAIRS = [
    ("random", LOGISTIC, "RandomSampling", {}),
    ("least_confident", LOGISTIC, "UncertaintySampling", {"method": "least_confident"}),
    ("margin", LOGISTIC, "UncertaintySampling", {"method": "margin_sampling"}),
    ("entropy", LOGISTIC, "UncertaintySampling", {"method": "entropy"}),
    ("margin", FOREST, "UncertaintySampling", {"method": "margin_sampling"}),
    ("vote_entropy", FOREST, "QueryByCommittee", {"method": "vote_entropy"}),
    ("kl_disagreement", FOREST, "QueryByCommittee", {"method": "KL_divergence"}),
    ("kl_disagreement", REGRESSION_FOREST, "QueryByCommittee", {}),
    ("bald", FOREST, "GreedyBALD", {}),
    ("expected_model_change", Ridge(), "ExpectedModelChangeMaximization", {}),
    ("coreset", LOGISTIC, "CoreSet", {}),
    ("badge", LOGISTIC, "Badge", {}),
    ("typiclust", LOGISTIC, "TypiClust", {}),
]


def problem(model, n_pool, seed=0):
    """A pool of 20 features that follows 200 labelled rows."""
    if is_classifier(model):
        X, y = make_classification(LABELS + n_pool, 20, n_informative=10, random_state=seed)
    else:
        X, y = make_friedman1(LABELS + n_pool, 20, noise=1.0, random_state=seed)
    return X, np.where(np.arange(len(y)) < LABELS, y, np.nan)


def fit_and_query(learner, X, y, n=10):
    return learner.fit(X, y).query(n=n)


def beside_peer(pairs, peer_repeats):
    print("| Strategy | Model | Peer's strategy | Ours, ms | Peer, ms | Ratio |\n|" + "---|" * 6)
    for name, model, peer_name, options in pairs:
        X, y = problem(model, 2000)
        ours = cpu_seconds(partial(fit_and_query, ActiveLearner(model, name), X, y), 5)
        peer = Peer(model, peer_name, options, random_state=0)
        theirs = cpu_seconds(partial(fit_and_query, peer, X, y), peer_repeats)
        if peer_name in ("RandomSampling", "CoreSet", "TypiClust"):  # ours always fits the model
            theirs += cpu_seconds(partial(model.fit, X[:LABELS], y[:LABELS]), 5)
        times = f"{1000 * ours:,.1f} | {1000 * theirs:,.1f} | {theirs / ours:.1f}"
        print(f"| `{name}` | {type(model).__name__} | {peer_name} | {times} |", flush=True)


def agreement_with_refits(n_checked=300):
    X, y = problem(LOGISTIC, 2000)
    known, labels, pool = X[:LABELS], y[:LABELS], X[LABELS:]
    learner = ActiveLearner(LOGISTIC, "expected_error_reduction").fit(known, labels)

    def risk(row, label):
        model = LogisticRegression(tol=1e-8).fit(np.r_[known, pool[[row]]], np.r_[labels, label])
        return np.delete(1 - model.predict_proba(pool).max(axis=1), row).mean()

    chances = learner.predict_proba(pool)
    exact = [chances[row] @ [risk(row, 0), risk(row, 1)] for row in range(n_checked)]
    correlation = spearmanr(-learner.utility(pool)[:n_checked], exact).statistic
    print(f"Rank correlation with exact refits, on {n_checked} rows: {correlation:.4f}")


def million_rows():
    for model in FOREST, REGRESSION_FOREST:
        X, y = problem(model, 1_000_000)
        learner = ActiveLearner(model, random_state=0).fit(X, y)
        one_pass = getattr(learner, "predict_proba", learner.predict)
        query = partial(learner.query, n=1000)
        ours, once = cpu_seconds(query, 1), cpu_seconds(partial(one_pass, X), 1)
        print(
            f"{type(model).__name__}: query {ours:.2f} s, one prediction {once:.2f} s, "
            f"ratio {ours / once:.2f}, peak {peak_megabytes(query):.0f} MB",
            flush=True,
        )


def every_strategy():
    print("| Strategy | Model | Seconds | Peak MB |\n|" + "---|" * 4)
    for task, model in ("classification", FOREST), ("regression", REGRESSION_FOREST):
        X, y = problem(model, 200_000)
        for name, kind in STRATEGIES.items():
            if task in kind.tasks and not kind.needs_direction:
                query = partial(ActiveLearner(model, name, random_state=0).fit(X, y).query, n=100)
                start = time.process_time()
                peak = peak_megabytes(query)
                seconds = time.process_time() - start
                print(f"| `{name}` | {task} | {seconds:.1f} | {peak:.0f} |", flush=True)


PARTS = {
    "peers": partial(beside_peer, PAIRS, 5),
    "lookahead": partial(beside_peer, SLOW_PAIRS, 1),
    "agreement": agreement_with_refits,
    "million": million_rows,
    "memory": every_strategy,
}

if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    for part in options.parse_args().parts:
        PARTS[part]()
