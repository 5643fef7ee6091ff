"""The surrogate of a campaign that starts from past ones."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from skactive.design.sequential.history import History
from skactive.design.sequential.surrogate import EMPHASIS, Surrogate, View
from skactive.design.warm.blend import Blend, share_by_count, share_by_evidence, standardised
from skactive.design.warm.past import Past, check_meta_model, recall
from skactive.design.warm.process import WarmProcess
from skactive.inputs import Floats
from skactive.models.beliefs import RegressionBelief
from skactive.models.beliefs.gaussian import NativeBelief
from skactive.models.gp.latent import LatentProcess
from skactive.models.gp.warping import Outcomes
from skactive.models.posterior import Posterior
from skactive.spaces.space import Space


class WarmSurrogate(Surrogate):
    """Blends a surrogate with a process whose prior is the past.

    Parameters
    ----------
    cold : Surrogate
        The model of the new results alone.
    meta_model : MetaWarmStart
    meta_features : Series, dict or None
    n_initial : int
        How many results an estimator of the user's needs before it is consulted.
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
        process.latent_, process.space = self.blend, self.history.space
        return process

    def closest_view(self) -> View:
        if not len(self.history.done):
            raise NotFittedError("No run has a result yet, so predictions have no units.")
        return self.table_view() if self.history.space is None else self.warm_view()

    def warm_view(self) -> View:
        """The blend, on unit rows and standardised results; it exists before any result."""
        blend = self.blend
        is_smooth = self.is_own or blend.cold is None
        family = "gp" if is_smooth else self._cold_view.belief.family
        belief = NativeBelief(blend, blend.unit, blend.targets, self.seed, family)
        return View(belief, self._space.to_unit, np.asarray, lambda z: blend.warp.inverse(z)[0])

    @cached_property
    def blend(self) -> Blend:
        """The belief that draws on both the past and the new results."""
        history = self._cold.history
        assert history.space is not None
        past, y = self._recall(history.space), history.y
        unit = history.space.to_unit(history.rows[history.done])
        if self.is_own and len(y):
            own = self._cold.estimator.latent_
            warm = WarmProcess(past, unit, own.targets)
            share = share_by_evidence(warm, own) if self.is_informed else 0.0
            return Blend(warm, own.posterior, share, own.warp, unit, own.targets)
        outcomes = Outcomes(y if len(y) else np.zeros(1), EMPHASIS[self.direction], robust=True)
        warp = outcomes.warp(0.0)
        targets = warp.forward(outcomes.tamed)[: len(y)]
        warm = WarmProcess(past, unit, targets)
        if len(y) < self.n_initial or not self.is_informed:
            return Blend(warm, None, 0.0, warp, unit, targets)
        cold = _Standardised(self._cold_view.belief, history.space, *warp.inverse(np.zeros(1)))
        return Blend(warm, cold, share_by_count(warm, len(y)), warp, unit, targets)

    @cached_property
    def _cold(self) -> Surrogate:
        """The plain surrogate; with no space given, within its runs and the past's levels."""
        history: History = self.history
        if history.space is None:
            if not len(history):
                raise NotFittedError("This needs a space or at least one run.")
            history = history.within(self._recall(Space.from_table(history.rows)).overlap.widened)
        return Surrogate(self.template, history, self.direction, self.seed, self.last)

    @cached_property
    def _cold_view(self) -> View:
        return self._cold.table_view()

    def _recall(self, space: Space) -> Past:
        return recall(self.meta_model, self.meta_features, space, EMPHASIS[self.direction])


class _Standardised:
    """A belief on tables and results, as a posterior on unit rows and standardised results."""

    def __init__(self, belief: Any, space: Space, centre: Floats, spread: Floats) -> None:
        self.belief: RegressionBelief = belief
        self.space, self.centre, self.spread = space, centre.item(), spread.item()

    def __call__(self, unit: Floats) -> Posterior:
        posterior = self.belief.posterior(self.space.decode(unit))
        return standardised(posterior, self.centre, self.spread)
