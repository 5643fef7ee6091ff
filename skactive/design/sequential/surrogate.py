"""The model of a campaign's results, behind one interface for any estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError

from skactive.design.sequential.history import History
from skactive.inputs import Floats, Objective, Records, Rows, n_rows, seeded_clone
from skactive.models.beliefs import Belief, fit_estimator, make_belief, unwrap
from skactive.models.beliefs.families import has_prior, own_process
from skactive.models.beliefs.gaussian import LatentBelief
from skactive.models.beliefs.levels import fit_steps, fit_with_levels
from skactive.models.gp import GaussianProcess
from skactive.models.gp.latent import LatentProcess
from skactive.models.gp.regressor import fit_encoded
from skactive.models.posterior import Posterior
from skactive.spaces import Space
from skactive.spaces.sampling import sample_unit
from skactive.spaces.space import as_space

_FIRST_CHECKPOINT = 64
_PROBE_RUNS = 256


@dataclass(frozen=True)
class Surrogate:
    """Any estimator as the model of one state of a campaign. It is fitted when first needed.

    Parameters
    ----------
    template : estimator
    history : History
    objective : Objective
    seed : int
    last : LatentProcess, optional
        An earlier fit of the library's Gaussian process, to resume from.
    """

    template: Any
    history: History
    objective: Objective
    seed: int
    last: LatentProcess | None = None

    @cached_property
    def estimator(self) -> Any:
        """The fitted estimator, which takes tables in the user's units."""
        if not len(self.history.done) and not has_prior(self.template):
            raise NotFittedError("No run has a result yet, so there is no model.")
        return self._fit(seeded_clone(self.template, self.seed))

    @property
    def latest(self) -> LatentProcess | None:
        """What the next fit can resume from."""
        return self.last

    @property
    def is_warm(self) -> bool:
        """Whether past tasks give it a belief before any result."""
        return False

    @property
    def needs_ranges(self) -> bool:
        """Whether a fit depends on the ranges of the factors, and not only on the results."""
        is_prior = not len(self.history.done) and has_prior(self.template)
        return is_prior and bool(unwrap(self.template).steps)  # they need rows to fit

    def fit(self) -> None:
        """Fit now, so that an error comes before the history is kept."""
        _ = self.estimator

    def belief(self) -> Belief:
        """The fitted estimator's belief, on tables."""
        return make_belief(self.estimator, self._records, self.seed)

    def latent_belief(self) -> Belief:
        """The belief on the scales where it is Gaussian, which are those to seek an optimum on."""
        return self.belief()

    @cached_property
    def _records(self) -> Records:
        return Records.of(self.history.table(self.history.done.X), self.history.done.y)

    def _fit(self, estimator: Any) -> Any:
        if not np.isnan(self.history.done.noise).all() and own_process(estimator) is None:
            raise ValueError("The noise of each run can only be given to a GaussianProcess.")
        records, space = self._records, self.history.space
        table = space.sample(_PROBE_RUNS, random_state=0) if space and not records else records.X

        def fit(model: Any, table: Rows) -> Any:
            if len(records):
                return fit_estimator(model, replace(records, X=table))
            return fit_steps(model, table) if n_rows(table) else model

        return fit_with_levels(fit, estimator, table, space)


