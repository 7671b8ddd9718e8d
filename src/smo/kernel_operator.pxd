from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport Precision
from fastsvm._core.smo.subproblem cimport Subproblem, Variables

cdef enum:
    LARGEST_WORKING_SET = 2048  # the most variables whose block of K the steps work on directly


cdef class KernelOperator:
    # Per kernel row. |K[i, j]| <= lengths[i] * lengths[j], and a value in precision p is off by at
    # most error_factors[p, i] * error_factors[p, j].
    cdef const double[::1] diagonal, lengths
    cdef const double[:, ::1] error_factors
    cdef bint has_small_errors  # whether a few more steps cost less than recomputing the gradient
    cdef bint lacks_float64  # whether its values have only the digits of float32
    cdef bint tracks_own_errors  # whether `update_gradient` accounts for all of its own rounding

    cdef Precision precision  # of the values to use, which the solver sets
    cdef double value_cost  # rough processor cycles for a value that is not cached
    cdef Py_ssize_t largest_block  # a subproblem of up to this size is its own working set
    cdef bint wants_ascending  # whether a working set's members should keep the subproblem's order
    cdef Py_ssize_t scratch_size  # bytes that each worker needs for the operator's loops

    # A block of K, for the steps:
    cdef int open_block(
        self, Worker worker, Subproblem *sub, Subproblem *block, Py_ssize_t n_last_moved,
        bint is_hard
    ) except -1 nogil
    cdef const void *row(self, Py_ssize_t i) except NULL nogil

    # Products with K, for the gradient and for the proof:
    cdef int update_gradient(
        self, Worker worker, Subproblem *sub, const Variables *entries, Variables moved,
        const double *changes
    ) except -1 nogil
    cdef int recompute_gradient(
        self, Worker worker, Subproblem *sub, Variables entries, const double *linear
    ) except -1 nogil
    cdef int narrow_errors(
        self, Worker worker, Subproblem *sub, const double *linear, double tol
    ) except -1 nogil

    # The life of a subproblem:
    cdef int prepare(self, Worker worker, Subproblem *sub, bint is_fresh) except -1 nogil
    cdef void release(self) noexcept nogil

    # Costs:
    cdef Py_ssize_t working_set_size(self, const Subproblem *sub, bint is_hard) noexcept nogil
    cdef Py_ssize_t most_kept(self, Py_ssize_t size, bint is_hard) noexcept nogil
    cdef double cost_of_misses(
        self, const Subproblem *sub, Py_ssize_t n_moved, bint is_hard
    ) noexcept nogil
    cdef double cost_of_leaving(self, const Subproblem *sub, bint is_hard) noexcept nogil
    cdef double share_of_work(self, double n_moved, double n_entries) noexcept nogil
