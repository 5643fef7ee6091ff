"""Regret of warm and cold starts on families of real campaigns, and time per suggestion.

    python -m benchmarks.warm_starts DATA_FOLDER [--parts regret speed] [--families NAME ...]

Each task is left out in turn, and the past is 50 random runs of every other task.
"""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import cpu_seconds, geometric_mean, load_table, parser, read_index
from skactive import BayesianDesigner, Categorical, MetaWarmStart, Space, compare_designers

TUNING = ["svm_grid", "buchwald_hartwig", "amidation"]
UNTUNED = ["adaboost_grid", "suzuki_perera", "direct_arylation"]
FURTHER = ["ch_arylation_ligands", "opv_photodegradation"]
DESCRIBED = ["svm_grid", "adaboost_grid"]
PAST_RUNS, NEW_RUNS = 50, 25
CAMPAIGNS_PER_FAMILY, MOST_REPEATS = 80, 15


def load_family(data, name):
    """One row for each task and setting, with higher targets better."""
    X, y = load_table(data, "campaigns", f"family_{name}")
    sign = 1 if read_index(data, "campaigns").loc[f"family_{name}", "direction"] == "max" else -1
    table = X.assign(target=sign * y).groupby(list(X), as_index=False).mean()
    return table, Space.from_table(X.drop(columns="task"))


def sample_past(table, seed):
    return table.sample(frac=1, random_state=seed).groupby("task").head(PAST_RUNS)


def fit_meta(past, space, sign=1, descriptions=None):
    meta = MetaWarmStart(random_state=0)
    return meta.fit(past[space.names], sign * past["target"], past["task"], descriptions)


def shuffled(past, seed):
    """An irrelevant past: each task's results in a random order."""
    rng = np.random.default_rng(seed)
    return past.assign(target=past.groupby("task")["target"].transform(rng.permutation))


def best_in_order(past, new, space):
    """The settings that the past tried, by their mean standardised result."""
    by_task = past.groupby("task")["target"]
    scores = (past["target"] - by_task.transform("mean")) / by_task.transform("std")
    ranked = (
        past.assign(score=scores.fillna(0)).groupby(space.names, as_index=False)["score"].mean()
    )
    return ranked.merge(new).sort_values("score", ascending=False)[space.names]


