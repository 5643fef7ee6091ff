"""What a meta model's tasks say about today's space, worked out once and remembered."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.utils.validation import check_is_fitted

from skactive.design.warm.overlap import Overlap, stack_runs
from skactive.design.warm.surfaces import Surfaces
from skactive.inputs import Floats, Objective, as_frame
from skactive.meta import MetaWarmStart
from skactive.spaces import Space

_MOST_REMEMBERED = 4
Value = TypeVar("Value")


@dataclass(frozen=True)
class Past:
    """The past tasks' responses over today's space, and their weights before any new result."""

    overlap: Overlap
    surfaces: Surfaces
    weights: pd.Series

    def at(self, unit: Floats) -> tuple[Floats, Floats]:
        """The runs as the kernel takes them, and each task's standardised response there."""
        inputs = self.surfaces.kernel.embed(self.overlap.to_box(unit))
        return inputs, self.surfaces(inputs)


def check_meta_model(meta_model: Any, objective: Objective) -> None:
    """Refuse anything but a fitted meta model whose idea of better is the designer's."""
    if not isinstance(meta_model, MetaWarmStart):
        raise TypeError(f"meta_model must be a fitted MetaWarmStart or None; got {meta_model!r}.")
    check_is_fitted(meta_model, msg="meta_model has no past tasks yet; call its fit first.")
    fitted_with = {bool(task.greater_is_better) for task in meta_model.tasks_.values()}
    if objective and fitted_with != {(higher := objective.greater_is_better)}:
        raise ValueError(
            f"The goal is to {'maximize' if higher else 'minimize'}, but meta_model has "
            f"greater_is_better={not higher}. Fit it with greater_is_better={higher}, on results "
            "where that holds."
        )


def recall(
    meta_model: MetaWarmStart, meta_features: Any, space: Space, emphasis: str | None
) -> Past:
    """Return the past as it bears on ``space``."""
    memory = _MEMORIES.get(meta_model)
    if memory is None or memory.tasks is not meta_model.tasks_:
        memory = _MEMORIES[meta_model] = _Memory(meta_model)
    overlap, surfaces = memory.readings.get((space, emphasis), lambda: memory.read(space, emphasis))
    weigh = partial(meta_model.task_weights, meta_features)
    weights = memory.weights.get(_as_text(meta_features), weigh)
    return Past(overlap, surfaces, weights)


def _as_text(meta_features: Any) -> str:
    """A key that tells descriptions apart; a pandas object's own text would round and elide."""
    if is_into_dataframe(meta_features):
        meta_features = as_frame(meta_features)
    is_pandas = isinstance(meta_features, pd.Series | pd.DataFrame)
    return repr(meta_features.to_dict() if is_pandas else meta_features)


class _Recent:
    """The last few values by their keys, which need not be hashable."""

    def __init__(self) -> None:
        self.entries: list[tuple[Any, Any]] = []

    def get(self, key: Any, make: Callable[[], Value]) -> Value:
        found = [entry for entry in self.entries if entry[0] == key] or [(key, make())]
        others = [entry for entry in self.entries if entry is not found[0]]
        self.entries = [found[0], *others][:_MOST_REMEMBERED]
        value: Value = found[0][1]
        return value


class _Memory:
    """What has been worked out from one state of a meta model."""

    def __init__(self, meta_model: MetaWarmStart) -> None:
        self.tasks, self.runs = meta_model.tasks_, stack_runs(meta_model.tasks_)
        self.readings, self.weights = _Recent(), _Recent()

    def read(self, space: Space, emphasis: str | None) -> tuple[Overlap, Surfaces]:
        overlap, results = Overlap(self.runs, space), [task.y for task in self.tasks.values()]
        runs = np.split(overlap.unit, np.cumsum([len(y) for y in results])[:-1])
        usable = [~np.isnan(unit).any(axis=1) for unit in runs]
        runs = [unit[rows] for unit, rows in zip(runs, usable, strict=True)]
        results = [y[rows] for y, rows in zip(results, usable, strict=True)]
        content = overlap.box, emphasis, [part.tobytes() for part in (*runs, *results)]
        fit = partial(Surfaces, overlap.box, runs, results, emphasis)
        return overlap, _SURFACES.get(content, fit)


# Kept beside the meta models rather than in them, since using one must not change it.
_MEMORIES: WeakKeyDictionary[MetaWarmStart, _Memory] = WeakKeyDictionary()
# Kept by content, so that clones of a meta model share the slow part.
_SURFACES = _Recent()
