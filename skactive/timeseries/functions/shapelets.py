"""How near a series comes to each of a bank of short shapes.

After the random dilated shapelet transform (Guillaume, Vrain and Elloumi, 2022), but the shapes
are fixed, so nothing is fitted: shapes cut from the training series were no more accurate. At each
of eight scales, 64 shapes of nine points slide along the standardised series. A *shape* meets
windows that are smoothed and scaled to unit variance; a *motif* has a size of its own, and meets
windows that are only centred.
"""

from functools import cache

import numpy as np

from skactive.inputs import Array
from skactive.timeseries.batch import SeriesBatch, compiled, shared
from skactive.timeseries.function import feature, grid

_SCALES, _SHAPES, _POINTS = 8, 64, 9
_ALL = grid(scale=range(_SCALES), shape=range(_SHAPES))


@cache
def shapelet_bank(sized: bool) -> Array:
    """Draw (scale, shape, point) values: noise, summed up to twice so that some are smooth."""
    rng = np.random.RandomState(2 + sized)  # the same stream in every version of NumPy
    shapes = rng.normal(size=(_SCALES, _SHAPES, _POINTS))
    for smoothness in (1, 2):
        smoother = np.arange(_SHAPES) % 3 >= smoothness
        shapes -= shapes.mean(axis=-1, keepdims=True)
        shapes[:, smoother] = shapes[:, smoother].cumsum(axis=-1)
    shapes -= shapes.mean(axis=-1, keepdims=True)
    shapes /= shapes.std(axis=-1, keepdims=True)
    sizes = 0.1 * 15 ** rng.uniform(size=(_SCALES, _SHAPES, 1)) if sized else 1.0
    return np.asarray(shapes * sizes, dtype=np.float32)


@shared
def _matches(x: SeriesBatch, sized: bool) -> Array:
    """Give a table of (measure, series, scale, shape): distance, position and share."""
    dilations = x.dilations(_POINTS, np.linspace(0, 0.95, _SCALES))
    shapes = shapelet_bank(sized).transpose(0, 2, 1).reshape(_SCALES, -1)
    found = compiled("sliding").match_shapelets(
        x.standardised.values, x.lengths, dilations, shapes, sized
    )
    return np.where(x.lengths[..., None] >= _POINTS, found, np.nan)


@feature(_ALL, cost=140, vectorised=True, shares="shapes", family="shapes")
def shape_distance(x: SeriesBatch, scale: Array, shape: Array) -> Array:
    """Distance from a shape to the nearest window, whatever that window's size."""
    return _matches(x, False)[0][:, scale, shape]


@feature(_ALL, cost=140, vectorised=True, shares="shapes", family="shapes")
def shape_position(x: SeriesBatch, scale: Array, shape: Array) -> Array:
    """Where that window lies, as a share of all windows."""
    return _matches(x, False)[1][:, scale, shape]


@feature(_ALL, cost=140, vectorised=True, shares="shapes", family="shapes")
def shape_share(x: SeriesBatch, scale: Array, shape: Array) -> Array:
    """Share of the windows whose squared distance is under 0.8 of the shape's squared norm."""
    return _matches(x, False)[2][:, scale, shape]


@feature(_ALL, cost=125, vectorised=True, shares="motifs", family="motifs")
def motif_distance(x: SeriesBatch, scale: Array, shape: Array) -> Array:
    """Distance from a shape of a given size to the nearest centred window."""
    return _matches(x, True)[0][:, scale, shape]


@feature(_ALL, cost=125, vectorised=True, shares="motifs", family="motifs")
def motif_position(x: SeriesBatch, scale: Array, shape: Array) -> Array:
    """`shape_position` for such a shape."""
    return _matches(x, True)[1][:, scale, shape]


@feature(_ALL, cost=125, vectorised=True, shares="motifs", family="motifs")
def motif_share(x: SeriesBatch, scale: Array, shape: Array) -> Array:
    """`shape_share` for such a shape."""
    return _matches(x, True)[2][:, scale, shape]
