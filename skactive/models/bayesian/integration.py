"""Integrate many independent systems of differential equations at once."""

import threading
import warnings
from collections.abc import Callable, Iterable

import numpy as np
from scipy.integrate import RK45, ODEintWarning, OdeSolution, odeint

from skactive.inputs import Array, Floats, Ints

#: The derivatives of (states, systems) at a time.
Slopes = Callable[[float, Floats], Floats]
#: Those of some of the systems.
Rates = Callable[[Ints], Slopes]
_MOST_EXPLICIT_STEPS, _MOST_STIFF_STEPS = 150, 5000
_FLOOR = 0.01  # of the largest state at the start, below which errors are absolute
_FAST = 8.0  # times the median speed
# A design asks about the same draws at many times, a few at a call.
_latest = threading.local()


def integrate(
    rates: Rates, first: Floats, stops: Floats, rtol: float, inputs: Iterable[Array]
) -> Floats:
    """States of shape (stops, states, systems); NaN for a system that has no solution.

    ``inputs`` are the model and the arrays that the rates depend on.
    """
    each, scales = np.arange(first.shape[1]), np.abs(first).max(axis=0)
    scales = np.where(scales > 0, scales, 1e-3)
    atol = np.broadcast_to(_FLOOR * rtol * scales, first.shape)
    probed = rates(each)(1.0, first + scales)
    key = [np.array(rtol), first, probed, *inputs]
    if len(known := getattr(_latest, "key", [])) != len(key) or not all(
        map(np.array_equal, known, key)
    ):
        # All systems take the steps of the fastest, so the few that are far faster go apart.
        speeds = np.abs(probed).max(axis=0) / scales
        usual = np.flatnonzero(speeds <= _FAST * np.median(np.nan_to_num(speeds, nan=np.inf)))
        usual = usual[np.isfinite(speeds[usual])]
        path = _Path(rates(usual), first[:, usual], rtol, atol[:, usual]) if len(usual) else None
        _latest.key, _latest.usual, _latest.path = list(map(np.copy, key)), usual, path
    states, usual, path = np.empty((len(stops), *first.shape)), _latest.usual, _latest.path
    if path is not None and (found := path.at(stops)) is not None:
        states[..., usual], each = found.reshape(len(stops), len(first), -1), np.delete(each, usual)
    groups = [each] if len(each) else []
    while groups:  # a system that fails is isolated by halving
        group = groups.pop()
        found = _stiff(rates(group), first[:, group], stops, rtol, atol[:, group])
        states[..., group] = np.nan if found is None else found
        groups += np.array_split(group, 2) if found is None and len(group) > 1 else []
    return states


class _Path:
    """An explicit solution that grows as later times are asked for, by the same steps."""

    def __init__(self, slopes: Slopes, first: Floats, rtol: float, atol: Floats) -> None:
        def flat(now: float, states: Floats) -> Floats:
            return slopes(now, states.reshape(first.shape)).ravel()

        self.solver = RK45(flat, 0.0, first.ravel(), np.inf, rtol=rtol, atol=atol.ravel())
        self.pieces: list[Callable[[Floats], Floats]] = []
        self.times = [0.0]

    def at(self, stops: Floats) -> Floats | None:
        while not self.pieces or self.times[-1] < stops[-1]:
            is_over = len(self.pieces) == _MOST_EXPLICIT_STEPS or self.solver.status != "running"
            if is_over or self.solver.step() is not None:
                return None
            self.pieces.append(self.solver.dense_output())
            self.times.append(self.solver.t)
        return OdeSolution(self.times, self.pieces)(stops).T


def _stiff(
    slopes: Slopes, first: Floats, stops: Floats, rtol: float, atol: Floats
) -> Floats | None:
    """LSODA, with each system's states side by side so that the Jacobian is banded."""
    width, is_lost = len(first), np.asarray(~np.isfinite(first).all(axis=0))

    def flat(states: Floats, now: float) -> Floats:
        rates = slopes(now, states.reshape(-1, width).T)
        # A system that is undefined stops, so that it cannot halt the others.
        np.logical_or(is_lost, ~np.isfinite(rates).all(axis=0), out=is_lost)
        rates[:, is_lost] = 0.0
        return rates.T.ravel()

    options = {"ml": width - 1, "mu": width - 1, "mxstep": _MOST_STIFF_STEPS, "rtol": rtol}
    try:
        with warnings.catch_warnings(action="error", category=ODEintWarning):
            start = np.where(is_lost, 0.0, first).T.ravel()
            states = odeint(flat, start, np.r_[0.0, stops], atol=atol.T.ravel(), **options)[1:]
    except ODEintWarning:
        return None
    return np.where(is_lost, np.nan, states.reshape(len(stops), -1, width).mT)
