"""How each past task responds: a smooth model of its standardised score.

Settings of factors get the Gaussian processes that a designer starts from. Sets of indicators are
too wide for a length scale each, and get main effects and radial features instead. Either way a
blend of tasks is the weighted mean of their responses.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from sklearn.kernel_approximation import Nystroem

from skactive.inputs import Floats
from skactive.linalg import ridge_weights
from skactive.meta.coding import Code, Coding
from skactive.meta.overlap import Overlap
from skactive.models.gp.transfer import Surfaces
from skactive.spaces import Categorical, Real, Space
from skactive.spaces.factors import spans_decades
from skactive.spaces.tables import read_levels

N_INDUCING = 128
NOISE_VARIANCE = 0.2


class Responses(Protocol):
    """One model a task."""

    @property
    def effects(self) -> pd.DataFrame:
        """Each task's gain from the lowest to the highest value of each numeric column."""

    def predict(self, rows: pd.DataFrame) -> Floats:
        """Estimate every task's score at the rows, with shape (rows, tasks)."""


class SetResponses:
    """Ridge regression on the coded columns, and then on radial features for what is left."""

    def __init__(
        self, coding: Coding, runs: pd.DataFrame, scores: Sequence[Floats], seed: int
    ) -> None:
        self.coding, pooled = coding, coding.apply(runs)
        self.centre = np.nanmean(pooled, axis=0)
        centred = self._centred(pooled)
        spread = float(centred.var(axis=0).sum()) or 1.0
        size = min(N_INDUCING, len(pooled))
        radial = Nystroem(gamma=1 / spread, n_components=size, random_state=seed)
        self.radial = radial.set_output(transform="default").fit(centred)
        ends = np.cumsum([len(part) for part in scores])[:-1]
        parts = np.split(centred, ends), np.split(self.radial.transform(centred), ends)
        slopes, curvatures, intercepts = [], [], []
        for linear, radial, target in zip(*parts, scores, strict=True):
            # This penalty gives the linear part a prior variance of one, as the target has.
            slope = ridge_weights(linear, target, NOISE_VARIANCE * spread)
            rest = target - linear @ slope
            curvature = ridge_weights(radial, rest, NOISE_VARIANCE)
            slopes.append(slope)
            curvatures.append(curvature)
            intercepts.append(np.mean(rest - radial @ curvature))
        self.slopes, self.curvatures = np.array(slopes), np.array(curvatures)
        self.intercepts = np.array(intercepts)
        numeric = {c.column: at for at, c in enumerate(coding.codes) if c.values is not None}
        self.effects = pd.DataFrame(self.slopes[:, list(numeric.values())], columns=list(numeric))

    def predict(self, rows: pd.DataFrame) -> Floats:
        centred = self._centred(self.coding.apply(rows))
        curved = self.radial.transform(centred) @ self.curvatures.T
        return np.asarray(centred @ self.slopes.T + curved + self.intercepts)

    def _centred(self, coded: Floats) -> Floats:
        return np.where(np.isnan(coded), 0.0, coded - self.centre)


class FactorResponses:
    """The tasks' surfaces over the space that their own runs span.

    ``read`` gives the surfaces over a space, ``typical`` holds rows to average effects over, and
    ``sign`` is -1 if lower results are better.
    """

    def __init__(
        self,
        coding: Coding,
        typical: pd.DataFrame,
        read: Callable[[Space], tuple[Overlap, Surfaces]],
        sign: int,
    ) -> None:
        self.sign = sign
        by_column: dict[Hashable, list[Code]] = {}
        for code in coding.codes:
            by_column.setdefault(code.column, []).append(code)
        self.space = Space({name: _factor(codes) for name, codes in by_column.items()})
        self.numeric = {c.column: c for c in coding.codes if c.values is not None}
        self.typical, (self.overlap, self.surfaces) = typical, read(self.space)

    def predict(self, rows: pd.DataFrame) -> Floats:
        rows = rows.reindex(columns=self.space.names)
        box, unit = self.overlap.box, np.empty(rows.shape)
        for at, (name, factor) in enumerate(box.factors.items()):
            if isinstance(factor, Categorical):
                unit[:, at] = read_levels(rows[name], factor, allow_unknown=True)
            else:
                numbers = self.numeric[name].numbers(rows[name])
                usual = np.median(self.overlap.unit[:, at])
                unit[:, at] = np.where(np.isnan(numbers), usual, factor.to_unit(numbers).clip(0, 1))
        return self.sign * self.surfaces(self.surfaces.kernel.embed(unit))

    @cached_property
    def effects(self) -> pd.DataFrame:
        def mean_at(name: Hashable, value: float) -> Floats:
            rows = self.typical.copy()
            rows[name] = value
            return np.asarray(self.predict(rows).mean(axis=0))

        ends = {n: c.values for n, c in self.numeric.items() if c.values is not None}
        gains = {name: mean_at(name, v[-1]) - mean_at(name, v[0]) for name, v in ends.items()}
        return pd.DataFrame(gains, index=range(self.predict(self.typical[:1]).shape[1]))


def _factor(codes: list[Code]) -> Real | Categorical:
    if (values := codes[0].values) is None:
        return Categorical([code.level for code in codes])
    low, high = float(values[0]), float(values[-1])
    return Real(low, high if high > low else low + (abs(low) or 1.0), log=spans_decades(values))
