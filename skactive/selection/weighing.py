"""Weigh families of columns by the leave-one-out error of kernel ridge regression.

Each family has its own squared distances, with a mean of one, and the kernel uses their weighted
mean. Weights start from each family's error alone. They then follow the gradient of the error of
all together, so that a family that adds something new gains on one that repeats another. Within a
family, a column counts by the share of its variance that the target explains.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth
from scipy.optimize import minimize
from scipy.special import softmax

from skactive.inputs import Floats, Ints
from skactive.selection.ridge import RidgeFit, Targets, best_fit, own_distances

#: A family starts with a weight of its error to the minus this.
POWER = 4
#: The precision of the prior that holds each log weight near its start.
STIFFNESS = 1.0
N_STEPS = 8
#: The lightest families, up to this weight in all, are dropped, and need not be computed.
NEGLIGIBLE = 0.05
#: Of a family's weight, this share is spread evenly, for columns that matter only jointly.
_EVEN_SHARE = 0.1
_ROWS_FOR_START = 200
_ALPHAS = (1e-3, 0.1, 3.0)


class Weighing(NamedTuple):
    """Each family's error alone, over that of the mean; its weight; and each column's factor."""

    errors: Floats
    weights: Floats
    column_weights: Floats


def weigh_families(
    scaled: Floats, families: Ints, targets: Targets, prior: Floats | float = 0.0
) -> Weighing:
    """Weigh the families, numbered from 0, of scaled columns; ``prior`` adds to log weights."""
    n_families = families.max() + 1
    distances = np.empty((n_families, len(scaled), len(scaled)), np.float32)
    for family in range(n_families):
        distances[family] = own_distances(scaled.compress(families == family, axis=1))
    means = distances.mean(axis=(1, 2), dtype=float)
    means[means <= 0] = 1.0
    distances /= means[:, None, None].astype(np.float32)
    errors, weights = weigh_distances(distances, targets, prior)
    relevance = _relevance(scaled, families, targets)
    return Weighing(errors, weights, (weights / means)[families] * relevance)


def _relevance(scaled: Floats, families: Ints, targets: Targets) -> Floats:
    """Give each column its squared correlation ratio, over the mean of its family's."""
    centred = targets.values - np.average(targets.values, axis=0, weights=targets.weights)
    root = np.sqrt(targets.weights)[:, None]
    explained = np.square((orth(centred * root) * root).T.astype(scaled.dtype) @ scaled).sum(axis=0)
    means = np.bincount(families, explained) / np.bincount(families, scaled.any(axis=0)).clip(1)
    return np.asarray(_EVEN_SHARE + (1 - _EVEN_SHARE) * explained / (means[families] + 1e-30))


def weigh_distances(
    distances: Floats, targets: Targets, prior: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Give the error and the weight of each matrix of squared distances, whose mean is one."""
    varies = np.asarray(distances.any(axis=(1, 2)))
    few = np.sort(np.random.default_rng(0).permutation(distances.shape[1])[:_ROWS_FOR_START])
    sample, kernels = targets[few], (np.exp(-0.5 * d[few][:, few]) for d in distances)
    alone = np.array([best_fit(kernel, sample, _ALPHAS)[0] for kernel in kernels])
    centred = sample.values - np.average(sample.values, axis=0, weights=sample.weights)
    errors, weights = alone / sample.loss(centred), np.zeros(len(distances))
    if varies.sum() > 1 and np.ptp(targets.values, axis=0).any():
        start = (prior - POWER * np.log(errors) * centred.any())[varies]
        weights[varies] = _refine(distances if varies.all() else distances[varies], start, targets)
    else:
        weights[varies.argmax()] = 1.0
    lightest = np.argsort(weights)
    weights[lightest[weights[lightest].cumsum() <= NEGLIGIBLE]] = 0.0
    return errors, weights / weights.sum()


def _refine(distances: Floats, start: Floats, targets: Targets) -> Floats:
    """Minimise ``n log(loss)`` plus the prior, over the log weights and the log penalty."""
    n_rows, flat = len(targets.values), distances.reshape(len(distances), -1)

    def objective(point: Floats) -> tuple[float, Floats]:
        moves, alpha = point[:-1], np.exp(point[-1])
        weights = softmax(start + moves)
        kernel = np.exp((-0.5 * weights).astype(np.float32) @ flat).reshape(n_rows, n_rows)
        fit = RidgeFit(kernel, alpha, targets)
        slopes = fit.loss_gradient() * (n_rows / fit.loss)
        by_weight = -0.5 * (flat @ (slopes.astype(np.float32) * kernel).ravel())
        by_move = weights * (by_weight - weights @ by_weight) + STIFFNESS * moves
        by_alpha = alpha * slopes.diagonal() @ (1 / targets.weights)
        value = n_rows * np.log(fit.loss) + STIFFNESS * moves @ moves / 2
        return value, np.append(by_move, by_alpha)

    first = np.append(np.zeros(len(start)), np.log(0.01))
    bounds = [(None, None)] * len(start) + [(np.log(1e-4), 0.0)]
    found = minimize(objective, first, jac=True, bounds=bounds, options={"maxfun": N_STEPS})
    return np.asarray(softmax(start + found.x[:-1]))
