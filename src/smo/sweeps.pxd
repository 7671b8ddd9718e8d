from fastsvm._core.kernels.gauss_transform cimport GaussTransform
from fastsvm._core.smo.decomposition cimport Decomposition
from fastsvm._core.smo.subproblem cimport Subproblem
from fastsvm._core.smo.sweep_order cimport SweepOrder


# One sweep over a subproblem, whose own coefficients and gradient stay as they are until its end.
cdef struct Sweep:
    const Subproblem *sub
    SweepOrder order
    double *coef  # in that order: each variable's new coefficient, once its segment is solved
    double tol  # for each segment


cdef class SweepingDecomposition(Decomposition):
    cdef GaussTransform transform  # or None, and then there are no sweeps

    cdef bint sweep_pays(self, double n, double n_active, double n_moved) noexcept nogil
    cdef int visit(self, Sweep *sweep, Py_ssize_t start, Py_ssize_t stop) except -1 nogil
    cdef int pass_on_changes(
        self, Sweep *sweep, Py_ssize_t start, Py_ssize_t split, Py_ssize_t stop
    ) except -1 nogil
    cdef int solve_segment(self, Sweep *sweep, Py_ssize_t start, Py_ssize_t stop) except -1 nogil
