"""Find labels that models fitted on the other rows contradict."""

from functools import partial
from typing import Any

import numpy as np

from skactive.inputs import Bools, Floats, Ints, Records, find_copies, parallel_map
from skactive.models.beliefs import Belief, ClassBelief, fit_estimator, make_belief, unmet_need
from skactive.models.beliefs.neighbourhood import second_opinion, standard_responses

_N_FOLDS, _N_PASSES = 5, 3
_FAR_MISS = 4.0  # in median misses


def label_doubts(belief: Belief, n_jobs: int | None) -> Floats:
    """How strongly out-of-fold predictions contradict each label, over several deals of folds."""
    records, rng = belief.records, np.random.default_rng(belief.seed)
    classifies, is_trusted = belief.task == "classification", np.ones(len(records), dtype=bool)
    doubts = np.empty((_N_PASSES, len(records)))
    for doubt in doubts:
        folds = _deal(records, classifies, rng)
        judge = partial(_judge, belief.estimator, records, belief.seed, is_trusted)
        left_out = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        doubt[np.concatenate(left_out)] = np.concatenate(
            list(parallel_map(judge, left_out, n_jobs=n_jobs))
        )
        if np.isnan(doubt).all():
            raise ValueError("There are too few labels to fit the estimator without some of them.")
        if not classifies:  # a wild number misleads the models that judge the others
            is_trusted = ~(doubt > _FAR_MISS * np.nanmedian(doubt))
    return np.nan_to_num(doubts[0 if classifies else 1 :]).mean(axis=0)


def _deal(records: Records, stratify: bool, rng: np.random.Generator) -> Ints:
    """Folds that spread each class evenly. Copies share one, or they would vouch for each other."""
    first = find_copies(records.X, records.X)
    keys = (
        np.unique(records.y, return_inverse=True)[1]
        if stratify and records.y.ndim == 1
        else 0 * first
    )
    originals = np.unique(first)
    folds = np.empty(len(records), dtype=np.intp)
    folds[originals[np.lexsort([rng.random(len(originals)), keys[originals]])]] = (
        np.arange(len(originals)) % _N_FOLDS
    )
    return folds[first]


def _judge(estimator: Any, records: Records, seed: int, is_trusted: Bools, rows: Ints) -> Floats:
    """For classes, the chance that the label is not the true one; for numbers, the miss."""
    others = np.delete(np.arange(len(records)), rows)
    options = (records.take(at) for at in (others[is_trusted[others]], others))
    if (training := next((r for r in options if not unmet_need(estimator, r.y, 2)), None)) is None:
        return np.full(len(rows), np.nan)
    belief, held = (
        make_belief(fit_estimator(estimator, training), training, seed),
        records.take(rows),
    )
    if not isinstance(belief, ClassBelief):
        predicted, true = (
            standard_responses(records.y, y) for y in (belief.predict(held.X), held.y)
        )
        return np.abs(predicted - true).max(axis=1)
    proba = belief.proba(held.X)
    # Where the model's form is wrong, its mistakes would all look like wrong labels.
    if (opinion := second_opinion(belief, held.X)) is not None:
        proba = (proba + opinion) / 2
    is_given = held.y.reshape(len(rows), -1, 1) == (belief.classes if held.y.ndim == 1 else [0, 1])
    return 1 - (belief.by_question(proba) * is_given).sum(axis=2).min(axis=1)
