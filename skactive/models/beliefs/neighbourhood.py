"""Which rows a label teaches the model about.

A label reaches the rows that fall into the same leaves of a forest and that lie close by in the
features which the forest finds important. Forests bring their own trees; for any other model a
small forest is grown on the labelled rows.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils import check_array

from skactive.inputs import Array, Floats, Ints, Rows, concat_rows, map_chunks
from skactive.linalg import squared_distances
from skactive.models.beliefs.base import Belief
from skactive.models.beliefs.classification import ClassBelief
from skactive.models.beliefs.embedding import Embedder, reference_sample, scale_sample
from skactive.models.beliefs.multilabel import as_pairs

_MOST_TREES = 50
_GROWN_TREES = 30
_MOST_ROWS_PER_TREE = 2000
_MOST_SPLIT_FEATURES = 64
_MOST_SPLIT_WORK = 300  # classes times the features tried at a split
_MOST_LABELLED = 4096
_IMPORTANCE_FLOOR = 0.3


class Geometry(NamedTuple):
    """A map from rows to ``width`` numbers, and a forest on those unless the model is one."""

    embed: Embedder
    grown: Any
    width: int


class Places(NamedTuple):
    """Rows by their leaf in each tree (trees, rows) and their weighted coordinates (rows, d)."""

    leaves: Ints
    points: Floats

    def take(self, positions: Ints | list[int] | slice) -> "Places":
        """Keep some of the rows."""
        return Places(self.leaves[:, positions], self.points[positions])


class Neighbourhood:
    """A similarity between rows, scaled to the gaps that the labelled rows leave in ``pool``."""

    def __init__(self, belief: Belief, pool: Rows) -> None:
        self.belief = belief
        self.embed, self.grown, width = geometry(belief, pool)
        forest = self.grown if belief.forest is None else belief.forest
        self.trees = [] if forest is None else forest.estimators_[:_MOST_TREES]

        self.importance = np.full(width, _IMPORTANCE_FLOOR / width)
        if forest is not None and forest.n_features_in_ == width:
            self.importance += np.mean([t.feature_importances_ for t in self.trees], axis=0)
        self.labelled = self.place(reference_sample(belief.X, _MOST_LABELLED))
        sample = self._points(self.embed(reference_sample(pool, 256)))
        gaps = squared_distances(sample, self.labelled.points).min(axis=1)
        self.reach = float(np.median(gaps)) + 1e-4 * float(sample.var(axis=0).sum()) or 1.0

    def place(self, X: Rows) -> Places:
        """Describe rows for ``similarity``."""
        embedded = self.embed(X)
        leaves = np.zeros((1, len(embedded)), dtype=np.uint8)
        if self.trees:
            seen = self.belief.features(X) if self.grown is None else embedded
            seen = check_array(seen, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
            leaves = np.array([tree.apply(seen, check_input=False) for tree in self.trees])
            most = max(tree.tree_.node_count for tree in self.trees)
            leaves = leaves.astype(np.min_scalar_type(most))
        return Places(leaves, self._points(embedded))

    def similarity(self, left: Places, right: Places) -> Floats:
        """One for equal rows, falling to zero; of shape (left, right)."""

        def block(positions: Ints) -> Floats:
            part = left.take(positions)
            shared = np.zeros((len(positions), len(right.points)), dtype=np.uint8)
            for ours, theirs in zip(part.leaves, right.leaves, strict=True):
                shared += (ours[:, None] == theirs).view(np.uint8)
            falloff = squared_distances(part.points, right.points)
            falloff *= len(left.leaves) / self.reach
            falloff += len(left.leaves)
            return shared / falloff

        return map_chunks(block, np.arange(len(left.points)), 1 + 2**17 // len(right.points))

    def _points(self, embedded: Floats) -> Floats:
        return np.asarray(embedded * self.importance**0.25, dtype=np.float32)


def geometry(belief: Belief, pool: Rows) -> Geometry:
    """A belief's embedding and any forest grown on it, made once, from the first pool given."""
    if "_geometry" not in (kept := vars(belief)):
        embed = belief.embedder(concat_rows([scale_sample(pool), scale_sample(belief.X)]))
        labelled = embed(belief.X)
        grown = _grow_forest(belief, labelled) if belief.forest is None else None
        kept["_geometry"] = Geometry(embed, grown, labelled.shape[1])
    return kept["_geometry"]


def second_opinion(belief: ClassBelief, X: Rows) -> Floats | None:
    """The probabilities by a forest that was grown beside the model, if there is one."""
    embed, grown, _ = geometry(belief, X)
    if grown is None or (belief.y.ndim == 1 and set(belief.classes) != set(belief.y)):
        return None
    proba = grown.predict(embed(X))
    return proba if belief.y.ndim == 1 else as_pairs(proba)


def standard_responses(y: Array, values: Floats) -> Floats:
    """Responses of shape (rows, outputs), in standard deviations of the labelled ``y``."""
    known = y.astype(float).reshape(len(y), -1)
    spread = known.std(axis=0)
    centred = values.astype(float).reshape(len(values), -1) - known.mean(axis=0)
    return centred / np.where(spread > 0, spread, 1.0)


def _grow_forest(belief: Belief, labelled: Floats) -> Any:
    if belief.task == "regression":
        # Rounded, or the last digits would settle ties between splits differently in other units.
        targets = standard_responses(belief.y, belief.y).squeeze().round(6)
        share = min(1.0, _MOST_SPLIT_FEATURES / labelled.shape[1])
    else:
        # Squared error on indicators is the Gini criterion.
        targets = belief.y if belief.y.ndim > 1 else belief.y[:, None] == np.unique(belief.y)
        share = labelled.shape[1] ** -0.5
        # Every split weighs every class, so with many the forest would cost most of a query.
        if not 1 < targets.shape[1] <= _MOST_SPLIT_WORK * share:
            return None
    most = _MOST_ROWS_PER_TREE if len(labelled) > _MOST_ROWS_PER_TREE else None
    forest = RandomForestRegressor(_GROWN_TREES, max_features=share, max_samples=most)
    return forest.set_params(random_state=belief.seed).fit(labelled, targets, belief.weight)
