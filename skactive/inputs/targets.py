"""Targets that are only partly known."""

from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs.types import Array, Bools


def as_targets(y: Any) -> Array:
    """Turn ``y`` into an array without changing the type of its labels."""
    targets = np.asarray(y)
    if targets.dtype.kind == "U" and not isinstance(y, np.ndarray):
        # NumPy would spell a NaN among texts as the label "nan".
        return np.asarray(y, dtype=object)
    if targets.dtype.kind == "f" and hasattr(y, "to_list") and np.isnan(targets).any():
        # A nullable integer or categorical series becomes float to make room for its gaps.
        return np.asarray(y.to_list(), dtype=object)
    return targets


def missing_mask(y: Any) -> Bools:
    """Mark the rows whose target, or any of whose outputs, is None, NaN or ``pd.NA``."""
    missing = np.asarray(pd.isna(as_targets(y)), dtype=bool)
    return np.asarray(missing.any(axis=tuple(range(1, missing.ndim))))


def infer_labels(y: Any) -> Array:
    """Give complete targets back the type that holding gaps took from them."""
    targets = as_targets(y)
    if targets.dtype != object:
        return targets
    return np.asarray(pd.Series(targets.ravel()).infer_objects()).reshape(targets.shape)
