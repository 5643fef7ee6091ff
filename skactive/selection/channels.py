"""Choose channels, and pairs of them, by a permutation test of their features against the target.

Each is scored by the variance of its features that lies between classes, on average and at most
within each family. It is kept if that passes what the best of all reaches under shuffled labels
(Westfall and Young's max-T), so that one search in a hundred keeps any noise, however much there
is.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from skactive.inputs import Floats, Ints, Rng, parallel_map
from skactive.selection.labelled import Labelled
from skactive.selection.scaling import FeatureScaler
from skactive.timeseries import TimeSeriesFeatures
from skactive.timeseries.extraction import extract_pairs
from skactive.timeseries.labelled_table import standardise
from skactive.timeseries.pairs import PAIR_FUNCTIONS
from skactive.timeseries.panel import Panel
from skactive.timeseries.settings import Functions, Source

N_SHUFFLES, LEVEL = 300, 0.01
MOST_ROWS = 500
#: The catalogue's families, from those that suffice most often for their width.
PRIORITY = [
    "intervals",
    "kernels",
    "spectrum_intervals",
    "diff_intervals",
    "statistics",
    "steps",
    "shapes",
]
N_TESTED_FAMILIES = 4
#: Many channels get fewer families each, to stay within this many columns.
MOST_COLUMNS = 75_000
#: Pairs are formed among this many channels, this many are tested, and this many are kept.
PAIRED_CHANNELS, TESTED_PAIRS, KEPT_PAIRS = 100, 200, 50
#: The series and points on which further pairs are shortlisted.
PILOT_ROWS, PILOT_POINTS = 48, 256


class PermutationTest:
    """The contrasts of the true labels, and of shuffled ones."""

    def __init__(self, data: Labelled, rng: Rng, n_shuffles: int = N_SHUFFLES) -> None:
        units = _units(data)
        labels = data.strata[np.unique(units, return_index=True)[1]]
        shuffled = rng.permuted(np.tile(labels, (n_shuffles, 1)), axis=1)
        members = np.vstack([labels, shuffled]).T[units, :, None] == np.unique(labels)
        self.contrasts = (members / np.sqrt(members.sum(axis=0))).astype(np.float32)

    def scores(self, blocks: Iterable[Floats]) -> Floats:
        """Give the highest z-score among blocks of centred columns: the true one, then the null."""
        best = np.full(self.contrasts.shape[1], -np.inf)
        for block in (block for block in blocks if block.any()):
            sums = block.T.astype(np.float32) @ self.contrasts.reshape(len(block), -1)
            sums = sums.reshape(-1, *self.contrasts.shape[1:])
            between = np.einsum("cpk,cpk->cp", sums, sums)
            for values in (np.log(between.mean(axis=0) + 1e-9), np.log(between.max(axis=0) + 1e-9)):
                best = np.fmax(best, (values - values[1:].mean()) / (values[1:].std() + 1e-6))
        return np.where(np.isfinite(best), best, 0.0)


def choose_channels(
    features: TimeSeriesFeatures, data: Labelled, rng: Rng
) -> tuple[TimeSeriesFeatures, pd.Series]:
    """Give the features of what is chosen, and each channel's share of the evidence."""
    names, is_catalogue = features.channel_names_, features.functions is None
    evidence = pd.Series(0.0, pd.Index(names, name="channel"), name="effect")
    if len(names) == 1:
        return features, evidence + 1
    data = data[data.sample(MOST_ROWS)]
    test, offered = PermutationTest(data, rng), features.sources_
    tested = set(PRIORITY[:N_TESTED_FAMILIES]) if is_catalogue else None

    def score(name: str) -> Floats:
        if not (functions := _of_families(offered[name], tested)):
            return test.scores([])
        own = features.select({name: functions}).set_params(n_jobs=None, progress=False)
        scaled = FeatureScaler(dtype=np.float32).fit_transform(own.table(data.panel))
        families = own.blocks_["family"].repeat(own.blocks_["columns"]).to_numpy()
        return test.scores(np.asarray(scaled)[:, families == f] for f in set(families) - {"static"})

    shown = features.progress
    scores = np.array(
        list(parallel_map(score, names, features.n_jobs, shown, "Channels", "threads"))
    )
    evidence[:], ranked = scores[:, 0].clip(0), np.argsort(-scores[:, 0], kind="stable")
    kept = ranked[_passes(scores)[ranked]]
    pairs: list[tuple[Source, Iterable[str]]] = list(offered.items())[len(names) :]
    if is_catalogue:
        aligned = replace(data, panel=features.aligned(data.panel))
        for pair, z in _related_pairs(aligned, np.sort(ranked[:PAIRED_CHANNELS]), rng):
            evidence.iloc[pair] = np.maximum(evidence.iloc[pair], z)
            pairs.append(((names[pair[0]], names[pair[1]]), PAIR_FUNCTIONS))
    if not kept.size:  # nothing speaks against any channel, unless pairs have shown which matter
        paired = {name for pair, _ in pairs for name in pair} if is_catalogue else set()
        kept = np.array([at for at in ranked if names[at] in paired or not paired])
    families = None
    if is_catalogue:
        families, kept = _affordable(offered[names[0]], kept)
    sources = {names[at]: _of_families(offered[names[at]], families) for at in kept}
    total = evidence.sum()
    return features.select(sources | dict(pairs)), evidence / total if total else evidence


