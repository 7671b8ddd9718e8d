"""Linear algebra that treats dense and CSR matrices alike, with no temporary as large as X."""

from contextlib import suppress

import numpy as np
import scipy.sparse as sp
from scipy.linalg import solve_triangular

from fastsvm._core.sparse_rows import add_outer_products, compress
from fastsvm._typing import Floats, Indices, Matrix

EPSILON = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)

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
    if np.count_nonzero(X != 0) < SPARSE_DENSITY * X.size:
        return to_csr(X)
    return np.ascontiguousarray(X)


def to_csr(X: Matrix) -> Matrix:
    """X as a CSR matrix, unless it is one."""
    if sp.issparse(X):
        return X
    n_slots = np.count_nonzero(X != 0) + 1
    index = np.int32 if X.size < 2**31 - 1 else np.int64
    data, indices = np.empty(n_slots), np.empty(n_slots, index)
    indptr = np.empty(len(X) + 1, index)
    compress(X, data, indices, indptr)
    return sp.csr_array((data[:-1], indices[:-1], indptr), shape=X.shape)


def dense_rows(X: Matrix, rows: Indices) -> Floats:
    """A dense copy of some rows."""
    block: Floats = X[rows].toarray() if sp.issparse(X) else X[rows]
    return block


def squared_norms(X: Matrix) -> Floats:
    """The squared length of each row."""
    norms: Floats = (
        type(X)((X.data**2, X.indices, X.indptr), shape=X.shape) @ np.ones(X.shape[1]) if sp.issparse(X) else np.einsum("ij,ij->i", X, X)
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
        scaled = dense_rows(X, block)
        scaled *= np.sqrt(weights[block, None])
        gram += scaled.T @ scaled
    return gram


def cholesky(matrix: Floats) -> Floats:
    """An upper triangle R with R'R ≈ a positive semidefinite matrix.

    Collinear columns get the least ridge that lets the factorisation through. It is relative to
    each diagonal entry, so the columns' units do not matter.
    """
    diagonal, ridged = matrix.diagonal(), matrix.copy()
    for ridge in EPSILON * np.logspace(1, 17, 9):
        np.fill_diagonal(ridged, np.where(diagonal > 0, diagonal * (1 + ridge), TINY))
        with suppress(np.linalg.LinAlgError):
            factor: Floats = np.linalg.cholesky(ridged).T.astype(np.float64, copy=False)
            if np.isfinite(factor.diagonal()).all():
                return factor
    raise FloatingPointError("The matrix has overflowed.")


def solve_factored(factor: Floats, right: Floats) -> Floats:
    """The solution of R'R x = right."""
    half = solve_triangular(factor, right, trans="T", check_finite=False)
    solution: Floats = solve_triangular(factor, half, check_finite=False)
    return solution
