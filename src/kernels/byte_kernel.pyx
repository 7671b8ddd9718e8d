"""A built-in kernel between rows of bytes, whose dot products and squared distances are exact.

fastsvm/_kernels/byte_layout.py says when it applies, and src/simd/bytes.c has its loop.
"""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

from fastsvm._core.kernels.formula_kernel cimport compiled_formula
from fastsvm._core.kernels.kernel cimport Kernel, Pack
from fastsvm._core.simd.loops cimport (
    DOT, FLOAT32, FLOAT64, PANEL_BYTES, RATIO, ByteLoops, BytePoints, Formula, Precision, Query,
    byte_loops, ceil_div, loops_for, whole_strips, write
)

cdef enum:
    PACK_BYTES = 1 << 21  # about the most in a pack, since each thread may hold one
    QUAD = 4  # the bytes that one lane multiplies at once
    PANEL = PANEL_BYTES // QUAD  # points whose quads fill a cache line


@cython.final
cdef class ByteKernel(Kernel):
    """`sources` and `targets` are ByteRows, in whose unit the formula is.

    If the bytes are only near the rows, `fallback` is the kernel that gives the float64 values.
    """

    cdef const uint8_t[:, ::1] sources, targets
    cdef const int64_t[:, ::1] source_sums, target_sums
    cdef Formula formula
    cdef bint is_distance
    cdef Py_ssize_t width, n_quads
    cdef const ByteLoops *loops
    cdef Kernel fallback

    def __init__(self, sources, targets, formula, double cost, Kernel fallback=None):
        self.sources, self.source_sums = sources.codes, sources.sums
        self.targets, self.target_sums = targets.codes, targets.sums
        self.formula, self.cost, self.fallback = compiled_formula(formula), cost, fallback
        self.is_distance, self.loops = self.formula.metric != DOT, byte_loops()
        self.width = self.sources.shape[1]
        self.n_quads = ceil_div(self.width, QUAD)
        self.query_size = whole_strips(3 * self.width + 8 * QUAD)
        self.longest_pack = min(self.longest_pack, whole_strips(PACK_BYTES // self.width))
        if fallback is not None:
            self.query_size = max(self.query_size, fallback.query_size)
            self.longest_pack = fallback.longest_pack

    cdef inline bint falls_back(self, Precision precision) noexcept nogil:
        return precision == FLOAT64 and self.fallback is not None

    # A pack's memory holds its quads, then each point's term for the byte loop, and then its term
    # of the formula.

    cdef Py_ssize_t pack_size(self, const Pack *pack, Precision precision) noexcept nogil:
        if self.falls_back(precision):
            return self.fallback.pack_size(pack, precision)
        return whole_strips(pack.count) * ((self.n_quads + 1) * QUAD + sizeof(double))

    cdef void fill(self, Pack *pack, Precision precision) noexcept nogil:
        if self.falls_back(precision):
            self.fallback.fill(pack, precision)
            return
        cdef Py_ssize_t panel, lane, j, row, length = whole_strips(pack.count)
        cdef uint32_t *terms = <uint32_t *> pack.memory + length * self.n_quads
        cdef const uint8_t *rows[PANEL]
        cdef int64_t shift, squares
        for panel in range(length // PANEL):
            for lane in range(PANEL):
                j = panel * PANEL + lane
                row = pack.rows[min(j, pack.count - 1)]
                rows[lane] = &self.targets[row, 0]
                shift = self.loops.offset * self.target_sums[row, 0]
                squares = self.target_sums[row, 1]
                terms[j] = <uint32_t> (squares - 2 * shift if self.is_distance else shift)
                write(terms + length, j, precision, squares if self.formula.shape == RATIO else 0)
            interleave(rows, self.width, <uint32_t *> pack.memory + panel * PANEL * self.n_quads)

    cdef void stage(self, Query *query, char *memory, Precision precision) noexcept nogil:
        if self.falls_back(precision):
            self.fallback.stage(query, memory, precision)
            return
        cdef int64_t squares = self.source_sums[query.row, 1]
        cdef uint32_t term = <uint32_t> squares if self.is_distance else 0
        self.loops.stage(&self.sources[query.row, 0], self.width, term, memory)
        query.values, query.features, query.count = memory, NULL, 0
        query.term = squares if self.formula.shape == RATIO else 0

    cdef int evaluate(
        self, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
        void **out
    ) except -1 nogil:
        if self.falls_back(precision):
            return self.fallback.evaluate(queries, n_queries, pack, precision, out)
        cdef Py_ssize_t length = whole_strips(pack.count)
        cdef const uint32_t *terms = <uint32_t *> pack.memory + length * self.n_quads
        cdef BytePoints points = BytePoints(
            <uint32_t *> pack.memory, terms, self.n_quads,
            <uint32_t> (-2 if self.is_distance else 1)
        )
        self.loops.multiply(queries, n_queries, points, length, precision == FLOAT32, out)
        # A tile of no features only applies the shape.
        loops_for(precision).tile(
            &self.formula, queries, n_queries, pack.memory, terms + length, length, 0, True, out
        )
        return 0


cdef inline void interleave(const uint8_t **rows, Py_ssize_t width, uint32_t *out) noexcept nogil:
    cdef Py_ssize_t k, lane, n_whole = width // QUAD
    for k in range(n_whole):
        for lane in range(PANEL):
            memcpy(out + k * PANEL + lane, rows[lane] + k * QUAD, QUAD)
    for lane in range(PANEL if width % QUAD else 0):
        out[n_whole * PANEL + lane] = 0
        memcpy(out + n_whole * PANEL + lane, rows[lane] + n_whole * QUAD, width % QUAD)
