"""Whole blocks of the kernel matrix, for the callers that keep them.

A table is a matrix, or a stack of *panels*: matrices with all the rows and equally many columns.
"""

cimport cython

from fastsvm._core.kernels.expansion cimport scratch_size
from fastsvm._core.kernels.kernel cimport GROUP, Kernel, Pack
from fastsvm._core.runtime.thread_team cimport ThreadTeam, Worker
from fastsvm._core.simd.loops cimport FLOAT64, Query, advance, whole_strips

from bisect import bisect_left

import numpy as np

cdef enum:
    # Columns per block of a symmetric table. A wider block would waste more above the diagonal.
    NARROW_BLOCK = 128


# The arguments of `fill_block`, for the sources from `start` to `stop`: a *chunk* of the rows.
cdef struct Chunk:
    void *kernel
    const Py_ssize_t *targets
    const Py_ssize_t *blocks  # each is four numbers: its rows' start and stop, and its columns'
    double *table
    Py_ssize_t n_rows
    Py_ssize_t panel_width
    bint symmetric  # whether a source and a target of one number are the same, and get mirrored
    Py_ssize_t start
    Py_ssize_t stop
    const Query *queries  # the chunk, staged


cdef inline void put(
    const Chunk *job, Py_ssize_t row, Py_ssize_t column, const double *values, Py_ssize_t stride,
    Py_ssize_t count
) noexcept nogil:
    """Write the values to a row of the table, from this column on."""
    cdef Py_ssize_t j, length, width = job.panel_width, panel = column // width
    cdef double *out
    column -= panel * width
    while count > 0:
        out = job.table + (panel * job.n_rows + row) * width + column
        length = min(count, width - column)
        for j in range(length):
            out[j] = values[j * stride]
        values += length * stride
        panel, column, count = panel + 1, 0, count - length


cdef int fill_block(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Chunk *job = <Chunk *> context
    cdef const Py_ssize_t *block = job.blocks + 4 * part
    cdef Py_ssize_t first = max(block[0], job.start), stop = min(block[1], job.stop)
    cdef Py_ssize_t r, j, count, column = block[2]
    cdef Pack pack = Pack(
        job.targets + column, block[3] - column, scratch + (<Kernel> job.kernel).tile_size()
    )
    cdef void *tile[GROUP]
    cdef Py_ssize_t stride = whole_strips(pack.count)
    for r in range(GROUP):
        tile[r] = advance(scratch, r * stride, FLOAT64)
    if first < stop:
        (<Kernel> job.kernel).fill(&pack, FLOAT64)
    while first < stop:
        count = min(<Py_ssize_t> GROUP, stop - first)
        (<Kernel> job.kernel).evaluate(job.queries + first - job.start, count, &pack, FLOAT64, tile)
        for r in range(count):
            put(job, first + r, column, <double *> tile[r], 1, pack.count)
        for j in range(pack.count if job.symmetric else 0):
            put(job, column + j, first, <double *> tile[0] + j, stride, count)
        first += count
    return 0


@cython.final
cdef class Tabulator(Worker):
    """A worker whose one task is to fill these blocks of `table` with k(sources[i], targets[j])."""

    cdef Kernel kernel
    cdef const Py_ssize_t[::1] sources, targets
    cdef const Py_ssize_t[:, ::1] blocks  # the first one starts at the first row of any
    cdef double[:, :, ::1] table
    cdef bint symmetric

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        cdef Chunk job = Chunk(
            <void *> self.kernel, &self.targets[0], &self.blocks[0, 0], &self.table[0, 0, 0],
            self.table.shape[1], self.table.shape[2], self.symmetric, 0, self.blocks[0, 0], NULL
        )
        mark = self.arena.mark
        while job.stop < self.sources.shape[0]:
            job.start = job.stop
            job.stop = min(job.start + self.kernel.chunk_length(), self.sources.shape[0])
            job.queries = self.kernel.stage_all(
                self, &self.sources[job.start], job.stop - job.start, FLOAT64
            )
            self.parallel_for(fill_block, &job, self.blocks.shape[0])
            self.arena.mark = mark
        return 0


def tabulate(Kernel kernel, sources, targets, int n_threads):
    """The kernel's values in float64. If `sources is targets`, only half are computed."""
    table = np.empty((len(sources), len(targets)))
    if sources is targets:
        extend_table(kernel, sources, table, 0, n_threads)
    else:
        blocks = [(0, len(sources), *ends) for ends in cut(0, len(targets), kernel.longest_pack)]
        fill(kernel, sources, targets, blocks, table, False, n_threads)
    return table


def fill_rectangle(
    Kernel kernel, table, Py_ssize_t n_rows, columns, bint mirrored, int n_threads
):
    """Set table[i, j] to k(i, j) for i < n_rows and j in a range. If `mirrored`, also [j, i]."""
    width = kernel.pack_length(len(columns), n_threads)
    blocks = [(0, n_rows, *ends) for ends in cut(columns.start, columns.stop, width)]
    fill(kernel, np.arange(n_rows), np.arange(columns.stop), blocks, table, mirrored, n_threads)


def fill_triangle(Kernel kernel, table, rows, int n_threads):
    """Set table[i, j] to k(i, j) for i and j in a range, computing only half of the values."""
    ends = cut(rows.start, rows.stop, block_width(kernel))
    blocks = [(start, rows.stop, start, stop) for start, stop in ends]
    everyone = np.arange(rows.stop)
    fill(kernel, everyone, everyone, blocks, table, True, n_threads)


def extend_table(Kernel kernel, rows, table, Py_ssize_t n_known, int n_threads, run_ends=None):
    """Add to a symmetric table that holds the values among the first `n_known` of `rows`.

    If the other rows come in runs that end at `run_ends`, no values between two runs are needed.
    """
    run_ends = [len(rows)] if run_ends is None else run_ends
    width = block_width(kernel)
    blocks = [(n_known, len(rows), *ends) for ends in cut(0, n_known, width)]
    for start, stop in cut(n_known, len(rows), width):
        blocks.append((start, run_ends[bisect_left(run_ends, stop)], start, stop))
    fill(kernel, rows, rows, blocks, table, True, n_threads)


cdef Py_ssize_t block_width(Kernel kernel) noexcept:
    """For a symmetric table."""
    if kernel.serial:
        return kernel.longest_pack
    return min(kernel.longest_pack, max(kernel.shortest_pack, NARROW_BLOCK))


cdef list cut(start, stop, width):
    return [(first, min(first + width, stop)) for first in range(start, stop, width)]


cdef fill(Kernel kernel, sources, targets, blocks, table, bint symmetric, int n_threads):
    cdef ThreadTeam team = ThreadTeam(1 if kernel.serial else n_threads)
    cdef Tabulator worker
    workers = [Tabulator(team, index, scratch_size(kernel)) for index in range(team.size)]
    blocks = np.array(blocks, np.intp).reshape(-1, 4)
    table = table[None] if table.ndim == 2 else table
    for worker in workers:
        worker.kernel, worker.sources, worker.targets = kernel, sources, targets
        worker.blocks, worker.table, worker.symmetric = blocks, table, symmetric
    team.run(workers, min(len(blocks), len(sources), 1))
