"""A kernel k(source, target), as the operators and prediction see it.

Kernel values come in blocks, called tiles, with a row per source and a column per target. Both are
first copied into the layouts that the vector loops read: a source is *staged* as a Query, and many
targets are *packed* together. In training, both are training rows. In prediction, the sources are
the support vectors, and the targets are the rows to predict.
"""

from fastsvm._core.simd.loops cimport STRIP, ceil_div, whole_strips

from fastsvm._core import costs

cdef enum:
    PACKS_PER_THREAD = 8  # enough parts to even out the load
    CHUNK_BYTES = 1 << 22  # of a chunk, the queries staged at once, to fit the last-level cache
    LONGEST_CHUNK = 4096  # queries: enough to make repacking the targets per chunk negligible
    STAGING_BYTES = 1 << 16  # staged in one part: less is not worth handing to another thread

cdef double CYCLES_PER_POLL = costs.CYCLES_PER_POLL
cdef double COSTLY = 8  # cycles per value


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
        self.shortest_pack = self.band = STRIP
        self.longest_pack = 1024  # a tile of GROUP such rows stays in L2

    def __init__(self, double cost):
        # On its own, this class stands for a kernel whose values are computed elsewhere.
        self.cost, self.serial = cost, True

    @property
    def is_costly(self):
        """Whether computing its values outweighs all other work."""
        return self.cost > COSTLY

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
