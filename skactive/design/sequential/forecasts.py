"""What the model expects of runs."""

from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit
from scipy.stats import qmc
from sklearn.exceptions import NotFittedError

from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.intervals import jackknife_variance, moments
from skactive.inputs import (
    Array,
    Bools,
    Floats,
    Ints,
    Rows,
    Status,
    as_frame,
    check_level,
    find_copies,
    listing,
    map_chunks,
    take_rows,
)
from skactive.models.beliefs import Belief, RegressionBelief
from skactive.models.beliefs.families import own_process
from skactive.models.posterior import Posterior
from skactive.spaces.sampling import sample_unit
from skactive.strategies import Request
from skactive.strategies.incumbents import Incumbents

_IMPORTANCE_RUNS, _N_DRAWS = 512, 2048
_RIVALS = 5  # settings that could each have come out best


class Forecast:
    """What the model of one result expects at some rows; ``noise`` is theirs, where it is known."""

    def __init__(self, campaign: Campaign, rows: Rows, noise: Floats | None = None) -> None:
        self.campaign, self.belief = campaign, latent_belief(campaign)
        self.mean, variance, self.noise = moments(campaign, self.belief, rows)
        self.predicted = campaign.objective.possible(self.belief.unwarp(self.mean, variance**0.5))
        self.variance = variance + jackknife_variance(campaign, self.belief, rows)
        if noise is not None:
            known = (
                self.belief.warp(self.predicted + noise) - self.belief.warp(self.predicted)
            ) ** 2
            self.noise = np.where(np.isnan(noise), self.noise, known)

    def table(self, level: float, chosen: bool = False) -> pd.DataFrame:
        """The predicted response, with intervals for it and for one measurement."""
        check_level(level)
        campaign, mean = self.campaign, self.mean
        # The library's process takes its scale from the results, so few of them need Student's t.
        freedom = len(campaign.history.done) if own_process(campaign.surrogate.template) else np.inf
        tails = np.full(2, (1 - level) / 2)
        if chosen and campaign.objective.has_direction:
            # Bonferroni against the winner's curse, on the side to which it errs
            tails[0 if campaign.objective.greater_is_better else 1] /= _RIVALS
        below, above = stdtrit(freedom, 1 - tails)
        table = {"predicted": self.predicted}
        for prefix, variance in ("", self.variance), ("measurement_", self.variance + self.noise):
            std = np.sqrt(variance)
            table[f"{prefix}lower"] = np.minimum(self.in_units(mean - below * std), self.predicted)
            table[f"{prefix}upper"] = np.maximum(self.in_units(mean + above * std), self.predicted)
        return pd.DataFrame(table)

    def in_units(self, values: Floats) -> Floats:
        """Turn values on the belief's scale into possible results."""
        return self.campaign.objective.possible(self.belief.unwarp(values))


def chances(campaign: Campaign, forecasts: list[Forecast]) -> dict[str, Floats]:
    """The chance that each row truly meets the limits, and that it also improves on all runs."""
    objective, rng = campaign.objective, np.random.default_rng(campaign.seed)
    incumbents = Incumbents.of(latent_belief(campaign), Request(1, rng, objective=objective))
    posteriors = [Posterior(each.mean, each.variance, 0.0) for each in forecasts]
    met = np.exp(incumbents.log_chance(posteriors))
    table = {"chance_of_meeting_limits": met} if objective.is_limited else {}
    if objective.is_plain:
        improvement, std = incumbents.single.improvement_and_std(posteriors[0])
        end = objective.possible(objective.signed(np.array([np.inf])))
        has_room = (
            objective.signed(end) > objective.signed(forecasts[0].campaign.history.done.y).max()
        )
        return {"chance_of_improvement": ndtr(improvement / std) * has_room}
    normals = qmc.MultivariateNormalQMC(np.zeros(len(forecasts)), rng=rng).random(_N_DRAWS)

    def improving(rows: Ints) -> Floats:
        draws = np.column_stack(
            [
                each.in_units(
                    each.mean[rows] + np.outer(normal, each.variance[rows] ** 0.5)
                ).ravel()
                for each, normal in zip(forecasts, normals.T, strict=True)
            ]
        )
        counts, merits = (
            (objective.excess(draws) == 0).all(axis=1),
            objective.merits(draws).T.copy(),
        )
        for point in incumbents.front if objective.optimised else ():
            counts &= (merits > point[:, None]).any(axis=0)
        return counts.reshape(_N_DRAWS, -1).mean(axis=0)

    if objective.optimised:
        table["chance_of_improvement"] = np.minimum(
            map_chunks(improving, np.arange(len(met)), 64), met
        )
    return table


