from fastsvm._core.kernels.bounded_sums cimport BoundedSums
from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.operators.block_copy cimport BlockCopy
from fastsvm._core.operators.kernel_rows cimport KernelRows
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.smo.kernel_operator cimport KernelOperator
from fastsvm._core.smo.subproblem cimport Subproblem, Variables


cdef class TileOperator(KernelOperator):
    cdef KernelRows rows  # of the subproblem, for the gradient's updates
    cdef KernelRows block_rows  # of the working set, among its variables alone
    cdef bint is_whole  # whether the open block is the subproblem itself
    cdef BoundedSums bounded_sums  # for the proof

    cdef void allow_large_blocks(self) noexcept
    cdef int bind(self, Worker worker, Subproblem *sub) except -1 nogil
    cdef bint copies_blocks(self, bint is_hard) noexcept nogil
    cdef int copy_block(self, Worker worker) except -1 nogil
    cdef int copy_compact_block(self, Worker worker, Subproblem *block) except -1 nogil
    cdef int fill_block(self, Worker worker, BlockCopy *job) except -1 nogil
    cdef int complete(self, Worker worker, KernelRows rows) except -1 nogil


cdef int list_support(Worker worker, const Subproblem *sub, Sources *sources) except -1 nogil
cdef Py_ssize_t *kernel_rows_of(
    Worker worker, const Subproblem *sub, Variables variables
) except NULL nogil
cdef void store_gradient(Subproblem *sub, Variables entries, const double *values) noexcept nogil
