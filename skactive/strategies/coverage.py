"""Strategies that pick the rows which stand in best for many others."""

from dataclasses import replace
from typing import Any

import numpy as np

from skactive.inputs import Floats, Ints, Rows, map_chunks, n_rows, take_rows
from skactive.linalg import nearest, squared_distances
from skactive.models.beliefs import Belief, ClassBelief
from skactive.models.beliefs.embedding import Embedder, reference_sample
from skactive.models.beliefs.neighbourhood import Neighbourhood, geometry, second_opinion
from skactive.strategies.base import (
    Request,
    Scores,
    Strategy,
    gaps_to_pending,
    narrowed,
    with_pending,
)
from skactive.strategies.batch import Batch, best_first, per_cost, sample_positions
from skactive.strategies.diversity import taken_rows
from skactive.strategies.uncertainty import Margin, closeness

_MOST_TARGETS = 2048
_WIDER_LIST, _PROBED_ROWS = 5, 256
_AUDITED_ROWS, _LEAST_NEGLECTED, _NEGLECTED_SHARE = 512, 10, 0.5
# The weight of a forest's probabilities. Boosting on few labels is nearly always sure of itself.
_OPINION_ON_BOOSTING, _OPINION_ON_OTHERS = 0.8, 0.3


class CoverageBatch(Batch):
    """Greedy facility location: each target counts by its most similar taken row.

    Parameters
    ----------
    similarity : ndarray of shape (targets, candidates)
    covered : ndarray of shape (targets,)
        The similarity of each target to the rows taken before.
    weights : ndarray of shape (targets,)
    scores : ndarray of shape (candidates,)
        A factor on each candidate's gain.
    """

    def __init__(
        self, similarity: Floats, covered: Floats, weights: Floats, scores: Floats
    ) -> None:
        super().__init__(scores)
        self.similarity, self.covered, self.weights = similarity, covered, weights
        self.totals = self._open(np.arange(len(covered)))

    def gains(self) -> Floats:
        return (np.maximum(self.totals, 0.0) + 1e-9) * self.scores

    def add(self, position: int) -> None:
        changed = np.flatnonzero(self.similarity[:, position] > self.covered)
        self.totals -= self._open(changed)
        self.covered[changed] = self.similarity[changed, position]
        self.totals += self._open(changed)

    def _open(self, targets: Any) -> Floats:
        """What each candidate would add to the cover of these targets."""
        totals = np.zeros(self.similarity.shape[1])
        for part in np.array_split(targets, 1 + len(targets) // 128):
            excess = self.similarity[part] - self.covered[part, None]
            totals += self.weights[part] @ np.maximum(excess, 0.0, out=excess)
        return totals


class Coverage(Strategy[Belief], name="coverage"):
    """Pick the rows that bring the pool closest to a labelled row (greedy k-medoids).

    This is how every strategy that needs a model starts, until one can be fitted. The score of a
    single row is the fall in the pool's mean squared distance to the nearest labelled row.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from skactive import ActiveLearner
    >>> X = [[0], [1], [2], [20], [21], [22]]
    >>> sorted((ActiveLearner(SVC(), "coverage").fit(X, [None] * 6).query(n=2) // 3).tolist())
    [0, 1]
    """

    needs_model = False
    screens_at_random = True

    def scores(self, belief: Belief, X: Rows, request: Request) -> Scores:
        embed = belief.embedder(X)
        targets, gaps = _targets_and_gaps(embed, X, belief.X, request)

        def fall(rows: Rows) -> Floats:
            return np.maximum(gaps - squared_distances(embed(rows), targets), 0.0).mean(axis=1)

        return map_chunks(fall, X, 2048)

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return max(_MOST_TARGETS, 3 * n)

    def start_batch(self, belief: Belief, X: Rows, scores: Scores, request: Request) -> Batch:
        embed = belief.embedder(X)
        targets, gaps = _targets_and_gaps(embed, X, taken_rows(belief, request), request)
        between = gaps_to_pending(embed, X, request)
        similarity = -squared_distances(targets, between.points)
        batch = CoverageBatch(similarity, -gaps, np.ones(len(gaps)), np.ones(len(scores)))
        batch.gaps = between
        return batch


class UncertainCoverage(Strategy[ClassBelief], name="uncertain_coverage"):
    """Cover the rows that the model is unsure of with as few labels as possible.

    This is the default for classification. Rows with a small margin are shortlisted, and each
    pick is the one that is most like many of them and that no labelled row already stands in
    for. Rows are alike if they share the leaves of a forest and lie close in its important
    features. While the model tells no rows apart, batches cover the whole pool. The score of a
    single row is that of :class:`Margin`.
    """

    tasks = ("classification",)
    needs_labels = True

    def scores(self, belief: ClassBelief, X: Rows, request: Request) -> Scores:
        return Margin().scores(belief, X, request)

    def screen(self, belief: ClassBelief, X: Rows, request: Request) -> Scores:
        scores = self.scores(belief, X, request)
        if geometry(belief, X).grown is None:
            return scores
        # A model can be sure and wrong, so a forest is asked about a wider list of rows.
        order = request.rng.permutation(len(scores))
        size = _WIDER_LIST * self.shortlist_size(len(scores), request.n)
        wide = order[best_first(per_cost(scores, request.cost)[order], size)]
        rows = take_rows(X, wide)
        if (opinion := second_opinion(belief, rows)) is None:
            return scores
        weight = _OPINION_ON_BOOSTING if belief.is_boosted else _OPINION_ON_OTHERS
        scores = np.zeros(len(scores))
        blend = (1 - weight) * belief.proba(rows) + weight * opinion
        scores[wide] = closeness(belief.by_question(blend)).mean(axis=1)
        return scores

    def select(self, belief: ClassBelief, X: Rows, request: Request) -> Ints:
        if request.diverse and _is_flat(belief, X):
            return Coverage().select(belief, X, request)
        if not request.diverse or not len(first := _neglected(belief, X, request)):
            return super().select(belief, X, request)
        rest = np.delete(np.arange(n_rows(X)), first)
        part = replace(narrowed(request, rest), n=request.n - len(first))
        if not part.n:
            return first
        part = with_pending(part, take_rows(X, first))
        return np.concatenate([first, rest[super().select(belief, take_rows(X, rest), part)]])

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return max(int(np.clip(n_candidates // 5, 300, 1000)), 3 * n)

    def start_batch(self, belief: ClassBelief, X: Rows, scores: Scores, request: Request) -> Batch:
        hood = Neighbourhood(belief, X)
        weights = ((scores + 1e-3) ** 2).astype(np.float32)
        chosen = sample_positions(len(scores), _MOST_TARGETS, request.rng)
        places = hood.place(X)
        targets = places.take(chosen)
        covered = hood.similarity(targets, hood.labelled).max(axis=1)
        if request.pending is not None:
            waiting = hood.similarity(targets, hood.place(request.pending))
            covered = np.maximum(covered, waiting.max(axis=1))
        batch = CoverageBatch(hood.similarity(targets, places), covered, weights[chosen], weights)
        batch.gaps = gaps_to_pending(hood.embed, X, request)
        return batch


def _is_flat(belief: ClassBelief, X: Rows) -> bool:
    """Whether the model's doubt is the same everywhere, as boosting's is until a leaf can fill."""
    if belief.forest is not None:
        return False
    return not np.ptp(belief.proba(reference_sample(X, _PROBED_ROWS)), axis=0).any()


def _neglected(belief: Belief, X: Rows, request: Request) -> Ints:
    """Rows that would be the nearest label of a large share of the pool, however sure the model.

    The share allowed falls as one over the root of the labels, so they take ever fewer picks.
    """
    sample, picks = sample_positions(n_rows(X), _AUDITED_ROWS, request.rng), list[int]()
    embed, taken = geometry(belief, X).embed, taken_rows(belief, request)
    points = embed(take_rows(X, sample))
    between, gaps = squared_distances(points, points), nearest(points, embed(taken))[0]
    least = max(_LEAST_NEGLECTED, _NEGLECTED_SHARE * len(sample) / np.sqrt(n_rows(taken)))
    cost = narrowed(request, sample).cost
    least = least if cost is None else least * np.maximum(cost / np.median(cost), 1)
    while len(picks) < -(-request.n // 3):
        captured = (between < gaps * (1 - 1e-6) - 1e-9).sum(axis=1)
        if not (captured >= least).any():
            break
        fall = np.maximum(gaps - between, 0).sum(axis=1)
        picks.append(int(np.argmax(per_cost(fall, cost) * (captured >= least))))
        gaps = np.minimum(gaps, between[picks[-1]])
    return sample[picks]


def _targets_and_gaps(
    embed: Embedder, X: Rows, taken: Rows, request: Request
) -> tuple[Floats, Floats]:
    """A sample of the pool, and the squared distance from each of its rows to a taken one."""
    chosen = sample_positions(n_rows(X), _MOST_TARGETS, request.rng)
    targets = embed(take_rows(X, chosen))
    if n_rows(taken):
        return targets, nearest(targets, embed(taken))[0]
    # Farther than any two rows are apart, so that the first pick is the pool's medoid.
    return targets, np.full(len(targets), np.sum(np.ptp(targets, axis=0) ** 2))
