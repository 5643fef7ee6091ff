"""Several objectives and limits on results, beside Optuna, BoTorch and BayBE.

    python -m benchmarks.goals DATA_FOLDER [--parts fronts limits] [--peers optuna botorch baybe]

The peers' campaigns are slow, so finished ones are kept in the cache folder with their times.
"""

import time

import numpy as np
import pandas as pd
from joblib import Memory
from threadpoolctl import threadpool_limits

from benchmarks import goal_problems
from benchmarks.common import geometric_mean, parser
from benchmarks.goal_peers import BayBE, BoTorchNEHVI, OptunaGP
from benchmarks.goal_problems import Formula, Table
from skactive import BayesianDesigner

N_STARTS, N_RUNS = 10, 40
#: So that one exact hit cannot decide a geometric mean. Tables are often solved outright.
LEAST = {Formula: 1e-6, Table: 1e-3}
#: Each peer, the most seeds that it plays, and the problems that it takes.
PEERS = {
    "optuna": (OptunaGP, 8, Formula | Table),
    "botorch": (BoTorchNEHVI, 2, Formula),
    "baybe": (BayBE, 2, Table),
}


class Skactive:
    """Our default designer behind the interface of the peers."""

    def __init__(self, problem, seed):
        self.candidates = getattr(problem, "candidates", None)
        self.designer = BayesianDesigner(goal=problem.goal, space=problem.space, random_state=seed)

    def tell(self, runs, results):
        self.designer.teach(runs, pd.DataFrame(results, runs.index, list(self.designer.goal)))

    def ask(self):
        if self.candidates is None:
            return self.designer.suggest()
        return self.candidates.iloc[self.designer.query(self.candidates)]


def play(method, problem, seed, name):
    """The results of a campaign's runs, and the CPU seconds that a suggestion took."""
    optimiser, seconds = method(problem, seed), 0.0
    done, results = runs, new = problem.measure(problem.starts(N_STARTS, seed), None)
    while len(done) < N_RUNS:
        start = time.process_time()
        optimiser.tell(runs, new)
        asked = optimiser.ask()
        seconds += time.process_time() - start
        runs, new = problem.measure(asked, done)
        done, results = pd.concat([done, runs]), np.vstack([results, new])
    return results, seconds / (N_RUNS - N_STARTS)


def outcomes(player, method, problem, n_seeds, name):
    """For each seed: the shortfall, the same from a far reference point, and the time."""
    played = [player(method, problem, seed, name) for seed in range(n_seeds)]
    rows = [(problem.shortfall(y), problem.shortfall(y, far=True), time) for y, time in played]
    return np.maximum(rows, [LEAST[type(problem)]] * 2 + [0])


def compare(part, problems, options):
    remembered, rows = Memory(options.cache, verbose=0).cache(play, ignore=["problem"]), {}
    for name, problem in problems.items():
        ours = outcomes(play, Skactive, problem, 8, name)
        rows[name] = row = {"shortfall": geometric_mean(ours[:, 0]), "ms": 1e3 * ours[:, 2].mean()}
        for peer in options.peers if part == "fronts" else ["optuna"]:
            method, n_seeds, kind = PEERS[peer]
            if isinstance(problem, kind):
                theirs = outcomes(remembered, method, problem, n_seeds, (part, name))
                near, far, time = (geometric_mean(c) for c in (ours[:n_seeds] / theirs).T)
                row |= {
                    f"over {peer}": near,
                    f"far, over {peer}": far,
                    f"{peer} time over": 1 / time,
                }
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = table.apply(lambda column: geometric_mean(column.dropna()))
    return table


if __name__ == "__main__":
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", default=["fronts", "limits"])
    command.add_argument("--peers", nargs="+", choices=PEERS, default=["optuna"])
    command.add_argument("--halves", nargs="+", default=["tuning", "held-out"])
    options = command.parse_args()
    with threadpool_limits(1):
        for part in options.parts:
            halves = getattr(goal_problems, part)(options.data)
            for half, problems in zip(("tuning", "held-out"), halves, strict=True):
                if half in options.halves:
                    table = compare(part, problems, options)
                    print(
                        f"{part}, {half}", table.to_string(float_format="{:.3g}".format), sep="\n"
                    )
