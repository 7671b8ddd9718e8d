"""The usual operator: kernel values are computed in tiles, and recent rows are cached.

A cheap kernel computes each working set's block afresh. A *costly* one has small working sets, and
copies their blocks from the cached rows.
"""

from fastsvm._core.kernels.expansion cimport add_sums, scratch_size
from fastsvm._core.operators.block_copy cimport copy_columns
from fastsvm._core.operators.kernel_rows cimport LONGEST_COMPACT
from fastsvm._core.operators.row_pass cimport RowUse
from fastsvm._core.simd.loops cimport STRIP, CompensatedSums
from fastsvm._core.smo.kernel_operator cimport LARGEST_WORKING_SET
from fastsvm._core.smo.subproblem cimport find_extremes, scan

# A working set's block is computed up front, by all threads, if the last round moved at least this
# share of the working set's size. Otherwise the steps compute only the rows that they need.
cdef double EAGER_SHARE = 0.4
# The usual share of the free variables' kernel rows that a large subproblem finds in its cache.
cdef double REUSED_SHARE = 0.15

cdef enum:
    # A working set's size follows the number of free variables. Below this, rounds are too short.
    SMALLEST_WORKING_SET = 128
    # Above this size, the block no longer fits in the processor's caches. That pays only if the
    # subproblem has VARIABLES_PER_MEMBER variables for each one in the working set.
    USUAL_WORKING_SET = 1024
    VARIABLES_PER_MEMBER = 8
    # A costly kernel's has at most MOST_NEW new members. Where their rows are seldom cached, more
    # members of the last rounds help to get the most from each: in races, up to 1.5 times as much.
    MOST_NEW = SMALLEST_WORKING_SET // 2
    OVERFLOWING_WORKING_SET = 256


