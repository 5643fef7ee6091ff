"""Fill the feature table, batch by batch."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np

from skactive.inputs import Array, Floats, Ints, check_memory, parallel_map
from skactive.timeseries.function import FeatureFunction
from skactive.timeseries.pairs import pair_batches
from skactive.timeseries.panel import BATCH_POINTS, Panel

#: Short series have more columns than points, so their batches are limited by rows.
_BATCH_ROWS = 256
#: Functions that take one series at a time gain nothing from large batches; workers do from many.
_UNBATCHED_ROWS = 16
#: Working memory of the hungriest function.
_BYTES_PER_POINT = 300


class _Job(NamedTuple):
    """One channel each of some series. A worker process is sent its batch, not the panel."""

    panel: Panel
    functions: Sequence[FeatureFunction]
    rows: Array
    channels: Array

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        rows = np.arange(len(self.rows))
        return _Job, (self.panel[self.rows], self.functions, rows, self.channels)


def extract(
    panel: Panel,
    functions: Sequence[Sequence[FeatureFunction]],
    n_jobs: int | None = None,
    progress: bool = False,
) -> Floats:
    """Compute each channel's functions, and put the channels' columns side by side."""
    edges = [0, *accumulate(map(_count_columns, functions))]
    check_memory(8 * len(panel) * edges[-1], f"{edges[-1]:,} features of {len(panel):,} series")
    longest = int(panel.lengths.max(initial=0))
    check_memory(_BYTES_PER_POINT * longest, f"A series of {longest:,} points")
    table = np.full((len(panel), edges[-1]), np.nan)
    is_batched = all(function.is_batched for channel in functions for function in channel)
    jobs = list(_plan(panel, functions, _BATCH_ROWS if is_batched else _UNBATCHED_ROWS))
    prefer = "threads" if is_batched else None  # NumPy and the compiled loops release the GIL
    blocks = parallel_map(_compute, jobs, n_jobs, progress, "Extracting", prefer=prefer)
    for block, job in zip(blocks, jobs, strict=True):
        for channel in set(job.channels.tolist()):
            mine = job.channels == channel
            table[job.rows[mine], edges[channel] : edges[channel + 1]] = block[mine]
    return table


def extract_pairs(panel: Panel, pairs: Ints, functions: Sequence[FeatureFunction]) -> Floats:
    """Compute the same functions for each pair of channels, as (series, pair, column)."""
    shape = len(panel), len(pairs), _count_columns(functions)
    check_memory(8 * prod(shape), f"{len(pairs):,} pairs of channels of {len(panel):,} series")
    table = np.full(shape, np.nan)
    with np.errstate(all="ignore"):
        for rows, pair, batch in pair_batches(panel, pairs):
            table[rows, pair] = np.hstack([function.evaluate(batch) for function in functions])
    table[np.isinf(table)] = np.nan
    return table


def _count_columns(functions: Sequence[FeatureFunction]) -> int:
    return sum(function.n_columns for function in functions)


def _plan(
    panel: Panel, functions: Sequence[Sequence[FeatureFunction]], most_rows: int
) -> Iterator[_Job]:
    """SeriesBatch series of similar length, across the channels that have the same functions."""
    for group in filter(None, dict.fromkeys(map(tuple, functions))):
        in_group = np.array([tuple(channel) == group for channel in functions])
        rows, channels = np.nonzero((panel.lengths > 0) & in_group)
        longest_first = np.argsort(-panel.lengths[rows, channels], kind="stable")
        rows, channels = rows[longest_first], channels[longest_first]
        start = 0
        while start < len(rows):
            width = panel.lengths[rows[start], channels[start]]
            stop = start + min(max(BATCH_POINTS // width, 1), most_rows)
            yield _Job(panel, group, rows[start:stop], channels[start:stop])
            start = stop


def _compute(job: _Job) -> Array:
    block = np.empty((len(job.rows), _count_columns(job.functions)))
    start, last_step = 0, ""
    # Whatever is undefined, such as 0 / 0, becomes NaN.
    with np.errstate(all="ignore"):
        batch = job.panel.batch(job.rows, job.channels)
        for function in job.functions:
            if batch.width > BATCH_POINTS and not (last_step and function.shares == last_step):
                batch = batch.like(batch.values)  # a long series' shared results would fill memory
            stop = start + function.n_columns
            block[:, start:stop] = function.evaluate(batch)
            start, last_step = stop, function.shares
    block[np.isinf(block)] = np.nan
    return block
