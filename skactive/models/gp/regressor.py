"""The default surrogate, as a scikit-learn regressor."""

from typing import Any, Self

import numpy as np
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from skactive.inputs import Floats, Rows, check_choice, map_chunks, paired
from skactive.inputs.scoring import PairedScoreMixin
from skactive.models.gp.kernel import Basis
from skactive.models.gp.latent import LatentProcess
from skactive.models.gp.prior import ENTRY, LENGTH_BOUNDS, Hyperprior
from skactive.models.gp.warping import ScaledResults
from skactive.models.posterior import Posterior, rescaled
from skactive.spaces.domain import described
from skactive.spaces.space import Space, SpaceLike, as_space

_CHUNK_ENTRIES = 2**20
_MOST_LEVELS, _SHARED_COLUMNS = 256, 128


class GaussianProcess(PairedScoreMixin, RegressorMixin, BaseEstimator):
    """A Gaussian process for small tables of experiments, which needs no tuning.

    It learns a length scale for each factor, the direction of valleys, how smooth the response is,
    a trend, the noise, and a transform that takes the skew out of the results. Priors keep it
    regularised on few rows. Inputs need no scaling, and text or categories need no encoding.

    Parameters
    ----------
    space : Space or dict, optional
        The ranges and kinds of the factors. By default they are read from the training rows.
    noise : float, optional
        The standard deviation of a measurement, if it is known. Results are then taken as they
        are, without a transform.
    length_scale_bounds : pair of float, default=(0.005, 100)
        As shares of a factor's range. Equal bounds fix the length scales.
    warp : bool, default=True
        Whether to transform skewed results, to discount those that close runs contradict, and to
        shrink uncertain predictions beyond the results seen.
    trend : bool, default=True
        Whether to add linear, quadratic and one-factor-at-a-time terms to the kernel.
    emphasis : {"low", "high"}, optional
        The end of the results that matters, which the transform then does not squeeze. An outlier
        at the other end is discounted.
    warm_start : bool, default=False
        Whether ``fit`` resumes from the hyperparameters of the last fit.

    Attributes
    ----------
    space_ : Space
    length_scale_ : ndarray of shape (n_features,)
        As a share of each factor's range. Two different levels are one range apart.
    noise_ : float
        The standard deviation of a measurement with a typical result.
    latent_ : LatentProcess
        The process on scaled factors and transformed results.

    See Also
    --------
    BayesianDesigner : Uses this model by default.

    References
    ----------
    Rasmussen, C. and Williams, C. (2006). Gaussian Processes for Machine Learning. MIT Press.

    Examples
    --------
    >>> import numpy as np
    >>> from skactive import GaussianProcess
    >>> X = np.linspace(0, 3, 12)[:, None]
    >>> mean, std = GaussianProcess().fit(X, np.sin(X[:, 0])).predict([[1.0]], return_std=True)
    >>> print(mean.round(2), std < 0.01)
    [0.84] [ True]
    """

    latent_: Any
    space_: Space
    n_features_in_: int
    length_scale_: Floats
    noise_: float

    def __init__(
        self,
        *,
        space: SpaceLike | None = None,
        noise: float | None = None,
        length_scale_bounds: tuple[float, float] = LENGTH_BOUNDS,
        warp: bool = True,
        trend: bool = True,
        emphasis: str | None = None,
        warm_start: bool = False,
    ) -> None:
        self.space = space
        self.noise = noise
        self.length_scale_bounds = length_scale_bounds
        self.warp = warp
        self.trend = trend
        self.emphasis = emphasis
        self.warm_start = warm_start

    def fit(self, X: Rows, y: Any) -> Self:
        """Learn the hyperparameters and condition on the rows.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        y : array-like of shape (n_runs,)
            The results.

        Returns
        -------
        self
            The fitted estimator.
        """
        y = paired(X, y)
        if self.space is None and not is_into_dataframe(X):
            X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        y = column_or_1d(check_array(y, dtype=float, ensure_2d=False, input_name="y"), warn=True)
        space = Space.from_table(X) if self.space is None else as_space(self.space)
        unit = space.encode(X)
        check_consistent_length(unit, y)
        if is_into_dataframe(X) and all(isinstance(name, str) for name in space.names):
            self.feature_names_in_ = np.array(space.names, dtype=object)
        last = getattr(self, "latent_", None) if self.warm_start else None
        fit_encoded(self, space, unit, y, last)
        return self

    def predict(self, X: Rows, return_std: bool = False) -> Any:
        """Predict the median response and, if asked, its standard deviation without noise.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        return_std : bool, default=False
            Whether to return the standard deviation too.

        Returns
        -------
        ndarray of shape (n_runs,), or a pair of them
            The predictions, and with ``return_std`` their standard deviations.
        """
        mean, std = self._moments(self._encode(X)).T
        return (mean, std) if return_std else mean

    def posterior(self, X: Rows) -> Posterior:
        """The joint belief about the response, with the transform linearised at each row.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.

        Returns
        -------
        Posterior
            Means, variances and a lazy covariance of the rows.
        """
        unit = self._encode(X)
        latent = self.latent_.posterior(unit)
        return rescaled(latent, *self.latent_.warp.inverse(latent.mean, latent.std))

    def _encode(self, X: Rows) -> Floats:
        check_is_fitted(self)
        if self.space is not None:
            return self.space_.encode(X)
        if is_into_dataframe(X) or self.space_.categorical.any():
            return self.space_.to_unit(self.space_.read(X, unknown="other"))
        return self.space_.to_unit(validate_data(self, X, dtype=float, reset=False))

    def _moments(self, unit: Floats) -> Floats:
        def moments(rows: Floats) -> Floats:
            latent = self.latent_.posterior(rows)
            mean, slope = self.latent_.warp.inverse(latent.mean, latent.std)
            return np.column_stack([mean, slope * latent.std])

        return map_chunks(moments, unit, max(256, _CHUNK_ENTRIES // len(self.latent_.unit)))


def fit_encoded(
    model: GaussianProcess,
    space: Space,
    unit: Floats,
    y: Floats,
    last: LatentProcess | None = None,
    relative_noise: Floats | float = 1.0,
) -> Any:
    """Fit on finite rows that ``space.encode`` has made, and return the latent process.

    The search resumes from ``last`` if given. ``relative_noise`` scales each row's noise variance.
    """
    if model.emphasis is not None:
        check_choice(model.emphasis, "emphasis", ("low", "high"))
    if model.noise is not None and (np.ndim(model.noise) or not 0 <= model.noise < np.inf):
        raise ValueError(f"noise must be one standard deviation or None; got {model.noise!r}.")
    if not 0 < model.length_scale_bounds[0] <= model.length_scale_bounds[1]:
        raise ValueError(
            f"length_scale_bounds needs 0 < low <= high; got {model.length_scale_bounds!r}."
        )
    prior = Hyperprior(
        basis_of(space, unit, model.trend), model.emphasis, model.length_scale_bounds
    )
    warped = model.warp and model.noise is None
    scaled = ScaledResults(unit, y, model.emphasis, warped, relative_noise)
    if not warped:
        prior.fix(ENTRY.warping, 0.0)
    if model.noise is not None:
        least = np.exp(prior.low[ENTRY.noise])
        prior.fix(ENTRY.noise, np.log(max(scaled.noise_share(model.noise), least)))
    return set_latent(model, space, LatentProcess.fit(prior, unit, scaled, last))


def set_latent(model: GaussianProcess, space: Space, latent: Any) -> Any:
    """Make a latent process, which may have another prior, the whole fitted state of a model."""
    model.latent_, model.space_, model.n_features_in_ = latent, space, len(space)
    model.length_scale_ = latent.kernel.length_scale[: len(space)]
    model.noise_ = float(latent.warp.inverse(np.zeros(1))[1][0] * np.sqrt(latent.noise))
    return latent


def basis_of(space: Space, unit: Floats, trend: bool, most: int | None = None) -> Basis:
    """The kernel's terms for runs in a space; of many levels, the ``most`` frequent are known."""
    columns = []
    for j in np.flatnonzero(space.categorical):
        levels = np.arange(int(space.n_levels[j]))
        if len(levels) > _MOST_LEVELS:
            # The hashing trick: levels without a run share a few columns, so width follows the
            # runs.
            counts = np.bincount(unit[unit[:, j] >= 0, j].astype(np.intp), minlength=len(levels))
            known = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)][:most]
            levels = len(known) + np.random.default_rng(0).permutation(levels) % _SHARED_COLUMNS
            levels[np.sort(known)] = np.arange(len(known))
        columns.append(levels)
    descriptors = {j: table.to_numpy() for j, table in described(space).items()}
    return Basis(space.categorical, columns, trend=trend, descriptors=descriptors)
