"""Predict a column's effect on a new task from cheap statistics of that column there."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from skactive.inputs import Floats


class ColumnModel:
    """Regression from a column's statistics, and its effect on other tasks, to its effect.

    ``statistics`` holds one frame a task, indexed by column. ``expected`` and ``observed`` hold
    one value for each of its rows: the effect on the other tasks, and on that task.
    """

    def __init__(
        self,
        statistics: Sequence[pd.DataFrame],
        expected: Sequence[Floats],
        observed: Sequence[Floats],
        seed: int,
    ) -> None:
        self.names = list(dict.fromkeys(name for table in statistics for name in table.columns))
        inputs = np.concatenate(list(map(self._inputs, statistics, expected)))
        leaf = int(np.clip(len(inputs) // 100, 1, 8))
        self.forest = ExtraTreesRegressor(40, min_samples_leaf=leaf, max_features=0.5)
        self.forest.set_params(random_state=seed).fit(inputs, np.concatenate(observed))

    def predict(self, statistics: pd.DataFrame, expected: Floats) -> Floats:
        """Estimate the effect of each row's column."""
        if absent := [name for name in self.names if name not in statistics.columns]:
            raise ValueError(f"column_features lacks {absent}, which were there in fit.")
        return np.asarray(self.forest.predict(self._inputs(statistics, expected)))

    def _inputs(self, statistics: pd.DataFrame, expected: Floats) -> Floats:
        # A column competes with the others of its task, so its standing among them counts too.
        table = statistics.reindex(columns=self.names).to_numpy(float)
        offsets = np.where(np.isnan(table), 0.0, table)
        offsets -= offsets.sum(axis=0) / np.maximum((~np.isnan(table)).sum(axis=0), 1)
        offsets[np.isnan(table)] = 0.0
        standing = offsets / np.maximum(offsets.std(axis=0), 1e-12)
        return np.column_stack([np.arcsinh(table), standing, expected])
