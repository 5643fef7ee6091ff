"""What a meta model's tasks say about today's space."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import Floats, Objective
from skactive.meta import MetaWarmStart
from skactive.meta.overlap import Overlap
from skactive.models.gp.transfer import Surfaces
from skactive.spaces import Space


@dataclass(frozen=True)
class Past:
    """The past tasks' responses over today's space, and their weights before any new result."""

    overlap: Overlap
    surfaces: Surfaces
    weights: pd.Series
    #: What the meta-features add to the weights.
    trend: Floats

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
    weights, trend = meta_model.mixture(meta_features)
    tasks = pd.Index(list(meta_model.tasks_), name="task", tupleize_cols=False)
    return Past(*meta_model.past_.read(space, emphasis), pd.Series(weights, tasks), trend)
