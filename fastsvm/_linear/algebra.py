"""Linear algebra that treats dense and CSR matrices alike, with no temporary as large as X."""

from contextlib import suppress

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from fastsvm._core.sparse_rows import add_outer_products, compress
from fastsvm._linear.cancellation import leave_if_given_up
from fastsvm._typing import Floats, Indices, Matrix

EPSILON = float(np.finfo(np.float64).eps)
TINY = float(np.finfo(np.float64).tiny)

# A bound on the rounding error of a long dot product, relative to its factors' norms.
SUM_ROUNDING = 64 * EPSILON

# What `cholesky` tries in turn, relative to the diagonal.
RIDGES = EPSILON * np.logspace(1, 17, 9)

# With a larger share of non-zeros, BLAS on dense rows beats a scalar loop that skips the zeros.
SPARSE_DENSITY = 0.25

# Rows are taken in blocks of this many entries (2 MiB), which stay in cache and let Ctrl-C in.
BLOCK_ENTRIES = 2**18

# A thinner block spends its time on adding its result, not on computing it.
MIN_BLOCK_ROWS = 1024

# LAPACK's block size, and the rows that join a factor between two chances for Ctrl-C.
QR_BLOCK = 32
QR_ROWS = 256


def compact(X: Matrix, constant: float = 0.0) -> Matrix:
    """X in the form that multiplies fastest: CSR if it is mostly zeros, as one-hot data is.

    A `constant` other than zero is appended as a last column.
    """
    column = np.full((X.shape[0], 1), constant)
    if sp.issparse(X):
        arrays = tuple(np.ascontiguousarray(array) for array in (X.data, X.indices, X.indptr))
        X = sp.csr_array(arrays, shape=X.shape)
        X = X if X.has_canonical_format else X.tocoo().tocsr()
        return sp.hstack([X, to_csr(column)], "csr") if constant else X
    n_entries = int(np.count_nonzero(X != 0))
    if n_entries < SPARSE_DENSITY * X.size:
        return _compressed(X, n_entries, constant)
    if not constant:
        return np.ascontiguousarray(X)
    return np.concatenate([X, column], axis=1, out=np.empty((len(X), X.shape[1] + 1)))


def to_csr(X: Matrix) -> Matrix:
    """X as a CSR matrix, unless it is one."""
    return X if sp.issparse(X) else _compressed(X, int(np.count_nonzero(X != 0)), 0.0)


def _compressed(X: Floats, n_entries: int, constant: float) -> Matrix:
    n_rows, n_columns = X.shape
    n_slots = n_entries + n_rows + n_columns + 1
    index = np.int32 if n_slots < 2**31 else np.int64
    data, indices, indptr = np.empty(n_slots), np.empty(n_slots, index), np.empty(n_rows + 1, index)
    compress(X, constant, data, indices, indptr)
    shape = n_rows, n_columns + bool(constant)
    return sp.csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), shape=shape)


def dense_rows(X: Matrix, rows: Indices) -> Floats:
    """A dense copy of some rows."""
    block: Floats = X[rows].toarray() if sp.issparse(X) else X[rows]
    return block


def squared_norms(X: Matrix) -> Floats:
    """The squared length of each row."""
    if sp.issparse(X):
        norms: Floats = type(X)((X.data**2, X.indices, X.indptr), X.shape) @ np.ones(X.shape[1])
    else:
        norms = np.einsum("ij,ij->i", X, X)
    return norms


def weighted_gram(X: Matrix, weights: Floats) -> Floats:
    """X' diag(weights) X for weights ≥ 0. Rows of weight zero cost nothing."""
    n_rows, n_columns = X.shape
    gram = np.zeros((n_columns, n_columns))
    rows = np.flatnonzero(weights)
    size = max(MIN_BLOCK_ROWS, BLOCK_ENTRIES * n_rows // max(X.size, 1))
    is_sparse = X.size < SPARSE_DENSITY * n_rows * n_columns
    for start in range(0, len(rows), size):
        leave_if_given_up()
        block = rows[start : start + size]
        if is_sparse:
            add_outer_products(X.data, X.indices, X.indptr, block, weights, gram)
        else:
            scaled = dense_rows(X, block)
            scaled *= np.sqrt(weights[block, None])
            gram += scaled.T @ scaled
    return gram + np.tril(gram, -1).T if is_sparse else gram


def cholesky(matrix: Floats) -> Floats:
    """An upper triangle R with R'R ≈ a positive semidefinite matrix.

    Collinear columns get the least ridge that lets the factorisation through. It is relative to
    each diagonal entry, so the columns' units do not matter.
    """
    diagonal, ridged = matrix.diagonal(), matrix.copy()
    for ridge in RIDGES:
        leave_if_given_up()
        np.fill_diagonal(ridged, np.where(diagonal > 0, diagonal * (1 + ridge), TINY))
        with suppress(np.linalg.LinAlgError):
            factor: Floats = np.linalg.cholesky(ridged).T.astype(np.float64, copy=False)
            if np.isfinite(factor.diagonal()).all():
                return factor
    raise FloatingPointError("The matrix has overflowed.")


def with_rows(factor: Floats, rows: Floats) -> Floats:
    """The Cholesky factor of R'R + rows'rows, by QR, which does not square the rows' size."""
    for start in range(0, len(rows), QR_ROWS):
        leave_if_given_up()
        block = rows[start : start + QR_ROWS]
        factor = lapack.dtpqrt(0, min(QR_BLOCK, len(factor)), factor, block)[0]
    return factor


def solve_factored(factor: Floats, right: Floats) -> Floats:
    """The solution of R'R x = right."""
    solution: Floats = lapack.dpotrs(factor, right)[0]
    return solution
