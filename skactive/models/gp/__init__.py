"""The library's own Gaussian process."""

from skactive.models.gp.regressor import GaussianProcess
