"""What a feature function declares: its name, its columns and its cost."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, Literal, TypeAlias

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import Step

Setting: TypeAlias = Mapping[str, Any]
Calls: TypeAlias = Literal["series", "combiner", "batch", "vectorised", "pair"]


@dataclass(frozen=True, eq=False)
class FeatureFunction:
    """A named function that turns a series into one column for each of its settings.

    Parameters
    ----------
    name : str
        The middle part of its column names, ``channel__name__parameters``.
    compute : callable
        By default ``compute(x, **setting)``, which takes one series as a float array without
        gaps and returns a number.
    parameters : sequence of dict, default=({},)
        One setting for each column.
    cost : float, default=100.0
        Rough microseconds for a series of 500 points, when nothing else is computed.
    source : str, default="user"
        Who defined it: ``"tsfresh"``, ``"skactive"`` or ``"user"``.
    calls : {"series", "combiner", "batch", "vectorised", "pair"}, default="series"
        How ``compute`` is called. ``"combiner"`` is tsfresh's ``compute(x, param=settings)``.
        ``"batch"`` passes many series at once, with one setting, and ``"vectorised"`` passes them
        with every parameter as an array that has one entry for each column. ``"pair"`` does that
        with two channels.
    shares : str, default=""
        The name of a costly step. Functions that share one cost about as much together as the
        dearest of them alone.
    family : str, default="statistics"
        The functions of a family are weighed together by the default model of a search.

    Examples
    --------
    >>> from skactive import FeatureFunction, TimeSeriesFeatures
    >>> def rise(x, steps):
    ...     return x[steps] - x[0]
    >>> function = FeatureFunction("rise", rise, [{"steps": 1}, {"steps": 2}])
    >>> function.columns
    ['rise__steps_1', 'rise__steps_2']
    >>> TimeSeriesFeatures([function, "mean"]).fit_transform([[1, 2, 6]])
    array([[1., 5., 3.]])
    """

    name: str
    compute: Callable[..., Any] = field(repr=False)
    parameters: Sequence[Setting] = field(default=({},), repr=False)
    cost: float = 100.0
    source: str = "user"
    calls: Calls = "series"
    shares: str = ""
    family: str = "statistics"

    @cached_property
    def columns(self) -> list[str]:
        """The column names without their channel, spelt as tsfresh spells them."""
        if self.calls == "combiner":  # it names its own results, so see what it calls them
            keys = [[str(key)] * (key != "") for key, _ in self._combine(np.sin(np.arange(64.0)))]
        else:
            keys = [_spell(setting) for setting in self.parameters]
        return ["__".join([self.name, *key]) for key in keys]

    @property
    def n_columns(self) -> int:
        return len(self.columns if self.calls == "combiner" else self.parameters)

    @property
    def is_batched(self) -> bool:
        return self.calls in ("batch", "vectorised")

    def evaluate(self, batch: Any) -> Array:
        """Compute every column for every series of a batch.

        Parameters
        ----------
        batch : SeriesBatch or PairBatch
            n series, padded to one length.

        Returns
        -------
        ndarray of shape (n, n_columns)
            NaN where a value is undefined.
        """
        if self.calls in ("vectorised", "pair"):
            return np.asarray(self.compute(batch, **self._parameter_arrays))
        if self.calls == "batch":
            columns = [self.compute(batch, **setting) for setting in self.parameters]
            return np.concatenate(columns, axis=1)
        rows = zip(batch.values, batch.lengths[:, 0], strict=True)
        return np.array([self._evaluate_series(row[:length]) for row, length in rows])

    def _evaluate_series(self, x: Array) -> Array:
        # Each call gets a copy, since a function may sort or scale its argument in place.
        if self.calls == "combiner":
            values = [value for _, value in self._combine(x)]
        else:
            values = [self.compute(x.copy(), **setting) for setting in self.parameters]
        numbers = np.array(values, dtype=float)
        if numbers.shape != (self.n_columns,):
            raise ValueError(
                f"The feature function {self.name!r} must give one number for each of its "
                f"{self.n_columns} columns; got shape {numbers.shape}."
            )
        return numbers

    def _combine(self, x: Array) -> Any:
        return self.compute(x.copy(), param=[dict(s) for s in self.parameters if s] or None)

    def __sklearn_clone__(self) -> "FeatureFunction":
        return self  # immutable, and thousands of settings are slow to copy

    @cached_property
    def _parameter_arrays(self) -> dict[str, Array]:
        return {key: np.array([s[key] for s in self.parameters]) for key in self.parameters[0]}


def _spell(setting: Setting) -> list[str]:
    pairs = sorted(setting.items())
    return [f'{key}_"{v}"' if isinstance(v, str) else f"{key}_{v!s}" for key, v in pairs]


def grid(**choices: Iterable[Any]) -> list[Setting]:
    """List every combination of the choices; the last varies fastest."""
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


DECLARED: dict[str, FeatureFunction] = {}


def feature(
    parameters: Sequence[Setting] = ({},),
    *,
    cost: float,
    tsfresh: bool = False,
    vectorised: bool = False,
    shares: str = "",
    family: str = "statistics",
) -> Callable[[Step], Step]:
    """Put a function of a batch into the catalogue, under its own name."""

    def declare(compute: Step) -> Step:
        name, source = compute.__name__, "tsfresh" if tsfresh else "skactive"
        calls: Calls = "vectorised" if vectorised else "batch"
        DECLARED[name] = FeatureFunction(
            name, compute, parameters, cost, source, calls, shares, family
        )
        return compute

    return declare


def by_option(names: Array, options: Mapping[str, Array]) -> Array:
    """Fill each column from the option that its entry in ``names`` asks for."""
    return np.select([names == name for name in options], list(options.values()))
