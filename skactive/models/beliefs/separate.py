"""The belief about several results that each have a model of their own."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.multioutput import MultiOutputRegressor, RegressorChain

from skactive.inputs import Floats, Records, Rows
from skactive.models.beliefs.gaussian import LatentBelief
from skactive.models.beliefs.regression import RegressionBelief
from skactive.models.posterior import Posterior
from skactive.spaces import Space


class SeparateBelief(RegressionBelief):
    """Independent beliefs that take the same rows; ``records`` has NaN for a gap."""

    def __init__(self, outputs: list[RegressionBelief], records: Records) -> None:
        super().__init__(outputs[0].estimator, records, outputs[0].seed)
        self._outputs = outputs

    @property
    def outputs(self) -> list[RegressionBelief]:
        return self._outputs

    @property
    def is_smooth(self) -> bool:
        return all(output.is_smooth for output in self._outputs)

    def mean(self, X: Rows) -> Floats:
        return np.column_stack([output.mean(X) for output in self._outputs])

    def _unconditioned(self, X: Rows) -> list[Posterior]:
        return [output.posterior(X) for output in self._outputs]


def for_one_output(estimator: Any) -> Any:
    """The regressor inside a wrapper whose only job is to fit it to several outputs."""
    is_wrapper = isinstance(estimator, MultiOutputRegressor | RegressorChain)
    return estimator.estimator if is_wrapper else estimator


def in_unit_form(belief: RegressionBelief, space: Space) -> RegressionBelief:
    """The same belief on runs in unit form, if it takes tables."""
    if belief.estimator is None:
        return belief
    records = replace(belief.records, X=space.encode(belief.X))

    def posterior(unit: Floats) -> Posterior:
        return belief.posterior(space.decode(unit))

    return LatentBelief(
        posterior, records, belief.warp, belief.unwarp, belief.seed, belief.is_smooth
    )
