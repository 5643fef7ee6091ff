"""The belief of logistic regression, which can learn one more label without a refit.

With k free logits (one for two classes) and r features, a label y at x moves the weights by the
matrix D (k, r) that minimises

    sum_i w_i [A(logits_i + D f_i) - p_i . D f_i] + penalty(D) + A(logits_x + D f_x) - (D f_x)_y

where A is the log of the softmax's denominator, w_i are the rows' weights and p_i today's
probabilities. This is the refit's own objective. All (x, y) are solved at once by conjugate
gradients, preconditioned with today's Fisher information. Arrays of logits have the shape (k,
problems, rows).
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.extmath import safe_sparse_dot

from skactive.inputs import Floats, Ints, Records, Rows, concat_rows, map_chunks
from skactive.linalg import solve_ridge
from skactive.models.beliefs.base import Fantasies
from skactive.models.beliefs.classification import ClassBelief, likeliest
from skactive.models.beliefs.embedding import reference_sample
from skactive.models.beliefs.families import has_settings
from skactive.models.beliefs.linear import as_matrix

MOST_CLASSES = 50
_MOST_WEIGHTS = 1024
_MOST_SPANNING_ROWS = 512
_MOST_LABELS = 10
_MOST_STEPS = 30
_LOGIT_TOLERANCE = 2e-3
_CHUNK_ENTRIES = 2**19


class LogisticBelief(ClassBelief):
    """Belief of ``LogisticRegression`` with an L2 penalty and no class weights."""

    @property
    def lookahead_size(self) -> int:
        if not self._parts.refits_alone:
            return super().lookahead_size
        most = 4096 if self._model.coef_.size <= _MOST_WEIGHTS else _MOST_SPANNING_ROWS
        work = len(self.classes) ** 2 * max(len(self.y), 1000)
        return int(np.clip(20_000_000 // work, 100, most))

    def outcomes(self, candidates: Rows, targets: Rows, n_jobs: int | None) -> Iterator[Fantasies]:
        refit = partial(super().outcomes, n_jobs=n_jobs)
        update = self._update if self._parts.refits_alone else refit
        return update(candidates, targets)

    def _update(self, candidates: Rows, targets: Rows) -> Iterator[Fantasies]:
        """Move the weights for each candidate under each of its labels."""
        laplace = _Laplace(self._model, self._training, self.features(candidates))
        inputs, logits = laplace.read(self.features(candidates))
        target_inputs, target_logits = laplace.read(self.features(targets))
        codes, chances = likeliest(self.proba(candidates), _MOST_LABELS)
        n_labels, k = codes.shape[1], len(logits)
        size = 1 + _CHUNK_ENTRIES // (n_labels * k * max(len(self.y), len(target_inputs)))
        for start in range(0, len(inputs), size):
            rows = np.arange(start, min(start + size, len(inputs)))
            problems = rows.repeat(n_labels)
            moves = laplace.moves(inputs[problems], logits[:, problems], codes[rows].ravel())
            proba = _free_proba(target_logits[:, None] + moves @ target_inputs.T)
            if k == 1:
                proba = np.concatenate([1 - proba, proba])
            by_label = proba.reshape(len(proba), len(rows), n_labels, -1)
            yield Fantasies(chances[rows], np.moveaxis(by_label, 0, 2))

    def variance_reduction(self, candidates: Rows, targets: Rows) -> Floats:
        """The fall in the mean of ``g' inv(F) g`` over the targets as each candidate joins F.

        F is the Fisher information and g the gradient of a probability in the weights.
        """
        laplace = _Laplace(self._model, self._training, self.features(targets))
        inputs, logits = laplace.read(self.features(targets))
        slopes = _curvature(logits)
        output = _weighted_gram(slopes @ slopes, inputs) / len(inputs)
        spread, k = laplace.covariance, len(logits)
        forms = np.reshape([spread, spread @ output @ spread], (2, k, -1, k, inputs.shape[1]))

        def reduction(rows: Rows) -> Floats:
            inputs, logits = laplace.read(self.features(rows))
            own, shared = (np.einsum("ni,aibn->nab", inputs, form @ inputs.T) for form in forms)
            information = _curvature(logits)
            solved = np.linalg.solve(np.eye(k) + information @ own, information @ shared)
            return np.trace(solved, axis1=1, axis2=2)

        return map_chunks(reduction, candidates, 1 + 2**21 // (k * len(spread)))


def is_plain_logistic(model: Any) -> bool:
    """Whether a fitted model is at the optimum of the objective that is assumed here."""
    free = "C alpha fit_intercept tol max_iter dual random_state n_jobs verbose warm_start"
    solvers = "newton-cg", "newton-cholesky", "liblinear"
    return (
        type(model) is LogisticRegression
        and has_settings(model, free, solver=solvers, penalty=["l2"], l1_ratio=[None, 0])
        and _strength(model) > 0
        and model.tol <= 1e-4
        and model.n_iter_.max() < model.max_iter
        and len(model.classes_) <= MOST_CLASSES
    )


class _Laplace:
    """The labelled rows and the Gaussian approximation to the weights' posterior."""

    def __init__(self, model: Any, training: Records, pool: Rows) -> None:
        self.model, self.span = model, None
        self.weights = np.ones(len(training)) if training.weight is None else training.weight
        if model.coef_.size > _MOST_WEIGHTS:
            # Weights move only along the rows, so wide rows are cut to their main directions.
            rows = [reference_sample(part, _MOST_SPANNING_ROWS) for part in (training.X, pool)]
            self.span = as_matrix(concat_rows(rows))
            values, vectors = eigh(safe_sparse_dot(self.span, self.span.T, dense_output=True))
            kept = np.flatnonzero(values > 1e-10 * values[-1])[-_MOST_WEIGHTS // len(model.coef_) :]
            self.axes = vectors[:, kept] / np.sqrt(values[kept])
        self.inputs, self.logits = self.read(training.X)
        self.proba = _free_proba(self.logits)
        self.penalty = np.full(self.inputs.shape[1], _strength(model))
        if model.fit_intercept and model.solver != "liblinear":
            self.penalty[-1] = 0.0
        fisher = _weighted_gram(_curvature(self.logits) * self.weights[:, None, None], self.inputs)
        fisher += np.diag(np.tile(self.penalty, len(self.logits)))
        jitter = 1e-9 * fisher.diagonal() + 1e-12  # the intercepts' sum is not fixed
        self.covariance = solve_ridge(fisher, np.eye(len(fisher)), jitter)

    def read(self, features: Rows) -> tuple[Floats, Floats]:
        """The inputs to the weights (rows, r), and today's logits (k, rows)."""
        model, inputs = self.model, as_matrix(features)
        if self.span is not None:
            inputs = safe_sparse_dot(inputs, self.span.T, dense_output=True) @ self.axes
        elif sparse.issparse(inputs):
            inputs = inputs.toarray()
        constant = np.ones((len(inputs), int(model.fit_intercept)))
        logits = model.decision_function(features).reshape(len(inputs), -1).T
        return np.hstack([inputs, constant]), logits.astype(float)

    def moves(self, inputs: Floats, logits: Floats, codes: Ints) -> Floats:
        """How the weights move, of shape (k, problems, r), for one new row and label each."""
        k, size = logits.shape
        wanted = (codes == 1)[None] if k == 1 else np.arange(k)[:, None] == codes
        old, new = np.repeat(self.logits[:, None], size, axis=1), logits[:, :, None].copy()
        moves, direction, last = np.zeros((3, k, size, inputs.shape[1]))
        last_norm, roots = np.full(size, np.inf), np.sqrt(self.weights)
        weighted = self.inputs * self.weights[:, None]
        for _ in range(_MOST_STEPS):
            p_old, p_new = _free_proba(old), _free_proba(new)
            gradient = (p_old - self.proba[:, None]) @ weighted + moves * self.penalty
            gradient += (p_new - wanted[:, :, None]) * inputs
            flat = np.moveaxis(gradient, 0, 1).reshape(size, -1) @ self.covariance
            newton = np.moveaxis(flat.reshape(size, k, -1), 0, 1)
            memory = np.maximum(_dot(newton, gradient - last) / last_norm, 0.0)
            direction = memory[:, None] * direction - newton
            last, last_norm = gradient, _dot(newton, gradient) + 1e-300
            d_old, d_new = direction @ self.inputs.T, np.sum(direction * inputs, 2, keepdims=True)
            second = _second_derivative(p_old, d_old * roots) + _second_derivative(p_new, d_new)
            step = -_dot(gradient, direction) / (second + _dot(direction**2, self.penalty) + 1e-300)
            # The loss's curvature changes at most exponentially with the logits, so this damped
            # Newton step cannot overshoot.
            reach = np.maximum(np.abs(d_old).max(axis=(0, 2)), np.abs(d_new).max(axis=(0, 2)))
            change = np.log1p(np.abs(step) * reach)
            step = (np.sign(step) * change / (reach + 1e-300))[:, None]
            moves += step * direction
            if change.max() < _LOGIT_TOLERANCE:
                break
            old += step * d_old
            new += step * d_new
        return np.asarray(moves)


def _strength(model: Any) -> float:
    """The penalty's weight. From scikit-learn 1.10 it is ``alpha``, unless ``C`` was given."""
    inverse = getattr(model, "C", "deprecated")
    return float(model.alpha if inverse == "deprecated" else 1 / model.C)


def _free_proba(logits: Floats) -> Floats:
    return np.asarray(expit(logits) if len(logits) == 1 else softmax(logits, axis=0))


def _curvature(logits: Floats) -> Floats:
    """The derivative of the probabilities in the logits, of shape (rows, k, k)."""
    proba = _free_proba(logits).T
    return proba[:, :, None] * (np.eye(len(logits)) - proba[:, None])


def _weighted_gram(blocks: Floats, inputs: Floats) -> Floats:
    """The sum over rows of the Kronecker product of a block and ``f f'``."""
    k = blocks.shape[1]
    return np.block([[inputs.T * blocks[:, a, b] @ inputs for b in range(k)] for a in range(k)])


def _second_derivative(proba: Floats, change: Floats) -> Floats:
    """The second derivative of each problem's loss along a change of its logits."""
    weighted = proba * change
    return np.maximum(_dot(weighted, change) - np.sum(weighted.sum(axis=0) ** 2, axis=1), 0.0)


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("kpr,kpr->p", left, np.broadcast_to(right, left.shape))
