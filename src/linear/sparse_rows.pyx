"""The two operations on CSR matrices that SciPy does too slowly for an inner loop."""

from libc.stdint cimport int32_t, int64_t

ctypedef fused index_t:
    int32_t
    int64_t


def compress(
    const double[:, :] X,
    double constant,
    double[::1] data,
    index_t[::1] indices,
    index_t[::1] indptr,
):
    """Write X as CSR, with a last column of `constant` unless that is zero.

    `data` and `indices` need a whole row's slots to spare.
    """
    cdef Py_ssize_t row, column, filled = 0, width = X.shape[1]
    cdef double value
    with nogil:
        indptr[0] = 0
        for row in range(X.shape[0]):
            filled = min(filled, data.shape[0] - width - 1)  # in case another thread alters X
            for column in range(width):
                # Always written and seldom kept: a branch here would be unpredictable.
                value = X[row, column]
                data[filled], indices[filled] = value, <index_t>column
                filled += value != 0
            data[filled], indices[filled] = constant, <index_t>width
            filled += constant != 0
            indptr[row + 1] = <index_t>filled


def add_outer_products(
    const double[::1] data,
    const index_t[::1] indices,
    const index_t[::1] indptr,
    const Py_ssize_t[::1] rows,
    const double[::1] weights,
    double[:, ::1] triangle,
):
    """Add weights[i] x_i x_i' for each i in `rows` to the lower triangle. Indices are sorted."""
    cdef Py_ssize_t position, row, start, first, second
    cdef double factor
    cdef double* target
    with nogil:
        for position in range(rows.shape[0]):
            row = rows[position]
            start = indptr[row]
            for first in range(start, indptr[row + 1]):
                factor = weights[row] * data[first]
                target = &triangle[indices[first], 0]
                for second in range(start, first + 1):
                    target[indices[second]] += factor * data[second]
