"""Kernel expansions: the sum over the sources of coef * k(source, target), for many targets.

This is prediction, and it is how the solver updates and checks a gradient. No kernel value
outlives its tile, and each sum takes its sources in order, whatever the number of threads.
"""

cimport cython

from fastsvm._core.kernels.kernel cimport GROUP, Pack
from fastsvm._core.runtime.thread_team cimport ThreadTeam
from fastsvm._core.simd.loops cimport (
    FLOAT32, FLOAT64, Query, advance, ceil_div, loops_for, whole_strips
)


# The arguments of `add_chunk_to_pack`. For one pack of targets, that adds the terms of a *chunk*:
# the sources from `start` to `stop`.
cdef struct SourceChunk:
    void *kernel
    Precision precision
    const Expansion *expansion
    const Query *queries  # those sources, staged
    Py_ssize_t start
    Py_ssize_t stop
    const Py_ssize_t *targets
    Py_ssize_t n_targets
    Py_ssize_t pack_length  # targets per part of the loop
    CompensatedSums sums  # added without compensation if `corrections` is NULL


cdef Py_ssize_t scratch_size(Kernel kernel) noexcept:
    """The scratch memory that a worker needs for this kernel: a tile and a pack."""
    cdef Pack longest = Pack(NULL, kernel.longest_pack, NULL)
    return kernel.tile_size() + kernel.pack_size(&longest, FLOAT64)


cdef int add_chunk_to_pack(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef SourceChunk *chunk = <SourceChunk *> context
    cdef const Expansion *expansion = chunk.expansion
    cdef Py_ssize_t column = part * chunk.pack_length
    cdef Pack pack = Pack(
        rows=chunk.targets + column,
        count=min(chunk.pack_length, chunk.n_targets - column),
        memory=scratch + (<Kernel> chunk.kernel).tile_size(),
    )
    cdef void *tile[GROUP]
    cdef Py_ssize_t r, w, count, run = 0, first = chunk.start
    for r in range(GROUP):
        tile[r] = advance(scratch, r * whole_strips(pack.count), chunk.precision)
    (<Kernel> chunk.kernel).fill(&pack, chunk.precision)
    while first < chunk.stop:
        while expansion.run_ends[run] <= first:
            run += 1
        count = min(first + GROUP, chunk.stop, expansion.run_ends[run]) - first
        (<Kernel> chunk.kernel).evaluate(
            chunk.queries + first - chunk.start, count, &pack, chunk.precision, tile
        )
        for w in range(expansion.n_coef_rows):
            add_tile(
                chunk, expansion.outputs[run * expansion.n_coef_rows + w], column, tile,
                expansion.coef + w * expansion.n_sources + first, count, pack.count
            )
        first += count
    return 0


cdef inline void add_tile(
    const SourceChunk *chunk, Py_ssize_t output, Py_ssize_t column, void **tile, const double *coef,
    Py_ssize_t n_rows, Py_ssize_t length
) noexcept nogil:
    cdef CompensatedSums sums = chunk.sums
    sums.values += output * chunk.n_targets + column
    if sums.corrections == NULL:
        loops_for(chunk.precision).accumulate(sums.values, tile, coef, n_rows, length)
        return
    sums.corrections += column
    sums.magnitudes += column
    loops_for(FLOAT64).accumulate_compensated(sums, tile, coef, n_rows, whole_strips(length))


cdef int add_expansion(
    Worker worker, Kernel kernel, Precision precision, const Expansion *expansion,
    const Py_ssize_t *targets, Py_ssize_t n_targets, CompensatedSums sums
) except -1 nogil:
    cdef SourceChunk chunk = SourceChunk(
        <void *> kernel, precision, expansion, NULL, 0, 0, targets, n_targets,
        kernel.pack_length(n_targets, worker.team.size), sums
    )
    mark = worker.arena.mark
    while chunk.stop < expansion.n_sources:
        chunk.start = chunk.stop
        chunk.stop = min(chunk.start + kernel.chunk_length(), expansion.n_sources)
        chunk.queries = kernel.stage_all(
            worker, expansion.sources + chunk.start, chunk.stop - chunk.start, precision
        )
        worker.parallel_for(add_chunk_to_pack, &chunk, ceil_div(n_targets, chunk.pack_length))
        worker.arena.mark = mark
    return 0


cdef int add_sums(
    Worker worker, Kernel kernel, Precision precision, Sources sources, const Py_ssize_t *targets,
    Py_ssize_t n_targets, CompensatedSums sums
) except -1 nogil:
    """sums[j] += the sum over i of coef[i] * k(rows[i], targets[j]).

    If the sums have corrections, they need float64 and room for whole strips.
    """
    cdef Py_ssize_t only_output = 0
    cdef Expansion expansion = Expansion(
        sources.rows, sources.count, sources.coef, 1, &sources.count, &only_output
    )
    return add_expansion(worker, kernel, precision, &expansion, targets, n_targets, sums)


@cython.final
cdef class Expander(Worker):
    """A worker whose one task is `add_expansion` with these arguments."""

    cdef Kernel kernel
    cdef Precision precision
    cdef Expansion expansion
    cdef const Py_ssize_t[::1] targets
    cdef double[:, ::1] sums

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        return add_expansion(
            self, self.kernel, self.precision, &self.expansion, &self.targets[0],
            self.targets.shape[0], CompensatedSums(&self.sums[0, 0], NULL, NULL)
        )


def expand(Kernel kernel, const Py_ssize_t[::1] sources, const double[:, ::1] coef,
           const Py_ssize_t[::1] run_ends, const Py_ssize_t[:, ::1] outputs,
           const Py_ssize_t[::1] targets, double[:, ::1] sums, int n_threads,
           bint float32=False):
    """Add an Expansion to `sums`, which has a row per output and a column per target."""
    cdef ThreadTeam team = ThreadTeam(1 if kernel.serial else n_threads)
    cdef Expander expander
    workers = [Expander(team, index, scratch_size(kernel)) for index in range(team.size)]
    for expander in workers:
        expander.kernel, expander.precision = kernel, FLOAT32 if float32 else FLOAT64
        expander.targets, expander.sums = targets, sums
        expander.expansion = Expansion(
            &sources[0], len(sources), &coef[0, 0], len(coef), &run_ends[0], &outputs[0, 0]
        )
    team.run(workers, 1)
