"""Regret beside Optuna and BoTorch, runs saved on real campaigns, and time per suggestion.

    python -m benchmarks.optimisation DATA_FOLDER [--parts regret campaigns speed]

The peers' campaigns are slow, so finished ones are kept in the cache folder.
"""

import time

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import geometric_mean, load_table, parser, read_index
from benchmarks.optimisation_peers import AsDesigner, BoTorchGP, OptunaGP
from benchmarks.optimisation_problems import HELD_OUT, N_STARTS, TUNING
from skactive import BayesianDesigner, compare_designers

LEAST_REGRET = 1e-6  # so that one exact hit cannot decide a geometric mean
# BoTorch takes up to a minute a campaign, and over that on a mixed space.
BOTORCH_SEEDS, BOTORCH_MIXED_SEEDS, TUNING_SEEDS = 4, 2, 8


class Skactive:
    """Our default designer behind the interface of the peers."""

    def __init__(self, space, seed):
        self.designer = BayesianDesigner(goal="minimize", space=space, random_state=seed)

    def tell(self, runs, results):
        self.designer.teach(runs, results)

    def ask(self):
        return self.designer.suggest().to_dict("records")[0]


def regrets(method, problem, n_seeds, options):
    """The final regret for each seed; equal seeds share their starts and noise."""
    result = compare_designers(
        {"method": AsDesigner(method, problem.space)},
        lambda **run: problem.value(run),
        problem.budget,
        n_seeds,
        options.n_jobs,
        n_initial=N_STARTS,
        noise=problem.noise,
        optimum=problem.minimum,
        goal="minimize",
        space=problem.space,
        space_filling=False,
        cache=options.cache,
        progress=False,
    )
    if len(result.failures):
        raise RuntimeError(result.failures)
    return np.maximum(result.scores("method").iloc[:, -1].to_numpy(), LEAST_REGRET)


def regret_table(problems, n_seeds, options, with_botorch):
    rows = {}
    for name, problem in problems.items():
        ours = regrets(Skactive, problem, n_seeds, options)
        optuna = regrets(OptunaGP, problem, n_seeds, options)
        rows[name] = {
            "runs": problem.budget,
            "skactive": geometric_mean(ours),
            "optuna": geometric_mean(optuna),
            "over optuna": geometric_mean(ours / optuna),
            "wins": np.sum(ours < optuna),
        }
        if with_botorch:
            paired = BOTORCH_MIXED_SEEDS if problem.kind == "mixed" else BOTORCH_SEEDS
            botorch = regrets(BoTorchGP, problem, paired, options)
            rows[name]["over botorch"] = geometric_mean(ours[:paired] / botorch)
    table = pd.DataFrame(rows).T
    ratios = table.filter(like="over")
    table.loc["geometric mean"], table.loc["median"] = ratios.apply(geometric_mean), ratios.median()
    return table


def regret(options):
    print("Held-out functions", regret_table(HELD_OUT, 20, options, True), sep="\n")
    print("Tuning functions", regret_table(TUNING, TUNING_SEEDS, options, False), sep="\n")


def campaigns(options):
    """Runs until one of the best 1% of settings, five random starts included."""
    index, rows = read_index(options.data, "campaigns"), {}
    for name, direction in index.loc[index["n_tasks"] == 1, "direction"].items():
        X, y = load_table(options.data, "campaigns", name)
        table = X.assign(target=y).groupby(list(X), as_index=False).mean()
        gaps = np.sort(np.abs(table["target"] - table["target"].agg(direction)))
        close_enough = gaps[int(np.ceil(len(table) / 100)) - 1] * (1 + 1e-9)
        result = compare_designers(
            {"skactive": BayesianDesigner(goal=f"{direction}imize")},
            table,
            budget=len(table),
            n_seeds=options.campaign_seeds,
            n_initial=5,
            stop_at=close_enough,
            space_filling=False,
            n_jobs=options.n_jobs,
            progress=False,
        )
        needed = result.spent_to_reach(close_enough)
        by_chance = (len(table) + 1) / (np.sum(gaps <= close_enough) + 1)
        rows[name] = {
            "settings": len(table),
            "skactive": needed["skactive"].mean(),
            "random": needed["random"].mean(),
            "random, exact": by_chance,
            "ratio": needed["skactive"].mean() / by_chance,
            "ratio of medians": needed["skactive"].median() / needed["random"].median(),
        }
    table = pd.DataFrame(rows).T
    table.loc["geometric mean"] = table.filter(like="ratio").apply(geometric_mean)
    print("Mean runs to a top-1% setting", table, sep="\n")


def step_seconds(method, problem, n_runs, seed):
    """CPU seconds to take in a history and suggest, then to take in one more run and suggest."""
    rng = np.random.default_rng(seed)
    runs = [{name: rng.uniform(*d) for name, d in problem.space.items()} for _ in range(n_runs)]
    optimiser, seconds = method(problem.space, seed), []
    for _ in range(2):
        results, start = [problem.value(run) for run in runs], time.process_time()
        optimiser.tell(runs, results)
        if method is OptunaGP:
            start = time.process_time()  # its telling is only bookkeeping, so it is not charged
        runs = [optimiser.ask()]
        seconds.append(time.process_time() - start)
    return seconds


def speed(options):
    rows = {}
    for name in "hartmann-6", "ackley-6":
        for n_runs in 50, 200:
            ours, optuna = (
                np.median([step_seconds(method, HELD_OUT[name], n_runs, s) for s in range(11)], 0)
                for method in (Skactive, OptunaGP)
            )
            for fit, mine, theirs in zip(("first", "resumed"), ours, optuna, strict=True):
                rows[name, n_runs, fit] = 1e3 * mine, 1e3 * theirs, theirs / mine
    print(pd.DataFrame(rows, index=["skactive ms", "optuna ms", "times faster"]).T)
    print(f"2,000 runs: {step_seconds(Skactive, HELD_OUT['hartmann-6'], 2000, 0)[0]:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (regret, campaigns, speed)}
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    command.add_argument("--campaign-seeds", type=int, default=50)
    options = command.parse_args()
    pd.set_option(
        "display.width", 120, "display.max_columns", 12, "display.float_format", "{:.3g}".format
    )
    with threadpool_limits(1):
        for part in options.parts:
            parts[part](options)
