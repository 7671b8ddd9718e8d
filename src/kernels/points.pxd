cimport cython

from fastsvm._core.kernels.matrices cimport Rows
from fastsvm._core.simd.loops cimport Precision, Query


@cython.final
cdef class Points:
    cdef Rows dense, rare
    cdef const double[:, ::1] centres
    cdef const double[::1] terms, rare_norms

    cdef const double *centre(self, Precision precision) noexcept nogil
    cdef void pack(
        self, const Py_ssize_t *rows, Py_ssize_t count, Precision precision, void *panels,
        void *terms
    ) noexcept nogil
    cdef void stage(self, Query *query, Precision precision) noexcept nogil
