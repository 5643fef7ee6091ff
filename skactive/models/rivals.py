"""Several models of one experiment, of which one is taken to be true."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags

from skactive.inputs import Rows, Seed, draw_seed, seeded_clone
from skactive.inputs.scoring import PairedScoreMixin
from skactive.models.bayesian.parametric import ParametricModel, output_posteriors
from skactive.models.information.discrimination import Models, model_probabilities, named_models
from skactive.models.posterior import Posterior, from_loadings, pool_outputs


class RivalModels(PairedScoreMixin, RegressorMixin, BaseEstimator):
    """Rival models, each weighed by how well it has predicted the results.

    As a designer's estimator with ``goal="estimate"``, it gets the runs that tell them apart. A
    plain dict or list of models means the same there.

    Parameters
    ----------
    models : dict or list of ParametricModel
        Two or more, of the same outputs.
    prior : dict or array-like, optional
        Their probabilities beforehand; by default equal.
    random_state : int or Generator, optional
        Seeds the models that have no seed.

    See Also
    --------
    model_information_gain : What a run would say about which is true.
    """

    def __init__(self, models: Models, prior: Any = None, random_state: Seed = None) -> None:
        self.models = models
        self.prior = prior
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> Self:
        """Fit each model to the results.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        y : array of shape (n_runs,) or (n_runs, n_outputs)
            The results.

        Returns
        -------
        self
            The fitted estimator.
        """
        seed, models = draw_seed(self.random_state), self._given().items()
        self._fitted = {name: seeded_clone(model, seed).fit(X, y) for name, model in models}
        return self

    @property
    def models_(self) -> dict[Any, ParametricModel]:
        """The models by name, fitted once there are results."""
        return getattr(self, "_fitted", None) or self._given()

    @property
    def probabilities_(self) -> pd.Series:
        """The probability of each model, given the results so far."""
        return model_probabilities(self.models_, self.prior)

    def predict(self, X: Rows) -> Any:
        """Average the models' predictions by their probabilities.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.

        Returns
        -------
        ndarray of shape (n_runs,) or (n_runs, n_outputs)
            The mean results.
        """
        return np.tensordot(self.probabilities_, [m.predict(X) for m in self.models_.values()], 1)

    def posterior(self, X: Rows) -> Posterior:
        """The mean and covariance of the response over all models.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.

        Returns
        -------
        Posterior
            Means, variances and a lazy covariance of the rows.
        """
        weights, mixed = self.probabilities_.to_numpy(), []
        for parts in zip(*(output_posteriors(m, X) for m in self.models_.values()), strict=True):
            mean, noise = weights @ [p.mean for p in parts], weights @ [p.noise for p in parts]
            spreads = (np.column_stack([p.loadings, p.mean - mean]) for p in parts)
            mixed.append(
                from_loadings(mean, np.hstack(list(map(np.multiply, spreads, weights**0.5))), noise)
            )
        return pool_outputs(mixed)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _given(self) -> dict[Any, ParametricModel]:
        if not are_rivals(self.models):
            raise TypeError(f"Rival models must each be a ParametricModel; got {self.models!r}.")
        return named_models(self.models)


def are_rivals(models: Any) -> bool:
    """Whether this is a dict or a list of parametric models."""
    members = models.values() if isinstance(models, Mapping) else models
    is_group = isinstance(models, Mapping | list | tuple)
    return is_group and all(isinstance(member, ParametricModel) for member in members)
