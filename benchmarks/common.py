"""Loaders and timers that the benchmarks share."""

import argparse
import time
import tracemalloc
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits


def parser(description):
    """Start a command line with the data folder, the cache folder and the number of workers."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="folder of public benchmark data")
    options.add_argument("--cache", type=Path, default=Path(".cache"), help="finished runs")
    options.add_argument("--n-jobs", type=int, default=None)
    return options


def read_index(data, kind):
    """List the data sets of one kind: classification, regression, campaigns or timeseries."""
    return pd.read_csv(Path(data, kind, "index.csv"), index_col="name").sort_index()


def load_table(data, kind, name):
    """Load a pool or a campaign as a frame of inputs and a series of targets."""
    # "None" is a level in some campaigns, so only an empty cell is missing.
    table = pd.read_csv(Path(data, kind, f"{name}.csv.gz"), keep_default_na=False, na_values=[""])
    return table.drop(columns="target"), table["target"]


def load_series(data, name, kind="timeseries"):
    """Load X_train, y_train, X_test and y_test of a time-series set."""
    with np.load(Path(data, kind, f"{name}.npz")) as arrays:
        return tuple(arrays[part] for part in ("X_train", "y_train", "X_test", "y_test"))


def is_tuning_family(family):
    """Say whether the library's defaults were tuned on this family of time-series sets."""
    return zlib.crc32(family.encode()) % 2 == 0


def cpu_seconds(call, repeats=3):
    """Time ``call`` on one thread, and keep the fastest of several runs."""
    timings = []
    with threadpool_limits(1):
        for _ in range(repeats):
            start = time.process_time()
            call()
            timings.append(time.process_time() - start)
    return min(timings)


def peak_megabytes(call):
    """Measure the most memory that Python and NumPy hold at once for ``call``."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def geometric_mean(values):
    """Average ratios."""
    return float(np.exp(np.mean(np.log(values))))
