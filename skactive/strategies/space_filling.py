"""Designs that spread runs evenly and ignore the results."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.stats import qmc, rankdata

from skactive.inputs import Floats, Ints, Rows, concat_rows, n_rows, row_keys
from skactive.models.beliefs import Belief
from skactive.strategies.base import Request, Scores, Strategy

_HYPERCUBE_TRIES = 16
_MOST_DISTANCES = 2**18


class SpaceFilling(Strategy[Belief]):
    """A design in the unit cube. Among candidates, the nearest to each of its points is picked."""

    needs_model = False
    space_filling = True

    def scores(self, belief: Belief, X: Rows, request: Request) -> Scores:
        points, taken = _in_cube(belief, X, request)
        return -np.asarray(cdist(self.extend(taken, 1, belief.seed), points)[0])

    def select(self, belief: Belief, X: Rows, request: Request) -> Ints:
        points, taken = _in_cube(belief, X, request)
        # Each copy of a row counts as farther away than any point of the cube.
        keys = pd.Series(row_keys(X))
        handicap = points.shape[1] * keys.groupby(keys).cumcount().to_numpy(dtype=float)
        picks = []
        for target in self.extend(taken, request.n, belief.seed):
            picks.append(np.argmin(cdist([target], points, "sqeuclidean")[0] + handicap))
            handicap[picks[-1]] = 0.0 if request.replicates else np.inf
        return np.array(picks, dtype=np.intp)


class Sobol(SpaceFilling, name="sobol"):
    """Follow one scrambled Sobol sequence, so that the runs are even whenever one stops."""

    def extend(self, taken: Floats, n: int, seed: int) -> Floats:
        start, stop = len(taken), len(taken) + n
        sequence = qmc.Sobol(taken.shape[1], rng=seed).random_base2((stop - 1).bit_length())
        return np.asarray(sequence[start:stop])


class LatinHypercube(SpaceFilling, name="latin_hypercube"):
    """Cut each factor into as many slices as there are runs, and put new runs in empty slices.

    Of several such designs, the one whose closest pair of runs is farthest apart is kept.
    """

    def extend(self, taken: Floats, n: int, seed: int) -> Floats:
        rng = np.random.default_rng([seed, len(taken)])
        total, d = len(taken) + n, taken.shape[1]
        occupied = np.zeros((total, d))
        occupied[np.clip(taken * total, 0, total - 1).astype(np.intp), np.arange(d)] = 1.0
        tries = min(_HYPERCUBE_TRIES, _MOST_DISTANCES // (n * total))
        slices = np.argsort(occupied + rng.random((max(tries, 1), total, d)), axis=1)[:, :n]
        designs = (slices + rng.random(slices.shape)) / total

        def closest_pair(design: Floats) -> float:
            distances = cdist(design, np.vstack([design, taken]))
            np.fill_diagonal(distances, np.inf)
            return float(distances.min())

        return np.asarray(max(designs, key=closest_pair) if tries > 1 else designs[0])


def _in_cube(belief: Belief, X: Rows, request: Request) -> tuple[Floats, Floats]:
    """The candidates, and the rows measured or pending, by their rank in each coordinate."""
    embed = belief.embedder(X)
    groups = [rows for rows in (X, belief.X, request.pending) if rows is not None]
    points = concat_rows([embed(rows) for rows in groups if n_rows(rows)])
    ranks = (rankdata(points, axis=0) - 0.5) / len(points)
    return ranks[: n_rows(X)], ranks[n_rows(X) :]
