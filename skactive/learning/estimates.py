"""Estimate any weighted score from a stratified sample, with an interval.

The score is linearised: each label's influence is the score's slope in its weight, and the
variance is that of a stratified total of influences.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from scipy.stats import gamma
from sklearn import config_context
from sklearn.base import BaseEstimator, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from skactive.inputs import Array, Floats, Ints, Records, Rows, map_chunks, row_keys, take_rows
from skactive.models.beliefs import ClassBelief, RegressionBelief, make_belief
from skactive.strategies.uncertainty import closeness

_STEP = 1e-6
_UNSEEN = 0.5  # mistakes that the sample may just have missed, as in a mid-p interval
_MOST_SWAYS = 30


class Estimate(NamedTuple):
    """A score that was estimated from a sample.

    Parameters
    ----------
    value : float
        The estimate.
    low, high : float
        The ends of its interval.
    n_labels : int
        How many labels it rests on.
    """

    value: float
    low: float
    high: float
    n_labels: int


@dataclass(frozen=True)
class Scoring:
    """A scorer, and what a fitted model says of each row of a pool.

    ``doubt`` is the model's guess at its chance of a mistake or, for a regressor, at its squared
    error in any units.
    """

    model: Any
    X: Rows
    scorer: Any
    predicted: Array
    doubt: Floats

    @classmethod
    def of(cls, model: Any, X: Rows, scoring: Any) -> Self:
        """Predict the pool once."""
        predicted = np.asarray(map_chunks(model.predict, X))
        if np.size(predicted[0]) > 1:
            raise ValueError(f"ActiveTester takes a model of one output, not {predicted[0].size}.")
        inner, predicted = getattr(model, "belief_", None), predicted.ravel()
        frozen = FrozenEstimator(model if inner is None else model.estimator_)
        belief = make_belief(frozen, Records.of(take_rows(X, slice(0)), predicted[:0]), 0)
        doubt: Any
        if isinstance(belief, ClassBelief):
            doubt = map_chunks(lambda rows: closeness(belief.proba(rows)), X, belief.chunk_size) / 2
        elif not (doubt := cast(RegressionBelief, belief).std(X) ** 2).any():
            # A model without a spread errs most at rows that are unusual or predicted to be so.
            points = belief.embedder(X)(X)
            parts = (
                np.sum((points - points.mean(axis=0)) ** 2, axis=1),
                (predicted - predicted.mean()) ** 2,
            )
            doubt = sum(part / (part.mean() or 1.0) for part in parts)
        return cls(model, X, None, predicted, doubt).by(scoring)

    def by(self, scoring: Any) -> Self:
        """The same with another score."""
        if scoring in ("neg_median_absolute_error", "neg_max_error"):
            raise ValueError(f"{scoring} is no average over rows, so it cannot be estimated here.")
        default = "accuracy" if is_classifier(self.model) else "r2"
        return replace(self, scorer=get_scorer(default if scoring is None else scoring))

    @property
    def classes(self) -> Array | None:
        """Those of a classifier."""
        return np.asarray(self.model.classes_) if is_classifier(self.model) else None

    @cached_property
    def sway(self) -> Floats:
        """How much the score falls if a row's prediction is wrong, which depends on its class."""
        size, classes = len(self.predicted), self.classes
        if classes is None or not 2 <= len(classes) <= _MOST_SWAYS:
            return np.full(size, 1 / size)
        # The confusion that the model expects, with each mistake falling to the next class
        codes, k = pd.Index(classes).get_indexer(self.predicted), len(classes)
        wrong = np.bincount(codes, self.doubt, k) + 1e-3
        weights = np.r_[np.bincount(codes, minlength=k) + 2e-3 - wrong, wrong]
        answers, y = _Answers(self.model, np.tile(classes, 2)), np.r_[classes, np.roll(classes, 1)]
        slopes = self._slopes(answers, y, weights)[1]
        return np.abs(slopes[:k] - slopes[k:])[codes]

    def estimate(
        self, rows: Ints, y: Array, weights: Floats, strata: Ints, level: float
    ) -> Estimate:
        """The weighted score of labelled rows. A row of stratum -1 stands for itself alone."""
        answers = _Answers(self.model, self.predicted[rows], take_rows(self.X, rows))
        value, slopes = self._slopes(answers, y, weights)
        if (weights == 1).all():
            return Estimate(value, value, value, len(rows))
        counts = pd.Series(slopes).groupby(strata).transform("size").to_numpy()
        centres = pd.Series(slopes).groupby(strata).transform("mean").to_numpy()
        # A lone label shows no spread, so its distance from the overall mean stands in.
        squares = np.where(
            counts > 1, (slopes - centres) ** 2 * counts / np.maximum(counts - 1, 1), slopes**2
        )
        variance = float(np.sum(weights * (weights - 1) * squares))
        # A gamma interval for the loss, whose upper end allows for a mistake of the largest weight.
        top = self._score(_Answers(self.model, y), y, weights)
        sways = np.abs(slopes).max() if self.classes is None else self.sway[rows]
        loss, unseen = max(top - value, 0.0), float(np.max((weights - 1) * sways))
        most = _gamma_quantile(
            (1 + level) / 2, loss + _UNSEEN * unseen, variance + _UNSEEN * unseen**2
        )
        is_share = self.classes is not None and top > 0.5 and value >= 0
        least = _gamma_quantile(
            (1 - level) / 2, loss, variance + is_share * _UNSEEN * loss * unseen**2
        )
        low = max(top - most, 0.0) if is_share else top - most
        return Estimate(value, min(low, value), max(top - least, value), len(rows))

    def _slopes(self, answers: "_Answers", y: Array, weights: Floats) -> tuple[float, Floats]:
        """The score, and its slope in each weight, computed once for rows that are alike."""
        value = self._score(answers, y, weights)
        seen = [
            pd.factorize(y)[0],
            *(pd.factorize(row_keys(each))[0] for each in answers.given.values()),
        ]
        _, first, cell = np.unique(
            np.column_stack(seen), axis=0, return_index=True, return_inverse=True
        )
        answers, y, totals = answers.take(first), y[first], np.bincount(cell, weights)
        step, cells = _STEP * totals.sum(), np.arange(len(first))
        moved = [self._score(answers, y, totals + step * (cells == each)) for each in cells]
        return value, (np.array(moved)[cell] - value) / step

    def _score(self, answers: "_Answers", y: Array, weights: Floats) -> float:
        options = {"skip_parameter_validation": True, "enable_metadata_routing": False}
        with config_context(**options):
            return float(self.scorer(answers, y, y, sample_weight=weights))


