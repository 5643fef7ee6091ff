"""How often the designer's 95% intervals hold, and whether it follows up a hit.

    python -m benchmarks.honesty DATA_FOLDER [--parts intervals tables hits] [--halves untuned]

Half of the campaigns are space-filling, and half optimise in batches of five.
"""

from itertools import product

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import load_table, parser, read_index
from benchmarks.lab_responses import TUNING, UNTUNED
from skactive import BayesianDesigner, GaussianProcess, MetaWarmStart, Space

HALVES = {"tuning": TUNING, "untuned": UNTUNED}
SIZES = 10, 20, 40
PAST_TASKS, PAST_RUNS = 4, 30


def past(response, rng):
    runs = [response.space.sample(PAST_RUNS, random_state=rng) for _ in range(PAST_TASKS)]
    results = [response.measure(part, rng.normal(), rng) for part in runs]
    tasks = np.repeat(range(PAST_TASKS), PAST_RUNS)
    return MetaWarmStart(random_state=0).fit(pd.concat(runs), np.concatenate(results), tasks)


def campaign(response, is_warm, seed):
    """Yield the designer at each size, with the true response."""
    rng = np.random.default_rng(seed)
    meta, shift = past(response, rng) if is_warm else None, rng.normal()
    designer = BayesianDesigner(goal="maximize", space=response.space, meta_model=meta)
    designer.set_params(random_state=seed)
    spread = response.space.sample(max(SIZES), "sobol", rng)
    for done in range(0, max(SIZES), 5):
        runs = designer.suggest(5) if seed % 2 else spread[done : done + 5]
        designer.teach(runs, response.measure(runs, shift, rng))
        if done + 5 in SIZES:
            yield designer, lambda runs: np.asarray(response.mean(runs, shift), dtype=float)


def holds(table, truth, prefix=""):
    return np.mean((table[f"{prefix}lower"] <= truth) & (truth <= table[f"{prefix}upper"]))


def width(table, scale, prefix=""):
    return np.median(table[f"{prefix}upper"] - table[f"{prefix}lower"]) / scale


def intervals(responses, n_seeds):
    """Coverage, and widths as shares of the response's range."""
    rows = []
    for (kind, response), start, seed in product(
        responses.items(), ["cold", "warm"], range(n_seeds)
    ):
        others = response.space.sample(100_000, random_state=seed)
        for designer, truth in campaign(response, start == "warm", seed):
            best = designer.predict_best().to_frame().T.infer_objects()
            elsewhere, values = designer.explain(others[:200]), truth(others)
            row = {"kind": kind, "start": start, "runs": len(designer.history_)}
            row["at best"], row["elsewhere"] = (
                holds(best, truth(best)),
                holds(elsewhere, values[:200]),
            )
            row["width at best"] = width(best, np.ptp(values))
            row["width elsewhere"] = width(elsewhere, np.ptp(values))
            row["overpromised"] = best["predicted"].item() > values.max() + 0.1 * np.ptp(values)
            rows.append(row)
    table = pd.DataFrame(rows)
    for by in ["start"], ["start", "runs"], ["kind"]:
        summaries = {name: "median" if "width" in name else "mean" for name in list(table)[3:]}
        print(table.groupby(by).agg(summaries).round(3), end="\n\n")


def real_tables(data):
    """Yield each campaign's name, runs and results, with higher results better."""
    index = read_index(data, "campaigns")
    for name in index.index[~index.index.str.startswith("family_")]:
        X, y = load_table(data, "campaigns", name)
        yield name, X, y * (1 if index.loc[name, "direction"] == "max" else -1)


def tables(data, n_seeds):
    """Coverage of the intervals for one measurement, on the rows that were not taught."""
    rows = []
    for (name, X, y), n, seed in product(real_tables(data), SIZES, range(n_seeds)):
        taught, rest = np.split(np.random.default_rng(seed).permutation(len(y))[: n + 200], [n])
        designer = BayesianDesigner(goal="maximize", space=Space.from_table(X), random_state=seed)
        told = designer.fit(X.iloc[taught], y.iloc[taught]).explain(X.iloc[rest])
        held = holds(told, y.to_numpy()[rest], "measurement_")
        rows.append((name, n, held, width(told, np.ptp(y), "measurement_")))
    table = pd.DataFrame(rows, columns=["table", "runs", "holds", "width"])
    print(table.pivot_table(["holds", "width"], "table", "runs", margins=True).round(3), end="\n\n")


def reaches_peak(response, estimator, seed):
    """Start from 24 runs on the floor and one hit, and allow 15 more."""
    rng, pool = np.random.default_rng(seed), response.space.sample(4000, random_state=seed)
    height = np.asarray(response.mean(pool, 0.0))
    share = (height - height.min()) / np.ptp(height)
    floor, hits = np.flatnonzero(share < 0.03), np.flatnonzero((share > 0.2) & (share < 0.5))
    runs = pool.iloc[[*floor[:24], hits[0]]]
    designer = BayesianDesigner(estimator, goal="maximize", space=response.space, random_state=seed)
    for _ in range(16):
        runs = designer.teach(runs, response.measure(runs, 0.0, rng)).suggest()
    return np.max(response.mean(designer.history_, 0.0)) > height.min() + 0.9 * np.ptp(height)


def hits(responses, n_seeds):
    for kind in "peak", "hits":
        for name, estimator in {"default": None, "warp=False": GaussianProcess(warp=False)}.items():
            reached = [reaches_peak(responses[kind], estimator, seed) for seed in range(n_seeds)]
            print(f"{kind}, {name}: {sum(reached)} of {n_seeds} reach the peak")


def main():
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", default=["intervals", "tables", "hits"])
    options.add_argument("--halves", nargs="+", default=list(HALVES))
    options.add_argument("--seeds", type=int, default=20)
    options = options.parse_args()
    with threadpool_limits(1):
        for half, part in product(options.halves, [intervals, hits]):
            if part.__name__ in options.parts:
                print(f"## {part.__name__}, {half}")
                part(HALVES[half], options.seeds)
        if "tables" in options.parts:
            tables(options.data, options.seeds)


if __name__ == "__main__":
    main()
