"""Give an estimator the levels of a table as descriptors and, unless it reads them, indicators."""

from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import check_array

from skactive.inputs import Array, Rows
from skactive.inputs.tables import as_seconds, number_or_nan
from skactive.models.bayesian import ParametricModel
from skactive.models.beliefs.unwrap import unwrap
from skactive.models.gp import GaussianProcess
from skactive.models.rivals import RivalModels
from skactive.spaces import Space
from skactive.spaces.domain import described
from skactive.spaces.tables import read_column


def fit_with_levels(
    fit: Callable[[Any, Rows], Any], estimator: Any, table: Rows, space: Space | None
) -> Any:
    """Return ``fit(estimator, table)``, with an encoder in front if the estimator needs one.

    It reads levels itself if it can be fitted on them as text, or cannot be on indicators.
    """
    is_frame = isinstance(table, pd.DataFrame)
    if space is not None:
        names = list(compress(space.names, space.categorical))
    else:
        names = list(table.select_dtypes(exclude=["number", "bool"])) if is_frame else []
    parts = unwrap(estimator)
    takes_levels = (
        isinstance(parts.model, GaussianProcess | ParametricModel | RivalModels) and not parts.steps
    )
    dated = [name for name in table if table[name].dtype.kind in "mM"] if is_frame else []
    names = [name for name in names if name not in dated]
    if not (names or dated) or takes_levels:
        return fit(estimator, table)
    if space is not None and described(space):
        fit = partial(_fit_described, fit, space)
    # Levels that look like numbers would be taken as numbers without an error.
    numeric = [n for n in names if np.isfinite(list(map(number_or_nan, table[n].unique()))).any()]
    probe = table.astype(dict.fromkeys(numeric + dated, str))
    probe[numeric] = "level " + probe[numeric]
    errors = []
    for attempt in range(3):
        try:
            if attempt == 1:
                steps = [("levels", _encoder(names, dated)), ("model", clone(estimator))]
                return fit(Pipeline(steps), table)
            fitted = fit(clone(estimator), table if attempt else probe)
            return fit(estimator, table) if (numeric or dated) and not attempt else fitted
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            errors.append(error)
    errors[1].add_note(f"That was with indicators for {names}. With the levels: {errors[2]}")
    raise errors[1]


def _fit_described(fit: Callable[[Any, Rows], Any], space: Space, model: Any, table: Rows) -> Any:
    describe = FunctionTransformer(_with_descriptors, kw_args={"space": space})
    return fit(Pipeline([("descriptors", describe), ("model", model)]), table)


def _with_descriptors(table: pd.DataFrame, space: Space) -> pd.DataFrame:
    """Add columns such as ``ligand_pc1``, each with a spread of one at most."""
    parts = [table]
    for j, coordinates in described(space).items():
        name = space.names[j]
        positions = read_column(table[name], space.factors[name], allow_unknown=True).astype(int)
        cells = (coordinates / coordinates.std(ddof=0).max()).reindex(positions, fill_value=0.0)
        parts.append(cells.add_prefix(f"{name}_").set_axis(table.index))
    return pd.concat(parts, axis=1)


def fit_steps(estimator: Any, table: Rows) -> Any:
    """Fit the steps before a model that answers from its prior, and check that it takes them."""
    parts = unwrap(estimator)
    for step in parts.steps:
        table = step.fit(table).transform(table)
    if not isinstance(parts.model, ParametricModel | RivalModels):
        check_array(table)
    return estimator


def _encoder(names: list[Any], dated: list[Any]) -> ColumnTransformer:
    indicators = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encode = Pipeline([("text", FunctionTransformer(_as_text)), ("indicators", indicators)])
    times = Pipeline([("seconds", FunctionTransformer(_as_seconds)), ("scale", StandardScaler())])
    parts = [("levels", encode, names), ("times", times, dated)]
    return ColumnTransformer(parts, remainder="passthrough")


def _as_seconds(table: pd.DataFrame) -> Array:
    return np.column_stack([as_seconds(column) for _, column in table.items()])


def _as_text(table: pd.DataFrame) -> Array:
    """As text, any levels can be sorted and compared, None and mixed types included."""
    return table.to_numpy(dtype=object).astype(str)
