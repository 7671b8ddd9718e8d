from fastsvm._core.linear.design_matrix cimport DesignMatrix
from fastsvm._core.linear.losses cimport Loss
from fastsvm._core.runtime.work_meter cimport WorkMeter


cdef class LinearProblem:
    cdef readonly DesignMatrix X
    cdef readonly Loss loss
    cdef readonly WorkMeter meter
    cdef readonly double tol, upper, lower
    cdef public Py_ssize_t n_iter
    cdef bint is_l1, is_proved
    cdef double[::1] w, dual_coef, predictions, sums, best_w, best_dual_coef

    cpdef double duality_gap(self) noexcept nogil
    cdef int offer_primal(self) except -1 nogil
    cdef int offer_dual(self, const double *dual_coef, const double *sums) except -1 nogil
    cdef double penalty(self, const double *w) noexcept nogil
    cdef double dual_objective(self, const double *dual_coef, const double *sums) noexcept nogil
    cdef int bound_quickly(self, double *predictions, double *errors) except -1 nogil
    cdef int bound_precisely(
        self, double *predictions, double *errors, double[:, ::1] scratch
    ) except -1 nogil
