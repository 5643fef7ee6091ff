"""What has been measured: the one type that learners, designers and comparisons keep it in."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, reduce
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from skactive.inputs.identity import paired, row_ids
from skactive.inputs.objective import RESULT
from skactive.inputs.rows import as_rows, concat_rows, n_rows, take_rows
from skactive.inputs.targets import as_targets, infer_labels
from skactive.inputs.types import Array, Floats, Ints, Rows

#: The column of ``Records.columns`` that holds weights, unless told otherwise.
WEIGHT = "sample_weight"


def noise_names(outputs: Sequence[Hashable]) -> list[str]:
    """The columns that hold the known noise of named results, or of the one without a name."""
    return [f"{name}_noise" for name in outputs or [RESULT]]


class Status(IntEnum):
    """Where a row stands, in the order that it gets there."""

    OPEN = 0
    PENDING = 1
    DONE = 2
    FAILED = 3
    SKIPPED = 4


@dataclass(frozen=True)
class Records:
    """Rows, each with an identity, a status, and what is known of it.

    Parameters
    ----------
    X : rows
    y : ndarray of shape (n,) or (n, n_outputs)
        None or NaN where nothing was measured.
    ids : ndarray of shape (n,)
        Positions in a pool, or run ids.
    status : ndarray of shape (n,)
        Of :class:`Status`.
    columns : dict
        Anything else with a value for each row: weights, known noise, notes, arguments of ``fit``.
    params : dict
        The arguments of ``fit`` that are the same for all rows.
    outputs : tuple
        The names of the columns of ``y``, if the user gave any.
    weight_name : str
        Which of the ``columns`` weighs the rows.
    """

    X: Rows
    y: Array
    ids: Array
    status: Ints
    columns: dict[Any, Rows] = field(default_factory=dict)
    params: dict[str, Any] = field(default_factory=dict)
    outputs: tuple[Hashable, ...] = ()
    weight_name: str = WEIGHT

    @classmethod
    def read(cls, X: Rows, y: Any, params: Mapping[str, Any] | None = None) -> Self:
        """Pair rows with targets and arguments. Ids are positions; rows with gaps are open."""
        X, params = as_rows(X), dict(params or {})
        targets, size = as_targets(y := paired(X, y)), n_rows(X)
        if targets.shape[:1] != (size,):
            given = len(targets) if targets.ndim else "a single value"
            raise ValueError(
                f"y needs one entry for each of the {size} rows of X, with None or NaN for a "
                f"missing one; got {given}."
            )
        columns = {
            name: as_rows(paired(y if row_ids(X) is None else X, params.pop(name), name))
            for name, value in list(params.items())
            if is_list_like(value, allow_sets=False) and not isinstance(value, dict)
            if n_rows(value) == size and not name.endswith("eval_set")
        }
        missing = pd.isna(targets).any(axis=tuple(range(1, targets.ndim)))
        status = np.where(missing, Status.OPEN, Status.DONE)
        outputs = tuple(getattr(y, "columns", ()))
        return cls(X, targets, np.arange(size), status, columns, params, outputs)

    @classmethod
    def of(cls, X: Rows, y: Array) -> Self:
        """Records of rows that need no checks, and are all done."""
        return cls(X, y, np.arange(len(y)), np.full(len(y), Status.DONE))

    def __len__(self) -> int:
        return len(self.status)

    @property
    def weight(self) -> Floats | None:
        """How much each row counts, if the rows are weighted."""
        weight = self.columns.get(self.weight_name)
        return None if weight is None else np.asarray(weight, dtype=float)

    @property
    def noise(self) -> Floats:
        """The standard deviation of each measurement of one result; NaN where it is not known."""
        return self.column(noise_names(self.outputs if self.y.ndim == 1 else ())[0]).astype(float)

    @property
    def fit_params(self) -> dict[str, Any]:
        """The keyword arguments of a fit on these rows."""
        return self.params | self.columns

    @cached_property
    def done(self) -> Self:
        """The rows that have a target, which gets back the type that gaps took from it."""
        done = self.take(self.where(Status.DONE))
        return replace(done, y=infer_labels(done.y))

    def where(self, *statuses: Status) -> Ints:
        """The positions of the rows with any of these statuses."""
        return np.flatnonzero(reduce(np.logical_or, (self.status == one for one in statuses)))

    def take(self, positions: Ints | slice) -> Self:
        """Keep some of the rows."""
        parts = {name: take_rows(getattr(self, name), positions) for name in _PER_ROW}
        columns = {name: take_rows(cells, positions) for name, cells in self.columns.items()}
        return replace(self, **parts, columns=columns)

    def joined(self, more: Self, places: Ints | None = None) -> Self:
        """Add records. Each replaces the one at its place, or is appended if that is -1."""
        if not len(self) or not len(more):
            return replace(more if len(more) else self, params=self.params | more.params)
        y = more.y
        if len(self.outputs) > 1 and set(more.outputs) == set(self.outputs):
            y = y[:, [more.outputs.index(name) for name in self.outputs]]
        if y.shape[1:] != self.y.shape[1:]:
            raise ValueError(
                f"A row's result has shape {self.y.shape[1:]} so far, but {y.shape[1:]} in the "
                "new rows."
            )
        y = np.concatenate([self.y, y], dtype=None if y.dtype == self.y.dtype else object)
        ids, status = np.concatenate([self.ids, more.ids]), np.r_[self.status, more.status]
        names, X = self.columns | more.columns, concat_rows([self.X, more.X])
        columns = {name: np.concatenate([self.column(name), more.column(name)]) for name in names}
        params = self.params | more.params
        both = replace(self, X=X, y=y, ids=ids, status=status, columns=columns, params=params)
        if places is None or (places < 0).all():
            return both
        new, order = len(self) + np.arange(len(more)), np.arange(len(self))
        order[places[places >= 0]] = new[places >= 0]
        return both.take(np.concatenate([order, new[places < 0]]))

    def extended(self, X: Rows, y: Array) -> Self:
        """Add imagined rows, each of weight one and otherwise like the first real one."""
        columns = {name: np.resize(cells, len(y)) for name, cells in self.columns.items()}
        columns |= {n: np.ones(len(y)) for n in columns if n.endswith((WEIGHT, self.weight_name))}
        return self.joined(replace(self.of(X, y), columns=columns)).done

    def column(self, name: Any) -> Array:
        """One of the ``columns``; all None if these records lack it."""
        return np.asarray(self.columns.get(name, np.full(len(self), None)))


_PER_ROW = "X", "y", "ids", "status"
