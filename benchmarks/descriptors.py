"""What descriptors of levels save: the area under the regret curve, with them over without.

    python -m benchmarks.descriptors DATA_FOLDER

Meaningless descriptors are the same rows, dealt out to the levels at random.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.common import geometric_mean, load_table, parser
from skactive import BayesianDesigner, Categorical, Space, compare_designers

N_STARTS, N_RUNS, N_SEEDS = 3, 40, 32


def read(data, name):
    return pd.read_csv(Path(data, "multiobjective", f"{name}.csv.gz"), keep_default_na=False)


def reaction(data, name, n_factors, result):
    """A screen of reagents that were described by quantum chemistry."""
    table, long = read(data, name), read(data, f"{name}_descriptors")
    wide = {
        factor: part.pivot_table("value", "level", "descriptor")
        for factor, part in long.groupby("column")
    }
    return table.iloc[:, :n_factors].assign(target=table[result]), wide


def dyes(data, result):
    """Molecules made of three fragments, each described by the counts of pieces of its SMILES."""
    table, counter = (
        read(data, "dye_lasers"),
        CountVectorizer(analyzer="char", ngram_range=(1, 3), lowercase=False),
    )
    names = {factor: table[factor].unique() for factor in table.columns[:3]}
    wide = {
        f: pd.DataFrame(counter.fit_transform(smiles).toarray(), smiles)
        for f, smiles in names.items()
    }
    return table.iloc[:, :3].assign(target=table[result]), wide


def library(data, name):
    """Up to 1,000 rows of a table as the levels of one factor, described by its columns."""
    X, y = load_table(data, "regression", name)
    X = X.select_dtypes("number").sample(frac=1, random_state=0).iloc[:1000]
    names = [f"item {row}" for row in X.index]
    return pd.DataFrame({"item": names, "target": y[X.index].to_numpy()}), {
        "item": X.set_axis(names)
    }


def tasks(data):
    """The tables used for tuning, then the others."""
    suzuki = data, "suzuki_conversion_selectivity", 4
    tuning = {
        "suzuki conversion": reaction(*suzuki, "objective_conversion"),
        "suzuki selectivity": reaction(*suzuki, "objective_selectivity"),
        "dye rate": dyes(data, "fluo_rate"),
        "concrete": library(data, "concrete"),
        "cpu_act": library(data, "cpu_act"),
    }
    return tuning, {
        "arylation": reaction(data, "arylation_yield_cost", 5, "yield"),
        "dye peak": dyes(data, "peak_score"),
        "qsar_fish": library(data, "qsar_fish"),
        "wine_red": library(data, "wine_red"),
    }


def area(table, descriptors, seeds, n_jobs=None):
    """The mean regret over a campaign's runs and over seeds, as a share of the table's range."""
    space = Space.from_table(table.drop(columns="target"))
    factors = {name: Categorical(space.factors[name].levels, d) for name, d in descriptors.items()}
    designer = BayesianDesigner(goal="maximize", space=space.with_factors(factors))
    options = {"n_initial": N_STARTS, "space_filling": False, "progress": False, "target": "target"}
    result = compare_designers(
        {"ours": designer}, table, N_RUNS, len(seeds), n_jobs, random_state=seeds[0], **options
    )
    return result.scores("ours").to_numpy().mean() / np.ptp(table["target"])


def meaningless_area(table, descriptors, seeds, n_jobs=None):
    """The same over four shuffles, since one can be lucky."""
    areas = []
    for part in np.array_split(seeds, 4):
        shuffled = {
            n: d.sample(frac=1, random_state=part[0]).set_axis(d.index)
            for n, d in descriptors.items()
        }
        areas.append([area(table, each, part.tolist(), n_jobs) for each in (shuffled, {})])
    return np.divide(*np.mean(areas, axis=0))


if __name__ == "__main__":
    options, seeds = parser(__doc__).parse_args(), range(N_SEEDS)
    for half, tables in zip(("tuning", "held-out"), tasks(options.data), strict=True):
        rows = {}
        for name, (table, given) in tables.items():
            plain, real = (area(table, each, seeds, options.n_jobs) for each in ({}, given))
            rows[name] = real / plain, meaningless_area(table, given, seeds, options.n_jobs)
        ratios = pd.DataFrame(rows, index=["descriptors", "meaningless"]).T
        ratios.loc["geometric mean"] = ratios.apply(geometric_mean)
        print(half, ratios.round(2), sep="\n")
