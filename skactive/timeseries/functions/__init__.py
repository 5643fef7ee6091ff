"""The feature functions, one module for each kind. Importing a module declares its functions."""

from skactive.timeseries.functions import (
    changes,
    correlation,
    distribution,
    entropy,
    fractal,
    intervals,
    kernels,
    positions,
    spectrum,
    trend,
    wavelets,
)

#: In the order of the catalogue.
KINDS = (
    distribution,
    positions,
    changes,
    trend,
    correlation,
    entropy,
    spectrum,
    wavelets,
    fractal,
    intervals,
    kernels,
)
