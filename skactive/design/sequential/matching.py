"""Which recorded run is this? By its id if it has one, and otherwise by the best matching."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Floats, Ints, Records, Rows, Status, find_copies, listing, row_keys
from skactive.inputs.objective import RESULT
from skactive.inputs.records import noise_names
from skactive.inputs.rows import concat_rows, n_rows, take_rows
from skactive.inputs.runs import id_key
from skactive.inputs.tables import number_or_nan
from skactive.spaces import Space
from skactive.spaces.nearness import BLUR, OFF_PLAN, best_matching, near_pairs

_ELSEWHERE = 5 * OFF_PLAN


def places_by_id(old: Records, new: Records) -> Ints:
    """The position among the old records of each new one's id, or -1."""
    if pd.isna(new.ids).all():
        return np.full(len(new), -1)
    known = {id_key(run_id): place for place, run_id in enumerate(old.ids)}
    return np.array([-1 if each is None else known.get(id_key(each), -1) for each in new.ids])


def find_places(
    space: Space | None, old: Records, new: Records, numbered: Collection[int], replicates: bool
) -> Ints:
    """The position of the old run that each new record is about, or -1 if it is a new run.

    A record with no known id can only be an unfinished run. With ``replicates``, a table in which
    no run has finished starts all its runs anew.
    """
    places, is_finished = places_by_id(old, new), new.status >= Status.DONE
    _check_ids(space, old, new, places)
    waiting = old.where(Status.OPEN, Status.PENDING)
    if not len(waiting) or (replicates and not is_finished.any()):
        return places
    is_numbered = pd.Series(old.ids).isin(numbered).to_numpy()
    # Exact copies go first, or a chain of near runs could displace one.
    for reach in None, OFF_PLAN if is_finished.any() else BLUR:
        left, waiting = np.flatnonzero(places < 0), np.setdiff1d(waiting, places)
        ours, theirs = new.take(left), old.take(waiting)
        i, j, costs = _pairs(space, ours.X, theirs.X, reach)
        # Among replicates: finished runs first, runs under way first, and notes that agree.
        costs = costs + ~is_finished[left[i]] + 1e-6 * (theirs.status[j] == Status.OPEN)
        for name in ours.columns.keys() & theirs.columns.keys():
            cells = pd.Series([*ours.columns[name], *theirs.columns[name]])
            codes = cells.map(id_key).factorize()[0]
            costs += 0.1 * (codes[i] != codes[len(ours) + j])
        kept = pd.isna(ours.ids[i]) | is_numbered[waiting[j]]  # two ids of the user's are two runs
        if kept.any():
            found = best_matching(i[kept], j[kept], costs[kept], len(left))
            places[left[found >= 0]] = waiting[found[found >= 0]]
    return places


def find_candidates(space: Space | None, old: Records, rows: Rows) -> tuple[Ints, Ints]:
    """The furthest status that each candidate has reached, or -1; and each run's candidate."""
    match = find_copies(old.X, rows) if len(old) else np.empty(0, dtype=np.intp)
    if len(left := np.flatnonzero(match < 0)):
        i, j, costs = _pairs(space, take_rows(old.X, left), rows, BLUR)
        match[left] = best_matching(i, j, costs, len(left)) if len(i) else -1
    found, status = np.flatnonzero(match >= 0), np.full(n_rows(rows), -1)
    found = found[np.argsort(-old.status[found], kind="stable")]
    copy_of = find_copies(rows, take_rows(rows, match[found]))
    status[copy_of >= 0] = old.status[found[copy_of[copy_of >= 0]]]
    return status, match


def _pairs(
    space: Space | None, reported: Rows, planned: Rows, reach: float | None
) -> tuple[Ints, Ints, Floats]:
    """Pairs of copies if ``reach`` is None, and otherwise of runs that are near or rounded."""
    none = np.empty(0, dtype=np.intp)
    if not (n_rows(reported) and n_rows(planned)):
        return none, none, np.empty(0)
    if space is not None:
        return near_pairs(space, reported, planned, reach or BLUR, rounded=reach is not None)
    if reach is None:
        first, copy_of = find_copies(planned, planned), find_copies(reported, planned)
        ours, theirs = (pd.DataFrame({"of": of}).reset_index() for of in (copy_of, first))
        pairs = ours.merge(theirs, on="of")
        return pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy(), np.zeros(len(pairs))
    try:
        space = Space.from_table(concat_rows([planned, reported]))
    except (TypeError, ValueError):  # rows such as texts have no nearness
        return none, none, np.empty(0)
    return _pairs(space, space.read(reported), space.read(planned), reach)


def _check_ids(space: Space | None, old: Records, new: Records, places: Ints) -> None:
    """Refuse to overwrite a finished run with what is evidently another one."""
    known = np.flatnonzero(places >= 0)
    if not len(known):
        return
    before, after = old.take(places[known]), new.take(known)
    if before.y.shape != after.y.shape:
        return
    is_other = (before.status == Status.DONE) & (after.status == Status.DONE)
    is_other &= row_keys(before.y, 28) != row_keys(after.y, 28)
    if space is None:
        is_other &= find_copies(after.X, before.X) < 0
    else:
        is_other &= abs(space.to_unit(after.X) - space.to_unit(before.X)).max(axis=1) > _ELSEWHERE
    for run_id in after.ids[is_other]:
        raise ValueError(
            f"run_id {run_id!r} is a finished run with other settings and another result. Give a "
            "new run a new id or none; to rewrite the history, pass the whole table to fit."
        )


def check_unread_results(old: Records, new: Records, places: Ints, cost: Any, labels: bool) -> None:
    """Refuse a table without results if one of its new columns may be the results after all."""
    for name, cells in new.columns.items() if (new.status < Status.DONE).all() else ():
        if (
            name in (cost, *noise_names(new.outputs), *noise_names(()), *old.columns)
            or pd.isna(cells).all()
        ):
            continue
        numbers = np.array([number_or_nan(cell) for cell in cells[pd.notna(cells)]])
        is_numeric = np.isfinite(numbers).any()
        # The number of a plate or of a vial is a note, unless it is all that is new about the runs.
        is_count = (numbers == numbers.round()).all() and (np.diff(np.unique(numbers)) == 1).all()
        if (is_numeric and not is_count) or ((is_numeric or labels) and (places >= 0).all()):
            raise ValueError(
                f"No run has a result, but the table has the other columns "
                f"{listing(list(new.columns))}. If {name!r} holds the results, rename it "
                f"{' or '.join(map(repr, new.outputs or [RESULT]))} or pass it as y; if it is a "
                "note, pass y=[None] * len(runs)."
            )
