"""The samplers of the published method: sampling trees, and the random baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Protocol

import numpy as np

from skactive.inputs import Bools, Floats, Rng
from skactive.meta.tasks import normal_scores
from skactive.meta.trees import Node
from skactive.selection.trials import Candidate


@dataclass(frozen=True)
class Choices:
    """What may be tried: sets of at most ``max_size`` functions, with one of some settings."""

    names: list[str]
    max_size: int
    settings: list[dict[str, Any]]

    def named(self, chosen: Bools) -> list[str]:
        return list(compress(self.names, chosen))

    def draw(self, rng: Rng, chances: Floats | float = 0.5) -> Candidate:
        """Take each function with its chance."""
        priority = rng.random(len(self.names)) + chances
        size = np.clip(np.count_nonzero(priority > 1), 1, self.max_size)
        chosen = np.zeros(len(self.names), dtype=bool)
        chosen[np.argsort(-priority)[:size]] = True
        return Candidate(chosen, int(rng.integers(len(self.settings))))


class Sampler(Protocol):
    """Says what to try next, and hears how it went."""

    def propose(self, n: int) -> list[Candidate]:
        """Give up to ``n`` candidates; none if nothing is left to try."""

    def observe(self, candidate: Candidate, score: float) -> None:
        """Learn from a finished trial."""


class RandomSampler:
    """Take each function with probability one half."""

    def __init__(self, choices: Choices, rng: Rng) -> None:
        self.choices, self.rng = choices, rng

    def propose(self, n: int) -> list[Candidate]:
        return [self.choices.draw(self.rng) for _ in range(n)]

    def observe(self, candidate: Candidate, score: float) -> None:
        """Ignore the result."""


class TreeSampler:
    """Pick a leaf of the sampling tree by its upper confidence bound, and draw a set from it.

    The path to a leaf fixes some functions on or off; each other is drawn as often as the leaf's
    best sets held it. A leaf's mean on past tasks counts as one visit, and each trial adds its
    standardised score.
    """

    def __init__(self, choices: Choices, leaves: Sequence[Node], rng: Rng) -> None:
        self.choices, self.rng = choices, rng
        self.past = np.array([leaf.mean for leaf in leaves])
        self.chances = np.array([_chances(leaf, choices.names) for leaf in leaves])
        self.visited: list[int] = []
        self.scores: list[float] = []

    def propose(self, n: int) -> list[Candidate]:
        totals = self.past.copy()
        if self.scores:
            np.add.at(totals, self.visited, normal_scores(np.array(self.scores)))
        visits = 1.0 + np.bincount(np.array(self.visited, dtype=int), minlength=len(totals))
        means = totals / visits
        candidates = []
        for _ in range(n):
            bonus = np.sqrt(2 * np.log(len(self.visited) + 1) / visits)
            leaf = int(np.argmax(means + bonus))
            visits[leaf] += 1
            self.visited.append(leaf)
            candidates.append(self.choices.draw(self.rng, self.chances[leaf]))
        return candidates

    def observe(self, candidate: Candidate, score: float) -> None:
        self.scores.append(score)


def _chances(leaf: Node, names: list[str]) -> Floats:
    """A function that the past lacks is drawn as often as the average one."""
    usual = np.mean([leaf.shares[name] for name in names if name in leaf.shares] or [0.5])
    chances = {name: np.clip(leaf.shares.get(name, usual), 0.02, 0.98) for name in names}
    fixed = {str(side.code.column): float(side.above) for side in leaf.path}
    return np.array([fixed.get(name, chances[name]) for name in names])


class WholeSampler:
    """Propose all functions together, once."""

    def __init__(self, choices: Choices) -> None:
        self.left = [Candidate(np.ones(len(choices.names), dtype=bool))]

    def propose(self, n: int) -> list[Candidate]:
        return self.left

    def observe(self, candidate: Candidate, score: float) -> None:
        self.left = []
