"""Whole blocks of the kernel matrix, for the callers that keep them."""

cimport cython

from fastsvm._core.kernels.expansion cimport scratch_size
from fastsvm._core.kernels.kernel cimport GROUP, Kernel, Pack
from fastsvm._core.runtime.thread_team cimport ThreadTeam, Worker
from fastsvm._core.simd.loops cimport FLOAT64, Query, advance, ceil_div, whole_strips

import numpy as np


@cython.final
cdef class Tabulator(Worker):
    """A worker that fills `table` with k(sources[i], targets[j])."""

    cdef Kernel kernel
    cdef const Py_ssize_t[::1] sources, targets
    cdef double[:, ::1] table
    cdef bint symmetric  # whether the sources are the targets, so that half can be mirrored
    cdef Py_ssize_t n_known  # of a symmetric table: the first rows, whose square is left alone

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        """Fill the table's columns for one pack of targets."""
        cdef Py_ssize_t column = task * self.kernel.longest_pack
        cdef Pack pack = Pack(
            rows=&self.targets[column],
            count=min(self.kernel.longest_pack, self.targets.shape[0] - column),
            memory=self.scratch + self.kernel.tile_size(),
        )
        cdef void *tile[GROUP]
        cdef Py_ssize_t r, j, count, first = max(column, self.n_known) if self.symmetric else 0
        cdef const Query *queries
        for r in range(GROUP):
            tile[r] = advance(self.scratch, r * whole_strips(pack.count), FLOAT64)
        self.kernel.fill(&pack, FLOAT64)
        mark = self.arena.mark
        while first < self.sources.shape[0]:
            count = min(GROUP, self.sources.shape[0] - first)
            queries = self.kernel.stage_all(self, &self.sources[first], count, FLOAT64)
            self.kernel.evaluate(queries, count, &pack, FLOAT64, tile)
            for r in range(count):
                for j in range(pack.count):
                    self.table[first + r, column + j] = (<double *> tile[r])[j]
            for j in range(pack.count if self.symmetric else 0):
                for r in range(count):
                    self.table[column + j, first + r] = (<double *> tile[r])[j]
            self.arena.mark = mark
            first += count
        return 0


def tabulate(Kernel kernel, sources, targets, int n_threads):
    """The kernel's values in float64. If `sources is targets`, only half are computed."""
    table = np.empty((len(sources), len(targets)))
    fill(kernel, table, sources, targets, 0, n_threads)
    return table


def extend_table(Kernel kernel, table, Py_ssize_t n_known, Py_ssize_t n_rows, int n_threads):
    """Given table[:n_known, :n_known] of a symmetric kernel, complete table[:n_rows, :n_rows]."""
    rows = np.arange(n_rows)
    fill(kernel, table, rows, rows, n_known, n_threads)


cdef int fill(Kernel kernel, table, sources, targets, Py_ssize_t n_known, int n_threads) except -1:
    cdef ThreadTeam team = ThreadTeam(1 if kernel.serial else n_threads)
    cdef Tabulator worker
    workers = [Tabulator(team, index, scratch_size(kernel)) for index in range(team.size)]
    for worker in workers:
        worker.kernel, worker.sources, worker.targets = kernel, sources, targets
        worker.table, worker.symmetric, worker.n_known = table, sources is targets, n_known
    team.run(workers, ceil_div(len(targets), kernel.longest_pack))
    return 0
