"""Choose the channels, and the pairs of them, whose features tell the target.

Channels are tested against the target, and the rest again against what the chosen ones leave
unexplained, so that a channel that adds little, or only in company, is found too.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import combinations, compress

import numpy as np
import pandas as pd

from skactive.inputs import Bools, Floats, Ints, Rng, parallel_map
from skactive.selection.evidence import N_COPIES, SignTest, passes
from skactive.selection.labelled import Labelled
from skactive.selection.ridge import ALPHAS, RidgeFit, best_fit, gram_distances
from skactive.selection.scaling import FeatureScaler
from skactive.selection.weighing import weigh_distances
from skactive.timeseries import TimeSeriesFeatures
from skactive.timeseries.extraction import extract_pairs
from skactive.timeseries.labelled_table import standardise
from skactive.timeseries.pairs import PAIR_FUNCTIONS
from skactive.timeseries.panel import Panel
from skactive.timeseries.settings import Functions, Source

MOST_ROWS, N_ROUNDS = 400, 3
#: So few channels cannot drown each other, so without evidence all are kept.
FEW_CHANNELS = 4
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
#: Past this many series times channels, only so many families are tested.
FULLY_TESTED, N_TESTED_FAMILIES = 2500, 4
#: Many channels get fewer families each, to stay within this many columns.
MOST_COLUMNS = 75_000
#: Pairs are formed among this many channels, and this many of them are tested.
PAIRED_CHANNELS, TESTED_PAIRS = 100, 200
#: The series and points on which further pairs are shortlisted.
PILOT_ROWS, PILOT_POINTS = 48, 256


def choose_channels(
    features: TimeSeriesFeatures, data: Labelled, rng: Rng
) -> tuple[TimeSeriesFeatures, pd.Series]:
    """Give the features of what is chosen, and each channel's share of the evidence."""
    names, offered, is_catalogue = (
        features.channel_names_,
        features.sources_,
        features.functions is None,
    )
    evidence = pd.Series(1.0, pd.Index(names, name="channel"), name="effect")
    if len(names) == 1:
        return features, evidence
    # The Gram matrices of all channels are held at once.
    data = data[data.sample(min(MOST_ROWS, int(5000 / np.sqrt(len(names)))))]
    is_large = is_catalogue and len(data) * len(names) > FULLY_TESTED
    grams = partial(
        _grams, features, data.panel, set(PRIORITY[:N_TESTED_FAMILIES]) if is_large else None
    )
    found = parallel_map(grams, names, features.n_jobs, features.progress, "Channels", "threads")
    evidence[:], kept = _test_channels(list(found), data, rng)
    ranked = np.argsort(-evidence.to_numpy(), kind="stable")
    pairs: dict[Source, Iterable[str]] = dict(list(offered.items())[len(names) :])
    if is_catalogue:
        aligned = replace(data, panel=features.aligned(data.panel))
        tested, scores = _test_pairs(aligned, np.sort(ranked[:PAIRED_CHANNELS]), rng)
        # A pair of kept channels brings in no other, so it needs no evidence of its own.
        for pair in tested[passes(scores) | kept[tested].all(axis=1)]:
            pairs[names[pair[0]], names[pair[1]]] = PAIR_FUNCTIONS
        for pair, z in compress(zip(tested, scores[:, 0], strict=True), passes(scores)):
            evidence.iloc[pair] = np.maximum(evidence.iloc[pair], z)
    if not kept.any() and not (is_catalogue and pairs):
        usable = [at for at in ranked if offered[names[at]]]
        kept[usable if len(usable) <= FEW_CHANNELS else usable[:1]] = True
    chosen: Ints = ranked[kept[ranked]]
    families = None
    if is_catalogue:
        families, chosen = _affordable(offered[names[0]], chosen)
    sources = {names[at]: _of_families(offered[names[at]], families) for at in chosen}
    return features.select(pairs | sources), evidence / (evidence.sum() or 1.0)


def _grams(
    features: TimeSeriesFeatures, panel: Panel, families: set[str] | None, name: str
) -> dict[str, Floats]:
    """Give the inner products of a channel's scaled features by family, with a mean norm of one."""
    if not (functions := _of_families(features.sources_[name], families)):
        return {}
    own = features.select({name: functions}).set_params(n_jobs=None, progress=False)
    scaled = np.asarray(FeatureScaler(dtype=np.float32).fit_transform(own.table(panel)))
    owners = own.blocks_["family"].repeat(own.blocks_["columns"]).to_numpy()
    blocks = {f: scaled.compress(owners == f, axis=1) for f in pd.unique(owners) if f != "static"}
    return {f: b @ b.T * (len(b) / np.vdot(b, b)) for f, b in blocks.items() if b.any()}


