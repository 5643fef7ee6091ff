"""What each run contributes to the information matrix of a model.

Rows have the shape (draws, runs, rows per run, terms), and the information of a design is the sum
of their outer products. A linear model has a single draw and one row per run. A nonlinear model
has one matrix for each draw from its prior, and a row for each output.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from skactive.inputs import Bools, Floats, Rng, check_choice
from skactive.models.bayesian import ParametricModel
from skactive.models.bayesian.parametric import current_posterior
from skactive.models.inference.likelihoods import Gaussian, Predictive
from skactive.models.inference.normals import sobol_normals
from skactive.models.information.laplace import sensitivities
from skactive.spaces import Categorical, Space
from skactive.spaces.descriptors import FEW
from skactive.spaces.domain import described, mixtures

_PRIOR_DRAWS = 64
_DESCRIBED_SHARE = 0.8


class Terms:
    """The named coefficients of a model."""

    names: list[str]
    #: Levels per factor near which optimal runs lie; None if there is no telling.
    n_levels: int | None = None
    #: Whether a term that the others determine is dropped, rather than an error.
    drops_aliases = True

    def rows(self, points: Floats) -> Floats:
        """The rows of runs, for a noise of one unless the model states its own."""
        raise NotImplementedError

    def source_of(self, name: str) -> str:
        """The row of an analysis of variance that a term belongs to."""
        return name

    def gradients(self, points: Floats) -> Floats:
        """How predictions depend on the coefficients, in the same shape."""
        return self.rows(points)

    def offsets(self, points: Floats) -> Floats:
        """The rows for a block's shift of each output, with outputs in the place of terms."""
        return np.ones((1, len(points), 1, 1))


def factors_of(model: Any) -> list[str] | None:
    """The columns that a model reads, if it names them."""
    if not isinstance(model, ParametricModel):
        return None
    simulator = current_posterior(model).simulator
    return None if simulator.function.takes_any else simulator.factors


def make_terms(model: Any, space: Space, sample: Any, rng: Rng) -> Terms:
    """Read a model; ``sample()`` gives points that span the region."""
    if isinstance(model, ParametricModel):
        return Nonlinear(model, space, sample(), rng)
    if hasattr(model, "transform"):
        return Transformed(model, space, sample())
    if not isinstance(model, str):
        raise TypeError(
            "model must be 'linear', 'interactions', 'quadratic', a scikit-learn transformer or a "
            f"ParametricModel; got {model!r}."
        )
    return Polynomial(check_choice(model, "model", ("linear", "interactions", "quadratic")), space)


class Polynomial(Terms):
    """Main effects, then products of two factors, then squares.

    The components of a mixture stay as proportions and come before the intercept, so dropping
    the terms that they determine leaves Scheffé's model.
    """

    n_levels: int

    def __init__(self, kind: str, space: Space) -> None:
        self.kind, self.space, self.n_levels = kind, space, 3 if kind == "quadratic" else 2
        self.in_mixture: Bools = np.isin(np.arange(len(space)), np.hstack([[], *mixtures(space)]))
        self.coded = {j: _leading(table) for j, table in described(space).items()}
        self.labels, self.owners = ["1"], [-1]
        for j, (name, factor) in enumerate(space.factors.items()):
            if j in self.coded:
                own = [f"{name}[{column}]" for column in self.coded[j]]
            elif isinstance(factor, Categorical):
                own = [f"{name}[{level}]" for level in factor.levels[:-1]]
            else:
                own = [f"log({name})" if factor.log and not self.in_mixture[j] else str(name)]
            self.labels, self.owners = self.labels + own, self.owners + [j] * len(own)
        columns = range(1, len(self.labels))
        pairs = [(0, column) for column in columns]
        pairs.insert(len(pairs) if mixtures(space) else 0, (0, 0))
        if kind != "linear":
            pairs += [
                (a, b) for a, b in combinations(columns, 2) if self.owners[a] != self.owners[b]
            ]
        if kind == "quadratic":
            pairs += [(a, a) for a in columns if self._is_numeric(self.owners[a])]
        self.products, (self.left, self.right) = pairs, np.array(pairs).T
        self.names = list(map(self.name_of, pairs))

    def effects(self, points: Floats) -> Floats:
        """The constant and the coded main effects, of shape (columns, points)."""
        space = self.space
        coded = np.where(self.in_mixture, points, 2 * space.to_unit(points) - 1)
        columns = [np.ones(len(points))]
        for j in range(len(space)):
            if j in self.coded:
                columns += list(self.coded[j].to_numpy()[points[:, j].astype(np.intp)].T)
            elif space.categorical[j]:
                indicators = np.equal.outer(np.arange(space.n_levels[j]), points[:, j]) * 1.0
                columns += list(indicators[:-1] - indicators[-1])
            else:
                columns.append(coded[:, j])
        return np.array(columns)

    def rows(self, points: Floats) -> Floats:
        effects = self.effects(points)
        return np.asarray((effects[self.left] * effects[self.right]).T[None, :, None])

    def allows(self, product: Sequence[int], has_powers: bool) -> bool:
        """Whether a product of effects is a term; a power needs a number with more levels."""
        counts = Counter(self.owners[column] for column in product).items()
        return all(
            n == 1 or (has_powers and self._is_numeric(j) and n < self.space.n_levels[j])
            for j, n in counts
        )

    def name_of(self, product: Sequence[int], labels: Sequence[str] | None = None) -> str:
        """Such as "a", "a*b" or "a^2"."""
        powers = Counter((labels or self.labels)[column] for column in product if column)
        return "*".join(name + f"^{n}" * (n > 1) for name, n in powers.items()) or "intercept"

    def source_of(self, name: str) -> str:
        owners = zip(self.labels, self.owners, strict=True)
        labels = [
            own if j < 0 or self._is_numeric(j) else str(self.space.names[j]) for own, j in owners
        ]
        return self.name_of(self.products[self.names.index(name)], labels)

    def _is_numeric(self, j: int) -> bool:
        return j in self.coded or not self.space.categorical[j]


