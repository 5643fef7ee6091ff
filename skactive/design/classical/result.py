"""The form in which every fixed design comes back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from pandas.api.types import is_dict_like
from scipy import stats

from skactive.design.classical.aliasing import larger_terms
from skactive.design.classical.analysis import Analysis
from skactive.design.classical.layout import Layout
from skactive.design.classical.problem import independent
from skactive.design.classical.region import Region
from skactive.design.classical.terms import Terms, make_terms
from skactive.inputs import (
    Bools,
    Floats,
    Ints,
    Records,
    Status,
    as_frame,
    check_level,
    listing,
    paired,
)
from skactive.inputs.runs import RunTable, id_key, read_runs

BLOCK, WHOLE_PLOT = "block", "whole_plot"


class Plan(NamedTuple):
    """What a design was made for, and its runs followed by any existing ones."""

    region: Region
    terms: Terms
    kept: Bools
    points: Floats
    blocks: Ints
    plots: Ints | None
    ratio: float


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Runs that are planned in advance.

    Parameters
    ----------
    runs : DataFrame
        In the user's units and in the order to run them, with a column ``block`` or ``whole_plot``
        if it has those.
    is_check : ndarray of bool
        Which runs are reserved for checking the model. The figures below leave them out.
    efficiency : float
        A lower bound, in (0, 1], on how good the design is next to the best possible one of its
        size. It is zero for a standard design that cannot estimate its model.
    criterion : {"D", "A", "I"}
        What ``efficiency`` and ``value`` refer to.
    value : float
        For "D" the log determinant of the information matrix, for "A" the mean variance of the
        coefficients, and for "I" the mean variance of predictions over the space.
    standard_errors : Series
        The standard error that each coefficient will have. In the named models, numeric factors
        are coded from -1 to 1 and levels as deviations from their mean.
    plan : Plan
        The space and the model, for the methods below.
    """

    runs: pd.DataFrame
    is_check: Bools
    efficiency: float
    criterion: str
    value: float
    standard_errors: pd.Series
    plan: Plan

    @cached_property
    def aliases(self) -> pd.DataFrame:
        """How much of each term of the next larger model leaks into each estimate.

        A row for each term of the model, and a column for each larger one: zero means clear of it,
        and 1 or -1 wholly confounded. Check runs and existing runs count.
        """
        layout = self._layout
        larger = larger_terms(layout.terms, layout.points)
        shares = layout.estimator(self.plan.ratio)[: len(layout.names)] @ larger.to_numpy()
        return pd.DataFrame(shares.round(10) + 0.0, layout.names, larger.columns)

    def power(self, effect: Any = 1.0, noise: float = 1.0, *, alpha: float = 0.05) -> pd.Series:
        """Give the chance that :meth:`analyze` finds each term, if it is real.

        Parameters
        ----------
        effect : float, dict or Series, default=1.0
            The size of a coded coefficient, or of each by term: half the change from a factor's
            low end to its high end.
        noise : float, default=1.0
            The standard deviation of a result, within its whole plot.
        alpha : float, default=0.05
            The level of the two-sided t test.

        Returns
        -------
        Series
            By term; NaN where no degrees of freedom are left for such a test.
        """
        check_level(1 - alpha)
        layout, ratio, sizes = (
            self._layout,
            self.plan.ratio,
            dict(effect) if is_dict_like(effect) else None,
        )
        if not 0 < noise < np.inf:
            raise ValueError(f"noise must be a positive standard deviation; got {noise!r}.")
        if unknown := [name for name in sizes or () if name not in layout.columns]:
            raise ValueError(
                f"effect names {listing(unknown)}; the terms are {listing(list(layout.columns))}."
            )
        contrasts = layout.estimator(ratio)[: len(layout.names)]
        squares = np.where(layout.freedom, [1, 1 + ratio * layout.plot_weight], np.nan)
        variance, freedom = layout.variances(contrasts, tuple(squares))
        shift = pd.Series(effect if sizes is None else sizes, layout.names, float) / (
            noise * variance**0.5
        )
        # The square of a noncentral t is a noncentral F.
        chances = stats.ncf.sf(
            stats.f.isf(alpha, 1, freedom), 1, freedom, np.clip(shift**2, 1e-12, 1e6)
        )
        return pd.Series(chances, layout.names, name="power").reindex(
            layout.columns.columns.rename("term")
        )

    def analyze(self, results: Any, *, model: Any = None, level: float = 0.95) -> Analysis:
        """Fit the design's model to its results, with its blocks or whole plots.

        Parameters
        ----------
        results : array-like of shape (n_runs,), or table
            One for each of ``runs``, with None or NaN for a missing one. Or a table of the runs as
            they were made, in any order and with any earlier ones: the factors, ``result``, and
            ``block`` or ``whole_plot`` if the design has those.
        model : {"linear", "interactions", "quadratic"} or transformer, optional
            In place of the model that the design was made for.
        level : float, default=0.95
            The probability of the intervals.

        Returns
        -------
        Analysis
            With ``effects``, ``anova``, ``best`` and plots.

        Examples
        --------
        >>> from skactive import factorial_design
        >>> design = factorial_design({"a": (0, 10), "b": (0, 1)}, n_replicates=2, randomize=False)
        >>> effects = design.analyze([10, 12, 11, 13, 20, 22, 21, 23]).effects
        >>> effects[["estimate", "p_value"]].round(3)
                   estimate  p_value
        term
        intercept      16.5    0.000
        a               5.0    0.000
        b               0.5    0.314
        """
        region, terms, kept, points, blocks, plots, ratio = self.plan
        if model is not None:
            terms = make_terms(model, region.space, lambda: region.reference, region.rng)
            kept = independent(terms.rows(region.reference)[:, :, 0], 1e-10)
        table = as_frame(results) if is_into_dataframe(results) else None
        if table is not None and table.shape[1] > 1:
            if not RunTable.of(table, region.space.names).results:
                raise ValueError(
                    f"The table needs a column 'result'; it has {listing(list(table))}."
                )
            records = read_runs(table, factors=region.space.names)
            records = records.take(records.where(Status.DONE))
            points, blocks = region.space.read(records.X), self._groups(records, BLOCK)
            plots = None if plots is None else self._groups(records, WHOLE_PLOT)
        else:
            y = paired(self.runs, results if table is None else table.squeeze("columns"), "results")
            records = read_runs(np.empty((len(self.runs), 0)), y)
            records = records.take(done := records.where(Status.DONE))
            points, blocks, plots = (
                points[done],
                blocks[done],
                None if plots is None else plots[done],
            )
        if len(records) < 2 or records.y.ndim > 1:
            raise ValueError("analyze needs one number for each run, and at least two of them.")
        return Analysis(Layout(terms, kept, points, blocks, plots), records.y, region, ratio, level)

    def _groups(self, records: Records, name: str) -> Ints:
        """The block or whole plot of each run. Runs without a block form one together."""
        if (
            name in self.runs
            and name not in self.plan.region.space.names
            and name not in records.columns
        ):
            raise ValueError(f"The table needs the design's column {name!r}.")
        cells = pd.Series(records.column(name))
        if name == WHOLE_PLOT and cells.hasnans:
            raise ValueError(f"Every run needs its {name!r}.")
        return pd.factorize(cells.map(id_key))[0]

    @property
    def _layout(self) -> Layout:
        return Layout(*self.plan[1:6])

    def __repr__(self) -> str:
        return f"{self._heading}\n{self.runs}"

    def _repr_html_(self) -> str:
        return f"<p>{self._heading}</p>{self.runs.to_html(max_rows=60)}"

    @property
    def _heading(self) -> str:
        # Rounding must not turn a lower bound into an overstatement.
        shown = int(1000 * self.efficiency + 1e-6) / 1000
        return f"Design of {len(self.runs)} runs, {self.criterion}-efficiency at least {shown:.1%}"