def optuna_area(first_runs, new, space, budget, seed):
    """Optuna's way to reuse runs: enqueue the past's five best, then let TPE go on.

    Each suggestion is measured at the nearest setting of the table that has not been tried.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    is_level = [isinstance(factor, Categorical) for factor in space.factors.values()]
    table, results, tried = space.encode(new[space.names]), new["target"].to_numpy(), []
    kinds = {
        name: optuna.distributions.CategoricalDistribution(np.unique(column).tolist())
        if level
        else optuna.distributions.FloatDistribution(0, 1)
        for name, column, level in zip(space.names, table.T, is_level, strict=True)
    }
    for run in space.encode(first_runs[:5]).tolist():
        study.enqueue_trial(dict(zip(space.names, run, strict=True)))
    for _ in range(budget):
        trial = study.ask(kinds)
        gaps = table - [trial.params[name] for name in space.names]
        distances = np.where(is_level, gaps != 0, gaps**2).sum(axis=1)
        distances[tried] = np.inf
        tried.append(distances.argmin())
        study.tell(trial, results[tried[-1]])
    return np.mean(results.max() - np.maximum.accumulate(results[tried]))


def areas(table, space, task, seed, descriptions):
    """Each method's mean regret over one campaign, as a share of the task's range."""
    new = table[table["task"] == task].drop(columns="task")
    past = sample_past(table[table["task"] != task], seed)

    def designer(meta=None, described=None):
        return BayesianDesigner(
            goal="maximize", space=space, meta_model=meta, meta_features=described
        )

    meta = fit_meta(past, space, descriptions=descriptions)
    designers = {
        "cold": designer(),
        "warm": designer(meta),
        "negated": designer(fit_meta(past, space, sign=-1)),
        "shuffled": designer(fit_meta(shuffled(past, seed), space)),
        "in order": best_in_order(past, new, space),
    }
    if descriptions is not None:
        designers["described"] = designer(meta, descriptions.loc[task])
    result = compare_designers(
        designers,
        new,
        budget=(budget := min(NEW_RUNS, len(new) // 2)),
        n_seeds=1,
        n_initial=0,
        stop_at=0,
        space_filling=False,
        random_state=seed,
        progress=False,
    )
    span = np.ptp(new["target"])
    curves = {name: result.scores(name).to_numpy().ravel() for name in [*designers, "random"]}
    found = {name: curve.mean() for name, curve in curves.items()}
    found["optuna"] = optuna_area(designers["in order"], new, space, budget, seed)
    found |= {f"{name}, last": curves[name][-1] for name in ("cold", "negated")}
    return {name: regret / span for name, regret in found.items()}


def family_areas(options, name):
    table, space = load_family(options.data, name)
    descriptions = None
    if name in DESCRIBED:
        file = options.data / "campaigns" / "metafeatures" / "hpo_grids.csv"
        descriptions = pd.read_csv(file, index_col="task")
    # A task whose results are all equal has no regret to measure.
    tasks = [task for task, results in table.groupby("task")["target"] if results.nunique() > 1]
    repeats = min(round(CAMPAIGNS_PER_FAMILY / len(tasks)), MOST_REPEATS)
    return pd.DataFrame(
        areas(table, space, task, seed, descriptions) for seed, task in enumerate(tasks * repeats)
    )


def ratios(campaigns):
    means = campaigns.mean()
    return means.drop("cold") / means["cold"]


def regret(options):
    found = {}
    for name in options.families:
        found[name] = campaigns = family_areas(options, name)
        print(f"{name}: {len(campaigns)} campaigns, cold area {campaigns['cold'].mean():.3f}")
        print(ratios(campaigns).round(2).to_dict(), flush=True)
    rng = np.random.default_rng(0)
    for label, names in {"tuning": TUNING, "untuned": UNTUNED, "six": TUNING + UNTUNED}.items():
        if not set(names) <= found.keys():
            continue
        overall = pd.DataFrame(ratios(found[name]) for name in names).dropna(axis="columns")
        resampled = [
            geometric_mean(
                [
                    ratios(found[name].sample(frac=1, replace=True, random_state=rng))["warm"]
                    for name in names
                ]
            )
            for _ in range(300)
        ]
        print(f"Geometric mean, {label}:", overall.apply(geometric_mean).round(3).to_dict())
        print("  90% interval for warm:", np.quantile(resampled, [0.05, 0.95]).round(3))


def bowls(n_tasks, rng):
    """Shifted rugged bowls in six continuous factors, in the form of a family."""
    space = Space({f"x{j}": (0, 1) for j in range(6)})
    runs = space.sample(PAST_RUNS * (n_tasks + 1), random_state=rng)
    tasks = np.arange(len(runs)) // PAST_RUNS
    offsets = runs.to_numpy() - rng.normal(0.4, 0.05, (n_tasks + 1, 6))[tasks]
    target = (0.05 * np.cos(12 * offsets) - offsets**2).sum(axis=1)
    return runs.assign(task=tasks, target=target), space


def milliseconds(table, space, use_query):
    """The mean time to fit and choose one run after 5, 10, ... 25 results."""
    is_new = table["task"] == table["task"].iloc[-1]
    new = table[is_new].sample(frac=1, random_state=0)
    meta = fit_meta(sample_past(table[~is_new], 0), space)

    def step(meta_model, n):
        designer = BayesianDesigner(
            goal="maximize", space=space, meta_model=meta_model, random_state=0
        )
        designer.fit(new[space.names][:n], new["target"][:n])
        return designer.query(new) if use_query else designer.suggest()

    def mean_time(model):
        return 1e3 * np.mean([cpu_seconds(lambda n=n: step(model, n), 5) for n in range(5, 26, 5)])

    first = 1e3 * cpu_seconds(lambda: step(meta, 5), 1)
    cold, warm = mean_time(None), mean_time(meta)
    return {
        "tasks": len(meta.tasks_),
        "cold": cold,
        "warm": warm,
        "ratio": warm / cold,
        "first": first,
    }


def speed(options):
    rng = np.random.default_rng(0)
    timings = {
        "svm_grid, query": milliseconds(*load_family(options.data, "svm_grid"), True),
        "6 continuous, suggest": milliseconds(*bowls(50, rng), False),
        "6 continuous, suggest, more tasks": milliseconds(*bowls(200, rng), False),
    }
    print("Milliseconds", pd.DataFrame(timings).T.round(2).to_string(), sep="\n")


if __name__ == "__main__":
    parts = {"regret": regret, "speed": speed}
    command = parser(__doc__)
    command.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    command.add_argument("--families", nargs="+", default=TUNING + UNTUNED + FURTHER)
    chosen = command.parse_args()
    with threadpool_limits(1):
        for part in chosen.parts:
            parts[part](chosen)
