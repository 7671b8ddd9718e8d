"""A built-in kernel whose metric is read from a table, so that one table serves every gamma."""

cimport cython
from libc.string cimport memset

from fastsvm._core.kernels.formula_kernel cimport compiled_formula
from fastsvm._core.kernels.kernel cimport Kernel, Pack
from fastsvm._core.simd.loops cimport (
    FLOAT32, IDENTITY, Formula, Precision, Query, loops_for, prefetch, whole_strips
)

from fastsvm._core import costs

cdef enum:
    ROWS_AHEAD = 2  # reading so many rows of a pack takes about as long as fetching one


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

    def __init__(self, metrics, rows, columns, formula):
        self.metrics, self.rows, self.columns = metrics, rows, columns
        self.scale, self.offset = formula.scale, formula.offset
        self.shape = compiled_formula(formula._replace(scale=1, offset=0))
        self.cost = costs.STORED_VALUE + costs.SHAPE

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
        cdef Py_ssize_t r, length = whole_strips(pack.count)
        cdef const double *row
        cdef const double *later_row
        for r in range(n_queries):
            row = self.row_of(&queries[r])
            later_row = self.row_of(&queries[min(r + ROWS_AHEAD, n_queries - 1)])
            if precision == FLOAT32:
                gather(self, row, later_row, self.columns_of(pack), length, <float *> out[r])
            else:
                gather(self, row, later_row, self.columns_of(pack), length, <double *> out[r])
        if self.shape.shape != IDENTITY:  # a tile of no features only shapes what it is seeded with
            loops_for(precision).tile(
                &self.shape, queries, n_queries, pack.memory, pack.memory, length, 0, True, out
            )
        return 0

    cdef inline const double *row_of(self, const Query *query) noexcept nogil:
        return &self.metrics[self.rows[query.row], 0]


cdef inline void gather(
    MetricKernel kernel, const double *row, const double *later_row, const Py_ssize_t *columns,
    Py_ssize_t length, cython.floating *out
) noexcept nogil:
    """The shape's arguments for one row. Also prefetches a later row's: the processor would not."""
    cdef double scale = kernel.scale, offset = kernel.offset
    cdef Py_ssize_t j
    for j in range(length):
        prefetch(later_row + columns[j])
        out[j] = scale * row[columns[j]] + offset
