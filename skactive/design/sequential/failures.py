"""Learn from failed runs where not to go."""

from collections.abc import Callable

import numpy as np

from skactive.design.sequential.history import History
from skactive.inputs import Bools, Floats, Rows, Status, map_chunks
from skactive.linalg import nearest
from skactive.models.beliefs.embedding import fit_embedder
from skactive.models.gp import GaussianProcess
from skactive.models.gp.regressor import fit_encoded

_LUCK = 0.2  # the noise of an outcome, where a success is 1 and a failure 0
_LEAST_CHANCE = 0.01
_ACCEPTED_SHARE = 0.8  # of the chance that the safest successful run has
_LENGTHS = (0.25, 100.0)  # shorter ones would explain each failure away on its own
_STEEPNESS = 1e4


class FailureModel:
    """The chance that a run succeeds, from a Gaussian process on successes and failures.

    ``past`` holds runs of earlier campaigns in unit form, and whether each succeeded.
    """

    def __init__(self, history: History, past: tuple[Floats, Floats] | None = None) -> None:
        finished = history.records.take(history.records.where(Status.DONE, Status.FAILED))
        rows, succeeded = finished.X, 1.0 * (finished.status == Status.DONE)
        model = GaussianProcess(warp=False, trend=False, noise=_LUCK, length_scale_bounds=_LENGTHS)
        self.encode: Callable[[Rows], Floats]
        if (space := history.space) is not None:
            self.encode = space.to_unit
            unit = space.to_unit(rows)
            if past is not None:
                unit, succeeded = np.vstack([unit, past[0]]), np.r_[succeeded, past[1]]
            fit_encoded(model, space, unit, succeeded)
        else:
            embed = fit_embedder(rows)
            model.fit(embed(rows), succeeded)
            self.encode = lambda rows: model.space_.to_unit(embed(rows))
        self.latent = model.latent_
        self.successes = successes = self.latent.unit[succeeded == 1]
        safe = self.log_chance(successes).max() if len(successes) else -np.inf
        self.log_accepted = safe + np.log(_ACCEPTED_SHARE)

    def log_chance(self, unit: Floats) -> Floats:
        """The logarithm of the chance of success."""
        latent = map_chunks(lambda rows: self.latent.posterior(rows).mean, unit, 4096)
        chance = self.latent.warp.inverse(latent)[0]
        return np.log(chance.clip(_LEAST_CHANCE, 1.0))

    def is_safe(self, unit: Floats) -> Bools:
        """Whether a run is nearly as likely to succeed as the safest so far."""
        return self.log_chance(unit) >= self.log_accepted

    def shares_risk(self, unit: Floats, pending: Floats) -> Bools:
        """Whether a run is nearer to a pending one than to any success, and may fail with it."""
        if not len(pending) or not len(self.successes):
            return np.zeros(len(unit), dtype=bool)
        embed = self.latent.kernel.embed
        _, closest = nearest(embed(unit), embed(np.vstack([self.successes, pending])))
        return closest >= len(self.successes)

    def log_tries(self, unit: Floats) -> Floats:
        """The logarithm of the tries that one result takes, with a steep charge for real risk.

        A region with no results stays uncertain, so its promise never fades by itself. The charge
        keeps it from outbidding the regions where runs work.
        """
        log_chance = self.log_chance(unit)
        return _STEEPNESS * np.maximum(self.log_accepted - log_chance, 0) - log_chance
