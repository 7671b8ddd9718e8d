"""The rows of one level's kernel matrix: from the cache if they are there, else from tiles.

A row has the same bits either way, and rows are added to the gradient in the order given, so
neither the cache's size nor the number of threads can change a result.
"""

cimport cython

from fastsvm._core.kernel cimport GROUP
from fastsvm._core.level cimport find_extremes, is_free, scan
from fastsvm._core.loops cimport Query, advance, ceil_div, loops_for, read, write

cdef double READ_COST = 1  # cycles per entry of a row that comes from main memory


cdef struct Packing:
    void *kernel
    Pack *packs
    Precision precision


cdef int fill_pack(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Packing *job = <Packing *> context
    if job.packs[part].memory != NULL:
        (<Kernel> job.kernel).fill(&job.packs[part], job.precision)
    return 0


# A pass over all packs with some rows. Those that are `missing` have a query each, in order.
cdef struct Sweep:
    void *kernel
    Precision precision
    Level *level
    const Pack *packs
    Py_ssize_t count
    void **homes  # in the cache, or NULL for a row that lives only as long as its tile
    const bint *missing
    const Query *queries
    const double *changes  # or NULL, to leave the gradient alone


cdef int sweep_pack(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Sweep *job = <Sweep *> context
    cdef Pack pack = job.packs[part]
    cdef const Query *queries = job.queries
    cdef Py_ssize_t column = pack.rows - job.level.rows
    cdef Py_ssize_t group, first, count, r, n_missing
    cdef void *rows[GROUP]
    cdef void *to_compute[GROUP]
    cdef double weights[GROUP]
    for group in range(ceil_div(job.count, GROUP)):
        first = group * GROUP
        count, n_missing = min(<Py_ssize_t> GROUP, job.count - first), 0
        for r in range(count):
            if job.homes[first + r] == NULL:
                rows[r] = advance(scratch, n_missing * pack.count, job.precision)
            else:
                rows[r] = advance(job.homes[first + r], column, job.precision)
            to_compute[n_missing] = rows[r]
            n_missing += job.missing[first + r]
        if n_missing and pack.memory == NULL:
            pack.memory = scratch + (<Kernel> job.kernel).tile_size()
            (<Kernel> job.kernel).fill(&pack, job.precision)
        if n_missing:
            (<Kernel> job.kernel).evaluate(queries, n_missing, &pack, job.precision, to_compute)
        queries += n_missing
        if job.changes != NULL:
            for r in range(count):
                weights[r] = -job.changes[first + r]
            loops_for(job.precision).accumulate(
                job.level.gradient + column, rows, weights, count, pack.count
            )
    scan(job.level, column, pack.count)
    return 0


@cython.final
cdef class KernelRows:
    def __init__(self, Kernel kernel, Py_ssize_t cache_size, Py_ssize_t pack_budget):
        self.kernel = kernel
        self.cache = RowCache(cache_size)
        self.pack_budget, self.cache_loan = pack_budget, cache_size // 2
        self.memory = Arena()

    cdef int bind(
        self, Worker worker, Level *level, Precision precision, int n_threads, bint keep_packs
    ) except -1 nogil:
        """Pack this level's points for so many threads, and start an empty cache.

        `row` needs `keep_packs`. Without it, only as many packs are kept as memory allows.
        """
        cdef Py_ssize_t p, start, size, pack_bytes = 0
        self.level, self.precision = level, precision
        self.memory.clear()
        self.query_memory = <char *> self.memory.take(self.kernel.query_size)
        self.pack_length = self.kernel.pack_length(level.n, n_threads)
        self.n_packs = ceil_div(level.n, self.pack_length)
        self.packs = <Pack *> self.memory.take(self.n_packs * sizeof(Pack))
        for p in range(self.n_packs):
            start = p * self.pack_length
            self.packs[p] = Pack(level.rows + start, min(self.pack_length, level.n - start), NULL)
            size = self.kernel.pack_size(&self.packs[p], precision)
            if keep_packs or self.can_afford(pack_bytes + size):
                self.packs[p].memory = <char *> self.memory.take(size)
                pack_bytes += size
        self.cache.reset(level.n, level.n * <Py_ssize_t> precision)
        cdef Packing job = Packing(<void *> self.kernel, self.packs, precision)
        return worker.share(fill_pack, &job, self.n_packs)

    cdef bint can_afford(self, Py_ssize_t pack_bytes) noexcept nogil:
        """Packs save more per byte than cached rows, so they may take memory from the cache."""
        cdef Py_ssize_t missing = max(pack_bytes - self.pack_budget, 0)
        if missing > max(min(self.cache_loan, self.cache.budget - self.cache.memory.reserved), 0):
            return False
        self.pack_budget += missing
        self.cache.budget -= missing
        self.cache_loan -= missing
        return True

    cdef const void *row(self, Py_ssize_t i) except NULL nogil:
        """Valid until two other rows have been asked for."""
        cdef void *values = self.cache.find(i)
        if values != NULL:
            return values
        cdef Py_ssize_t p
        cdef void *out
        cdef Query query
        query.row = self.level.rows[i]
        self.kernel.stage(&query, self.query_memory, self.precision)
        values = self.cache.admit(i)
        for p in range(self.n_packs):
            out = advance(values, p * self.pack_length, self.precision)
            self.kernel.evaluate(&query, 1, &self.packs[p], self.precision, &out)
        return values

    cdef int copy_from(self, KernelRows parent) except -1 nogil:
        """Cache the rows that the parent level holds, cut down to this one."""
        cdef const Py_ssize_t *origin = self.level.origin
        cdef Py_ssize_t i, j
        cdef const void *longer
        cdef void *values
        for i in range(self.level.n):
            longer = NULL if origin[i] < 0 else parent.cache.find(origin[i])
            if longer == NULL:
                continue
            values = self.cache.admit(i)
            for j in range(self.level.n):
                write(values, j, self.precision, read(longer, max(origin[j], 0), self.precision))
        return 0

    cdef int complete(self, Worker worker) except -1 nogil:
        """Compute and cache the rows that are missing, as far as there is room."""
        cdef Py_ssize_t i, n_missing = 0, room = self.cache.capacity - self.cache.n_held
        mark = worker.arena.mark
        cdef Py_ssize_t *missing = worker.arena.indices(self.level.n)
        for i in range(self.level.n):
            missing[n_missing] = i
            n_missing += self.level.origin[i] >= 0 and self.cache.find(i) == NULL
        self.update_gradient(worker, missing, NULL, min(n_missing, room), True)
        worker.arena.mark = mark
        return 0

    cdef int update_gradient(
        self, Worker worker, const Py_ssize_t *moved, const double *changes, Py_ssize_t count,
        bint keep_all
    ) except -1 nogil:
        """Account for changes of coefficients. With `keep_all`, every row is cached."""
        cdef Py_ssize_t start = 0, length = self.kernel.batch_length()
        while start < count:
            self.sweep(
                worker, moved + start, NULL if changes == NULL else changes + start,
                min(length, count - start), keep_all
            )
            start += length
        find_extremes(self.level)
        return 0

    cdef int sweep(
        self, Worker worker, const Py_ssize_t *variables, const double *changes,
        Py_ssize_t count, bint keep_all
    ) except -1 nogil:
        mark = worker.arena.mark
        cdef void **homes = <void **> worker.arena.take(count * sizeof(void *))
        cdef bint *missing = <bint *> worker.arena.take(count * sizeof(bint))
        cdef Py_ssize_t *missing_rows = worker.arena.indices(count)
        cdef Py_ssize_t r, n_missing = 0, room = self.cache.capacity
        # Rows are found before any is admitted, so that none in use is evicted.
        for r in range(count):
            homes[r] = self.cache.find(variables[r])
            missing[r] = homes[r] == NULL
            room -= not missing[r]
        for r in range(count):
            if missing[r]:
                missing_rows[n_missing] = self.level.rows[variables[r]]
                n_missing += 1
                if room > 0 and (keep_all or self.is_worth_keeping(variables[r])):
                    homes[r] = self.cache.admit(variables[r])
                    room -= 1
        cdef Sweep job = Sweep(
            <void *> self.kernel, self.precision, self.level, self.packs, count, homes, missing,
            self.kernel.stage_all(worker, missing_rows, n_missing, self.precision), changes
        )
        worker.share(sweep_pack, &job, self.n_packs)
        worker.arena.mark = mark
        return 0

    cdef bint is_worth_keeping(self, Py_ssize_t i) noexcept nogil:
        """A variable at a bound seldom moves again."""
        return is_free(self.level, i) and self.cache.pays_to_admit(i, self.kernel.cost - READ_COST)
