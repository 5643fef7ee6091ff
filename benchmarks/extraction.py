"""Time feature extraction beside tsfresh and tsfresh-rs, and compare their values.

python -m benchmarks.extraction DATA_FOLDER [--parts peers memory description]
"""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.common import cpu_seconds, load_series, parser, peak_megabytes, read_index
from skactive import TimeSeriesFeatures, describe_functions, describe_table, feature_catalogue

N_SERIES = 200


def real_series(data, sets, length=None):
    """Take series from the sets in turn, without their padding, cut to ``length``."""
    tables = [load_series(data, name)[0] for name in sets]
    rows = [X[i].ravel() for i in range(N_SERIES) for X in tables if i < len(X)]
    return [x[~np.isnan(x)][:length].astype(float) for x in rows[:N_SERIES]]


def workloads(data):
    index = read_index(data, "timeseries").query("channels == 1 and not has_gaps")
    even, uneven = index[~index.unequal_length], index[index.unequal_length]
    cases = {}
    for length in (100, 500, 2000):
        sets = even[even.length.between(length, 1.5 * length)].drop_duplicates("family").index
        cases[f"length {length}"] = np.array(real_series(data, sets, length))
    cases["unequal lengths"] = real_series(data, uneven.index)
    cases["one series of 500"] = cases["length 500"][:1]
    return cases


def beside_peers(data):
    """Time whole calls, from each library's own input form to its table."""
    import tsfresh
    import tsfresh_rs
    from tsfresh.feature_extraction import EfficientFCParameters

    stock = EfficientFCParameters()
    settings = {
        name: stock[name] for name in feature_catalogue().query("source == 'tsfresh'").index
    }
    options = {"column_id": "id", "default_fc_parameters": settings, "disable_progressbar": True}
    rows, differences = {}, {}
    for case, X in workloads(data).items():
        ids = np.repeat(np.arange(len(X)), [len(x) for x in X])
        frame = pd.DataFrame({"id": ids, "value": np.concatenate(X)})
        features, kept = TimeSeriesFeatures(settings), []

        def reference(frame=frame, kept=kept):
            kept.append(tsfresh.extract_features(frame, n_jobs=0, **options))

        seconds = {
            "tsfresh": cpu_seconds(reference, repeats=1 if len(X) > 1 else 5),
            "tsfresh-rs": cpu_seconds(
                partial(tsfresh_rs.extract_features, frame, n_jobs=1, **options), repeats=5
            ),
            "skactive": cpu_seconds(partial(features.fit_transform, X), repeats=5),
            "whole catalogue": cpu_seconds(partial(TimeSeriesFeatures().fit_transform, X)),
        }
        rows[case] = {name: 1000 * value / len(X) for name, value in seconds.items()}
        differences[case] = count_differences(features, X, kept[0])
    table = pd.DataFrame(rows).T
    for peer in ("tsfresh", "tsfresh-rs"):
        table[f"times {peer}"] = table[peer] / table["skactive"]
    print(f"Milliseconds per series, {len(settings)} functions\n{table.round(3).to_string()}\n")
    differences = pd.DataFrame(differences).loc[lambda d: d.any(axis=1)]
    print(f"Series with a value that is not tsfresh's to 1e-6\n{differences.to_string()}\n")


def count_differences(features, X, reference):
    ours = features.transform(X)
    theirs = reference[features.get_feature_names_out()].replace([np.inf, -np.inf], np.nan)
    differs = ~np.isclose(ours, theirs, rtol=1e-6, atol=1e-9, equal_nan=True)
    return pd.DataFrame(differs.T).groupby(features.column_functions_).any().sum(axis=1)


def memory(data):
    """Measure the default catalogue on random walks: one long series, then ever more short ones."""
    rng = np.random.default_rng(0)
    features = TimeSeriesFeatures().fit(np.zeros((1, 9)))
    features.transform(rng.normal(size=(1, 99)))  # load the compiled loops
    print("Series, length, seconds, peak MB beyond input and output")
    for shape in [(1, 100_000), (1, 1_000_000), (500, 500), (5000, 500)]:
        extract = partial(features.transform, rng.normal(size=shape).cumsum(axis=1))
        output = 8e-6 * shape[0] * len(features.column_functions_)
        print(*shape, f"{cpu_seconds(extract, 1):.2f}", f"{peak_megabytes(extract) - output:.0f}")


def description(data):
    """Time the meta-features and the functions' statistics over the extraction they describe."""
    rows = {}
    for name in read_index(data, "timeseries").index:
        X, y, _, _ = load_series(data, name)
        features = TimeSeriesFeatures()
        table = features.fit_transform(X)
        calls = {
            "describe_table": partial(describe_table, table, y),
            "describe_functions": partial(describe_functions, table, y, features.column_functions_),
        }
        extraction = cpu_seconds(partial(features.transform, X), 1)
        rows[name] = {key: cpu_seconds(call, 1) / extraction for key, call in calls.items()}
    ratios = pd.DataFrame(rows).T
    print(f"\nTime over extraction time, {len(ratios)} training sets")
    print(ratios.agg(["median", "max", "idxmax"]).to_string())


PARTS = {"peers": beside_peers, "memory": memory, "description": description}

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = options.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.data)
