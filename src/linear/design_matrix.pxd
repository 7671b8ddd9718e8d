from libc.stdint cimport int8_t, int32_t, uint8_t

from fastsvm._core.runtime.work_meter cimport WorkMeter


cdef enum EntryType:
    DOUBLE
    FLOAT
    UNSIGNED_BYTE
    SIGNED_BYTE


cdef class DesignMatrix:
    cdef readonly object stored  # a C-ordered array, or a canonical CSR matrix
    cdef readonly double constant  # the value of the intercept's column, or 0 if there is none
    cdef readonly double row_work  # the mean work of a product with one row
    cdef readonly Py_ssize_t n_rows, n_columns  # counting the constant column
    cdef const double[::1] norms  # the rows' squared lengths, once they have been asked for
    cdef const Py_ssize_t[::1] starts  # row i has the positions from starts[i] to starts[i + 1]
    cdef const int32_t *columns  # the column at each position, or NULL if X is dense
    cdef const void *entries  # the value at each position
    cdef EntryType entry_type
    cdef object buffers  # keeps alive the arrays behind `columns` and `entries`

    cdef double dot(self, Py_ssize_t row, const double *vector) noexcept nogil
    cdef void add(self, Py_ssize_t row, double factor, double *vector) noexcept nogil
    cdef void add_scaled(
        self, Py_ssize_t row, double factor, const double *scales, double *vector
    ) noexcept nogil
    cdef void add_squares(self, Py_ssize_t row, double factor, double *vector) noexcept nogil
    cdef void prefetch(self, Py_ssize_t row) noexcept nogil
    cdef int multiply(
        self, const double *w, Py_ssize_t n_outputs, double *predictions, WorkMeter meter
    ) except -1 nogil
    cdef int combine(
        self, const double *dual_coef, Py_ssize_t n_outputs, double *sums, WorkMeter meter
    ) except -1 nogil


cdef inline double entry_at(DesignMatrix X, Py_ssize_t position) noexcept nogil:
    if X.entry_type == DOUBLE:
        return (<const double *> X.entries)[position]
    if X.entry_type == FLOAT:
        return (<const float *> X.entries)[position]
    if X.entry_type == UNSIGNED_BYTE:
        return (<const uint8_t *> X.entries)[position]
    return (<const int8_t *> X.entries)[position]


cdef inline Py_ssize_t column_at(
    DesignMatrix X, Py_ssize_t row, Py_ssize_t position
) noexcept nogil:
    return X.columns[position] if X.columns else position - X.starts[row]


cdef inline double inner(const double *left, const double *right, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef double even = 0, odd = 0  # two sums, so that an addition need not wait for the last
    for i in range(0, size - 1, 2):
        even += left[i] * right[i]
        odd += left[i + 1] * right[i + 1]
    return even + odd + (left[size - 1] * right[size - 1] if size % 2 else 0)
