"""Kernel expansions: sum over the sources of weight * k(source, target), for many targets.

This is prediction, and it is how the solver updates and checks a gradient. No kernel value
outlives its tile, and each sum takes its sources in order, whatever the number of threads.
"""

cimport cython

from fastsvm._core.crew cimport Crew
from fastsvm._core.kernel cimport GROUP, Pack
from fastsvm._core.loops cimport FLOAT64, Query, advance, ceil_div, loops_for, whole_strips


cdef struct Batch:
    void *kernel
    Precision precision
    const Expansion *expansion
    const Query *queries
    Py_ssize_t start
    Py_ssize_t stop
    const Py_ssize_t *targets
    Py_ssize_t n_targets
    Py_ssize_t pack_length
    CompensatedSums sums  # plain ones, if they have no corrections


cdef Py_ssize_t scratch_size(Kernel kernel) noexcept:
    """The scratch memory that a worker needs for this kernel: a tile and a pack."""
    cdef Pack longest = Pack(NULL, kernel.longest_pack, NULL)
    return kernel.tile_size() + kernel.pack_size(&longest, FLOAT64)


cdef int add_batch_to_pack(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Batch *batch = <Batch *> context
    cdef const Expansion *expansion = batch.expansion
    cdef Py_ssize_t column = part * batch.pack_length
    cdef Pack pack = Pack(
        rows=batch.targets + column,
        count=min(batch.pack_length, batch.n_targets - column),
        memory=scratch + (<Kernel> batch.kernel).tile_size(),
    )
    cdef void *tile[GROUP]
    cdef Py_ssize_t r, w, count, run = 0, first = batch.start
    for r in range(GROUP):
        tile[r] = advance(scratch, r * whole_strips(pack.count), batch.precision)
    (<Kernel> batch.kernel).fill(&pack, batch.precision)
    while first < batch.stop:
        while expansion.run_ends[run] <= first:
            run += 1
        count = min(first + GROUP, batch.stop, expansion.run_ends[run]) - first
        (<Kernel> batch.kernel).evaluate(
            batch.queries + first - batch.start, count, &pack, batch.precision, tile
        )
        for w in range(expansion.n_weight_rows):
            add_tile(
                batch, expansion.outputs[run * expansion.n_weight_rows + w], column, tile,
                expansion.weights + w * expansion.n_sources + first, count, pack.count
            )
        first += count
    return 0


cdef inline void add_tile(
    const Batch *batch, Py_ssize_t output, Py_ssize_t column, void **tile, const double *weights,
    Py_ssize_t n_rows, Py_ssize_t length
) noexcept nogil:
    cdef CompensatedSums sums = batch.sums
    sums.values += output * batch.n_targets + column
    if sums.corrections == NULL:
        loops_for(batch.precision).accumulate(sums.values, tile, weights, n_rows, length)
        return
    sums.corrections += column
    sums.magnitudes += column
    loops_for(FLOAT64).accumulate_compensated(sums, tile, weights, n_rows, whole_strips(length))


cdef int add_expansion(
    Worker worker, Kernel kernel, Precision precision, const Expansion *expansion,
    const Py_ssize_t *targets, Py_ssize_t n_targets, CompensatedSums sums
) except -1 nogil:
    cdef Batch batch = Batch(
        <void *> kernel, precision, expansion, NULL, 0, 0, targets, n_targets,
        kernel.pack_length(n_targets, worker.crew.size), sums
    )
    mark = worker.arena.mark
    while batch.stop < expansion.n_sources:
        batch.start = batch.stop
        batch.stop = min(batch.start + kernel.batch_length(), expansion.n_sources)
        batch.queries = kernel.stage_all(
            worker, expansion.sources + batch.start, batch.stop - batch.start, precision
        )
        worker.share(add_batch_to_pack, &batch, ceil_div(n_targets, batch.pack_length))
        worker.arena.mark = mark
    return 0


cdef int add_weighted_rows(
    Worker worker, Kernel kernel, Precision precision, const Py_ssize_t *sources,
    const double *weights, Py_ssize_t n_sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
    double *sums
) except -1 nogil:
    """sums[j] += sum over i of weights[i] * k(sources[i], targets[j])."""
    cdef Py_ssize_t only_output = 0
    cdef Expansion expansion = Expansion(sources, n_sources, weights, 1, &n_sources, &only_output)
    return add_expansion(
        worker, kernel, precision, &expansion, targets, n_targets, CompensatedSums(sums, NULL, NULL)
    )


cdef int add_compensated_rows(
    Worker worker, Kernel kernel, const Py_ssize_t *sources, const double *weights,
    Py_ssize_t n_sources, const Py_ssize_t *targets, Py_ssize_t n_targets, CompensatedSums sums
) except -1 nogil:
    """The same in float64, to sums that have room for whole strips."""
    cdef Py_ssize_t only_output = 0
    cdef Expansion expansion = Expansion(sources, n_sources, weights, 1, &n_sources, &only_output)
    return add_expansion(worker, kernel, FLOAT64, &expansion, targets, n_targets, sums)


@cython.final
cdef class Expander(Worker):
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


def expand(Kernel kernel, const Py_ssize_t[::1] sources, const double[:, ::1] weights,
           const Py_ssize_t[::1] run_ends, const Py_ssize_t[:, ::1] outputs,
           const Py_ssize_t[::1] targets, double[:, ::1] sums, int n_threads,
           Precision precision=FLOAT64):
    """Add an Expansion to `sums`, which has a row per output and a column per target."""
    cdef Crew crew = Crew(1 if kernel.serial else n_threads)
    cdef Expander expander
    workers = [Expander(crew, index, scratch_size(kernel)) for index in range(crew.size)]
    for expander in workers:
        expander.kernel, expander.precision = kernel, precision
        expander.targets, expander.sums = targets, sums
        expander.expansion = Expansion(
            &sources[0], len(sources), &weights[0, 0], len(weights), &run_ends[0], &outputs[0, 0]
        )
    crew.run(workers, 1)
