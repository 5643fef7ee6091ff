"""The default catalogue of feature functions."""

import pandas as pd

from skactive.timeseries.function import DECLARED, FeatureFunction
from skactive.timeseries.functions import KINDS

#: Raise it whenever a function is added, removed or redefined: meta models record it.
CATALOGUE_VERSION = 1
CATALOGUE: dict[str, FeatureFunction] = {
    name: function
    for kind in KINDS
    for name, function in DECLARED.items()
    if function.compute.__module__ == kind.__name__
}


def feature_catalogue() -> pd.DataFrame:
    """List the functions that :class:`TimeSeriesFeatures` computes by default.

    Returns
    -------
    pandas.DataFrame
        Indexed by name, with each function's ``kind``, ``source``, number of ``columns``,
        ``cost`` (microseconds for 500 points, computed alone) and ``description``.

    Examples
    --------
    >>> from skactive import feature_catalogue
    >>> feature_catalogue().query("kind == 'trend'")[["source", "columns"]]
                       source  columns
    name
    linear_trend      tsfresh        5
    agg_linear_trend  tsfresh       48
    """
    rows = [
        {
            "name": name,
            "kind": function.compute.__module__.rpartition(".")[2],
            "source": function.source,
            "columns": len(function.parameters),
            "cost": function.cost,
            "description": function.compute.__doc__,
        }
        for name, function in CATALOGUE.items()
    ]
    return pd.DataFrame(rows).set_index("name")
