"""Models that are given as differential equations."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from skactive.inputs import Array, Floats, Ints, listing
from skactive.models.bayesian.integration import Slopes, integrate

_MOST_SYSTEMS = 2**13


def from_ode(
    rates: Callable[..., Any],
    start: Mapping[str, float | str],
    observe: str | Sequence[str] | None = None,
    *,
    time: str = "t",
    rtol: float = 1e-4,
) -> Callable[..., Any]:
    """Turn the right-hand side of differential equations into a :class:`ParametricModel` function.

    All draws are integrated at once, by SciPy's RK45 or, if they prove stiff, by LSODA.

    Parameters
    ----------
    rates : callable
        Takes any of the states, the parameters, the factors and the time by name, as arrays, and
        returns the states' derivatives: in the order of ``start``, or as a dict.
    start : dict
        Each state at time zero: a number, or the name of a factor or a parameter.
    observe : str or list of str, optional
        The states that are measured; by default all.
    time : str, default="t"
        The factor that says when they are measured.
    rtol : float, default=1e-4
        The solver's relative tolerance, which should lie well below the noise.

    Returns
    -------
    callable
        A function of the time, the factors and the parameters. It gives NaN where the solution
        does not exist.

    Examples
    --------
    >>> from skactive import from_ode
    >>> def rates(A, B, k1, k2):
    ...     return -k1 * A, k1 * A - k2 * B
    >>> product = from_ode(rates, {"A": 1.0, "B": 0.0}, observe="B")
    >>> product(t=[1.0, 2.0], k1=2.0, k2=1.0).round(3)
    array([0.465, 0.234])
    """
    return _Solution(rates, dict(start), observe, time, rtol)


class _Solution:
    def __init__(
        self, rates: Callable[..., Any], start: dict[str, Any], observe: Any, time: str, rtol: float
    ) -> None:
        self.rates, self.start, self.time, self.rtol = rates, start, time, rtol
        self.observe = [observe] if isinstance(observe, str) else list(observe or start)
        if unknown := [name for name in self.observe if name not in start]:
            raise ValueError(
                f"observe names {listing(unknown)}; the states are {listing(list(start))}."
            )
        own = inspect.signature(rates).parameters
        self.taken = list(own)
        names = dict.fromkeys([time, *own, *(v for v in start.values() if isinstance(v, str))])
        self.defaults = {n: p.default for n, p in own.items() if p.default is not p.empty}
        kind, empty = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.empty
        arguments = [
            inspect.Parameter(n, kind, default=self.defaults.get(n, empty))
            for n in names
            if n not in start
        ]
        self.__signature__ = inspect.Signature(arguments)

    def __repr__(self) -> str:
        return f"from_ode({getattr(self.rates, '__name__', self.rates)}, {self.start})"

    def __call__(self, **given: Any) -> Any:
        values = {
            name: np.asarray(value)
            for name, value in self.__signature__.bind(**given).arguments.items()
        }
        times = values.pop(self.time).astype(float)
        if (times < 0).any():
            raise ValueError(f"{self.time} counts from the start, so it cannot be {times.min():g}.")
        # Runs that differ only in their time share one solution.
        values = {n: v[:1] if v.ndim and (v == v[:1]).all() else v for n, v in values.items()}
        systems = np.broadcast_shapes(*(value.shape for value in values.values()))
        shape = np.broadcast_shapes(systems, times.shape)
        ends: Any
        stops: Any
        if np.prod(systems) * times.size == np.prod(shape):
            stops, at = np.unique(times, return_inverse=True)
            ends, at = np.ones(systems), at.reshape(times.shape)
        else:  # time is rescaled, so that every system ends at one
            systems, stops, at, ends = shape, np.ones(1), np.zeros((), dtype=np.intp), times
        flat = {name: np.broadcast_to(value, systems).ravel() for name, value in values.items()}
        ends = np.broadcast_to(ends, systems).ravel()
        states, each = self._solve(flat, ends, stops), np.arange(len(ends)).reshape(systems)
        outputs = tuple(states[:, list(self.start).index(name)][at, each] for name in self.observe)
        return outputs if len(outputs) > 1 else outputs[0]

    def _solve(self, values: dict[str, Array], ends: Floats, stops: Floats) -> Floats:
        """States of shape (stops, states, systems)."""
        if len(ends) > _MOST_SYSTEMS:
            parts = gen_batches(len(ends), _MOST_SYSTEMS)
            return np.dstack([self._solve(_taken(values, at), ends[at], stops) for at in parts])
        starts = (values.get(value, value) for value in self.start.values())
        first = np.array([np.broadcast_to(value, len(ends)) for value in starts], dtype=float)

        def rates(systems: Ints) -> Slopes:
            return partial(self._slopes, _taken(values, systems), ends[systems])

        with np.errstate(all="ignore"):
            return integrate(
                rates, first, stops, self.rtol, [np.array(self), ends, *values.values()]
            )

    def _slopes(self, values: dict[str, Array], ends: Floats, now: float, states: Floats) -> Floats:
        known = values | dict(zip(self.start, states, strict=True))
        known[self.time] = now * ends if self.time in self.taken else ends
        given = self.rates(**{name: known[name] for name in self.taken if name in known})
        if isinstance(given, Mapping):
            given = [given[name] for name in self.start]
        given = given if isinstance(given, tuple | list) or np.ndim(given) == 2 else [given]
        if len(given) != len(states):
            raise ValueError(
                f"rates must return {len(states)} derivatives, of {listing(list(self.start))}."
            )
        slopes = np.empty(states.shape)
        for row, each in zip(slopes, given, strict=True):
            np.multiply(ends, each, out=row)
        return slopes


def _taken(values: dict[str, Array], systems: Ints | slice) -> dict[str, Array]:
    return {name: column[systems] for name, column in values.items()}
