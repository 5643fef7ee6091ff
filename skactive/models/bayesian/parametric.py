"""Any model function with a prior, as a scikit-learn regressor."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from narwhals.stable.v2.dependencies import is_into_dataframe
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import validate_data

from skactive.inputs import Floats, Rng, Rows, Seed, as_generator, as_targets, paired
from skactive.inputs.checks import check_count, check_memory
from skactive.inputs.tables import cell_error, read_numbers
from skactive.models.bayesian.base import BayesianModel
from skactive.models.inference.likelihoods import Binomial, Gaussian
from skactive.models.inference.normals import sobol_normals
from skactive.models.inference.particles import ParticlePosterior, Results
from skactive.models.inference.simulator import FactorValues, Simulator
from skactive.models.posterior import Posterior, from_loadings, pool_outputs

_JOINT_DRAWS = 512


class ParametricModel(BayesianModel):
    """A function of factors and parameters, with a prior on the parameters.

    The posterior comes from tempered sequential Monte Carlo. The model predicts from the prior
    until it is fitted.

    Parameters
    ----------
    function : callable
        Returns the mean, probability or rate of a measurement, or a tuple of them for several
        outputs. Its arguments that are named in the prior are parameters, and the rest are
        factors: the columns of ``X``, by name or else in order. All arrive as arrays that
        broadcast.
    prior : dict or DataFrame
        A ``scipy.stats`` distribution for each parameter (a ``multivariate_normal`` for a tuple
        of names), or a table of draws with one column per parameter.
    noise : float, distribution, str, callable or list, optional
        The standard deviation of Gaussian noise: a known number; a prior, which adds the
        parameter ``"noise"``; the name of a parameter or a column; or a function whose first
        argument is the mean and whose others are parameters or factors. A list has one entry per
        output.
    likelihood : {"gaussian", "bernoulli", "binomial", "poisson"}, default="gaussian"
        The distribution of a measurement.
    trials : int or str, optional
        For the binomial likelihood, the number of trials or the column that holds it.
    n_draws : int, default=4000
        The number of posterior draws.
    random_state : int or Generator, optional
        Equal seeds give equal results.

    Attributes
    ----------
    posterior_ : DataFrame
        Equally weighted draws, one column per parameter.
    log_evidence_ : float
        The log probability of the results under the prior.
    n_runs_ : int
        The number of runs behind the posterior.

    See Also
    --------
    BayesianLinearModel : Exact, for a model that is linear in its parameters.
    expected_information_gain : What runs would teach about the parameters.

    References
    ----------
    Del Moral, P., Doucet, A. and Jasra, A. (2006). Sequential Monte Carlo samplers. Journal of the
    Royal Statistical Society B 68.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from scipy import stats
    >>> from skactive import ParametricModel
    >>> def decay(t, k):
    ...     return np.exp(-k * t)
    >>> model = ParametricModel(decay, {"k": stats.lognorm(0.5)}, noise=0.05, random_state=0)
    >>> model = model.fit(pd.DataFrame({"t": [0.5, 1.0, 2.0]}), [0.47, 0.22, 0.05])
    >>> round(float(model.posterior_["k"].mean()), 1)
    1.5
    """

    def __init__(
        self,
        function: Callable[..., Any],
        prior: Any,
        noise: Any = None,
        *,
        likelihood: str = "gaussian",
        trials: int | str | None = None,
        n_draws: int = 4000,
        random_state: Seed = None,
    ) -> None:
        self.function = function
        self.prior = prior
        self.noise = noise
        self.likelihood = likelihood
        self.trials = trials
        self.n_draws = n_draws
        self.random_state = random_state

    def fit(self, X: Rows, y: Any) -> Self:
        """Compute the posterior from the prior and these results.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        y : array of shape (n_runs,) or (n_runs, n_outputs)
            With several outputs, NaN marks one that was not measured.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._update(_prior(self), X, y, reset=True)

    def partial_fit(self, X: Rows, y: Any) -> Self:
        """Add results, starting from the current draws rather than from the prior.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        y : array of shape (n_runs,) or (n_runs, n_outputs)
            The new results.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._update(current_posterior(self), X, y, reset=not hasattr(self, "posterior_"))

    def _update(self, posterior: ParticlePosterior, X: Rows, y: Any, reset: bool) -> Self:
        n_draws = check_count(self.n_draws, "n_draws", minimum=100)
        check_memory(160 * n_draws * posterior.n_parameters, f"{n_draws:,} draws")
        simulator = posterior.simulator
        runs = simulator.read(X) if reset else read_factors(self, X, posterior)
        results = Results(runs, _read_results(simulator, runs, paired(X, y)))
        # Each update needs a stream of its own, although the seed is the same.
        rng = as_generator(self.random_state).spawn(len(posterior.results) + 1)[-1]
        self._posterior = posterior.updated(results, n_draws, rng)
        if reset and np.ndim(X if is_into_dataframe(X) else np.asarray(X)) == 2:
            validate_data(self, X, skip_check_array=True)
        assert self._posterior.particles is not None
        self.posterior_ = pd.DataFrame(simulator.prior.parameters(self._posterior.particles))
        self.n_runs_ = sum(len(part.runs) for part in self._posterior.results)
        self.log_evidence_ = self._posterior.log_evidence
        return self

    def predict(self, X: Rows, return_std: bool = False) -> Any:
        """Predict the mean of a measurement and, if asked, the standard deviation of that mean.

        Both have the shape (n_runs,), or (n_runs, n_outputs) for several outputs.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        return_std : bool, default=False
            Whether to return the standard deviation too.

        Returns
        -------
        ndarray, or a pair of them
            The means, and with ``return_std`` their standard deviations.
        """
        current, rng = current_posterior(self), np.random.default_rng(0)

        def moments(runs: FactorValues, posterior: ParticlePosterior) -> Any:
            pieces = _predictions(posterior, runs, self.n_draws, rng)
            return np.concatenate([np.stack([m.mean(-1), m.std(-1)], -1) for m, _ in pieces])

        table = np.asarray(current.row_by_row(read_factors(self, X, current), moments, rng))
        mean, std = np.moveaxis(table[:, 0] if table.shape[1] == 1 else table, -1, 0)
        return (mean, std) if return_std else mean

    def posterior(self, X: Rows) -> Posterior:
        """A joint Gaussian with the mean and covariance of the noise-free response at ``X``.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.

        Returns
        -------
        Posterior
            Means, variances and a lazy covariance of the rows.
        """
        return pool_outputs(output_posteriors(self, X))

    def sample_parameters(self, n: int, random_state: Seed = None) -> pd.DataFrame:
        """Draw parameters from the posterior, or from the prior before ``fit``.

        Parameters
        ----------
        n : int
            The number of draws.
        random_state : int or Generator, optional
            Equal seeds give equal results.

        Returns
        -------
        DataFrame of shape (n, n_parameters)
            One draw in each row.
        """
        posterior, rng = current_posterior(self), as_generator(random_state)
        # Draws from a posterior are moved as a population, which must not be tiny.
        size = max(check_count(n, "n"), _JOINT_DRAWS)
        z = posterior.draw(rng.standard_normal((1, size, posterior.n_parameters)), rng)[0]
        return pd.DataFrame(posterior.simulator.prior.parameters(rng.permutation(z)[:n]))

    def simulate(
        self,
        X: Rows,
        parameters: Mapping[str, float],
        random_state: Seed = None,
        noise: bool = True,
    ) -> Any:
        """Draw a result for each run at these parameters; without ``noise``, give its mean.

        Parameters
        ----------
        X : table or array of shape (n_runs, n_factors)
            The runs' settings, matched to the factors by name if they have names.
        parameters : dict
            A value for each parameter.
        random_state : int or Generator, optional
            Equal seeds give equal results.
        noise : bool, default=True
            Whether to add the noise of a measurement.

        Returns
        -------
        ndarray of shape (n_runs,) or (n_runs, n_outputs)
            The results.
        """
        posterior, rng = current_posterior(self), as_generator(random_state)
        simulator, runs = posterior.simulator, read_factors(self, X, posterior)
        if absent := [name for name in simulator.prior.names if name not in parameters]:
            raise ValueError(f"parameters lacks a value for {absent}.")
        values = {name: np.array([float(parameters[name])]) for name in simulator.prior.names}
        outcomes = simulator.outcomes_at(values, runs)
        if not outcomes.defined.all():
            raise ValueError(f"At {parameters}, the model must give {outcomes.requirement}.")
        y = outcomes.quantile(rng.standard_normal(outcomes.mean.shape)) if noise else outcomes.mean
        y = y.reshape(len(runs), -1).copy()
        return y[:, 0] if y.shape[1] == 1 else y


def current_posterior(model: ParametricModel) -> ParticlePosterior:
    """The distribution of a model's parameters, which is the prior until it is fitted."""
    return model._posterior if hasattr(model, "posterior_") else _prior(model)


