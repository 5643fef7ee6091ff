"""Stand-ins for a laboratory: where the runs of a design come from, and what they give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from skactive.base.budget import check_picks
from skactive.design.classical.region import farthest_first
from skactive.design.sequential.costs import costs_of
from skactive.evaluation.responses import Parameters, Response
from skactive.inputs import Floats, Ints, derive_seed, find_copies, row_keys
from skactive.inputs.tables import as_frame, select_columns
from skactive.spaces import Space
from skactive.spaces.domain import one_hot

_HELD_OUT_SHARE = 0.25


class SpaceEnvironment:
    """One repeat's laboratory, which can run any point of a space."""

    def __init__(self, setup: "SpaceSetup", seed: int) -> None:
        self._setup, self._seed = setup, seed
        self._response = setup.response.for_repeat(setup.space, derive_seed(seed, 0))
        self.truth = self._response.truth

    def starts(self, n: int) -> pd.DataFrame:
        """Draw the random runs from which every method starts."""
        return self._sample(n, "random", stream=1)

    def control(self, kind: str, n: int, done: pd.DataFrame | None) -> pd.DataFrame:
        """Plan ``n`` "random" or "sobol" runs, with repeats of those already done last."""
        if done is None or not self._setup.space.discrete.all():
            return self._sample(n, kind, stream=2)
        plan = self._sample(n + len(done), kind, stream=2)
        return plan.iloc[np.argsort(np.isin(row_keys(plan), row_keys(done)), kind="stable")]

    def locate(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Check given runs, and put them in the form that the other methods here take."""
        space = self._setup.space
        return space.table(space.read(runs))

    def ask(self, designer: Any, n: int) -> pd.DataFrame:
        """Get a designer's next runs."""
        names = self._setup.space.names
        runs = as_frame(designer.suggest(n=n), names)
        if len(runs) > n:
            raise ValueError(f"suggest(n={n}) gave {len(runs)} runs.")
        return runs if runs.columns.tolist() == names else runs[names]

    def run(self, runs: pd.DataFrame, first: int) -> tuple[Floats, Floats]:
        """Return the noise-free and the measured results of the runs numbered from ``first``."""
        return self._response.measure(runs, first)

    def costs(self, runs: pd.DataFrame) -> Floats:
        """Return what each run costs."""
        if self._setup.cost is None:
            return np.ones(len(runs))
        return costs_of(self._setup.cost, runs)

    def typical_cost(self) -> float:
        """Estimate the mean cost of a random run."""
        return float(self.costs(self._sample(64, "sobol", stream=3)).mean())

    def held_out(self) -> tuple[pd.DataFrame, Floats]:
        """Return points that no method is told about, with their noise-free results."""
        points = self._sample(self._setup.n_test, "latin_hypercube", stream=4)
        return points, self._response.exact(points)

    def _sample(self, n: int, method: str, stream: int) -> pd.DataFrame:
        return self._setup.space.sample(n, method, derive_seed(self._seed, stream))


class TableEnvironment:
    """One repeat's laboratory, which looks results up. A run's index is its row in the table."""

    def __init__(self, setup: "TableSetup", seed: int) -> None:
        self._setup = setup
        # Shuffled, because a table sorted by its result would break ties in the best row's favour.
        order = np.random.default_rng(seed).permutation(len(setup.results))
        n_test = min(setup.n_test, int(np.ceil(_HELD_OUT_SHARE * len(order))))
        self._test, self._pool = order[:n_test], order[n_test:]
        self._tried = np.zeros(len(order), dtype=bool)
        self._seed, self.truth = seed, setup.truth

    def starts(self, n: int) -> pd.DataFrame:
        """Draw the random runs from which every method starts."""
        rng = np.random.default_rng(derive_seed(self._seed, 1))
        rows = rng.permutation(self._pool)[:n]
        self._tried[rows] = True
        return self._rows(rows)

    def control(self, kind: str, n: int, done: pd.DataFrame | None) -> pd.DataFrame:
        """Plan ``n`` random runs, or else each as far as can be from all before it."""
        rng = np.random.default_rng(derive_seed(self._seed, 2))
        rows = self._open()
        if kind == "random":
            return self._rows(rng.choice(rows, n) if self._setup.replicates else rows[:n])
        space = Space.from_table(self._setup.candidates)
        points = one_hot(space, space.encode(self._setup.candidates))
        taken = np.empty(0, dtype=np.intp) if done is None else done.index.to_numpy()
        plan = rows[farthest_first(points[rows], points[taken], min(n, len(rows)))]
        return self._rows(np.resize(plan, n) if self._setup.replicates else plan)

    def locate(self, runs: pd.DataFrame) -> pd.DataFrame:
        """Find given runs in the table, leaving out those that are held out or already done."""
        table = self._setup.candidates
        wanted = pd.concat(select_columns(runs, list(table.columns)), axis="columns")
        rows = find_copies(wanted, table)
        if (absent := np.flatnonzero(rows < 0)).size:
            raise ValueError(f"The table has no run {wanted.iloc[absent[0]].to_dict()}.")
        return self._rows(rows[np.isin(rows, self._open())])

    def ask(self, designer: Any, n: int) -> pd.DataFrame:
        """Get a designer's next runs."""
        setup, rows = self._setup, self._open()
        if rows.size == 0:
            return self._rows(rows)
        n = n if setup.replicates else min(n, len(rows))
        # The candidates hold factors alone, so a designer could not find its column of costs.
        reads_column = isinstance(getattr(designer, "cost", None), str)
        options = {"cost": setup.costs[rows]} if reads_column else {}
        picks = designer.query(self._rows(rows).reset_index(drop=True), n=n, **options)
        taken = np.zeros(len(rows), dtype=bool)
        return self._rows(rows[check_picks(picks, n, taken, replicates=setup.replicates)])

    def run(self, runs: pd.DataFrame, first: int) -> tuple[Floats, Floats]:
        """Return the results twice: a table does not tell its noise from its signal."""
        self._tried[runs.index] = True
        results = self._setup.results[runs.index]
        return results, results

    def costs(self, runs: pd.DataFrame) -> Floats:
        """Return what each run costs."""
        return self._setup.costs.take(np.asarray(runs.index))

    def typical_cost(self) -> float:
        """Return the mean cost of a random run."""
        return float(self._setup.costs.mean())

    def held_out(self) -> tuple[pd.DataFrame, Floats]:
        """Return the rows that no method is offered, with their results."""
        return self._rows(self._test), self._setup.results[self._test]

    def _open(self) -> Ints:
        return self._pool if self._setup.replicates else self._pool[~self._tried[self._pool]]

    def _rows(self, positions: Ints) -> pd.DataFrame:
        return self._setup.candidates.take(positions)


@dataclass(frozen=True)
class SpaceSetup:
    """A response over a space."""

    space: Space
    response: Response
    cost: Callable[..., float] | str | None
    n_test: int

    def open(self, seed: int) -> SpaceEnvironment:
        """Set up the laboratory of one repeat."""
        return SpaceEnvironment(self, seed)


@dataclass(frozen=True)
class TableSetup:
    """Distinct runs with their mean results."""

    candidates: pd.DataFrame
    results: Floats
    costs: Floats
    replicates: bool
    n_test: int
    truth: Parameters | None

    def open(self, seed: int) -> TableEnvironment:
        """Set up the laboratory of one repeat."""
        return TableEnvironment(self, seed)


Environment: TypeAlias = SpaceEnvironment | TableEnvironment
