from fastsvm._core.linear.cholesky cimport GramMatrix
from fastsvm._core.linear.design_matrix cimport DesignMatrix
from fastsvm._core.runtime.work_meter cimport WorkMeter


cdef class Lasso:
    cdef DesignMatrix X, transposed
    cdef WorkMeter meter
    cdef GramMatrix hessian, face_hessian
    cdef Py_ssize_t size, max_order, n_face
    cdef Py_ssize_t[::1] columns, slots, face
    cdef double[::1] w, gradient, diagonal, scales, curvature, image, trial_image
    cdef double[:, ::1] vectors
    cdef double[::1] previous, extrapolated
    cdef double penalty, column_work, age
    cdef bint has_hessian

    cdef int begin(self) except -1 nogil
    cdef double hessian_work(self) noexcept nogil
    cdef int form_hessian(self) except -1 nogil
    cdef double sweep(self, const Py_ssize_t *order) except? -1 nogil
    cdef int extrapolate(self) except -1 nogil
    cdef void restart(self) noexcept nogil
    cdef bint step_on_face(self, double budget) except -1 nogil
    cdef bint find_direction(self) except -1 nogil
    cdef double try_length(self, double length) except? -1 nogil
    cdef int multiply(self, const double *vector, double *product) except -1 nogil
    cdef Py_ssize_t image_size(self) noexcept nogil
    cdef double read(self, Py_ssize_t i, const double *image) noexcept nogil
    cdef void push(self, Py_ssize_t i, double step, double *image) noexcept nogil


cdef inline double column_scale(DesignMatrix X, Py_ssize_t column) noexcept nogil:
    """What turns a row of the transpose, which has ones for the constant, into a column of X."""
    return X.constant if X.constant and column == X.n_columns - 1 else 1
