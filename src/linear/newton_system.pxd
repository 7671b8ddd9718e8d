from libc.stdint cimport uint8_t

from fastsvm._core.linear.cholesky cimport GramMatrix
from fastsvm._core.linear.design_matrix cimport DesignMatrix
from fastsvm._core.linear.linear_problem cimport LinearProblem
from fastsvm._core.runtime.work_meter cimport WorkMeter


cdef class NewtonSystem:
    cdef LinearProblem problem
    cdef DesignMatrix X
    cdef WorkMeter meter
    cdef Py_ssize_t n_outputs

    # The system in hand:
    cdef const uint8_t *is_free  # for each dual coefficient, whether it is between its bounds
    cdef Py_ssize_t[::1] rows  # the first `n_free` are the rows of A
    cdef Py_ssize_t n_free
    cdef double[::1] stiffness  # of each row of X, and 0 outside A

    # For Cholesky factors:
    cdef GramMatrix matrix
    cdef Py_ssize_t max_order  # the largest matrix that the memory bound allows
    cdef bint holds_hessian  # whether `matrix` is over the columns, and accurate enough to update
    cdef double[::1] held  # the stiffnesses that it was then made from, and otherwise scratch

    # For conjugate gradients:
    cdef double iterative_work  # the least that they are expected to need
    cdef double[::1] scores  # scratch, with a slot for each output
    cdef double[:, ::1] vectors  # scratch, as long as w

    cdef bint solve(
        self, const uint8_t *is_free, double damping, const double *descent, double *step
    ) except -1 nogil
    cdef bint solve_by_columns(
        self, bint updates, const double *descent, double *step
    ) except -1 nogil
    cdef bint solve_by_rows(self, double *step) except -1 nogil
    cdef bint solve_iteratively(
        self, double budget, const double *descent, double *step
    ) except -1 nogil
    cdef int multiply(self, const double *vector, double *product) except -1 nogil
