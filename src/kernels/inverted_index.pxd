from fastsvm._core.kernels.matrices cimport Rows
from fastsvm._core.simd.loops cimport Metric, Precision

# The most rows in one index. It is large because a query looks up its columns in every index.
cdef enum:
    POSITION_BITS = 11
    INDEXED_PACK = 1 << POSITION_BITS


cdef Py_ssize_t index_size(Py_ssize_t n_entries) noexcept nogil

cdef Py_ssize_t count_entries(
    Rows matrix, const Py_ssize_t *rows, Py_ssize_t count
) noexcept nogil

cdef void build_index(
    char *memory, Rows matrix, const Py_ssize_t *rows, Py_ssize_t count
) noexcept nogil

cdef void add_overlaps(
    const char *memory, Rows matrix, Py_ssize_t row, Metric metric,
    Precision precision, void *out
) noexcept nogil

cdef double sparse_distance(
    Rows A, Py_ssize_t i, Rows B, Py_ssize_t j, Metric metric
) noexcept nogil
