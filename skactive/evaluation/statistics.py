"""Statistics of learning curves. A table of curves has a row per repeat, a column per budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import stats

from skactive.inputs import Floats, Ints

_RESAMPLES = 200


@dataclass(frozen=True)
class Pairing:
    """How the repeats of a comparison depend on each other."""

    #: Consecutive repeats that share one split of the data.
    seeds_per_split: int = 1
    #: The share of the variance between splits that more splits of the same rows cannot remove.
    overlap: float = 0.0
    #: The like share of the variance between single runs, for each method that reuses labels.
    label_overlap: Mapping[str, float] = field(default_factory=dict)

    def given_labels(
        self, train: Sequence[Ints], test: Sequence[Ints], labelled: Mapping[str, Sequence[Ints]]
    ) -> Self:
        """Adapt to runs that learned from a few chosen rows of each split's training rows.

        Such runs depend on each other through the labels that they have in common: hardly at all
        if they pick at random, and more than whole training sets do if they pick the same few.
        The exponent is empirical; 2 fell short of the level in simulations.
        """
        in_train, in_test = _shared_fraction(train), _shared_fraction(test)
        if self.overlap == 0 or in_train == 0 or in_test == 1:
            return self
        n_test = np.mean([len(rows) for rows in test])
        label_overlap = {}
        for method, picks in labelled.items():
            reuse = min(_shared_fraction(picks) / in_train, 1.0)
            n_labelled = np.mean([len(rows) for rows in picks])
            label_overlap[method] = float(reuse**1.5 * n_test / (n_test + n_labelled))
        overlap = min(self.overlap, in_test / (1 - in_test))
        return replace(self, overlap=overlap, label_overlap=label_overlap)

    def interval(
        self, differences: pd.Series, level: float, methods: Sequence[str] = ()
    ) -> tuple[float, float, float]:
        """Return the mean of two methods' differences by repeat, and the ends of its t interval.

        More splits of the same rows cannot average away the luck of having these rows, so the
        variance keeps a share of the spread between splits (Nadeau and Bengio, 2003). The spread
        between seeds does average away, and is left out of that share where it can be measured.
        """
        splits = differences.groupby(differences.index // self.seeds_per_split)
        means = splits.mean()
        mean = float(means.mean())
        if len(means) < 2:
            return mean, np.nan, np.nan
        between = means.var()
        from_seeds = (splits.var() / splits.size()).fillna(0.0).mean()
        reuse = max((self.label_overlap.get(name, 0.0) for name in methods), default=0.0)
        lasting = max(self.overlap * max(between - from_seeds, 0.0), reuse * differences.var())
        quantile = stats.t.ppf((1 + level) / 2, len(means) - 1)
        margin = float(quantile * np.sqrt(between / len(means) + lasting))
        return mean, mean - margin, mean + margin


def _shared_fraction(row_sets: Sequence[Ints]) -> float:
    """Return the chance that a row of one set is also in another one."""
    counts = np.bincount(np.concatenate(row_sets))
    return float(counts @ (counts - 1) / (counts.sum() * max(len(row_sets) - 1, 1)))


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


def saving(curves: pd.DataFrame, baseline: pd.DataFrame, level: float, is_ahead: bool) -> Floats:
    """The factor of budget saved in reaching the baseline's final median, with its interval.

    Higher scores are better. The interval is a percentile bootstrap over the paired repeats.
    ``is_ahead`` says that a lead over the baseline is established.
    """
    if curves.empty:
        return np.full(3, np.nan)
    spent, both = curves.columns.to_numpy(dtype=float), np.stack([curves, baseline])

    def bounds(repeats: Ints | slice) -> tuple[float, float]:
        ours, theirs = np.median(both[:, repeats], axis=1)
        if is_ahead and theirs[0] >= theirs[-1] and ours[-1] > theirs.max():
            # The baseline learned nothing, so it needs more than the whole budget to catch up.
            return spent[-1] / spent[np.argmax(ours > theirs.max())], np.inf
        ratio = first_crossing(spent, theirs, theirs[-1]) / first_crossing(spent, ours, theirs[-1])
        return ratio, ratio

    draws = np.random.default_rng(0).integers(len(curves), size=(_RESAMPLES, len(curves)))
    # A curve that never gets there saves less than 1, by an unknown amount.
    low, high = np.array(list(map(bounds, draws))).T
    low = np.quantile(np.nan_to_num(low), (1 - level) / 2, method="lower")
    high = np.quantile(np.where(np.isnan(high), 1.0, high), (1 + level) / 2, method="higher")
    estimate, most = bounds(slice(None))
    return np.array([estimate, np.fmin(low, estimate), np.fmax(high, most)])


def subtract(scores: pd.Series, baseline: pd.Series) -> pd.Series:
    """Subtract scores in pairs, so that rounding errors alone cannot make a steady lead."""
    return (scores - baseline).mask(np.isclose(scores, baseline, rtol=1e-12, atol=0.0), 0.0)


def verdict(gain: float, established: bool) -> str:
    """Put a gain over the baseline into words."""
    if not established:
        return "not established"
    return "better" if gain > 0 else "worse"