class ProcessSurrogate(Surrogate):
    """The library's Gaussian process, bare or wrapped, told the space and the objective."""

    @property
    def latest(self) -> LatentProcess | None:
        return vars(self).get("_checkpoint", self.last)

    @property
    def needs_ranges(self) -> bool:
        parts = unwrap(self.template)
        return len(self.history.done) > 0 and not parts.steps and parts.model.space is None

    def latent_belief(self) -> Belief:
        parts, space = unwrap(self.estimator), self.history.space
        process, latent, done = parts.model, parts.model.latent_, self.history.done

        def unwarp(values: Floats, std: Floats | float = 0.0) -> Floats:
            return parts.to_target_units(latent.warp.inverse(values, std)[0])

        def posterior(unit: Floats) -> Posterior:
            if space is not None and process.space_ is not space:
                unit = process.space_.encode(parts.features(space.decode(unit)))
            return latent.posterior(unit)

        is_bare = type(process).fit is GaussianProcess.fit and len(latent.unit) == len(done)
        if space is None or not is_bare or np.diff(unwarp(np.array([0.0, 1.0]))) < 0:
            return self.belief()
        records = Records.of(space.to_unit(done.X), latent.targets)
        warp = _inverse_of(unwarp) if parts.target_steps else latent.warp.forward
        return LatentBelief(posterior, records, warp, unwarp, self.seed)

    def _fit(self, estimator: Any) -> Any:
        done, space, parts = self.history.done, self.history.space, unwrap(estimator)
        if done.y.ndim > 1:
            raise ValueError(
                f"GaussianProcess models one result per run, not {done.y.shape[1]}. Combine "
                "them into one, name them in the goal, or pass an estimator that takes several."
            )
        process = parts.model
        process.emphasis = process.emphasis or self.objective.emphasis
        process.noise, relative = known_noise(done, process.noise)
        if space is not None and not parts.steps:
            process.space = space
        if type(process).fit is not GaussianProcess.fit:
            return super()._fit(estimator)
        if process is estimator and space is not None:
            unit, y = space.to_unit(done.X), done.y
        else:
            estimator = super()._fit(estimator)
            parts = unwrap(estimator)
            process, training = parts.model, parts.training(self._records)
            if process.space is None and space is not None:
                process.space = _image(space, parts.features)
            space = as_space(process.space or process.space_)
            unit, y = space.encode(training.X), training.y
        # Resuming from a fit to a set number of first results, rather than from whichever came
        # last, makes the model depend on the history alone: a reloaded campaign gets the same one.
        last, size, relative = self.last, _checkpoint_size(len(y)), np.resize(relative, len(y))
        if size and (last is None or not np.array_equal(last.unit, unit[:size])):
            last = fit_encoded(process, space, unit[:size], y[:size], None, relative[:size])
        vars(self)["_checkpoint"] = last = last if size else None
        fit_encoded(process, space, unit, y, last, relative)
        return estimator


def make_surrogate(template: Any, *state: Any) -> Surrogate:
    """The surrogate that suits an estimator, with the other fields of :class:`Surrogate`."""
    return (Surrogate if own_process(template) is None else ProcessSurrogate)(template, *state)


def known_noise(done: Records, default: float | None) -> tuple[float | None, Floats]:
    """The noise of a typical run, if it is known, and each run's noise variance over that one's."""
    variance = done.noise**2
    if np.isnan(variance).all():
        return default, np.ones(len(done))
    typical = np.nanmedian(variance) if default is None else default**2
    typical = typical or np.nanmax(variance)
    return float(np.sqrt(typical)), np.nan_to_num(variance / (typical or 1.0), nan=1.0)


def _inverse_of(unwarp: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """Invert by a table, since a limit may lie where the user's own transform is undefined."""

    def warp(values: Floats) -> Floats:
        grid = np.sinh(np.linspace(-4, 4, 4001))  # on a scale where the results are standardised
        with np.errstate(all="ignore"):
            results = unwarp(grid)
        return np.interp(values, results[np.isfinite(results)], grid[np.isfinite(results)])

    return warp


def _image(space: Space, features: Callable[[Rows], Rows]) -> Space:
    """The box that some steps turn a space into, which is the space itself if they do nothing."""
    unit = sample_unit(space, _PROBE_RUNS, "sobol", 0)
    table = space.decode(np.vstack([unit, unit.round(), 0 * unit[:1], 1 + 0 * unit[:1]]))
    seen = features(table)
    is_same = isinstance(seen, pd.DataFrame) and seen.equals(table)
    return space if is_same else Space.from_table(seen)


def _checkpoint_size(n: int) -> int:
    """How many first results a fit to ``n`` resumes from; none while a fresh fit is as quick."""
    size, following = 0, _FIRST_CHECKPOINT
    while following <= n:
        size, following = following, following + following // 4
    return size
