"""Rows of features, read in place and converted to the layouts of the vector loops on demand."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int8_t, int32_t, uint8_t

from fastsvm._core.kernels.matrices cimport AS_DOUBLE, AS_FLOAT, AS_INT8, stored
from fastsvm._core.simd.loops cimport FLOAT32, PANEL_BYTES, whole_strips, write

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


cdef void interleave_any(
    Rows X, const double *centre, const Py_ssize_t *rows, Py_ssize_t count, real *panels
) noexcept nogil:
    if X.stored_as == AS_DOUBLE:
        interleave(<const double *> X.values, centre, X.n_columns, rows, count, panels)
    elif X.stored_as == AS_FLOAT:
        interleave(<const float *> X.values, centre, X.n_columns, rows, count, panels)
    elif X.stored_as == AS_INT8:
        interleave(<const int8_t *> X.values, centre, X.n_columns, rows, count, panels)
    else:
        interleave(<const uint8_t *> X.values, centre, X.n_columns, rows, count, panels)


cdef void convert_any(Rows X, const double *centre, real *values, Query *query) noexcept nogil:
    cdef const char *x = X.values + query.row * X.n_columns * X.item_size
    if X.stored_as == AS_DOUBLE:
        convert(<const double *> x, centre, X.n_columns, values, query)
    elif X.stored_as == AS_FLOAT:
        convert(<const float *> x, centre, X.n_columns, values, query)
    elif X.stored_as == AS_INT8:
        convert(<const int8_t *> x, centre, X.n_columns, values, query)
    else:
        convert(<const uint8_t *> x, centre, X.n_columns, values, query)


@cython.final
cdef class Points:
    """A kernel's sources or targets. Row i is `dense[i]` minus a centre, followed by `rare[i]`.

    `rare` is a CSR matrix of the columns that have few entries, or None. `centres` has one centre
    for float32 and one for float64. `terms` holds each row's term(x) in the kernel's formula (see
    src/simd/loops.h). `rare_norms` is given if the rare columns' distances must be protected from
    cancellation (see inverted_index.pyx), and is then left out of `terms`.
    """

    def __init__(self, dense, centres, rare, terms, rare_norms=None):
        self.dense, self.rare = Rows(dense), None if rare is None else Rows(rare)
        self.centres, self.terms, self.rare_norms = centres, terms, rare_norms

    cdef const double *centre(self, Precision precision) noexcept nogil:
        return &self.centres[<int> precision, 0]

    cdef void pack(
        self, const Py_ssize_t *rows, Py_ssize_t count, Precision precision, void *panels,
        void *terms
    ) noexcept nogil:
        """Write these rows to `panels` and `terms`, repeating the last one to fill its strip."""
        cdef Py_ssize_t j
        if precision == FLOAT32:
            interleave_any(self.dense, self.centre(precision), rows, count, <float *> panels)
        else:
            interleave_any(self.dense, self.centre(precision), rows, count, <double *> panels)
        for j in range(whole_strips(count)):
            write(terms, j, precision, self.terms[rows[min(j, count - 1)]])

    cdef void stage(self, Query *query, Precision precision) noexcept nogil:
        """Fill in a query whose `row`, `values` and `features` (or NULL) are set."""
        if precision == FLOAT32:
            convert_any(self.dense, self.centre(precision), <float *> query.values, query)
        else:
            convert_any(self.dense, self.centre(precision), <double *> query.values, query)
        query.term = self.terms[query.row]
