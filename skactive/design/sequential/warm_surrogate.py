"""The surrogate of a campaign that starts from past ones."""

from copy import copy
from functools import cached_property
from typing import Any, cast

import numpy as np
from sklearn.exceptions import NotFittedError

from skactive.design.sequential.history import History
from skactive.design.sequential.surrogate import EMPHASIS, Surrogate, View
from skactive.design.warm.blend import Blend, share_by_count, share_by_evidence
from skactive.design.warm.past import Past, check_meta_model, recall
from skactive.design.warm.process import WarmProcess
from skactive.models.beliefs import RegressionBelief
from skactive.models.beliefs.gaussian import NativeBelief
from skactive.models.gp.latent import LatentProcess
from skactive.spaces.space import Space


class WarmSurrogate(Surrogate):
    """A process whose prior is the past, which gives way to a surrogate as that proves better.

    Parameters
    ----------
    cold : Surrogate
        The model of the new results alone.
    meta_model : MetaWarmStart
    meta_features : Series, dict or None
    n_initial : int
        How many results the cold model needs before it is consulted.
    """

    def __init__(self, cold: Surrogate, meta_model: Any, meta_features: Any, n_initial: int):
        super().__init__(cold.template, cold.history, cold.direction, cold.seed, cold.last)
        check_meta_model(meta_model, cold.direction)
        if self.task != "regression" or self.history.results.ndim > 1:
            raise ValueError("meta_model needs a regressor and one number as each run's result.")
        self.meta_model, self.meta_features, self.n_initial = meta_model, meta_features, n_initial

    @property
    def latest(self) -> LatentProcess | None:
        return self._cold.latest if "_cold" in vars(self) else self.last

    @cached_property
    def estimator(self) -> Any:
        """The user's estimator as it is, or the library's process with the past as its prior."""
        if not self.is_own:
            return super().estimator
        process = copy(self._cold.estimator)
        process.space = self.history.space
        if self._cold_share < 0.5:
            process.latent_ = self.process
        return process

    @cached_property
    def process(self) -> WarmProcess:
        """The belief whose prior is the past; it exists before any result."""
        history = self._cold.history
        assert history.space is not None
        finished, y = history.done, history.y
        if not len(finished):
            # Until a run succeeds, failures count as equal results, or the past's best settings
            # would be tried for ever.
            finished = np.flatnonzero(history.failed)
            y = np.zeros(len(finished))
        unit = history.space.to_unit(history.rows[finished])
        return WarmProcess.fit(self._recall(history.space), unit, y, EMPHASIS[self.direction])

    @property
    def trust(self) -> float:
        """The probability that the campaign follows the past."""
        return self.process.trust * (1 - self._cold_share if self.is_own else 1)

    def closest_view(self) -> View:
        if not len(self.history.done):
            raise NotFittedError("No run has a result yet, so predictions have no units.")
        return self.table_view() if self.history.space is None else self.warm_view()

    def warm_view(self) -> View:
        """The model to choose by, on unit rows and standardised results."""
        if self.is_own and self._cold_share >= 0.5:
            return self._cold.closest_view()
        warm = self.process
        model, family = cast(Any, warm), "gp"
        if not self.is_own and self._cold_share:
            cold = cast(RegressionBelief, self.table_view().belief)
            model, family = Blend(warm, cold, self._space, self._cold_share), cold.family
        belief = NativeBelief(model, warm.unit, warm.targets, self.seed, family)
        return View(belief, self._space.to_unit, np.asarray, lambda z: warm.warp.inverse(z)[0])

    @cached_property
    def _cold_share(self) -> float:
        if len(self.history.done) < self.n_initial or not self.is_informed:
            return 0.0
        if self.is_own:
            return share_by_evidence(self.process, self._cold.estimator.latent_)
        return share_by_count(self.process)

    @cached_property
    def _cold(self) -> Surrogate:
        """The plain surrogate; with no space given, within its runs and the past's levels."""
        history: History = self.history
        if history.space is None:
            if not len(history):
                raise NotFittedError("This needs a space or at least one run.")
            history = history.within(self._recall(Space.from_table(history.rows)).overlap.widened)
        return Surrogate(self.template, history, self.direction, self.seed, self.last)

    def _recall(self, space: Space) -> Past:
        return recall(self.meta_model, self.meta_features, space, EMPHASIS[self.direction])
