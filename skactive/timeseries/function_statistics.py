"""Cheap statistics of how each feature function does on one data set."""

from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import paired
from skactive.timeseries import labelled_table as measures


def describe_functions(table: Any, y: Any, column_functions: Any) -> pd.DataFrame:
    """Summarise each function's columns of an extracted table, on at most 150 of its rows.

    Parameters
    ----------
    table : array-like of shape (n, columns)
        The output of :class:`TimeSeriesFeatures`.
    y : array-like of shape (n,)
        The classes.
    column_functions : array-like of shape (columns,)
        The transformer's ``column_functions_``.

    Returns
    -------
    pandas.DataFrame
        One finite row for each function: ``n_columns``; ``n_varying``; ``missing_share``; the
        mean and the highest share of a column's variance that lies between classes
        (``separation_mean``, ``separation_max``); ``neighbour_accuracy`` and ``neighbour_margin``,
        leaving one out; the centred kernel alignment with the classes (``target_alignment``) and
        with the whole table (``redundancy``); and the ``effective_rank``.

    Examples
    --------
    >>> from skactive import TimeSeriesFeatures, describe_functions
    >>> features = TimeSeriesFeatures(["mean", "length"])
    >>> table = features.fit_transform([[0, 1], [0, 2], [8, 9], [9, 9]])
    >>> describe_functions(table, list("aabb"), features.column_functions_)["neighbour_accuracy"]
    mean      1.000000
    length    0.333333
    Name: neighbour_accuracy, dtype: float64
    """
    table, y = np.asarray(table), paired(table, y)
    owners, names = pd.factorize(np.asarray(column_functions))
    if table.shape[1:] != owners.shape:
        raise ValueError(f"Got {len(owners)} column_functions for a table of shape {table.shape}.")
    rows, classes, _ = measures.sample_rows(y, len(table))
    target = measures.target_gram(classes)
    same_class = measures.same_class(classes)
    grams, statistics = [], []
    for owner in range(len(names)):
        block = table[np.ix_(rows, owners == owner)].astype(float, copy=False)
        z = measures.standardise(block)
        gram, separation = z @ z.T, measures.class_separation(z, classes)
        distances = measures.distances_to_others(gram)
        grams.append(gram)
        statistics.append(
            {
                "n_columns": block.shape[1],
                "n_varying": z.shape[1],
                "missing_share": np.count_nonzero(np.isnan(block)) / block.size,
                "separation_mean": separation.mean() if z.size else 0.0,
                "separation_max": separation.max(initial=0),
                "neighbour_accuracy": measures.neighbour_accuracy(distances, same_class),
                "neighbour_margin": measures.neighbour_margin(distances, same_class),
                "target_alignment": measures.alignment(gram, target),
                "effective_rank": np.trace(gram) ** 2 / np.vdot(gram, gram) if z.size else 0.0,
            }
        )
    whole = sum(grams[1:], grams[0])
    redundancy = [measures.alignment(gram, whole) for gram in grams]
    return pd.DataFrame(statistics, index=names).assign(redundancy=redundancy)
