"""A designer's settings and its history together: what to fit, and how to choose."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias, cast

import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.base import is_classifier

from skactive.design.sequential.failures import FailureModel
from skactive.design.sequential.history import History
from skactive.design.sequential.surrogate import Surrogate, make_surrogate
from skactive.design.sequential.warm_surrogate import WarmSurrogate
from skactive.design.warm.past import by_result
from skactive.inputs import Floats, Ints, Objective, Records, Rows, Seed, Status, check_count
from skactive.inputs.objective import RESULT, as_objective
from skactive.inputs.rows import concat_rows, n_rows
from skactive.meta.overlap import past_outcomes
from skactive.models.beliefs import Belief, RegressionBelief, make_belief
from skactive.models.beliefs.committee import as_estimator
from skactive.models.beliefs.families import (
    has_prior,
    has_rivals,
    is_made_of_trees,
    needs_few_results,
    own_process,
)
from skactive.models.beliefs.separate import SeparateBelief, for_one_output, in_unit_form
from skactive.models.gp import GaussianProcess
from skactive.models.gp.latent import LatentProcess
from skactive.models.rivals import RivalModels, are_rivals
from skactive.spaces import Space
from skactive.spaces.space import SpaceLike
from skactive.strategies import (
    InformationGain,
    LatinHypercube,
    Margin,
    ModelDiscrimination,
    VarianceReduction,
)
from skactive.strategies.acquisition import ExpectedImprovement
from skactive.strategies.base import Request, Strategy
from skactive.strategies.names import make_strategy

_MOST_INITIAL_RUNS = 5


class Settings(NamedTuple):
    """The parameters of a :class:`BayesianDesigner`."""

    estimator: Any
    goal: str | Mapping[Any, Any]
    space: SpaceLike | None
    result_range: Any
    strategy: Any
    cost: Callable[..., Any] | str | None
    meta_model: Any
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
    last : dict, optional
        For each result, an earlier fit to resume from.
    """

    settings: Settings
    history: History
    seed: int
    last: dict[Any, LatentProcess | None] = field(default_factory=dict)

    @cached_property
    def objective(self) -> Objective:
        """What is to be optimised, if anything."""
        return as_objective(self.settings.goal, self.settings.result_range)

    @property
    def parts(self) -> dict[Any, Self]:
        """For each result by name, the campaign of that result alone, which models it."""
        return self._parts if len(self.history.names) > 1 else {self._name: self}

    @property
    def space(self) -> Space:
        """The space, for work that cannot do without one."""
        if self.history.space is None:
            raise ValueError("This needs a space; to choose among candidates, use query.")
        return self.history.space

    @cached_property
    def surrogate(self) -> Surrogate:
        """The model of the results, unless they are several with names."""
        state = self._template, self.history, self.objective, self.seed, self.last.get(self._name)
        if (meta_model := self._meta_models.get(self._name)) is None:
            return make_surrogate(*state)
        if self.settings.goal == "estimate":
            raise ValueError("meta_model helps to optimise or explore; to estimate, use a prior.")
        past = {"meta_model": meta_model, "meta_features": self.settings.meta_features}
        return WarmSurrogate(*state, **past, n_initial=self._n_initial)

    @cached_property
    def failures(self) -> FailureModel | None:
        """The model of where runs fail, if any has."""
        history, meta_model, past = self.history, next(iter(self._meta_models.values()), None), None
        if history.space and meta_model is not None and hasattr(meta_model, "tasks_"):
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
        strategy, objective = make_strategy(strategy, task, bool(self.objective)), self.objective
        if objective and not objective.is_plain and not strategy.suits(objective):
            raise ValueError(f"{strategy!r} cannot work towards {goal}; use strategy='auto'.")
        return strategy

    @property
    def uses_model(self) -> bool:
        """Whether the model chooses the next runs, rather than a design that ignores results."""
        is_ready = len(self.history.done) >= self._n_initial and self.history.is_informed
        if is_ready and self.history.names:
            is_ready = bool(self.modelled) and not self._is_lost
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

    @property
    def modelled(self) -> dict[Any, Self]:
        """The parts that have results enough for a model; the others' goals wait."""
        least = 1 if own_process(self._template) else max(self._n_initial, 1)
        parts = self.parts.items()
        return {n: p for n, p in parts if len(parts) == 1 or len(p.history.done) >= least}

    def after(self, history: History) -> Self:
        """The campaign with another history."""
        if history is self.history:
            return self
        last = {name: part.surrogate.latest for name, part in self.parts.items()}
        return replace(self, history=history, last=last)

    def without(self, positions: Ints) -> Self:
        """The campaign that lacks some runs."""
        records = self.history.records
        records = records.take(np.delete(np.arange(len(records)), positions))
        return replace(self, history=replace(self.history, records=records))

    def latent_belief(self, parts: Mapping[Any, Self]) -> Belief:
        """The belief about the results of some parts, on the scales where it is Gaussian."""
        beliefs = [part.surrogate.latent_belief() for part in parts.values()]
        if len(self.history.names) < 2:
            return beliefs[0]
        outputs = cast(list[RegressionBelief], beliefs)
        if any(output.estimator is None for output in outputs):
            outputs = [in_unit_form(output, self.space) for output in outputs]
        done, names = self.history.done, self.history.names
        y = [
            o.warp(done.y[:, names.index(n)].astype(float))
            for n, o in zip(parts, outputs, strict=True)
        ]
        return SeparateBelief(
            outputs, Records.of(self.encode(outputs[0], done.X), np.column_stack(y))
        )

    @cached_property
    def jackknifed(self) -> list[Self]:
        """The campaign without each fifth of its results, which are dealt out in order of size."""
        records = self.history.records
        ordered = records.where(Status.DONE)[np.argsort(records.done.y, kind="stable")]
        return [self.without(ordered[k::5]) for k in range(len(ordered[:5]))]

    def in_a_space(self) -> Self:
        """This campaign or, if it has no space, the same within the range of its runs."""
        history = self.history
        return self if history.space else self.after(history.within(Space.from_table(history.rows)))

    def covering(self, candidates: Rows) -> tuple[Self, Rows]:
        """Read candidates. With no space, the library's model takes its ranges from them too."""
        history = self.history.suiting(candidates) if len(self.history) else self.history
        rows = history.read_rows(candidates)
        if history.space or not any(part.surrogate.needs_ranges for part in self.parts.values()):
            return self.after(history), rows
        if len(history) and is_into_dataframe(rows) != is_into_dataframe(history.rows):
            own = Space.from_table(history.rows)
            rows, history = own.table(own.read(rows)), history.within(own).within(None)
        space = Space.from_table(concat_rows([history.rows, rows]) if len(history) else rows)
        return self.after(history.within(space)), space.read(rows)

    def plan(self, use_model: bool) -> Plan:
        """How to choose: by the strategy, or by spreading runs out while there is no model."""
        strategy, objective, history = self.strategy, self.objective, self.history
        warm = {name: p for name, p in self.parts.items() if strategy.needs_model and p._is_warm}
        warm = {} if warm and self._is_lost else warm
        if warm and not (use_model or strategy.needs_posterior_only):
            strategy = self._default_strategy  # the past has a posterior, but no estimator yet
        if strategy.needs_posterior_only and (warm or (use_model and strategy.needs_direction)):
            known = warm | (self.modelled if use_model else {})
            parts = {name: part for name, part in self.parts.items() if name in known}
            belief = self.latent_belief(parts)
            objective = replace(
                objective, goals={n: g for n, g in objective.goals.items() if n in parts}
            )
        elif use_model:
            belief = self.surrogate.belief()
        else:
            finished = history.records.take(history.records.where(Status.DONE, Status.FAILED))
            rows = finished.X if history.space is None else history.space.to_unit(finished.X)
            belief = make_belief(None, Records.of(rows, finished.y), self.seed)
            strategy = LatinHypercube() if strategy.needs_model else strategy
        rng, n_jobs = np.random.default_rng([self.seed, len(history)]), self.settings.n_jobs
        replicates = self.replicates and use_model
        request = Request(1, rng, objective=objective, replicates=replicates, n_jobs=n_jobs)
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

    def encode_unit(self, belief: Belief, unit: Floats, space: Space) -> Rows:
        """The same for runs in the unit form of the campaign's space, or of a part of it."""
        return unit if belief.estimator is None else self.space.table(space.from_unit(unit))

    @property
    def _name(self) -> Any:
        return (self.history.names or [RESULT])[0]

    @cached_property
    def _parts(self) -> dict[Any, Self]:
        parts, ranges = {}, self.objective.ranges
        for name, goal in self.objective.goals.items():
            settings = self.settings._replace(
                goal={name: goal},
                result_range=ranges.get(name),
                meta_model=self._meta_models.get(name),
            )
            parts[name] = replace(self, settings=settings, history=self.history.of_result(name))
        return parts

    @cached_property
    def _meta_models(self) -> dict[Any, Any]:
        return by_result(self.settings.meta_model, self.objective, self.history.names or [RESULT])

    @property
    def _is_warm(self) -> bool:
        """Whether the past can choose; it has no units, which a target or a limit needs."""
        has_units = self.history.is_informed or self.objective.is_plain or not self.objective
        return has_units and self.surrogate.is_warm

    @property
    def _is_lost(self) -> bool:
        """Whether a limit was never met, and the model cannot say where it would be.

        That is so if the results are all equal, or the model cannot predict beyond those seen.
        """
        if not self.objective.is_limited or len(self.history.done) < self._n_initial:
            return False
        is_bounded = is_made_of_trees(self._template)
        return any(
            len(y := part.history.done.y.astype(float)) and part.objective.excess(y).all()
            for part in self.parts.values()
            if is_bounded or not part.history.is_informed
        )

    @cached_property
    def _template(self) -> Any:
        estimator = self.settings.estimator
        if self.settings.goal == "estimate" and are_rivals(estimator):
            return RivalModels(estimator)
        estimator = for_one_output(estimator) if self.history.names else estimator
        return GaussianProcess() if estimator is None else as_estimator(estimator)

    @property
    def _default_strategy(self) -> Strategy[Any]:
        if self.objective:
            return ExpectedImprovement(augmented=True)
        if self.settings.goal == "explore":
            return VarianceReduction()
        return ModelDiscrimination() if has_rivals(self._template) else InformationGain()

    @property
    def _n_initial(self) -> int:
        if self.settings.n_initial != "auto":
            return check_count(self.settings.n_initial, "n_initial", minimum=0)
        shape: Any = getattr(self.history.rows, "shape", ())
        if len(shape) == 2 and needs_few_results(self._template):
            return min(shape[1] + 1, _MOST_INITIAL_RUNS)
        return _MOST_INITIAL_RUNS
