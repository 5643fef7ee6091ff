"""Estimate each past task's whole response from the few runs that it has.

The tasks are Gaussian processes with one kernel, whose hyperparameters they choose together.
A response is stored as coefficients on the kernel's trend terms and on a few inducing points, so
the cost of a prediction does not grow with the number of past runs.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from skactive.inputs import Floats, Ints, Rng
from skactive.models.gp.evidence import Derivatives, Evidence
from skactive.models.gp.kernel import Basis
from skactive.models.gp.pooling import pool
from skactive.models.gp.prior import ENTRY, Hyperprior
from skactive.models.gp.regressor import basis_of
from skactive.models.gp.warping import ScaledResults
from skactive.spaces import Space

# Where tasks repeat each other's runs, more inducing points keep the detail of single runs.
_MOST_INDUCING, _MOST_INDUCING_IF_REPEATED = 128, 320
_MOST_INDUCING_CANDIDATES = 1500
_RUNS_FOR_HYPERPARAMETERS = 1500
_RUNS_PER_TASK_FOR_HYPERPARAMETERS = 120
_MOST_RUNS, _MOST_KNOWN_LEVELS = 15_000, 256
_RUNS_PER_TASK = (100, 1000)
_USUAL_LOG_NOISE = -3.0
_MOST_CHECKED_TASKS, _WEAK_CORRELATION, _DECISIVE = 30, 0.25, 2.0


class Surfaces:
    """The estimated responses of T tasks.

    Parameters
    ----------
    box : Space
    runs : list of T arrays of shape (n_t, d)
        In the box's unit form. A task may have none.
    results : list of T arrays of shape (n_t,)
    emphasis : {"low", "high"} or None
        The end of the results that matters.

    Attributes
    ----------
    kernel : Kernel
    noise : float
        The variance of a standardised result.
    warping : float
        How far the results were warped to shorten their tail of bad ones.
    variance : float
        How much the kernel lets a response vary over a task's runs.
    is_noise : bool
        Whether cross-validation shows that the runs foretell nothing, even about each other.
    """

    def __init__(
        self, box: Space, runs: Sequence[Floats], results: Sequence[Floats], emphasis: str | None
    ) -> None:
        rng = np.random.default_rng(0)
        sign = {"high": 1.0, "low": -1.0, None: 0.0}[emphasis]
        varied = [t for t, y in enumerate(results) if len(y) and np.ptp(y) > 0]
        most = int(np.clip(_MOST_RUNS // max(len(varied), 1), *_RUNS_PER_TASK))
        kept = [_thinned(runs[t], sign * results[t], most, rng) for t in varied]
        units = [runs[t][rows] for t, rows in zip(varied, kept, strict=True)]
        scores = [results[t][rows] for t, rows in zip(varied, kept, strict=True)]

        prior = _prior(basis_of(box, np.concatenate(runs), True, _MOST_KNOWN_LEVELS), emphasis)
        vector = _hyperparameters(prior, units, scores, emphasis, rng)
        self.kernel, self.noise = prior.kernel(vector), float(np.exp(vector[ENTRY.noise]))
        self.warping, self.variance, self.is_noise = float(vector[ENTRY.warping]), 1.0, False
        self._inducing: Floats = np.empty((0, len(prior.basis.coordinate_length)))
        self._coefficients: Floats = np.zeros((len(prior.basis.term_group), len(runs)))
        if varied:
            scaled = [
                ScaledResults(*task, emphasis, True) for task in zip(units, scores, strict=True)
            ]
            targets = [part.warp(vector[ENTRY.warping]).forward(part.clipped) for part in scaled]
            coefficients = self._fit(units, targets, sign, rng)
            self._coefficients = np.zeros((len(coefficients), len(runs)))
            self._coefficients[:, varied] = coefficients

    def __call__(self, inputs: Floats) -> Floats:
        """Every task's response, of shape (n, T), at rows that ``kernel.embed`` has made."""
        coordinates, terms = self._split(inputs)
        n_inducing = len(self._inducing)
        local = self.kernel(coordinates, self._inducing) @ self._coefficients[:n_inducing]
        return local + terms @ self._coefficients[n_inducing:]

    def _split(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Coordinates, on which the kernel is its local part alone, and the terms of the trend."""
        return inputs[:, : self._inducing.shape[1]], inputs[:, self._inducing.shape[1] :]

    def _fit(self, units: list[Floats], targets: list[Floats], sign: float, rng: Rng) -> Floats:
        kernel, pooled = self.kernel, np.concatenate(units)
        distinct, which = np.unique(pooled, axis=0, return_inverse=True)
        inputs, merit = kernel.embed(distinct), np.zeros(len(distinct))
        np.maximum.at(merit, which, sign * np.concatenate(targets))
        coordinates, terms = self._split(inputs)
        most = _MOST_INDUCING_IF_REPEATED if len(distinct) < 0.9 * len(pooled) else _MOST_INDUCING
        self._inducing, root = self._choose_inducing(coordinates, merit, most, rng)
        local = solve_triangular(root, kernel(self._inducing, coordinates), lower=True).T
        features = np.hstack([local, terms])
        rows = np.split(which, np.cumsum([len(unit) for unit in units])[:-1])
        grams = [kernel(inputs[part], inputs[part]) for part in rows]
        self.variance = float(np.mean([gram.diagonal().mean() - gram.mean() for gram in grams]))
        parts = [features[part] for part in rows]
        weights = pool(parts, grams, targets, self.noise).T
        self.is_noise = _is_noise(parts, grams, targets, self.noise, rng)
        on_inducing = solve_triangular(root, weights[: len(root)], lower=True, trans="T")
        return np.vstack([on_inducing, weights[len(root) :]])

    def _choose_inducing(
        self, inputs: Floats, merit: Floats, most: int, rng: Rng
    ) -> tuple[Floats, Floats]:
        """Pick runs that span the others, good ones first, by a pivoted Cholesky factorisation."""
        chosen = np.argsort(-merit - rng.gumbel(size=len(merit)))[:_MOST_INDUCING_CANDIDATES]
        inputs, priority = inputs[chosen], np.exp(np.minimum(merit[chosen], 3.0))
        left = self.kernel.diagonal(inputs)
        negligible = min(max(self.noise / 10, 1e-7 * left.max()), left.max() / 2)
        columns, picks = np.zeros((most, len(inputs))), []
        for k in range(most):
            pick = int(np.argmax(np.where(left > negligible, left * priority, 0.0)))
            if left[pick] <= negligible:
                break
            column = self.kernel(inputs[[pick]], inputs)[0] - columns[:k, pick] @ columns[:k]
            columns[k] = column / np.sqrt(left[pick])
            left = left - columns[k] ** 2
            picks.append(pick)
        return inputs[picks], columns[: len(picks), picks].T


def _is_noise(
    features: list[Floats], grams: list[Floats], targets: list[Floats], noise: float, rng: Rng
) -> bool:
    """Weigh no correlation against a weak one, between held-out results and their predictions."""
    tasks = [t for t in rng.permutation(len(targets))[:_MOST_CHECKED_TASKS] if len(targets[t]) >= 6]
    folds, log_odds, pairs = [rng.permutation(len(targets[t])) % 3 for t in tasks], 0.0, []
    for fold in range(3 if tasks else 0):
        kept = [(t, own != fold) for t, own in zip(tasks, folds, strict=True)]
        known = [features[t][at] for t, at in kept], [grams[t][np.ix_(at, at)] for t, at in kept]
        pooled = pool(*known, [targets[t][at] for t, at in kept], noise)
        for (t, at), weights in zip(kept, pooled, strict=True):
            pair = np.column_stack([features[t][~at] @ weights, targets[t][~at]])
            pairs.append(pair - pair.mean(axis=0))
        predicted, true = np.concatenate(pairs).T
        correlation = predicted @ true / (np.linalg.norm(predicted) * np.linalg.norm(true) + 1e-12)
        log_odds = len(true) * _WEAK_CORRELATION * (_WEAK_CORRELATION / 2 - correlation)
        if abs(log_odds) > 3 * _DECISIVE:
            break
    return bool(log_odds > _DECISIVE)


class _JointEvidence(Evidence):
    """The loss of hyperparameters that several tasks share."""

    def __init__(self, prior: Hyperprior, tasks: Sequence[Evidence]) -> None:
        self.prior, self.tasks = prior, tasks

    def __call__(self, vector: Floats) -> tuple[float, Derivatives]:
        losses, functions = zip(*(task(vector) for task in self.tasks), strict=True)
        # Each task's loss includes the prior, which must count only once.
        surplus, offset = (len(losses) - 1) * self.prior.precision, vector - self.prior.mean

        def derivatives() -> tuple[Floats, Floats]:
            gradients, curvatures = zip(*(function() for function in functions), strict=True)
            return np.sum(gradients, 0) - surplus @ offset, np.sum(curvatures, 0) - surplus

        return float(sum(losses) - offset @ surplus @ offset / 2), derivatives


def _prior(basis: Basis, emphasis: str | None) -> Hyperprior:
    prior = Hyperprior(basis, emphasis)
    # An informative noise prior: on a grid of levels, noise and fine structure are confounded.
    prior.mean[ENTRY.noise], prior.precision[ENTRY.noise, ENTRY.noise] = _USUAL_LOG_NOISE, 1.0
    # How good a task's best runs were is what matters most, so they are never squeezed together.
    # When exploring, all results matter alike.
    if emphasis != "low":
        prior.high[ENTRY.warping] = 0.0
    if emphasis != "high":
        prior.low[ENTRY.warping] = 0.0
    return prior


def _hyperparameters(
    prior: Hyperprior, units: list[Floats], scores: list[Floats], emphasis: str | None, rng: Rng
) -> Floats:
    """A few numbers are well pinned down by a sample of the tasks and of their runs."""
    tasks, n_runs = [], 0
    for t in rng.permutation(len(units)):
        rows = _thinned(units[t], np.zeros(len(units[t])), _RUNS_PER_TASK_FOR_HYPERPARAMETERS, rng)
        scaled = ScaledResults(units[t][rows], scores[t][rows], emphasis, robust=True)
        if not scaled.constant:
            tasks.append(Evidence(prior, units[t][rows], scaled, scaled.outliers))
            n_runs += max(len(rows), 40)
        if n_runs >= _RUNS_FOR_HYPERPARAMETERS:
            break
    return _JointEvidence(prior, tasks).minimise(prior.mean)[1] if tasks else prior.mean


def _thinned(unit: Floats, merit: Floats, most: int, rng: Rng) -> Ints:
    """Positions of at most ``most`` runs: the best and a sample, whatever order they came in."""
    order = rng.permutation(np.lexsort(unit.T))
    best = order[np.argsort(-merit[order], kind="stable")[: most // 4]]
    return np.concatenate([best, order[~np.isin(order, best)]])[:most]
