"""Whole blocks of the kernel matrix, for the callers that keep them."""

cimport cython
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy

from fastsvm._core.kernels.expansion cimport scratch_size
from fastsvm._core.kernels.kernel cimport GROUP, Pack
from fastsvm._core.runtime.thread_team cimport ThreadTeam
from fastsvm._core.simd.loops cimport (
    FLOAT32, FLOAT64, Query, advance, ceil_div, value_size, whole_strips
)

from bisect import bisect_left

import numpy as np

cdef enum:
    # Columns per block of a symmetric table. A wider block would waste more above the diagonal.
    NARROW_BLOCK = 128
    TOGETHER = 8  # columns that are transposed at once: in float64, a cache line

# Where a table gets k(source i, target j).
cdef enum Placing:
    AS_IS  # at [i, j]
    MIRRORED  # at [i, j] and [j, i]
    TRANSPOSED  # at [j, i]
    LOWER  # the same, if i <= j


# The arguments of `fill_block`, for the sources from `start` to `stop`: a *chunk*.
cdef struct Chunk:
    void *kernel
    const Py_ssize_t *targets
    const Py_ssize_t *blocks  # each is four numbers: its sources' start and stop, and its targets'
    const uintptr_t *addresses  # of the table's rows
    Placing placing
    Precision precision  # of the table, and of the work
    Py_ssize_t start
    Py_ssize_t stop
    const Query *queries  # the chunk, staged


