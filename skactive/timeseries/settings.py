"""Turn names and tsfresh settings into feature functions, and back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import combinations, starmap
from math import inf
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.catalogue import CATALOGUE
from skactive.timeseries.extraction import extract
from skactive.timeseries.function import FeatureFunction, Setting
from skactive.timeseries.pairs import PAIR_FUNCTIONS
from skactive.timeseries.panel import check_series
from skactive.timeseries.tsfresh_calculators import from_calculator, tsfresh_calculators

Functions: TypeAlias = dict[str, FeatureFunction]
#: The name of a channel, or those of two.
Source: TypeAlias = str | tuple[str, str]
KNOWN = CATALOGUE | PAIR_FUNCTIONS

#: The range that batched functions take for a numeric parameter, by its name. Any other
#: parameter is limited to the values that the catalogue declares.
_RANGES: dict[str, tuple[type, float, float]] = {
    **dict.fromkeys(["coeff", "lag", "segment_focus"], (Integral, 0, inf)),
    **dict.fromkeys(["bins", "max_bins", "chunk_len", "k", "maxlag", "n"], (Integral, 1, inf)),
    **dict.fromkeys(["num_segments", "number_of_maxima", "tau"], (Integral, 1, inf)),
    **dict.fromkeys(["q", "ql", "qh", "share"], (Real, 0, 1)),
    **dict.fromkeys(["m", "max", "min", "r", "t", "value"], (Real, -inf, inf)),
    "dimension": (Integral, 2, 18),  # 18! is the last factorial that a float holds exactly
}


def resolve_sources(functions: Any, channels: Sequence[str]) -> dict[Source, Functions]:
    """Give each channel, and each pair that has any, its functions."""
    entries = functions.values() if isinstance(functions, Mapping) else ()
    resolved: dict[Source, Functions]
    if any(isinstance(entry, Mapping) for entry in entries):
        resolved = {name: {} for name in channels}
        for source, settings in functions.items():
            resolved[source] = _resolve_source(source, settings, channels)
    else:
        every = resolve(functions)
        of_pairs = {name: f for name, f in every.items() if f.calls == "pair"}
        of_one = {name: f for name, f in every.items() if name not in of_pairs}
        resolved = dict.fromkeys(channels, of_one)
        if of_pairs and len(channels) < 2:
            raise ValueError(f"{next(iter(of_pairs))} needs two channels, but X has one.")
        resolved |= dict.fromkeys(combinations(channels, 2) if of_pairs else (), of_pairs)
    if not any(resolved.values()):
        raise ValueError("functions is empty; pass None for the default catalogue.")
    return resolved


def _resolve_source(source: Source, settings: Any, channels: Sequence[str]) -> Functions:
    is_pair = isinstance(source, tuple) and len(source) == 2
    if unknown := [name for name in (source if is_pair else [source]) if name not in channels]:
        raise ValueError(
            f"functions has settings for the channel {unknown[0]!r}, but the channels are "
            f"{list(channels)}. Name them with channel_names, or give a function's settings as a "
            "list of dicts."
        )
    resolved = resolve(settings)
    for name, function in resolved.items():
        if (function.calls == "pair") != is_pair:
            needs = "one channel" if is_pair else "a pair of channels"
            raise ValueError(f"{name} takes {needs}, but is listed under {source!r}.")
    return resolved


def resolve(functions: Any) -> Functions:
    """Look up a list of functions, or a dict from function to its settings."""
    if functions is None:
        return dict(CATALOGUE)
    if isinstance(functions, str) or not isinstance(functions, Iterable):
        raise TypeError(f"functions must be a list or a settings dict; got {functions!r}.")
    resolved: Functions = {}
    for key in functions:
        settings = functions[key] if isinstance(functions, Mapping) else None
        function = _resolve_one(key, None if _is_stock(key, settings) else _distinct(key, settings))
        if function is None:
            continue
        if function.name in resolved:
            raise ValueError(f"functions holds {function.name!r} twice.")
        resolved[function.name] = function
    return resolved


def _is_stock(key: Any, settings: Any) -> bool:
    """Recognise the catalogue's own settings, which need no checking; 0 is not spelt as 0.0."""
    if not (isinstance(key, str) and key in KNOWN and settings == KNOWN[key].parameters):
        return False
    pairs = zip(settings, CATALOGUE[key].parameters, strict=True)
    return all(type(given[name]) is type(stock[name]) for given, stock in pairs for name in stock)


