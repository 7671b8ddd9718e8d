"""A built-in kernel whose metric is read from a table, so that one table serves every gamma."""

cimport cython
from libc.string cimport memset

from fastsvm._core.kernels.formula_kernel cimport compiled_formula
from fastsvm._core.kernels.kernel cimport Kernel, Pack
from fastsvm._core.simd.loops cimport (
    FLOAT32, IDENTITY, Formula, Precision, Query, ceil_div, loops_for, whole_strips
)

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *address, int for_writing, int locality) noexcept

cdef enum:
    # Reading waits on main memory, which serves several rows side by side sooner than one by one.
    ROWS_AT_ONCE = 4
    INTO_L2 = 2  # a prefetch's locality. That cache can have more requests under way than L1


@cython.final
cdef class MetricKernel(Kernel):
    """k(source, target) = shape(scale * metrics[rows[source], columns[target]] + offset).

    The shape's argument is computed in float64, and rounded once for float32. `shape` is what is
    left of the formula after that.
    """

    cdef const double[:, ::1] metrics
    cdef const Py_ssize_t[::1] rows, columns
    cdef double scale, offset
    cdef Formula shape

    def __init__(self, metrics, rows, columns, formula, double cost):
        self.metrics, self.rows, self.columns = metrics, rows, columns
        self.scale, self.offset = formula.scale, formula.offset
        self.shape = compiled_formula(formula._replace(scale=1, offset=0))
        self.cost = cost

    # A pack's memory holds zeros, for the terms that the tile adds, and then its columns.

    cdef inline Py_ssize_t *columns_of(self, const Pack *pack) noexcept nogil:
        return <Py_ssize_t *> (pack.memory + whole_strips(pack.count) * sizeof(double))

    cdef Py_ssize_t pack_size(self, const Pack *pack, Precision precision) noexcept nogil:
        return whole_strips(pack.count) * (sizeof(double) + sizeof(Py_ssize_t))

    cdef void fill(self, Pack *pack, Precision precision) noexcept nogil:
        cdef Py_ssize_t j, length = whole_strips(pack.count)
        memset(pack.memory, 0, length * sizeof(double))
        for j in range(length):
            self.columns_of(pack)[j] = self.columns[pack.rows[min(j, pack.count - 1)]]

    cdef void stage(self, Query *query, char *memory, Precision precision) noexcept nogil:
        query.values, query.features, query.count, query.term = NULL, NULL, 0, 0

    cdef int evaluate(
        self, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
        void **out
    ) except -1 nogil:
        cdef Py_ssize_t group, length = whole_strips(pack.count)
        for group in range(ceil_div(n_queries, ROWS_AT_ONCE)):
            if precision == FLOAT32:
                gather(self, queries, n_queries, group * ROWS_AT_ONCE, pack, <float **> out)
            else:
                gather(self, queries, n_queries, group * ROWS_AT_ONCE, pack, <double **> out)
        if self.shape.shape != IDENTITY:  # a tile of no features only shapes what it is seeded with
            loops_for(precision).tile(
                &self.shape, queries, n_queries, pack.memory, pack.memory, length, 0, True, out
            )
        return 0

    cdef inline const double *row_of(self, const Query *query) noexcept nogil:
        return &self.metrics[self.rows[query.row], 0]


cdef inline void gather(
    MetricKernel kernel, const Query *queries, Py_ssize_t n_queries, Py_ssize_t first,
    const Pack *pack, cython.floating **out
) noexcept nogil:
    """The shape's arguments for a group of rows. Also prefetches those of the next group."""
    cdef const Py_ssize_t *columns = kernel.columns_of(pack)
    cdef double scale = kernel.scale, offset = kernel.offset
    cdef const double *rows[ROWS_AT_ONCE]
    cdef const double *later_rows[ROWS_AT_ONCE]
    cdef cython.floating *outs[ROWS_AT_ONCE]
    cdef Py_ssize_t r, j, column, last = n_queries - 1, length = whole_strips(pack.count)
    if first == last:  # as a step asks for it
        rows[0], outs[0] = kernel.row_of(&queries[first]), out[first]
        for j in range(length):
            outs[0][j] = scale * rows[0][columns[j]] + offset
        return
    for r in range(ROWS_AT_ONCE):  # a short group repeats its last row
        rows[r] = kernel.row_of(&queries[min(first + r, last)])
        later_rows[r] = kernel.row_of(&queries[min(first + ROWS_AT_ONCE + r, last)])
        outs[r] = out[min(first + r, last)]
    for j in range(length):
        column = columns[j]
        for r in range(ROWS_AT_ONCE):
            prefetch(later_rows[r] + column, 0, INTO_L2)
            outs[r][j] = scale * rows[r][column] + offset
