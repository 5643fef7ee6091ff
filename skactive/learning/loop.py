"""The loop that drives an oracle."""

from collections.abc import Callable, Sequence
from itertools import count, repeat
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skactive.base.querying import Pool
from skactive.inputs import (
    Ints,
    as_targets,
    check_costs,
    check_count,
    n_rows,
    progress_bar,
    row_keys,
)
from skactive.learning.stopping import StoppingRule

if TYPE_CHECKING:
    from skactive.learning.learner import ActiveLearner

_COLUMNS = ["round", "position", "label", "cost"]


def run_loop(
    learner: "ActiveLearner",
    oracle: Callable[[Ints], Any],
    budget: float,
    batch_size: int,
    cost: Any,
    rules: Sequence[StoppingRule],
    progress: bool,
) -> None:
    """Label the learner's pool in batches, never spending more than ``budget``."""
    check_count(batch_size, "batch_size")
    if not (isinstance(budget, Real) and budget > 0):
        raise ValueError(f"budget must be a positive number; got {budget!r}.")
    if learner._labels.per_row:
        raise ValueError(f"run has no {sorted(learner._labels.per_row)} for the rows it labels.")
    size = n_rows(learner.pool_)
    costs = np.ones(size) if cost is None else check_costs(cost, size)
    asked: list[tuple[int, int, Any, float]] = []
    left = float(budget) * (1 + 1e-12)  # ten costs of 0.1 fit into a budget of 1
    learner.history_ = pd.DataFrame(asked, columns=_COLUMNS)
    with progress_bar(progress, budget, "Labelling") as bar:
        for number in count():
            labels = learner._labels
            affordable = labels.is_open & (costs <= left)
            if not affordable.any():
                learner.stopped_by_ = "budget" if labels.is_open.any() else "pool"
                return
            pool = Pool(labels.pool, affordable, row_keys(labels.X))
            n = min(batch_size, int(affordable.sum()))
            picks = learner._choose(pool, n, None, cost)
            picks = picks[np.cumsum(costs[picks]) <= left]
            answers = _ask(oracle, picks)
            asked += zip(repeat(number), picks, answers, costs[picks])
            learner.history_ = pd.DataFrame(asked, columns=_COLUMNS)
            learner._record(picks, answers)
            left -= costs[picks].sum()
            bar.update(costs[picks].sum())
            for rule in rules:
                if rule(learner):
                    learner.stopped_by_ = rule
                    return


def _ask(oracle: Callable[[Ints], Any], positions: Ints) -> Any:
    answers = oracle(positions.copy())
    if as_targets(answers).shape[:1] != positions.shape:
        raise ValueError(
            f"The oracle must return one label for each of the positions {positions.tolist()}; "
            f"it returned {answers!r}."
        )
    return as_targets(answers)
