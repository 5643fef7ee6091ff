"""A lower bound on efficiency, from the equivalence theorem.

For any positive definite B and any design with information M,

    log det M <= p log(trace(B M) / p) - log det B
    trace(W inv(M)) >= trace(W B)^2 / trace(B W B M)

and a trace with M is at most that with what is known plus n times its largest value for one run.
The closer B is to the inverse of the best information, the tighter the bound, so B comes from a
design whose runs may be split into fractions.
"""

import numpy as np

from skactive.design.classical.problem import RIDGE, DesignProblem, gram
from skactive.design.classical.region import Region, distinct
from skactive.inputs import Floats

_ITERATIONS = 30
_ROUNDS = 3
_LEADERS = 48


def efficiency_bound(problem: DesignProblem, region: Region, pool: Floats, points: Floats) -> float:
    """How good the design at ``points`` is at least, next to the best with as many runs."""
    achieved = problem.without_blocks(problem.information(problem.rows(points, problem.blocks)))
    n, score = len(points), problem.score(achieved)
    support, ceiling = np.vstack([points, pool]), np.inf
    n_leaders = int(np.clip(_LEADERS * 20 / len(region.space), 4, _LEADERS))
    for _ in range(_ROUNDS):
        rows = problem.rows(support)
        trials = _Certificate(problem, achieved, n), _relax(problem, rows, n)
        certificate = min(trials, key=lambda trial: trial.ceiling(rows))
        within = certificate.ceiling(rows)
        if pool is region.everything:
            ceiling = within
            break
        leaders = support[np.argsort(-certificate.sensitivity(rows))[:n_leaders]]
        missed = _most_sensitive(certificate, region, leaders)
        ceiling = min(ceiling, max(within, certificate.ceiling(problem.rows(missed))))
        if ceiling < within + 0.01:
            break
        support = np.vstack([support, missed])
    return min(1.0, round(float(np.exp(score - ceiling)), 6) or 1e-12)


class _Certificate:
    """The bound that one information matrix gives."""

    def __init__(self, problem: DesignProblem, information: Floats, n_runs: int) -> None:
        self.problem, self.n_runs, size = problem, n_runs, problem.size
        inverse, self.score = np.linalg.inv(information), problem.score(information)
        weights = problem.weights
        slope = inverse if weights is None else inverse @ weights[:, :size, :size] @ inverse
        self.slope = slope / np.einsum("qij,qij->", slope, information)
        self.known = float(np.einsum("qij,qij->", self.slope, _known(problem)))

    def sensitivity(self, rows: Floats) -> Floats:
        """The trace that one run at each point adds; that of the matrix itself is one."""
        applied = (rows.reshape(len(rows), -1, rows.shape[-1]) @ self.slope).reshape(rows.shape)
        return np.einsum("qcrp,qcrp->c", applied, rows)

    def ceiling(self, rows: Floats) -> float:
        """The score that no design from these points can pass."""
        return self.score + self.slack(self.sensitivity(rows))

    def slack(self, sensitivity: Floats) -> float:
        """How far that lies above the score of the matrix itself."""
        return float(np.log(self.known + self.n_runs * sensitivity.max()))


def _known(problem: DesignProblem) -> Floats:
    return problem.known[:, : problem.size, : problem.size] + RIDGE * np.eye(problem.size)


def _relax(problem: DesignProblem, rows: Floats, n_runs: int) -> _Certificate:
    """Approach the best fractional design by the multiplicative algorithm."""
    shares = np.full(rows.shape[1], 0.5 / rows.shape[1])
    shares[:n_runs] += 0.5 / n_runs
    for _ in range(_ITERATIONS):
        spread = gram(rows * np.sqrt(n_runs * shares)[:, None, None])
        certificate = _Certificate(problem, _known(problem) + spread, n_runs)
        sensitivity = certificate.sensitivity(rows)
        if certificate.slack(sensitivity) < 2e-3:
            break
        shares *= sensitivity ** (1.0 if problem.weights is None else 0.5)
        shares /= shares.sum()
    return certificate


def _most_sensitive(certificate: _Certificate, region: Region, leaders: Floats) -> Floats:
    """Climb from the leaders to the points of the whole space with the largest sensitivity."""
    height, rows = 0.0, certificate.problem.rows
    for step in region.steps(finest=1e-4):
        before = -1.0
        while height > before * 1.001:
            near = region.neighbours(leaders, step)
            pieces = np.array_split(np.concatenate(near), 1 + near.size // 2**16)
            values = np.concatenate([certificate.sensitivity(rows(piece)) for piece in pieces])
            best = values.reshape(len(near), -1).argmax(axis=1)
            leaders = distinct(near[np.arange(len(near)), best])
            before, height = height, float(values.max())
    return leaders
