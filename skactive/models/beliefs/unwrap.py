"""Find the model inside pipelines, searches and target transformers, fitted or not."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn import ensemble, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.validation import check_is_fitted

from skactive.inputs import Array, Floats, Records, Rows
from skactive.inputs.records import WEIGHT

VOTING = (ensemble.VotingClassifier, ensemble.VotingRegressor)
_SKIPPED = (None, "passthrough")


@dataclass(frozen=True)
class Unwrapped:
    """A model, and what stands between it and the user.

    Parameters
    ----------
    model : estimator
    steps : tuple
        The transformers and resamplers that its rows go through.
    target_steps : tuple
        The fitted transformers that its targets go through.
    prefix : str
        What the names of its arguments start with in the outer ``fit``.
    is_frozen : bool
        Whether it was fitted elsewhere, and never learns.
    is_tuned : bool
        Whether a search chooses its settings anew in each fit.
    """

    model: Any
    steps: tuple[Any, ...] = ()
    target_steps: tuple[Any, ...] = ()
    prefix: str = ""
    is_frozen: bool = False
    is_tuned: bool = False

    @property
    def refits_alone(self) -> bool:
        """Whether one more label changes the model and nothing else."""
        return not (self.is_frozen or self.is_tuned) and all(map(_is_stateless, self.steps))

    def features(self, X: Rows) -> Rows:
        """Rows as the model sees them when it predicts."""
        with explaining_unseen_levels():
            for step in self.steps:
                X = X if hasattr(step, "fit_resample") else step.transform(X)
        return X

    def fitted_to(self, X: Rows) -> Self:
        """The same parts, with each step that is not fitted yet cloned and fitted to ``X``."""
        steps = []
        for step in self.steps:
            try:
                check_is_fitted(step)
            except NotFittedError:
                step = clone(step).fit(X)
            steps.append(step)
            X = step.transform(X)
        return replace(self, steps=tuple(steps))

    def training(self, records: Records) -> Records:
        """The rows, targets and arguments that the model's own ``fit`` was given."""
        X, y = records.X, self.to_model_units(records.y)
        for step in self.steps if len(y) else ():
            if hasattr(step, "fit_resample"):
                X, y = clone(step).fit_resample(X, y)
            else:  # a cross-fitted encoder gives its training rows other values than transform does
                X = clone(step).fit_transform(X, y) if needs_targets(step) else step.transform(X)
        params = self.model_params(records.fit_params) if len(y) == len(records) else {}
        return Records.read(X, y, params)

    def model_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the outer ``fit``'s arguments that reach the model, by its names for them."""
        if get_config()["enable_metadata_routing"] and params:
            router = fit_router(self.model, self.model)
            if consumed := {name: params[name] for name in router.consumes("fit", params)}:
                return dict(router.route_params(caller="fit", params=consumed).estimator.fit)
        own = (name for name in params if name.startswith(self.prefix))
        return {name.removeprefix(self.prefix): params[name] for name in own}

    def weight_name(self, names: Iterable[str]) -> str:
        """Which of the outer ``fit``'s arguments is the model's ``sample_weight``."""
        routed = self.model_params({name: name for name in names})
        return routed.get(WEIGHT, self.prefix + WEIGHT)

    def to_model_units(self, y: Array) -> Array:
        """Targets as the model sees them."""
        for step in self.target_steps if len(y) else ():
            y = np.reshape(np.asarray(step.transform(y.reshape(len(y), -1))), y.shape)
        return y

    def to_target_units(self, y: Floats) -> Floats:
        """The model's outputs as the user sees them."""
        for step in reversed(self.target_steps):
            y = np.reshape(np.asarray(step.inverse_transform(y.reshape(len(y), -1))), y.shape)
        return y


