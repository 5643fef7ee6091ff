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
_HALVES = 2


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
    gains = _in_pieces(runs, z, lambda part: grid_gain(knowledge.outcomes(z, part)))
    if not targets.all():
        # Every group reuses its set's normals, so that errors cancel in the difference.
        shared = np.concatenate([normals, np.roll(normals, 1, axis=0)], axis=1)[..., ~targets]
        values = z[:, :_TARGET_VALUES].reshape(-1, dimensions)
        groups = knowledge.draw_given(targets, values, shared.repeat(_TARGET_VALUES, axis=0), rng)
        gains -= group_gains(knowledge, groups, runs, rng).reshape(len(runs), SETS, -1).mean(axis=2)
    sharp = np.flatnonzero(np.isnan(gains).any(axis=1))
    if sharp.size:
        z = knowledge.draw(rng.standard_normal((SETS, _SPACING_FACTOR * size, dimensions)), rng)
        gains[sharp] = _sharp_gains(knowledge, z, runs.take(sharp), rng)
        if not targets.all():
            values = z[:, :_TARGET_VALUES].reshape(-1, dimensions)
            normals = rng.standard_normal((len(values), 2 * size, dimensions - targets.sum()))
            groups = knowledge.draw_given(targets, values, normals, rng)
            left = group_gains(knowledge, groups, runs.take(sharp), rng, is_random=True)
            gains[sharp] -= left.reshape(len(sharp), SETS, -1).mean(axis=2)
    return gains


def group_gains(
    knowledge: Knowledge,
    groups: Floats,
    runs: Runs,
    rng: np.random.Generator,
    is_random: bool = False,
) -> Floats:
    """The gain from each run within each group of draws, (runs, groups).

    Sharp runs get NaN, unless the draws are random rather than evenly spread.
    """
    count, size, _ = groups.shape
    seed = int(rng.integers(2**63))

    def gains_of(part: Runs) -> Floats:
        outcomes = knowledge.outcomes(groups, part).regrouped(len(part) * count, size)
        gains = grid_gain(outcomes.regrouped(len(part) * count, _HALVES, -1)).mean(axis=1)
        if is_random and (sharp := np.isnan(gains)).any():
            terms = spacing_gain(outcomes.take(sharp), np.random.default_rng(seed))
            gains[sharp] = terms.mean(axis=1)
        return np.asarray(gains.reshape(len(part), count))

    return _in_pieces(runs, groups, gains_of)


def _sharp_gains(knowledge: Knowledge, z: Floats, runs: Runs, rng: np.random.Generator) -> Floats:
    seed = int(rng.integers(2**63))

    def gains_of(part: Runs) -> Floats:
        outcomes = knowledge.outcomes(z, part).regrouped(len(part) * SETS, -1)
        terms = spacing_gain(outcomes, np.random.default_rng(seed))
        return np.asarray(terms.mean(axis=1).reshape(len(part), SETS))

    return _in_pieces(runs, z, gains_of)


def _in_pieces(runs: Runs, z: Floats, function: Callable[[Runs], Floats]) -> Floats:
    return np.concatenate([function(runs.take(rows)) for rows in runs.pieces(2 * z[..., 0].size)])
