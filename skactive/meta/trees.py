"""Read a fitted tree as conditions in the user's units, and grow a sampling tree."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeRegressor

from skactive.inputs import Floats
from skactive.meta.coding import Code, Coding


class Condition(NamedTuple):
    """One side of a split."""

    code: Code
    threshold: float
    above: bool

    def __str__(self) -> str:
        return self.code.describe(self.threshold, self.above)


@dataclass(frozen=True)
class Node:
    """A node of a tree: the conditions that lead to it, and the mean and count of its rows.

    In a leaf of a sampling tree, ``shares`` says how often its best rows have each indicator on.
    """

    number: int
    path: tuple[Condition, ...]
    is_leaf: bool
    mean: float
    count: int
    shares: Mapping[Hashable, float] = field(default_factory=dict, repr=False)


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


def sampling_nodes(coding: Coding, coded: Floats, scores: Floats, seed: int) -> list[Node]:
    """Fit a regression tree from what was tried to its standardised score, and list its nodes."""
    size = max(2, len(scores) // 200)
    tree = DecisionTreeRegressor(max_leaf_nodes=64, min_samples_leaf=size, random_state=seed)
    leaves = tree.fit(coded, scores).apply(coded)
    numeric = {code.column: at for at, code in enumerate(coding.codes) if code.values is not None}

    def with_shares(leaf: Node) -> Node:
        rows = np.flatnonzero(leaves == leaf.number)
        best = rows[scores[rows] >= np.quantile(scores[rows], 0.75)]
        means = pd.DataFrame(coded[best][:, list(numeric.values())], columns=list(numeric)).mean()
        return replace(leaf, shares=means.dropna().to_dict())

    return [with_shares(node) if node.is_leaf else node for node in walk(tree, coding)]