def unwrap(estimator: Any) -> Unwrapped:
    """Peel the wrappers off an estimator. One of ours says what it wraps by ``__wrapped_fit__``."""
    if isinstance(estimator, FrozenEstimator):
        inner = unwrap(estimator.estimator)
        steps = [FrozenEstimator(step) for step in inner.steps if hasattr(step, "transform")]
        return replace(inner, steps=tuple(steps), is_frozen=True)
    if isinstance(estimator, Pipeline):
        *leading, (name, last) = estimator.steps
        steps, inner = [step for _, step in leading if step not in _SKIPPED], unwrap(last)
        return replace(inner, steps=(*steps, *inner.steps), prefix=f"{name}__{inner.prefix}")
    if isinstance(estimator, TransformedTargetRegressor):
        if not hasattr(estimator, "regressor_"):
            return unwrap(estimator.regressor)
        inner = unwrap(estimator.regressor_)
        return replace(inner, target_steps=(estimator.transformer_, *inner.target_steps))
    if hasattr(estimator, "__wrapped_fit__"):
        inner = unwrap(estimator.__wrapped_fit__)
        return replace(inner, is_tuned=inner.is_tuned or hasattr(estimator, "best_estimator_"))
    if hasattr(estimator, "best_estimator_"):
        return replace(unwrap(estimator.best_estimator_), is_tuned=True)
    if hasattr(estimator, "refit") and hasattr(estimator, "estimator"):
        return replace(unwrap(estimator.estimator), is_tuned=True)
    is_frozen = isinstance(estimator, VOTING) and all(m.is_frozen for m in voters(estimator))
    return Unwrapped(estimator, is_frozen=is_frozen)


def voters(voting: Any) -> list[Unwrapped]:
    """The members of a voting ensemble."""
    return [unwrap(member) for _, member in voting.estimators if member != "drop"]


def parts_of(estimator: Any) -> list[Any]:
    """An estimator and every estimator inside it, apart from those inside a frozen one."""
    inner = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    parts = [part for part in (estimator, *inner) if isinstance(part, BaseEstimator)]
    frozen = [part.estimator for part in parts if isinstance(part, FrozenEstimator)]
    return [part for part in parts if all(part is not other for other in frozen)]


def needs_targets(step: Any) -> bool:
    """Whether a step, or any estimator inside it, learns from targets."""
    # SelectKBest and its kin do not say so by their tags, since a score may ignore the targets.
    parts = [part for part in parts_of(step) if not isinstance(part, FrozenEstimator)]
    return any(get_tags(part).target_tags.required or hasattr(part, "score_func") for part in parts)


def with_tags_of(estimator: Any, tags: Tags) -> Tags:
    """Let a wrapper's tags say what its estimator takes and does."""
    inner = get_tags(estimator)
    shared = "estimator_type", "input_tags", "classifier_tags", "regressor_tags"
    targets = replace(inner.target_tags, required=True)
    return replace(tags, target_tags=targets, **{name: getattr(inner, name) for name in shared})


def fit_router(owner: Any, estimator: Any) -> MetadataRouter:
    """Route the metadata of ``fit`` and ``score`` to one estimator."""
    mapping = MethodMapping().add(caller="fit", callee="fit").add(caller="score", callee="score")
    return MetadataRouter(owner=owner).add(estimator=estimator, method_mapping=mapping)


@contextmanager
def explaining_unseen_levels() -> Iterator[None]:
    """Add the remedy to an encoder's error about a level that it was not fitted on."""
    try:
        yield
    except ValueError as error:
        if "unknown categor" not in str(error) or "handle_unknown" in str(error):
            raise
        raise ValueError(
            f"{error}. The encoder has seen the labelled rows alone. Set its handle_unknown, list "
            "its categories, or put it before the learner in skactive's Pipeline."
        ) from error


def _is_stateless(step: Any) -> bool:
    if isinstance(step, FrozenEstimator | PolynomialFeatures):
        return True
    is_transformer = isinstance(step, BaseEstimator) and not hasattr(step, "fit_resample")
    return is_transformer and not get_tags(step).requires_fit
