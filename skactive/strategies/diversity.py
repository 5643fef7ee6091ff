"""Strategies that spread labels by the geometry of the pool."""

import warnings
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import row_norms

from skactive.inputs import Floats, Ints, Rng, Rows, check_count, draw_seed, row_keys
from skactive.inputs.rows import concat_rows, map_chunks, n_rows
from skactive.linalg import nearest, squared_distances
from skactive.models.beliefs import Belief, ClassBelief, RegressionBelief
from skactive.models.beliefs.embedding import Embedder, reference_sample
from skactive.strategies.base import Request, Scores, Strategy
from skactive.strategies.batch import Batch, Gaps

_MOST_CORESET_ROWS = 100_000
_MOST_NEIGHBOUR_ROWS = 4096
_LLOYD_STEPS = 5


class CoreSet(Strategy[Belief], name="coreset"):
    """Pick the row farthest from all that are labelled (greedy k-centre; Sener and Savarese, 2018).

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skactive import ActiveLearner
    >>> X = [[x] for x in range(9)]
    >>> ActiveLearner(Ridge(), "coreset").fit(X, [1.0] + [None] * 8).query(n=2)
    array([8, 4])
    """

    needs_model = False

    def scores(self, belief: Belief, X: Rows, request: Request) -> Scores:
        embed = self._embedder(belief, X)
        centres = _centres(embed, belief.X, X)
        return np.sqrt(map_chunks(lambda rows: nearest(embed(rows), centres)[0], X))

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return _MOST_CORESET_ROWS

    def start_batch(self, belief: Belief, X: Rows, scores: Scores, request: Request) -> Batch:
        embed = self._embedder(belief, X)
        centres = _centres(embed, taken_rows(belief, request), X)
        return _FarthestBatch(Gaps(embed(X), centres))

    def _embedder(self, belief: Belief, X: Rows) -> Embedder:
        return belief.embedder(X)


class LCMD(CoreSet, name="lcmd"):
    """Pick the farthest row of the largest cluster around a labelled row.

    A cluster's size is its sum of squared distances. For a forest regressor rows are compared by
    the trees' predictions. The score of a single row is its distance to the nearest labelled row.

    References
    ----------
    Holzmüller, D., Zaverkin, V., Kästner, J. and Steinwart, I. (2023). A framework and benchmark
    for deep batch active learning for regression. JMLR 24.
    """

    screens_at_random = True

    def shortlist_size(self, n_candidates: int, n: int) -> int:
        return Strategy.shortlist_size(self, n_candidates, n)

    def start_batch(self, belief: Belief, X: Rows, scores: Scores, request: Request) -> Batch:
        embed = self._embedder(belief, X)
        centres = _centres(embed, taken_rows(belief, request), X)
        return _LargestClusterBatch(embed(X), centres)

    def _embedder(self, belief: Belief, X: Rows) -> Embedder:
        if not isinstance(belief, RegressionBelief) or belief.forest is None:
            return super()._embedder(belief, X)
        return lambda X: np.moveaxis(belief.members(X), 1, 0).reshape(n_rows(X), -1)


class BADGE(Strategy[ClassBelief], name="badge"):
    """Seed k-means++ on the loss gradients that the predicted labels give (Ash et al., 2020).

    The gradient is that of a linear layer on the standardised features. The score of a single
    row is its length.
    """

    tasks = ("classification",)

    def scores(self, belief: ClassBelief, X: Rows, request: Request) -> Scores:
        embed = belief.embedder(X)

        def length(rows: Rows) -> Floats:
            errors, inputs = _gradient_factors(belief, embed, rows)
            return row_norms(errors) * row_norms(inputs)

        return map_chunks(length, X, belief.chunk_size)

    def start_batch(self, belief: ClassBelief, X: Rows, scores: Scores, request: Request) -> Batch:
        rows = X if request.pending is None else concat_rows([X, request.pending])
        factors = _gradient_factors(belief, belief.embedder(X), rows)
        return _SeedingBatch(*factors, len(scores), request.rng)


