from fastsvm._core.certificate cimport Drift
from fastsvm._core.crew cimport Worker
from fastsvm._core.kernel cimport Kernel
from fastsvm._core.kernel_rows cimport KernelRows
from fastsvm._core.level cimport Level
from fastsvm._core.loops cimport Precision
from fastsvm._core.momentum cimport Trail
from fastsvm._core.working_set cimport WorkingSet


cpdef enum Status:
    RUNNING
    OPTIMAL
    OUT_OF_STEPS
    STALLED  # rounding prevents any further progress
    CRAWLING  # the pace is too slow to ever arrive
    DIVERGED  # a coefficient reached the limit that stands for infinity


# Where a problem stands. Another thread may read it at any time, to show progress.
cdef struct Progress:
    Py_ssize_t status
    Py_ssize_t n_steps
    Py_ssize_t n_support
    double violation


cdef class Optimiser(Worker):
    cdef Kernel kernel
    cdef const double *diagonal
    cdef KernelRows level_rows, block_rows
    cdef bint shrinking
    cdef Py_ssize_t max_steps
    cdef double coef_limit
    cdef Precision precision
    cdef Progress *progress
    cdef Py_ssize_t n_last_moved  # by the last round
    cdef Drift drift
    cdef double work  # estimated processor cycles so far
    cdef double resolution  # the smallest gap that float64 can tell from zero

    cdef int optimise(self, Level *level, double tol, double deadline) except -1 nogil
    cdef int move_to(self, Level *level, const double *coef) except -1 nogil
    cdef int bind(self, Level *level) except -1 nogil
    cdef bint descend(self, Level *level, double tol, double deadline) except -1 nogil
    cdef int run_round(self, Level *level, WorkingSet *chosen, double tol) except -1 nogil
    cdef int run_whole_round(self, Level *level, double tol) except -1 nogil
    cdef int leap(self, Level *level, Trail *trail, double tol) except -1 nogil
    cdef int step(self, KernelRows rows, double target) except -1 nogil
    cdef int apply(
        self, Level *level, const Py_ssize_t *variables, const double *coef, Py_ssize_t count
    ) except -1 nogil
    cdef bint is_costly(self) noexcept nogil
    cdef bint is_small(self, const Level *level) noexcept nogil
    cdef bint may_zigzag(self, const Level *level) noexcept nogil
    cdef double price_of_shrinking(self, const Level *level) noexcept nogil
    cdef Py_ssize_t working_set_size(self, const Level *level) noexcept nogil
