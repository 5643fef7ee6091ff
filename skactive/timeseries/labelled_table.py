"""A sample of a feature table with its classes, and the measures that descriptions share."""

from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Array, as_targets, infer_labels, missing_mask

MOST_ROWS = 150
_TARGET_BINS = 5
_CLIP = 6.0


def sample_rows(y: Any, n_rows: int) -> tuple[Array, Array, Array]:
    """Pick labelled rows evenly within each class.

    Returns the rows, their classes numbered from zero, and the size of every class in ``y``.
    A continuous target is cut into quintiles.
    """
    targets = as_targets(y)
    if targets.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"y needs one label for each of {n_rows} series; got {targets.shape}.")
    labelled = np.flatnonzero(~missing_mask(targets))
    if not labelled.size:
        raise ValueError("y holds no label.")
    labels = infer_labels(targets.ravel()[labelled])
    if labels.dtype.kind == "f" and np.any(labels % 1) and len(np.unique(labels)) > _TARGET_BINS:
        labels = quintiles(labels)
    classes = pd.factorize(labels)[0]
    spread = np.linspace(0, len(classes) - 1, min(len(classes), MOST_ROWS)).round().astype(int)
    picked = np.sort(np.argsort(classes, kind="stable")[spread])
    return labelled[picked], pd.factorize(classes[picked])[0], np.bincount(classes)


def quintiles(numbers: Array) -> Array:
    """Say in which fifth each number lies; equal numbers share one."""
    return np.asarray(np.searchsorted(np.sort(numbers), numbers) * _TARGET_BINS // len(numbers))


def standardise(table: Array) -> Array:
    """Give the z-scores of the columns that vary, with gaps at the mean.

    Scores are clipped, so that one wild value does not decide every distance.
    """
    low, high = np.fmin.reduce(table), np.fmax.reduce(table)
    varies = high / 2 - low / 2 > 1e-12 * np.maximum(np.abs(low), np.abs(high))
    low, high = low[varies] / 2, high[varies] / 2
    z = (table.compress(varies, axis=1) / 2 - low) / (high - low)  # halves cannot overflow
    gaps = np.isnan(z)
    z[gaps] = 0
    z -= z.sum(axis=0) / (len(z) - gaps.sum(axis=0))
    z[gaps] = 0
    z = np.clip(z / np.sqrt(np.mean(z * z, axis=0)), -_CLIP, _CLIP)
    return z - z.mean(axis=0)


def class_indicators(classes: Array) -> Array:
    return np.eye(classes.max() + 1)[classes]


def same_class(classes: Array) -> Array:
    """Mark the pairs of different rows that share a class."""
    return (classes[:, None] == classes) & ~np.eye(len(classes), dtype=bool)


def class_separation(z: Array, classes: Array) -> Array:
    """Give each centred column the share of its variance that lies between the classes."""
    members = class_indicators(classes)
    between = (np.square(members.T @ z) / members.sum(axis=0)[:, None]).sum(axis=0)
    return between / np.square(z).sum(axis=0)


def distances_to_others(gram: Array) -> Array:
    """Turn inner products into squared distances, infinite from a row to itself."""
    norms = np.diag(gram)
    distances = np.maximum(norms[:, None] + norms - 2 * gram, 0)
    np.fill_diagonal(distances, np.inf)
    return np.asarray(distances)


def neighbour_accuracy(distances: Array, is_same: Array) -> float:
    """Give the leave-one-out accuracy of the nearest neighbour; tied neighbours share the vote."""
    nearest = distances <= distances.min(axis=1, keepdims=True) * (1 + 1e-9) + 1e-9
    return float(np.mean((nearest & is_same).sum(axis=1) / nearest.sum(axis=1)))


def neighbour_margin(distances: Array, is_same: Array) -> float:
    """Compare the nearest row of another class with the nearest of one's own, from -1 to 1."""
    own = np.sqrt(np.where(is_same, distances, np.inf).min(axis=1))
    other = np.sqrt(np.where(is_same, np.inf, distances).min(axis=1))
    has_both = np.isfinite(own + other)
    own, other = own[has_both], other[has_both]
    return float(np.sum((other - own) / (other + own + 1e-3)) / len(distances))


def alignment(gram: Array, other: Array) -> float:
    """Give the cosine between two Gram matrices of centred columns."""
    norms = np.sqrt(np.vdot(gram, gram) * np.vdot(other, other))
    return float(np.vdot(gram, other) / norms) if norms else 0.0


def target_gram(classes: Array) -> Array:
    members = class_indicators(classes)
    members -= members.mean(axis=0)
    return members @ members.T