def output_posteriors(model: ParametricModel, X: Rows) -> list[Posterior]:
    """For each output, the Gaussian with the moments of the noise-free response at ``X``."""
    current, rng = current_posterior(model), np.random.default_rng(0)
    runs = read_factors(model, X, current)
    pieces = current.where_defined(runs, lambda p: [*_predictions(p, runs, _JOINT_DRAWS, rng)], rng)
    draws, noise = (np.concatenate(part).swapaxes(0, 1) for part in zip(*pieces, strict=True))
    mean = draws.mean(axis=-1)
    loadings = (draws - mean[..., None]) / np.sqrt(draws.shape[-1])
    return list(map(from_loadings, mean, loadings, noise))


def read_factors(model: ParametricModel, X: Rows, posterior: ParticlePosterior) -> FactorValues:
    """Check runs and find their factors; unnamed columns are in the order seen in ``fit``."""
    is_named = is_into_dataframe(X) or isinstance(X, Mapping)
    if not is_named and np.asarray(X).ndim == 2 and hasattr(model, "n_features_in_"):
        if not hasattr(model, "feature_names_in_"):
            validate_data(model, X, skip_check_array=True, reset=False)
        elif np.shape(X)[1] == model.n_features_in_:
            X = pd.DataFrame(X, columns=model.feature_names_in_)
    return posterior.simulator.read(X)


