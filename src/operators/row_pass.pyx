"""For one pack's columns: finds or computes some kernel rows, and puts them to use.

A *compact* row has 16 bits per value, so that the cache holds nearly twice as many. A row that is
not cached is rounded in the same way, or the cache's size would change the result.
"""

from fastsvm._core.kernels.kernel cimport GROUP, Kernel
from fastsvm._core.simd.loops cimport (
    FLOAT32, STREAMS, advance, ceil_div, compact_value, loops_for, prefetch_rows
)
from fastsvm._core.smo.subproblem cimport scan


cdef int visit_pack(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef RowPass *job = <RowPass *> context
    cdef Pack pack = job.packs[part]
    cdef const Query *queries = job.queries
    cdef Py_ssize_t column = pack.rows - job.sub.rows
    cdef Py_ssize_t start = bytes_of(column, job.precision, job.is_compact)
    cdef Py_ssize_t size = bytes_of(pack.count, job.precision, job.is_compact)
    cdef Py_ssize_t group, first, count, r, n_missing
    cdef void *rows[GROUP]
    cdef void *to_compute[GROUP]
    for group in range(ceil_div(job.count, GROUP)):
        first = group * GROUP
        count, n_missing = min(<Py_ssize_t> GROUP, job.count - first), 0
        for r in range(count):
            if job.cached[first + r] == NULL:
                rows[r] = scratch + n_missing * size
            else:
                rows[r] = <char *> job.cached[first + r] + start
            to_compute[n_missing] = rows[r]
            n_missing += job.missing[first + r]
        if n_missing:
            compute(job, queries, n_missing, &pack, scratch, to_compute)
        queries += n_missing
        if job.use.changes != NULL:
            subtract(job, rows, job.use.changes + job.first + first, count, column, pack.count)
        if job.use.copies != NULL:
            copy(&job.use, <CompactStrip **> rows, job.first + first, count, column, pack.count)
    if job.use.changes != NULL:
        scan(job.sub, column, pack.count)
    return 0


cdef inline int compute(
    const RowPass *job, const Query *queries, Py_ssize_t count, Pack *pack, char *scratch,
    void **out
) except -1 nogil:
    cdef Py_ssize_t r, tile_size = (<Kernel> job.kernel).tile_size()
    cdef void *floats[GROUP]
    if pack.memory == NULL:
        pack.memory = scratch + tile_size
        (<Kernel> job.kernel).fill(pack, job.precision)
    if not job.is_compact:
        return (<Kernel> job.kernel).evaluate(queries, count, pack, job.precision, out)
    for r in range(count):  # the tile has room for float64, so its second half is unused
        floats[r] = advance(scratch + tile_size // 2, r * pack.count, FLOAT32)
    (<Kernel> job.kernel).evaluate(queries, count, pack, FLOAT32, floats)
    for r in range(count):
        loops_for(FLOAT32).compact(<float *> floats[r], pack.count, <CompactStrip *> out[r])
    return 0


cdef inline void subtract(
    const RowPass *job, void **rows, const double *changes, Py_ssize_t count, Py_ssize_t column,
    Py_ssize_t length
) noexcept nogil:
    cdef double *gradient = job.sub.gradient + column
    cdef double coef[GROUP]
    cdef Py_ssize_t r
    for r in range(count):
        coef[r] = -changes[r]
    if job.is_compact:
        loops_for(FLOAT32).accumulate_compact(
            gradient, job.sub.error + column, <CompactStrip **> rows, coef, count, length
        )
    else:
        loops_for(job.precision).accumulate(gradient, rows, coef, count, length)


cdef inline void copy(
    const RowUse *use, CompactStrip **rows, Py_ssize_t first, Py_ssize_t count, Py_ssize_t column,
    Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t r, j, start = 0, stop = 0, size = bytes_of(length, FLOAT32, True)
    for j in range(use.n_places):
        start += use.places[j] < column
        stop += use.places[j] < column + length
    for r in range(count):
        if r % STREAMS == 0:  # in full, since the update reads them next
            prefetch_rows(<void **> rows + r, min(<Py_ssize_t> STREAMS, count - r), 0, size)
        for j in range(start, stop):
            use.copies[first + r][j] = compact_value(rows[r], use.places[j] - column)
