"""The default catalogue of feature functions."""

import pandas as pd

from skactive.timeseries.function import DECLARED, FeatureFunction
from skactive.timeseries.functions import KINDS

#: Raise it whenever a function is added, removed or redefined: meta models record it.
CATALOGUE_VERSION = 2
#: The versions whose functions are all in today's catalogue, unchanged.
COMPATIBLE_VERSIONS = ("1", "2")
CATALOGUE: dict[str, FeatureFunction] = {
    name: function
    for kind in KINDS
    for name, function in DECLARED.items()
    if function.compute.__module__ == kind.__name__
}


def kind_of(function: FeatureFunction) -> str:
    """Name the module that declares a function."""
    return function.compute.__module__.rpartition(".")[2]


def feature_catalogue() -> pd.DataFrame:
    """List the functions that :class:`TimeSeriesFeatures` computes by default.

    Returns
    -------
    pandas.DataFrame
        Indexed by name, with each function's ``kind``, ``family``, ``source``, number of
        ``columns``, ``cost`` (microseconds for 500 points, computed alone) and ``description``.

    Examples
    --------
    >>> from skactive import feature_catalogue
    >>> feature_catalogue().query("kind == 'trend'")[["source", "columns"]]
                       source  columns
    name
    linear_trend      tsfresh        5
    agg_linear_trend  tsfresh       48
    """
    table = pd.DataFrame(index=pd.Index(list(CATALOGUE), name="name"))
    functions = list(CATALOGUE.values())
    table["kind"] = list(map(kind_of, functions))
    table["family"] = [function.family for function in functions]
    table["source"] = [function.source for function in functions]
    table["columns"] = [len(function.parameters) for function in functions]
    table["cost"] = [function.cost for function in functions]
    return table.assign(description=[function.compute.__doc__ for function in functions])