def _prior(model: ParametricModel) -> ParticlePosterior:
    parts = model.function, model.prior, model.likelihood, model.noise, model.trials
    return ParticlePosterior(Simulator(*parts))


def _predictions(
    posterior: ParticlePosterior, runs: FactorValues, n_draws: int, rng: Rng
) -> Iterator[tuple[Floats, Floats]]:
    """Yield means (runs, outputs, draws) and noise variances (runs, outputs), a few at a time."""
    if not len(runs):
        raise ValueError("X has no runs to predict.")
    z = posterior.particles
    if z is None:
        z = posterior.draw(sobol_normals(rng, 1, n_draws, posterior.n_parameters), rng)[0]
    z = z[:n_draws]
    for part in map(runs.take, runs.pieces(len(z))):
        outcomes = posterior.outcomes(z, part)
        noise = outcomes.variance.mean(axis=-1).reshape(len(part), -1)
        yield outcomes.mean.reshape(len(part), -1, len(z)), noise


def _read_results(simulator: Simulator, runs: FactorValues, y: Any) -> Floats:
    """Return results of shape (runs, outputs) that the likelihood can have produced."""
    if y is None:
        raise ValueError("ParametricModel requires y to be passed, but the target y is None.")
    if not len(runs):
        raise ValueError("fit needs at least one run; an unfitted model answers from its prior.")
    given = check_array(as_targets(y), ensure_2d=False, dtype=None, ensure_all_finite=False)
    if given.ndim == 2 and given.shape[1] == 1:
        given = column_or_1d(given, warn=True)
    table = pd.DataFrame(given).rename(columns=lambda j: "y" if given.ndim == 1 else f"y[{j}]")
    expected = simulator.outcomes(simulator.prior.whitened.overall.mean[None], runs)
    if table.size != len(expected.mean) or len(table) != len(runs):
        raise ValueError(
            f"y has shape {given.shape}, but X has {len(runs)} runs and the function gives "
            f"{len(expected.mean) // len(runs)} output(s) for each."
        )
    # A run needs at least one result; its other outputs may be missing.
    skipped = table.isna() & table.notna().any(axis=1).to_numpy()[:, None]
    filled = table.mask(skipped, 0.0)
    results = np.column_stack([read_numbers(column) for _, column in filled.items()])
    if not isinstance(expected, Gaussian):
        most = expected.scale.reshape(results.shape) if isinstance(expected, Binomial) else np.inf
        for row, output in np.argwhere((results < 0) | (results % 1 != 0) | (results > most)):
            problem = f"the {simulator.likelihood} likelihood cannot give that count"
            raise cell_error(table.iloc[:, output], int(row), problem)
    return np.where(skipped, np.nan, results)
