"""A pool of rows, and the labels that have come in."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from skactive.inputs import Bools, Ints, Records, Rows, Status, find_copies, paired
from skactive.inputs.identity import has_default_index, row_ids
from skactive.inputs.records import WEIGHT
from skactive.inputs.rows import concat_rows, take_rows

#: The id of a labelled row that is not in the pool.
OUTSIDE = -1


@dataclass(frozen=True)
class LabelledPool:
    """The rows of a fit and everything taught since. Positions in the pool never shift.

    Parameters
    ----------
    pool : Records
        The status and the fit arguments of each row. Its targets are those of the fit.
    known : Records
        All labelled rows in order of arrival, each with its position in the pool as its id.
    """

    pool: Records
    known: Records

    @property
    def is_open(self) -> Bools:
        """Mark the rows that may still be offered."""
        return self.pool.status == Status.OPEN

    def labelled(self, positions: Ints, new: Records, blank: Status) -> Self:
        """Set the labels at these positions; a row without one gets the status ``blank``."""
        rows, status = self.pool.take(positions), self.pool.status.copy()
        status[positions] = np.where(new.status == Status.DONE, Status.DONE, blank)
        # Arguments that were given with the pool follow their rows; a missing weight is one.
        weights = [name for name in rows.columns if name.endswith(WEIGHT)]
        ones = {name: np.nan_to_num(rows.column(name).astype(float), nan=1) for name in weights}
        new = replace(new, X=rows.X, ids=positions, columns=rows.columns | ones | new.columns)
        is_kept = ~np.isin(self.known.ids, positions[new.status != Status.DONE])
        return self._with(self.known.take(np.flatnonzero(is_kept)), new.done, status)

    def taught(self, new: Records, replicate: bool = False) -> Self:
        """Add labelled rows. One that is in the pool sets the label there, unless a replicate."""
        ids, status = self._locate(new, replicate)
        if len(inside := np.flatnonzero(ids != OUTSIDE)):
            # The pool's own rows, since those that come back may have lost digits or types.
            order = np.argsort(np.argsort(ids == OUTSIDE, kind="stable"))
            parts = take_rows(self.pool.X, ids[inside]), take_rows(new.X, np.flatnonzero(ids < 0))
            new = replace(new, X=take_rows(concat_rows(parts), order))
        return self._with(self.known, replace(new, ids=ids).done, status)

    def _locate(self, new: Records, replicate: bool) -> tuple[Ints, Ints]:
        """The position of each labelled row, by its id or else its values, and the new statuses."""
        pool, status, ids = self.pool.X, self.pool.status.copy(), np.full(len(new), OUTSIDE)
        copy_of, first = find_copies(pool, new.X), find_copies(new.X, new.X)
        copies = np.flatnonzero(copy_of >= 0)
        ours, theirs, has_ids = row_ids(pool), row_ids(new.X), not has_default_index(new.X)
        is_foreign = np.zeros(len(new), dtype=bool)
        if ours is not None and theirs is not None and ours.is_unique:
            at = ours.get_indexer(theirs)
            ids = np.where((at >= 0) & (copy_of[at] == first), at, OUTSIDE)
            is_foreign = (at < 0) & has_ids
        is_done = new.status == Status.DONE
        ids[~is_done | (replicate & (status[ids] == Status.DONE))] = OUTSIDE
        # Equal rows cannot be told apart: an open one is meant first, then the latest labelled.
        rank = np.where(status == Status.OPEN, -np.inf, 1.0)
        rank[self.known.ids[self.known.ids >= 0]] = -np.flatnonzero(self.known.ids >= 0)
        queues = defaultdict(list)
        for position in copies[np.argsort(rank[copies], kind="stable")[::-1]]:
            queues[copy_of[position]].append(position)
        taken, by_value = set(ids.tolist()), np.flatnonzero(is_done & (ids == OUTSIDE))
        for row in by_value:
            queue = queues[first[row]]
            while queue and queue[-1] in taken:
                queue.pop()
            if queue and not (status[queue[-1]] == Status.DONE and (replicate or is_foreign[row])):
                ids[row] = queue.pop()
        # Whichever of them went out must not be offered again.
        status[np.isin(copy_of, first[by_value]) & self.is_open] = Status.SKIPPED
        status[ids[ids >= 0]] = Status.DONE
        return ids, status

    def _with(self, known: Records, new: Records, status: Ints) -> Self:
        if len(known) and len(new) and new.columns.keys() != known.columns.keys():
            raise ValueError(
                f"The earlier rows came with {sorted(known.columns)} and the new ones with "
                f"{sorted(new.columns)}; pass the same arguments each time."
            )
        # Of several labels for one row of the pool, the last stands.
        new = new.take(np.flatnonzero((new.ids < 0) | ~pd.Index(new.ids).duplicated(keep="last")))
        places = np.full(len(status) + 1, -1)
        places[known.ids] = np.where(known.ids < 0, -1, np.arange(len(known)))
        known = known.joined(new, places[new.ids]).done
        return type(self)(replace(self.pool, status=status), known)


def in_asked_order(answers: Any, positions: Ints, pool: Rows) -> Any:
    """Order answers that are indexed by the ids or the positions of the rows asked about."""
    if isinstance(answers, Mapping):
        answers = pd.Series(list(answers.values()), pd.Index(answers, tupleize_cols=False), object)
    if not isinstance(answers, pd.Series | pd.DataFrame):
        return answers
    index, ids = answers.index.to_flat_index(), row_ids(pool)
    options = [pd.Index(positions)] if ids is None else [ids[positions], pd.Index(positions)]
    for asked in () if any(map(index.equals, options)) else options:
        if index.is_unique and asked.isin(index).all():
            if has_default_index(answers) and len(index) == len(asked):
                paired(pd.Series(index=asked), answers, "labels")  # either reading could be meant
            return answers.iloc[index.get_indexer(asked)]
    return answers
