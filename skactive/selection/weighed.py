"""The default search: weigh the families, and cross-validate that whole procedure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import check_scoring

from skactive.base.folds import Split
from skactive.inputs import Floats
from skactive.selection.classifier import log_likelihoods, softened
from skactive.selection.dataset import Dataset
from skactive.selection.labelled import Labelled
from skactive.selection.refit import fit_sample
from skactive.selection.ridge import Targets
from skactive.selection.scaling import FeatureScaler
from skactive.selection.trials import Candidate, score_weighted
from skactive.selection.weighing import weigh_families
from skactive.timeseries import TimeSeriesFeatures

#: The series on which families are weighed; the time is cubic in them.
WEIGHING_ROWS = 1000
#: From an effect on the standardised score of past trials to a log weight.
PRIOR_GAIN = 3.0
_TEMPERINGS = np.linspace(1, 0.02, 50)


class WeighedFeatures:
    """Families weighed by their leave-one-out error, and by their functions' past ``effects``.

    ``families`` has the ``error`` and the ``weight`` of each; ``blocks`` is the table's layout
    with the ``weight`` of each function; ``kept`` marks the columns that have any weight.
    """

    def __init__(
        self, blocks: pd.DataFrame, table: Floats, data: Labelled, effects: pd.Series
    ) -> None:
        codes, names = pd.factorize(blocks["family"])
        rows = data.sample(WEIGHING_ROWS)
        self.scaler = FeatureScaler(dtype=np.float32)
        scaled = np.asarray(self.scaler.fit_transform(table))
        families = codes.repeat(blocks["columns"])
        prior = blocks["function"].map(effects).fillna(0.0).groupby(codes).mean().to_numpy()
        targets = winsorised(data.targets) if data.is_regression else data.targets
        found = weigh_families(scaled[rows], families, targets[rows], PRIOR_GAIN * prior)
        index = pd.Index(names, name="family")
        self.families = pd.DataFrame({"error": found.errors, "weight": found.weights}, index)
        shares = blocks["columns"] / blocks.groupby("family")["columns"].transform("sum")
        self.blocks = blocks.assign(weight=found.weights[codes] * shares)
        is_kept = (found.weights > 0) | (names == "static")
        if not is_kept[names != "static"].any():  # a model of series needs one of their functions
            is_kept[found.errors[names != "static"].argmin()] = True
        self.kept = is_kept[families]
        self.scaler = self.scaler.reweighted(self.kept, found.column_weights[self.kept])
        self.scaled = scaled.compress(self.kept, axis=1)
        self.scaled *= np.sqrt(self.scaler.weights).astype(np.float32)

    def selected(self, features: TimeSeriesFeatures) -> TimeSeriesFeatures:
        """Compute only the kept columns."""
        is_kept = self.kept[self.blocks["columns"].cumsum() - 1]
        blocks = self.blocks[is_kept & (self.blocks["function"] != "static")]
        wanted: dict[Any, list[str]] = {}
        for source, function in zip(blocks["source"], blocks["function"], strict=True):
            wanted.setdefault(source, []).append(function)
        return features.select(wanted)


class WeighedTrials:
    """Scale, weigh and fit on each fold's training series, and score on its others."""

    is_slow = False

    def __init__(
        self,
        dataset: Dataset,
        folds: list[Split],
        model: BaseEstimator,
        scoring: Any,
        effects: pd.Series,
    ) -> None:
        self.effects = effects
        self.dataset, self.folds, self.model, self.scoring = dataset, folds, model, scoring
        self.likelihoods = np.zeros(len(_TEMPERINGS))

    @property
    def tempering(self) -> float:
        """The factor that suits the folds, on log probabilities or on deviations from the mean.

        The model's own tuning is too sure, since the weights were fitted to the same errors.
        """
        return float(_TEMPERINGS[self.likelihoods.argmax()])

    def score(self, candidates: Sequence[Candidate], folds: Sequence[int]) -> Floats:
        return np.array([[self._score(*self.dataset.thinned(self.folds[at])) for at in folds]])

    def _score(self, train: Any, test: Any) -> float:
        data, table = self.dataset.data, self.dataset.table
        known, unseen = data[train], data[test]
        weighed = WeighedFeatures(self.dataset.features.blocks_, table[train], known, self.effects)
        model = fit_sample(self.model, weighed.scaled, known)
        scaled = np.asarray(weighed.scaler.transform(table[test].compress(weighed.kept, axis=1)))
        weights = unseen.targets.weights[:, None]
        if is_classifier(model):
            wanted = weights * softened(unseen.y[:, None] == model.classes_, len(data))
            logs = np.log(model.predict_proba(scaled) + 1e-300)
            self.likelihoods += log_likelihoods(logs, wanted, _TEMPERINGS)
        else:
            shrunk = model.mean_ + np.outer(model.predict(scaled) - model.mean_, _TEMPERINGS)
            self.likelihoods -= (weights * (shrunk - unseen.y[:, None]) ** 2).sum(axis=0)
        scorer = check_scoring(model, self.scoring)
        return score_weighted(scorer, model, scaled, unseen.y, unseen.weights)


def winsorised(targets: Targets) -> Targets:
    """Pull in far targets, or one of them would choose the features. The model still fits them."""
    low, high = np.quantile(targets.values, [0.02, 0.98])
    margin = (high - low) / 2 or np.inf
    return replace(targets, values=targets.values.clip(low - margin, high + margin))
