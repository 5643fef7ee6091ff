"""How well the model predicts runs that it was not fitted on."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from skactive.design.sequential import forecasts
from skactive.design.sequential.campaign import Campaign
from skactive.inputs import Ints, Status, check_level, find_copies, parallel_map, take_rows

_MOST_LEFT_OUT_ALONE, _N_FOLDS = 100, 10


def cross_validate(campaign: Campaign, level: float) -> pd.DataFrame:
    """The finished runs, each with what a model fitted without it expects a measurement to give."""
    check_level(level)
    parts, history = campaign.parts, campaign.history
    tables = {name: _out_of_fold(part, level) for name, part in parts.items()}
    if all(table.empty for table in tables.values()):
        raise ValueError("Cross-validation needs results at three settings or more.")
    done = history.records.where(Status.DONE)
    told = forecasts.by_result({name: table.reindex(done) for name, table in tables.items()})
    return forecasts.beside(history.frame().iloc[done], told.reset_index(drop=True)).set_axis(done)


def _out_of_fold(campaign: Campaign, level: float) -> pd.DataFrame:
    done = campaign.history.records.where(Status.DONE)
    rows = take_rows(campaign.history.rows, done)
    # Replicates leave together, or the model would only have to recall a setting that it has seen.
    settings, folds = np.unique(find_copies(rows, rows), return_inverse=True)
    if len(settings) < 3:
        return pd.DataFrame(columns=["predicted", "lower", "upper"], dtype=float)
    if len(settings) > _MOST_LEFT_OUT_ALONE:
        folds = np.random.default_rng(campaign.seed).permutation(len(settings))[folds] % _N_FOLDS
    left_out = [done[folds == fold] for fold in range(folds.max() + 1)]
    predict = partial(_predict_left_out, replace(campaign, last={}), level)
    return pd.concat(parallel_map(predict, left_out, n_jobs=campaign.settings.n_jobs))


def _predict_left_out(campaign: Campaign, level: float, positions: Ints) -> pd.DataFrame:
    history = campaign.history
    rows, noise = take_rows(history.rows, positions), history.records.noise[positions]
    forecast = forecasts.Forecast(campaign.without(positions), rows, noise)
    table = forecast.table(level).drop(columns=["lower", "upper"]).set_axis(positions)
    return table.rename(columns=lambda name: name.removeprefix("measurement_"))
