"""From a new task's meta-features to a blend of the past tasks.

Two models predict a task's response from its description. A forest weighs the tasks that share
its leaves, and ridge regression carries trends beyond them. Each past task is predicted from the
others, and stacking those predictions says how far to trust either, so a description that says
nothing leaves the tasks equal.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import lsq_linear
from sklearn.ensemble import RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from skactive.inputs import Floats, Ints
from skactive.linalg import solve_ridge
from skactive.meta.coding import Coding

#: The share of weight spread over all tasks, so that new results can revive any of them.
WEIGHT_FLOOR = 0.05
#: Before any evidence the trees are trusted, as firmly as this many tasks would show.
PRIOR_TASKS = 1.0
#: The penalty, relative to the variance of a description.
_PENALTY = 2.0
_COMPONENTS = 16


class Mixture(NamedTuple):
    """Positive ``weights`` that sum to one, and the ``trend``'s correction, which sums to zero."""

    weights: Floats
    trend: Floats

    @property
    def total(self) -> Floats:
        return self.weights + self.trend


class MetaTrees:
    """Relate descriptions to ``profiles``, which hold each task's response at the same rows."""

    def __init__(
        self, coding: Coding, descriptions: pd.DataFrame, profiles: Floats, n_trees: int, seed: int
    ) -> None:
        self.coding, self.coded, self.seed = coding, coding.apply(descriptions), seed
        n_tasks = len(profiles)
        vectors, lengths, _ = np.linalg.svd(profiles - profiles.mean(axis=0), full_matrices=False)
        self.scores = (vectors * lengths)[:, :_COMPONENTS] / np.sqrt(profiles.shape[1])
        self.leaf_size = max(1, round(n_tasks**0.5 / 3))
        # Few meta-features are all tried at each split; of many, a third, to vary the trees.
        tried = max(len(coding.codes) // 3, min(len(coding.codes), 8))
        forest = RandomForestRegressor(
            n_trees, min_samples_leaf=self.leaf_size, max_features=tried, bootstrap=n_tasks > 3
        )
        # Tasks that respond alike stay together: a split must explain a share of what differs.
        self.spread = max(self.scores.var(axis=0).sum(), 0.05) / self.scores.shape[1]
        forest.set_params(min_impurity_decrease=0.1 * self.spread / n_tasks, random_state=seed)
        self.forest = forest.fit(self.coded, self._outputs)
        self.leaves = self.forest.apply(self.coded)
        self.centre = np.nanmean(self.coded, axis=0)
        self.centred = np.nan_to_num(self.coded - self.centre)
        self.unit = float(self.centred.var(axis=0).sum()) or 1.0
        gram = self.centred @ self.centred.T / self.unit
        self.inverse = solve_ridge(gram, np.eye(n_tasks), _PENALTY) - 1 / (n_tasks * _PENALTY)

    def mixture(self, description: pd.DataFrame) -> Mixture:
        """Blend the past tasks for the described one."""
        coded, n_tasks = self.coding.apply(description), len(self.leaves)
        together = self.leaves == self.forest.apply(coded)
        shares = (together / together.sum(axis=0)).mean(axis=1)
        likeness = self.centred @ np.nan_to_num(coded[0] - self.centre) / self.unit
        in_trees, in_trend = self.trust
        return Mixture(
            in_trees * shares + (1 - in_trees) / n_tasks, in_trend * self.inverse @ likeness
        )

    def left_out(self) -> Floats:
        """Give each past task's blend of the others, one row a task."""
        return np.asarray(others(len(self.leaves)) + np.tensordot(self.trust, self._departures, 1))

    def helpfulness(self) -> pd.Series:
        """Share out among the meta-features what the trees and the trend explain."""
        slopes = np.square(self.centred.T @ self.inverse @ self.scores).sum(axis=1)
        parts = self.forest.feature_importances_, slopes * self.centred.var(axis=0)
        shares = sum(t * p / (p.sum() or 1.0) for t, p in zip(self.trust, parts, strict=True))
        columns = pd.Index([code.column for code in self.coding.codes], tupleize_cols=False)
        return (
            pd.Series(shares / (self.trust.sum() or 1.0), columns)
            .groupby(level=0, sort=False)
            .sum()
        )

    @cached_property
    def trust(self) -> Floats:
        """The factors on the trees and on the trend, by least squares on the tasks left out.

        Their agreement with those tasks counts one standard error lower, so luck earns nothing.
        """
        n_tasks = len(self.leaves)
        missed, moves = self.scores - others(n_tasks) @ self.scores, self._departures @ self.scores
        agreement, gram = (
            np.einsum("mtc,tc->mt", moves, missed),
            np.einsum("atc,btc->ab", moves, moves),
        )
        prior = PRIOR_TASKS * np.trace(gram) / n_tasks + 1e-12
        pull = agreement.sum(axis=1) - agreement.std(axis=1) * n_tasks**0.5 + np.array([prior, 0])
        root = np.linalg.cholesky(gram / prior + np.eye(2))
        system = root.T, np.linalg.solve(root, pull / prior)
        return np.asarray(lsq_linear(*system, bounds=(0, [1 - WEIGHT_FLOOR, 1]), method="bvls").x)

    @cached_property
    def tree(self) -> DecisionTreeRegressor:
        """The tree that people read. It splits only if the descriptions have earned some trust."""
        tree = DecisionTreeRegressor(
            max_depth=3, min_samples_leaf=max(1, int(len(self.leaves) ** 0.5 / 1.2))
        )
        # A split must explain 2% of what differs between tasks, and more the less is trusted.
        least = 0.02 * self.spread / max(min(self.trust.sum(), 1.0), 0.01) ** 2
        return tree.set_params(min_impurity_decrease=least, random_state=self.seed).fit(
            self.coded, self._outputs
        )

    def members(self, leaf: int) -> Ints:
        """List the past tasks in one leaf of ``tree``."""
        return np.flatnonzero(self.tree.apply(self.coded) == leaf)

    @property
    def _outputs(self) -> Floats:
        return self.scores if self.scores.shape[1] > 1 else self.scores[:, 0]

    @cached_property
    def _departures(self) -> Floats:
        """How the trees and the trend move each left-out task's weights away from equal ones."""
        n_tasks = len(self.leaves)
        shares, is_other = np.zeros((n_tasks, n_tasks)), ~np.eye(n_tasks, dtype=bool)
        for leaves, drawn in zip(self.leaves.T, self.forest.estimators_samples_, strict=True):
            unseen = np.setdiff1d(np.arange(n_tasks), drawn)  # out of bag
            together = (leaves[unseen, None] == leaves) & is_other[unseen]
            shares[unseen] += together / together.sum(axis=1, keepdims=True)
        counts = shares.sum(axis=1, keepdims=True)
        by_trees = np.where(counts > 0, shares / counts.clip(1e-9) - others(n_tasks), 0.0)
        by_trend = np.eye(n_tasks) - self.inverse / self.inverse.diagonal().clip(1e-12)[:, None]
        return np.array([by_trees, (by_trend - others(n_tasks)) * (n_tasks > 1)])


def others(n_tasks: int) -> Floats:
    """Give each task equal weights on all the others."""
    return (1 - np.eye(n_tasks)) / max(n_tasks - 1, 1)
