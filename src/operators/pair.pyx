"""The operator for pairs of classes whose kernel values are all computed before the first step."""

cimport cython

from fastsvm._core.kernels.expansion cimport scratch_size
from fastsvm._core.kernels.pair_kernel cimport PairKernel
from fastsvm._core.operators.tiles cimport TileOperator
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport FLOAT32
from fastsvm._core.smo.subproblem cimport Subproblem


@cython.final
cdef class PairOperator(TileOperator):
    """The Gram's kernel is a PairKernel of this worker's own."""

    cdef PairKernel kernel

    def __init__(self, gram, cache_budget, pack_budget):
        super().__init__(gram, cache_budget, pack_budget)
        self.kernel = gram.kernel
        self.scratch_size = max(self.scratch_size, scratch_size(self.kernel.computed))
        self.lacks_float64 = self.kernel.stored == FLOAT32
        self.has_small_errors = not self.lacks_float64  # a value then has a single rounding

    cdef int prepare(self, Worker worker, Subproblem *sub, bint is_fresh) except -1 nogil:
        return self.kernel.load(worker, sub.rows[0], sub.rows[sub.end - 1])
