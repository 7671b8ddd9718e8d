"""The kernel among the rows of two classes, of which every value is computed once.

The values within a class are in a table that all its pairs share. Those between the two classes
serve this pair alone, so each worker computes its own, and they stay in its processor's cache.
"""

cimport cython
from libc.string cimport memcpy

from fastsvm._core.kernels.kernel cimport Pack
from fastsvm._core.kernels.tabulation cimport fill_between
from fastsvm._core.simd.loops cimport FLOAT32, FLOAT64, STRIP, Query, advance, whole_strips

import numpy as np

from fastsvm._core import costs

ctypedef fused real:
    float
    double

cdef enum:
    LONGEST_PACK = 2048  # the largest pair, so that each of its rows is read in one go


# Where a pack's target is in a source's two rows of values, one for each class.
cdef struct Target:
    int side  # 0 for the pair's first class, and 1 for its second
    int rank  # among that class's members
    bint starts_run  # for the first of a strip: whether the strip's values lie side by side


@cython.final
cdef class PairKernel(Kernel):
    """`tables` is a ClassTables: see fastsvm/_kernels/class_tables.py. `load` chooses the pair."""

    def __init__(self, Kernel computed, tables):
        self.computed, self.tables, self.addresses = computed, tables, tables.addresses
        self.members, self.starts = tables.members, tables.starts
        self.labels, self.ranks = tables.labels, tables.ranks
        self.stored = FLOAT32 if tables.values.dtype == np.float32 else FLOAT64
        self.memory = np.empty(0, np.uint8)
        self.cost, self.query_size = costs.STORED_VALUE, sizeof(self.blocks[0])
        self.longest_pack = LONGEST_PACK

    cdef int load(self, Worker worker, Py_ssize_t row, Py_ssize_t other_row) except -1 nogil:
        """Switch to the classes of these two rows."""
        cdef Py_ssize_t s, count = 0
        cdef Py_ssize_t pair[2]
        pair[0], pair[1] = self.labels[row], self.labels[other_row]
        if size_of(self, pair[0]) < size_of(self, pair[1]):  # the larger wastes less on padding
            pair[0], pair[1] = pair[1], pair[0]
        self.second = pair[1]
        self.sizes[0], self.sizes[1] = size_of(self, pair[0]), size_of(self, pair[1])
        if not self.memory.shape[0]:  # only now, since a worker may get no pair
            with gil:
                self.memory = np.empty(self.tables.bytes_between, np.uint8)
        mark = worker.arena.mark
        cdef Py_ssize_t n_between = self.sizes[0] * self.sizes[1]
        cdef Py_ssize_t *rows = worker.arena.indices(self.sizes[0] + self.sizes[1])
        for s in range(2):
            self.blocks[s][s] = <void *> self.addresses[pair[s]]
            self.blocks[s][1 - s] = advance(&self.memory[0], s * n_between, self.stored)
            memcpy(rows + count, &self.members[self.starts[pair[s]]], self.sizes[s] * sizeof(row))
            count += self.sizes[s]
        fill_between(
            worker, self.computed, rows, self.sizes[0], count, self.stored, self.blocks[0][1],
            self.blocks[1][0]
        )
        worker.arena.mark = mark
        return 0

    cdef Py_ssize_t pack_size(self, const Pack *pack, Precision precision) noexcept nogil:
        return whole_strips(pack.count) * sizeof(Target)

    cdef void fill(self, Pack *pack, Precision precision) noexcept nogil:
        cdef Target *targets = <Target *> pack.memory
        cdef Target *first
        cdef Py_ssize_t j, row
        for j in range(whole_strips(pack.count)):
            row, first = pack.rows[min(j, pack.count - 1)], &targets[j - j % STRIP]
            targets[j] = Target(self.labels[row] == self.second, <int> self.ranks[row], True)
            if targets[j].side != first.side or targets[j].rank != first.rank + j % STRIP:
                first.starts_run = False

    cdef void stage(self, Query *query, char *memory, Precision precision) noexcept nogil:
        cdef void **rows = <void **> memory
        cdef Py_ssize_t t, rank = self.ranks[query.row]
        cdef Py_ssize_t side = self.labels[query.row] == self.second
        for t in range(2):
            rows[t] = advance(self.blocks[side][t], rank * self.sizes[t], self.stored)
        query.values = rows

    cdef int evaluate(
        self, const Query *queries, Py_ssize_t n_queries, const Pack *pack, Precision precision,
        void **out
    ) except -1 nogil:
        cdef const Target *targets = <Target *> pack.memory
        cdef Py_ssize_t r
        for r in range(n_queries):
            if precision == FLOAT32:
                take_any(self.stored, queries[r].values, targets, pack.count, <float *> out[r])
            else:
                take_any(self.stored, queries[r].values, targets, pack.count, <double *> out[r])
        return 0


cdef inline Py_ssize_t size_of(PairKernel kernel, Py_ssize_t label) noexcept nogil:
    return kernel.starts[label + 1] - kernel.starts[label]


cdef inline void take_any(
    Precision stored, void *rows, const Target *targets, Py_ssize_t count, cython.floating *out
) noexcept nogil:
    if stored == FLOAT32:
        take(<float **> rows, targets, count, out)
    else:
        take(<double **> rows, targets, count, out)


cdef void take(
    real **rows, const Target *targets, Py_ssize_t count, cython.floating *out
) noexcept nogil:
    cdef Py_ssize_t _, j
    cdef const real *run
    for _ in range(whole_strips(count) // STRIP):
        if targets.starts_run:
            run = rows[targets.side] + targets.rank
            for j in range(STRIP):
                out[j] = <cython.floating> run[j]
        else:
            for j in range(STRIP):
                out[j] = <cython.floating> rows[targets[j].side][targets[j].rank]
        targets += STRIP
        out += STRIP
