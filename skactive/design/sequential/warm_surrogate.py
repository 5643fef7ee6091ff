"""The surrogate of a campaign that starts from past ones."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

from skactive.design.sequential.surrogate import Surrogate, known_noise, make_surrogate
from skactive.design.warm.blend import Blend, share_by_count, share_by_evidence
from skactive.design.warm.past import Past, check_meta_model, recall
from skactive.design.warm.process import WarmProcess
from skactive.inputs import Records, Status
from skactive.models.beliefs import Belief, RegressionBelief, unwrap
from skactive.models.beliefs.families import own_process
from skactive.models.beliefs.gaussian import LatentBelief
from skactive.models.gp.latent import LatentProcess
from skactive.models.gp.regressor import set_latent
from skactive.models.gp.warping import ScaledResults
from skactive.spaces import Space


@dataclass(frozen=True, kw_only=True)
class WarmSurrogate(Surrogate):
    """A process whose prior is the past, which gives way to the estimator as that proves better.

    Parameters
    ----------
    meta_model : MetaWarmStart
    meta_features : Series, dict or None
    n_initial : int
        How many results the estimator needs before it is consulted.
    """

    meta_model: Any
    meta_features: Any
    n_initial: int

    def __post_init__(self) -> None:
        check_meta_model(self.meta_model, self.objective)
        if is_classifier(self.template) or self.history.records.y.ndim > 1:
            raise ValueError("meta_model needs a regressor and one number as each run's result.")

    @cached_property
    def estimator(self) -> Any:
        """The user's estimator as it is, or the library's process with the past as its prior."""
        estimator, space = self._cold.estimator, self._space
        is_warm = self._is_own and self._cold_share < 0.5
        if not is_warm or unwrap(estimator).model.space_ is not space:
            return estimator
        process = unwrap(estimator := deepcopy(estimator)).model
        set_latent(process, space, self.process)
        process.space = self.history.space
        return estimator

    @cached_property
    def process(self) -> WarmProcess:
        """The belief whose prior is the past; it exists before any result."""
        history, own = self._cold.history, own_process(self.template)
        rows, y = history.done.X, history.done.y
        noise, relative = known_noise(history.done, getattr(own, "noise", None))
        if not len(y):
            # Until a run succeeds, failures count as equal results, or the past's best settings
            # would be tried for ever.
            rows, noise = history.rows_where(Status.FAILED), None
            y, relative = np.zeros(len(rows)), np.ones(len(rows))
        warps = noise is None and getattr(own, "warp", True)
        y, relative = (y, relative) if len(y) else (np.zeros(1), np.ones(1))
        past, unit = self._recall(self._space), self._space.to_unit(rows)
        scaled = ScaledResults(unit, y, self.objective.emphasis, warps, relative)
        return WarmProcess.fit(past, unit, scaled, noise, warps)

    @property
    def trust(self) -> float:
        """The probability that the campaign follows the past."""
        return self.process.trust * (1 - self._cold_share if self._is_own else 1) * self.is_warm

    @property
    def is_warm(self) -> bool:
        return not self.process.past.surfaces.is_noise

    @property
    def latest(self) -> LatentProcess | None:
        return self._cold.latest if "_cold" in vars(self) else self.last

    @property
    def needs_ranges(self) -> bool:
        return True

    def fit(self) -> None:
        self._cold.fit()

    def latent_belief(self) -> Belief:
        if self.history.space is None:
            return self.belief()
        if self._is_own and self._cold_share >= 0.5:
            return self._cold.latent_belief()
        warm, is_smooth = self.process, True
        posterior = warm.posterior
        if not self._is_own and self._cold_share:
            cold = cast(RegressionBelief, self.belief())
            posterior = Blend(warm, cold, self._space, self._cold_share).posterior
            is_smooth = cold.is_smooth
        records = Records.of(warm.unit, warm.targets)
        scale = warm.warp.forward, lambda *z: warm.warp.inverse(*z)[0]
        return LatentBelief(posterior, records, *scale, self.seed, is_smooth)

    @cached_property
    def _is_own(self) -> bool:
        """Whether the estimator is the library's process, on the results as they are."""
        if own_process(self.template) is None or not len(self.history.done):
            return own_process(self.template) is not None
        return not unwrap(self._cold.estimator).target_steps

    @cached_property
    def _cold_share(self) -> float:
        if len(self.history.done) < self.n_initial or not self.history.is_informed:
            return 0.0
        if not self.is_warm:
            return 1.0
        if self._is_own:
            return share_by_evidence(self.process, unwrap(self._cold.estimator).model.latent_)
        return share_by_count(self.process)

    @cached_property
    def _cold(self) -> Surrogate:
        """The plain surrogate; with no space given, within its runs and the past's levels."""
        history = self.history
        if history.space is None:
            if not len(history):
                raise NotFittedError("This needs a space or at least one run.")
            history = history.within(self._recall(Space.from_table(history.rows)).overlap.widened)
        return make_surrogate(self.template, history, self.objective, self.seed, self.last)

    @property
    def _space(self) -> Space:
        return cast(Space, self._cold.history.space)

    def _recall(self, space: Space) -> Past:
        return recall(self.meta_model, self.meta_features, space, self.objective.emphasis)
