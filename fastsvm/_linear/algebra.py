"""Linear algebra that treats dense and CSR matrices alike, with no temporary as large as X."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import solve_triangular

from fastsvm._core.sparse_rows import add_outer_products, compress
from fastsvm._typing import Floats, Matrix

EPSILON = float(np.finfo(np.float64).eps)

# With a larger share of non-zeros, BLAS on dense rows beats a scalar loop that skips the zeros.
SPARSE_DENSITY = 0.25

# Rows are taken in blocks of this many entries (2 MiB), which stay in cache and let Ctrl-C in.
BLOCK_ENTRIES = 2**18

# A thinner block spends its time on adding its result, not on computing it.
MIN_BLOCK_ROWS = 1024


def compact(X: Matrix) -> Matrix:
    """X in the form that multiplies fastest: CSR if it is mostly zeros, as one-hot data is."""
    if sp.issparse(X):
        arrays = tuple(np.ascontiguousarray(array) for array in (X.data, X.indices, X.indptr))
        X = sp.csr_array(arrays, shape=X.shape)
        return X if X.has_canonical_format else X.tocoo().tocsr()
    n_stored = int(np.count_nonzero(X != 0))
    if n_stored >= SPARSE_DENSITY * X.size:
        return X if X.flags.forc else np.ascontiguousarray(X)
    index = np.int32 if X.size < 2**31 else np.int64
    data, indices = np.empty(n_stored + 1), np.empty(n_stored + 1, index)
    indptr = np.empty(len(X) + 1, index)
    compress(X, data, indices, indptr)
    return sp.csr_array((data[:-1], indices[:-1], indptr), shape=X.shape)


def squared_norms(X: Matrix) -> Floats:
    """The squared length of each row."""
    norms: Floats = (
        X.power(2) @ np.ones(X.shape[1]) if sp.issparse(X) else np.einsum("ij,ij->i", X, X)
    )
    return norms


def weighted_gram(X: Matrix, weights: Floats) -> Floats:
    """X' diag(weights) X for weights ≥ 0. Rows of weight zero cost nothing."""
    n_rows, n_columns = X.shape
    gram = np.zeros((n_columns, n_columns))
    rows = np.flatnonzero(weights)
    size = max(MIN_BLOCK_ROWS, BLOCK_ENTRIES * n_rows // max(X.size, 1))
    blocks = (rows[start : start + size] for start in range(0, len(rows), size))
    if X.size < SPARSE_DENSITY * n_rows * n_columns:
        for block in blocks:
            add_outer_products(X.data, X.indices, X.indptr, block, weights, gram)
        return gram + np.tril(gram, -1).T
    for block in blocks:
        scaled = X[block].toarray() if sp.issparse(X) else X[block]
        scaled *= np.sqrt(weights[block, None])
        gram += scaled.T @ scaled
    return gram


def unit_cholesky(matrix: Floats) -> tuple[Floats, Floats]:
    """L and s with diag(s) L L' diag(s) ≈ a positive semidefinite matrix.

    Scaling to a unit diagonal makes the columns' units irrelevant. The least ridge that lets the
    factorisation through takes care of collinear columns.
    """
    scale = np.sqrt(np.maximum(matrix.diagonal(), 0))
    divisor = np.where(scale > 0, scale, np.inf)
    unit = matrix / divisor / divisor[:, None]
    for ridge in EPSILON * np.logspace(1, 17, 9):
        np.fill_diagonal(unit, 1 + ridge)
        try:
            # NumPy's, not SciPy's: each ships its own BLAS, and two thread pools fight for cores.
            return np.asarray(np.linalg.cholesky(unit), dtype=np.float64), scale
        except np.linalg.LinAlgError:
            continue
    raise FloatingPointError("The matrix has overflowed.")


def inverse_of(matrix: Floats) -> Callable[[Floats], Floats]:
    """A solver for a positive semidefinite system. Unknowns with a zero diagonal come out as 0."""
    factor, scale = unit_cholesky(matrix)
    scale[scale == 0] = np.inf

    def solve(right: Floats) -> Floats:
        half = solve_triangular(factor, right / scale, lower=True, check_finite=False)
        full: Floats = solve_triangular(factor, half, lower=True, trans="T", check_finite=False)
        return full / scale

    return solve