class Transformed(Terms):
    """The columns of a scikit-learn transformer, as they are."""

    def __init__(self, transformer: Any, space: Space, sample: Floats) -> None:
        self.space, self.transformer = space, clone(transformer).fit(space.table(sample))
        width = self.rows(sample[:1]).shape[-1]
        try:
            self.names = list(self.transformer.get_feature_names_out())
        except AttributeError:
            self.names = [f"x{j}" for j in range(width)]

    def rows(self, points: Floats) -> Floats:
        table = self.space.table(points)
        matrix = self.transformer.transform(table)
        matrix = np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix, dtype=float)
        for row in np.flatnonzero(~np.isfinite(matrix).all(axis=1)):
            raise ValueError(f"The model's terms are not finite at {table.iloc[row].to_dict()}.")
        return matrix[None, :, None]


class Nonlinear(Terms):
    """The Fisher information of a model function, at draws from its prior or posterior."""

    drops_aliases = False

    def __init__(self, model: ParametricModel, space: Space, sample: Floats, rng: Rng) -> None:
        posterior = current_posterior(model)
        self.space, self.simulator = space, posterior.simulator
        self.names = self.simulator.prior.names
        # A posterior is moved as a population, which needs more draws than are kept.
        normals = sobol_normals(rng, 1, 8 * _PRIOR_DRAWS, len(self.names))
        runs = self.simulator.read(space.table(sample[:: 1 + len(sample) // 256]))

        def draw(state: Any) -> Floats:
            z: Floats = state.draw(normals, rng)[0, :_PRIOR_DRAWS]
            state.outcomes(z, runs)
            return z

        parameters = self.simulator.prior.parameters(posterior.where_defined(runs, draw, rng))
        self.draws = np.column_stack(list(parameters.values()))
        self.draws = self.draws if np.ptp(self.draws, axis=0).any() else self.draws[:1]
        self.steps = np.maximum(1e-6 * self.draws.std(axis=0), 1e-8 * np.abs(self.draws))
        self.steps[self.steps == 0] = 1e-8
        # A narrow prior around zero gives no hint of a step that the model can feel.
        for _ in range(3):
            mean = self._nudged(sample[:: 1 + len(sample) // 64]).mean
            change = np.nanmax(np.abs(mean[:, 1:] - mean[:, :1]), axis=(0, 2))
            self.steps[:, (change > 0) & (change < 1e-11 * np.nanmax(np.abs(mean)))] *= 1e3

    def rows(self, points: Floats) -> Floats:
        return self._arranged(sensitivities(self._nudged(points), self.steps.T)[0], len(points))

    def gradients(self, points: Floats) -> Floats:
        mean = self._nudged(points).mean
        slopes = np.nan_to_num((mean[:, 1:] - mean[:, :1]) / self.steps.T)
        return self._arranged(np.moveaxis(slopes, -1, 0), len(points))

    def offsets(self, points: Floats) -> Floats:
        outcomes = self._nudged(points)
        sd = np.sqrt(np.broadcast_to(outcomes.variance, outcomes.mean.shape)[:, 0].T)
        # A block shifts a Gaussian mean, the logarithm of a rate, or the log odds of a chance.
        slopes = np.nan_to_num(1 / sd if isinstance(outcomes, Gaussian) else sd)
        slopes = slopes.reshape(len(self.draws), len(points), -1, 1)
        # An output's second row, if it has one, is about its noise.
        n_outputs, n_rows = slopes.shape[2], self.rows(points[:1]).shape[2]
        first_rows = np.eye(n_rows)[:, :: n_rows // n_outputs]
        return slopes.mT * first_rows

    def _nudged(self, points: Floats) -> Predictive:
        count = len(self.names)
        nudged = self.draws + np.eye(count + 1, count, k=-1)[:, None] * self.steps
        parameters = dict(zip(self.names, nudged.reshape(-1, count).T, strict=True))
        runs = self.simulator.read(self.space.table(points))
        outcomes = self.simulator.outcomes_at(parameters, runs)
        return outcomes.regrouped(len(outcomes.mean), count + 1, len(self.draws))

    def _arranged(self, rows: Floats, count: int) -> Floats:
        return rows.reshape(len(self.draws), count, -1, len(self.names))


def _leading(coordinates: pd.DataFrame) -> pd.DataFrame:
    """A few descriptors one by one or, of many, the components with most of their variance."""
    shares = coordinates.var(ddof=0).cumsum()
    is_rotated = list(coordinates)[:1] == ["pc1"]
    kept = coordinates.iloc[
        :, : min(1 + (shares < _DESCRIBED_SHARE).sum(), FEW) if is_rotated else None
    ]
    return 2 * (kept - kept.min()) / (kept.max() - kept.min()) - 1