def _of_families(functions: Functions, families: set[str] | None) -> list[str]:
    return [name for name, f in functions.items() if families is None or f.family in families]


def _passes(scores: Floats) -> Floats:
    return np.asarray(scores[:, 0] > np.quantile(scores[:, 1:].max(axis=0), 1 - LEVEL))


def _affordable(functions: Functions, channels: Ints) -> tuple[set[str], Ints]:
    """Give the families that so many channels can have; with too many, keep the first."""
    widths = pd.Series({name: f.n_columns for name, f in functions.items()})
    widths = widths.groupby([f.family for f in functions.values()], sort=False).sum()
    totals = widths[list(dict.fromkeys([*PRIORITY, *widths.index]))].cumsum()
    channels = channels[: MOST_COLUMNS // totals.iloc[0]]
    return set(totals.index[totals * len(channels) <= MOST_COLUMNS]), channels


def _units(data: Labelled) -> Ints:
    """Number what is shuffled as one: related rows of one class, in runs if they are too few."""
    if data.groups is None:
        return np.arange(len(data))
    cells = pd.factorize(data.groups * (data.strata.max() + 1) + data.strata)[0]
    n_runs = 1 if cells.max() >= 15 else -(-32 // (cells.max() + 1))
    runs = pd.Series(cells).groupby(cells).cumcount() * n_runs // np.bincount(cells)[cells]
    return np.asarray(pd.factorize(cells * n_runs + runs)[0])


def _related_pairs(data: Labelled, channels: Ints, rng: Rng) -> list[tuple[Ints, float]]:
    """List the pairs whose relation differs between classes, with their z-scores, best first."""
    pairs = np.array(list(combinations(channels, 2)))
    if len(pairs) > TESTED_PAIRS:
        rows = data.sample(max(min(PILOT_ROWS, len(data) // 3), 2))
        pilot = data[rows]
        cropped = replace(pilot.panel, lengths=np.minimum(pilot.panel.lengths, PILOT_POINTS))
        scores = _score_pairs(replace(pilot, panel=cropped), pairs, rng, 30)
        pairs = pairs[np.argsort(-scores[:, 0], kind="stable")[:TESTED_PAIRS]]
        if len(rows) == len(data):
            return []
        data = data[np.setdiff1d(np.arange(len(data)), rows)]  # the pilot's rows chose them
    scores = _score_pairs(data, pairs, rng, N_SHUFFLES)
    ranked = np.argsort(-scores[:, 0], kind="stable")
    return [(pairs[at], scores[at, 0]) for at in ranked[_passes(scores)[ranked]][:KEPT_PAIRS]]


def _score_pairs(data: Labelled, pairs: Ints, rng: Rng, n_shuffles: int) -> Floats:
    """Test what pairs show beyond surrogates, whose second channel is another series' of the class.

    Otherwise any channel would seem related to one that differs between classes by itself.
    """
    panel, partners = data.panel, np.arange(len(data))
    for stratum in np.unique(data.strata):
        rows = rng.permutation(np.flatnonzero(data.strata == stratum))
        partners[rows] = np.roll(rows, 1)
    doubled = Panel(
        [[*panel.data[row], *panel.data[other]] for row, other in enumerate(partners)],
        *(np.hstack([spans, spans[partners]]) for spans in (panel.starts, panel.lengths)),
    )
    both = np.vstack([pairs, pairs + np.array([0, panel.n_channels])])
    real, surrogate = np.split(
        extract_pairs(doubled, both, list(PAIR_FUNCTIONS.values())), 2, axis=1
    )
    test = PermutationTest(data, rng, n_shuffles)
    return np.array(
        [test.scores([standardise(excess)]) for excess in (real - surrogate).swapaxes(0, 1)]
    )
