"""Sparse rows against many sparse rows at once, at a cost of one operation per shared column.

The index lists, for each column, the packed rows that have it. Columns are hashed, so its size
follows the number of entries and not the width of the matrix.
"""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from fastsvm._core.loops cimport DOT, FLOAT32, MANHATTAN

ctypedef fused real:
    float
    double


cdef struct Entry:
    int64_t column
    double value
    int32_t position


# The head of the index. The entries follow it, and then each bucket's first entry.
cdef struct Index:
    Py_ssize_t n_entries
    Py_ssize_t n_buckets


cdef Py_ssize_t buckets_for(Py_ssize_t n_entries) noexcept nogil:
    cdef Py_ssize_t n_buckets = 1
    while n_buckets <= n_entries:
        n_buckets *= 2
    return n_buckets


cdef inline Py_ssize_t bucket_of(const Index *index, int64_t column) noexcept nogil:
    # Knuth's multiplicative hash: columns at a regular stride must not share a bucket.
    return (<size_t> column * <size_t> 0x9E3779B97F4A7C15ULL >> 32) & (index.n_buckets - 1)


cdef Py_ssize_t index_size(Py_ssize_t n_entries) noexcept nogil:
    return (
        sizeof(Index) + n_entries * sizeof(Entry)
        + (buckets_for(n_entries) + 1) * sizeof(Py_ssize_t)
    )


cdef Py_ssize_t count_entries(
    const SparseRows *matrix, const Py_ssize_t *rows, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t j, n_entries = 0
    for j in range(count):
        n_entries += matrix.starts[rows[j] + 1] - matrix.starts[rows[j]]
    return n_entries


cdef void build_index(
    char *memory, const SparseRows *matrix, const Py_ssize_t *rows, Py_ssize_t count
) noexcept nogil:
    """A counting sort of the rows' entries by bucket."""
    cdef Index *index = <Index *> memory
    index.n_entries = count_entries(matrix, rows, count)
    index.n_buckets = buckets_for(index.n_entries)
    cdef Entry *entries = <Entry *> (index + 1)
    cdef Py_ssize_t *starts = <Py_ssize_t *> (entries + index.n_entries)
    cdef Py_ssize_t j, k, bucket
    memset(starts, 0, (index.n_buckets + 1) * sizeof(Py_ssize_t))
    for j in range(count):
        for k in range(matrix.starts[rows[j]], matrix.starts[rows[j] + 1]):
            starts[bucket_of(index, matrix.columns[k])] += 1
    for bucket in range(index.n_buckets):
        starts[bucket + 1] += starts[bucket]
    for j in range(count):
        for k in range(matrix.starts[rows[j]], matrix.starts[rows[j] + 1]):
            bucket = bucket_of(index, matrix.columns[k])
            starts[bucket] -= 1
            entries[starts[bucket]] = Entry(matrix.columns[k], matrix.values[k], <int32_t> j)


cdef void add_overlaps(
    const char *memory, const SparseRows *matrix, Py_ssize_t row, Metric metric,
    Precision precision, void *out
) noexcept nogil:
    """Add what shared columns contribute to the metric, beyond the two rows' own norms."""
    if precision == FLOAT32:
        scatter(<const Index *> memory, matrix, row, metric, <float *> out)
    else:
        scatter(<const Index *> memory, matrix, row, metric, <double *> out)


cdef void scatter(
    const Index *index, const SparseRows *matrix, Py_ssize_t row, Metric metric, real *out
) noexcept nogil:
    cdef const Entry *entries = <const Entry *> (index + 1)
    cdef const Py_ssize_t *starts = <const Py_ssize_t *> (entries + index.n_entries)
    cdef Py_ssize_t k, e, bucket
    cdef int64_t column
    cdef double x, z, overlap, factor = 1 if metric == DOT else -2
    for k in range(matrix.starts[row], matrix.starts[row + 1]):
        column, x = matrix.columns[k], matrix.values[k]
        bucket = bucket_of(index, column)
        for e in range(starts[bucket], starts[bucket + 1]):
            z = entries[e].value
            overlap = fabs(x - z) - (fabs(x) + fabs(z)) if metric == MANHATTAN else factor * x * z
            out[entries[e].position] += <real> overlap * (entries[e].column == column)
