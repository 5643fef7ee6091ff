"""What the model expects of runs, and which run it expects most of."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit
from sklearn.exceptions import NotFittedError

from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.intervals import jackknife_variance, moments
from skactive.inputs import (
    Bools,
    Floats,
    Rows,
    Status,
    as_frame,
    check_level,
    find_copies,
    map_chunks,
    take_rows,
)
from skactive.models.beliefs import Belief, RegressionBelief
from skactive.models.beliefs.families import own_process
from skactive.spaces.maximize import maximize
from skactive.spaces.nearness import allowed
from skactive.spaces.sampling import sample_unit
from skactive.strategies.acquisition import Incumbent

_IMPORTANCE_RUNS = 512
_RIVALS = 5  # settings that could each have come out best


def forecast(campaign: Campaign, rows: Rows, level: float, chosen: bool = False) -> pd.DataFrame:
    """The predicted response at ``rows``, with intervals for it and for one measurement."""
    check_level(level)
    belief = _latent_belief(campaign)
    mean, variance, noise = moments(campaign, belief, rows)
    predicted = belief.unwarp(mean, np.sqrt(variance))
    variance = variance + jackknife_variance(campaign, belief, rows)
    # The library's process takes its scale from the results, so few of them need Student's t.
    freedom = len(campaign.history.done) if own_process(campaign.surrogate.template) else np.inf
    tails = np.full(2, (1 - level) / 2)
    if chosen:  # Bonferroni against the winner's curse, on the side to which it errs
        tails[0 if campaign.objective.greater_is_better else 1] /= _RIVALS
    below, above = stdtrit(freedom, 1 - tails)
    table = pd.DataFrame({"predicted": predicted})
    for prefix, std in ("", np.sqrt(variance)), ("measurement_", np.sqrt(variance + noise)):
        table[f"{prefix}lower"] = np.minimum(belief.unwarp(mean - below * std), predicted)
        table[f"{prefix}upper"] = np.maximum(belief.unwarp(mean + above * std), predicted)
    if campaign.objective:
        improvement = (
            campaign.objective.signed(mean) - Incumbent.of(belief, campaign.objective).best
        )
        table["chance_of_improvement"] = ndtr(improvement / np.sqrt(variance + 1e-300))
    return table


def reasons(campaign: Campaign, rows: Rows, level: float) -> pd.DataFrame:
    """The forecast, the chance of success, and what speaks for a run or against its result."""
    table = forecast(campaign, rows, level)
    if (failures := campaign.failures) is not None:
        table["chance_of_success"] = np.exp(failures.log_chance(failures.encode(rows)))
    if campaign.objective:
        chance = table["chance_of_improvement"]
        cases = {
            "predicted to beat the best": chance > 0.5,
            "uncertain enough to beat the best": chance > ndtr(-3),
        }
        table["reason"] = np.select(list(cases.values()), list(cases), "unlikely to beat the best")
    doubted = take_rows(campaign.history.rows, np.flatnonzero(discounted(campaign)))
    return table.assign(discounted=find_copies(rows, doubted) >= 0)


def discounted(campaign: Campaign) -> Bools:
    """Mark the runs of the history whose results the model discounts as outliers."""
    records = campaign.history.records
    marks, done = np.zeros(len(records), dtype=bool), records.where(Status.DONE)
    process = own_process(campaign.surrogate.estimator) if len(done) else None
    if process is not None and len(process.latent_.outliers) == len(done):
        marks[done] = process.latent_.outliers
    return marks


def predicted_best(campaign: Campaign, candidates: Rows | None) -> Rows:
    """The one row with the best predicted response, among candidates or in the whole space."""
    history, objective, failures = campaign.history, campaign.objective, campaign.failures
    belief = _latent_belief(campaign)

    spread = (history.done.y.std() if len(history.done) else 0.0) or 1.0

    def predict(seen: Rows) -> Floats:
        posterior = belief.posterior(seen)
        return belief.unwarp(posterior.mean, posterior.std)

    def merit(seen: Rows, unit: Floats | None) -> Floats:
        mean = objective.signed(map_chunks(predict, seen, belief.chunk_size)) / spread
        if failures is None or unit is None:
            return mean
        return np.where(failures.is_safe(unit), mean, mean - 1e6)

    if candidates is not None or history.space is None:
        rows = history.done.X if candidates is None else candidates
        if history.space is not None:
            rows = rows[allowed(history.space, rows)]
        unit = None if failures is None else failures.encode(rows)
        return take_rows(rows, [int(merit(campaign.encode(belief, rows), unit).argmax())])
    space = history.space

    def score(unit: Floats) -> Floats:
        return 100 * merit(campaign.encode_unit(belief, unit), unit)  # for a finer tolerance

    rng, leaders = np.random.default_rng(campaign.seed), history.rows[history.leaders(objective)]
    ranked = maximize(score, space, rng, around=space.to_unit(leaders), smooth=belief.is_smooth)
    return space.from_unit(ranked[:1])


def importance(campaign: Campaign) -> pd.Series:
    """Each factor's share of the total effects on the prediction (Jansen's estimator)."""
    belief, space = _of_one_number(campaign.surrogate.belief()), campaign.space
    rng = np.random.default_rng(campaign.seed)

    def predict(values: Floats) -> Floats:
        return map_chunks(lambda part: belief.estimator.predict(space.table(part)), values)

    runs = space.from_unit(sample_unit(space, _IMPORTANCE_RUNS, "sobol", rng))
    predicted, others = predict(runs), rng.permutation(runs)
    swapped = (np.where(is_swapped, others, runs) for is_swapped in np.eye(len(space), dtype=bool))
    effects = np.array([np.mean((predict(values) - predicted) ** 2) for values in swapped])
    return pd.Series(effects / (effects.sum() or 1.0), index=space.names, name="importance")


def beside(table: Rows, columns: pd.DataFrame) -> pd.DataFrame:
    """The runs with more columns; a name that a factor has taken gets a trailing underscore."""
    runs = as_frame(table).reset_index(drop=True)
    taken = {name: f"{name}_" for name in columns if name in runs}
    return pd.concat([runs, columns.rename(columns=taken)], axis=1)


def _latent_belief(campaign: Campaign) -> RegressionBelief:
    if not len(campaign.history.done) and campaign.settings.meta_model is not None:
        raise NotFittedError("No run has a result yet, so predictions have no units.")
    return _of_one_number(campaign.surrogate.latent_belief())


def _of_one_number(belief: Belief) -> RegressionBelief:
    if not isinstance(belief, RegressionBelief) or belief.y.ndim > 1:
        raise ValueError("This needs one numeric result per run; use predict for any other kind.")
    return belief
