"""The information in a single measurement, by integration over its one dimension.

The gain is the entropy of the predicted measurement less that of its noise. Draws come as
(rows, sets, draws), each row a separate problem. The prediction, a mixture over the draws, is laid
on a grid of outcomes. Where the noise is too fine for a grid the result is NaN, and
``spacing_gain`` takes over.
"""

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import digamma

from skactive.inputs import Floats, Ints, Rng
from skactive.models.inference.likelihoods import Counts, Gaussian, Predictive

_CELLS_PER_SD = 2
_MOST_CELLS = 1024
_MOST_NODES = 320
_ALL_COUNTS = 48
_NUMBERS_AT_ONCE = 2**17
_REACH = 5.0
_NEIGHBOURS = 4
#: Within a smooth density, one side's gap is this many times the other's once in 100,000.
_VOID = 50
#: A set of m draws cannot show more than log(m) nats, and is trusted up to this many less.
_HEADROOM = 1.0


def grid_gain(outcomes: Predictive) -> Floats:
    """One estimate of the gain per set, of shape (rows, sets)."""
    return jackknife(pooled_gains(outcomes, sets_and_pool(outcomes.mean.shape[1])))


def sets_and_pool(sets: int) -> Floats:
    """Weightings of the sets: each alone, then all together."""
    return np.vstack([np.eye(sets), np.full(sets, 1 / sets)])


def jackknife(gains: Floats) -> Floats:
    """Turn the gains under ``sets_and_pool`` into one per set, whose mean is nearly unbiased.

    Too few draws understate an entropy in proportion to their variance, so the step from single
    sets to their pool shows how much is still missing.
    """
    each, pooled = gains[..., :-1], gains[..., -1:]
    sets = each.shape[-1]
    return each + (pooled - each.mean(axis=-1, keepdims=True)) * sets / (sets - 1)


def pooled_gains(outcomes: Predictive, pools: Floats) -> Floats:
    """The gain under each weighting (pools, sets) of the sets, of shape (rows, pools)."""
    if isinstance(outcomes, Gaussian) and np.all(outcomes.scale == outcomes.scale[:, :1, :1]):
        gains = _by_convolution(outcomes.mean, outcomes.scale[:, :1, :1], pools)
    else:
        gains = _by_nodes(outcomes, pools)
    gains[gains.max(axis=1) > np.log(outcomes.mean.shape[2]) - _HEADROOM] = np.nan
    return gains


def spacing_gain(outcomes: Predictive, rng: Rng) -> Floats:
    """The gain from gaps between sorted, simulated measurements, however sharp.

    The draws must be independent. Returns one estimate per set, (rows, sets).
    """
    shape = outcomes.mean.shape[1:]
    y = outcomes.simulate(rng.standard_normal(shape), rng)
    fit = outcomes.log_prob(y).mean(axis=-1)
    if isinstance(outcomes, Counts):
        # Spreading each count over its unit interval leaves the entropy as it is.
        y = y + rng.uniform(size=shape)
    y.sort(axis=-1)
    size = shape[-1]
    ranks = np.arange(size)
    below, above = np.maximum(ranks - _NEIGHBOURS, 0), np.minimum(ranks + _NEIGHBOURS, size - 1)
    left, right = y - y[..., below], y[..., above] - y
    # At the edge of a cluster, as a discrete parameter gives, only the near side shows the density.
    nearer = np.where(above - below == 2 * _NEIGHBOURS, np.minimum(left, right), np.inf)
    gaps = np.where(left + right > _VOID * nearer, 2 * nearer, left + right)
    gaps = np.maximum(gaps, 1e-16 * np.abs(y) + 1e-300)
    entropy = np.log(gaps).mean(axis=-1) + digamma(size + 1) - digamma(above - below).mean()
    return entropy + fit


def _by_convolution(mean: Floats, sd: Floats, pools: Floats) -> Floats:
    """With constant noise, the prediction is a histogram of the means, blurred."""
    place = (mean - mean[:, :1].mean(axis=2, keepdims=True)) * (_CELLS_PER_SD / sd)
    low, high = np.floor(place.min(axis=(1, 2))), place.max(axis=(1, 2))
    fits = high - low < _MOST_CELLS
    gains = np.full((len(mean), len(pools)), np.nan)
    if not fits.any():
        return gains
    if not fits.all():
        place, low, high = place[fits], low[fits], high[fits]
    rows, sets, draws = place.shape
    margin = int(_REACH * _CELLS_PER_SD) + 2
    width = int((high - low).max()) + 2 * margin + 2
    nearest = np.rint(place)
    offset = np.subtract(place, nearest, out=place).ravel()
    nearest += width * np.arange(rows * sets).reshape(rows, sets, 1) + (margin - low)[:, None, None]
    cells, size = nearest.astype(np.intp).ravel(), rows * sets * width
    count, first, second = (np.bincount(cells, w, size) for w in (None, offset, offset**2))
    # Sharing a draw among three cells keeps its mean and adds a variance of exactly a quarter.
    masses = 0.75 * count - second
    masses[1:] += (count / 8 + (second + first) / 2)[:-1]
    masses[:-1] += (count / 8 + (second - first) / 2)[1:]
    blur = np.exp(-0.5 * np.arange(2 - margin, margin - 1) ** 2 / (_CELLS_PER_SD**2 - 0.25))
    blur /= blur.sum()
    predicted = convolve1d(masses.reshape(rows, sets, width) / draws, blur, mode="constant")
    gains[fits] = _entropy(pools @ predicted) - _entropy(np.convolve([0.125, 0.75, 0.125], blur))
    return gains