def _test_channels(
    grams: list[dict[str, Floats]], data: Labelled, rng: Rng
) -> tuple[Floats, Bools]:
    """Give each channel's highest z-score, and whether it passed."""
    test = SignTest(data, data.targets.values, rng)
    scores = np.array([test.of_grams(own.values()) for own in grams])
    best, kept = scores[:, 0], passes(scores)
    if not kept.any() and passes(scores.sum(axis=0, keepdims=True)):
        return best, best > 0  # the evidence is spread thinly over many
    for _ in range(N_ROUNDS - 1):
        if kept.all() or not kept.any():
            break
        known, errors = _unexplained(list(compress(grams, kept)), data)
        test, others = SignTest(data, errors, rng), np.flatnonzero(~kept)
        # The product of two Gram matrices holds the products of their features.
        blocks = ([*grams[at].values(), _centred(known * sum(grams[at].values()))] for at in others)
        scores = np.array(list(map(test.of_grams, blocks)))
        if not (added := passes(scores)).any():
            break
        kept[others[added]], best[others[added]] = True, scores[added, 0]
    return best, kept


def _unexplained(grams: list[dict[str, Floats]], data: Labelled) -> tuple[Floats, Floats]:
    """Give the Gram matrix of weighed families, and its model's errors on rows left out."""
    families = dict.fromkeys(family for own in grams for family in own)
    summed = np.array([sum(own[f] for own in grams if f in own) for f in families])
    summed /= np.einsum("fii->f", summed)[:, None, None] / len(data)
    distances = np.array([gram_distances(gram / 2) for gram in summed])
    weights = weigh_distances(distances, data.targets)[1]
    kernel = np.exp(-0.5 * np.tensordot(weights, distances, 1))
    fit = RidgeFit(kernel, best_fit(kernel, data.targets, ALPHAS)[1], data.targets)
    return np.tensordot(weights, summed, 1), fit.errors


def _centred(gram: Floats) -> Floats:
    return np.asarray(gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean())


def _of_families(functions: Functions, families: set[str] | None) -> list[str]:
    return [name for name, f in functions.items() if families is None or f.family in families]


def _affordable(functions: Functions, channels: Ints) -> tuple[set[str], Ints]:
    """Give the families that so many channels can have; with too many, keep the first."""
    widths = pd.Series({name: f.n_columns for name, f in functions.items()})
    widths = widths.groupby([f.family for f in functions.values()], sort=False).sum()
    totals = widths[list(dict.fromkeys([*PRIORITY, *widths.index]))].cumsum()
    channels = channels[: MOST_COLUMNS // totals.iloc[0]]
    return set(totals.index[totals * len(channels) <= MOST_COLUMNS]), channels


def _test_pairs(data: Labelled, channels: Ints, rng: Rng) -> tuple[Ints, Floats]:
    """Give the likeliest pairs, and the scores of how their relation depends on the target."""
    pairs = np.array(list(combinations(channels, 2)))
    if len(pairs) > TESTED_PAIRS:
        rows = data.sample(min(PILOT_ROWS, max(len(data) // 3, 1)))
        pilot = data[rows]
        cropped = replace(pilot.panel, lengths=np.minimum(pilot.panel.lengths, PILOT_POINTS))
        scores = _score_pairs(replace(pilot, panel=cropped), pairs, rng, 30)
        pairs = pairs[np.argsort(-scores[:, 0], kind="stable")[:TESTED_PAIRS]]
        data = data[np.setdiff1d(np.arange(len(data)), rows)]  # the pilot's rows chose them
    return pairs, _score_pairs(data, pairs, rng, N_COPIES)


def _score_pairs(data: Labelled, pairs: Ints, rng: Rng, n_copies: int) -> Floats:
    """Test what pairs show beyond surrogates, whose second channel is another series' of the class.

    Otherwise any channel would seem related to one that differs between classes by itself.
    """
    panel, partners = data.panel, np.arange(len(data))
    for stratum in np.unique(data.strata):
        rows = rng.permutation(np.flatnonzero(data.strata == stratum))
        partners[rows] = np.roll(rows, 1)
    doubled = Panel(
        [[*panel.data[row], *panel.data[other]] for row, other in enumerate(partners)],
        np.hstack([panel.starts, panel.starts[partners]]),
        np.hstack([panel.lengths, panel.lengths[partners]]),
    )
    both = np.vstack([pairs, pairs + np.array([0, panel.n_channels])])
    real, surrogate = np.split(
        extract_pairs(doubled, both, list(PAIR_FUNCTIONS.values())), 2, axis=1
    )
    test = SignTest(data, data.targets.values, rng, n_copies)
    return np.array(
        [test.of_columns(standardise(excess)) for excess in (real - surrogate).swapaxes(0, 1)]
    )
