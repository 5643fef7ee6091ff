"""Recognise a data set by a few of its series, whatever their order, padding or company."""

import hashlib
from collections.abc import Hashable

import numpy as np

from skactive.meta import MetaWarmStart
from skactive.timeseries.catalogue import COMPATIBLE_VERSIONS
from skactive.timeseries.panel import Panel

SKETCH_SIZE = 24


def series_hashes(panel: Panel) -> set[str]:
    """Hash the first channel of each series that is not flat, at single precision."""
    hashes = set()
    for row, (start, length) in enumerate(np.c_[panel.starts[:, 0], panel.lengths[:, 0]]):
        with np.errstate(over="ignore"):
            values = np.asarray(panel.data[row][0][start : start + length], dtype="<f4")
        if (values != values[:1]).any():
            hashes.add(hashlib.blake2b(values.tobytes(), digest_size=6).hexdigest())
    return hashes


def fingerprint(panel: Panel) -> str:
    """Keep the lowest hashes, a sample of the series that does not depend on their order."""
    return " ".join(sorted(series_hashes(panel))[:SKETCH_SIZE])


def outdated_tasks(meta: MetaWarmStart) -> list[Hashable]:
    """Name the past tasks whose functions may have been defined otherwise than today."""
    versions = {name: task.provenance.get("catalogue") for name, task in meta.tasks_.items()}
    return [name for name, one in versions.items() if one not in (None, *COMPATIBLE_VERSIONS)]