def _by_nodes(outcomes: Predictive, pools: Floats) -> Floats:
    """Evaluate every draw's distribution at outcomes that are placed to suit all of a row's."""
    rule = _CountRule(outcomes) if isinstance(outcomes, Counts) else _RealRule(outcomes)
    gains = np.full((len(outcomes.mean), len(pools)), np.nan)
    waiting = np.flatnonzero(rule.needed <= _MOST_NODES)
    waiting = waiting[np.argsort(-rule.needed[waiting])]
    while waiting.size:
        count = int(rule.needed[waiting[0]])
        rows, waiting = np.split(waiting, [1 + _NUMBERS_AT_ONCE // (count * outcomes.mean[0].size)])
        log_prob, log_widths = rule.evaluate(rows, count)
        masses = log_prob + log_widths[..., None, None].astype(log_prob.dtype)
        masses -= masses.max(axis=0)
        # Exponentials that underflow are slow, and nothing this small matters.
        np.exp(np.maximum(masses, -60.0, out=masses), out=masses)
        masses *= 1 / masses.sum(axis=0)
        predicted = pools @ np.moveaxis(masses.mean(axis=-1), 0, -1)
        entropy = _entropy(predicted) + np.einsum("rpq,qr->rp", predicted, log_widths)
        gains[rows] = entropy - rule.noise_entropy(rows, masses, log_prob) @ pools.T
    return gains


class _RealRule:
    """Nodes that are even in the bulk and thin out in the tails."""

    def __init__(self, outcomes: Predictive) -> None:
        sd = np.broadcast_to(outcomes.scale, outcomes.mean.shape)
        # A set is a fair sample of its row, and enough to place nodes by.
        sample = np.s_[:, 0, :256]
        centre = np.median(outcomes.mean[sample], axis=1)[:, None, None]
        offset = outcomes.mean - centre
        bulk = np.median(np.abs(offset[sample]) + sd[sample], axis=1)[:, None, None]
        # In units of the bulk, single precision is enough, and twice as fast.
        mean, sd = ((part / bulk).clip(-1e9, 1e9).astype(np.float32) for part in (offset, sd))
        self.outcomes = Gaussian(mean, np.maximum(sd, 1e-8))
        self.first = np.arcsinh((mean - _REACH * sd).min(axis=(1, 2)), dtype=float)
        self.last = np.arcsinh((mean + _REACH * sd).max(axis=(1, 2)), dtype=float)
        fineness = (self.outcomes.scale / np.sqrt(1 + mean**2)).reshape(len(mean), -1)
        step = np.minimum(1.3 * np.quantile(fineness, 0.03, axis=1), 0.3)
        self.needed = np.ceil((self.last - self.first) / step) + 1

    def evaluate(self, rows: Ints, count: int) -> tuple[Floats, Floats]:
        """The log probabilities (nodes, rows, sets, draws) and log widths (nodes, rows)."""
        even, step = np.linspace(self.first[rows], self.last[rows], count, retstep=True)
        nodes = np.sinh(even).astype(np.float32)[..., None, None]
        return self.outcomes.take(rows).log_prob(nodes), np.log(step * np.cosh(even))

    def noise_entropy(self, rows: Ints, masses: Floats, log_prob: Floats) -> Floats:
        """The mean entropy of a measurement in each set, (rows, sets)."""
        log_sd = np.log(self.outcomes.scale[rows]).mean(axis=-1, dtype=float)
        return log_sd + 0.5 * (1 + np.log(2 * np.pi))


class _CountRule:
    """Every plausible count or, if they are many, about two per standard deviation."""

    def __init__(self, outcomes: Counts) -> None:
        self.outcomes = outcomes
        ends = (extreme(outcomes.mean, axis=(1, 2), keepdims=True) for extreme in (np.min, np.max))
        low, high = map(outcomes.stabilise, ends)
        self.first, self.last = low - _REACH, high + _REACH
        self.least = np.rint(outcomes.destabilise(self.first))
        self.span = np.rint(outcomes.destabilise(self.last)) - self.least + 1
        self.needed = np.clip(2 * (self.last - self.first), _ALL_COUNTS, self.span).ravel()

    def evaluate(self, rows: Ints, count: int) -> tuple[Floats, Floats]:
        """The log probabilities (nodes, rows, sets, draws) and log widths (nodes, rows)."""
        outcomes, steps = self.outcomes.take(rows), np.arange(float(count)).reshape(-1, 1, 1, 1)
        spread = outcomes.destabilise(np.linspace(self.first[rows], self.last[rows], count)).round()
        spread = np.where(self.span[rows] <= count, self.least[rows], spread)
        nodes = np.maximum.accumulate(spread - steps) + steps
        log_prob = np.maximum(outcomes.log_prob(nodes), -100.0)
        return log_prob, np.log(np.gradient(nodes[..., 0, 0], axis=0))

    def noise_entropy(self, rows: Ints, masses: Floats, log_prob: Floats) -> Floats:
        """The mean entropy of a measurement in each set, (rows, sets)."""
        return -np.einsum("qrsd,qrsd->rs", masses, log_prob) / masses.shape[-1]


def _entropy(masses: Floats) -> Floats:
    return -np.einsum("...q,...q->...", masses, np.log(masses + 1e-300))
