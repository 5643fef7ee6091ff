"""A stratified random sample of a pool, which can grow a batch at a time.

Rows are sorted by how much they are expected to move the score, and cut into strata that add
alike to its variance (Dalenius and Hodges, 1959). The allocation never depends on the labels, which
is what keeps the estimate unbiased over several rounds.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from skactive.inputs import Bools, Floats, Ints, Rng
from skactive.learning.estimates import Scoring

_N_STRATA = 16
_EVEN_SHARE, _EVEN_SHARE_OF_NUMBERS = 0.2, 0.7  # of the labels, in case the model's doubt misleads
_FALL_WITH_RANK = 5.0


@dataclass(frozen=True)
class Strata:
    """The stratum of each row, its random place within it, and each stratum's claim to labels."""

    stratum: Ints
    place: Ints
    claims: Floats

    def draw(self, n: int, is_open: Bools, is_counted: Bools) -> Ints:
        """The next open rows, by Neyman allocation in whole numbers (Wright, 2012)."""
        rows = np.flatnonzero(is_open)
        rows = rows[np.lexsort([self.place[rows], self.stratum[rows]])]
        own = self.stratum[rows]
        before = np.bincount(self.stratum[is_counted], minlength=len(self.claims))[own]
        before += np.arange(len(rows)) - np.searchsorted(own, own)
        # In the first turn, the strata come in an order of which any first part is spread out.
        spread = np.where(before, 0.0, own * (np.sqrt(5) - 1) / 2 % 1)
        order = np.lexsort([spread, np.sqrt(before * (before + 1.0)) / self.claims[own]])
        if len(rows) < n:
            warnings.warn(f"Asked for {n} rows, but only {len(rows)} are left.", stacklevel=3)
        return rows[order[:n]]

    def is_leading(self, is_seen: Bools) -> Bools:
        """Mark the rows that come before every unseen row of their stratum."""
        first = np.full(len(self.claims), len(self.place))
        np.minimum.at(first, self.stratum[~is_seen], self.place[~is_seen])
        return self.place < first[self.stratum]

    def weights(self, rows: Ints, is_drawn: Bools) -> tuple[Floats, Ints]:
        """How many rows each labelled one stands for, and its stratum; -1 if it was not drawn."""
        size, own = len(self.claims), self.stratum[rows]
        if not len(sampled := np.unique(own[is_drawn])):
            raise ValueError("An estimate needs labels for some of the rows that query gives.")
        left = np.bincount(self.stratum, minlength=size) - np.bincount(own, minlength=size)
        # A stratum without a label yet is merged with the nearest that has one.
        nearest = sampled[np.abs(np.arange(size)[:, None] - sampled).argmin(axis=1)]
        counts = np.maximum(np.bincount(own[is_drawn], minlength=size), 1)
        each = 1 + np.bincount(nearest, left, size) / counts
        return np.where(is_drawn, each[own], 1.0), np.where(is_drawn, own, -1)


def stratify(scoring: Scoring, rng: Rng) -> Strata:
    """Cut a pool into strata, within predicted classes if there are two."""
    doubt, sway, size = scoring.doubt, scoring.sway, len(scoring.doubt)
    if scoring.classes is None:
        spread, even, side = doubt, _EVEN_SHARE_OF_NUMBERS, np.zeros(size)
    else:
        # Probabilities are often too bold or too timid, so their ranks have an equal say.
        by_rank = 0.5 * np.exp(-_FALL_WITH_RANK * (1 - rankdata(doubt) / size))
        chance = (doubt + by_rank) / 2
        spread, even = sway * np.sqrt(chance * (1 - chance)), _EVEN_SHARE
        side = (scoring.predicted == scoring.classes[0]) * (len(scoring.classes) == 2)
    spread = (1 - even) * spread / (spread.mean() or 1.0) + even
    order = np.lexsort([rng.random(size), np.where(side, -doubt, doubt) * sway, side])
    cuts = np.floor((np.cumsum(spread[order]) - spread[order]) / spread.sum() * _N_STRATA)
    stratum = np.empty(size, dtype=np.intp)
    stratum[order] = np.unique(cuts + side[order], return_inverse=True)[1]
    return Strata(stratum, rng.permutation(size), 1.0 * np.bincount(stratum, spread))
