"""A built-in kernel whose metric is read from a table, so that one table serves every gamma."""

cimport cython
from libc.stdint cimport UINT8_MAX, uint8_t

from fastsvm._core.kernels.formula_kernel cimport compiled_formula
from fastsvm._core.kernels.kernel cimport Kernel, Pack
from fastsvm._core.simd.loops cimport (
    Columns, Formula, Precision, Query, ceil_div, loops_for, whole_strips
)

cdef enum:
    LONGEST_PACK = 2048  # a tile of GROUP such rows still fits in L2
    VALUES_AHEAD = 256  # so many take about as long as a fetch from main memory


@cython.final
cdef class MetricKernel(Kernel):
    """k(source, target) = shape(scale * metrics[rows[source], columns[target]] + offset).

    The shape's argument is computed in float64, and rounded once for float32. `metrics` is a stack
    of panels, as in tabulation.pyx.
    """

    cdef const double[:, :, ::1] metrics
    cdef const Py_ssize_t[::1] rows
    cdef const Py_ssize_t[::1] offsets  # of each target's value from the start of a row
    cdef Formula formula

    def __init__(self, metrics, rows, columns, formula, double cost):
        _, n_rows, width = metrics.shape
        self.metrics, self.rows = metrics, rows
        self.offsets = columns + columns // width * ((n_rows - 1) * width)
        self.formula = compiled_formula(formula)
        self.cost, self.is_tabulated = cost, True
        self.longest_pack = LONGEST_PACK

    cdef Py_ssize_t pack_length(self, Py_ssize_t n_targets, int n_threads) noexcept nogil:
        """As long as the threads allow, since each jump to another row waits on main memory."""
        cdef Py_ssize_t n_packs = n_threads * ceil_div(n_targets, n_threads * self.longest_pack)
        return whole_strips(ceil_div(n_targets, n_packs)) if n_targets else self.shortest_pack

    cdef Py_ssize_t pack_size(self, const Pack *pack, Precision precision) noexcept nogil:
        return whole_strips(pack.count) * (sizeof(Py_ssize_t) + sizeof(uint8_t))

    cdef void fill(self, Pack *pack, Precision precision) noexcept nogil:
        cdef Columns packed = columns_of(pack)
        cdef Py_ssize_t j, length = whole_strips(pack.count)
        for j in range(length):
            packed.offsets[j] = self.offsets[pack.rows[min(j, pack.count - 1)]]
            packed.run_lengths[j] = 1
        for j in range(length - 1, 0, -1):
            if packed.offsets[j] == packed.offsets[j - 1] + 1:
                packed.run_lengths[j - 1] = min(packed.run_lengths[j] + 1, UINT8_MAX)

    cdef int evaluate(
        self, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
        void **out
    ) except -1 nogil:
        cdef Py_ssize_t r, length = whole_strips(pack.count), ahead = 1 + VALUES_AHEAD // length
        for r in range(n_queries):
            loops_for(precision).look_up(
                &self.formula, self.row_of(&queries[r]),
                self.row_of(&queries[min(r + ahead, n_queries - 1)]), columns_of(pack), length,
                out[r]
            )
        return 0

    cdef inline const double *row_of(self, const Query *query) noexcept nogil:
        return &self.metrics[0, self.rows[query.row], 0]


cdef inline Columns columns_of(const Pack *pack) noexcept nogil:
    cdef Py_ssize_t *offsets = <Py_ssize_t *> pack.memory
    return Columns(offsets, <uint8_t *> (offsets + whole_strips(pack.count)))
