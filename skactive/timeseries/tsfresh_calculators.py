"""Run tsfresh's own calculators, and callables written like them, one series at a time."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd

from skactive.inputs import Array, check_memory
from skactive.timeseries.function import Calls, FeatureFunction, Setting

#: Microseconds for 500 points at tsfresh's own settings.
_COSTS = {
    "approximate_entropy": 130_000,
    "augmented_dickey_fuller": 6_000,
    "friedrich_coefficients": 4_000,
    "max_langevin_fixed_point": 4_000,
    "number_cwt_peaks": 8_000,
    "sample_entropy": 20_000,
}


@cache
def tsfresh_calculators() -> tuple[Mapping[str, Any], Mapping[str, list[Setting] | None]]:
    """Give tsfresh's calculators and their stock settings, by name."""
    from tsfresh.feature_extraction import ComprehensiveFCParameters, feature_calculators

    members = vars(feature_calculators).items()
    calculators = {name: member for name, member in members if hasattr(member, "fctype")}
    return calculators, ComprehensiveFCParameters()


@dataclass(frozen=True)
class _Call:
    """Call a calculator as tsfresh does: with the input it asks for, and without its warnings."""

    calculator: Callable[..., Any]

    def __call__(self, x: Array, **setting: Any) -> Any:
        if self.calculator.__name__ == "approximate_entropy":  # it holds all pairs of windows
            n_bytes = 16 * (setting.get("m", 2) + 1) * len(x) ** 2
            check_memory(n_bytes, f"approximate_entropy of {len(x):,} points")
        wants_series = getattr(self.calculator, "input", None) == "pd.Series"
        with warnings.catch_warnings(action="ignore"):
            return self.calculator(pd.Series(x) if wants_series else x, **setting)


def from_calculator(
    calculator: Callable[..., Any], settings: Sequence[Setting], source: str
) -> FeatureFunction:
    """Wrap a plain function of one series, or a calculator that tsfresh has marked as one."""
    name = getattr(calculator, "__name__", "<unnamed>")
    if not name.isidentifier():
        raise ValueError(f"{calculator!r} has no name; pass FeatureFunction('a_name', function).")
    kind = getattr(calculator, "fctype", None)
    compute = calculator if kind is None else _Call(calculator)
    calls: Calls = "combiner" if kind == "combiner" else "series"
    return FeatureFunction(name, compute, settings, _COSTS.get(name, 100), source, calls)
