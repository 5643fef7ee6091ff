"""Estimate each past task's whole response from the few runs that it has.

The standardised response of task t is ``shared(x) + own_t(x)``. Both are Gaussian processes with
one kernel k, whose hyperparameters all tasks choose together; the shared part has covariance
``likeness * k`` and the others ``(1 - likeness) * k``. So each task borrows from the runs of all.

Responses are stored as coefficients on m anchor runs, which makes the cost of a prediction
independent of the number of past runs.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve, solve_triangular

from skactive.inputs import Floats, Ints
from skactive.models.gp.evidence import Derivatives, Evidence, inverse_root
from skactive.models.gp.kernel import Basis, Kernel
from skactive.models.gp.prior import BEND, NOISE, Prior
from skactive.models.gp.warping import Outcomes
from skactive.spaces import Space

_MOST_ANCHORS = 192
_MOST_ANCHOR_CANDIDATES = 1500
_RUNS_FOR_HYPERPARAMETERS = 600
_MOST_RUNS = 15_000
_RUNS_PER_TASK = (100, 1000)
_LIKENESS_RANGE = (0.1, 0.9)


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
    likeness : float
        The share of a response's variance that all tasks have in common.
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

        n_levels = np.where(box.categorical, box.n_levels, 0).astype(np.intp)
        prior = Prior(Basis(n_levels, trend=True), emphasis)
        if BENDFIX:
            prior.fix(BEND, 0.0)
        vector = _hyperparameters(prior, units, scores, emphasis, rng)
        self.kernel, self.noise = prior.kernel(vector), float(np.exp(vector[NOISE]))
        self.likeness = 0.5
        self._anchors = self.kernel.embed(np.zeros((1, len(box))))
        self._coefficients = np.zeros((1, len(runs)))
        if varied:
            outcomes = [Outcomes(y, emphasis, robust=True) for y in scores]
            targets = [part.warp(vector[BEND]).forward(part.tamed) for part in outcomes]
            coefficients = self._fit(units, targets, sign, rng)
            self._coefficients = np.zeros((len(coefficients), len(runs)))
            self._coefficients[:, varied] = coefficients

    def __call__(self, inputs: Floats) -> Floats:
        """Every task's response, of shape (n, T), at rows that ``kernel.embed`` has made."""
        return self.kernel(inputs, self._anchors) @ self._coefficients

    def _fit(
        self, units: list[Floats], targets: list[Floats], sign: float, rng: np.random.Generator
    ) -> Floats:
        kernel, pooled = self.kernel, np.concatenate(units)
        distinct, which = np.unique(pooled, axis=0, return_inverse=True)
        inputs, merit = kernel.embed(distinct), np.zeros(len(distinct))
        np.maximum.at(merit, which, sign * np.concatenate(targets))
        self._anchors, root = _choose_anchors(kernel, inputs, merit, rng)
        features = solve_triangular(root, kernel(self._anchors, inputs), lower=True).T
        rows = np.split(which, np.cumsum([len(unit) for unit in units])[:-1])
        grams = [kernel(inputs[part], inputs[part]) for part in rows]

        def whiten(own_share: float, shared_share: float) -> list[Floats]:
            """Each task's features and targets, side by side, with its own variation divided out."""
            parts = []
            for part, gram, target in zip(rows, grams, targets, strict=True):
                missed = np.maximum(gram.diagonal() - (features[part] ** 2).sum(axis=1), 0.0)
                # The constant lets a task lie at any level, as one with only good runs does.
                whitener = inverse_root(own_share * gram + 1.0, self.noise + shared_share * missed)
                parts.append(whitener @ np.column_stack([features[part], target]))
            return parts

        self.likeness = likeness = LIKE or _likeness(whiten(1.0, 0.0))
        parts = whiten(1 - likeness, likeness)
        stacked = np.concatenate(parts)
        moments = stacked[:, :-1].T @ stacked
        precision = moments[:, :-1] + np.eye(len(moments)) / likeness
        shared = solve(precision, moments[:, -1], assume_a="pos")
        own = [(part[:, -1] - part[:, :-1] @ shared) @ part[:, :-1] for part in parts]
        weights = shared + (1 - likeness) * np.array(own)
        return np.asarray(solve_triangular(root, weights.T, lower=True, trans="T"))


