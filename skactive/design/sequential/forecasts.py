"""What the model expects of runs, and which run it expects most of."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit
from sklearn.exceptions import NotFittedError

from skactive.design.sequential.campaign import Campaign
from skactive.inputs import Floats, Rows, as_frame, check_level, map_chunks, take_rows
from skactive.models.beliefs import Belief, RegressionBelief
from skactive.models.beliefs.families import own_process
from skactive.spaces.maximize import maximize
from skactive.spaces.nearness import allowed
from skactive.spaces.sampling import sample_unit
from skactive.strategies.acquisition import Incumbent

_IMPORTANCE_RUNS = 512


def forecast(campaign: Campaign, rows: Rows, level: float) -> pd.DataFrame:
    """The predicted response at ``rows``, with an interval that leaves out the noise."""
    check_level(level)
    belief = _latent_belief(campaign)
    # The library's process takes its scale from the results, so few of them need Student's t.
    freedom = len(campaign.history.done) if own_process(campaign.surrogate.template) else np.inf
    seen = campaign.encode(belief, rows)
    mean, reach = belief.mean(seen), stdtrit(freedom, (1 + level) / 2) * belief.std(seen)
    bounds = {"predicted": mean, "lower": mean - reach, "upper": mean + reach}
    return pd.DataFrame({name: belief.unwarp(values) for name, values in bounds.items()})


def reasons(campaign: Campaign, rows: Rows, level: float) -> pd.DataFrame:
    """The forecast, the chances of success and of beating the best, and what speaks for a run."""
    table = forecast(campaign, rows, level)
    if (failures := campaign.failures) is not None:
        table["chance_of_success"] = np.exp(failures.log_chance(failures.encode(rows)))
    if campaign.objective:
        belief = _latent_belief(campaign)
        posterior = belief.posterior(campaign.encode(belief, rows))
        improvement, std = Incumbent.of(belief, campaign.objective).improvement_and_std(posterior)
        table["chance_of_improvement"] = ndtr(improvement / std)
        cases = {
            "predicted to beat the best": improvement > 0,
            "uncertain enough to beat the best": improvement > -3 * std,
        }
        table["reason"] = np.select(list(cases.values()), list(cases), "unlikely to beat the best")
    return table


def predicted_best(campaign: Campaign, candidates: Rows | None) -> Rows:
    """The one row with the best predicted response, among candidates or in the whole space."""
    history, objective, failures = campaign.history, campaign.objective, campaign.failures
    belief = _latent_belief(campaign)

    def merit(seen: Rows, unit: Floats | None) -> Floats:
        mean: Floats = objective.signed(belief.mean(seen)) / (belief.y.std() or 1.0)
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


def beside(campaign: Campaign, rows: Rows, columns: pd.DataFrame) -> pd.DataFrame:
    """The runs with more columns; a name that a factor has taken gets a trailing underscore."""
    runs = as_frame(campaign.history.table(rows)).reset_index(drop=True)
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
