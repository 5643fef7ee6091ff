"""The form in which every fixed design comes back."""

from dataclasses import dataclass

import pandas as pd

from skactive.inputs import Bools


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Runs that are planned in advance.

    Parameters
    ----------
    runs : DataFrame
        In the user's units and in the order to run them, with a column ``block`` if blocked.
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
    """

    runs: pd.DataFrame
    is_check: Bools
    efficiency: float
    criterion: str
    value: float
    standard_errors: pd.Series

    def __repr__(self) -> str:
        return f"{self._heading}\n{self.runs}"

    def _repr_html_(self) -> str:
        return f"<p>{self._heading}</p>{self.runs.to_html(max_rows=60)}"

    @property
    def _heading(self) -> str:
        # Rounding must not turn a lower bound into an overstatement.
        shown = int(1000 * self.efficiency + 1e-6) / 1000
        return f"Design of {len(self.runs)} runs, {self.criterion}-efficiency at least {shown:.1%}"
