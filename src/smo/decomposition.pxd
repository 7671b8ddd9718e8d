from fastsvm._core.kernels.kernel cimport Kernel
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport Precision
from fastsvm._core.smo.certificate cimport Drift
from fastsvm._core.smo.extrapolation cimport History
from fastsvm._core.smo.kernel_product cimport KernelProduct
from fastsvm._core.smo.kernel_rows cimport KernelRows
from fastsvm._core.smo.status cimport Progress, Status
from fastsvm._core.smo.subproblem cimport Subproblem
from fastsvm._core.smo.working_set cimport WorkingSet


cdef class Decomposition(Worker):
    # The kernel matrix:
    cdef Kernel kernel
    cdef const double *diagonal  # K[i, i], per training row
    cdef KernelProduct product  # updates the gradient
    cdef KernelRows rows  # the cached kernel rows of the subproblem, shared with `product`
    cdef KernelRows block_rows  # the working set's block: the kernel among its variables alone

    # Settings:
    cdef bint shrinking
    cdef Py_ssize_t max_steps  # for the problem in hand
    cdef double coef_limit  # a coefficient of this size stands for infinity
    cdef Precision precision  # of the kernel values

    # The state of the problem in hand:
    cdef Status status  # RUNNING, or what has made further rounds pointless
    cdef Progress *progress  # the counts that Python reads
    cdef Drift drift  # the gradient's updates, whose rounding the certificate must allow for
    cdef Py_ssize_t n_last_moved  # how many variables the last round moved
    cdef double work  # estimated processor cycles so far
    cdef double resolution  # the smallest violation that rounding lets the steps reach

    cdef int optimise(self, Subproblem *sub, double tol, double work_limit) except -1 nogil
    cdef int move_to(self, Subproblem *sub, const double *coef) except -1 nogil
    cdef bint optimise_active(self, Subproblem *sub, double tol, double work_limit) except -1 nogil
    cdef bint try_sweep(self, Subproblem *sub, double tol, double *next_try) except -1 nogil
    cdef int run_round(self, Subproblem *sub, WorkingSet *chosen, double tol) except -1 nogil
    cdef int run_whole_round(self, Subproblem *sub, double tol) except -1 nogil
    cdef int try_extrapolation(self, Subproblem *sub, History *history, double tol) except -1 nogil
    cdef int step(self, KernelRows rows, double target) except -1 nogil
    cdef int apply(
        self, Subproblem *sub, const Py_ssize_t *variables, const double *coef, Py_ssize_t count
    ) except -1 nogil
    cdef bint extrapolation_pays(self, const Subproblem *sub) noexcept nogil
    cdef double cost_of_shrinking(self, const Subproblem *sub) noexcept nogil
    cdef bint copies_blocks(self, const Subproblem *sub) noexcept nogil
    cdef bint is_hard(self, const Subproblem *sub) noexcept nogil
    cdef Py_ssize_t working_set_size(self, const Subproblem *sub) noexcept nogil
