"""What the model expects of runs, and which run it expects most of."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.candidates import allowed
from skactive.inputs import Floats, Rows, map_chunks, take_rows
from skactive.models.beliefs import RegressionBelief
from skactive.spaces.maximize import maximize
from skactive.strategies import Request
from skactive.strategies.acquisition import Incumbent

_IMPORTANCE_RUNS = 512


def forecast(campaign: Campaign, rows: Rows, level: float) -> pd.DataFrame:
    """The predicted response at ``rows``, with an interval that leaves out the noise."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
    view = campaign.surrogate.closest_view()
    belief, seen = _of_one_number(view.belief), view.rows(rows)
    # The library's process takes its scale from the results, so few of them need Student's t.
    freedom = len(campaign.history.done) if campaign.surrogate.is_own else np.inf
    mean, reach = belief.mean(seen), stdtrit(freedom, (1 + level) / 2) * belief.std(seen)
    bounds = {"predicted": mean, "lower": mean - reach, "upper": mean + reach}
    return pd.DataFrame({name: view.to_results(values) for name, values in bounds.items()})


def reasons(campaign: Campaign, rows: Rows, level: float) -> pd.DataFrame:
    """The forecast, the chances of success and of beating the best, and what speaks for a run."""
    table = forecast(campaign, rows, level)
    if (failures := campaign.failures) is not None:
        table["chance_of_success"] = np.exp(failures.log_chance(failures.encode(rows)))
    if campaign.direction:
        view = campaign.surrogate.closest_view()
        request = Request(1, np.random.default_rng(campaign.seed), direction=campaign.direction)
        incumbent = Incumbent.of(_of_one_number(view.belief), request)
        improvement, std = incumbent.improvement_and_std(
            incumbent.belief.posterior(view.rows(rows))
        )
        table["chance_of_improvement"] = ndtr(improvement / std)
        cases = {
            "predicted to beat the best": improvement > 0,
            "uncertain enough to beat the best": improvement > -3 * std,
        }
        table["reason"] = np.select(list(cases.values()), list(cases), "unlikely to beat the best")
    return table


def predicted_best(campaign: Campaign, candidates: Rows | None) -> Rows:
    """The one row with the best predicted response, among candidates or in the whole space."""
    history, direction, failures = campaign.history, campaign.direction, campaign.failures
    view = campaign.surrogate.closest_view()
    belief = _of_one_number(view.belief)

    def merit(seen: Rows, unit: Floats | None) -> Floats:
        mean: Floats = direction * belief.mean(seen) / (belief.y.std() or 1.0)
        if failures is None or unit is None:
            return mean
        return np.where(failures.is_safe(unit), mean, mean - 1e6)

    if candidates is not None or history.space is None:
        rows = take_rows(history.rows, history.done) if candidates is None else candidates
        if history.space is not None:
            rows = rows[allowed(history.space, rows)]
        unit = None if failures is None else failures.encode(rows)
        return take_rows(rows, [int(merit(view.rows(rows), unit).argmax())])
    space = history.space
    ranked = maximize(
        lambda unit: 100 * merit(view.rows_from_unit(unit), unit),  # searched to a finer tolerance
        space,
        np.random.default_rng(campaign.seed),
        around=space.to_unit(history.rows[history.leaders(direction)]),
        smooth=view.is_smooth,
    )
    return space.from_unit(ranked[:1])


def importance(campaign: Campaign) -> pd.Series:
    """Each factor's share of the total effects on the prediction (Jansen's estimator)."""
    view, rng = campaign.surrogate.table_view(), np.random.default_rng(campaign.seed)
    belief, space = _of_one_number(view.belief), campaign.space

    def predict(values: Floats) -> Floats:
        return map_chunks(lambda part: belief.estimator.predict(space.table(part)), values)

    runs = space.from_unit(space.sample_unit(_IMPORTANCE_RUNS, "sobol", rng))
    predicted, others = predict(runs), rng.permutation(runs)
    effects = np.array(
        [
            np.mean((predict(np.where(is_swapped, others, runs)) - predicted) ** 2)
            for is_swapped in np.eye(len(space), dtype=bool)
        ]
    )
    return pd.Series(effects / (effects.sum() or 1.0), index=space.names, name="importance")


def _of_one_number(belief: Any) -> RegressionBelief:
    if not isinstance(belief, RegressionBelief) or belief.y.ndim > 1:
        raise ValueError("This needs one numeric result per run; use predict for any other kind.")
    return belief