class TypiClust(Strategy[Belief], name="typiclust"):
    """Pick the most typical row of each large cluster with no label (Hacohen et al., 2022).

    The score of a single row is its typicality: one over the mean distance to its neighbours.

    Parameters
    ----------
    n_neighbors : int, default=20
        They are sought among at most 4,096 rows of the pool.
    """

    needs_model = False
    screens_at_random = True

    def __init__(self, n_neighbors: int = 20) -> None:
        self.n_neighbors = n_neighbors

    def scores(self, belief: Belief, X: Rows, request: Request) -> Scores:
        embed = belief.embedder(X)
        sample = embed(reference_sample(X, _MOST_NEIGHBOUR_ROWS))
        return map_chunks(lambda rows: self._typicality(embed(rows), sample), X)

    def start_batch(self, belief: Belief, X: Rows, scores: Scores, request: Request) -> Batch:
        embed, taken = belief.embedder(X), taken_rows(belief, request)
        points, size = embed(X), len(scores)
        if n_rows(taken):
            points = np.vstack([points, embed(reference_sample(taken, size))])
        clusters = _cluster(points, len(points) - size + request.n, request.rng)
        labels = np.bincount(clusters[size:], minlength=clusters.max() + 1)
        typicality = np.zeros(size)
        for cluster in np.flatnonzero(labels == 0):
            if (members := points[:size][is_member := clusters[:size] == cluster]).size:
                typicality[is_member] = self._typicality(members, members)
        return _ClusterBatch(typicality, clusters[:size], labels)

    def _typicality(self, points: Floats, sample: Floats) -> Floats:
        count = min(check_count(self.n_neighbors, "n_neighbors"), len(sample) - 1)

        def mean_distance(part: Floats) -> Floats:
            closest = np.partition(squared_distances(part, sample), count, axis=1)[:, : count + 1]
            return np.sqrt(closest).sum(axis=1) / max(count, 1)  # itself adds nothing

        return 1 / (map_chunks(mean_distance, points, 256) + 1e-6)


class _FarthestBatch(Batch):
    gaps: Gaps

    def __init__(self, gaps: Gaps) -> None:
        self.gaps = gaps

    def gains(self) -> Floats:
        return np.sqrt(self.gaps.squared)


class _LargestClusterBatch(Batch):
    def __init__(self, points: Floats, centres: Floats) -> None:
        self.between = Gaps(points)
        self.squared, self.owner = nearest(points, centres)

    def gains(self) -> Floats:
        sizes = np.bincount(self.owner, self.squared)[self.owner]
        return sizes + 1e-9 * self.squared

    def add(self, position: int) -> None:
        squared = self.between.to(position)
        self.owner[squared < self.squared] = self.owner.max() + 1
        np.minimum(self.squared, squared, out=self.squared)


class _SeedingBatch(Batch):
    """k-means++ on outer products, which are never formed. Rows past ``size`` are pending."""

    def __init__(self, errors: Floats, inputs: Floats, size: int, rng: Rng) -> None:
        self.errors, self.inputs, self.size, self.rng = errors, inputs, size, rng
        self.norms = row_norms(errors, squared=True) * row_norms(inputs, squared=True)
        self.squared: Floats | None = None
        for position in range(size, len(errors)):
            self.add(position)

    def gains(self) -> Floats:
        if self.squared is None:
            return np.asarray(self.norms[: self.size])
        # Exponential race: the argmax is a draw in proportion to the squared distance.
        return self.squared[: self.size] / self.rng.exponential(size=self.size)

    def add(self, position: int) -> None:
        inner = (self.errors @ self.errors[position]) * (self.inputs @ self.inputs[position])
        squared = np.abs(self.norms + self.norms[position] - 2 * inner)
        self.squared = squared if self.squared is None else np.minimum(self.squared, squared)


class _ClusterBatch(Batch):
    """Ranks by fewest labels in the cluster, then by its size, then by typicality."""

    def __init__(self, typicality: Floats, clusters: Any, labels: Any) -> None:
        sizes = np.bincount(clusters)[clusters]
        super().__init__((sizes + typicality / (1 + typicality)) / (len(clusters) + 1))
        self.clusters, self.labels = clusters, labels

    def gains(self) -> Floats:
        return self.scores + self.labels.max() - self.labels[self.clusters]

    def add(self, position: int) -> None:
        self.labels[self.clusters[position]] += 1


def taken_rows(belief: Belief, request: Request) -> Rows:
    """The rows that are labelled or pending."""
    return belief.X if request.pending is None else concat_rows([request.pending, belief.X])


def _centres(embed: Embedder, taken: Rows, X: Rows) -> Floats:
    """Where the taken rows lie; with none, the middle of the pool."""
    if n_rows(taken):
        return embed(taken)
    return embed(reference_sample(X)).mean(axis=0, keepdims=True)


def _gradient_factors(belief: ClassBelief, embed: Embedder, rows: Rows) -> tuple[Floats, Floats]:
    errors = np.array(belief.proba(rows))
    errors[np.arange(len(errors)), errors.argmax(axis=1)] -= 1
    return errors, np.column_stack([embed(rows), np.ones(len(errors))])


def _cluster(points: Floats, n_clusters: int, rng: Rng) -> Ints:
    size = min(n_clusters, len(np.unique(row_keys(points))))
    kmeans = KMeans(size, max_iter=_LLOYD_STEPS, random_state=draw_seed(rng))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # near duplicates
        return kmeans.fit_predict(points)
