"""A pool of rows, and the labels that have come in."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from skactive.inputs import (
    Array,
    Bools,
    Ints,
    Keys,
    Rows,
    as_rows,
    as_targets,
    concat_rows,
    infer_labels,
    match_columns,
    missing_mask,
    n_rows,
    row_keys,
    take_rows,
)


@dataclass(frozen=True)
class Labels:
    """The rows of a fit and everything taught since. Positions in ``pool`` never shift.

    Parameters
    ----------
    pool : rows
    is_open : ndarray of bool
        The rows of the pool that may still be offered.
    X, y : rows and ndarray
        All labelled rows, whether from the pool or not.
    per_row : dict
        Arguments of ``fit`` with one value for each labelled row, such as ``sample_weight``.
    params : dict
        Its other arguments.
    """

    pool: Rows
    is_open: Bools
    X: Rows
    y: Array
    per_row: dict[str, Rows]
    params: dict[str, Any]

    @classmethod
    def read(cls, X: Rows, y: Any, params: dict[str, Any]) -> Self:
        """Split rows into the labelled ones and those whose target is None, NaN or ``pd.NA``."""
        X, y = as_rows(X), as_targets(y)
        if y.ndim == 0 or len(y) != n_rows(X):
            given = len(y) if y.ndim else "a single value"
            raise ValueError(
                f"y needs one entry for each of the {n_rows(X)} rows of X, with None or NaN where "
                f"there is no label; got {given}."
            )
        missing = missing_mask(y)
        known = np.flatnonzero(~missing)
        per_row = {
            name: take_rows(value, known)
            for name, value in params.items()
            if is_list_like(value, allow_sets=False)
            and not isinstance(value, dict)
            and n_rows(value) == len(y)
        }
        others = {name: value for name, value in params.items() if name not in per_row}
        return cls(X, missing, take_rows(X, known), infer_labels(y[known]), per_row, others)

    @property
    def fit_params(self) -> dict[str, Any]:
        """The keyword arguments for a fit on the labelled rows."""
        return self.params | self.per_row

    def taught(self, X: Rows, y: Any, params: dict[str, Any], at: Ints | None = None) -> Self:
        """Add labelled rows, and close the pool's rows ``at``, or else all their copies."""
        new = self.read(match_columns(as_rows(X), self.pool), y, params)
        is_open = self.is_open.copy()
        is_open[is_among(self.pool, row_keys(new.X)) if at is None else at] = False
        if not len(new.y):
            return replace(self, is_open=is_open)
        if not len(self.y):
            return replace(new, pool=self.pool, is_open=is_open, params=self.params | new.params)
        if new.per_row.keys() != self.per_row.keys():
            raise ValueError(
                f"The earlier rows came with {sorted(self.per_row)} and the new ones with "
                f"{sorted(new.per_row)}; pass the same arguments each time."
            )
        y = infer_labels(np.concatenate([self.y.astype(object), new.y.astype(object)]))
        per_row = {name: np.concatenate([self.per_row[name], v]) for name, v in new.per_row.items()}
        X = concat_rows([self.X, new.X])
        return type(self)(self.pool, is_open, X, y, per_row, self.params | new.params)


def is_among(X: Rows, keys: Keys) -> Bools:
    """Mark the rows of ``X`` that have one of these keys."""
    if not len(keys):
        return np.zeros(n_rows(X), dtype=bool)
    return np.asarray(pd.Index(row_keys(X)).isin(keys))
