"""How each past task responds: a smooth model of its standardised score.

All tasks share one basis, the coded columns followed by radial features, so a task is a vector of
coefficients and a blend of tasks is their weighted mean. The linear part is fitted first, which
makes its coefficients the columns' main effects.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.kernel_approximation import Nystroem

from skactive.inputs import Floats
from skactive.linalg import ridge_weights

N_INDUCING = 128
NOISE_VARIANCE = 0.2


class Responses:
    """One model a task, from its coded rows (NaN where missing) and standardised scores."""

    def __init__(self, rows: Sequence[Floats], scores: Sequence[Floats], seed: int) -> None:
        pooled = np.concatenate(rows)
        self.centre = np.nanmean(pooled, axis=0)
        centred = self._centred(pooled)
        spread = float(centred.var(axis=0).sum()) or 1.0
        size = min(N_INDUCING, len(pooled))
        radial = Nystroem(gamma=1 / spread, n_components=size, random_state=seed)
        self.radial = radial.set_output(transform="default").fit(centred)
        ends = np.cumsum([len(part) for part in rows])[:-1]
        parts = np.split(centred, ends), np.split(self.radial.transform(centred), ends)
        effects, curvatures, intercepts = [], [], []
        for linear, radial, target in zip(*parts, scores, strict=True):
            # This penalty gives the linear part a prior variance of one, as the target has.
            effect = ridge_weights(linear, target, NOISE_VARIANCE * spread)
            rest = target - linear @ effect
            curvature = ridge_weights(radial, rest, NOISE_VARIANCE)
            effects.append(effect)
            curvatures.append(curvature)
            intercepts.append(np.mean(rest - radial @ curvature))
        self.effects = np.array(effects)
        self.curvatures = np.array(curvatures)
        self.intercepts = np.array(intercepts)

    def predict(self, coded: Floats) -> Floats:
        """Estimate every task's score at the rows, with shape (rows, tasks)."""
        centred = self._centred(coded)
        curved = self.radial.transform(centred) @ self.curvatures.T
        return centred @ self.effects.T + curved + self.intercepts

    def profiles(self) -> Floats:
        """Give each task's scores at rows that all share, with shape (tasks, rows)."""
        scores = self.predict(self.radial.components_ + self.centre).T
        return scores - scores.mean(axis=1, keepdims=True)

    def _centred(self, coded: Floats) -> Floats:
        return np.where(np.isnan(coded), 0.0, coded - self.centre)