def reasons(campaign: Campaign, rows: Rows, level: float, own: bool) -> pd.DataFrame:
    """The forecasts, the chances, and what speaks for a run or against its results.

    ``own`` says that the rows are those of the history.
    """
    parts, tables = campaign.parts, {}
    forecasts = {name: Forecast(part, rows) for name, part in measured(campaign).items()}
    for name, forecast in forecasts.items():
        marks = discounted(parts[name])
        if not own:
            marks = find_copies(rows, take_rows(campaign.history.rows, np.flatnonzero(marks))) >= 0
        tables[name] = forecast.table(level).assign(discounted=marks)
    table = by_result(tables)
    if campaign.objective:
        table = table.assign(**chances(campaign, list(forecasts.values())))
    if (failures := campaign.failures) is not None:
        table["chance_of_success"] = np.exp(failures.log_chance(failures.encode(rows)))
    if campaign.objective:
        table["reason"] = _in_words(table, len(campaign.objective.optimised))
    return table[sorted(table, key=lambda name: name == "discounted")]


def _in_words(table: pd.DataFrame, n_optimised: int) -> Array:
    aim = ("meet the limits", "beat the best", "extend the front")[min(n_optimised, 2)]
    met = table.get("chance_of_meeting_limits", np.ones(len(table)))
    chance = table.get("chance_of_improvement", met)
    cases = {
        f"predicted to {aim}": chance > 0.5,
        f"uncertain enough to {aim}": chance > ndtr(-3),
        "unlikely to meet the limits": met < 0.5,
    }
    return np.select(list(cases.values()), list(cases), f"unlikely to {aim}")


def by_result(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    """Each result's columns side by side; of several, with its name in front."""
    if len(tables) == 1:
        return next(iter(tables.values()))
    return pd.concat([table.add_prefix(f"{name}_") for name, table in tables.items()], axis=1)


def discounted(campaign: Campaign) -> Bools:
    """Mark the runs of the history whose results the model discounts as outliers."""
    records = campaign.history.records
    marks, done = np.zeros(len(records), dtype=bool), records.where(Status.DONE)
    process = own_process(campaign.surrogate.estimator) if len(done) else None
    if process is not None and len(process.latent_.outliers) == len(done):
        marks[done] = process.latent_.outliers
    return marks


def importance(campaign: Campaign) -> pd.Series:
    """Each factor's share of the total effects on one prediction (Jansen's estimator)."""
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


def measured(campaign: Campaign) -> dict[Any, Campaign]:
    """The campaign's parts, each of which must have a model."""
    if absent := [name for name in campaign.parts if name not in campaign.modelled]:
        raise NotFittedError(f"Too few runs have measured {listing(absent)} for a model.")
    return campaign.parts


def latent_belief(campaign: Campaign) -> RegressionBelief:
    """The belief about all results, on the scales where it is Gaussian."""
    if not len(campaign.history.done) and campaign.settings.meta_model is not None:
        raise NotFittedError("No run has a result yet, so predictions have no units.")
    belief = campaign.latent_belief(measured(campaign))
    return cast(RegressionBelief, belief) if len(campaign.parts) > 1 else _of_one_number(belief)


def _of_one_number(belief: Belief) -> RegressionBelief:
    if not isinstance(belief, RegressionBelief) or belief.y.ndim > 1:
        raise ValueError("This needs one numeric result per run; use predict for any other kind.")
    return belief
