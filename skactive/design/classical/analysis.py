"""The analysis of a fixed design's results."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from skactive.design.classical import lenth
from skactive.design.classical.layout import Layout, basis, residuals
from skactive.design.classical.region import Region
from skactive.inputs import Floats, as_axes, check_choice, check_level, listing, row_keys
from skactive.inputs.plotting import Axes, as_typed
from skactive.spaces.maximize import maximize

_MOST_SHOWN = 30


class Analysis:
    """A linear model of a design's results, as :meth:`Design.analyze` returns it.

    Parameters
    ----------
    layout : Layout
        The runs that have a result.
    y : ndarray of shape (n_runs,)
        Their results.
    region : Region
        Where runs may lie.
    ratio : float
        The planned variance ratio of any whole plots, which weighs the runs.
    level : float
        The probability of the intervals.

    Attributes
    ----------
    effects : DataFrame
        By term: the ``estimate`` of its coded coefficient, which for two levels is half the
        classical effect, with ``stderr``, ``p_value``, ``lower``, ``upper`` and ``df``.
    method : {"t", "lenth"}
        Whether all errors come from residuals, or some from Lenth's method.
    inestimable : list of str
        The terms that these runs cannot estimate. Their rows of ``effects`` are NaN.
    noise, whole_plot_noise : float
        The standard deviations of a run and of a whole plot; NaN where the runs cannot tell.
    model : statsmodels results
        The fit, with the estimable terms and then the blocks. With whole plots, take errors and
        tests from ``effects``, since its own do not know the two strata.
    """

    def __init__(
        self, layout: Layout, y: Floats, region: Region, ratio: float, level: float
    ) -> None:
        from statsmodels.api import GLS

        check_level(level)
        self._layout, self._y, self._region, self._level = layout, y, region, level
        self.inestimable = layout.columns.columns[~layout.is_estimable].tolist()
        if self.inestimable:
            warnings.warn(
                f"These runs cannot estimate {listing(self.inestimable)}. They are left out of the "
                "model, and whatever effect they have is mixed into the other terms.",
                stacklevel=3,
            )
        X, (within, between) = layout.X, layout.freedom
        left = float(np.sum(residuals(np.hstack([X, layout.indicators]), y) ** 2))
        self._sums = left, max(float(np.sum(residuals(X, y) ** 2)) - left, 0.0)
        first = left / within if within else np.nan
        second = self._sums[1] / between if between else np.nan
        self._squares = first, second
        of_plots = max(second - first, 0.0) / layout.plot_weight if between else np.nan
        self.noise, self.whole_plot_noise = np.sqrt(first), np.sqrt(of_plots)
        # The planned ratio: weights from an estimated one can double the false positives.
        self._estimator = layout.estimator(ratio)
        self.model = GLS(y, X, layout.covariance(ratio)).fit()
        self.method = "t"
        self.effects = self._effects()

    @cached_property
    def anova(self) -> pd.DataFrame:
        """``df``, ``sum_sq``, ``F`` and ``p_value`` of each term given all others, and the errors.

        The levels of a factor are tested together. Where runs are replicated within a block or a
        whole plot, the residual is split into ``lack of fit`` and ``pure error``.
        """
        layout, rows = self._layout, {}
        sources = [*map(layout.terms.source_of, layout.names), *["block"] * layout.offsets.shape[1]]
        for source, at in pd.Series(sources).groupby(sources, sort=False).indices.items():
            if source != "intercept":
                rows[source] = self._wald_test(at)
        rows = {source: rows[source] for source in dict.fromkeys(sources) if source in rows}
        (within, between), (left, of_plots) = layout.freedom, self._sums
        if layout.plots is not None:
            rows["whole plot error"] = _f_test(of_plots, between, self._squares[0], within)
        rows["residual"] = within, left, np.nan, np.nan
        groups = [
            row_keys(layout.points),
            layout.blocks,
            layout.blocks if layout.plots is None else layout.plots,
        ]
        cells = pd.Series(self._y).groupby(groups)
        if pure := len(self._y) - cells.ngroups:
            scatter = float(np.sum((self._y - cells.transform("mean")) ** 2))
            rows["lack of fit"] = _f_test(
                max(left - scatter, 0.0), within - pure, scatter / pure, pure
            )
            rows["pure error"] = pure, scatter, np.nan, np.nan
        return pd.DataFrame.from_dict(rows, "index", columns=["df", "sum_sq", "F", "p_value"])

    @property
    def residuals(self) -> Floats:
        """What the terms and blocks leave of each result that was given, in their order."""
        return self._y - self._layout.X @ self.model.params

    def predict(self, X: Any) -> pd.DataFrame:
        """Predict the mean result of some settings, in an average block.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The settings, matched to the factors by name if they have names.

        Returns
        -------
        DataFrame of shape (n_runs, 3)
            ``predicted``, ``lower`` and ``upper``; the last two need residual degrees of freedom.
        """
        contrasts = (
            self._rows(self._region.space.read(X)) @ self._estimator[: len(self._layout.names)]
        )
        variance, freedom = self._layout.variances(contrasts, self._squares)
        predicted, reach = contrasts @ self._y, self._reach(np.sqrt(variance), freedom)
        return pd.DataFrame(
            {"predicted": predicted, "lower": predicted - reach, "upper": predicted + reach}
        )

    def best(self, goal: str = "maximize") -> pd.Series:
        """Find the setting with the best prediction, within the space or among the candidates.

        Parameters
        ----------
        goal : {"maximize", "minimize"}, default="maximize"
            Which end is best.

        Returns
        -------
        Series
            The factors, then ``predicted``, ``lower`` and ``upper``. The interval does not allow
            for the choice, so confirm the setting by a run.
        """
        sign = 1 if check_choice(goal, "goal", ("maximize", "minimize")) == "maximize" else -1
        space, options = self._region.space, self._region.everything
        weights = sign * self.model.params[: len(self._layout.names)] / (self._y.std() or 1.0)
        if options is None:
            rng, tried = np.random.default_rng(0), space.to_unit(self._layout.points)
            found = maximize(
                lambda unit: 1e3 * self._rows(space.from_unit(unit)) @ weights, space, rng, tried
            )
            options = space.from_unit(found[:1])
        best = space.table(options[[np.argmax(self._rows(options) @ weights)]])
        return pd.concat([best, self.predict(best)], axis=1).astype(object).iloc[0].rename(None)

    def plot_effects(self, ax: Axes | None = None) -> Axes:
        """Plot the 30 largest coefficients with their intervals.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        ax, table = (
            as_axes(ax),
            self.effects.drop(["intercept", *self.inestimable], errors="ignore"),
        )
        table = table.sort_values("estimate", key=np.abs).iloc[-_MOST_SHOWN:]
        rows, colours = (
            np.arange(len(table)),
            np.where(table["p_value"] < 1 - self._level, "C0", "0.6"),
        )
        ax.axvline(0, color="0.8")
        ax.hlines(rows, table["lower"], table["upper"], colors=colours.tolist())
        ax.scatter(table["estimate"], rows, c=colours, zorder=3)
        ax.set_yticks(rows, [as_typed(name, 40) for name in table.index])
        ax.set_xlabel(f"coded coefficient, with its {self._level:.0%} interval")
        return ax

    def plot_residuals(self, ax: Axes | None = None, *, against: str = "fitted") -> Axes:
        """Plot the residuals, in which a curve, a funnel or a drift shows a wrong model.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw; by default a new figure.
        against : {"fitted", "order"}, default="fitted"
            The fitted results, or the order of the runs.

        Returns
        -------
        matplotlib Axes
            The axes that were drawn on.
        """
        ax, by_fit = as_axes(ax), check_choice(against, "against", ("fitted", "order")) == "fitted"
        ax.axhline(0, color="0.8")
        ax.scatter(
            self._y - self.residuals if by_fit else 1 + np.arange(len(self._y)),
            self.residuals,
            zorder=3,
        )
        ax.set(xlabel="fitted result" if by_fit else "run", ylabel="residual")
        return ax

    def __repr__(self) -> str:
        by = "Lenth's method" if self.method == "lenth" else "t tests"
        return f"Analysis of {len(self._y)} runs, by {by}\n{self.effects}"

    def _effects(self) -> pd.DataFrame:
        layout, size = self._layout, len(self._layout.names)
        contrasts, estimates = self._estimator[:size], self.model.params[:size]
        # Rounding errors must not be tested against each other.
        estimates = estimates * (np.abs(estimates) > 1e-13 * (np.abs(contrasts) @ np.abs(self._y)))
        variance, freedom = layout.variances(contrasts, self._squares)
        errors = np.sqrt(variance)
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values, reach = (
                2 * stats.t.sf(np.abs(estimates / errors), freedom),
                self._reach(errors, freedom),
            )
            is_untested = np.isnan(errors) & (np.ptp(layout.X[:, :size], axis=0) > 0)
            for stratum in layout.is_whole_plot_term[:size], ~layout.is_whole_plot_term[:size]:
                if len(at := np.flatnonzero(stratum & is_untested)) >= lenth.LEAST_TERMS:
                    covariance = contrasts[at] @ contrasts[at].T
                    scales, null = np.sqrt(covariance.diagonal()), lenth.null_ratios(covariance)
                    errors[at] = lenth.pseudo_error(estimates[at] / scales) * scales
                    beyond = len(null) - np.searchsorted(null, np.abs(estimates[at] / errors[at]))
                    p_values[at] = np.where(estimates[at] == 0, 1.0, (beyond + 1) / (len(null) + 1))
                    reach[at], self.method = np.quantile(null, self._level) * errors[at], "lenth"
        columns = estimates, errors, p_values, estimates - reach, estimates + reach, freedom
        headings = "estimate", "stderr", "p_value", "lower", "upper", "df"
        table = pd.DataFrame(dict(zip(headings, columns, strict=True)), layout.names)
        return table.reindex(layout.columns.columns.rename("term"))

    def _wald_test(self, at: Any) -> tuple[int, float, float, float]:
        """The F test of some columns together, in the directions where they are uncorrelated."""
        layout, contrasts = self._layout, basis(self._estimator[at].T).T
        shared = contrasts @ layout.indicators
        contrasts = np.linalg.eigh(shared @ shared.T)[1].T @ contrasts
        squares, (variance, freedom) = (
            (contrasts @ self._y) ** 2,
            layout.variances(contrasts, self._squares),
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio = float(np.mean(squares / variance))
        return (
            len(at),
            float(squares.sum()),
            ratio,
            float(stats.f.sf(ratio, len(at), freedom.min())),
        )

    def _reach(self, errors: Floats, freedom: Floats) -> Floats:
        return stats.t.ppf((1 + self._level) / 2, freedom) * errors

    def _rows(self, points: Floats) -> Floats:
        layout = self._layout
        return layout.terms.rows(points)[0, :, 0][:, layout.kept][:, layout.is_estimable]


def _f_test(
    total: float, freedom: int, error: float, error_freedom: int
) -> tuple[int, float, float, float]:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.float64(total) / freedom / error if freedom else np.nan
    return freedom, total, ratio, float(stats.f.sf(ratio, freedom, error_freedom))
