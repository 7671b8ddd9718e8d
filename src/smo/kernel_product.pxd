cimport cython

from fastsvm._core.kernels.bounded_sums cimport BoundedSums
from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport Precision
from fastsvm._core.smo.kernel_rows cimport KernelRows
from fastsvm._core.smo.subproblem cimport Subproblem, Variables


cdef class KernelProduct:
    cdef int update_gradient(
        self, Worker worker, Subproblem *sub, const Variables *entries, Variables moved,
        const double *changes, Precision precision
    ) except -1 nogil
    cdef int recompute_gradient(
        self, Worker worker, Subproblem *sub, Variables entries, const double *linear
    ) except -1 nogil
    cdef int narrow_errors(
        self, Worker worker, Subproblem *sub, const double *linear, double tol
    ) except -1 nogil
    cdef double share_of_work(
        self, double n_moved, double n_entries, Precision precision
    ) noexcept nogil


@cython.final
cdef class TiledProduct(KernelProduct):
    cdef KernelRows rows  # for `update_gradient`
    cdef BoundedSums bounded_sums  # for `recompute_gradient`


cdef int list_support(Worker worker, const Subproblem *sub, Sources *sources) except -1 nogil
cdef Py_ssize_t *kernel_rows_of(
    Worker worker, const Subproblem *sub, Variables variables
) except NULL nogil
cdef void store_gradient(Subproblem *sub, Variables entries, const double *values) noexcept nogil
