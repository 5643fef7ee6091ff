"""The final choice of functions. The single best trial owes much of its lead to luck."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from skactive.inputs import Bools, Floats
from skactive.linalg import ridge_weights
from skactive.timeseries import FeatureFunction

#: The best fifth of the trials vote.
VOTERS = 0.2
#: This share of the catalogue, the functions with the best prior, is kept whatever the trials say.
TRUSTED = 0.035


def share_of_best(masks: Bools, scores: Floats) -> Floats:
    """Give the share of the best trials that held each function."""
    best = np.argsort(-scores, kind="stable")[: max(1, round(VOTERS * len(scores)))]
    return masks[best].mean(axis=0)


def consensus(
    masks: Bools,
    scores: Floats,
    prior: Floats,
    functions: Sequence[FeatureFunction],
    max_size: int,
    max_cost: float,
) -> Bools:
    """Keep what half of the best trials held, and what the past trusts most, within the limits."""
    shares = share_of_best(masks, scores)
    wanted = shares >= 0.5 if shares.max() >= 0.5 else masks[scores.argmax()].copy()
    trusted = np.argsort(-prior, kind="stable")[: round(TRUSTED * len(prior))]
    wanted[trusted] |= prior[trusted] > 0
    budget = max_cost * extraction_cost(functions)
    if extraction_cost(compress(functions, wanted)) > budget:
        # Cheaper functions that showed promise stand in for those that will not fit.
        wanted |= (shares > 0) | (prior > 0)
    merit = shares + prior / (np.abs(prior).max() or 1.0)
    ranked = [at for at in np.argsort(-merit, kind="stable") if wanted[at]]
    kept: list[int] = []
    for at in ranked:
        if len(kept) < max_size and extraction_cost(functions[i] for i in [*kept, at]) <= budget:
            kept.append(at)
    cheapest = min(ranked, key=lambda at: functions[at].cost)
    return np.isin(np.arange(len(functions)), kept or [cheapest])


def extraction_cost(functions: Iterable[FeatureFunction]) -> float:
    """Add up declared costs, paying once for a step that several functions share."""
    steps: dict[str, float] = {}
    for function in functions:
        step = function.shares or function.name
        steps[step] = max(steps.get(step, 0.0), function.cost)
    return float(np.sum(sorted(steps.values())))


def effects(masks: Bools, scores: Floats, prior: Floats) -> Floats:
    """Estimate what each function adds to the score: ridge regression, shrunk to the prior."""
    expected = prior * scores.std()
    return expected + ridge_weights(1.0 * masks, scores - masks @ expected, 2.0)
