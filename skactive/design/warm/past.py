"""What a meta model's tasks say about today's space."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import Floats, Objective
from skactive.inputs.objective import check_result_names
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
    if objective.has_direction and fitted_with != {(higher := objective.greater_is_better)}:
        raise ValueError(
            f"The goal is to {'maximize' if higher else 'minimize'}, but meta_model has "
            f"greater_is_better={not higher}. Fit it with greater_is_better={higher}, on results "
            "where that holds."
        )


def by_result(meta_model: Any, objective: Objective, names: Sequence[Any]) -> dict[Any, Any]:
    """Each result's meta model. One without a name is that of the only result that it can suit."""
    if isinstance(meta_model, Mapping):
        check_result_names(meta_model, names, "meta_model")
        return {name: model for name, model in meta_model.items() if model is not None}
    if meta_model is None or len(names) == 1:
        return {} if meta_model is None else {names[0]: meta_model}
    check_meta_model(meta_model, Objective())
    sign = 1 if meta_model.greater_is_better else -1
    suited = [name for name, goal in zip(names, objective.each, strict=True) if goal.sign == sign]
    if len(suited) != 1:
        raise ValueError(
            f"Say which result meta_model knows, as in meta_model={{{names[0]!r}: ...}}."
        )
    return {suited[0]: meta_model}


def recall(
    meta_model: MetaWarmStart, meta_features: Any, space: Space, emphasis: str | None
) -> Past:
    """Return the past as it bears on ``space``."""
    weights, trend = meta_model.mixture(meta_features)
    tasks = pd.Index(list(meta_model.tasks_), name="task", tupleize_cols=False)
    return Past(*meta_model.past_.read(space, emphasis), pd.Series(weights, tasks), trend)
