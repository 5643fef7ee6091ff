"""A density behind a table of draws, since sharp data would leave only one draw standing.

A table with few distinct rows is taken as the list of all possible values instead, and a column
with few distinct values keeps to them.
"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtri
from sklearn.mixture import GaussianMixture

from skactive.inputs import Floats, read_numbers
from skactive.linalg import safe_cholesky
from skactive.models.inference import quantiles
from skactive.models.inference.normals import Mixture, Normal

_FEW_VALUES = 50
_MOST_COMPONENTS = 12
_MOST_TABLE_ROWS = 20_000
_ATOM_WIDTH = 1e-5


def fit_draws(table: pd.DataFrame) -> tuple[list[quantiles.Quantiles], Mixture]:
    """Return each column's map, and the distribution of the whitened parameters."""
    if table.empty:
        raise ValueError(f"The table of prior draws is empty; its shape is {table.shape}.")
    rng = np.random.default_rng(0)
    draws = np.column_stack([read_numbers(column) for _, column in table.items()])
    draws = rng.permutation(draws)[:_MOST_TABLE_ROWS]
    is_list = len(np.unique(draws, axis=0)) <= _FEW_VALUES
    within = np.full(draws.shape, 0.5) if is_list else rng.uniform(size=draws.shape)
    marginals, columns = zip(*map(_fit_marginal, draws.T, within.T), strict=True)
    scores = np.column_stack(columns)
    if is_list:
        atoms, counts = np.unique(scores, axis=0, return_counts=True)
        roots = np.tile(_ATOM_WIDTH * np.eye(table.shape[1]), (len(atoms), 1, 1))
        return list(marginals), Mixture(counts / len(draws), Normal(atoms, roots))
    return list(marginals), _fit_mixture(scores)


def _fit_marginal(draws: Floats, within: Floats) -> tuple[quantiles.Quantiles, Floats]:
    """Choose the map that makes a column most nearly normal, and return it with its values."""
    values, level, counts = np.unique(draws, return_inverse=True, return_counts=True)
    if len(values) <= _FEW_VALUES:
        below = np.cumsum(counts) - counts
        scores = ndtri((below[level] + within * counts[level]) / len(draws))
        return quantiles.Levels(values, ndtri(below[1:] / len(draws))), scores
    low, high = values[0], values[-1]
    margin = (high - low) / len(values)
    # The range is widened a little, but not past zero or one, where a model may end.
    start = max(low - margin, min(low, 0.0)) if low >= 0 else low - margin
    stop = min(high + margin, 1.0) if high <= 1 else high + margin
    bounded = stats.uniform(start, stop - start)
    is_positive = low > 0
    plain = np.log(draws) if is_positive else draws
    line = quantiles.Affine(float(plain.mean()), float(plain.std()))
    scores = (plain - line.centre) / line.spread
    fit = np.mean(stats.norm.logpdf(scores) - is_positive * plain) - np.log(line.spread)
    if fit < -np.log(stop - start):
        return quantiles.make_quantiles(bounded), np.clip(ndtri(bounded.cdf(draws)), -5.0, 5.0)
    return (quantiles.Exponential(0.0, line) if is_positive else line), scores


def _fit_mixture(scores: Floats) -> Mixture:
    """Add components for as long as the Bayesian information criterion keeps falling."""
    fits: list[tuple[float, GaussianMixture]] = []
    for size in range(1, _MOST_COMPONENTS + 1):
        mixture = GaussianMixture(size, reg_covar=1e-10, max_iter=300, random_state=0).fit(scores)
        fits.append((mixture.bic(scores), mixture))
        best = int(np.argmin([criterion for criterion, _ in fits]))
        if best < len(fits) - 2:
            break
    mixture = fits[best][1]
    return Mixture(mixture.weights_, Normal(mixture.means_, safe_cholesky(mixture.covariances_)))
