"""A designer's settings and its history together: what to fit, and how to choose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.base import is_classifier

from skactive.design.sequential.failures import FailureModel
from skactive.design.sequential.history import History
from skactive.design.sequential.surrogate import Surrogate, make_surrogate
from skactive.design.sequential.warm_surrogate import WarmSurrogate
from skactive.inputs import Floats, Objective, Records, Rows, Seed, Status, check_count
from skactive.inputs.objective import as_objective
from skactive.inputs.rows import concat_rows, n_rows
from skactive.meta import MetaWarmStart
from skactive.meta.overlap import past_outcomes
from skactive.models.beliefs import Belief, make_belief
from skactive.models.beliefs.committee import as_estimator
from skactive.models.beliefs.families import has_prior, needs_few_results
from skactive.models.gp import GaussianProcess
from skactive.models.gp.latent import LatentProcess
from skactive.spaces import Space
from skactive.spaces.space import SpaceLike
from skactive.strategies import InformationGain, LatinHypercube, Margin, VarianceReduction
from skactive.strategies.acquisition import ExpectedImprovement
from skactive.strategies.base import Request, Strategy
from skactive.strategies.names import make_strategy

_MOST_INITIAL_RUNS = 5


class Settings(NamedTuple):
    """The parameters of a :class:`BayesianDesigner`."""

    estimator: Any
    goal: str
    space: SpaceLike | None
    strategy: Any
    cost: Callable[..., Any] | str | None
    meta_model: MetaWarmStart | None
    meta_features: Any
    replicates: bool | str
    n_initial: int | str
    random_state: Seed
    n_jobs: int | None


#: What one choice of runs rests on.
Plan: TypeAlias = tuple[Belief, Strategy[Any], Request]


@dataclass(frozen=True)
class Campaign:
    """One state of a campaign; new results make a new one.

    Parameters
    ----------
    settings : Settings
    history : History
    seed : int
    last : LatentProcess, optional
        An earlier fit to resume from.
    """

    settings: Settings
    history: History
    seed: int
    last: LatentProcess | None = None

    @cached_property
    def objective(self) -> Objective:
        """What is to be optimised, if anything."""
        return as_objective(self.settings.goal)

    @property
    def space(self) -> Space:
        """The space, for work that cannot do without one."""
        if self.history.space is None:
            raise ValueError("This needs a space; to choose among candidates, use query.")
        return self.history.space

    @cached_property
    def surrogate(self) -> Surrogate:
        """The model of the results."""
        settings = self.settings
        state = self._template, self.history, self.objective, self.seed, self.last
        if settings.meta_model is None:
            return make_surrogate(*state)
        if settings.goal == "estimate":
            raise ValueError("meta_model helps to optimise or explore; to estimate, use a prior.")
        past = {"meta_model": settings.meta_model, "meta_features": settings.meta_features}
        return WarmSurrogate(*state, **past, n_initial=self._n_initial)

    @cached_property
    def failures(self) -> FailureModel | None:
        """The model of where runs fail, if any has."""
        history, meta_model, past = self.history, self.settings.meta_model, None
        if history.space is not None and meta_model is not None and hasattr(meta_model, "tasks_"):
            past = past_outcomes(meta_model.tasks_, history.space)
        has_failed = Status.FAILED in history.records.status or (past and not past[1].all())
        return FailureModel(history, past) if has_failed else None

    @cached_property
    def strategy(self) -> Strategy[Any]:
        """The strategy that the settings ask for."""
        strategy, goal = self.settings.strategy, self.settings.goal
        classifies = is_classifier(self._template)
        if classifies and goal != "explore":
            raise ValueError(f"With a classifier the goal must be 'explore', not {goal!r}.")
        if isinstance(strategy, str) and strategy == "auto":
            return Margin() if classifies else self._default_strategy
        task = "classification" if classifies else "regression"
        return make_strategy(strategy, task, bool(self.objective))

    @property
    def uses_model(self) -> bool:
        """Whether the model chooses the next runs, rather than a design that ignores results."""
        is_ready = len(self.history.done) >= self._n_initial and self.history.is_informed
        from_prior = self.settings.goal == "estimate" and has_prior(self._template)
        return self.strategy.needs_model and (is_ready or from_prior)

    @property
    def replicates(self) -> bool:
        """Whether a run may be repeated while untried ones remain."""
        if isinstance(replicates := self.settings.replicates, bool | np.bool_):
            return bool(replicates)
        if replicates != "auto":
            raise ValueError(f"replicates must be True, False or 'auto'; got {replicates!r}.")
        return self.settings.goal == "estimate"

    def after(self, history: History) -> Self:
        """The campaign with another history."""
        is_same = history is self.history
        return self if is_same else replace(self, history=history, last=self.surrogate.latest)

    @cached_property
    def jackknifed(self) -> list[Self]:
        """The campaign without each fifth of its results, which are dealt out in order of size."""
        records = self.history.records
        ordered = records.where(Status.DONE)[np.argsort(records.done.y, kind="stable")]
        kept = (np.delete(np.arange(len(records)), ordered[k::5]) for k in range(len(ordered[:5])))
        return [
            replace(self, history=replace(self.history, records=records.take(at))) for at in kept
        ]

    def in_a_space(self) -> Self:
        """This campaign or, if it has no space, the same within the range of its runs."""
        history = self.history
        return self if history.space else self.after(history.within(Space.from_table(history.rows)))

    def covering(self, candidates: Rows) -> tuple[Self, Rows]:
        """Read candidates. With no space, the library's model takes its ranges from them too."""
        history = self.history.suiting(candidates) if len(self.history) else self.history
        rows = history.read_rows(candidates)
        if history.space is not None or not self.surrogate.needs_ranges:
            return self.after(history), rows
        if len(history) and is_into_dataframe(rows) != is_into_dataframe(history.rows):
            own = Space.from_table(history.rows)
            rows, history = own.table(own.read(rows)), history.within(own).within(None)
        space = Space.from_table(concat_rows([history.rows, rows]) if len(history) else rows)
        return self.after(history.within(space)), space.read(rows)

    def plan(self, use_model: bool) -> Plan:
        """How to choose: by the strategy, or by spreading runs out while there is no model."""
        strategy, surrogate, history = self.strategy, self.surrogate, self.history
        is_warm = strategy.needs_model and surrogate.is_warm
        if is_warm and not (use_model or strategy.needs_posterior_only):
            strategy = self._default_strategy  # the past has a posterior, but no estimator yet
        if strategy.needs_posterior_only and (is_warm or (use_model and strategy.needs_direction)):
            belief = surrogate.latent_belief()
        elif use_model:
            belief = surrogate.belief()
        else:
            finished = history.records.take(history.records.where(Status.DONE, Status.FAILED))
            rows = finished.X if history.space is None else history.space.to_unit(finished.X)
            belief = make_belief(None, Records.of(rows, finished.y), self.seed)
            strategy = LatinHypercube() if strategy.needs_model else strategy
        rng, n_jobs = np.random.default_rng([self.seed, len(history)]), self.settings.n_jobs
        replicates = self.replicates and use_model
        request = Request(1, rng, objective=self.objective, replicates=replicates, n_jobs=n_jobs)
        return belief, strategy, request

    def utility(self, rows: Rows) -> Floats:
        """The strategy's score of each row, in the units of the results where it has any."""
        can_model = self.strategy.needs_model and self.history.is_informed
        belief, strategy, request = self.plan(can_model or self.uses_model)
        if can_model and not strategy.needs_direction:
            belief = self.surrogate.belief()
        seen = self.encode(belief, rows)
        return strategy.scores(belief, seen, request) if n_rows(rows) else np.empty(0)

    def encode(self, belief: Belief, rows: Rows) -> Rows:
        """Runs as a belief takes them: an estimator's as a table, and any other in unit form."""
        space = self.history.space
        has_model = belief.estimator is not None
        return self.history.table(rows) if has_model or space is None else space.to_unit(rows)

    def encode_unit(self, belief: Belief, unit: Floats) -> Rows:
        """The same for runs in unit form."""
        return unit if belief.estimator is None else self.space.decode(unit)

    @cached_property
    def _template(self) -> Any:
        estimator = self.settings.estimator
        return GaussianProcess() if estimator is None else as_estimator(estimator)

    @property
    def _default_strategy(self) -> Strategy[Any]:
        if self.objective:
            return ExpectedImprovement(augmented=True)
        return VarianceReduction() if self.settings.goal == "explore" else InformationGain()

    @property
    def _n_initial(self) -> int:
        if self.settings.n_initial != "auto":
            return check_count(self.settings.n_initial, "n_initial", minimum=0)
        shape: Any = getattr(self.history.rows, "shape", ())
        if len(shape) == 2 and needs_few_results(self._template):
            return min(shape[1] + 1, _MOST_INITIAL_RUNS)
        return _MOST_INITIAL_RUNS
