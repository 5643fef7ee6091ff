"""Keep finished jobs on disk, and check them by replay before they are reused.

No key can see all that a user's function reads: its modules, its files, the environment. So one
stored job of each group is run again, and if any differs, all of them are discarded.
"""

import inspect
import io
import json
import os
import pickle
import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeAlias, TypeVar

import joblib
import numpy as np
import sklearn

from skactive._version import __version__
from skactive.inputs import parallel_map

Folder: TypeAlias = str | os.PathLike[str] | None
Outcome: TypeAlias = dict[str, Any]
Job = TypeVar("Job")
#: Entries of an outcome that differ from one run to the next.
_TIMINGS = ("seconds", "cpu_seconds")


def cache_key(*values: Any) -> str:
    """Digest data, parameters and the library's version; a function counts by name and source."""
    pickled = io.BytesIO()
    _KeyPickler(pickled, 4).dump((__version__, sklearn.__version__, values))
    return str(joblib.hash(pickled.getvalue()))


def cached_map(
    function: Callable[[Job], Outcome],
    jobs: Sequence[Job],
    folder: Folder,
    keys: Callable[[], Iterable[tuple[str, str]]],
    n_jobs: int | None,
    progress: bool,
    description: str,
) -> list[Outcome]:
    """Run the jobs that are not stored, as ``parallel_map`` does with these options.

    ``keys`` gives each job's group and its own key. An outcome with an ``"error"`` is not stored.
    Only the calling process touches the folder, so workers need no shared disk.
    """
    paths = [] if folder is None else [Path(folder, *key).expanduser() for key in keys()]
    outcomes: dict[int, Outcome] = {}
    for at, path in enumerate(paths):
        with suppress(FileNotFoundError, ValueError):  # a damaged file counts as not run
            outcomes[at] = json.loads(path.read_bytes())

    def run(positions: list[int]) -> Iterator[tuple[int, Outcome]]:
        work, numbered = partial(_numbered, function), [(at, jobs[at]) for at in positions]
        return parallel_map(work, numbered, n_jobs, progress, description, ordered=False)

    # A different job each time, so that repeated use checks more of them.
    order = np.random.default_rng().permutation(list(outcomes)).tolist()
    probes = {paths[at].parent: at for at in order}
    replayed = dict(run(list(probes.values())))
    if any(_text(outcomes[at], _TIMINGS) != _text(new, _TIMINGS) for at, new in replayed.items()):
        outcomes, probes = {}, {}
    for group in {path.parent for path in paths} - probes.keys():  # stale, or else unchecked
        shutil.rmtree(group, ignore_errors=True)
        group.mkdir(parents=True, exist_ok=True)
    fresh = [(at, new) for at, new in replayed.items() if at not in outcomes]
    left = [at for at in range(len(jobs)) if at not in outcomes and at not in replayed]
    for at, outcome in chain(fresh, run(left)):
        outcomes[at] = outcome
        if paths and "error" not in outcome:
            draft = paths[at].with_name(uuid.uuid4().hex)
            draft.write_text(_text(outcome), encoding="utf-8")
            draft.replace(paths[at])  # whole or not at all
    return [outcomes[at] for at in range(len(jobs))]


def _numbered(function: Callable[[Job], Outcome], job: tuple[int, Job]) -> tuple[int, Outcome]:
    return job[0], function(job[1])


def _text(outcome: Outcome, without: Collection[str] = ()) -> str:
    """JSON, in which a value that it lacks, such as a level that is an object, is spelled out."""
    text = json.dumps(outcome, default=lambda v: v.item() if isinstance(v, np.generic) else str(v))
    if without:
        kept = json.loads(text, object_hook=lambda d: {k: d[k] for k in d if k not in without})
        return json.dumps(kept)
    return text


class _KeyPickler(pickle.Pickler):
    """Writes what ``joblib.hash`` would refuse, such as a lambda. Its output is never loaded."""

    def persistent_id(self, value: Any) -> bytes | None:
        if isinstance(value, FunctionType | ModuleType | type):
            source = ""
            with suppress(OSError, TypeError):
                source = inspect.getsource(value) if isinstance(value, FunctionType) else ""
            return f"{getattr(value, '__qualname__', value.__name__)} {source}".encode()
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return str(joblib.hash(np.ascontiguousarray(value))).encode()
        if isinstance(value, set | frozenset):
            return repr(sorted(map(repr, value))).encode()
        if isinstance(value, np.random.RandomState):  # SciPy's distributions hold the global one
            return b""
        return value.encode(errors="replace") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        try:
            return value.__reduce_ex__(4)
        except (TypeError, pickle.PicklingError):  # such as a lock or a connection
            return str, (type(value).__name__,)
