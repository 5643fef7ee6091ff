"""Judge given candidates, whose numbers may have been through a file or a keyboard."""

import numpy as np
import pandas as pd

from skactive.inputs import Bools, Floats, Keys, Rows, row_keys
from skactive.spaces.space import Space

_SINGLE_PRECISION = 1e-7
_ROUNDING = 0.005  # of a factor's range: thirds of a mixture are written as 0.33
_KEPT_BITS = 36  # about eleven digits


def allowed(space: Space, values: Floats) -> Bools:
    """Tell which candidates keep to the bounds and constraints; an error if none does."""
    linear, span = space.linear, space.linear.high - space.linear.low
    blur = _SINGLE_PRECISION * np.abs(values) + 1e-14 * span  # 1 - 0.9 - 0.1 is below zero
    rounding = _ROUNDING * span * linear.continuous
    inside = ((values >= linear.low - blur) & (values <= linear.high + blur)).all(axis=1)
    inside &= (values @ linear.A_ub.T - linear.b_ub <= blur @ abs(linear.A_ub).T).all(axis=1)
    miss = np.abs(values @ linear.A_eq.T - linear.b_eq)
    inside &= (miss <= (blur + rounding) @ abs(linear.A_eq).T).all(axis=1)
    inside[inside] = space.passes_function(values[inside])
    if len(values) and not inside.any():
        raise ValueError(f"No candidate keeps to the bounds and constraints of {space!r}.")
    return np.asarray(inside)


def blurred_keys(rows: Rows) -> Keys:
    """Keys of rows that ignore the last digits, which CSV and Excel change."""
    if isinstance(rows, np.ndarray) and rows.dtype == object and rows.ndim == 2:
        rows = pd.DataFrame(rows)
    if isinstance(rows, pd.DataFrame):
        rows = rows.infer_objects().copy()
        names = rows.columns[rows.dtypes.isin([np.dtype(float), pd.Float64Dtype()])]
        rows[names] = _blurred(rows[names].to_numpy(float, na_value=np.nan))
    elif isinstance(rows, np.ndarray) and rows.dtype == float:
        rows = _blurred(rows)
    return row_keys(rows)


def _blurred(numbers: Floats) -> Floats:
    mantissa, exponent = np.frexp(numbers)
    return np.ldexp(np.rint(mantissa * 2.0**_KEPT_BITS), exponent - _KEPT_BITS)
