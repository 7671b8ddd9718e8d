from libc.stdint cimport uint8_t

from fastsvm._core.linear.cholesky cimport GramMatrix
from fastsvm._core.linear.design_matrix cimport DesignMatrix
from fastsvm._core.linear.linear_problem cimport LinearProblem
from fastsvm._core.runtime.work_meter cimport WorkMeter


cdef class NewtonSystem:
    cdef LinearProblem problem
    cdef DesignMatrix X
    cdef WorkMeter meter
    cdef GramMatrix matrix
    cdef const uint8_t *is_free
    cdef Py_ssize_t max_order, n_outputs, n_free
    cdef Py_ssize_t[::1] rows
    cdef double[::1] stiffness, held, scores
    cdef double[:, ::1] vectors
    cdef double iterative_work
    cdef bint holds_hessian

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
