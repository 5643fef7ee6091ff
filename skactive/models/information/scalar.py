"""The gain from each of many runs that give one measurement, from draws shared by all of them."""

from collections.abc import Callable

import numpy as np

from skactive.inputs import Bools, Floats, Rng, draw_seed
from skactive.models.inference.normals import match_moments, sobol_normals
from skactive.models.inference.particles import ParticlePosterior
from skactive.models.inference.simulator import FactorValues
from skactive.models.information.nested import SETS
from skactive.models.information.quadrature import grid_gain, spacing_gain

#: Gaps between measurements say less than a grid does, so they need this many times the draws.
_SPACING_FACTOR = 8
_TARGET_VALUES = 16


def scalar_gains(
    posterior: ParticlePosterior, runs: FactorValues, targets: Bools, n_draws: int, rng: Rng
) -> Floats:
    """One estimate per run and set of draws, (runs, sets).

    With nuisance parameters it is the gain about all parameters, less what the run would still
    tell if the targets were known.
    """
    size, dimensions = n_draws // SETS, posterior.n_parameters
    normals = sobol_normals(rng, SETS, size, dimensions)
    if dimensions > 1:
        normals = match_moments(normals)
    z = posterior.draw(normals, rng)
    gains = in_pieces(runs, z, lambda part: grid_gain(posterior.outcomes(z, part)))
    if not targets.all():
        # Common random numbers: groups reuse their set's normals, so errors cancel in the
        # difference.
        shared = np.concatenate([normals, np.roll(normals, 1, axis=0)], axis=1)[..., ~targets]
        values = z[:, :_TARGET_VALUES].reshape(-1, dimensions)
        groups = posterior.draw_given(targets, values, shared.repeat(_TARGET_VALUES, axis=0), rng)
        gains -= group_gains(posterior, groups, runs).reshape(len(runs), SETS, -1).mean(axis=2)
    sharp = np.flatnonzero(np.isnan(gains).any(axis=1))
    if sharp.size:
        z = posterior.draw(rng.standard_normal((SETS, _SPACING_FACTOR * size, dimensions)), rng)
        gains[sharp] = sharp_gains(posterior, z, runs.take(sharp), rng)
        if not targets.all():
            values = z[:, :_TARGET_VALUES].reshape(-1, dimensions)
            normals = rng.standard_normal((len(values), 2 * size, dimensions - targets.sum()))
            groups = posterior.draw_given(targets, values, normals, rng)
            left = sharp_gains(posterior, groups, runs.take(sharp), rng)
            gains[sharp] -= left.reshape(len(sharp), SETS, -1).mean(axis=2)
    return gains


def group_gains(posterior: ParticlePosterior, groups: Floats, runs: FactorValues) -> Floats:
    """The gain from each run within each group of draws, (runs, groups); NaN if it is sharp."""

    def gains_of(part: FactorValues) -> Floats:
        halves = posterior.outcomes(groups, part).regrouped(len(part) * len(groups), 2, -1)
        return grid_gain(halves).mean(axis=1).reshape(len(part), len(groups))

    return in_pieces(runs, groups, gains_of)


def sharp_gains(
    posterior: ParticlePosterior, groups: Floats, runs: FactorValues, rng: Rng
) -> Floats:
    """The same for runs of any sharpness, less precisely. All runs get the same noise."""
    seed = draw_seed(rng)

    def gains_of(part: FactorValues) -> Floats:
        return spacing_gain(posterior.outcomes(groups, part), np.random.default_rng(seed))

    return in_pieces(runs, groups, gains_of)


def in_pieces(runs: FactorValues, z: Floats, function: Callable[[FactorValues], Floats]) -> Floats:
    """Apply a function that predicts for ``z`` to a few runs at a time."""
    return np.concatenate([function(runs.take(rows)) for rows in runs.pieces(2 * z[..., 0].size)])
