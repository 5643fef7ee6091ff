"""The user's model: which arguments are factors, and what it predicts for draws at runs."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.utils import check_array

from skactive.inputs import Array, Bools, Floats, Ints, Rows, check_choice, check_count
from skactive.inputs.tables import as_frame, cell_error, read_numbers, select_columns
from skactive.models.inference.likelihoods import Binomial, Gaussian, Poisson, Predictive
from skactive.models.inference.priors import is_distribution, make_prior

FAMILIES: dict[str, type[Predictive]] = {
    "gaussian": Gaussian,
    "bernoulli": Binomial,
    "binomial": Binomial,
    "poisson": Poisson,
}
#: Temporaries of this many numbers stay in the processor's cache.
PIECE = 2**17


@dataclass(frozen=True)
class FactorValues:
    """The value of each factor in each run."""

    factors: dict[str, Array]
    size: int

    def __len__(self) -> int:
        return self.size

    def take(self, rows: Ints | list[int] | slice) -> "FactorValues":
        """Keep some of the runs."""
        size = len(range(self.size)[rows] if isinstance(rows, slice) else rows)
        return FactorValues({name: column[rows] for name, column in self.factors.items()}, size)

    def joined(self, other: "FactorValues") -> "FactorValues":
        """These runs, then the others."""
        both = {k: np.concatenate([v, other.factors[k]]) for k, v in self.factors.items()}
        return FactorValues(both, self.size + other.size)

    def pieces(self, numbers_per_run: int) -> Iterator[slice]:
        """Cut the runs into stretches whose predictions stay small."""
        step = max(1, PIECE // numbers_per_run)
        return (slice(start, start + step) for start in range(0, self.size, step))


class _Call:
    """A function that is handed, by name, those of the available values that it asks for."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        arguments = inspect.signature(function).parameters.values()
        named = [a for a in arguments if a.kind in (a.POSITIONAL_OR_KEYWORD, a.KEYWORD_ONLY)]
        self.names = [argument.name for argument in named]
        self.required = [a.name for a in named if a.default is a.empty]
        self.takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in arguments)

    def __call__(self, available: Mapping[str, Any]) -> Any:
        wanted = {k: v for k, v in available.items() if self.takes_any or k in self.names}
        try:
            return self.function(**wanted)
        except (TypeError, ValueError) as error:
            error.add_note(
                "The model is called with arrays that broadcast: factors of shape (runs, 1) and "
                "parameters of shape (1, draws). Use NumPy functions, and np.where for branches."
            )
            raise


