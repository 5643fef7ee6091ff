"""Read the text files of the UCR and UEA archives."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skactive.inputs import Array
from skactive.inputs.targets import spelling
from skactive.timeseries.clock import Clock, is_even

Lines: TypeAlias = list[tuple[int, str]]
#: The channels of one series, and its label.
Case: TypeAlias = tuple[list[Array], str | None]

_MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})
_TS_COMMENT = re.compile(r"\s*[#%]")
_UCR_COMMENT = re.compile(r"\s*#+( |$)")  # a label may start with a hash
_TIMED_POINT = re.compile(r"\(([^()]*),([^(),]*)\)")
_TIMED_CHANNEL = re.compile(r"\([^()]*\)(?:\s*,\s*\([^()]*\))*")


class _BrokenLine(ValueError):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem}")


def read_timeseries(
    path: str | PathLike[str], *, decimal: str = ".", encoding: str = "utf-8-sig"
) -> tuple[Any, Any]:
    """Read a ``.ts`` file, or a UCR text file with one labelled series on each line.

    A file that starts with ``@`` tags is ``.ts``. A UCR file has no header, starts each line with
    the label, and separates its values by tabs, semicolons, commas or spaces.

    Parameters
    ----------
    path : str or path
        The file.
    decimal : str, default="."
        The decimal mark of a UCR file.
    encoding : str, default="utf-8-sig"
        The default reads UTF-8, with or without a byte order mark.

    Returns
    -------
    X : ndarray or list
        ``(n, length)`` for one channel and ``(n, channels, length)`` for several; a list of the
        series if their lengths differ. Missing values and padding are NaN.
    y : ndarray or None
        Numbers if every label is one, otherwise text; None if the file has no labels.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> from skactive import read_timeseries
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "pumps.csv").write_text("1,0.5,0.7\\n2,0.1,0.3")
    ...     X, y = read_timeseries(Path(folder, "pumps.csv"))
    >>> X.tolist(), y.tolist()
    ([[0.5, 0.7], [0.1, 0.3]], [1, 2])
    """
    numbered = enumerate(Path(path).read_text(encoding).split("\n"), start=1)
    lines = [(number, line) for number, line in numbered if line.strip(' \t,;"')]
    is_ts = next((line.lstrip()[:1] for _, line in lines if not _TS_COMMENT.match(line)), "") == "@"
    comment = _TS_COMMENT if is_ts else _UCR_COMMENT
    lines = [(number, line) for number, line in lines if not comment.match(line)]
    if not lines:
        raise ValueError(f"{path} holds no series.")
    try:
        series, labels = zip(*(_ts(lines) if is_ts else _ucr(lines, decimal)), strict=True)
    except _BrokenLine as error:
        raise ValueError(f"{path}, {error}") from None
    if labels[0] is None:
        return _stack(series), None
    # The declared classes decide the type, so that it is the same in every split.
    declared = _ts_header(lines)[0].get("classlabel", [])[1:] if is_ts else []
    return _stack(series), _typed((*labels, *declared))[: len(labels)]


def _values(cells: list[str], number: int) -> Array:
    try:
        values = np.array(cells, dtype=float)
    except ValueError:
        values = np.array([_value(cell.strip(), number) for cell in cells])
    if np.isinf(values).any():
        raise _BrokenLine(number, f"{cells[np.isinf(values).argmax()]!r} is not a finite number.")
    return values


def _value(cell: str, number: int) -> float:
    try:
        return np.nan if cell.lower() in _MISSING else float(cell)
    except ValueError:
        hint = " For decimal commas, pass decimal=','." if "," in cell else ""
        raise _BrokenLine(number, f"{cell[:40]!r} is not a number.{hint}") from None


def _ucr(lines: Lines, decimal: str) -> list[Case]:
    marks = [mark for mark in "\t;," if mark != decimal and mark in lines[0][1].strip()]
    rows = [_split(line, marks[0]) if marks else line.split() for _, line in lines]
    usual = Counter(map(len, rows)).most_common(1)[0][0]
    filled = [next((n for n in range(len(row), 0, -1) if row[n - 1].strip()), 0) for row in rows]
    width = min(usual, max(filled))  # empty cells at the end of every line are no data
    cases: list[Case] = []
    for (number, _), row, n_filled in zip(lines, rows, filled, strict=True):
        if n_filled < 2:
            raise _BrokenLine(number, f"expected a label and values; got {row[0][:40]!r}.")
        if decimal != ".":
            row = [_with_decimal_point(cell, decimal, number) for cell in row]
        values = _values(row[1:width], number)
        if len(row) < width or n_filled > width:
            raise _BrokenLine(
                number,
                f"{len(row) - 1} values, where most lines have {usual - 1}. "
                "Pad shorter series with NaN.",
            )
        cases.append(([values], _label(row[0], number)))
    if _is_header(cases):
        raise _BrokenLine(lines[0][0], "this names the columns, but a UCR file has no header.")
    return cases


def _split(line: str, mark: str) -> list[str]:
    if '"' in line:
        return next(csv.reader([line], delimiter=mark, skipinitialspace=True))
    return line.split(mark)


def _with_decimal_point(cell: str, decimal: str, number: int) -> str:
    swapped = cell.replace(decimal, ".")
    if "." in cell and _is_number(cell.strip()):
        raise _BrokenLine(number, f"{cell!r} holds a point, but decimal={decimal!r}.")
    return swapped if _is_number(swapped.strip()) else cell


def _is_header(cases: list[Case]) -> bool:
    """Whether the first line names the columns by their numbers or their times."""
    if len(cases) < 2:
        return False
    ((first,), name), ((second,), label) = cases[:2]
    steps = np.diff(first)
    is_even = len(first) > 2 and steps[0] > 0 and np.allclose(steps, steps[0], rtol=0.02)
    if not _is_number(name) and all(name != other for _, other in cases[1:]):
        # A word that is no other line's label: among numbers it can only be a heading.
        others = [other for _, other in cases[1:]]
        is_named = spelling(name) in ("label", "class", "target", "y")
        if is_named or (is_even and (_is_number(label) or len(set(others)) < len(others))):
            return True
    counts = len(first) > 4 and first[0] in (0, 1, 2) and np.all(steps == 1)
    return bool(counts and np.any(second % 1 > 0))


def _label(cell: str, number: int) -> str:
    if cell.strip() in ("", "?"):
        raise _BrokenLine(number, "the label is missing.")
    return cell.strip()


def _ts(lines: Lines) -> Iterator[Case]:
    tags, body = _ts_header(lines)

    def is_set(tag: str) -> bool:
        return [word.lower() for word in tags.get(tag, [])[:1]] == ["true"]

    has_labels = is_set("classlabel") or is_set("targetlabel")
    declared = {_identity(label) for label in tags.get("classlabel", [])[1:]}
    n_channels = 1 if is_set("univariate") else int(tags.get("dimensions", [0])[0])
    length = int(tags.get("serieslength", [0])[0])
    for number, line in body:
        line = line.rstrip() if has_labels else line.rstrip().removesuffix(":")
        if is_set("timestamps"):
            line = _TIMED_CHANNEL.sub(partial(_in_time_order, number), line)
        fields = line.split(":")
        if has_labels and len(fields) > 2 and not fields[-1]:
            fields.pop()
        if has_labels and len(fields) < 2:
            raise _BrokenLine(number, "expected values, a colon and a label.")
        label = _label(fields.pop(), number) if has_labels else None
        if label and declared and _identity(label) not in declared:
            raise _BrokenLine(number, f"the label {label[:40]!r} is not listed in @classLabel.")
        channels = [_values(field.split(","), number) for field in fields]
        n_channels, length = n_channels or len(channels), length or len(channels[0])
        if len(channels) != n_channels:
            raise _BrokenLine(number, f"{len(channels)} channels, where the file has {n_channels}.")
        if is_set("equallength") and (odd := [len(x) for x in channels if len(x) != length]):
            raise _BrokenLine(number, f"{odd[0]} values, where @equalLength promises {length}.")
        yield channels, label


def _in_time_order(number: int, channel: re.Match[str]) -> str:
    """Turn a channel's pairs of a time stamp and a value into its values, sorted by time."""
    points = _TIMED_POINT.findall(channel[0])
    stamps = pd.Series([stamp.strip() for stamp, _ in points])
    times = pd.to_numeric(stamps, errors="coerce")
    if times.hasnans:
        times = pd.to_datetime(stamps, errors="coerce", format="ISO8601", utc=True)
    if times.hasnans:
        times = pd.to_timedelta(stamps, errors="coerce")
    if times.hasnans:
        raise _BrokenLine(number, "time stamps must be numbers, or dates as in 2024-03-01 14:30.")
    if len(times) > 2 and not is_even(np.sort(Clock(times).ticks)):
        warnings.warn(
            "The file has uneven time stamps, which are dropped: each point counts as one step. "
            "To keep them, pass a long frame to series_from_frame with resample.",
            stacklevel=2,
        )
    return ",".join(points[at][1] for at in times.argsort(kind="stable"))


