"""The stored form of a meta model: its parameters and past tasks, as gzipped JSON.

The trees are grown again on loading, from the stored seed. So a file holds plain data only, and
does not depend on the internals of any version of scikit-learn.
"""

import gzip
import io
import json
import os
import shutil
import uuid
import zlib
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from skactive.meta.tasks import PastTask

FORMAT = "skactive.MetaWarmStart"
VERSION = 1
_MOST_BYTES = 2**29
_DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    LookupError,
    TypeError,
    ValueError,
    ArithmeticError,
    AttributeError,
    RecursionError,
)
_PARAMETERS = {"greater_is_better": bool, "random_state": int, "n_meta_trees": int}


def write(
    path: str | os.PathLike[str], parameters: dict[str, Any], tasks: dict[Hashable, PastTask]
) -> None:
    """Replace the file at ``path`` in one step, so that a failure leaves the old one whole."""
    entries = [_task_to_json(name, task) for name, task in tasks.items()]
    document = {"format": FORMAT, "version": VERSION, "parameters": parameters, "tasks": entries}
    text = json.dumps(document, default=_plain, separators=(",", ":"))
    if len(text) > _MOST_BYTES:
        raise ValueError(f"A stored meta model holds at most {_MOST_BYTES >> 20} MiB of text.")
    target = Path(path).resolve()  # a link stays, and its target changes
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            with suppress(FileNotFoundError):  # before any content, in case the file is private
                shutil.copymode(target, draft)
            file.write(gzip.compress(text.encode(), compresslevel=6, mtime=0))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[Hashable, PastTask]]:
    """Read back the parameters and the tasks."""
    content = Path(path).read_bytes()
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(content)).read(_MOST_BYTES + 1)
        if len(text) > _MOST_BYTES:
            raise ValueError(f"it unpacks to over {_MOST_BYTES >> 20} MiB")
        document = json.loads(text)
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']!r}")
        if document["version"] <= VERSION:
            stored = document["parameters"]
            parameters = {name: kind(stored[name]) for name, kind in _PARAMETERS.items()}
            if not document["tasks"]:
                raise ValueError("it holds no task")
            higher, tasks = stored["greater_is_better"], document["tasks"]
            return parameters, {_hashable(t["name"]): _task_from_json(t, higher) for t in tasks}
    except _DAMAGE as error:
        raise ValueError(f"{path} is damaged or is not a saved MetaWarmStart: {error}") from error
    raise ValueError(
        f"{path} has format version {document['version']}, from a newer skactive; "
        f"this one reads version {VERSION}. Upgrade skactive to load it."
    )


def _task_to_json(name: Hashable, task: PastTask) -> dict[str, Any]:
    return {
        "name": name,
        "X": [[column, entries.to_list()] for column, entries in task.X.items()],
        "failed": [[column, entries.to_list()] for column, entries in task.failed.items()],
        "y": task.y.tolist(),
        "greater_is_better": bool(task.greater_is_better),
        "meta_features": list(task.meta_features.items()),
        "column_features": task.column_features.to_dict("split"),
        "provenance": task.provenance,
    }


def _task_from_json(entry: dict[str, Any], greater_is_better: bool) -> PastTask:
    X = pd.DataFrame({column: _column(entries) for column, entries in entry["X"]})
    y = np.array(entry["y"], dtype=float)
    if y.shape != (len(X),) or not np.isfinite(y).all():
        raise ValueError(f"task {entry['name']!r} lacks a finite score for each row")
    higher = bool(entry.get("greater_is_better", greater_is_better))
    described = {name: _hashable(value) for name, value in entry["meta_features"]}
    statistics = pd.DataFrame(**entry["column_features"], dtype=float)
    failed = pd.DataFrame({column: _column(cells) for column, cells in entry.get("failed", ())})
    return PastTask(X, y, higher, described, statistics, dict(entry["provenance"]), failed)


def _column(entries: list[Any]) -> Any:
    kinds = set(map(type, entries))
    if kinds in ({int}, {float}):
        return np.array(entries)  # several times quicker than pandas' inference
    return list(map(_hashable, entries))


def _hashable(value: Any) -> Any:
    """Restore the tuples that JSON turned into lists."""
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def _plain(value: Any) -> Any:
    if value is pd.NA:
        return None
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"A meta model can store numbers and texts, but not {value!r}.")
