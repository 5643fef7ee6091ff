"""Each stated size limit just below and just above, and inputs that must stay linear.

    python -m benchmarks.limits [--only PATTERN]

Every case runs in a process of its own, on one thread, under a cap on memory and time. POSIX only.
"""

import argparse
import multiprocessing
import re
import resource
import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

import skactive as sk

MOST_GIB, MOST_SECONDS = 12, 420
rng = np.random.default_rng(0)


def cube(d):
    return {f"x{j}": (0, 1) for j in range(d)}


def process(n):
    X = rng.random((n, 4))
    sk.GaussianProcess().fit(X, np.sin(3 * X).sum(axis=1)).predict(X[:10])


def many_series(n):
    sk.TimeSeriesFeatures().fit_transform(rng.normal(size=(n, 20)))


def long_series(n):
    sk.TimeSeriesFeatures().fit_transform(rng.normal(size=(1, n)))


def grid(n):
    sk.Space({"a": range(n // 100), "b": range(100)}).grid()


def design_terms(d):
    sk.optimal_design(cube(d), n_runs=(d + 1) * (d + 2) // 2 + 10, random_state=0, progress=False)


def design_runs(n):
    sk.optimal_design(cube(3), n_runs=n, random_state=0, progress=False)


def constraint(d):
    sk.Space(cube(d), [" + ".join(cube(d)) + " <= 1"])


def meta_trees(n):
    X, described = pd.DataFrame({"x": rng.random(40)}), pd.DataFrame({"size": range(4)})
    sk.MetaWarmStart(n_meta_trees=n).fit(X, X["x"], np.arange(40) % 4, described)


def named_candidates(n):
    library = pd.DataFrame({"name": [f"M{i}" for i in range(n)], "mass": rng.random(n)})
    sk.BayesianDesigner(goal="maximize").fit(library[:20], library["mass"][:20]).query(library, n=5)


def levels(n, is_warm=False):
    space = sk.Space({"ligand": [f"L{i}" for i in range(n)], "heat": (0, 1)})
    runs, past = space.sample(2 * n, random_state=0), None
    if is_warm:
        past = sk.MetaWarmStart().fit(runs, runs["heat"], np.arange(len(runs)) % 10)
    designer = sk.BayesianDesigner(goal="maximize", space=space, meta_model=past)
    designer.fit(runs[:100], runs["heat"][:100]).suggest(4)


def past_with_ids(n):
    X = pd.DataFrame({"x": rng.random(n), "id": [f"R{i}" for i in range(n)]})
    sk.MetaWarmStart().fit(X, X["x"], np.arange(n) // 40)


def regression_batch(n):
    X = rng.normal(size=(20_000, 12))
    y = np.where(np.arange(len(X)) < 500, X[:, 0] + rng.normal(size=len(X)), np.nan)
    sk.ActiveLearner(Ridge()).fit(X, y).query(n=n)


#: A call and its two sizes: either side of a limit, or else a tenfold step.
CASES = {
    "Gaussian process, runs": (process, 13_000, 13_500),
    "Feature table, series": (many_series, 87_000, 88_000),
    "One series, points": (long_series, 28_000_000, 29_000_000),
    "Grid, runs": (grid, 100_000, 100_100),
    "Quadratic design, factors": (design_terms, 30, 31),
    "Optimal design, runs": (design_runs, 5000, 5001),
    "Constraint, terms": (constraint, 2500, 3500),
    "Meta trees": (meta_trees, 10_000, 10_001),
    "Named candidates": (named_candidates, 2000, 20_000),
    "Levels": (levels, 200, 2000),
    "Levels, warm": (partial(levels, is_warm=True), 200, 2000),
    "Past runs with ids": (past_with_ids, 400, 4000),
    "Regression batch": (regression_batch, 500, 5000),
}


def attempt(call, size, pipe):
    resource.setrlimit(resource.RLIMIT_AS, (MOST_GIB * 2**30,) * 2)
    outcome, start = "", time.process_time()
    try:
        with threadpool_limits(1):
            call(size)
    except (ValueError, MemoryError) as error:
        outcome = "refused in " if isinstance(error, ValueError) else "out of memory in "
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    pipe.send(f"{outcome}{time.process_time() - start:.1f} s, {peak:.1f} GiB")


def capped(call, size):
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=attempt, args=(call, size, theirs))
    child.start()
    child.join(MOST_SECONDS)
    child.kill()
    return ours.recv() if ours.poll() else f"over {MOST_SECONDS} s or killed"


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--only", default="")
    pattern = options.parse_args().only
    for name, (call, *sizes) in CASES.items():
        if re.search(pattern, name):
            cells = (f"{size:,} | {capped(call, size)}" for size in sizes)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
