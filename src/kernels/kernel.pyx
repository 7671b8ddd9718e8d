"""The solver's view of a kernel k(source, target), and the two kernels that have no formula.

Kernel values come in blocks, called tiles, with a row per source and a column per target. Both are
first copied into the layouts that the vector loops read: a source is *staged* as a Query, and many
targets are *packed* together. In training, both are training rows. In prediction, the sources are
the support vectors, and the targets are the rows to predict.
"""

cimport cython

from fastsvm._core.simd.loops cimport FLOAT32, STRIP, ceil_div, prefetch, whole_strips, write

import numpy as np

from fastsvm._core import costs

cdef enum:
    PACKS_PER_THREAD = 8  # enough parts to even out the load
    CHUNK_BYTES = 1 << 22  # of a chunk, the queries staged at once, to fit the last-level cache
    LONGEST_CHUNK = 4096  # queries: enough to make repacking the targets per chunk negligible
    STAGING_BYTES = 1 << 16  # staged in one part: less is not worth handing to another thread
    ROWS_AHEAD = 1  # of a stored matrix: reading one row takes about as long as fetching the next

cdef double CYCLES_PER_POLL = 2e8  # between looks for Ctrl-C: well under a second, even in float64


# The arguments of `stage_part`, which stages `count` queries into `memory`, `per_part` at a time.
cdef struct Staging:
    void *kernel
    Query *queries
    char *memory
    Py_ssize_t count
    Py_ssize_t per_part
    Precision precision


