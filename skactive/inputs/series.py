"""Arrays of series that keep their ids and channel names when rows are picked."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from skactive.inputs.types import Array, Rows


class NamedSeries(np.ndarray[Any, Any]):
    """An array of shape ([series, ][channels, ]length) that knows its ids and channel names.

    Indexing, copying and elementwise arithmetic keep them, so they pass through scikit-learn's
    splitters. Anything that may move rows in another way drops them.
    """

    #: One for each series; a lone series, whose array has no axis for them, has one.
    ids: pd.Index | None = None
    channels: tuple[Hashable, ...] | None = None
    is_lone: bool = False

    @classmethod
    def of(cls, values: Array, ids: Any, channels: Any, is_lone: bool = False) -> Self:
        """Attach ids and channel names to an array, without copying it."""
        named = values.view(cls)
        vars(named).update(ids=ids, channels=channels, is_lone=is_lone)
        return named

    def __getitem__(self, key: Any) -> Any:
        values, keys = np.asarray(self)[key], list(key) if isinstance(key, tuple) else [key]
        if self.ids is None or not values.shape or any(k is None for k in keys):
            return values
        at = next((i for i, k in enumerate(keys) if k is ...), len(keys))
        keys[at : at + 1] = [slice(None)] * (self.ndim - sum(k is not ... for k in keys))
        *leading, time = [0] * self.is_lone + keys
        if not isinstance(time, slice) or sum(np.ndim(k) for k in leading) > 1:
            return values
        rows = np.arange(len(self.ids))[leading[0]]
        channels = np.array(self.channels, dtype=object)[leading[1] if leading[1:] else slice(None)]
        return self.of(values, self.ids[np.ravel(rows)], tuple(np.ravel(channels)), not rows.ndim)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        array = np.asarray(array)
        return self._like(array) if context and array.shape == self.shape else array[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (np.asarray(self), self.ids, self.channels, self.is_lone)

    def __deepcopy__(self, memo: Any = None) -> Self:
        return self.copy()

    __copy__ = __deepcopy__

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def copy(self, order: Any = "C") -> Self:
        return self._like(np.asarray(self).copy(order))

    def astype(self, *arguments: Any, **options: Any) -> Any:
        return self._like(np.asarray(self).astype(*arguments, **options))

    def _like(self, values: Array) -> Self:
        return self.of(values, self.ids, self.channels, self.is_lone)


def series_names(X: Rows) -> tuple[pd.Index | None, tuple[Hashable, ...] | None]:
    """The ids and the channel names of named series, or of a list of them."""
    parts = X if isinstance(X, list) and X else [X]
    if not all(isinstance(part, NamedSeries) and part.ids is not None for part in parts):
        return None, None
    first: Any = parts[0].ids
    ids = [id for part in parts for id in cast(pd.Index, part.ids)]
    return pd.Index(ids, name=first.name, tupleize_cols=False), parts[0].channels


def channel_order(names: Sequence[Hashable], wanted: Sequence[Hashable]) -> list[int]:
    """Where each wanted channel lies among ``names``."""
    if len(names) != len(wanted) or set(names) != set(wanted):
        raise ValueError(
            f"X has {len(names)} channels, {list(names)}, but the series in fit had "
            f"{len(wanted)}, {list(wanted)}."
        )
    return [list(names).index(name) for name in wanted]


def match_channels(X: Rows, wanted: Sequence[Hashable] | None) -> Rows:
    """Put the channels of named series into the wanted order; pass anything else on."""
    if wanted is not None and isinstance(X, list):
        return [match_channels(series, wanted) for series in X]
    if wanted is None or not isinstance(X, NamedSeries) or X.channels in (None, tuple(wanted)):
        return X
    return X[..., channel_order(X.channels or (), wanted), :]
