"""Exchange one run at a time for the best of its options, for any model and criterion."""

from collections.abc import Iterable

import numpy as np

from skactive.design.classical.problem import DesignProblem
from skactive.inputs import Floats, Ints


def sweep(
    problem: DesignProblem, rows: Floats, options: Iterable[Floats], chosen: Ints | None = None
) -> Ints:
    """Offer each run its options in turn, updating ``rows`` in place.

    Returns the option that each run took, or -1 if it stayed. With the ``chosen`` option of each
    run, none is taken twice.
    """
    inverse = np.linalg.inv(problem.information(rows))
    taken = np.full(rows.shape[1], -1)
    for run, offered in enumerate(options):
        without = updated(inverse, rows[:, run], -1.0)
        gains = gains_of(problem, without, np.hstack([rows[:, run, None], offered])).mean(axis=0)
        if chosen is not None:
            gains[1 + np.where(taken < 0, chosen, taken)] = -np.inf
        if (best := int(gains.argmax())) and gains[best] > gains[0] + 1e-9:
            taken[run], rows[:, run] = best - 1, offered[:, best - 1]
            inverse = updated(without, rows[:, run], 1.0)
    return taken


def updated(inverse: Floats, rows: Floats, sign: float) -> Floats:
    """Add or remove the rows (draws, count, terms) of one run, by Sherman and Morrison."""
    for row in rows.swapaxes(0, 1)[..., None]:
        applied = inverse @ row
        spread = np.maximum(1 + sign * (row.mT @ applied), 1e-14)
        inverse = inverse - applied * (sign / spread * applied.mT)
    return inverse


def gains_of(problem: DesignProblem, inverse: Floats, rows: Floats) -> Floats:
    """The rise in the criterion from adding each option (draws, options, rows, terms), by draw."""

    def times(left: Floats, matrix: Floats) -> Floats:
        return (left.reshape(len(left), -1, left.shape[-1]) @ matrix).reshape(left.shape)

    applied, gains = times(rows, inverse), np.zeros(rows.shape[:2])
    for index in range(rows.shape[2]):
        row, own = rows[:, :, index], applied[:, :, index]
        spread = 1 + np.maximum(np.einsum("qop,qop->qo", row, own), 0.0)
        if problem.weights is None:
            gains += np.log(spread)
        else:
            gains += np.einsum("qop,qop->qo", own @ problem.weights, own) / spread
        # The option's later rows add to a design that already has this one.
        later = applied[:, :, index + 1 :]
        if later.size:
            overlap = np.einsum("qorp,qop->qor", later, row) / spread[..., None]
            later -= overlap[..., None] * own[:, :, None]
    return gains
