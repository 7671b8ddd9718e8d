"""The operator for a symmetric table that holds only its lower triangle.

Half of each kernel row lies in a column of the table, which is slow to read. But K[i, j] and
K[j, i] have the same bits, so this operator reads or copies one half of a matrix and mirrors it. A
lone row costs no more than one of a group, so working sets are larger than for a costly kernel.
"""

cimport cython
from libc.string cimport memset

from fastsvm._core.operators.block_copy cimport BlockCopy, copy_symmetric
from fastsvm._core.operators.kernel_rows cimport KernelRows
from fastsvm._core.operators.mirroring cimport fill_by_mirroring
from fastsvm._core.operators.tiles cimport TileOperator
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.smo.subproblem cimport Subproblem, Variables

# Mirroring fills a whole matrix in the time that this share of its rows takes alone.
cdef double MIRRORED = 0.5
# The same for a matrix beyond the processor's caches, whose table's columns are slow to read.
cdef double MIRRORED_LARGE = 0.25


@cython.final
cdef class TriangleOperator(TileOperator):
    """It reads the two fields that a TriangleGram has for it: see fastsvm/_kernels/gram.py."""

    cdef bint expects_most_rows, may_adopt
    cdef object row_caches

    def __init__(self, gram, cache_budget, pack_budget):
        super().__init__(gram, cache_budget, pack_budget)
        if self.rows.is_costly:
            self.allow_large_blocks()
        self.wants_ascending = False
        self.rows.may_compact = False  # compact rows cannot be mirrored
        self.expects_most_rows, self.row_caches = gram.expects_most_rows, gram.row_caches
        self.has_small_errors = True  # a stored value has a single rounding
        self.may_adopt = self.row_caches is not None

    def finish(self):
        if self.row_caches is not None and self.rows.cache.n_held:
            self.row_caches.append(self.rows.cache)

    cdef int bind(self, Worker worker, Subproblem *sub) except -1 nogil:
        if self.may_adopt:  # only now, since any worker may get the only problem
            self.may_adopt = False
            with gil:
                if self.row_caches:
                    self.rows.adopt(self.row_caches.pop())
        return TileOperator.bind(self, worker, sub)

    cdef int prepare(self, Worker worker, Subproblem *sub, bint is_fresh) except -1 nogil:
        if is_fresh and self.expects_most_rows:
            self.bind(worker, sub)
            if has_room_for_all(self.rows):
                self.complete(worker, self.rows)
        return 0

    cdef int open_block(
        self, Worker worker, Subproblem *sub, Subproblem *block, Py_ssize_t n_last_moved,
        bint is_hard
    ) except -1 nogil:
        """Fill the whole matrix once single rows have taken as long, and the others would too."""
        self.bind(worker, sub)
        cdef Py_ssize_t n_held = self.rows.cache.n_held
        cdef bint is_due = min(n_held, sub.n - n_held) > MIRRORED_LARGE * sub.n
        if block != sub and is_due and has_room_for_all(self.rows):
            mirror_all(worker, self.rows)
        return TileOperator.open_block(self, worker, sub, block, n_last_moved, is_hard)

    cdef bint copies_blocks(self, bint is_hard) noexcept nogil:
        return self.rows.is_costly and not is_hard

    cdef int fill_block(self, Worker worker, BlockCopy *job) except -1 nogil:
        cdef const Subproblem *block = self.block_rows.sub
        cdef Py_ssize_t i, n_missing = 0
        cdef Py_ssize_t *missing = worker.arena.indices(block.n)
        for i in range(block.n):
            missing[n_missing] = i
            n_missing += block.parent_index[i] >= 0 and job.originals[i] == NULL
        if mirroring_pays(self.block_rows, n_missing):
            return mirror_all(worker, self.block_rows)
        self.block_rows.fetch(worker, Variables(missing, n_missing))
        for i in range(block.n):
            job.copies[i] = self.block_rows.cache.find_or_admit(i)
            if block.parent_index[i] < 0:  # its columns need only be finite
                memset(job.copies[i], 0, self.block_rows.cache.row_size)
        return copy_symmetric(worker, job)

    cdef int complete(self, Worker worker, KernelRows rows) except -1 nogil:
        if mirroring_pays(rows, rows.sub.n - rows.cache.n_held):
            return mirror_all(worker, rows)
        return TileOperator.complete(self, worker, rows)


cdef bint has_room_for_all(KernelRows rows) noexcept nogil:
    return rows.cache.capacity >= rows.sub.n


cdef bint mirroring_pays(KernelRows rows, Py_ssize_t n_missing) noexcept nogil:
    return has_room_for_all(rows) and n_missing > MIRRORED * rows.sub.n


cdef int mirror_all(Worker worker, KernelRows rows) except -1 nogil:
    """Cache every row: those of padding too, since the others have their columns."""
    cdef Py_ssize_t i, n = rows.sub.n
    mark = worker.arena.mark
    cdef void **cached = <void **> worker.arena.take(n * sizeof(void *))
    for i in range(n):
        cached[i] = rows.cache.find_or_admit(i)
    fill_by_mirroring(worker, rows.kernel, rows.precision, rows.sub.rows, n, cached)
    worker.arena.mark = mark
    return 0
