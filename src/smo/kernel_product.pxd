cimport cython

from fastsvm._core.kernels.bounded_sums cimport BoundedSums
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


@cython.final
cdef class TiledProduct(KernelProduct):
    cdef KernelRows rows  # for `update_gradient`
    cdef BoundedSums bounded_sums  # for `recompute_gradient`
