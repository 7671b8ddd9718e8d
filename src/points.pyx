"""Rows of features, read in place and converted to the layouts of the vector loops on demand."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t

from fastsvm._core.loops cimport FLOAT32, PANEL_BYTES, whole_strips, write

import numpy as np

ctypedef fused stored:
    float
    double

ctypedef fused real:
    float
    double

cdef enum:
    INTERLEAVED = 4  # rows packed together, which the compiler turns into a vector transposition


cdef void interleave(
    const stored *X, const double *centre, Py_ssize_t width, const Py_ssize_t *rows,
    Py_ssize_t count, real *panels
) noexcept nogil:
    cdef Py_ssize_t panel = PANEL_BYTES // sizeof(real)
    cdef Py_ssize_t group, first, lane, k
    cdef const stored *row[INTERLEAVED]
    cdef real values[INTERLEAVED]
    cdef real *out
    for group in range(whole_strips(count) // INTERLEAVED):
        first = group * INTERLEAVED
        for lane in range(INTERLEAVED):
            row[lane] = X + rows[min(first + lane, count - 1)] * width
        out = panels + first // panel * panel * width + first % panel
        for k in range(width):
            for lane in range(INTERLEAVED):
                values[lane] = <real> (row[lane][k] - centre[k])
            for lane in range(INTERLEAVED):
                out[k * panel + lane] = values[lane]


cdef void convert(
    const stored *x, const double *centre, Py_ssize_t width, real *values, Query *query
) noexcept nogil:
    cdef Py_ssize_t k, count = 0
    cdef int32_t *features = query.features
    cdef real value
    for k in range(width):
        values[k] = <real> (x[k] - centre[k])
    if features != NULL:
        for k in range(width):
            value = values[k]
            values[count], features[count] = value, <int32_t> k
            count += fabs(value) > 0
    query.count = width if features == NULL else count


@cython.final
cdef class Points:
    """Row i is `dense[i] - centre` followed by `rare[i]`, a CSR matrix or None.

    `terms` holds each row's part in the kernel's formula (see simd/loops.h).
    """

    def __init__(self, dense, centre, rare, terms):
        self.arrays = []
        self.count, self.width = dense.shape
        self.stored_as = dense.itemsize
        self.dense = <const char *> self.borrow(dense, dense.dtype)
        self.centre = <const double *> self.borrow(centre, np.float64)
        self.terms = <const double *> self.borrow(terms, np.float64)
        if rare is not None:
            self.rare.starts = <const int64_t *> self.borrow(rare.indptr, np.int64)
            self.rare.columns = <const int64_t *> self.borrow(rare.indices, np.int64)
            self.rare.values = <const double *> self.borrow(rare.data, np.float64)
            self.longest_rare_row = np.diff(rare.indptr).max(initial=0)
            self.n_rare = rare.nnz

    cdef const void *borrow(self, array, dtype) except? NULL:
        cdef const unsigned char[::1] raw = np.ascontiguousarray(array, dtype).ravel().view("B")
        self.arrays.append(raw)
        return &raw[0]

    cdef void pack(
        self, const Py_ssize_t *rows, Py_ssize_t count, Precision precision, void *panels,
        void *terms
    ) noexcept nogil:
        """The last row is repeated to fill the last strip."""
        cdef Py_ssize_t j, width = self.width
        cdef const float *narrow = <const float *> self.dense
        cdef const double *broad = <const double *> self.dense
        if self.stored_as == FLOAT32 and precision == FLOAT32:
            interleave(narrow, self.centre, width, rows, count, <float *> panels)
        elif self.stored_as == FLOAT32:
            interleave(narrow, self.centre, width, rows, count, <double *> panels)
        elif precision == FLOAT32:
            interleave(broad, self.centre, width, rows, count, <float *> panels)
        else:
            interleave(broad, self.centre, width, rows, count, <double *> panels)
        for j in range(whole_strips(count)):
            write(terms, j, precision, self.terms[rows[min(j, count - 1)]])

    cdef void stage(self, Query *query, Precision precision) noexcept nogil:
        """Fill in a query whose `row`, `values` and `features` (or NULL) are set."""
        cdef const void *x = self.dense + query.row * self.width * <Py_ssize_t> self.stored_as
        if self.stored_as == FLOAT32 and precision == FLOAT32:
            convert(<const float *> x, self.centre, self.width, <float *> query.values, query)
        elif self.stored_as == FLOAT32:
            convert(<const float *> x, self.centre, self.width, <double *> query.values, query)
        elif precision == FLOAT32:
            convert(<const double *> x, self.centre, self.width, <float *> query.values, query)
        else:
            convert(<const double *> x, self.centre, self.width, <double *> query.values, query)
        query.term = self.terms[query.row]