cdef class TileOperator(KernelOperator):
    """Its fields are in the .pxd file. The two budgets are in bytes."""

    def __init__(self, gram, Py_ssize_t cache_budget, Py_ssize_t pack_budget):
        super().__init__(gram)
        self.rows = KernelRows(gram.kernel, cache_budget, pack_budget)
        self.block_rows = KernelRows(gram.kernel, block_size(USUAL_WORKING_SET), 0)
        self.bounded_sums, self.scratch_size = gram.bounded_sums, scratch_size(gram.kernel)
        self.rows.planned_cache, self.largest_block = gram.planned_cache, SMALLEST_WORKING_SET
        if self.rows.is_costly:
            self.wants_ascending = True  # for `copy_columns`
            self.rows.may_compact = True
        else:
            self.allow_large_blocks()

    cdef void allow_large_blocks(self) noexcept:
        """A block of the usual size is always allowed. Any more comes from the cache's budget."""
        extra = block_size(LARGEST_WORKING_SET) - self.block_rows.cache.budget
        extra = min(extra, self.rows.cache.budget // 4)
        self.rows.cache.budget -= extra
        self.rows.cache_loan = self.rows.cache.budget // 2
        self.block_rows.cache.budget += extra
        self.largest_block = LARGEST_WORKING_SET

    cdef int bind(self, Worker worker, Subproblem *sub) except -1 nogil:
        """Let `rows` serve this subproblem in the present precision."""
        cdef int n_threads = worker.team.size if sub.n > LARGEST_WORKING_SET else 1
        if self.rows.sub != sub or self.rows.precision != self.precision:
            self.rows.bind(worker, sub, self.precision, n_threads, sub.n <= self.largest_block)
        return 0

    cdef void release(self) noexcept nogil:
        self.rows.sub = NULL

    cdef int open_block(
        self, Worker worker, Subproblem *sub, Subproblem *block, Py_ssize_t n_last_moved,
        bint is_hard
    ) except -1 nogil:
        self.bind(worker, sub)
        self.is_whole = block == sub
        if self.is_whole:  # where all costly rows together take about as long as ten on their own
            return self.complete(worker, self.rows) if self.rows.is_costly else 0
        if self.rows.is_compact:
            return self.copy_compact_block(worker, block)
        cdef bint is_copied = self.copies_blocks(is_hard)
        cdef bint is_eager = is_copied or n_last_moved >= EAGER_SHARE * block.n
        self.block_rows.bind(
            worker, block, self.precision, worker.team.size if is_eager else 1, True
        )
        if is_copied:
            return self.copy_block(worker)
        return self.complete(worker, self.block_rows) if is_eager else 0

    cdef const void *row(self, Py_ssize_t i) except NULL nogil:
        return self.rows.row(i) if self.is_whole else self.block_rows.row(i)

    cdef bint copies_blocks(self, bint is_hard) noexcept nogil:
        return self.rows.is_costly

    cdef int copy_block(self, Worker worker) except -1 nogil:
        """Find which of the block's rows are cached in full, and fill the block from those."""
        cdef const Subproblem *block = self.block_rows.sub
        cdef Py_ssize_t i, n = block.n
        mark = worker.arena.mark
        cdef Py_ssize_t *places = worker.arena.indices(n)
        cdef void **rows = <void **> worker.arena.take(2 * n * sizeof(void *))
        cdef BlockCopy job = BlockCopy(
            self.precision, places, self.rows.pack_length, self.rows.n_packs, n, rows, rows + n
        )
        for i in range(n):
            if block.parent_index[i] < 0:
                places[i], job.originals[i] = places[i - 1], NULL
            else:
                places[i] = block.parent_index[i]
                job.originals[i] = self.rows.cache.find(places[i])
        self.fill_block(worker, &job)
        worker.arena.mark = mark
        return 0

    cdef int copy_compact_block(self, Worker worker, Subproblem *block) except -1 nogil:
        """Every member's row is needed in full, since a value's rounding depends on its strip."""
        cdef Py_ssize_t i, n = block.n
        mark = worker.arena.mark
        cdef Py_ssize_t *places = worker.arena.indices(n)
        cdef Py_ssize_t *members = worker.arena.indices(n)
        cdef float **copies = <float **> worker.arena.take(n * sizeof(float *))
        cdef Variables wanted = Variables(members, 0)
        self.block_rows.cache.bind(block.rows, n, n * sizeof(float))
        for i in range(n):
            places[i] = places[i - 1] if block.parent_index[i] < 0 else block.parent_index[i]
            if block.parent_index[i] >= 0:
                members[wanted.count] = places[i]
                copies[wanted.count] = <float *> self.block_rows.cache.admit(i)
                wanted.count += 1
        self.rows.visit(worker, wanted, RowUse(NULL, copies, places, n))
        worker.arena.mark = mark
        return 0

    cdef int fill_block(self, Worker worker, BlockCopy *job) except -1 nogil:
        cdef Py_ssize_t i, n = job.count
        job.count = 0
        for i in range(n):
            if job.originals[i] != NULL:
                job.originals[job.count] = job.originals[i]
                job.copies[job.count] = self.block_rows.cache.admit(i)
                job.count += 1
        copy_columns(worker, job, n)
        return self.complete(worker, self.block_rows)

    cdef int complete(self, Worker worker, KernelRows rows) except -1 nogil:
        """Compute and cache the rows that are missing, as far as there is room."""
        mark = worker.arena.mark
        cdef Py_ssize_t *missing = worker.arena.indices(rows.sub.n)
        cdef Py_ssize_t room = rows.cache.capacity - rows.cache.n_held
        rows.fetch(worker, Variables(missing, min(rows.list_missing(missing), room)))
        worker.arena.mark = mark
        return 0

    cdef Py_ssize_t working_set_size(self, const Subproblem *sub, bint is_hard) noexcept nogil:
        if self.copies_blocks(is_hard):
            if self.rows.uncached_share(sub, self.precision) and sub.n <= LONGEST_COMPACT:
                return OVERFLOWING_WORKING_SET
            return SMALLEST_WORKING_SET
        cdef Py_ssize_t worthwhile = max(sub.n // VARIABLES_PER_MEMBER, USUAL_WORKING_SET)
        cdef Py_ssize_t size = min(sub.n_free, worthwhile, LARGEST_WORKING_SET)
        return max(size // STRIP * STRIP, SMALLEST_WORKING_SET)

    cdef Py_ssize_t most_kept(self, Py_ssize_t size, bint is_hard) noexcept nogil:
        return size - MOST_NEW if self.copies_blocks(is_hard) else size // 2

    cdef double cost_of_misses(
        self, const Subproblem *sub, Py_ssize_t n_moved, bint is_hard
    ) noexcept nogil:
        """A row that stays in the working set is at hand. Any other may have left the cache."""
        if not self.copies_blocks(is_hard):
            return 0
        cdef double uncached = self.rows.uncached_share(sub, self.precision)
        return min(n_moved, MOST_NEW) * uncached * sub.n * self.value_cost

    cdef double cost_of_leaving(self, const Subproblem *sub, bint is_hard) noexcept nogil:
        """A new subproblem starts with an empty cache, so the useful rows are computed again."""
        if self.rows.sub != sub:
            return 0
        cdef double reused = 1 if sub.n <= self.largest_block else REUSED_SHARE
        if self.copies_blocks(is_hard):
            reused = 1 - self.rows.uncached_share(sub, self.precision)
        return reused * self.value_cost * sub.n_free * sub.n

    cdef int update_gradient(
        self, Worker worker, Subproblem *sub, const Variables *entries, Variables moved,
        const double *changes
    ) except -1 nogil:
        if entries == NULL:  # only whole rows are cached
            self.bind(worker, sub)
            return self.rows.subtract_from_gradient(worker, moved, changes)
        mark = worker.arena.mark
        cdef double *coef = worker.arena.doubles(moved.count)
        cdef double *gradient = worker.arena.doubles(entries.count)
        cdef Py_ssize_t k
        for k in range(moved.count):
            coef[k] = -changes[k]
        for k in range(entries.count):
            gradient[k] = sub.gradient[entries.indices[k]]
        add_sums(
            worker, self.rows.kernel, self.precision,
            Sources(kernel_rows_of(worker, sub, moved), coef, moved.count),
            kernel_rows_of(worker, sub, entries[0]), entries.count,
            CompensatedSums(gradient, NULL, NULL)
        )
        store_gradient(sub, entries[0], gradient)
        worker.arena.mark = mark
        return 0

    cdef int recompute_gradient(
        self, Worker worker, Subproblem *sub, Variables entries, const double *linear
    ) except -1 nogil:
        mark = worker.arena.mark
        cdef double *gradient = worker.arena.doubles(entries.count)
        cdef double *errors = worker.arena.doubles(entries.count)
        cdef Sources sources
        cdef Py_ssize_t k
        list_support(worker, sub, &sources)
        for k in range(entries.count):
            gradient[k] = linear[sub.parent_index[entries.indices[k]]]
        self.bounded_sums.add(
            worker, sources, kernel_rows_of(worker, sub, entries), entries.count, gradient, errors
        )
        for k in range(entries.count):
            sub.error[entries.indices[k]] = errors[k]
        store_gradient(sub, entries, gradient)
        worker.arena.mark = mark
        return 0


def block_size(n_members):
    """The bytes of a working set's block in float32. Each of the two sides is padded."""
    return (n_members + STRIP) ** 2 * sizeof(float)


cdef int list_support(Worker worker, const Subproblem *sub, Sources *sources) except -1 nogil:
    """The terms of -Kb, in the worker's arena."""
    cdef Py_ssize_t *rows = worker.arena.indices(sub.n_support + 1)
    cdef double *coef = worker.arena.doubles(sub.n_support + 1)
    cdef Py_ssize_t i, count = 0
    for i in range(sub.n):
        rows[count], coef[count] = sub.rows[i], -sub.coef[i]
        count += sub.coef[i] != 0
    sources[0] = Sources(rows, coef, count)
    return 0


cdef Py_ssize_t *kernel_rows_of(
    Worker worker, const Subproblem *sub, Variables variables
) except NULL nogil:
    cdef Py_ssize_t *rows = worker.arena.indices(variables.count)
    cdef Py_ssize_t k
    for k in range(variables.count):
        rows[k] = sub.rows[variables.indices[k]]
    return rows


cdef void store_gradient(Subproblem *sub, Variables entries, const double *values) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(entries.count):
        sub.gradient[entries.indices[k]] = values[k]
    scan(sub, 0, sub.n)
    find_extremes(sub)
