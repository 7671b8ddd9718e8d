from fastsvm._core.linear.cholesky cimport GramMatrix
from fastsvm._core.linear.design_matrix cimport DesignMatrix
from fastsvm._core.runtime.work_meter cimport WorkMeter


cdef class Lasso:
    cdef DesignMatrix X
    cdef DesignMatrix transposed  # X's columns as rows, with ones for the constant
    cdef WorkMeter meter
    cdef Py_ssize_t max_order  # the largest matrix that the memory bound allows

    # The subproblem, which the caller sets. Entry i of a vector belongs to columns[i].
    cdef Py_ssize_t[::1] columns  # the first `size` are the working set
    cdef Py_ssize_t size
    cdef double[::1] w  # holds w + d, and so the answer
    cdef double[::1] gradient
    cdef double[::1] curvature  # for each row of X
    cdef double penalty

    # Products with H go through `transposed` at first, and through `hessian` once that is formed.
    cdef bint has_hessian
    cdef GramMatrix hessian
    cdef Py_ssize_t[::1] slots  # each column's row of `hessian`
    cdef double[::1] scales  # a factor on each column's row of either matrix: see `column_scale`
    cdef double[::1] diagonal  # of H
    cdef double[::1] image  # what `read` gets Hd from: curvature * Ad at first, and then Hd
    cdef double column_work  # of one `read` or `push`

    # Momentum:
    cdef double[::1] previous, extrapolated  # `w` before and after the last extrapolation
    cdef double age  # extrapolations since the last restart

    # Newton steps on the face:
    cdef Py_ssize_t[::1] face  # the first `n_face` are the positions in `w` that are not zero
    cdef Py_ssize_t n_face
    cdef GramMatrix face_hessian
    cdef double[:, ::1] vectors  # scratch, with an entry for each weight of the face
    cdef double[::1] trial_image  # the `image` of a step that is being tried

    cdef int begin(self) except -1 nogil
    cdef double hessian_work(self) noexcept nogil
    cdef int form_hessian(self) except -1 nogil
    cdef double sweep(self, const Py_ssize_t *order) except? -1 nogil
    cdef int extrapolate(self, const Py_ssize_t *order) except -1 nogil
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
