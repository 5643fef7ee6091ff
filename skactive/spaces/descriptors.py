"""Turn numbers that describe the levels of a factor into coordinates."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from skactive.inputs import Floats, as_frame, listing, read_numbers

#: Up to this many descriptors stay apart; more become principal components.
FEW = 8
_MOST_COMPONENTS = 32


def read_descriptors(
    table: Any, levels: Sequence[Any], find: Callable[[Any], list[list[int]]]
) -> pd.DataFrame:
    """The numbers of each level in turn, then of the table's other rows; a gap is NaN."""
    if isinstance(table, dict) and not any(find(table)):
        table = pd.DataFrame(table)  # by descriptor, rather than by level
    elif isinstance(table, dict):
        table = pd.DataFrame([pd.Series(row) for row in table.values()], index=list(table))
    frame = table.to_frame() if isinstance(table, pd.Series) else as_frame(table)
    if not any(find(frame.index)) or isinstance(frame.index, pd.RangeIndex):
        texts = [name for name in frame.select_dtypes(exclude="number") if any(find(frame[name]))]
        frame = frame.set_index(texts[0]) if texts else frame
    if frame.empty:
        raise ValueError("descriptors needs a column of numbers and a row for each level.")
    owners = np.array([found[0] if len(found) == 1 else -1 for found in find(frame.index)])
    if twice := list(compress(levels, np.bincount(owners[owners >= 0]) > 1)):
        raise ValueError(f"descriptors has more than one row for {listing(twice)}.")
    is_clean = all(dtype.kind in "biuf" for dtype in frame.dtypes)
    numbers = frame.to_numpy(float, na_value=np.nan) if is_clean else np.array([np.inf])
    if np.isinf(numbers).any():  # column by column, to name the cell
        numbers = np.column_stack([read_numbers(cells, gaps=True) for _, cells in frame.items()])
    described = set(owners[~np.isnan(numbers).all(axis=1)])
    if absent := [level for at, level in enumerate(levels) if at not in described]:
        raise ValueError(
            f"These levels have no descriptors: {listing(absent)}. descriptors must be indexed by "
            f"level; its rows are {listing(frame.index.tolist())}."
        )
    order = np.argsort(np.where(owners < 0, len(levels), owners), kind="stable")
    return pd.DataFrame(numbers, frame.index, frame.columns).iloc[order]


def as_coordinates(descriptors: pd.DataFrame) -> pd.DataFrame:
    """Rank descriptors and, if they are many, keep their leading principal components.

    Ranks keep a few extreme levels from squeezing the rest together. A gap counts as the middle
    rank. Coordinates are centred, and their variances sum to one.
    """
    varied = descriptors.loc[:, descriptors.nunique() > 1].rank()
    scores: Floats = ((varied - varied.mean()) / varied.std()).fillna(0.0).to_numpy()
    names = list(map(str, varied.columns))
    if len(names) > FEW:
        vectors, values, _ = np.linalg.svd(scores, full_matrices=False)
        scores = (vectors * values)[:, values > 1e-8 * values[0]][:, :_MOST_COMPONENTS]
        scores *= np.sign(scores[np.abs(scores).argmax(axis=0), range(scores.shape[1])])
        names = [f"pc{k + 1}" for k in range(scores.shape[1])]
    return pd.DataFrame(scores / (np.sqrt(scores.var(axis=0).sum()) or 1.0), columns=names)
