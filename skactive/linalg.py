"""Linear algebra that several layers share, with one policy for a failing factorisation."""

import numpy as np
from scipy.linalg import cho_solve, lapack

from skactive.inputs import Floats, Ints, map_chunks

_JITTER = 1e-13


def safe_cholesky(matrices: Floats, noise: Floats | float = 0.0) -> Floats:
    """Lower Cholesky factors of ``matrices + diag(noise)``, for one matrix or a stack.

    Jitter in proportion to the diagonal handles singular matrices. One that rounding has made
    indefinite is shifted by twice its most negative eigenvalue.
    """
    shifted = np.array(matrices, dtype=float)
    diagonal = np.einsum("...ii->...i", shifted)
    diagonal += _JITTER * diagonal + noise + 1e-100
    if shifted.ndim == 2:  # in place, which halves the time and the memory
        root, failed = lapack.dpotrf(shifted.T, lower=True, overwrite_a=True)
        if not failed:
            return root
        return safe_cholesky(np.asarray(matrices)[None], noise)[0]
    try:
        return np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        values = np.linalg.eigvalsh(shifted)
        diagonal += 2 * np.maximum(-values[..., :1], _JITTER * np.abs(values[..., -1:]))
        return np.linalg.cholesky(shifted)


def inverse_root(covariance: Floats, noise: Floats | float = 0.0) -> Floats:
    """The inverse of the lower Cholesky factor of ``covariance + diag(noise)``, which whitens."""
    if not len(covariance):
        return covariance
    return lapack.dtrtri(safe_cholesky(covariance, noise), lower=True, overwrite_c=True)[0]


def solve_ridge(gram: Floats, sides: Floats, penalty: Floats | float) -> Floats:
    """Solve ``(gram + diag(penalty)) x = sides``, the primal or dual form of ridge regression."""
    return cho_solve((safe_cholesky(gram, penalty), True), sides, check_finite=False)


def ridge_weights(basis: Floats, target: Floats, penalty: float) -> Floats:
    """Ridge regression with a free intercept, without the input checks of scikit-learn's."""
    basis = basis - basis.mean(axis=0)
    if basis.shape[1] > len(basis):  # the dual form
        return basis.T @ solve_ridge(basis @ basis.T, target, penalty)
    return solve_ridge(basis.T @ basis, basis.T @ target, penalty)


def squared_distances(a: Floats, b: Floats) -> Floats:
    """Between all rows of ``a`` and of ``b``."""
    squared = a @ (-2 * b.T)
    squared += np.einsum("ij,ij->i", a, a)[:, None]
    squared += np.einsum("ij,ij->i", b, b)
    return np.abs(squared, out=squared)


def nearest(points: Floats, centres: Floats) -> tuple[Floats, Ints]:
    """Each point's squared distance to its nearest centre, and that centre's position."""

    # Not pairwise_distances_argmin_min, whose OpenMP threads deadlock in a forked process.
    def closest(part: Floats) -> Ints:
        return squared_distances(part, centres).argmin(axis=1)

    found = map_chunks(closest, points, 1 + 2**17 // len(centres))
    offsets = points - centres[found]
    return np.einsum("ij,ij->i", offsets, offsets), found
