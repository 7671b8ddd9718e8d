cimport cython
from libc.stdint cimport int64_t

from fastsvm._core.loops cimport Precision, Query


# The rows of a CSR matrix.
cdef struct SparseRows:
    const int64_t *starts
    const int64_t *columns
    const double *values


@cython.final
cdef class Points:
    cdef readonly Py_ssize_t count, width
    cdef const char *dense
    cdef Precision stored_as
    cdef const double *centre
    cdef const double *terms
    cdef SparseRows rare
    cdef Py_ssize_t longest_rare_row, n_rare
    cdef list arrays

    cdef const void *borrow(self, array, dtype) except? NULL
    cdef void pack(
        self, const Py_ssize_t *rows, Py_ssize_t count, Precision precision, void *panels,
        void *terms
    ) noexcept nogil
    cdef void stage(self, Query *query, Precision precision) noexcept nogil