def _gamma_quantile(share: float, mean: float, variance: float) -> float:
    return (
        float(gamma.ppf(share, mean**2 / variance, scale=variance / mean))
        if mean and variance
        else mean
    )


class _Answers(BaseEstimator):
    """Stands in for a model before a scorer, and asks the model only once.

    Without ``rows``, it is sure of the predictions that it is given.
    """

    def __init__(self, model: Any, predicted: Array, rows: Rows = None) -> None:
        self.model, self.predicted, self.rows = model, predicted, rows
        self.given: dict[str, Array] = {}

    @property
    def classes_(self) -> Array:
        return self.model.classes_

    def take(self, positions: Ints) -> Self:
        part = type(self)(self.model, self.predicted[positions])
        part.given = {method: answers[positions] for method, answers in self.given.items()}
        return part

    def predict(self, X: Rows) -> Array:
        return self.given.setdefault("predict", self.predicted)

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: Rows) -> Array:
        return self._ask("predict_proba")

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: Rows) -> Array:
        return self._ask("decision_function")

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.model)

    def _ask(self, method: str) -> Array:
        if method not in self.given and self.rows is not None:
            self.given[method] = np.asarray(getattr(self.model, method)(self.rows))
        elif method not in self.given:
            sure = 1.0 * (self.predicted[:, None] == self.classes_)
            self.given[method] = (
                sure[:, 1] if method == "decision_function" and sure.shape[1] == 2 else sure
            )
        return self.given[method]
