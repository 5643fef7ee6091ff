"""What the Bayesian models share: a summary of the parameters, and its plot."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from skactive.inputs import Seed, as_axes, check_level
from skactive.inputs.plotting import Axes, as_typed
from skactive.inputs.scoring import PairedScoreMixin

_SHOWN_DRAWS = 4000


class BayesianModel(PairedScoreMixin, RegressorMixin, BaseEstimator):
    """A regressor with a prior over named parameters. Before ``fit``, it answers from the prior."""

    posterior_: pd.DataFrame

    def sample_parameters(self, n: int, random_state: Seed = None) -> pd.DataFrame:
        """Draw parameters from the posterior, or from the prior before ``fit``.

        Parameters
        ----------
        n : int
            The number of draws.
        random_state : int or Generator, optional
            Equal seeds give equal results.

        Returns
        -------
        DataFrame of shape (n, n_parameters)
            One draw in each row.
        """
        raise NotImplementedError

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Describe each parameter.

        Parameters
        ----------
        level : float, default=0.95
            The probability between ``lower`` and ``upper``.

        Returns
        -------
        DataFrame
            One row per parameter, with the columns ``mean``, ``std``, ``lower`` and ``upper``.
        """
        check_level(level)
        return self._summarise((1 - level) / 2).rename_axis("parameter")

    def _summarise(self, tail: float) -> pd.DataFrame:
        draws = self._draws()
        ends = {"lower": draws.quantile(tail), "upper": draws.quantile(1 - tail)}
        return pd.DataFrame({"mean": draws.mean(), "std": draws.std(), **ends})

    def _draws(self) -> pd.DataFrame:
        if hasattr(self, "posterior_"):
            return self.posterior_
        return self.sample_parameters(_SHOWN_DRAWS, random_state=0)

    def plot_posterior(self, parameters: Any = None, *, ax: Axes | None = None) -> Axes:
        """Show one parameter as a histogram, two as a cloud of draws, and more as intervals.

        Parameters
        ----------
        parameters : str or list of str, optional
            By default, all of them.
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        draws = self._draws()
        if parameters is not None:
            draws = draws[[parameters] if isinstance(parameters, str) else list(parameters)]
        ax = as_axes(ax)
        if draws.shape[1] == 1:
            ax.hist(draws.iloc[:, 0], bins=40, density=True)
            ax.set_ylabel("density")
        elif draws.shape[1] == 2:
            ax.plot(*draws.to_numpy().T, ".", markersize=3, alpha=0.25)
            ax.set_ylabel(draws.columns[1], parse_math=False)
        else:
            rows = np.arange(draws.shape[1])[::-1]
            lowest, low, median, high, highest = np.percentile(draws, [2.5, 25, 50, 75, 97.5], 0)
            ax.hlines(rows, lowest, highest, linewidth=1)
            ax.hlines(rows, low, high, linewidth=4)
            ax.plot(median, rows, "o", markerfacecolor="white")
            ax.set_yticks(rows, [as_typed(name, 40) for name in draws.columns])
        label = draws.columns[0] if draws.shape[1] <= 2 else "median, 50% and 95% intervals"
        ax.set_xlabel(label, parse_math=False)
        return ax

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
