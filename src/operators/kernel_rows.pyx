"""The rows of one subproblem's kernel matrix, from the cache or from tiles: LIBSVM's `get_Q`.

A row has the same bits either way, and rows are added to the gradient in the order given, so
neither the cache's size nor the number of threads can change a result.
"""

cimport cython

from fastsvm._core.operators.row_cache cimport Slot
from fastsvm._core.operators.row_pass cimport RowPass, bytes_of, visit_pack
from fastsvm._core.simd.loops cimport (
    FLOAT32, STRIP, CompactStrip, Query, advance, ceil_div, loops_for
)
from fastsvm._core.smo.subproblem cimport find_extremes, is_free

from fastsvm._core import costs

cdef double CACHED_VALUE = costs.CACHED_VALUE
# Rows become compact once those of the free variables fill this share of the planned cache. Sooner,
# that costs up to a tenth and gains nothing.
cdef double FULL_SHARE = 2 / 3.0


# The arguments of `fill_pack`, which a parallel loop calls for each pack.
cdef struct Packing:
    void *kernel
    Pack *packs
    Precision precision


cdef int fill_pack(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Packing *job = <Packing *> context
    if job.packs[part].memory != NULL:
        (<Kernel> job.kernel).fill(&job.packs[part], job.precision)
    return 0


# The arguments of `compact_rows`, which takes a strip of variables.
cdef struct Compaction:
    const Slot *slots
    Py_ssize_t row_length


cdef int compact_rows(void *context, Py_ssize_t strip, char *scratch) except -1 nogil:
    cdef Compaction *job = <Compaction *> context
    cdef Py_ssize_t i
    cdef void *row
    for i in range(strip * STRIP, (strip + 1) * STRIP):
        row = job.slots[i].values
        if row != NULL:
            loops_for(FLOAT32).compact(<float *> row, job.row_length, <CompactStrip *> row)
    return 0


@cython.final
cdef class KernelRows:
    """Serves the kernel rows of one subproblem at a time. Its fields are in the .pxd file."""

    def __init__(self, Kernel kernel, Py_ssize_t cache_size, Py_ssize_t pack_budget):
        self.kernel, self.is_costly = kernel, kernel.is_costly
        self.cache = RowCache(cache_size)
        self.pack_budget, self.cache_loan = pack_budget, cache_size // 2
        self.memory = Arena()

    cdef void adopt(self, RowCache cache) noexcept:
        """Use an earlier solver's cache for this kernel, unless it has outgrown our budget."""
        if cache.memory.reserved <= self.cache.budget:
            cache.budget, cache.is_adopted = self.cache.budget, True
            self.cache = cache

    cdef int bind(
        self, Worker worker, Subproblem *sub, Precision precision, int n_threads, bint keep_packs
    ) except -1 nogil:
        """Switch to this subproblem: pack its points for `n_threads`, and bind the cache.

        `row` needs `keep_packs`. Without it, only as many packs are kept as memory allows.
        """
        cdef Py_ssize_t p, start, size, pack_bytes = 0
        self.sub, self.precision = sub, precision
        self.memory.clear()
        self.query_memory = <char *> self.memory.take(self.kernel.query_size)
        self.pack_length = self.kernel.pack_length(sub.n, n_threads)
        self.n_packs = ceil_div(sub.n, self.pack_length)
        self.packs = <Pack *> self.memory.take(self.n_packs * sizeof(Pack))
        for p in range(self.n_packs):
            start = p * self.pack_length
            self.packs[p] = Pack(sub.rows + start, min(self.pack_length, sub.n - start), NULL)
            size = self.kernel.pack_size(&self.packs[p], precision)
            if keep_packs or self.can_afford(pack_bytes + size):
                self.packs[p].memory = <char *> self.memory.take(size)
                pack_bytes += size
        size, self.is_compact = bytes_of(sub.n, precision, False), False
        if self.is_due_to_compact(sub.n, sub.n, precision):  # a row's place will then hold two
            size = 2 * bytes_of(sub.n, precision, True)
        self.cache.bind(sub.rows, sub.n, size)
        cdef Packing job = Packing(<void *> self.kernel, self.packs, precision)
        return worker.parallel_for(fill_pack, &job, self.n_packs)

    cdef bint can_afford(self, Py_ssize_t pack_bytes) noexcept nogil:
        """Packs save more per byte than cached rows, so they may take memory from the cache."""
        cdef Py_ssize_t missing = max(pack_bytes - self.pack_budget, 0)
        if missing > max(min(self.cache_loan, self.cache.budget - self.cache.memory.reserved), 0):
            return False
        self.pack_budget += missing
        self.cache.budget -= missing
        self.cache_loan -= missing
        return True

    cdef bint is_due_to_compact(
        self, Py_ssize_t n_rows, Py_ssize_t length, Precision precision
    ) noexcept nogil:
        """Whether to keep so many rows of this length in 16 bits."""
        if precision != FLOAT32 or not SHORTEST_COMPACT <= length <= LONGEST_COMPACT:
            return False
        cdef double size = <double> n_rows * length * sizeof(float)
        return self.may_compact and size > FULL_SHARE * self.planned_cache

    cdef double uncached_share(self, const Subproblem *sub, Precision precision) noexcept nogil:
        """Of the free variables' rows, if the cache were as planned."""
        cdef bint is_compact = self.is_due_to_compact(sub.n_free, sub.n, precision)
        cdef double size = <double> sub.n_free * bytes_of(sub.n, precision, is_compact)
        return 1 - self.planned_cache / size if size > self.planned_cache else 0

    cdef int compact(self, Worker worker) except -1 nogil:
        """Round the cached rows to 16 bits, and from now on all others."""
        cdef Compaction job = Compaction(self.cache.slots, self.sub.n)
        worker.parallel_for(compact_rows, &job, self.sub.n // STRIP)
        self.is_compact = True
        return self.cache.halve_rows()

    cdef const void *row(self, Py_ssize_t i) except NULL nogil:
        """Variable i's kernel row. It stays valid until two other rows have been asked for."""
        cdef void *values = self.cache.find(i)
        if values != NULL:
            return values
        cdef Py_ssize_t p
        cdef void *out
        cdef Query query
        query.row = self.sub.rows[i]
        self.kernel.stage(&query, self.query_memory, self.precision)
        values = self.cache.admit(i)
        for p in range(self.n_packs):
            out = advance(values, p * self.pack_length, self.precision)
            self.kernel.evaluate(&query, 1, &self.packs[p], self.precision, &out)
        return values

    cdef Py_ssize_t list_missing(self, Py_ssize_t *missing) noexcept nogil:
        """List the variables whose rows are not cached, apart from padding. Returns how many."""
        cdef Py_ssize_t i, count = 0
        for i in range(self.sub.n):
            missing[count] = i
            count += self.sub.parent_index[i] >= 0 and self.cache.find(i) == NULL
        return count

    cdef int fetch(self, Worker worker, Variables wanted) except -1 nogil:
        """Compute and cache these rows."""
        return self.visit(worker, wanted, RowUse(NULL, NULL, NULL, 0))

    cdef int subtract_from_gradient(
        self, Worker worker, Variables moved, const double *changes
    ) except -1 nogil:
        """Subtract each row times its change."""
        cdef bint is_due = self.is_due_to_compact(self.sub.n_free, self.sub.n, self.precision)
        if is_due and not self.is_compact:
            self.compact(worker)
        self.visit(worker, moved, RowUse(changes, NULL, NULL, 0))
        find_extremes(self.sub)
        return 0

    cdef int visit(self, Worker worker, Variables wanted, RowUse use) except -1 nogil:
        cdef Py_ssize_t chunk, length = self.kernel.chunk_length()
        for chunk in range(ceil_div(wanted.count, length)):
            self.visit_chunk(worker, wanted, chunk * length, use)
        return 0

    cdef int visit_chunk(
        self, Worker worker, Variables wanted, Py_ssize_t first, RowUse use
    ) except -1 nogil:
        cdef const Py_ssize_t *variables = wanted.indices + first
        cdef Py_ssize_t count = min(self.kernel.chunk_length(), wanted.count - first)
        cdef bint keep_all = self.is_costly or use.changes == NULL
        mark = worker.arena.mark
        cdef void **cached = <void **> worker.arena.take(count * sizeof(void *))
        cdef bint *missing = <bint *> worker.arena.take(count * sizeof(bint))
        cdef Py_ssize_t *missing_rows = worker.arena.indices(count)
        cdef Py_ssize_t r, n_missing = 0, room = self.cache.capacity
        # Rows are found before any is admitted, so that none in use is evicted.
        for r in range(count):
            cached[r] = self.cache.find(variables[r])
            missing[r] = cached[r] == NULL
            room -= not missing[r]
        for r in range(count):
            if missing[r]:
                missing_rows[n_missing] = self.sub.rows[variables[r]]
                n_missing += 1
                if room > 0 and (keep_all or self.is_worth_keeping(variables[r])):
                    self.choose_eviction(count if use.copies == NULL else wanted.count)
                    cached[r] = self.cache.admit(variables[r])
                    room -= 1
        cdef RowPass job = RowPass(
            <void *> self.kernel, self.precision, self.is_compact, self.sub, self.packs, count,
            cached, missing, self.kernel.stage_all(worker, missing_rows, n_missing, self.precision),
            use, first
        )
        worker.parallel_for(visit_pack, &job, self.n_packs)
        for r in range(count if self.is_costly and use.changes != NULL else 0):
            if not is_free(self.sub, variables[r]):
                self.cache.demote(variables[r])
        worker.arena.mark = mark
        return 0

    cdef void choose_eviction(self, Py_ssize_t n_in_use) noexcept nogil:
        """Rounds go through the free variables in turn, so the oldest one's row is needed soonest.

        A recent row goes in its place, but none of this round or the last. Only a costly kernel
        repays the search for it.
        """
        cdef Py_ssize_t oldest = self.cache.next_to_go()
        if self.is_costly and oldest >= 0 and is_free(self.sub, oldest):
            self.cache.demote_recent(2 * n_in_use)

    cdef bint is_worth_keeping(self, Py_ssize_t i) noexcept nogil:
        """Whether to cache row i. Not if its variable is at a bound, which it seldom leaves."""
        return is_free(self.sub, i) and self.cache.pays_to_admit(i, self.kernel.cost - CACHED_VALUE)
