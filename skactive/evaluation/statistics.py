"""Statistics of learning curves. A table of curves has a row per repeat, a column per budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats

from skactive.inputs import Floats, Ints


@dataclass(frozen=True)
class Pairing:
    """How the repeats of a comparison depend on each other."""

    #: Consecutive repeats that share one split of the data.
    seeds_per_split: int = 1
    #: Test rows per training row, if the splits come from the same data; else zero.
    overlap: float = 0.0
    #: A smaller overlap for each method whose runs used mostly different rows.
    by_method: Mapping[str, float] = field(default_factory=dict)

    def between(self, *methods: str) -> "Pairing":
        """Return the pairing that holds for the differences between these methods."""
        overlap = max(self.by_method.get(method, self.overlap) for method in methods)
        return Pairing(self.seeds_per_split, overlap)


def shared_fraction(row_sets: Sequence[Ints]) -> float:
    """Return the chance that a row of one set is also in another one."""
    counts = np.bincount(np.concatenate(row_sets))
    return float(counts @ (counts - 1) / (counts.sum() * max(len(row_sets) - 1, 1)))


def labelled_overlap(
    overlap: float, train: Sequence[Ints], test: Sequence[Ints], labelled: Sequence[Ints]
) -> float:
    """Shrink the overlap of splits for runs that learned from only some of the training rows.

    Runs depend on each other through the labels and the test rows that they have in common. The
    square root is empirical: in simulations the plain ratio covered as little as 93% for 95%.
    """
    in_train, in_test = shared_fraction(train), shared_fraction(test)
    if in_train == 0 or in_test == 1:
        return overlap
    through_labels = overlap * np.sqrt(shared_fraction(labelled) / in_train)
    return float(min(overlap, max(through_labels, in_test / (1 - in_test))))


def paired_interval(
    differences: pd.Series, pairing: Pairing, level: float
) -> tuple[float, float, float]:
    """Return the mean of differences indexed by repeat, and the ends of its t interval.

    More splits of the same rows cannot average away the luck of having these rows, so the
    variance keeps a share of the spread between splits (Nadeau and Bengio, 2003). The spread
    between seeds does average away, and is left out of that share where it can be measured.
    """
    splits = differences.groupby(differences.index // pairing.seeds_per_split)
    means = splits.mean()
    mean = float(means.mean())
    if len(means) < 2:
        return mean, np.nan, np.nan
    between = means.var()
    from_seeds = (splits.var() / splits.size()).fillna(0.0).mean()
    variance = between / len(means) + pairing.overlap * max(between - from_seeds, 0.0)
    margin = float(stats.t.ppf((1 + level) / 2, len(means) - 1) * np.sqrt(variance))
    return mean, mean - margin, mean + margin


def mean_height(curves: pd.DataFrame) -> pd.Series:
    """Return the area under each curve over the width of the axis, in the score's own units."""
    spent = curves.columns.to_numpy(dtype=float)
    if len(spent) == 1:
        return curves.iloc[:, 0]
    return pd.Series(np.trapezoid(curves, spent) / np.ptp(spent), index=curves.index)


def first_crossing(spent: Floats, curve: Floats, height: float) -> float:
    """Find where a curve first rises to ``height``, between its points; NaN if it never does."""
    reached = np.flatnonzero(curve >= height)
    if reached.size == 0:
        return np.nan
    segment = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(height, curve[segment], spent[segment]))


def saving(curves: pd.DataFrame, baseline: pd.DataFrame) -> float:
    """Count how many times sooner the median curve rises to the baseline's final median.

    The baseline is timed in the same way, so budget that it spent on a plateau is no saving.
    """
    if curves.empty:
        return np.nan
    spent = curves.columns.to_numpy(dtype=float)
    ours, theirs = np.median(curves, axis=0), np.median(baseline, axis=0)
    return first_crossing(spent, theirs, theirs[-1]) / first_crossing(spent, ours, theirs[-1])


def subtract(scores: pd.Series, baseline: pd.Series) -> pd.Series:
    """Subtract scores in pairs, so that rounding errors alone cannot make a steady lead."""
    return (scores - baseline).mask(np.isclose(scores, baseline, rtol=1e-12, atol=0.0), 0.0)


def verdict(gain: float, established: bool) -> str:
    """Put a gain over the baseline into words."""
    if not established:
        return "not established"
    return "better" if gain > 0 else "worse"


def check_level(level: float) -> None:
    """Refuse a confidence level that is not a probability."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
