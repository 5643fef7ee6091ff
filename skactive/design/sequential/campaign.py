"""A designer's settings and its history together: what to fit, and how to choose."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe

from skactive.design.sequential.failures import FailureModel
from skactive.design.sequential.history import History
from skactive.design.sequential.plan import Plan
from skactive.design.sequential.surrogate import Surrogate, needs_few_results
from skactive.design.sequential.warm_surrogate import WarmSurrogate
from skactive.inputs import Rows, check_choice, check_count, concat_rows, n_rows
from skactive.models.gp.latent import LatentProcess
from skactive.spaces.space import Space
from skactive.strategies import LatinHypercube, Request, Strategy, ThompsonSampling, make_strategy
from skactive.strategies.acquisition import Acquisition, ExpectedImprovement
from skactive.strategies.lookahead import VarianceReduction
from skactive.strategies.uncertainty import MaxStd

_DIRECTIONS = {"maximize": 1, "minimize": -1, "explore": 0, "estimate": 0}
_DEFAULT_STRATEGIES = {
    "maximize": ExpectedImprovement(augmented=True),
    "minimize": ExpectedImprovement(augmented=True),
    "explore": "variance_reduction",
    "estimate": "information_gain",
}
_MOST_INITIAL_RUNS = 5
# These read nothing but a posterior, which a warm start has before any result.
_POSTERIOR_STRATEGIES = (Acquisition, ThompsonSampling, VarianceReduction, MaxStd)


@dataclass(frozen=True)
class Campaign:
    """One state of a campaign. Nothing in it changes; new results make a new one.

    Parameters
    ----------
    settings : dict
        The designer's parameters.
    history : History
    seed : int
    last : LatentProcess, optional
        An earlier fit to resume from.
    """

    settings: dict[str, Any]
    history: History
    seed: int
    last: LatentProcess | None = None

    @property
    def direction(self) -> int:
        """1 to maximise, -1 to minimise, and otherwise 0."""
        return _DIRECTIONS[check_choice(self.settings["goal"], "goal", _DIRECTIONS)]

    @cached_property
    def surrogate(self) -> Surrogate:
        """The model of the results."""
        settings = self.settings
        cold = Surrogate(settings["estimator"], self.history, self.direction, self.seed, self.last)
        if not self.is_warm:
            return cold
        if settings["goal"] == "estimate":
            raise ValueError("meta_model helps to optimise or explore; to estimate, use a prior.")
        past = settings["meta_model"], settings["meta_features"]
        return WarmSurrogate(cold, *past, self._n_initial)

    @property
    def is_warm(self) -> bool:
        """Whether there are past campaigns to start from."""
        return self.settings["meta_model"] is not None

    @cached_property
    def failures(self) -> FailureModel | None:
        """The model of where runs fail, if any has."""
        return FailureModel(self.history) if self.history.failed.any() else None

    @cached_property
    def strategy(self) -> Strategy:
        """The strategy that the settings ask for."""
        strategy, goal, task = self.settings["strategy"], self.settings["goal"], self.surrogate.task
        if task == "classification" and goal != "explore":
            raise ValueError(f"With a classifier the goal must be 'explore', not {goal!r}.")
        if isinstance(strategy, str) and strategy == "auto":
            strategy = "margin" if task == "classification" else _DEFAULT_STRATEGIES[goal]
        return make_strategy(strategy, task, self.direction)

    @property
    def _n_initial(self) -> int:
        n_initial = self.settings["n_initial"]
        if n_initial == "auto":
            shape = list(getattr(self.history.rows, "shape", []))
            n_initial = _MOST_INITIAL_RUNS
            if len(shape) == 2 and needs_few_results(self.settings["estimator"]):
                n_initial = min(shape[1] + 1, n_initial)
        return check_count(n_initial, "n_initial", minimum=0)

    @property
    def uses_model(self) -> bool:
        """Whether the model chooses the next runs, rather than a design that ignores results."""
        n_initial = self._n_initial
        if not self.strategy.needs_model:
            return False
        if self.settings["goal"] == "estimate" and self.surrogate.has_prior:
            return True
        return len(self.history.done) >= n_initial and self.surrogate.is_informed

    @property
    def replicates(self) -> bool:
        """Whether a run may be repeated while untried ones remain."""
        replicates = self.settings["replicates"]
        if isinstance(replicates, bool | np.bool_):
            return bool(replicates)
        if replicates != "auto":
            raise ValueError(f"replicates must be True, False or 'auto'; got {replicates!r}.")
        return bool(self.settings["goal"] == "estimate")

    def after(self, history: History) -> "Campaign":
        """The campaign with a longer history."""
        return replace(self, history=history, last=self.surrogate.latest)

    @property
    def space(self) -> Space:
        """The space, for work that cannot do without one."""
        if self.history.space is None:
            raise ValueError("This needs a space; to choose among candidates, use query.")
        return self.history.space

    def in_a_space(self) -> "Campaign":
        """This campaign or, if it has no space, the same within the range of its runs."""
        if self.history.space is not None:
            return self
        return self.after(self.history.within(Space.from_table(self.history.rows)))

    def covering(self, candidates: Rows) -> tuple["Campaign", Rows]:
        """Read candidates. With no space, the library's model takes its ranges from them too."""
        history = self.history
        rows = history.read_rows(candidates)
        needs_ranges = self.is_warm or self.surrogate.needs_ranges
        if history.space is not None or not needs_ranges:
            return self, rows
        if not len(history):
            space = Space.from_table(rows)
            return self.after(history.within(space)), space.read(rows)
        if not is_into_dataframe(rows) and not is_into_dataframe(history.rows):
            rows = np.asarray(rows)
        elif not is_into_dataframe(rows) or not is_into_dataframe(history.rows):
            own = Space.from_table(history.rows)
            rows, history = own.table(own.read(rows)), history.within(own).within(None)
        space = Space.from_table(
            concat_rows([rows, history.rows]) if n_rows(rows) else history.rows
        )
        return self.after(history.within(space)), space.read(rows)

    def plan(self, *, use_model: bool) -> Plan:
        """How to choose: by the strategy, or by spreading runs out while there is no model."""
        strategy, surrogate = self.strategy, self.surrogate
        failures = self.failures if strategy.needs_model else None
        reads_posterior = isinstance(strategy, _POSTERIOR_STRATEGIES)
        takes_past = strategy.needs_model and (reads_posterior or not use_model)
        if isinstance(surrogate, WarmSurrogate) and takes_past:
            view = surrogate.warm_view()
            if not reads_posterior:
                default = _DEFAULT_STRATEGIES[self.settings["goal"]]
                strategy = make_strategy(default, surrogate.task, self.direction)
        elif not use_model:
            view = surrogate.blind_view()
            strategy = LatinHypercube() if strategy.needs_model else strategy
        elif isinstance(strategy, Acquisition | ThompsonSampling):
            view = surrogate.closest_view()
        else:
            view = surrogate.table_view()
        request = Request(
            n=1,
            rng=np.random.default_rng([self.seed, len(self.history)]),
            direction=self.direction,
            replicates=self.replicates and use_model,
            n_jobs=self.settings["n_jobs"],
        )
        return Plan(self.history, view, strategy, request, failures)
