"""Targets that are only partly known."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs.tables import listing, number_or_nan, read_numbers
from skactive.inputs.types import Array, Bools, Floats


def as_targets(y: Any) -> Array:
    """Turn ``y`` into an array that keeps its labels' type. Blank and masked cells become None."""
    targets = np.asarray(y)
    if np.ma.is_masked(y):
        return np.where(y.mask, np.array(None), targets.astype(object))
    if targets.dtype.kind == "U":
        # From a list, NumPy would spell a NaN among texts as the label "nan".
        if isinstance(y, np.ndarray) and np.strings.strip(targets).astype(bool).all():
            return targets
        targets = np.asarray(y, dtype=object)
    elif targets.dtype.kind == "f" and hasattr(y, "to_list") and np.isnan(targets).any():
        # A nullable integer or categorical series becomes float to make room for its gaps.
        targets = np.asarray(y.to_list(), dtype=object)
    if targets.dtype == object:
        given = np.flatnonzero(~pd.isna(targets.ravel()))
        if (blank := given[list(map(_is_blank, targets.flat[given]))]).size:
            targets = targets.copy()
            targets.flat[blank] = None
    return targets


def missing_mask(y: Any) -> Bools:
    """Mark the rows whose target, or any of whose outputs, is None, NaN or ``pd.NA``."""
    missing = pd.isna(np.atleast_1d(as_targets(y)))
    return missing.any(axis=tuple(range(1, missing.ndim)))


def infer_labels(y: Any) -> Array:
    """Give complete targets back the type that holding gaps took from them."""
    targets = as_targets(y)
    if targets.dtype != object:
        return targets
    return np.asarray(pd.Series(targets.ravel()).infer_objects()).reshape(targets.shape)


def read_responses(y: Array, names: Sequence[Hashable]) -> Floats:
    """Read numeric targets, of shape (rows,) or (rows, outputs), with NaN for a gap."""
    if y.dtype.kind == "c":
        raise ValueError("Complex data not supported as a target.")
    if y.dtype.kind in "biuf" and not np.isinf(y).any():
        return y.astype(float)
    columns = zip(names, y.reshape(len(y), len(names)).T, strict=True)
    numbers = [read_numbers(pd.Series(cells, name=name), gaps=True) for name, cells in columns]
    return np.column_stack(numbers).reshape(y.shape)


def read_classes(y: Array, classes: Iterable[Any]) -> Array:
    """Read each label as the class that it is, whatever its case, outer spaces or type."""
    exact = {(_kind(label), label): label for label in as_targets(list(classes)).tolist()}
    spelled = _by_spelling(exact.values())

    def matches(label: Any) -> list[Any]:
        if (key := (_kind(label), label)) in exact:
            return [exact[key]]
        return spelled.get(spelling(label)) or spelled.get(spelling(number_or_nan(label)), [])

    labels, given = y.astype(object), np.flatnonzero(~pd.isna(y))
    found = list(map(matches, labels[given]))
    if unknown := [label for label, at in zip(labels[given], found, strict=True) if len(at) != 1]:
        raise ValueError(
            f"y holds {listing(list(dict.fromkeys(unknown)))}, but the classes are "
            f"{listing(list(exact.values()))}."
        )
    labels[given] = [label for (label,) in found]
    return labels


def check_classes(y: Array) -> None:
    """Refuse labels that are probably one class typed in several ways."""
    if y.dtype.kind not in "OU":
        return
    labels = [label for _, label in dict.fromkeys((_kind(label), label) for label in y.tolist())]
    if variants := [group for group in _by_spelling(labels).values() if len(group) > 1]:
        raise ValueError(
            f"These labels differ only in case, outer spaces or type: {listing(variants)}. Correct "
            "them, or pass the true labels as classes=."
        )
    if len(kinds := {_kind(label): label for label in labels}) > 1:
        raise ValueError(
            f"y mixes {' with '.join(sorted(kinds, reverse=True))} labels, such as "
            f"{listing(list(kinds.values()))}. Mark a row without a label by None."
        )


def spelling(label: Any) -> str:
    """A key that ignores case, outer spaces and type."""
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if is_whole else label).strip().casefold()


def _by_spelling(labels: Iterable[Any]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for label in labels:
        groups.setdefault(spelling(label), []).append(label)
    return groups


def _kind(label: Any) -> str:
    if isinstance(label, str):
        return "text"
    return "boolean" if isinstance(label, bool | np.bool_) else "numeric"


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else cell is np.ma.masked


def is_label(y: Array, label: Any) -> Bools:
    """Mark the labels that equal one or, if none does, that differ only in case, spaces or type."""
    codes, distinct = pd.factorize(y)
    matches = [each == label for each in distinct.tolist()]
    if not any(matches):
        matches = [spelling(each) == spelling(label) for each in distinct.tolist()]
    return np.array([*matches, False])[codes]


def read_tags(y: Array) -> Floats:
    """Check an indicator matrix, whose unlabelled rows are NaN."""
    tags = read_responses(y, [f"tag {j}" for j in range(y.shape[1])])
    is_gap = np.isnan(tags)
    for row, tag in np.argwhere(~is_gap & (tags != 0) & (tags != 1)):
        raise ValueError(
            f"y must hold one label for each row, or 0 and 1 for each tag; row {row} has "
            f"{tags[row, tag]:g} for tag {tag}."
        )
    for row in np.flatnonzero(is_gap.any(axis=1) & ~is_gap.all(axis=1)):
        raise ValueError(
            f"Row {row} of y has some tags and a gap for tag {is_gap[row].argmax()}. Give 0 for a "
            "tag that does not apply, or leave the whole row empty."
        )
    return tags
