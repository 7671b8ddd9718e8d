"""A built-in kernel whose metric is read from a table, so that one table serves every gamma."""

cimport cython
from libc.stdint cimport UINT8_MAX, uint8_t, uintptr_t

from fastsvm._core.kernels.formula_kernel cimport compiled_formula
from fastsvm._core.kernels.kernel cimport Kernel, Pack
from fastsvm._core.simd.loops cimport (
    FLOAT64, STRIP, Formula, Precision, Query, TablePoints, ceil_div, loops_for, whole_strips
)

cdef enum:
    LONGEST_PACK = 2048  # a tile of GROUP such rows still fits in L2


@cython.final
cdef class MetricKernel(Kernel):
    """k(i, j) = shape(scale * the triangle's value for sources[i] and targets[j] + offset).

    A value is computed in float64, and rounded once for float32. The triangle is that of
    fastsvm/_sharing/triangle.py.
    """

    cdef object triangle  # keeps the memory behind the addresses alive
    cdef const uintptr_t[::1] addresses
    cdef const Py_ssize_t[::1] strides, lengths, sources, targets
    cdef Formula formula

    def __init__(self, triangle, sources, targets, formula, double cost):
        self.triangle, self.addresses = triangle, triangle.addresses
        self.strides, self.lengths = triangle.strides, triangle.lengths
        self.sources, self.targets = sources, targets
        self.formula = compiled_formula(formula)
        self.cost, self.is_tabulated = cost, True
        self.longest_pack = LONGEST_PACK

    cdef Py_ssize_t pack_length(self, Py_ssize_t n_targets, int n_threads) noexcept nogil:
        """As long as the threads allow, since each jump to another row waits on main memory."""
        cdef Py_ssize_t n_packs = n_threads * ceil_div(n_targets, n_threads * self.longest_pack)
        return whole_strips(ceil_div(n_targets, n_packs)) if n_targets else self.shortest_pack

    cdef Py_ssize_t pack_size(self, const Pack *pack, Precision precision) noexcept nogil:
        cdef Py_ssize_t length = whole_strips(pack.count)
        cdef Py_ssize_t per_point = sizeof(double *) + 2 * sizeof(Py_ssize_t) + sizeof(uint8_t)
        return length * per_point + 2 * (length // STRIP) * sizeof(Py_ssize_t)

    cdef void fill(self, Pack *pack, Precision precision) noexcept nogil:
        cdef TablePoints points = self.points_in(pack)
        cdef Py_ssize_t j, place, strip, length = whole_strips(pack.count)
        for j in range(length):
            place, strip = self.targets[pack.rows[min(j, pack.count - 1)]], j // STRIP
            points.values[j] = <const double *> self.addresses[place]
            points.strides[j], points.places[j] = self.strides[place], place
            points.run_lengths[j] = 1
            if j % STRIP == 0 or place < points.first_places[strip]:
                points.first_places[strip] = place
            if j % STRIP == 0 or place > points.last_places[strip]:
                points.last_places[strip] = place
        for j in range(length - 1, 0, -1):
            if follows(points, j):
                points.run_lengths[j - 1] = min(points.run_lengths[j] + 1, UINT8_MAX)

    cdef void stage(self, Query *query, char *memory, Precision precision) noexcept nogil:
        query.place = self.sources[query.row]
        query.values, query.count = <void *> self.addresses[query.place], self.lengths[query.place]

    cdef int evaluate(
        self, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
        void **out
    ) except -1 nogil:
        loops_for(FLOAT64).look_up(
            &self.formula, queries, n_queries, self.points_in(pack), whole_strips(pack.count),
            precision != FLOAT64, out
        )
        return 0

    cdef inline TablePoints points_in(self, const Pack *pack) noexcept nogil:
        cdef Py_ssize_t length = whole_strips(pack.count)
        cdef TablePoints points
        points.values = <const double **> pack.memory
        points.strides = <Py_ssize_t *> (points.values + length)
        points.places = points.strides + length
        points.first_places = points.places + length
        points.last_places = points.first_places + length // STRIP
        points.run_lengths = <uint8_t *> (points.last_places + length // STRIP)
        points.n_sources = self.lengths.shape[0]
        return points


cdef inline bint follows(TablePoints points, Py_ssize_t j) noexcept nogil:
    """Whether point j's metrics lie right after those of the point before it."""
    if points.places[j] != points.places[j - 1] + 1:
        return False
    return points.places[j] < points.n_sources or (
        points.values[j] == points.values[j - 1] + 1 and points.strides[j] == points.strides[j - 1]
    )
