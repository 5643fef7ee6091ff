"""A Gaussian process over sets of functions, for the adaptive sampler.

Functions differ four hundredfold in width and many are redundant, so two sets count as close when
they make the same series look alike: when their Gram matrices, which add over functions, correlate.
A set is a boolean mask over the functions, and its score is standardised among the trials.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from skactive.inputs import Bools, Floats, Ints, Rng
from skactive.linalg import inverse_root
from skactive.meta.coding import Coding
from skactive.meta.tasks import normal_scores
from skactive.selection.scaling import FeatureScaler
from skactive.selection.trials import SearchProblem
from skactive.timeseries.labelled_table import quintiles

MAX_SERIES = 150
#: Prior variances of each trend's slope, of the part that adds over functions, and of the noise.
SLOPES, ADDITIVE, NOISE = 1.0, 1.5, 0.1
LENGTH_SCALE = 0.5
#: The slopes that a warm start expects, in the order of ``ScoreModel._trends``.
WARM_SLOPES = np.array([0.2, 0.2, 1.0, 0.0, 0.0])


class Points(NamedTuple):
    """Sets and settings in the coordinates that the kernel compares, one row each."""

    trends: Floats
    geometry: Floats
    members: Floats
    settings: Ints


class ScoreModel:
    """Predict sets' scores from the trials so far and, if given, each function's prior effect.

    ``reference`` holds typical sets, which fix the scale of the trends.
    """

    def __init__(
        self, problem: SearchProblem, prior: Floats | None, reference: Bools, rng: Rng
    ) -> None:
        rows = rng.permutation(len(problem.y))[:MAX_SERIES]
        scaled, y = np.asarray(FeatureScaler().fit_transform(problem.table[rows])), problem.y[rows]
        y = quintiles(y) if is_regressor(problem.estimator) else y
        pairs = np.triu_indices(len(rows), 1)
        blocks = (scaled[:, problem.owners == function] for function in range(reference.shape[1]))
        grams = np.array([(block @ block.T)[pairs] for block in blocks])
        grams -= grams.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(grams @ grams.T)
        self.loadings = vectors * np.sqrt(values.clip(0))
        self.class_products = grams @ (y[:, None] == y)[pairs]
        self.widths = np.bincount(problem.owners, scaled.any(axis=0))[: len(grams)]
        self.prior = np.zeros(len(grams)) if prior is None else prior
        self.slopes = WARM_SLOPES * (prior is not None)
        self.setting_kernel = _setting_kernel(problem)
        typical = self._trends(reference)
        self.centre = typical.mean(axis=0)
        self.spread = np.where(typical.std(axis=0) > 1e-9, typical.std(axis=0), np.inf)

    def locate(self, masks: Bools, settings: Ints) -> Points:
        trends = (self._trends(masks) - self.centre) / self.spread
        return Points(trends, _unit(masks @ self.loadings), _unit(masks * 1.0), settings)

    def alignments(self) -> Floats:
        """Give each function's own alignment with the classes, up to a common factor."""
        return self.class_products / (np.linalg.norm(self.loadings, axis=1) + 1e-6)

    def predict(self, new: Points, tried: Points, scores: Floats) -> tuple[Floats, Floats]:
        """Give the mean and the spread at ``new``. Tried points past the last score are running."""
        whitener = inverse_root(self._kernel(tried, tried), NOISE)
        links, mean = whitener @ self._kernel(tried, new), new.trends @ self.slopes
        if n := len(scores):
            expected = tried.trends[:n] @ self.slopes
            surprise = normal_scores(scores) - (expected - expected.mean())
            mean += whitener[:n, :n] @ surprise @ links[:n]
        variance = 2 + ADDITIVE + SLOPES * (new.trends**2).sum(axis=1) - (links**2).sum(axis=0)
        return mean, np.sqrt(variance.clip(0))

    def _trends(self, masks: Bools) -> Floats:
        """The prior summed and averaged over columns, alignment with the classes, and two sizes."""
        members = masks.astype(float)
        size, width = members.sum(axis=1), np.maximum(members @ self.widths, 1)
        length = np.linalg.norm(members @ self.loadings, axis=1)
        by_function = members @ self.prior / np.sqrt(size)
        by_column = members @ (self.prior * self.widths) / width
        alignment = members @ self.class_products / (length + 1e-6)
        return np.column_stack([by_function, by_column, alignment, np.log(width), np.log(size)])

    def _kernel(self, a: Points, b: Points) -> Floats:
        distance = np.sqrt((1 - a.geometry @ b.geometry.T).clip(0))
        alike = self.setting_kernel[np.ix_(a.settings, b.settings)]
        linear = SLOPES * a.trends @ b.trends.T + ADDITIVE * a.members @ b.members.T
        return alike * (1 + np.exp(-distance / LENGTH_SCALE)) + linear


def _unit(rows: Floats) -> Floats:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def _setting_kernel(problem: SearchProblem) -> Floats:
    """Compare the estimator's settings by rank where they are numbers, else by equality."""
    table = pd.DataFrame(problem.settings).map(lambda v: v if np.isscalar(v) else repr(v))
    coded = np.nan_to_num(Coding(table).apply(table), nan=0.5)
    return np.exp(-np.linalg.norm(coded[:, None] - coded, axis=2))
