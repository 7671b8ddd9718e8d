"""The dense linear algebra of the interior-point methods."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from fastsvm._core.linear.cholesky import factorise
from fastsvm._core.linear.design_matrix import DesignMatrix
from fastsvm._core.runtime.thread_team import check_cancelled
from fastsvm._core.runtime.work_meter import WorkMeter
from fastsvm._typing import Floats, Indices

EPSILON = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)

# The usual rounding error of a long dot product is well below this share of its factors' norms.
SUM_ROUNDING = 64 * EPSILON

# LAPACK's block size, and the rows that join a factor between two chances for Ctrl-C.
QR_BLOCK = 32
QR_ROWS = 128


def dense_rows(X: DesignMatrix, rows: Indices) -> Floats:
    """A dense copy of some rows."""
    stored = X.stored[rows]
    block = np.full((len(rows), X.n_columns), X.constant)
    block[:, : stored.shape[1]] = stored.toarray() if sp.issparse(stored) else stored
    return block


def cholesky(matrix: Floats, meter: WorkMeter) -> Floats:
    """R with R'R ≈ a positive semidefinite matrix, which it overwrites.

    Of both, only the upper triangle has a meaning.
    """
    factorise(matrix, meter)
    return matrix.T


def with_rows(factor: Floats, rows: Floats) -> Floats:
    """The Cholesky factor of R'R + rows'rows, by QR, which does not square the rows' size."""
    check_cancelled()
    updated: Floats = lapack.dtpqrt(0, min(QR_BLOCK, len(factor)), factor, rows, overwrite_a=1)[0]
    return updated


def solve_factored(factor: Floats, right: Floats) -> Floats:
    """The solution of R'R x = right."""
    solution: Floats = lapack.dpotrs(factor, right)[0]
    return solution
