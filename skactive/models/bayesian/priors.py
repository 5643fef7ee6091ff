"""Priors, as a map from normal scores to parameters.

Every computation works on scores ``z`` of shape (..., d), one per parameter. A parameter is the
quantile of its own prior at the probability that its score has under a standard normal. Bounds,
skew and units vanish this way, and independent priors become one standard normal. Dependence
between parameters is held by a Gaussian mixture over the scores.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy import stats
from scipy.constants import golden
from scipy.special import softmax

from skactive.inputs import Bools, Floats, Ints
from skactive.models.bayesian.normals import Normal, safe_cholesky, standard_log_density
from skactive.models.bayesian.prior_table import fit_draws
from skactive.models.bayesian.quantiles import Affine, ExactQuantiles, Quantiles, make_quantiles
from skactive.spaces.tables import as_frame


@dataclass(frozen=True)
class Prior:
    """Named parameters, the map from scores to each, and the distribution of the scores."""

    names: list[str]
    quantiles: list[Quantiles]
    weights: Floats
    components: Normal

    def parameters(self, z: Floats) -> dict[str, Floats]:
        """The value of each parameter at the scores."""
        return {name: self.quantiles[j](z[..., j]) for j, name in enumerate(self.names)}

    def log_density(self, z: Floats) -> Floats:
        """The log density of the scores."""
        if self._is_standard:
            return standard_log_density(z)
        everything = np.ones(len(self.names), dtype=bool)
        return self.log_marginal(everything, z.reshape(-1, z.shape[-1])).reshape(z.shape[:-1])

    def log_marginal(self, kept: Bools, values: Floats) -> Floats:
        """The log density of some of the scores, at each row of their values."""
        each = self.components.marginal(kept).log_density(values)
        return np.asarray(np.logaddexp.reduce(each + np.log(self.weights)[:, None], axis=0))

    def draw(self, normals: Floats, rng: np.random.Generator) -> Floats:
        """Turn standard normals of shape (..., m, d) into scores."""
        if self._is_standard:
            return normals
        chosen = _choose(self.weights, normals.shape[:-1], rng)
        return _colour(self.components.mean[chosen], self.components.root[chosen], normals)

    def draw_given(
        self, fixed: Bools, values: Floats, normals: Floats, rng: np.random.Generator
    ) -> Floats:
        """Draw the other scores, (groups, m, free), for each row of values of the fixed ones."""
        if self._is_standard:
            return normals
        fit = self.components.marginal(fixed).log_density(values).T
        chosen = _choose(softmax(fit + np.log(self.weights), axis=1), normals.shape[:-1], rng)
        free = self.components.given(fixed, values)
        means = free.mean[chosen, np.arange(len(values))[:, None]]
        return _colour(means, free.root[chosen, 0], normals)

    @property
    def overall(self) -> Normal:
        """The normal with the mean and covariance of the scores."""
        means, roots = self.components.mean, self.components.root
        offsets = means - self.weights @ means
        spreads = roots @ roots.mT + offsets[:, :, None] * offsets[:, None, :]
        return Normal(self.weights @ means, safe_cholesky(np.tensordot(self.weights, spreads, 1)))

    @property
    def _is_standard(self) -> bool:
        identity = np.eye(len(self.names))
        return not self.components.mean.any() and bool(np.all(self.components.root == identity))

    def extended(self, other: "Prior") -> "Prior":
        """Add parameters that are independent of these and have a single component."""
        count, size = len(self.names), len(self.names) + len(other.names)
        means = np.zeros((len(self.weights), size))
        roots = np.zeros((len(self.weights), size, size))
        means[:, :count], roots[:, :count, :count] = self.components.mean, self.components.root
        means[:, count:], roots[:, count:, count:] = other.components.mean, other.components.root
        names, quantiles = self.names + other.names, self.quantiles + other.quantiles
        return Prior(names, quantiles, self.weights, Normal(means, roots))


def make_prior(prior: Any) -> Prior:
    """Read a dict of scipy.stats distributions, or a table of draws."""
    if is_into_dataframe(prior):
        table = as_frame(prior)
        return Prior(list(table), *fit_draws(table))
    if not isinstance(prior, Mapping) or not prior:
        raise TypeError(
            "prior must be a dict of scipy.stats distributions by parameter name, or a table of "
            f"draws with one column per parameter; got {prior!r}."
        )
    if all(isinstance(column, list | np.ndarray | pd.Series) for column in prior.values()):
        return make_prior(pd.DataFrame(prior))
    joint, *others = (_from_distribution(name, given) for name, given in prior.items())
    for other in others:
        joint = joint.extended(other)
    if len(set(joint.names)) < len(joint.names):
        raise ValueError(f"The prior names a parameter twice: {joint.names}.")
    return joint


def is_distribution(candidate: Any) -> bool:
    """Tell whether this is one of scipy's univariate distributions, of either generation."""
    return hasattr(candidate, "ppf") or hasattr(candidate, "icdf")


def _from_distribution(name: Any, given: Any) -> Prior:
    if isinstance(name, tuple) and isinstance(given, type(stats.multivariate_normal())):
        if given.dim != len(name):
            raise ValueError(f"The prior of {name} has {given.dim} dimensions.")
        spread = np.sqrt(np.diag(given.cov))
        root = safe_cholesky(given.cov / np.outer(spread, spread))
        marginals: list[Quantiles] = list(map(Affine, given.mean, spread))
        return Prior(
            list(name), marginals, np.ones(1), Normal(np.zeros((1, len(name))), root[None])
        )
    if not (isinstance(name, str) and is_distribution(given)):
        raise TypeError(
            f"The prior of {name!r} must be a scipy.stats distribution such as norm(0, 1), or a "
            f"multivariate_normal under a tuple of names; got {given!r}. To fix a parameter, make "
            "it a default argument of the function."
        )
    centre = ExactQuantiles(given)(np.zeros(1))
    if centre.shape != (1,) or not np.isfinite(centre).all():
        raise ValueError(f"The prior of {name!r} has the median {centre}; check its arguments.")
    return Prior(
        [name], [make_quantiles(given)], np.ones(1), Normal(np.zeros((1, 1)), np.eye(1)[None])
    )


def _choose(weights: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Ints:
    """Assign a component to each draw, in the right proportions in any stretch of draws."""
    places = (golden * np.arange(shape[-1]) + rng.uniform(size=(*shape[:-1], 1))) % 1
    limits = np.cumsum(weights, axis=-1)[..., None, :-1]
    return np.asarray((places[..., None] > limits).sum(axis=-1))


def _colour(means: Floats, roots: Floats, normals: Floats) -> Floats:
    return np.asarray(means + np.einsum("...ij,...j->...i", roots, normals))
