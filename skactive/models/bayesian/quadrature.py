"""The information in a single measurement, by integration over its one dimension.

The gain is the entropy of the predicted measurement less that of its noise. Draws come as
(rows, sets, draws), each row a separate problem. The prediction, a mixture over the draws, is laid
on a grid of outcomes. Where the noise is too fine for a grid the result is NaN, and
``spacing_gain`` takes over.
"""

import numpy as np
from scipy.ndimage import convolve1d
from scipy.special import digamma

from skactive.inputs import Floats
from skactive.models.bayesian.likelihoods import Counts, Gaussian, Outcomes

_CELLS_PER_SD = 2
_MOST_CELLS = 1024
_MOST_NODES = 256
_ALL_COUNTS = 48
_REACH = 5.0
_NEIGHBOURS = 4
#: A set of m draws cannot show more than log(m) nats, and is trusted up to this many less.
_HEADROOM = 1.0


def grid_gain(outcomes: Outcomes) -> Floats:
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
    return np.asarray(each + (pooled - each.mean(axis=-1, keepdims=True)) * sets / (sets - 1))


def pooled_gains(outcomes: Outcomes, pools: Floats) -> Floats:
    """The gain under each weighting (pools, sets) of the sets, of shape (rows, pools)."""
    if isinstance(outcomes, Gaussian) and np.all(outcomes.scale == outcomes.scale[:, :1, :1]):
        gains = _by_convolution(outcomes.mean, outcomes.scale[:, :1, :1], pools)
    else:
        rows = range(len(outcomes.mean))
        gains = np.array([_by_nodes(outcomes.take(slice(row, row + 1)), pools) for row in rows])
    gains[gains.max(axis=1) > np.log(outcomes.mean.shape[2]) - _HEADROOM] = np.nan
    return gains


def spacing_gain(outcomes: Outcomes, rng: np.random.Generator) -> Floats:
    """The gain from gaps between sorted, simulated measurements (Vasicek, 1976), however sharp.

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
    gaps = np.maximum(y[..., above] - y[..., below], 1e-16 * np.abs(y) + 1e-300)
    entropy = np.log(gaps).mean(axis=-1) + digamma(size + 1) - digamma(above - below).mean()
    return np.asarray(entropy + fit)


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


def _by_nodes(outcomes: Outcomes, pools: Floats) -> Floats:
    """Evaluate every draw's distribution at outcomes that are placed to suit them all."""
    nodes = _count_nodes(outcomes) if isinstance(outcomes, Counts) else _real_nodes(outcomes)
    if nodes is None:
        return np.full(len(pools), np.nan)
    values, log_widths = nodes
    log_prob = outcomes.log_prob(values[:, None, None])
    masses = log_prob + log_widths[:, None, None]
    masses -= masses.max(axis=0)
    # Exponentials that underflow are slow, and nothing this small matters.
    np.exp(np.maximum(masses, -60.0, out=masses), out=masses)
    masses /= masses.sum(axis=0)
    if isinstance(outcomes, Counts):
        noise = -np.einsum("qsd,qsd->s", masses, np.maximum(log_prob, -60.0)) / masses.shape[2]
    else:
        noise = np.log(outcomes.scale[0] * np.sqrt(2 * np.pi * np.e)).mean(axis=-1)
    predicted = pools @ masses.mean(axis=2).T
    return np.asarray(_entropy(predicted) + predicted @ log_widths - pools @ noise)


def _real_nodes(outcomes: Outcomes) -> tuple[Floats, Floats] | None:
    """Nodes that are even in the bulk and thin out in the tails, with the log of their widths."""
    mean, sd = outcomes.mean.ravel(), np.broadcast_to(outcomes.scale, outcomes.mean.shape).ravel()
    low, centre, high = np.quantile(mean, [0.25, 0.5, 0.75])
    bulk = high - low + np.median(sd)
    step = min(1.3 * np.quantile(sd / np.hypot(bulk, mean - centre), 0.02), 0.3)
    ends = np.array([(mean - _REACH * sd).min(), (mean + _REACH * sd).max()])
    first, last = np.arcsinh((ends - centre) / bulk)
    if last - first > _MOST_NODES * step:
        return None
    even = np.arange(first, last + step, step)
    return centre + bulk * np.sinh(even), np.log(bulk * step * np.cosh(even))


def _count_nodes(outcomes: Counts) -> tuple[Floats, Floats] | None:
    """Every plausible count or, if they are many, about one per standard deviation."""
    stable = outcomes.stabilise(outcomes.mean)
    first, last = stable.min() - _REACH, stable.max() + _REACH
    if last - first > _MOST_NODES:
        return None
    counts = np.unique(np.rint(outcomes.destabilise(np.arange(first, last + 1, 0.5))))
    if counts[-1] - counts[0] < _ALL_COUNTS:
        counts = np.arange(counts[0], counts[-1] + 1)
    return counts, np.log(np.gradient(counts))


def _entropy(masses: Floats) -> Floats:
    return np.asarray(-np.einsum("...q,...q->...", masses, np.log(masses + 1e-300)))
