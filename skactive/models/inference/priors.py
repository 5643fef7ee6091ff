"""Priors, as a map from whitened parameters to the real ones (a Gaussian copula).

Every computation works on whitened parameters ``z`` of shape (..., d), one per parameter. A
parameter is the quantile of its own prior at the probability that ``z`` has under a standard
normal. Bounds, skew and units vanish this way, and independent priors become one standard normal.
Dependence between parameters is held by a Gaussian mixture over the whitened parameters.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from scipy import stats

from skactive.inputs import Floats, as_frame
from skactive.linalg import safe_cholesky
from skactive.models.inference.normals import Mixture, Normal, standard_log_density
from skactive.models.inference.prior_table import fit_draws
from skactive.models.inference.quantiles import Affine, ExactQuantiles, Quantiles, make_quantiles


@dataclass(frozen=True)
class ParameterPrior:
    """Named parameters, the map from scores to each, and their distribution."""

    names: list[str]
    quantiles: list[Quantiles]
    whitened: Mixture

    def parameters(self, z: Floats) -> dict[str, Floats]:
        """The value of each parameter at the whitened parameters."""
        return {name: self.quantiles[j](z[..., j]) for j, name in enumerate(self.names)}

    def log_density(self, z: Floats) -> Floats:
        """The log density of the whitened parameters."""
        return standard_log_density(z) if self._is_standard else self.whitened.log_density(z)

    @cached_property
    def _is_standard(self) -> bool:
        mean, root = self.whitened.components.mean, self.whitened.components.root
        return not mean.any() and bool(np.all(root == np.eye(len(self.names))))

    def extended(self, other: "ParameterPrior") -> "ParameterPrior":
        """Add parameters that are independent of these and have a single component."""
        count, size = len(self.names), len(self.names) + len(other.names)
        weights, ours = self.whitened.weights, self.whitened.components
        theirs = other.whitened.components
        means, roots = np.zeros((len(weights), size)), np.zeros((len(weights), size, size))
        means[:, :count], roots[:, :count, :count] = ours.mean, ours.root
        means[:, count:], roots[:, count:, count:] = theirs.mean, theirs.root
        names, quantiles = self.names + other.names, self.quantiles + other.quantiles
        return ParameterPrior(names, quantiles, Mixture(weights, Normal(means, roots)))


def make_prior(prior: Any) -> ParameterPrior:
    """Read a dict of scipy.stats distributions, or a table of draws."""
    if is_into_dataframe(prior):
        table = as_frame(prior)
        return ParameterPrior(list(table), *fit_draws(table))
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


def _from_distribution(name: Any, given: Any) -> ParameterPrior:
    if isinstance(name, tuple) and isinstance(given, type(stats.multivariate_normal())):
        if given.dim != len(name):
            raise ValueError(f"The prior of {name} has {given.dim} dimensions.")
        spread = np.sqrt(np.diag(given.cov))
        root = safe_cholesky(given.cov / np.outer(spread, spread))
        marginals: list[Quantiles] = list(map(Affine, given.mean, spread))
        return ParameterPrior(list(name), marginals, _centred(root))
    if not (isinstance(name, str) and is_distribution(given)):
        raise TypeError(
            f"The prior of {name!r} must be a scipy.stats distribution such as norm(0, 1), or a "
            f"multivariate_normal under a tuple of names; got {given!r}. To fix a parameter, make "
            "it a default argument of the function."
        )
    centre = ExactQuantiles(given)(np.zeros(1))
    if centre.shape != (1,) or not np.isfinite(centre).all():
        raise ValueError(f"The prior of {name!r} has the median {centre}; check its arguments.")
    return ParameterPrior([name], [make_quantiles(given)], _centred(np.eye(1)))


def _centred(root: Floats) -> Mixture:
    return Mixture(np.ones(1), Normal(np.zeros((1, len(root))), root[None]))
