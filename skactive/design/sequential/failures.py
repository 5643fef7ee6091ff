"""Learn from failed runs where not to go."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_ndtr

from skactive.design.sequential.history import History
from skactive.inputs import Floats, Rows, map_chunks, take_rows
from skactive.models.beliefs.embedding import fit_embedder
from skactive.models.gp import GaussianProcess

_LEAST_DOUBT = 0.3  # on the scale where a success is 1 and a failure -1
_ACCEPTED_SHARE = 0.8  # of the chance that a typical successful run has
_STEEPNESS = 1e4


class FailureModel:
    """The chance that a run succeeds, from a Gaussian process on successes and failures."""

    def __init__(self, history: History) -> None:
        failed = np.flatnonzero(history.failed)
        finished = np.concatenate([history.done, failed])
        rows = take_rows(history.rows, finished)
        signs = np.where(history.failed[finished], -1.0, 1.0)
        model = GaussianProcess(warp=False, trend=False, noise=_LEAST_DOUBT)
        self.encode: Callable[[Rows], Floats]
        if (space := history.space) is not None:
            self.encode = space.to_unit
            model.fit_encoded(space, space.to_unit(rows), signs)
        else:
            embed = fit_embedder(rows)
            model.fit(embed(rows), signs)
            self.encode = lambda rows: model.space_.to_unit(embed(rows))
        self.latent = model.latent_
        successes = self.latent.unit[: len(history.done)]
        typical = np.median(self.log_chance(successes)) if len(successes) else -np.inf
        self.log_accepted = typical + np.log(_ACCEPTED_SHARE)

    def log_chance(self, unit: Floats) -> Floats:
        """The logarithm of the chance of success."""

        def chunk(rows: Floats) -> Floats:
            posterior = self.latent.posterior(rows)
            mean, slope = self.latent.warp.inverse(posterior.mean)
            return np.asarray(log_ndtr(mean / np.hypot(slope * posterior.std, _LEAST_DOUBT)))

        return map_chunks(chunk, unit, 4096)

    def log_tries(self, unit: Floats) -> Floats:
        """The logarithm of the tries that one result takes, with a steep charge for real risk.

        A region with no results stays uncertain, so its promise never fades by itself. The charge
        keeps it from outbidding the regions where runs work.
        """
        log_chance = self.log_chance(unit)
        return _STEEPNESS * np.maximum(self.log_accepted - log_chance, 0.0) - log_chance