class Simulator:
    """A function, a prior and a likelihood, checked and ready to be evaluated."""

    def __init__(self, function: Any, prior: Any, likelihood: str, noise: Any, trials: Any) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable; got {function!r}.")
        self.likelihood = check_choice(likelihood, "likelihood", FAMILIES)
        self.family = FAMILIES[likelihood]
        self.function, self.prior = _Call(function), make_prior(prior)
        if (noise is None) == (likelihood == "gaussian"):
            raise ValueError(
                "Give noise with the 'gaussian' likelihood, and with no other: a standard "
                "deviation, a prior for it, or a function of the mean. "
                f"Got likelihood={likelihood!r} and noise={noise!r}."
            )
        if (trials is None) == (likelihood == "binomial"):
            raise ValueError(
                "Give trials with the 'binomial' likelihood, and with no other: a number, or the "
                f"name of a column. Got likelihood={likelihood!r} and trials={trials!r}."
            )
        self.trials = trials if isinstance(trials, str | None) else check_count(trials, "trials")
        if isinstance(noise, list | tuple) or np.ndim(noise):
            self.noises = [self._read_noise(each, f"noise_{j}") for j, each in enumerate(noise)]
        else:
            self.noises = [] if noise is None else [self._read_noise(noise, "noise")]
        self._name_factors()

    def _read_noise(self, noise: Any, name: str) -> float | str | _Call:
        if is_distribution(noise):
            if name in self.prior.names:
                raise ValueError(f"The prior already has a parameter {name!r}; use noise={name!r}.")
            self.prior = self.prior.extended(make_prior({name: noise}))
            return name
        if isinstance(noise, str):
            return noise
        if callable(noise):
            call = _Call(noise)
            if not call.names:
                raise TypeError("A noise function takes the mean as its first argument.")
            return call
        if not 0 < noise < np.inf:
            raise ValueError(f"noise must be a positive standard deviation; got {noise!r}.")
        return float(noise)

    def _name_factors(self) -> None:
        named, required = list(self.function.names), list(self.function.required)
        for part in (*self.noises, self.trials):
            if isinstance(part, str):
                named, required = [*named, part], [*required, part]
            elif isinstance(part, _Call):
                named, required = named + part.names[1:], required + part.required[1:]
        unused = [name for name in self.prior.names if name not in named]
        if unused and not self.function.takes_any:
            raise ValueError(
                f"The prior names {unused}, but the function's arguments are {self.function.names}."
            )
        self.factors = [name for name in dict.fromkeys(named) if name not in self.prior.names]
        self.required = [name for name in self.factors if name in required]

    def read(self, X: Rows) -> FactorValues:
        """Find the factors in a table by name, or in an array by the order of the arguments."""
        is_table = is_into_dataframe(X) or isinstance(X, Mapping)
        table = as_frame(X) if is_table else None
        if table is None or not any(isinstance(name, str) for name in table.columns):
            table = self._name_columns(X)
        names = [name for name in self.factors if name in self.required or name in table.columns]
        if self.function.takes_any:
            known = {*names, *self.prior.names}
            names += [name for name in table.columns if isinstance(name, str) and name not in known]
        columns = select_columns(table, names)
        for column in columns:
            if column.name == self.trials:
                trials = read_numbers(column)
                for row in np.flatnonzero((trials < 1) | (trials % 1 != 0)):
                    raise cell_error(column, int(row), "expected a positive number of trials")
        return FactorValues(dict(zip(names, map(_read_factor, columns), strict=True)), len(table))

    def _name_columns(self, X: Rows) -> pd.DataFrame:
        is_lone_factor = len(self.required) == 1
        array = check_array(X, ensure_2d=not is_lone_factor, ensure_min_samples=0, input_name="X")
        array = array[:, None] if array.ndim == 1 else array
        width = array.shape[1]
        most = np.inf if self.function.takes_any else len(self.factors)
        if not len(self.required) <= width <= most:
            raise ValueError(f"X has {width} unnamed columns, but the factors are {self.factors}.")
        names = self.required if width == len(self.required) else self.factors[:width]
        return pd.DataFrame(array, columns=names + [f"x{j}" for j in range(len(names), width)])

    def outcomes(self, z: Floats, runs: FactorValues) -> Predictive:
        """Predict at points (..., d): one row for each output of each run, then the draws."""
        with np.errstate(all="ignore"):
            parameters = self.prior.parameters(z.reshape(-1, z.shape[-1]))
        outcomes = self.outcomes_at(parameters, runs)
        return outcomes.regrouped(len(outcomes.mean), *z.shape[:-1])

    def outcomes_at(self, parameters: Mapping[str, Floats], runs: FactorValues) -> Predictive:
        """Predict for a vector of values of each parameter."""
        values: dict[str, Any] = {name: column[:, None] for name, column in runs.factors.items()}
        values |= {name: np.reshape(draws, (1, -1)) for name, draws in parameters.items()}
        shape = (len(runs), values[self.prior.names[0]].shape[1])
        with np.errstate(all="ignore"):
            means = _split_outputs(self.function(values), shape)
            if self.family is Gaussian:
                scales = self._noise_scales(means, values)
            else:
                trials = values[self.trials] if isinstance(self.trials, str) else self.trials or 1
                scales = [np.asarray(trials, dtype=float)] * len(means)
                top = 1.0 if self.family is Binomial else np.inf
                means = [np.where(_within(mean, top), mean * trials, np.nan) for mean in means]
        is_constant = all(scale.shape[-1:] in ((), (1,)) for scale in scales)
        scale_shape = (len(runs), 1) if is_constant else shape
        return self.family(_interleave(means, shape), _interleave(scales, scale_shape))

    def _noise_scales(self, means: list[Floats], values: dict[str, Any]) -> list[Floats]:
        if len(self.noises) not in (1, len(means)):
            raise ValueError(
                f"noise has {len(self.noises)} entries, but the function has {len(means)} outputs."
            )
        scales = []
        for mean, noise in zip(means, self.noises * len(means), strict=False):
            if isinstance(noise, _Call):
                scale = noise({**values, noise.names[0]: mean})
            else:
                scale = values[noise] if isinstance(noise, str) else noise
            scales.append(np.where(np.greater(scale, 0), scale, np.nan))
        return scales

    def count_outputs(self, runs: FactorValues) -> int:
        """How many measurements one run gives."""
        return len(self.outcomes(self.prior.whitened.overall.mean[None], runs.take([0])).mean)

    def describe(self, z: Floats, runs: FactorValues, row: int) -> str:
        """Spell out one draw at one run, for an error message."""
        values = {name: column[row] for name, column in runs.factors.items()}
        values |= {name: draws[0] for name, draws in self.prior.parameters(z[None]).items()}
        shown = {k: f"{v:.4g}" if isinstance(v, float) else repr(v) for k, v in values.items()}
        return ", ".join(f"{name}={value}" for name, value in shown.items())


def _within(mean: Floats, top: float) -> Bools:
    return (mean >= 0) & (mean <= top) & (mean < np.inf)


def _read_factor(column: pd.Series) -> Array:
    if column.dtype == bool:
        return np.array(column)
    if column.dtype.kind not in "iuf":
        cells = column.to_numpy(dtype=object)
        is_text = np.array([isinstance(cell, str) for cell in cells], dtype=bool)
        is_number = np.asarray(pd.notna(pd.to_numeric(cells, errors="coerce")))
        # Some numbers among other cells are a column of numbers with a typing error.
        all_text_levels = is_text.all() and (is_number.all() or column.dtype == "category")
        if all_text_levels or not is_number.any():
            return np.array(cells)
    return read_numbers(column).copy()


def _split_outputs(result: Any, shape: tuple[int, int]) -> list[Floats]:
    if isinstance(result, tuple | list):
        outputs = list(result)
    elif np.ndim(result) == 3:
        outputs = list(result if result.shape[1:] == shape else np.moveaxis(result, -1, 0))
    else:
        outputs = [result]
    for output in outputs:
        sizes = zip(np.shape(output), shape, strict=False)
        is_full = np.ndim(output) == 2 and all(size in (1, full) for size, full in sizes)
        if not (is_full or (np.ndim(output) == 0 and np.asarray(output).dtype != object)):
            raise ValueError(
                f"For {shape[0]} runs and {shape[1]} draws the function must return an array of "
                f"shape {shape}, or a tuple of them for several outputs; it returned "
                f"{type(output).__name__} of shape {np.shape(output)}."
            )
    return [np.asarray(output, dtype=float) for output in outputs]


def _interleave(outputs: list[Floats], shape: tuple[int, int]) -> Floats:
    full = [np.broadcast_to(output, shape) for output in outputs]
    return full[0] if len(full) == 1 else np.stack(full, axis=1).reshape(-1, shape[1])
