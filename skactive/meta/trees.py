"""The two levels of trees: meta trees over tasks, and a sampling tree under each meta leaf."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from skactive.inputs import Floats, Ints
from skactive.meta.coding import Code, Coding

#: The share of weight spread over all tasks, so that new results can revive any of them.
WEIGHT_FLOOR = 0.05


class Condition(NamedTuple):
    """One side of a split."""

    code: Code
    threshold: float
    above: bool

    def __str__(self) -> str:
        return self.code.describe(self.threshold, self.above)


@dataclass(frozen=True)
class Node:
    """A node of a tree: the conditions that lead to it, and the mean and count of its rows."""

    number: int
    path: tuple[Condition, ...]
    is_leaf: bool
    mean: float
    count: int


def walk(
    tree: DecisionTreeRegressor, coding: Coding, number: int = 0, path: tuple[Condition, ...] = ()
) -> Iterator[Node]:
    """Visit the nodes of a fitted tree, each before its children."""
    nodes = tree.tree_
    children = nodes.children_left[number], nodes.children_right[number]
    is_leaf = bool(children[0] == children[1])
    yield Node(number, path, is_leaf, nodes.value[number].mean(), nodes.n_node_samples[number])
    if not is_leaf:
        for above, child in zip((False, True), children, strict=True):
            side = Condition(coding.codes[nodes.feature[number]], nodes.threshold[number], above)
            yield from walk(tree, coding, child, (*path, side))


class MetaTrees:
    """Regression trees from tasks' meta-features to how the tasks respond.

    ``tree`` is the one that people read and whose leaves root the sampling trees. A single tree
    on a few dozen tasks is noisy, so weights come from it together with bootstrapped copies.
    """

    def __init__(self, descriptions: pd.DataFrame, profiles: Floats, n_trees: int, seed: int):
        self.coding = Coding(descriptions)
        coded = self._code(descriptions)
        limits = {
            "min_samples_leaf": max(1, int(len(profiles) ** 0.5 / 1.2)),
            # Tasks that respond alike stay together: a split must explain 2% of what differs.
            "min_impurity_decrease": 0.02 * max(profiles.var(axis=0).mean(), 0.05),
            "random_state": seed,
        }
        self.tree = DecisionTreeRegressor(max_depth=3, **limits).fit(coded, profiles)
        self.trees = [self.tree]
        if self.coding.codes:
            # A Bayesian bootstrap keeps every task in every tree, which matters when there are few.
            rng = np.random.default_rng(seed)
            for shares in rng.exponential(size=(n_trees - 1, len(profiles))):
                self.trees.append(DecisionTreeRegressor(**limits).fit(coded, profiles, shares))
        self.leaves = self._leaves(coded)

    def weights(self, description: pd.DataFrame | None) -> Floats:
        """Weigh the past tasks by how often they share a leaf with the described one."""
        if description is None:
            return np.full(len(self.leaves), 1 / len(self.leaves))
        return self._weights(self._leaves(self._code(description))[0])

    def weights_among_tasks(self) -> Floats:
        """Give each past task's weights on all of them, one row a task."""
        return np.array([self._weights(leaves) for leaves in self.leaves])

    def neighbours(self, description: pd.DataFrame | None) -> Ints:
        """List the past tasks in the described task's leaf of the meta tree."""
        if description is None:
            return np.arange(len(self.leaves))
        return self.members(self.tree.apply(self._code(description))[0])

    def members(self, leaf: int) -> Ints:
        """List the past tasks in one leaf of the meta tree."""
        return np.flatnonzero(self.leaves[:, 0] == leaf)

    def _weights(self, leaves: Ints) -> Floats:
        together = self.leaves == leaves
        shares = (together / together.sum(axis=0)).mean(axis=1)
        return (1 - WEIGHT_FLOOR) * shares + WEIGHT_FLOOR / len(shares)

    def _code(self, descriptions: pd.DataFrame) -> Floats:
        if not self.coding.codes:
            return np.zeros((len(descriptions), 1))  # nothing to split on: one leaf
        return self.coding.apply(descriptions)

    def _leaves(self, coded: Floats) -> Ints:
        return np.column_stack([tree.apply(coded) for tree in self.trees])


def grow_sampling_tree(coded: Floats, scores: Floats, seed: int) -> DecisionTreeRegressor:
    """Fit a regression tree from what was tried to its standardised score."""
    leaf = max(2, len(scores) // 200)
    tree = DecisionTreeRegressor(max_leaf_nodes=64, min_samples_leaf=leaf, random_state=seed)
    return tree.fit(coded, scores)
