from fastsvm._core.linear.design_matrix cimport DesignMatrix
from fastsvm._core.runtime.work_meter cimport WorkMeter


cdef class GramMatrix:
    cdef readonly Py_ssize_t order  # the number of rows and of columns
    # A square in C order. Above its diagonal is the matrix. After `factorise`, the rest is a
    # triangle L with LL' ≈ the matrix.
    cdef double[::1] cells
    cdef double[::1] diagonal  # of the matrix
    cdef double[::1] block  # scratch for the rows that BLAS multiplies at once
    cdef WorkMeter meter

    cdef int reset(self, Py_ssize_t order) except -1 nogil
    cdef int add_outer_products(
        self, DesignMatrix X, const double *factors, double sign
    ) except -1 nogil
    cdef int set_inner_products(
        self, DesignMatrix X, const Py_ssize_t *rows, Py_ssize_t count, const double *factors
    ) except -1 nogil
    cdef bint factorise(self) except -1 nogil
    cdef int mirror(self) except -1 nogil
    cdef void solve(self, double *vector) noexcept nogil
    cdef double *scratch(self, Py_ssize_t size) except NULL nogil
    cdef int add_block(self, char *layout, int depth, double sign) except -1 nogil
    cdef void swap_diagonal(self) noexcept nogil
    cdef bint factorise_in_place(self) except -1 nogil


cpdef double outer_products_work(DesignMatrix X, double count) noexcept nogil
cpdef double inner_products_work(DesignMatrix X, double count) noexcept nogil
cpdef double factorisation_work(double order) noexcept nogil
