"""Formulations that may hold only a few of their ingredients."""

from dataclasses import dataclass

import numpy as np

from skactive.inputs import Bools, Floats, Ints, Rng

_OVERSHOOT = 0.03


@dataclass(frozen=True)
class Sparsity:
    """At most ``most`` of the ``columns`` are above zero, each by ``least`` or more."""

    columns: Ints
    most: int
    least: float

    def satisfied(self, values: Floats, tolerance: float = 1e-9) -> Bools:
        """Tell which runs keep to that; later columns may be missing, as in an unfinished run."""
        amounts = values[:, self.columns[self.columns < values.shape[1]]]
        is_short = (amounts > 0) & (amounts < self.least * (1 - tolerance))
        return (np.count_nonzero(amounts, axis=1) <= self.most) & ~is_short.any(axis=1)

    def transfer(self, values: Floats, high: Floats, rng: Rng, reach: float) -> Floats:
        """In each run, share out the total of two ingredients anew, or give one all of it.

        A run with no room for one more ingredient swaps one for another. A new share lies within
        ``reach`` of the old one, as a share of the range.
        """
        amounts, each = values[:, self.columns], np.arange(len(values))
        is_active, lots = amounts > 0, rng.random((2, *amounts.shape))
        first = (lots[0] * is_active).argmax(axis=1)
        # Half of the moves stay among the ingredients that are in use, if there are two.
        lots[1] += is_active * rng.choice([-1, 1], (len(values), 1))
        lots[1, each, first] = -np.inf
        giver, taker = self.columns[first], self.columns[lots[1].argmax(axis=1)]
        kept, total = values[each, giver], values[each, giver] + values[each, taker]
        least = np.maximum(self.least, total - high[taker])
        most = np.minimum(total - self.least, high[giver])
        # The draw overshoots both ends, where the best amounts often lie.
        low = np.maximum(kept - reach * high[giver], least - _OVERSHOOT * total)
        top = np.minimum(kept + reach * high[giver], most + _OVERSHOOT * total)
        share = np.clip(low + rng.random(len(values)) * (top - low), least, most)
        is_full = (kept == total) & (is_active.sum(axis=1) >= self.most)
        share = np.where(
            is_full | (share < 1e-9 * total) | (rng.random(len(values)) < _OVERSHOOT), 0.0, share
        )
        moved = values.copy()
        moved[each, giver], moved[each, taker] = (
            share,
            np.where(share > total * (1 - 1e-9), 0.0, total - share),
        )
        return moved
