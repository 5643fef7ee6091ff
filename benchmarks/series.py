"""The default search on series: accuracy, speed, regression, noise channels and scale.

The part "peer" needs aeon and torch. Finished data sets are kept in the cache folder.
"""

import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    cpu_seconds,
    geometric_mean,
    is_tuning_family,
    load_series,
    parser,
    read_index,
)
from benchmarks.meta_features import undescribed
from skactive import FeatureSetSearch, load_pretrained

TUNED_REGRESSION = ("Covid3Month", "ChilledWaterPredictor", "HotwaterPredictor", "Tecator")
N_NOISE = 30


def fit_and_predict(model, X_train, y_train, X_test, y_test):
    """Give the accuracy and the CPU seconds on one thread."""
    with threadpool_limits(1):
        start = time.process_time()
        accuracy = np.mean(model.fit(X_train, y_train).predict(X_test) == y_test)
        return {"accuracy": accuracy, "seconds": time.process_time() - start}


def as_channels(X):
    return X.reshape(len(X), -1, X.shape[-1]).astype(float)


def fair_past(data, name):
    """The shipped model without the set's family."""
    family = read_index(data, "timeseries")["family"]
    return load_pretrained().without(family.index[family == family[name]])


def run_accuracy(data, name):
    past, series = fair_past(data, name), load_series(data, name)
    pasts = {"accuracy": past, "no meta trees": undescribed(past)}
    searches = {k: FeatureSetSearch(meta_model=one, random_state=0) for k, one in pasts.items()}
    return {k: fit_and_predict(search, *series)["accuracy"] for k, search in searches.items()}


def run_peer(data, name):
    from aeon.classification.convolution_based import MultiRocketHydraClassifier

    X, y, X_test, y_test = load_series(data, name)
    X, X_test, row = as_channels(X), as_channels(X_test), {}
    ours = partial(FeatureSetSearch, meta_model=fair_past(data, name))
    for label, make in (("ours", ours), ("peer", MultiRocketHydraClassifier)):
        few = np.random.default_rng(0).normal(size=(10, X.shape[1], 32))
        make().fit(few, np.arange(10) % 2).predict(few)  # compiled before the clock starts
        found = fit_and_predict(make(random_state=0), X, y, X_test, y_test)
        row |= {f"{label}_{key}": value for key, value in found.items()}
    return row


def run_regression(data, name):
    X, y, X_test, y_test = load_series(data, name, "series_regression")
    search = FeatureSetSearch(task="regression", random_state=0).fit(X, y)
    return {"rmse": np.sqrt(np.mean((search.predict(X_test) - y_test) ** 2))}


def run_noise(data, name):
    """Hide the channels among white noise and random walks."""
    X, y, X_test, y_test = load_series(data, name)
    rng, row, past = np.random.default_rng(0), {}, fair_past(data, name)

    def padded(clean):
        noise = rng.normal(size=(len(clean), N_NOISE, clean.shape[-1]))
        noise[:, ::2] = noise[:, ::2].cumsum(axis=-1)
        return np.concatenate([noise, as_channels(clean)], axis=1)

    for label, (train, test) in {
        "clean": (X, X_test),
        "noisy": (padded(X), padded(X_test)),
    }.items():
        search = FeatureSetSearch(meta_model=past, random_state=0).fit(train, y)
        row[label] = search.score(test, y_test)
        row[f"{label}_seconds"] = cpu_seconds(partial(search.predict, test))
    noise = {f"dim_{channel}" for channel in range(N_NOISE)}
    return row | {"noise_kept": len(noise.intersection(search.best_channels_))}


def noisy_sines(n_series, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(4, size=n_series)
    times = np.arange(100) + rng.uniform(0, 100, (n_series, 1))
    return np.sin((0.5 + 0.03 * y[:, None]) * times) + rng.normal(0, 1.5, times.shape), y


def fit_many(n_series):
    FeatureSetSearch().fit(*noisy_sines(20, 2))
    search = FeatureSetSearch(random_state=0)
    row = fit_and_predict(search, *noisy_sines(n_series, 0), *noisy_sines(2000, 1))
    row["model_megabytes"] = search.best_estimator_[-1].X_fit_.nbytes / 1e6
    return row | {"peak_gigabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def run_scale(data, n_series):
    with ProcessPoolExecutor(1) as fresh:  # so that the peak is this fit's own
        return fresh.submit(fit_many, n_series).result()


def run(part, names, options):
    rows = {}
    for name in names:
        path = options.cache / "series" / f"{part}-{name}.json"
        if not path.exists():
            row = globals()[f"run_{part}"](options.data, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(row))
        rows[name] = json.loads(path.read_text())
    return pd.DataFrame(rows).T


def by_half(table, index):
    """Give means over the tuning families, the others, and all."""
    halves = index.family[table.index].map(is_tuning_family).map({True: "tuned", False: "untuned"})
    groups = {**dict(list(table.groupby(halves))), "all": table}
    return pd.DataFrame({f"{name} ({len(part)})": part.mean() for name, part in groups.items()})


def main():
    command = parser(__doc__)
    parts = ["accuracy", "regression", "noise", "scale", "peer"]
    command.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = command.parse_args()
    index = read_index(options.data, "timeseries")
    whole = index.query("whole_train and whole_test").dropna(subset="published_HC2")
    if "accuracy" in options.parts:
        for _, sets in whole.groupby(whole.channels > 1):
            table = 100 * run("accuracy", sets.index, options)
            table = table.join(100 * sets[["published_HC2", "published_MR-Hydra"]])
            table["lead"] = table.accuracy - table.published_HC2
            table["trees"] = table.accuracy - table["no meta trees"]
            print(by_half(table, index).round(2), "standard errors", table[["lead", "trees"]].sem())
    if "regression" in options.parts:
        sets = read_index(options.data, "series_regression").rename(lambda n: n[: -len(".npz")])
        table = run("regression", sets.index, options)
        ratios = (table.rmse / sets.published_rmse_DrCIF).dropna()
        halves = ratios.groupby(ratios.index.isin(TUNED_REGRESSION)).agg(geometric_mean)
        print(ratios.round(3), f"tuned {halves[True]:.3f}, untuned {halves[False]:.3f}")
        print(f"all {geometric_mean(ratios):.3f}")
    if "noise" in options.parts:
        table = run("noise", whole.query("n_train * length <= 40_000").index, options)
        print(by_half(table, index).round(4), table[table.noise_kept > 0])
    if "scale" in options.parts:
        print(run("scale", [2000, 10_000, 100_000], options).round(3))
    if "peer" in options.parts:
        # The peer takes long on the others, and falls further behind.
        small = whole.query("(n_train + n_test) * length <= 200_000")
        table = run("peer", small.index, options)
        for _, sets in table.groupby(small.channels > 1):
            ratios = sets.peer_seconds / sets.ours_seconds
            print(by_half(sets, index).round(4), ratios.describe().round(2), geometric_mean(ratios))


if __name__ == "__main__":
    main()