def _distinct(key: Any, settings: Any) -> list[Setting] | None:
    is_list = isinstance(settings, list | tuple) and all(isinstance(s, Mapping) for s in settings)
    if settings is not None and not is_list:
        raise TypeError(
            f"The settings of {key!r} must be None or a list of dicts; got {settings!r}."
        )
    return list({repr(sorted(s.items())): dict(s) for s in settings}.values()) if settings else None


def _resolve_one(key: Any, settings: list[Setting] | None) -> FeatureFunction | None:
    if isinstance(key, TsfreshCalculator):
        key = key.function.name if key.function.source == "skactive" else key.function
    if isinstance(key, FeatureFunction):
        return replace(key, parameters=settings) if settings else key
    if callable(key):
        return from_calculator(key, settings or [{}], source="user")
    if not isinstance(key, str):
        raise TypeError(f"A function must be a name or a callable; got {key!r}.")
    if key in KNOWN:
        function = KNOWN[key]
        if settings is None:
            return function
        if (unsupported := _first_unsupported(function, settings)) is None:
            return replace(function, parameters=settings)
        if function.source != "tsfresh" or set(unsupported) != set(function.parameters[0]):
            raise ValueError(
                f"{key} does not take the setting {unsupported}; "
                f"one that it takes is {function.parameters[0]}."
            )
    calculators, defaults = tsfresh_calculators()
    if key not in calculators:
        near = get_close_matches(key, [*KNOWN, *calculators], 1)
        hint = f"Did you mean {near[0]!r}?" if near else "feature_catalogue() lists ours."
        raise ValueError(f"Neither skactive nor tsfresh has a function {key!r}. {hint}")
    if hasattr(calculators[key], "index_type"):
        if settings:
            return None  # as in tsfresh, whose stock settings hold it for series with dates
        raise ValueError(f"{key} needs the dates of the points, which these series do not carry.")
    return from_calculator(calculators[key], settings or defaults.get(key) or [{}], "tsfresh")


def _first_unsupported(function: FeatureFunction, settings: list[Setting]) -> Setting | None:
    """Find a setting that the batched implementation does not cover."""
    declared = {key: {s[key] for s in function.parameters} for key in function.parameters[0]}

    def is_supported(key: str, value: Any) -> bool:
        if key not in _RANGES:
            return isinstance(value, str | int | np.integer | tuple) and value in declared[key]
        kind, low, high = _RANGES[key]
        low = -high if function.calls == "pair" else low  # either channel may lead
        number: Any = value
        return isinstance(value, kind) and bool(low <= number <= high)

    for setting in settings:
        if set(setting) != set(declared) or not all(starmap(is_supported, setting.items())):
            return setting
        if setting.get("part", 0) > 2 ** (setting.get("level", 0) + 1) - 2:
            return setting
    return None


class TsfreshCalculator:
    """One of our functions as a key of a tsfresh settings dict, which tsfresh can call."""

    fctype = "combiner"

    def __init__(self, function: FeatureFunction) -> None:
        self.function = function
        self.__name__ = function.name

    def __repr__(self) -> str:
        return f"<skactive function {self.__name__}>"

    def __call__(self, x: Array, param: list[Setting] | None) -> list[tuple[str, float]]:
        function = replace(self.function, parameters=param or [{}])
        values = extract(check_series([x]), [[function]])[0]
        prefix = len(f"{function.name}__")
        names = (name[prefix:] for name in function.columns)
        return list(zip(names, values, strict=True))


def to_settings(functions: Functions) -> dict[str | Callable[..., Any], list[Setting] | None]:
    """Write functions as ``tsfresh.extract_features`` takes them."""
    keys = (n if f.source == "tsfresh" else TsfreshCalculator(f) for n, f in functions.items())
    settings: Any = ([dict(s) for s in f.parameters if s] or None for f in functions.values())
    return dict(zip(keys, settings, strict=True))
