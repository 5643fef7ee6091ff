"""A pipeline that forwards query, utility and teach to its last step."""

from typing import Any, Self

import numpy as np
from sklearn import pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from skactive.inputs import Floats, Ints, Rows, as_targets, infer_labels, missing_mask, take_rows


def _last_step_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.steps[-1][1], method))


class Pipeline(pipeline.Pipeline):
    """scikit-learn's ``Pipeline``, for targets that are only partly known.

    Steps that need targets are fitted on the labelled rows alone, and other steps on all rows.
    ``query``, ``utility`` and ``teach`` transform their rows and call the last step.
    """

    def fit(self, X: Rows, y: Any = None, **params: Any) -> Self:
        """Fit each step in turn; ``y`` may hold None, NaN or ``pd.NA`` for unlabelled rows."""
        if y is None or not (missing := missing_mask(y)).any():
            super().fit(X, y, **params)
            return self
        labelled = np.flatnonzero(~missing)
        labels = infer_labels(as_targets(y)[labelled])
        for _, step in self._transformers():
            if get_tags(step).target_tags.required:
                X = step.fit(take_rows(X, labelled), labels).transform(X)
            else:
                X = step.fit_transform(X)
        self.steps[-1][1].fit(X, y)
        return self

    @_last_step_has("query")
    def query(self, X: Rows = None, *, n: int = 1, pending: Any = None, cost: Any = None) -> Ints:
        """Transform the candidates and choose among them; see ``ActiveLearner.query``."""
        return np.asarray(self.steps[-1][1].query(self._apply(X), n=n, pending=pending, cost=cost))

    @_last_step_has("utility")
    def utility(self, X: Rows = None) -> Floats:
        """Transform the rows and score them; see ``ActiveLearner.utility``."""
        return np.asarray(self.steps[-1][1].utility(self._apply(X)))

    @_last_step_has("teach")
    def teach(self, X: Rows, y: Any) -> Self:
        """Transform labelled rows and add them to the last step."""
        self.steps[-1][1].teach(self._apply(X), y)
        return self

    def _transformers(self) -> list[tuple[str, Any]]:
        return [(name, step) for name, step in self.steps[:-1] if hasattr(step, "transform")]

    def _apply(self, X: Rows) -> Rows:
        if X is None or np.isscalar(X):
            return X
        for _, step in self._transformers():
            X = step.transform(X)
        return X


def make_pipeline(*steps: Any) -> Pipeline:
    """Build a :class:`Pipeline` whose steps are named after their classes."""
    return Pipeline(pipeline.make_pipeline(*steps).steps)