cdef int fill_block(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Chunk *job = <Chunk *> context
    cdef const Py_ssize_t *block = job.blocks + 4 * part
    cdef Py_ssize_t first = max(block[0], job.start), stop = min(block[1], job.stop)
    cdef Py_ssize_t r, count, column = block[2]
    cdef Pack pack = Pack(
        job.targets + column, block[3] - column, scratch + (<Kernel> job.kernel).tile_size()
    )
    cdef void *tile[GROUP]
    cdef Precision precision = job.precision
    cdef void *row
    for r in range(GROUP):
        tile[r] = advance(scratch, r * whole_strips(pack.count), precision)
    if first < stop:
        (<Kernel> job.kernel).fill(&pack, precision)
    while first < stop:
        count = min(<Py_ssize_t> GROUP, stop - first)
        (<Kernel> job.kernel).evaluate(
            job.queries + first - job.start, count, &pack, precision, tile
        )
        for r in range(count if job.placing in (AS_IS, MIRRORED) else 0):
            row = advance(<void *> job.addresses[first + r], column, precision)
            memcpy(row, tile[r], pack.count * value_size(precision))
        if job.placing != AS_IS and precision == FLOAT32:
            write_transposed(job, <float **> tile, first, count, column, pack.count)
        elif job.placing != AS_IS:
            write_transposed(job, <double **> tile, first, count, column, pack.count)
        first += count
    return 0


cdef inline void write_transposed(
    const Chunk *job, cython.floating **tile, Py_ssize_t first, Py_ssize_t count,
    Py_ssize_t column, Py_ssize_t width
) noexcept nogil:
    """A few of the tile's columns at a time, since they share its cache lines."""
    cdef Py_ssize_t group, r, j, k, stop = 0
    cdef cython.floating *rows[TOGETHER]
    if job.placing != LOWER or first + count <= column:
        stop = width // TOGETHER * TOGETHER
    for group in range(stop // TOGETHER):
        j = group * TOGETHER
        for k in range(TOGETHER):
            rows[k] = <cython.floating *> job.addresses[column + j + k] + first
        for r in range(count):
            for k in range(TOGETHER):
                rows[k][r] = tile[r][j + k]
    for j in range(stop, width):
        for r in range(min(count, column + j + 1 - first) if job.placing == LOWER else count):
            (<cython.floating *> job.addresses[column + j])[first + r] = tile[r][j]


cdef int fill_blocks(
    Worker worker, Chunk *job, const Py_ssize_t *sources, Py_ssize_t n_sources, Py_ssize_t n_blocks
) except -1 nogil:
    """A chunk at a time. The first block starts at the first source of any."""
    mark = worker.arena.mark
    job.stop = job.blocks[0]
    while job.stop < n_sources:
        job.start = job.stop
        job.stop = min(job.start + (<Kernel> job.kernel).chunk_length(), n_sources)
        job.queries = (<Kernel> job.kernel).stage_all(
            worker, sources + job.start, job.stop - job.start, job.precision
        )
        worker.parallel_for(fill_block, job, n_blocks)
        worker.arena.mark = mark
    return 0


cdef int fill_between(
    Worker worker, Kernel kernel, const Py_ssize_t *rows, Py_ssize_t split, Py_ssize_t count,
    Precision precision, void *first_table, void *second_table
) except -1 nogil:
    """The values between the rows before `split` and the others: a table for each of the two."""
    mark = worker.arena.mark
    cdef Py_ssize_t i, width = block_width(kernel), n_blocks = ceil_div(split, width)
    cdef Py_ssize_t *blocks = worker.arena.indices(4 * n_blocks)
    cdef uintptr_t *addresses = <uintptr_t *> worker.arena.take(count * sizeof(uintptr_t))
    for i in range(n_blocks):
        blocks[4 * i], blocks[4 * i + 1] = split, count
        blocks[4 * i + 2], blocks[4 * i + 3] = i * width, min((i + 1) * width, split)
    for i in range(split):  # as rows of one square table, whose first `split` columns are unused
        addresses[i] = <uintptr_t> advance(first_table, i * (count - split), precision)
        addresses[i] -= split * value_size(precision)
    for i in range(split, count):
        addresses[i] = <uintptr_t> advance(second_table, (i - split) * split, precision)
    cdef Chunk job = Chunk(
        <void *> kernel, rows, blocks, addresses, MIRRORED, precision, 0, 0, NULL
    )
    fill_blocks(worker, &job, rows, count, n_blocks)
    worker.arena.mark = mark
    return 0


@cython.final
cdef class Tabulator(Worker):
    """A worker whose one task is to fill these blocks of a table with k(sources[i], targets[j])."""

    cdef Kernel kernel
    cdef const Py_ssize_t[::1] sources, targets
    cdef const Py_ssize_t[:, ::1] blocks
    cdef const uintptr_t[::1] addresses
    cdef Placing placing
    cdef Precision precision

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        cdef Chunk job = Chunk(
            <void *> self.kernel, &self.targets[0], &self.blocks[0, 0], &self.addresses[0],
            self.placing, self.precision, 0, 0, NULL
        )
        return fill_blocks(
            self, &job, &self.sources[0], self.sources.shape[0], self.blocks.shape[0]
        )


def tabulate(Kernel kernel, sources, targets, int n_threads):
    """The kernel's values in float64. If `sources is targets`, only half are computed."""
    table = np.empty((len(sources), len(targets)))
    if sources is targets:
        extend_table(kernel, sources, table, 0, n_threads)
    else:
        blocks = [(0, len(sources), *ends) for ends in cut(0, len(targets), kernel.longest_pack)]
        fill(kernel, sources, targets, blocks, addresses_of(table), AS_IS, n_threads)
    return table


def tabulate_transposed(Kernel kernel, sources, targets, int n_threads):
    """A row per target. A thread takes whole rows, so no two wait for one page of fresh memory."""
    table = np.empty((len(targets), len(sources)))
    blocks = [(0, len(sources), *ends) for ends in cut(0, len(targets), block_width(kernel))]
    fill(kernel, sources, targets, blocks, addresses_of(table), TRANSPOSED, n_threads)
    return table


def fill_lower(Kernel kernel, addresses, rows, columns, int n_threads):
    """As above, for the rows at `addresses`: entry j <= i of row i, for i and j in these ranges."""
    ends = cut(rows.start, rows.stop, block_width(kernel))
    blocks = [(columns.start, min(columns.stop, stop), start, stop) for start, stop in ends]
    sources, targets = np.arange(columns.stop), np.arange(rows.stop)
    fill(kernel, sources, targets, blocks, addresses, LOWER, n_threads)


def extend_table(Kernel kernel, rows, table, Py_ssize_t n_known, int n_threads, run_ends=None):
    """Add to a symmetric table that holds the values among the first `n_known` of `rows`.

    If the other rows come in runs that end at `run_ends`, no values between two runs are needed.
    """
    run_ends = [len(rows)] if run_ends is None else run_ends
    width = block_width(kernel)
    blocks = [(n_known, len(rows), *ends) for ends in cut(0, n_known, width)]
    for start, stop in cut(n_known, len(rows), width):
        blocks.append((start, run_ends[bisect_left(run_ends, stop)], start, stop))
    precision = FLOAT32 if table.dtype == np.float32 else FLOAT64
    fill(kernel, rows, rows, blocks, addresses_of(table), MIRRORED, n_threads, precision)


cdef Py_ssize_t block_width(Kernel kernel) noexcept nogil:
    """For a table that gets values in their mirrored places."""
    if kernel.serial:
        return kernel.longest_pack
    return min(kernel.longest_pack, max(kernel.shortest_pack, NARROW_BLOCK))


cdef list cut(start, stop, width):
    return [(first, min(first + width, stop)) for first in range(start, stop, width)]


cdef addresses_of(table):
    return table.ctypes.data + table.strides[0] * np.arange(len(table), dtype=np.uintp)


cdef fill(
    Kernel kernel, sources, targets, blocks, addresses, Placing placing, int n_threads,
    Precision precision=FLOAT64
):
    cdef ThreadTeam team = ThreadTeam(1 if kernel.serial else n_threads)
    cdef Tabulator worker
    workers = [Tabulator(team, index, scratch_size(kernel)) for index in range(team.size)]
    blocks = np.array(blocks, np.intp).reshape(-1, 4)
    for worker in workers:
        worker.kernel, worker.sources, worker.targets = kernel, sources, targets
        worker.blocks, worker.addresses, worker.placing = blocks, addresses, placing
        worker.precision = precision
    team.run(workers, min(len(blocks), len(sources), 1))
