"""Inner products of scaled features, which add over functions.

Rows are a fold's training series followed by its test series.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from skactive.inputs import Bools, Floats, Ints

#: A narrower function is multiplied out in each trial, which is quicker than adding a matrix.
MIN_STORED_WIDTH = 16


@dataclass(frozen=True)
class Gram:
    """All that a kernel or linear model needs to know about one set of functions on one fold."""

    products: Floats  # (rows, training rows)
    norms: Floats  # squared, (rows,)
    n_columns: int
    training_sum: float

    @property
    def n_train(self) -> int:
        return int(self.products.shape[1])

    @property
    def variance(self) -> float:
        """The variance of all entries of the training table."""
        size = self.n_train * self.n_columns
        return float(self.norms[: self.n_train].sum() / size - (self.training_sum / size) ** 2)

    def squared_distances(self) -> Floats:
        distances = -2 * self.products
        distances += self.norms[:, None]
        distances += self.norms[: self.n_train]
        return distances

    def coordinates(self) -> Floats:
        """Give the rows few columns, keeping every distance and product with a training row."""
        factor, pivots, rank, _ = dpstrf(self.products[: self.n_train], lower=True)
        spanning = self.products[:, pivots[:rank] - 1]
        inside = solve_triangular(factor[:rank, :rank], spanning.T, lower=True).T
        outside = np.sqrt(np.maximum(self.norms - (inside**2).sum(axis=1), 0.0))
        outside[: self.n_train] = 0.0
        return np.column_stack([inside, outside])


class FunctionGrams:
    """One fold's scaled table, with the products of its widest functions worked out once."""

    def __init__(self, scaled: Floats, n_train: int, owners: Ints, max_bytes: float) -> None:
        self.n_train = n_train
        self.widths = np.bincount(owners)
        widest = np.argsort(-self.widths, kind="stable")
        widest = widest[: int(max_bytes / (8 * len(scaled) * n_train))]
        stored = widest[self.widths[widest] >= MIN_STORED_WIDTH]
        self.products = {}
        self.norms = np.empty((len(self.widths), len(scaled)))
        for function in range(len(self.widths)):
            block = scaled[:, owners == function]
            self.norms[function] = np.einsum("ij,ij->i", block, block)
            if function in stored:
                self.products[function] = block @ block[:n_train].T
        self.sums = np.bincount(owners, scaled[:n_train].sum(axis=0))
        loose = ~np.isin(owners, stored)
        self.loose_columns = np.ascontiguousarray(scaled[:, loose].T)
        self.loose_owners = owners[loose]

    def of(self, chosen: Bools) -> Gram:
        """Add up the chosen functions."""
        chosen = chosen[: len(self.widths)]
        columns = self.loose_columns[chosen[self.loose_owners]]
        products = columns.T @ columns[:, : self.n_train]
        for function, matrix in self.products.items():
            if chosen[function]:
                products += matrix
        n_columns, total = int(chosen @ self.widths), float(chosen @ self.sums)
        return Gram(products, chosen @ self.norms, n_columns, total)
