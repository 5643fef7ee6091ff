"""Keep each finished run in a file named after everything that it depended on."""

import json
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from skactive.evaluation.fingerprint import fingerprint

Record: TypeAlias = dict[str, Any]


class RunCache:
    """A folder with one JSON file per method and repeat.

    Only the calling process touches it, so workers need no shared disk.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        task: Any,
        methods: Mapping[str, Any],
        repeats: Sequence[Any],
    ) -> None:
        self._folder = Path(folder).expanduser()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._task = fingerprint(task)
        self._methods = {name: fingerprint(method) for name, method in methods.items()}
        self._repeats = [fingerprint(repeat) for repeat in repeats]

    def load(self, names: Iterable[tuple[str, int]]) -> dict[tuple[str, int], Record]:
        """Return those of the runs that are stored; one with a damaged file counts as not run."""
        records = {}
        for name in names:
            with suppress(FileNotFoundError, ValueError):
                records[name] = json.loads(self._path(*name).read_bytes())
        return records

    def save(self, name: tuple[str, int], record: Record) -> None:
        """Store a run, whole or not at all."""
        draft = self._folder / f"{uuid.uuid4().hex}.part"
        draft.write_text(json.dumps(record, default=_plain), encoding="utf-8")
        draft.replace(self._path(*name))

    def _path(self, method: str, repeat: int) -> Path:
        key = fingerprint((self._task, self._methods[method], self._repeats[repeat]))
        return self._folder / f"{key}.json"


def _plain(value: Any) -> Any:
    """Spell a value that JSON lacks, such as a level of a factor that is itself an object."""
    return value.item() if isinstance(value, np.generic) else str(value)