def _ts_header(lines: Lines) -> tuple[dict[str, list[str]], Lines]:
    tags: dict[str, list[str]] = {}
    for position, (number, line) in enumerate(lines):
        tag, *words = line.split()
        tag = tag.lower()
        if not tag.startswith("@"):
            raise _BrokenLine(number, "expected a tag; the series must follow the line '@data'.")
        if tag in ("@relation", "@attribute"):
            raise _BrokenLine(number, "this is an ARFF file; use the archive's .ts version.")
        if tag in ("@dimensions", "@serieslength") and not "".join(words).isdecimal():
            raise _BrokenLine(number, f"{line.strip()!r} needs a whole number.")
        if tag == "@data" and position + 1 < len(lines):
            return tags, lines[position + 1 :]
        tags[tag[1:]] = words
    raise _BrokenLine(lines[-1][0], "the file ends before its first series.")


def _stack(series: tuple[list[Array], ...]) -> Array | list[Any]:
    shaped = [x if len({*map(len, x)}) > 1 else np.stack(x) if x[1:] else x[0] for x in series]
    is_even = len({len(channel) for x in series for channel in x}) == 1
    return np.stack(shaped) if is_even else shaped


def _is_number(label: str | None) -> bool:
    """Say whether a label is written as a number; a code such as 007 is not."""
    return bool(re.fullmatch(r"[+-]?(?!0\d)(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", label or ""))


def _identity(label: str) -> float | str:
    return float(label) if _is_number(label) else label.lower()


def _typed(labels: tuple[str, ...]) -> Array:
    if not all(map(_is_number, labels)):
        return np.array(labels)
    numbers = np.array(labels, dtype=float)
    if np.any(numbers % 1):
        return numbers
    # Longer codes than a float can hold would merge.
    return numbers.astype(np.int64) if np.abs(numbers).max() < 2**53 else np.array(labels)
