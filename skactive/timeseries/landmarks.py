"""Meta-features of series: how each family of functions, and each plain view, does on a sample.

Errors are z-scores among the families. How hard a data set is says nothing about what
to choose on it; which family does better than the others does.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from skactive.inputs import Array, Floats
from skactive.linalg import solve_ridge
from skactive.timeseries import labelled_table as measures
from skactive.timeseries.batch import SeriesBatch
from skactive.timeseries.catalogue import CATALOGUE, kind_of
from skactive.timeseries.panel import Panel

_VIEW_POINTS, _VIEW_CHANNELS = 64, 4
#: The many small statistics are landmarked by kind.
_GROUPS = {n: kind_of(f) if f.family == "statistics" else f.family for n, f in CATALOGUE.items()}


def series_landmarks(panel: Panel, table: Floats, column_functions: Array, y: Array) -> pd.Series:
    """Describe series, given their feature table. A family that it lacks is NaN."""
    rows, classes, _ = measures.sample_rows(y, len(panel))
    groups, table = pd.Series(column_functions).map(_GROUPS).to_numpy(), table[rows]
    errors = pd.Series(np.nan, list(dict.fromkeys(_GROUPS.values())))
    for group in errors.index.intersection(pd.unique(groups)):
        errors[group] = _error(table.compress(groups == group, axis=1), classes)
    level, spread = np.nan_to_num([errors.mean(), errors.std() + 1e-3], nan=1.0)
    channels = np.arange(min(panel.n_channels, _VIEW_CHANNELS))
    with np.errstate(all="ignore"):
        batch = panel.batch(rows.repeat(len(channels)), np.tile(channels, len(rows)))
        views = {
            f"view_{name}": (_error(values.reshape(len(rows), -1), classes) - level) / spread
            for name, values in _views(batch)
        }
        roughness = pd.Series((batch.diff.std / batch.std).ravel()).median()
    shape = {
        "length": np.median(panel.lengths.max(axis=1)),
        "n_channels": panel.n_channels,
        "roughness": np.nan_to_num(roughness),
        "mean_error": level,
    }
    return pd.concat(
        [((errors - level) / spread).add_prefix("family_"), pd.Series(views | shape, dtype=float)]
    )


def _views(x: SeriesBatch) -> Iterator[tuple[str, Floats]]:
    shares = np.linspace(0, 1, _VIEW_POINTS)
    plain = {"raw": x, "diff": x.diff, "spectrum": x.spectrum, "sorted": x.sorted}
    for name, view in plain.items():
        yield name, view.at(np.rint((view.lengths - 1) * shares).astype(np.intp))
    power = np.abs(np.fft.rfft(np.nan_to_num(x.standardised.values), 2 * x.width)) ** 2
    lags = np.unique(np.geomspace(1, x.width, _VIEW_POINTS).astype(int))
    yield "autocorrelation", np.fft.irfft(power)[:, lags] / x.lengths


def _error(block: Floats, classes: Array) -> float:
    """The leave-one-out error rate of a stiff kernel ridge classifier, softened against ties."""
    z, targets = measures.standardise(block), measures.class_indicators(classes)
    if not z.size or targets.shape[1] < 2:
        return float(1 - targets.mean(axis=0).max())
    z = measures.standardise(z / np.sqrt(1 + z * z))
    kernel = np.exp(-measures.distances_to_others(z @ z.T) / z.shape[1]) + np.eye(len(z))
    inverse = solve_ridge(kernel + 100, np.eye(len(z)), 2.0)
    votes = targets - inverse @ targets / np.diag(inverse)[:, None]
    margins = votes[targets > 0] - np.where(targets > 0, -np.inf, votes).max(axis=1)
    return float(expit(-margins / 0.03).mean())
