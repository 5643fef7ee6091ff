"""Intervals that allow for a model whose form and hyperparameters came from the same few runs."""

from functools import partial
from typing import cast

import numpy as np

from skactive.design.sequential.campaign import Campaign
from skactive.design.sequential.warm_surrogate import WarmSurrogate
from skactive.inputs import Floats, Rows, map_chunks, n_rows
from skactive.models.beliefs import RegressionBelief
from skactive.models.beliefs.families import own_process

_MOST_RUNS = 500  # beyond this the hyperparameters are settled, and refits are dear


def jackknife_variance(campaign: Campaign, belief: RegressionBelief, rows: Rows) -> Floats:
    """The variance that the posterior misses, by a delete-a-fifth jackknife of the whole fit."""
    process, done = own_process(campaign.surrogate.template), campaign.history.done
    if process is None or not 3 <= len(done) <= _MOST_RUNS or not campaign.history.is_informed:
        return np.zeros(n_rows(rows))
    # The belief's scale as a function of the results' units, which all refits share
    span = np.ptp(belief.y)
    grid = belief.y.min() + span * np.r_[-1e6, np.linspace(-1, 2, 3001), 1e6]
    to_scale = partial(np.interp, xp=belief.unwarp(grid), fp=grid)
    mean, variance, noise = moments(campaign, belief, rows)
    shifts, variances = [], []
    for refit in campaign.jackknifed:
        theirs = cast(RegressionBelief, refit.surrogate.latent_belief())
        centre, spread, _ = moments(refit, theirs, rows)
        low, middle, high = (to_scale(theirs.unwarp(centre + k * spread**0.5)) for k in (-1, 0, 1))
        shifts.append(middle - mean)
        variances.append((high - low) ** 2 / 4)
    if process.noise is None and np.isnan(done.noise).all():
        noise = noise + 2 * belief.y.var() / len(done) ** 1.5  # few runs cannot rule noise out
    # A refit also moves because it lacks runs. Only the share that all runs leave open counts.
    share = np.minimum((variance + noise) / (np.mean(variances, axis=0) + noise + 1e-300), 1.0)
    missed = (len(shifts) - 1) * np.mean(np.square(shifts), axis=0) * share
    if isinstance(campaign.surrogate, WarmSurrogate):
        # The past says where a peak is. Its height beyond the results is known only to a factor.
        missed += (mean - mean.clip(belief.y.min(), belief.y.max())) ** 2
    return missed


def moments(campaign: Campaign, belief: RegressionBelief, rows: Rows) -> Floats:
    """The posterior mean and variance at ``rows`` and the noise variance, of shape (3, n)."""

    def of(seen: Rows) -> Floats:
        posterior = belief.posterior(seen)
        return np.column_stack(
            np.broadcast_arrays(posterior.mean, posterior.std**2, posterior.noise)
        )

    return map_chunks(of, campaign.encode(belief, rows), belief.chunk_size).T