cdef int stage_part(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Staging *job = <Staging *> context
    cdef Py_ssize_t i, size = (<Kernel> job.kernel).query_size
    for i in range(part * job.per_part, min((part + 1) * job.per_part, job.count)):
        (<Kernel> job.kernel).stage(&job.queries[i], job.memory + i * size, job.precision)
    return 0


cdef class Kernel:
    """Computes kernel values: `stage` the sources, `fill` a pack of targets, and `evaluate` a tile.

    A subclass that needs only row numbers overrides just `evaluate`. The fields are in kernel.pxd.
    """

    def __cinit__(self):
        self.shortest_pack = STRIP
        self.longest_pack = 1024  # a tile of GROUP such rows stays in L2

    cdef Py_ssize_t pack_size(self, const Pack *pack, Precision precision) noexcept nogil:
        """Bytes of memory that `fill` needs. Without `pack.rows`, the most for that count."""
        return 0

    cdef void fill(self, Pack *pack, Precision precision) noexcept nogil:
        """Lay out the targets `pack.rows` in `pack.memory`."""
        pass

    cdef void stage(self, Query *query, char *memory, Precision precision) noexcept nogil:
        """Lay out the source `query.row` in `memory`, which has `query_size` bytes."""
        pass

    cdef int evaluate(
        self, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
        void **out
    ) except -1 nogil:
        """out[r][j] = k(queries[r], the pack's target j).

        Each row of `out` has room for the pack's count, rounded up to whole strips.
        """
        with gil:
            raise NotImplementedError

    cdef Py_ssize_t pack_length(self, Py_ssize_t n_targets, int n_threads) noexcept nogil:
        """The number of targets per pack that gives these threads an even load."""
        cdef Py_ssize_t n_packs = 1 if n_threads == 1 else PACKS_PER_THREAD * n_threads
        cdef Py_ssize_t length = whole_strips(ceil_div(n_targets, n_packs))
        return max(self.shortest_pack, min(length, self.longest_pack))

    cdef Py_ssize_t chunk_length(self) noexcept nogil:
        """The most queries to stage at once."""
        cdef Py_ssize_t length = min(CHUNK_BYTES // (self.query_size + 1), LONGEST_CHUNK)
        return min(max(GROUP, length), self.rows_per_poll(self.longest_pack))

    cdef Py_ssize_t rows_per_poll(self, Py_ssize_t row_length) noexcept nogil:
        """The most kernel rows to compute between two looks for Ctrl-C."""
        return 1 + <Py_ssize_t> (CYCLES_PER_POLL / (self.cost * row_length))

    cdef Py_ssize_t tile_size(self) noexcept nogil:
        """Bytes for GROUP rows against any pack."""
        return GROUP * self.longest_pack * sizeof(double)

    cdef Query *stage_all(
        self, Worker worker, const Py_ssize_t *rows, Py_ssize_t count, Precision precision
    ) except NULL nogil:
        """Queries for the rows, in the worker's arena."""
        cdef Py_ssize_t i
        cdef Staging job = Staging(
            kernel=<void *> self,
            queries=<Query *> worker.arena.take(count * sizeof(Query)),
            memory=<char *> worker.arena.take(count * self.query_size),
            count=count,
            per_part=1 + STAGING_BYTES // (self.query_size + 1),
            precision=precision,
        )
        for i in range(count):
            job.queries[i].row = rows[i]
        worker.parallel_for(stage_part, &job, ceil_div(count, job.per_part))
        return job.queries


@cython.final
cdef class StoredKernel(Kernel):
    """k(source, target) = matrix[rows[source], columns[target]]. By default, all in order."""

    cdef const double[:, :] matrix
    cdef const Py_ssize_t[::1] rows, columns

    def __init__(self, matrix, rows=None, columns=None):
        self.matrix = matrix
        self.rows = np.arange(matrix.shape[0]) if rows is None else rows
        self.columns = np.arange(matrix.shape[1]) if columns is None else columns
        self.cost = costs.STORED_VALUE

    cdef Py_ssize_t pack_size(self, const Pack *pack, Precision precision) noexcept nogil:
        return pack.count * sizeof(Py_ssize_t)

    cdef void fill(self, Pack *pack, Precision precision) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(pack.count):
            (<Py_ssize_t *> pack.memory)[j] = self.columns[pack.rows[j]] * self.matrix.strides[1]

    cdef int evaluate(
        self, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
        void **out
    ) except -1 nogil:
        cdef const Py_ssize_t *offsets = <const Py_ssize_t *> pack.memory
        cdef const char *row
        cdef const char *later_row
        cdef Py_ssize_t r
        for r in range(n_queries):
            row = self.start_of(&queries[r])
            later_row = self.start_of(&queries[min(r + ROWS_AHEAD, n_queries - 1)])
            if precision == FLOAT32:
                gather(row, later_row, offsets, pack.count, <float *> out[r])
            else:
                gather(row, later_row, offsets, pack.count, <double *> out[r])
        return 0

    cdef inline const char *start_of(self, const Query *query) noexcept nogil:
        return <const char *> &self.matrix[self.rows[query.row], 0]


cdef inline void gather(
    const char *row, const char *later_row, const Py_ssize_t *offsets, Py_ssize_t count,
    cython.floating *out
) noexcept nogil:
    """Copy a row's values at `offsets`, and prefetch a later row's: the processor would not."""
    cdef Py_ssize_t j
    for j in range(count):
        prefetch(later_row + offsets[j])
        out[j] = (<const double *> (row + offsets[j]))[0]


@cython.final
cdef class CallbackKernel(Kernel):
    """Asks `block(sources, targets)` for each block, given two arrays of row numbers."""

    cdef object block

    def __init__(self, block):
        self.block = block
        self.cost = costs.CALLABLE_VALUE
        self.serial = True
        self.longest_pack = 4096  # few calls

    cdef int evaluate(
        self, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
        void **out
    ) except -1 nogil:
        if n_queries > 0:
            with gil:
                call_back(self.block, queries, n_queries, pack, precision, out)
        return 0


cdef int call_back(
    block, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
    void **out
) except -1:
    cdef Py_ssize_t r, j
    cdef const double[:, :] values = block(
        np.array([queries[r].row for r in range(n_queries)]),
        np.array(<Py_ssize_t[:pack.count]> <Py_ssize_t *> pack.rows),
    )
    for r in range(n_queries):
        for j in range(pack.count):
            write(out[r], j, precision, values[r, j])
    return 0
