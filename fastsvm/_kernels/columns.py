"""Splits a sparse matrix into frequent columns, held dense, and rare ones, which stay sparse."""

import numpy as np
import scipy.sparse as sp

from fastsvm._core.kernels.column_split import split_columns
from fastsvm._core.kernels.matrices import STORED_TYPES
from fastsvm._inputs.storage import n_bytes
from fastsvm._typing import Array, Indices, Matrix

# A column filled to this share costs as much in a vector tile as in the inverted index.
FREQUENT = 1 / 16

# So many entries may be held dense, however few non-zeros X has.
AFFORDABLE_ENTRIES = 1 << 21
# A matrix of so few entries is not worth splitting.
TINY_ENTRIES = 1 << 12


def dense_if_cheap(X: Matrix) -> Matrix:
    """X as an array if it is sparse but tiny, or small and well filled. Otherwise X itself."""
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
    affordable = max(AFFORDABLE_ENTRIES, n_bytes(X) // X.dtype.itemsize) // X.shape[0]
    n_frequent = min(int(np.count_nonzero(shares >= FREQUENT)), affordable)
    return np.sort(columns[order[:n_frequent]]), float(np.square(shares[n_frequent:]).sum())


def split(X: Matrix, frequent: Indices | None) -> tuple[Array, Matrix | None]:
    """The dense part and the rare part. With `frequent=None`, all columns are dense."""
    if frequent is None:
        dense = X.toarray() if sp.issparse(X) else X
        is_readable = dense.dtype.char in STORED_TYPES and dense.dtype.isnative
        return np.ascontiguousarray(dense, dense.dtype if is_readable else np.float64), None
    X = sp.csr_array(X, dtype=np.float32 if X.dtype == np.float32 else np.float64)
    return split_columns(X, frequent.astype(np.intp))