BENDFIX = False
LIKE = 0.0


class _JointEvidence(Evidence):
    """The loss of hyperparameters that several tasks share."""

    def __init__(self, prior: Prior, tasks: Sequence[Evidence]) -> None:
        self.prior, self.tasks = prior, tasks

    def __call__(self, vector: Floats) -> tuple[float, Derivatives]:
        losses, functions = zip(*(task(vector) for task in self.tasks), strict=True)
        # Each task's loss includes the prior, which must count only once.
        surplus, offset = (len(losses) - 1) * self.prior.precision, vector - self.prior.mean

        def derivatives() -> tuple[Floats, Floats]:
            gradients, curvatures = zip(*(function() for function in functions), strict=True)
            return np.sum(gradients, 0) - surplus @ offset, np.sum(curvatures, 0) - surplus

        return float(sum(losses) - offset @ surplus @ offset / 2), derivatives


def _hyperparameters(
    prior: Prior,
    units: list[Floats],
    scores: list[Floats],
    emphasis: str | None,
    rng: np.random.Generator,
) -> Floats:
    """A few numbers are well pinned down by a sample of the tasks and of their runs."""
    tasks, n_runs = [], 0
    for t in rng.permutation(len(units)):
        rows = _thinned(units[t], np.zeros(len(units[t])), _RUNS_FOR_HYPERPARAMETERS // 4, rng)
        outcomes = Outcomes(scores[t][rows], emphasis, robust=True)
        if not outcomes.constant:
            tasks.append(Evidence(prior, units[t][rows], outcomes, outcomes.wild))
            n_runs += max(len(rows), 20)
        if n_runs >= _RUNS_FOR_HYPERPARAMETERS:
            break
    return _JointEvidence(prior, tasks).minimise(prior.mean)[1] if tasks else prior.mean


def _thinned(unit: Floats, merit: Floats, most: int, rng: np.random.Generator) -> Ints:
    """Positions of at most ``most`` runs: the best and a sample, whatever order they came in."""
    order = rng.permutation(np.lexsort(unit.T))
    best = order[np.argsort(-merit[order], kind="stable")[: most // 4]]
    return np.concatenate([best, order[~np.isin(order, best)]])[:most]


def _choose_anchors(
    kernel: Kernel, inputs: Floats, merit: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Pick runs that span the others, good ones first, by a pivoted Cholesky factorisation."""
    chosen = np.argsort(-merit - rng.gumbel(size=len(merit)))[:_MOST_ANCHOR_CANDIDATES]
    inputs, priority = inputs[chosen], np.exp(np.minimum(merit[chosen], 3.0))
    left = kernel.diagonal(inputs)
    floor = 1e-7 * left.max()
    columns, picks = np.zeros((_MOST_ANCHORS, len(inputs))), []
    for k in range(_MOST_ANCHORS):
        pick = int(np.argmax(np.where(left > floor, left * priority, 0.0)))
        if left[pick] <= floor:
            break
        column = kernel(inputs[[pick]], inputs)[0] - columns[:k, pick] @ columns[:k]
        columns[k] = column / np.sqrt(left[pick])
        left = left - columns[k] ** 2
        picks.append(pick)
    return inputs[picks], columns[: len(picks), picks].T


def _likeness(parts: list[Floats]) -> float:
    """Compare how the tasks agree with each other and with themselves, by the method of moments."""
    pulls = np.array([part[:, -1] @ part[:, :-1] for part in parts])
    stacked = np.concatenate(parts)[:, :-1]
    agreement = np.sum(pulls.sum(axis=0) ** 2) - np.sum(pulls**2)
    alone = sum(np.sum((part[:, :-1] @ part[:, :-1].T) ** 2) for part in parts)
    possible = np.sum((stacked.T @ stacked) ** 2) - alone
    # Where the tasks hardly overlap, or there is only one, the estimate falls back to a half.
    doubt = 0.1 * alone / len(parts) + 1e-12
    return float(np.clip((agreement + doubt / 2) / (possible + doubt), *_LIKENESS_RANGE))
