"""Lenth's (1989) test, which takes the noise from the small effects when no run is left for it."""

import numpy as np

from skactive.inputs import Floats

_N_DRAWS = 200_000
LEAST_TERMS = 3


def pseudo_error(effects: Floats) -> Floats:
    """The pseudo standard error of effects that have equal variances, along the last axis."""
    sizes = np.sort(np.abs(effects), axis=-1)
    count = np.sum(
        sizes <= 2.5 * 1.5 * np.median(sizes, axis=-1, keepdims=True), axis=-1, keepdims=True
    )
    middle = [np.take_along_axis(sizes, at, axis=-1) for at in ((count - 1) // 2, count // 2)]
    return 1.5 * (middle[0] + middle[1]) / 2


def null_ratios(covariance: Floats) -> Floats:
    """Sorted draws of an effect's size over that error when none is real.

    Student's t with a third as many degrees of freedom as terms, which Lenth proposed, would give
    about half the stated rate of false positives.
    """
    spreads, rng = np.sqrt(covariance.diagonal()), np.random.default_rng(0)
    root = np.linalg.cholesky(covariance / np.outer(spreads, spreads))
    effects = rng.standard_normal((_N_DRAWS // len(root), len(root))) @ root.T
    return np.sort(np.abs(effects / pseudo_error(effects)), axis=None)
