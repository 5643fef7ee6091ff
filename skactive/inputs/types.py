"""Names for the kinds of value that pass between layers."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

#: Whatever an estimator takes: array, data frame, sparse matrix, list of texts, panel of series.
Rows: TypeAlias = Any
Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
Rng: TypeAlias = np.random.Generator
