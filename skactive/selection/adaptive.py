"""The adaptive sampler: breed many candidates, and try the one that the surrogate likes most."""

from itertools import combinations, islice

import numpy as np

from skactive.inputs import Bools, Floats, Ints, Rng
from skactive.meta.tasks import normal_scores
from skactive.selection.samplers import Choices
from skactive.selection.score_model import Points, ScoreModel
from skactive.selection.trials import Candidate, SearchProblem

N_FRESH, N_BRED, N_PARENTS = 40, 90, 5
#: Standard deviations of optimism. Scores are flat near a good set, so timid search stalls.
EXPLORATION = 2.0
#: In a long search the surrogate sees this many of the best trials, and of the latest.
MEMORY = 100


class AdaptiveSampler:
    """Start from each function's prior effect, if any; learn from each trial; never repeat."""

    def __init__(
        self, choices: Choices, problem: SearchProblem, prior: Floats | None, rng: Rng
    ) -> None:
        self.choices, self.rng = choices, rng
        self.n_functions = len(choices.names)
        self.surrogate = ScoreModel(problem, prior, self._draw(300, np.zeros(1)), rng)
        hints = self.surrogate.prior, self.surrogate.alignments()
        self.hints = np.array(list(map(normal_scores, hints))) * (prior is not None)
        self.tried: list[Candidate] = []
        self.scores: list[float] = []
        self.seen: set[tuple[bytes, int]] = set()

    def propose(self, n: int) -> list[Candidate]:
        first = len(self.tried)
        while len(self.tried) < first + n and (pool := self._breed() or self._leftovers()):
            scores = np.array(self.scores)
            rows = np.arange(len(self.tried))
            rows = np.union1d(np.argsort(-scores, kind="stable")[:MEMORY], rows[-MEMORY:])
            if self.tried:
                tried = self._locate([self.tried[row] for row in rows])
                known = scores[rows[rows < len(scores)]]
                mean, spread = self.surrogate.predict(self._locate(pool), tried, known)
                promise = mean + EXPLORATION * spread
            else:
                promise = self._locate(pool).trends @ self.surrogate.slopes
            self.tried.append(pool[int(promise.argmax())])
            self.seen.add(self.tried[-1].key)
        return self.tried[first:]

    def observe(self, candidate: Candidate, score: float) -> None:
        self.scores.append(score)

    def _locate(self, candidates: list[Candidate]) -> Points:
        masks = np.array([candidate.chosen for candidate in candidates])
        return self.surrogate.locate(masks, np.array([c.setting for c in candidates]))

    def _draw(self, n: int, appeal: Floats) -> Bools:
        """Draw sets of all sizes, leaning more or less on the functions' appeal."""
        largest = min(self.choices.max_size, max(8, self.n_functions // 2), self.n_functions)
        smallest = 2 if largest > 8 else 1
        sizes = np.exp(self.rng.uniform(np.log(smallest), np.log(largest), (n, 1))).round()
        priority = appeal * self.rng.uniform(0.3, 3, (n, 1))
        priority = priority + self.rng.gumbel(size=(n, self.n_functions))
        return (-priority).argsort(axis=1).argsort(axis=1) < sizes

    def _breed(self) -> list[Candidate]:
        """List untried candidates: fresh draws, and variations on the best trials."""
        has_parents = len(self.scores) >= 3
        n_fresh = N_FRESH if has_parents else N_FRESH + N_BRED
        # The past favours wide functions, so draws also follow the data at hand, or neither.
        appeal = self.rng.dirichlet([1, 1], n_fresh) @ self.hints
        appeal[: n_fresh // 4] = 0.0
        # A function that is constant on this data cannot help, so it is drawn last.
        masks = self._draw(n_fresh, appeal - 1e3 * (self.surrogate.widths == 0))
        settings = self.rng.integers(len(self.choices.settings), size=N_FRESH + N_BRED)
        if has_parents:
            children, inherited = self._children(masks)
            masks = np.vstack([masks, children])
            settings[-N_BRED // 2 :] = inherited[-N_BRED // 2 :]
        sizes = masks.sum(axis=1)
        valid = (sizes > 0) & (sizes <= self.choices.max_size)
        pool = map(Candidate, masks[valid], settings[valid].tolist())
        # A view would keep its whole pool in memory for as long as the trial is kept.
        return [Candidate(c.chosen.copy(), c.setting) for c in pool if c.key not in self.seen]

    def _children(self, strangers: Bools) -> tuple[Bools, Ints]:
        """Cross the best sets with each other or with fresh ones, then drop and add a few."""
        rng, column, shape = self.rng, (N_BRED, 1), (N_BRED, self.n_functions)
        order = np.argsort(-np.array(self.scores), kind="stable")
        best = [self.tried[row] for row in order[:N_PARENTS]]
        elite, picks = np.array([c.chosen for c in best]), rng.integers(len(best), size=N_BRED)
        parents = elite[picks]
        is_elite = rng.random(column) < 0.5
        mates = np.where(is_elite, rng.choice(elite, N_BRED), rng.choice(strangers, N_BRED))
        crossed = np.where(rng.random(shape) < rng.choice([0, 0.15, 0.4], column), mates, parents)
        dropping = rng.integers(3, size=column) / np.maximum(parents.sum(axis=1, keepdims=True), 2)
        weights = self.surrogate.widths**0.25
        adding = rng.integers(3, size=column) * weights / (weights.sum() or 1.0)
        luck = rng.random(shape)
        children = np.where(crossed, luck > dropping, luck < adding)
        return children, np.array([c.setting for c in best])[picks]

    def _leftovers(self) -> list[Candidate]:
        """List untried candidates in order, for a space so small that breeding finds none."""
        functions = np.arange(self.n_functions)
        everything = (
            Candidate(np.isin(functions, members), setting)
            for size in range(1, self.choices.max_size + 1)
            for members in combinations(functions, size)
            for setting in range(len(self.choices.settings))
        )
        return list(islice((c for c in everything if c.key not in self.seen), N_FRESH))
