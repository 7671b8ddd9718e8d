"""Moves some columns of a CSR matrix into a dense array, with no temporary as large as either."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from fastsvm._core.kernels.matrices cimport Rows

import numpy as np
import scipy.sparse as sp


cdef inline Py_ssize_t position_of(
    int64_t column, const Py_ssize_t *chosen, Py_ssize_t count
) noexcept nogil:
    """The column's place among the sorted chosen ones, or -1."""
    cdef Py_ssize_t half, low = 0
    while count > 1:  # without a branch, which could not be predicted
        half = count // 2
        low += half * (chosen[low + half] <= column)
        count -= half
    return low if count and chosen[low] == column else -1


def split_columns(X, const Py_ssize_t[::1] chosen):
    """The chosen columns as an array (of at least one column), and X without their entries."""
    cdef Rows matrix = Rows(X)
    cdef Py_ssize_t n_left = count_others(matrix, chosen)
    dense = np.zeros((matrix.n_rows, max(len(chosen), 1)), X.dtype)
    values, columns = np.empty(n_left, X.dtype), np.empty(n_left, X.indices.dtype)
    starts = np.zeros(matrix.n_rows + 1, np.int64)
    if X.dtype == np.float32:
        distribute[float](matrix, chosen, dense, values, columns.view("B"), starts)
    else:
        distribute[double](matrix, chosen, dense, values, columns.view("B"), starts)
    return dense, sp.csr_array((values, columns, starts.astype(X.indptr.dtype)), X.shape)


cdef Py_ssize_t count_others(Rows X, const Py_ssize_t[::1] chosen) noexcept:
    cdef Py_ssize_t k, count = 0
    with nogil:
        for k in range(X.starts[0], X.starts[X.n_rows]):
            count += position_of(X.column(k), &chosen[0], chosen.shape[0]) < 0
    return count


cdef void distribute(
    Rows X, const Py_ssize_t[::1] chosen, cython.floating[:, ::1] dense,
    cython.floating[::1] values, unsigned char[::1] columns, int64_t[::1] starts
) noexcept:
    cdef Py_ssize_t i, k, position, n_left = 0
    with nogil:
        for i in range(X.n_rows):
            for k in range(X.starts[i], X.starts[i + 1]):
                position = position_of(X.column(k), &chosen[0], chosen.shape[0])
                if position >= 0:
                    dense[i, position] = <cython.floating> X.value(k)
                elif n_left < values.shape[0]:  # always, unless another thread has altered X
                    values[n_left] = <cython.floating> X.value(k)
                    if X.has_long_columns:
                        (<int64_t *> &columns[0])[n_left] = X.column(k)
                    else:
                        (<int32_t *> &columns[0])[n_left] = <int32_t> X.column(k)
                    n_left += 1
            starts[i + 1] = n_left
