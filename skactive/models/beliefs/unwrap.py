"""Find the model inside pipelines, searches and target transformers."""

from dataclasses import dataclass
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skactive.inputs import Floats, Rows


@dataclass(frozen=True)
class Unwrapped:
    """A fitted model, and the fitted transformers that its inputs and its targets go through."""

    model: Any
    steps: tuple[Any, ...] = ()
    target_steps: tuple[Any, ...] = ()

    def features(self, X: Rows) -> Rows:
        """Rows as the model sees them."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def to_model_units(self, y: Floats) -> Floats:
        """Targets as the model sees them."""
        for step in self.target_steps:
            y = step.transform(y.reshape(len(y), -1)).reshape(y.shape)
        return y

    def to_target_units(self, y: Floats) -> Floats:
        """The model's outputs as the user sees them."""
        for step in reversed(self.target_steps):
            y = step.inverse_transform(y.reshape(len(y), -1)).reshape(y.shape)
        return y


def unwrap(estimator: Any) -> Unwrapped:
    """Peel the wrappers off a fitted estimator."""
    model, steps, target_steps = estimator, [], []
    while True:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        elif isinstance(model, Pipeline):
            # Resamplers and "passthrough" do nothing at prediction time.
            steps += [step for _, step in model.steps[:-1] if hasattr(step, "transform")]
            model = model.steps[-1][1]
        elif isinstance(model, TransformedTargetRegressor):
            target_steps.append(model.transformer_)
            model = model.regressor_
        elif hasattr(model, "best_estimator_"):
            if hasattr(model, "features_"):  # a feature search extracts before it classifies
                steps.append(model.features_)
            model = model.best_estimator_
        else:
            return Unwrapped(model, tuple(steps), tuple(target_steps))
