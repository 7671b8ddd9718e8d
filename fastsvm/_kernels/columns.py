"""Splits a sparse matrix into frequent columns, held dense, and rare ones, which stay sparse."""

import numpy as np
import scipy.sparse as sp

from fastsvm._core.moments import column_moments
from fastsvm._typing import Array, Floats, Indices, Matrix

# A column filled to this share costs as much in a vector tile as in the inverted index.
FREQUENT = 1 / 16

# Dense entries that are affordable however few non-zeros there are, and that are too few to split.
AFFORDABLE_ENTRIES = 1 << 21
TINY_ENTRIES = 1 << 12

# Beyond that, the dense entries allowed per non-zero.
MAX_EXPANSION = 2

# In standard deviations. Such an offset costs a dot product two digits, which is worth a copy of X.
LARGE_OFFSET = 10


def dense_if_cheap(X: Matrix) -> Matrix:
    """A small sparse matrix that is tiny or well filled as an array, and anything else as it is."""
    if sp.issparse(X):
        size = X.shape[0] * X.shape[1]
        if size <= min(max(TINY_ENTRIES, X.nnz / FREQUENT), 2 * AFFORDABLE_ENTRIES):
            return X.toarray()
    return X


def frequent_columns(X: Matrix) -> tuple[Indices, float]:
    """The columns to hold dense, and how many of the others two rows share on average."""
    columns, counts = np.unique(X.indices, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    shares = counts[order] / X.shape[0]
    affordable = max(AFFORDABLE_ENTRIES, MAX_EXPANSION * X.nnz) // X.shape[0]
    n_frequent = min(int(np.count_nonzero(shares >= FREQUENT)), affordable)
    return np.sort(columns[order[:n_frequent]]), float(np.square(shares[n_frequent:]).sum())


def split(X: Matrix, frequent: Indices | None) -> tuple[Array, Matrix | None]:
    """The dense part and the rare part. With `frequent=None`, all columns are dense."""
    if frequent is None:
        dense = X.toarray() if sp.issparse(X) else X
        dtype = np.float32 if dense.dtype == np.float32 else np.float64
        return np.ascontiguousarray(dense, dtype), None
    X = sp.csr_array(X, dtype=np.float64)
    is_frequent = np.isin(X.indices, frequent)
    frequent_before = np.concatenate([[0], np.cumsum(is_frequent)])[X.indptr]
    dense = np.zeros((X.shape[0], max(len(frequent), 1)))
    rows = np.repeat(np.arange(X.shape[0]), np.diff(frequent_before))
    dense[rows, np.searchsorted(frequent, X.indices[is_frequent])] = X.data[is_frequent]
    rare = X.data[~is_frequent], X.indices[~is_frequent], X.indptr - frequent_before
    return dense, sp.csr_array(rare, shape=X.shape)


def row_norms(rare: Matrix, power: int) -> Floats:
    """Each row's sum of |x| ** power, added up in the order that the inverted index uses."""
    rows = np.repeat(np.arange(rare.shape[0]), np.diff(rare.indptr))
    return np.bincount(rows, np.abs(rare.data) ** power, rare.shape[0]).astype(np.float64)


def large_offsets(X: Matrix) -> Floats | None:
    """The means of the columns that lie far from zero, if there are any. Zero for the others."""
    if sp.issparse(X):
        return None
    means, variances, _ = column_moments(X)
    is_far = np.abs(means) > LARGE_OFFSET * np.sqrt(variances)
    return np.where(is_far, means, 0) if is_far.any() else None
