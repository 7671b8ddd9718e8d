"""Copies a working set's block out of whole kernel rows, most of which wait in main memory."""

cimport cython

from fastsvm._core.simd.loops cimport (
    FLOAT32, STREAMS, STRIP, loops_for, prefetch_into, prefetch_rows, value_size
)

cdef enum:
    # A strip's columns that lie within so many bytes of a row touch most of its cache lines. The
    # update needs the others next, and reading all in order is quicker than picking some.
    LONGEST_STREAMED = 10_000


cdef int copy_columns(Worker worker, BlockCopy *job, Py_ssize_t n_columns) except -1 nogil:
    """For places in ascending order, so that a thread copies from the columns that it updates."""
    return worker.parallel_for(copy_strip, job, n_columns // STRIP)


cdef int copy_strip(void *context, Py_ssize_t strip, char *scratch) except -1 nogil:
    cdef BlockCopy *job = <BlockCopy *> context
    cdef Py_ssize_t r, j, start = strip * STRIP
    cdef Py_ssize_t places[STRIP]
    for j in range(STRIP):
        places[j] = job.places[start + j]
    cdef Py_ssize_t first = places[0] * value_size(job.precision)
    cdef Py_ssize_t span = (places[STRIP - 1] + 1) * value_size(job.precision) - first
    for r in range(job.count):
        if span <= LONGEST_STREAMED and r % STREAMS == 0:
            prefetch_rows(job.originals + r, min(<Py_ssize_t> STREAMS, job.count - r), first, span)
        if job.precision == FLOAT32:
            take_row(<const float *> job.originals[r], places, <float *> job.copies[r] + start)
        else:
            take_row(<const double *> job.originals[r], places, <double *> job.copies[r] + start)
    return 0


cdef inline void take_row(
    const cython.floating *row, const Py_ssize_t *places, cython.floating *out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(STRIP):
        out[j] = row[places[j]]


cdef int copy_symmetric(Worker worker, BlockCopy *job) except -1 nogil:
    """Copy half of a square block, and mirror it. A row without an original is complete already.

    Each value comes from the earlier of its two rows, so put those first that were just in use.
    """
    cdef Py_ssize_t strip
    worker.parallel_for(copy_from_pack, job, job.n_packs)
    for strip in range(job.count // STRIP):
        loops_for(job.precision).mirror(job.copies, strip * STRIP, 0, (strip + 1) * STRIP)
    return 0


cdef int copy_from_pack(void *context, Py_ssize_t pack, char *scratch) except -1 nogil:
    """A column becomes a row of the copy, so that no two threads write to one cache line."""
    cdef BlockCopy *job = <BlockCopy *> context
    cdef Py_ssize_t *columns = <Py_ssize_t *> scratch
    cdef Py_ssize_t j, count = 0, first = pack * job.pack_length
    for j in range(job.count):
        columns[count] = j
        count += (job.places[j] >= first) & (job.places[j] < first + job.pack_length)
    prefetch_half(job, columns, count)
    for j in columns[:count]:
        if job.precision == FLOAT32:
            take_column(job, j, <float *> job.copies[j])
        else:
            take_column(job, j, <double *> job.copies[j])
    return 0


cdef inline void prefetch_half(
    const BlockCopy *job, const Py_ssize_t *columns, Py_ssize_t count
) noexcept nogil:
    """Row by row, which is the order that main memory serves quickest."""
    cdef Py_ssize_t r, k, start = 0, size = value_size(job.precision)
    cdef const char *row
    for r in range(job.count):
        row = <const char *> job.originals[r]
        for k in range(start, 0 if row == NULL else count):
            prefetch_into(row + job.places[columns[k]] * size, False, 2)
        start += start < count and columns[start] == r


cdef inline void take_column(
    const BlockCopy *job, Py_ssize_t j, cython.floating *out
) noexcept nogil:
    cdef Py_ssize_t r, place = job.places[j]
    cdef void **originals = job.originals
    for r in range(0 if originals[j] == NULL else j + 1):
        if originals[r] == NULL:
            out[r] = (<cython.floating *> job.copies[r])[j]
        else:
            out[r] = (<cython.floating *> originals[r])[place]
