"""The one model of a set of past tasks. Each part is worked out when it is first needed."""

from collections.abc import Hashable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from skactive.inputs import Floats
from skactive.meta.coding import Coding
from skactive.meta.columns import ColumnModel
from skactive.meta.overlap import Overlap, stack_runs
from skactive.meta.responses import FactorResponses, Responses, SetResponses
from skactive.meta.similarity import MetaTrees, Mixture, others
from skactive.meta.tasks import PastTask
from skactive.meta.trees import Node, sampling_nodes
from skactive.models.gp.transfer import Surfaces
from skactive.spaces import Space

#: Past this many columns, a Gaussian process cannot learn a length scale for each.
_MOST_FACTORS = 32
_PROFILE_ROWS, _SAMPLING_ROWS, _REMEMBERED = 256, 6000, 4


class PastModel:
    """It never changes, so copies of a meta model share it, and a pickle holds only the tasks."""

    def __init__(self, tasks: dict[Hashable, PastTask], n_trees: int, seed: int) -> None:
        self.tasks, self.n_trees, self.seed = tasks, n_trees, seed
        self.runs, self.ends = stack_runs(tasks), np.cumsum([len(t.y) for t in tasks.values()])
        self.coding = Coding(self.runs)
        if not self.coding.codes:
            raise ValueError("X holds no value.")
        self.descriptions = pd.DataFrame([task.meta_features for task in tasks.values()])
        self.description_coding = Coding(self.descriptions)
        self.last_mixture: tuple[str, Mixture | None] = "", None
        self._readings: list[tuple[Space, str | None, Overlap, Surfaces]] = []

    @property
    def is_of_sets(self) -> bool:
        """Whether every column is an indicator."""
        codes = self.coding.codes
        return all(code.values is not None and np.isin(code.values, [0, 1]).all() for code in codes)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.tasks, self.n_trees, self.seed)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def read(self, space: Space, emphasis: str | None) -> tuple[Overlap, Surfaces]:
        """Give the tasks' responses over a space, with the end of the results that matters."""
        alike = [reading for reading in self._readings if reading[1] == emphasis]
        for known, _, overlap, surfaces in alike:
            if known == space:
                return overlap, surfaces
        overlap = Overlap(self.runs, space)
        same = (
            s
            for *_, o, s in alike
            if o.box == overlap.box and np.array_equal(o.unit, overlap.unit, True)
        )
        surfaces = next(same, None) or self._fit_surfaces(overlap, emphasis)
        self._readings = [(space, emphasis, overlap, surfaces), *self._readings][:_REMEMBERED]
        return overlap, surfaces

    @cached_property
    def responses(self) -> Responses:
        codes, tasks = self.coding.codes, self.tasks.values()
        directions = {task.greater_is_better for task in tasks}
        if self.is_of_sets or len({c.column for c in codes}) > _MOST_FACTORS or len(directions) > 1:
            return SetResponses(self.coding, self.runs, [t.standardized for t in tasks], self.seed)
        emphasis, sign = ("high", 1) if directions.pop() else ("low", -1)
        typical = self.sample(_PROFILE_ROWS)
        return FactorResponses(self.coding, typical, lambda space: self.read(space, emphasis), sign)

    @cached_property
    def meta_trees(self) -> MetaTrees | None:
        if not self.description_coding.codes:
            return None
        profiles = self.responses.predict(self.sample(_PROFILE_ROWS)).T
        profiles -= profiles.mean(axis=1, keepdims=True)
        return MetaTrees(
            self.description_coding, self.descriptions, profiles, self.n_trees, self.seed
        )

    @cached_property
    def column_model(self) -> ColumnModel | None:
        described = [(at, t) for at, t in enumerate(self.tasks.values()) if len(t.column_features)]
        if not described:
            return None
        # Leave one task out: a task's own effects would leak into its inputs.
        effects, statistics, expected, observed = self.responses.effects, [], [], []
        elsewhere = self.left_out() @ effects.to_numpy()
        for at, task in described:
            usable = task.column_features.index.intersection(task.X.columns).intersection(
                effects.columns
            )
            if len(positions := effects.columns.get_indexer(usable)):
                statistics.append(task.column_features.loc[usable])
                expected.append(elsewhere[at, positions])
                observed.append(effects.iloc[at, positions].to_numpy())
        return ColumnModel(statistics, expected, observed, self.seed) if statistics else None

    def mixture(self, description: pd.DataFrame | None) -> Mixture:
        """Blend the tasks for a new one."""
        if description is None or self.meta_trees is None:
            return Mixture(np.full(len(self.tasks), 1 / len(self.tasks)), np.zeros(len(self.tasks)))
        return self.meta_trees.mixture(description)

    def left_out(self) -> Floats:
        """Give each task's blend of the others, one row a task."""
        return others(len(self.tasks)) if self.meta_trees is None else self.meta_trees.left_out()

    def worth(self) -> pd.DataFrame:
        """Correlate each task's scores with what the others predict, by rank."""
        blends = {"without": others(len(self.tasks)), "with": self.left_out()}
        rows = []
        for at, task in enumerate(self.tasks.values()):
            responses = self.responses.predict(task.X)
            table = pd.DataFrame({name: responses @ blend[at] for name, blend in blends.items()})
            rows.append(
                table.assign(score=task.standardized).corr("spearman")["score"][list(blends)]
            )
        return pd.DataFrame(rows).add_suffix("_meta_features")

    def sampling_nodes(self, blend: Floats) -> list[Node]:
        """Grow the sampling tree of a blend of tasks, on its response at the past's rows."""
        rows = self.sample(_SAMPLING_ROWS)
        coded, scores = self.coding.apply(rows), self.responses.predict(rows) @ blend
        return sampling_nodes(self.coding, coded, scores, self.seed)

    def sample(self, most: int) -> pd.DataFrame:
        """Give the same few of the past's rows each time."""
        rows = np.random.default_rng(self.seed).permutation(len(self.runs))[:most]
        return self.runs.iloc[rows].reset_index(drop=True)

    def _fit_surfaces(self, overlap: Overlap, emphasis: str | None) -> Surfaces:
        runs, results = [], []
        for unit, task in zip(
            np.split(overlap.unit, self.ends[:-1]), self.tasks.values(), strict=True
        ):
            usable = ~np.isnan(unit).any(axis=1)
            runs.append(unit[usable])
            results.append(task.y[usable])
        return Surfaces(overlap.box, runs, results, emphasis)
