"""Let past tasks borrow from each other's runs.

Task t has n_t runs with features F_t, of shape (n_t, m), and the standardised results

    z_t = level_t + F_t (shared + own_t) + what the features miss + noise

``shared`` has covariance ``likeness * I``. That of ``own_t`` starts at ``(1 - likeness) * I``, and
a few rounds of expectation-maximisation move it toward the ways in which the tasks really differ.
"""

from collections.abc import Sequence

import numpy as np

from skactive.inputs import Floats
from skactive.linalg import inverse_root, solve_ridge

_ROUNDS = 3
_PRIOR_TASKS = 15  # how many tasks the starting covariance is worth
_LIKENESS_RANGE = (0.1, 0.9)


def pool(
    features: Sequence[Floats], grams: Sequence[Floats], targets: Sequence[Floats], noise: float
) -> Floats:
    """Return ``shared + own_t`` for each task, given the kernel's matrix on each task's runs."""
    n_tasks, identity = len(targets), np.eye(features[0].shape[1])
    missed = [gram - rows @ rows.T for gram, rows in zip(grams, features, strict=True)]

    def whitened(own_covariance: Floats) -> list[Floats]:
        """Each task's features beside its targets, with its own variation divided out."""
        parts = []
        for rows, rest, z in zip(features, missed, targets, strict=True):
            # The constant lets a task lie at any level, as one with only good runs does.
            covariance = rows @ own_covariance @ rows.T + rest + 1.0
            whitener = inverse_root(covariance, noise)
            parts.append(whitener @ np.column_stack([rows, z]))
        return parts

    likeness = _likeness(whitened(identity))
    covariance = start = (1 - likeness) * identity
    for _ in range(_ROUNDS + 1):
        parts = whitened(covariance)
        stacked = np.concatenate(parts)
        moments = stacked.T @ stacked
        information, pull = moments[:-1, :-1], moments[:-1, -1]
        shared = solve_ridge(information, pull, 1 / likeness)
        own = np.array([(p[:, -1] - p[:, :-1] @ shared) @ p[:, :-1] for p in parts]) @ covariance
        doubt = n_tasks * covariance - covariance @ information @ covariance
        covariance = (_PRIOR_TASKS * start + own.T @ own + doubt) / (_PRIOR_TASKS + n_tasks)
    return shared + own


def _likeness(parts: list[Floats]) -> float:
    """The share of variance that tasks have in common, from how their pulls agree."""
    pulls = np.array([part[:, -1] @ part[:, :-1] for part in parts])
    stacked = np.concatenate(parts)[:, :-1]
    agreement = np.sum(pulls.sum(axis=0) ** 2) - np.sum(pulls**2)
    alone = sum(np.sum((part[:, :-1] @ part[:, :-1].T) ** 2) for part in parts)
    possible = np.sum((stacked.T @ stacked) ** 2) - alone
    # Where the tasks hardly overlap, or there is only one, the estimate falls back to a half.
    doubt = 0.1 * alone / len(parts) + 1e-12
    return float(np.clip((agreement + doubt / 2) / (possible + doubt), *_LIKENESS_RANGE))
