cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from fastsvm._core.simd.loops cimport FLOAT32, FLOAT64, Precision

# The types of entry that are read in place.
ctypedef fused stored:
    uint8_t
    int8_t
    float
    double

cdef enum:
    PART_ENTRIES = 1 << 16  # that a thread takes at a time in a pass: some tens of microseconds

cdef enum StoredType:
    AS_UINT8
    AS_INT8
    AS_FLOAT
    AS_DOUBLE


# A view of X: a dense matrix in row-major order, or a CSR matrix of floats or doubles.
@cython.final
cdef class Rows:
    cdef readonly Py_ssize_t n_rows, n_columns, n_entries, longest_row  # the last in entries
    cdef StoredType stored_as
    cdef const char *values  # the stored entries, of `item_size` bytes each
    cdef Py_ssize_t item_size
    cdef const int64_t *starts  # CSR's indptr, or NULL for a dense matrix
    cdef const void *columns  # CSR's indices
    cdef bint has_long_columns  # whether those have 64 bits, or else 32
    cdef list arrays  # keeps the memory behind the pointers alive

    cdef const void *borrow(self, array) except? NULL
    cdef const double *dense_row(self, Py_ssize_t i, double *buffer) noexcept nogil
    cdef const void *real_entries(
        self, Py_ssize_t first, Py_ssize_t count, double *buffer
    ) noexcept nogil

    cdef inline Precision precision(self) noexcept nogil:
        """That of `real_entries`."""
        return FLOAT32 if self.stored_as == AS_FLOAT else FLOAT64

    cdef inline Py_ssize_t buffer_size(self, Py_ssize_t count) noexcept nogil:
        """The bytes that `real_entries` needs for so many dense rows."""
        return count * self.n_columns * sizeof(double) if self.item_size == 1 else 0

    cdef inline Py_ssize_t part_rows(self) noexcept nogil:
        return 1 + PART_ENTRIES * self.n_rows // (self.n_entries + 1)

    cdef inline double value(self, Py_ssize_t entry) noexcept nogil:
        """Of a CSR matrix."""
        if self.stored_as == AS_FLOAT:
            return (<const float *> self.values)[entry]
        return (<const double *> self.values)[entry]

    cdef inline int64_t column(self, Py_ssize_t entry) noexcept nogil:
        if self.has_long_columns:
            return (<const int64_t *> self.columns)[entry]
        return (<const int32_t *> self.columns)[entry]
