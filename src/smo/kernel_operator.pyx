"""All that the solver knows of the kernel matrix K. src/operators has the kinds of operator.

The solver needs K in three ways: a small *block* for the steps, products that keep its gradient
p - Kb up to date, and products with error bounds for the proof. It never asks where the values come
from. An operator states what they cost, and the solver plans by that.
"""


cdef class KernelOperator:
    """Each worker has its own. Its fields are in the .pxd file.

    A method that changes the gradient also brings the subproblem's extreme slopes up to date.
    `is_hard` tells that the problem has already taken many steps per variable.
    """

    def __init__(self, gram):
        self.diagonal, self.value_cost = gram.diagonal, gram.kernel.cost
        self.lengths, self.error_factors = gram.bounds.lengths, gram.bounds.error_factors

    def finish(self):
        """Called once all of the batch's problems have ended without an error."""

    cdef int open_block(
        self, Worker worker, Subproblem *sub, Subproblem *block, Py_ssize_t n_last_moved,
        bint is_hard
    ) except -1 nogil:
        """Let `row` serve K among the variables of `block`: a working set of `sub`, or `sub`.

        The last round moved `n_last_moved` variables, which suggests how many rows will be read.
        """
        with gil:
            raise NotImplementedError

    cdef const void *row(self, Py_ssize_t i) except NULL nogil:
        """Row i of the open block. It stays valid until two other rows have been asked for."""
        with gil:
            raise NotImplementedError

    cdef int update_gradient(
        self, Worker worker, Subproblem *sub, const Variables *entries, Variables moved,
        const double *changes
    ) except -1 nogil:
        """gradient[entries] -= K[entries, moved] @ changes, where NULL stands for all entries.

        A value may be off as the error factors allow, if by the same amount at every use. The
        operator must add any other error to the entry's `error`.
        """
        with gil:
            raise NotImplementedError

    cdef int recompute_gradient(
        self, Worker worker, Subproblem *sub, Variables entries, const double *linear
    ) except -1 nogil:
        """Set these entries to p - Kb in float64, and their `error` to a bound on its rounding.

        `linear` is p, indexed by the subproblem's `parent_index`.
        """
        with gil:
            raise NotImplementedError

    cdef int narrow_errors(
        self, Worker worker, Subproblem *sub, const double *linear, double tol
    ) except -1 nogil:
        """Before a proof: tighten error bounds, if that can cost less than `recompute_gradient`."""
        return 0

    cdef int prepare(self, Worker worker, Subproblem *sub, bint is_fresh) except -1 nogil:
        """Called first for each problem. If `is_fresh`, its gradient is computed from nothing."""
        return 0

    cdef void release(self) noexcept nogil:
        """Forget the subproblem of the last calls, whose memory is about to be reused."""
        pass

    cdef Py_ssize_t working_set_size(self, const Subproblem *sub, bint is_hard) noexcept nogil:
        return LARGEST_WORKING_SET

    cdef Py_ssize_t most_kept(self, Py_ssize_t size, bint is_hard) noexcept nogil:
        """How many members of the last working set may stay in one of this size."""
        return size // 2

    cdef double cost_of_misses(
        self, const Subproblem *sub, Py_ssize_t n_moved, bint is_hard
    ) noexcept nogil:
        """The cycles that a round spends on rows that it has computed before, and lost."""
        return 0

    cdef double cost_of_leaving(self, const Subproblem *sub, bint is_hard) noexcept nogil:
        """The cycles that a switch to another subproblem loses, such as in cached rows."""
        return 0

    cdef double share_of_work(self, double n_moved, double n_entries) noexcept nogil:
        """What an update of this size costs, as a share of computing all its kernel values."""
        return 1
