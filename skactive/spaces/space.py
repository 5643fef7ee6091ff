"""The settings that an experiment can take."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skactive.inputs import Seed, as_frame, as_generator, check_count, select_columns
from skactive.spaces.domain import Domain
from skactive.spaces.sampling import GRID_LIMIT, grid_unit, sample_unit
from skactive.spaces.shorthand import infer_factor


class Space(Domain):
    """The factors of an experiment and the constraints between them.

    Parameters
    ----------
    factors : dict
        Each factor by name: a tuple ``(low, high)`` for a continuous range, a ``range`` for
        integers, a list of levels (ordered if they are all numbers), or a :class:`Real`,
        :class:`Integer`, :class:`Discrete` or :class:`Categorical`.
    constraints : list of str, default=()
        Linear rules such as ``"a + 2 * b <= 1"``, ``"a + b == 1"`` or ``"t1 < t2 < t3"``.
        They are parsed, never evaluated.
    mixture : list of str, optional
        Factors that sum to 1.
    feasible : callable, optional
        Any other rule. It gets a DataFrame of runs and returns one boolean per row.
    max_active : int, optional
        How many ingredients of the mixture a run may hold; the others are exactly zero. Without
        ``mixture``, the ingredients are those of a constraint such as ``"a + b + c == 100"``.
    min_amount : float, default=0.0
        The least amount of an ingredient that is used at all.

    Attributes
    ----------
    names : list
        The factors' names, in the order of the columns of every table and matrix.
    categorical, discrete : ndarray of bool
        Which factors have unordered levels, and which have levels of any kind.
    n_levels : ndarray of float
        The number of levels of each factor; infinite for a continuous one.
    linear : LinearConstraints
        The linear constraints as matrices.

    Examples
    --------
    >>> from skactive import Space
    >>> space = Space({"a": (0, 1), "b": (0, 1), "solvent": ["THF", "DMF"]}, ["a + b <= 1"])
    >>> runs = space.sample(8, method="sobol", random_state=0)
    >>> bool((runs["a"] + runs["b"] <= 1).all())
    True
    """

    @classmethod
    def from_table(cls, table: Any) -> "Space":
        """Return the smallest box that holds a table of runs.

        A numeric column becomes a continuous range, log-scaled if its values are spread evenly
        over two decades or more. Any other column becomes a set of levels.

        Parameters
        ----------
        table : table or array of shape (n_runs, n_factors)
            The runs.

        Returns
        -------
        Space
            With a factor for each column.
        """
        frame = as_frame(table)
        if frame.empty:
            raise ValueError(f"Cannot infer a space from an empty table of shape {frame.shape}.")
        columns = select_columns(frame, list(frame.columns))
        return cls({column.name: infer_factor(column) for column in columns})

    def sample(self, n: int, method: str = "random", random_state: Seed = None) -> pd.DataFrame:
        """Return a table of feasible runs, distinct while the space has enough of them.

        Parameters
        ----------
        n : int
            The number of runs.
        method : {"random", "sobol", "latin_hypercube"}, default="random"
            How the runs are spread.
        random_state : int or Generator, optional
            Equal seeds give equal runs.

        Returns
        -------
        DataFrame of shape (n_runs, n_factors)
            The runs in the user's units.
        """
        n, rng = check_count(n, "n"), as_generator(random_state)
        unit = sample_unit(self, n, method, rng)
        if self.discrete.any() and len(np.unique(unit, axis=0)) < n:
            spare = grid_unit(self, max(GRID_LIMIT, 4 * n))
            spare = sample_unit(self, 8 * n, "random", rng) if spare is None else spare
            distinct = pd.DataFrame(np.vstack([unit, rng.permutation(spare)])).drop_duplicates()
            unit = np.resize(distinct.to_numpy(), unit.shape)
        return self.decode(unit)

    def grid(self, limit: int = GRID_LIMIT) -> pd.DataFrame:
        """Return a table of every feasible run of a discrete space with at most `limit` runs.

        Parameters
        ----------
        limit : int, default=100000
            A larger space is refused.

        Returns
        -------
        DataFrame of shape (n_runs, n_factors)
            The runs in the user's units.
        """
        for j in np.flatnonzero(~self.discrete):
            raise ValueError(f"Factor {self.names[j]!r} is continuous; give it levels or a step.")
        unit = grid_unit(self, limit)
        if unit is None:
            raise ValueError(
                f"The space has {self.size:,} combinations, too many to list with limit={limit:,}."
            )
        return self.decode(unit)


SpaceLike: TypeAlias = Space | Mapping[Any, Any]


def as_space(space: SpaceLike) -> Space:
    """Return a space, building it if a plain dict of factors is given."""
    return space if isinstance(space, Space) else Space(space)
