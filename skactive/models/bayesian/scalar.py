"""The gain from each of many runs that give one measurement, from draws shared by all of them."""

from collections.abc import Callable

import numpy as np

from skactive.inputs import Bools, Floats
from skactive.models.bayesian.knowledge import Knowledge
from skactive.models.bayesian.nested import SETS
from skactive.models.bayesian.normals import even_normals, match_moments
from skactive.models.bayesian.quadrature import grid_gain, spacing_gain
from skactive.models.bayesian.simulator import Runs

#: Gaps between measurements say less than a grid does, so they need this many times the draws.
_SPACING_FACTOR = 8
_TARGET_VALUES = 16


def scalar_gains(
    knowledge: Knowledge, runs: Runs, targets: Bools, n_draws: int, rng: np.random.Generator
) -> Floats:
    """One estimate per run and set of draws, (runs, sets).

    With nuisance parameters it is the gain about all parameters, less what the run would still
    tell if the targets were known.
    """
    size, dimensions = n_draws // SETS, knowledge.n_parameters
    normals = even_normals(rng, SETS, size, dimensions)
    if dimensions > 1:
        normals = match_moments(normals)
    z = knowledge.draw(normals, rng)
    gains = in_pieces(runs, z, lambda part: grid_gain(knowledge.outcomes(z, part)))
    if not targets.all():
        # Every group reuses its set's normals, so that errors cancel in the difference.
        shared = np.concatenate([normals, np.roll(normals, 1, axis=0)], axis=1)[..., ~targets]
        values = z[:, :_TARGET_VALUES].reshape(-1, dimensions)
        groups = knowledge.draw_given(targets, values, shared.repeat(_TARGET_VALUES, axis=0), rng)
        gains -= group_gains(knowledge, groups, runs).reshape(len(runs), SETS, -1).mean(axis=2)
    sharp = np.flatnonzero(np.isnan(gains).any(axis=1))
    if sharp.size:
        z = knowledge.draw(rng.standard_normal((SETS, _SPACING_FACTOR * size, dimensions)), rng)
        gains[sharp] = sharp_gains(knowledge, z, runs.take(sharp), rng)
        if not targets.all():
            values = z[:, :_TARGET_VALUES].reshape(-1, dimensions)
            normals = rng.standard_normal((len(values), 2 * size, dimensions - targets.sum()))
            groups = knowledge.draw_given(targets, values, normals, rng)
            left = sharp_gains(knowledge, groups, runs.take(sharp), rng)
            gains[sharp] -= left.reshape(len(sharp), SETS, -1).mean(axis=2)
    return gains


def group_gains(knowledge: Knowledge, groups: Floats, runs: Runs) -> Floats:
    """The gain from each run within each group of draws, (runs, groups); NaN if it is sharp."""

    def gains_of(part: Runs) -> Floats:
        halves = knowledge.outcomes(groups, part).regrouped(len(part) * len(groups), 2, -1)
        return np.asarray(grid_gain(halves).mean(axis=1).reshape(len(part), len(groups)))

    return in_pieces(runs, groups, gains_of)


def sharp_gains(
    knowledge: Knowledge, groups: Floats, runs: Runs, rng: np.random.Generator
) -> Floats:
    """The same for runs of any sharpness, less precisely. All runs get the same noise."""
    seed = int(rng.integers(2**63))
    return in_pieces(
        runs,
        groups,
        lambda part: spacing_gain(knowledge.outcomes(groups, part), np.random.default_rng(seed)),
    )


def in_pieces(runs: Runs, z: Floats, function: Callable[[Runs], Floats]) -> Floats:
    """Apply a function that predicts for ``z`` to a few runs at a time."""
    return np.concatenate([function(runs.take(rows)) for rows in runs.pieces(2 * z[..., 0].size)])
