"""Regret beside Optuna on the 24 BBOB functions, whose valleys mostly do not follow the axes.

    python -m benchmarks.bbob DATA_FOLDER [--tuning]

It reads no data, and needs the package ioh. Optuna's campaigns are kept in the cache folder.
"""

from itertools import product

import ioh
import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from threadpoolctl import threadpool_limits

from benchmarks.common import parser
from benchmarks.optimisation import LEAST_REGRET, Skactive
from benchmarks.optimisation_peers import OptunaGP

N_STARTS, N_RUNS = 10, 50
DIMENSIONS, HELD_OUT, TUNING = (2, 5, 10), range(1, 9), range(101, 104)


def regret(method, function, dimension, instance):
    """Play one campaign; equal problems share their random starts."""
    problem = ioh.get_problem(function, instance, dimension)
    space = {f"x{j}": (-5.0, 5.0) for j in range(dimension)}
    starts = np.random.default_rng([function, instance]).uniform(-5, 5, (N_STARTS, dimension))
    optimiser, runs = method(space, instance), [dict(zip(space, x, strict=True)) for x in starts]
    with threadpool_limits(1):
        while True:
            results = [problem([run[name] for name in space]) for run in runs]
            if problem.state.evaluations == N_RUNS:
                return max(problem.state.current_best.y - problem.optimum.y, LEAST_REGRET)
            optimiser.tell(runs, results)
            runs = [optimiser.ask()]


def ratios(options):
    """Our regret over Optuna's, as geometric means over instances, by function and dimension."""
    cases = list(product(range(1, 25), DIMENSIONS, TUNING if options.tuning else HELD_OUT))
    players = {Skactive: regret, OptunaGP: Memory(options.cache, verbose=0).cache(regret)}
    ours, theirs = (
        np.array(Parallel(options.n_jobs)(delayed(play)(method, *case) for case in cases))
        for method, play in players.items()
    )
    index = pd.MultiIndex.from_tuples(cases, names=["function", "dimension", "instance"])
    logs = pd.Series(np.log(ours / theirs), index).groupby(["function", "dimension"]).mean()
    return np.exp(logs.unstack().assign(all=logs.groupby("function").mean()))


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--tuning", action="store_true", help="the instances used for tuning")
    table = ratios(command.parse_args())
    print(pd.concat([table, table.agg(["median", "max"])]).to_string(float_format="{:.2g}".format))
