"""X as it is stored, dense or CSR and in any of four types, with products in float64."""

cimport cython
from libc.limits cimport INT_MAX
from libc.string cimport memset
from scipy.linalg.cython_blas cimport daxpy, ddot, dgemv

from fastsvm._core.simd.loops cimport prefetch as prefetch_line

import numpy as np

ctypedef fused entry_t:
    double
    float
    uint8_t
    int8_t

cdef enum:
    LANES = 8  # independent sums in a dense product, which the compiler turns into vectors
    BLAS_LENGTH = 48  # from here on, BLAS's wider vectors make up for the call
    BLOCK_ENTRIES = 1 << 20  # a product reports its work after so many
    CACHE_LINE = 64
    FETCHED_LINES = 4  # the processor follows a longer row by itself

# In the units of `WorkMeter`: reaching a row, and an entry of a dense row.
cdef double ROW_WORK = 10, DENSE_ENTRY_WORK = 0.4

ENTRY_TYPES = {
    np.dtype(np.float64): DOUBLE,
    np.dtype(np.float32): FLOAT,
    np.dtype(np.uint8): UNSIGNED_BYTE,
    np.dtype(np.int8): SIGNED_BYTE,
}


@cython.final
cdef class DesignMatrix:
    """The matrix `stored`, followed by a column of `constant` unless that is zero."""

    def __init__(self, stored, double constant=0):
        cdef bint is_dense = isinstance(stored, np.ndarray)
        cdef const int32_t[::1] columns
        entries = np.ascontiguousarray(stored if is_dense else stored.data).reshape(-1)
        cdef const uint8_t[::1] entry_bytes = entries.view(np.uint8)
        self.stored, self.constant, self.norms = stored, constant, None
        self.n_rows, self.n_columns = stored.shape[0], stored.shape[1] + (constant != 0)
        self.entries, self.entry_type = &entry_bytes[0], ENTRY_TYPES[entries.dtype]
        if is_dense:
            self.starts = np.arange(self.n_rows + 1) * stored.shape[1]
            self.buffers = entries
        else:
            self.starts = np.ascontiguousarray(stored.indptr, np.intp)
            columns = np.ascontiguousarray(stored.indices, np.int32)
            self.columns, self.buffers = &columns[0], (entries, columns)
        self.row_work = ROW_WORK + (
            (DENSE_ENTRY_WORK if is_dense else 1) * self.starts[self.n_rows] / max(self.n_rows, 1)
        )

    def squared_row_norms(self, WorkMeter meter not None):
        """Computes `norms` on the first call."""
        cdef double[::1] norms
        cdef Py_ssize_t row, position
        cdef double total
        if self.norms is None:
            norms = np.empty(self.n_rows)
            with nogil:
                for row in range(self.n_rows):
                    total = self.constant * self.constant
                    for position in range(self.starts[row], self.starts[row + 1]):
                        total += entry_at(self, position) * entry_at(self, position)
                    norms[row] = total
                    meter.spend(self.row_work)
            self.norms = norms
        return np.asarray(self.norms)

    def squared_column_norms(self, WorkMeter meter not None):
        cdef double[::1] norms = np.zeros(self.n_columns)
        cdef Py_ssize_t row
        with nogil:
            for row in range(self.n_rows):
                self.add_squares(row, 1, &norms[0])
                meter.spend(self.row_work)
        return np.asarray(norms)

    def times(self, const double[::1] w, WorkMeter meter not None):
        """Xw."""
        cdef double[::1] predictions = np.empty(self.n_rows)
        if w.shape[0] != self.n_columns:
            raise ValueError("One weight is needed for each column.")
        with nogil:
            self.multiply(&w[0], 1, &predictions[0], meter)
        return np.asarray(predictions)

    def transposed_times(self, const double[::1] dual_coef, WorkMeter meter not None):
        """X'b."""
        cdef double[::1] sums = np.empty(self.n_columns)
        if dual_coef.shape[0] != self.n_rows:
            raise ValueError("One coefficient is needed for each row.")
        with nogil:
            self.combine(&dual_coef[0], 1, &sums[0], meter)
        return np.asarray(sums)

    cdef double dot(self, Py_ssize_t row, const double *vector) noexcept nogil:
        cdef Py_ssize_t start = self.starts[row], size = self.starts[row + 1] - start
        cdef const int32_t *columns = self.columns + start if self.columns else NULL
        cdef double last = self.constant * vector[self.n_columns - 1] if self.constant else 0
        if self.entry_type == DOUBLE:
            return last + row_dot(<double *> self.entries + start, columns, size, vector)
        if self.entry_type == FLOAT:
            return last + row_dot(<float *> self.entries + start, columns, size, vector)
        if self.entry_type == UNSIGNED_BYTE:
            return last + row_dot(<uint8_t *> self.entries + start, columns, size, vector)
        return last + row_dot(<int8_t *> self.entries + start, columns, size, vector)

    cdef void add(self, Py_ssize_t row, double factor, double *vector) noexcept nogil:
        """vector += factor * row."""
        cdef Py_ssize_t start = self.starts[row], size = self.starts[row + 1] - start
        cdef const int32_t *columns = self.columns + start if self.columns else NULL
        if self.constant:
            vector[self.n_columns - 1] += factor * self.constant
        if self.entry_type == DOUBLE:
            row_add(<double *> self.entries + start, columns, size, factor, vector)
        elif self.entry_type == FLOAT:
            row_add(<float *> self.entries + start, columns, size, factor, vector)
        elif self.entry_type == UNSIGNED_BYTE:
            row_add(<uint8_t *> self.entries + start, columns, size, factor, vector)
        else:
            row_add(<int8_t *> self.entries + start, columns, size, factor, vector)

    cdef void add_scaled(
        self, Py_ssize_t row, double factor, const double *scales, double *vector
    ) noexcept nogil:
        """vector += factor * scales * row, in the stored columns."""
        cdef Py_ssize_t start = self.starts[row], size = self.starts[row + 1] - start
        cdef const int32_t *columns = self.columns + start if self.columns else NULL
        cdef const void *entries = self.entries
        if self.entry_type == DOUBLE:
            row_add_scaled(<double *> entries + start, columns, size, factor, scales, vector)
        elif self.entry_type == FLOAT:
            row_add_scaled(<float *> entries + start, columns, size, factor, scales, vector)
        elif self.entry_type == UNSIGNED_BYTE:
            row_add_scaled(<uint8_t *> entries + start, columns, size, factor, scales, vector)
        else:
            row_add_scaled(<int8_t *> entries + start, columns, size, factor, scales, vector)

    cdef void add_squares(self, Py_ssize_t row, double factor, double *vector) noexcept nogil:
        """vector += factor * row²."""
        cdef Py_ssize_t position
        cdef double entry
        if self.constant:
            vector[self.n_columns - 1] += factor * self.constant * self.constant
        for position in range(self.starts[row], self.starts[row + 1]):
            entry = entry_at(self, position)
            vector[column_at(self, row, position)] += factor * entry * entry

    cdef void prefetch(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t line, start = self.starts[row]
        cdef Py_ssize_t size = 8 if self.entry_type == DOUBLE else (
            4 if self.entry_type == FLOAT else 1
        )
        for line in range(FETCHED_LINES):
            prefetch_line(<const char *> self.entries + start * size + line * CACHE_LINE)
            if self.columns:
                prefetch_line(<const char *> (self.columns + start) + line * CACHE_LINE // 2)

    cdef int multiply(
        self, const double *w, Py_ssize_t n_outputs, double *predictions, WorkMeter meter
    ) except -1 nogil:
        """predictions[row, output] = row'w[output]."""
        cdef Py_ssize_t row, output, first = 0, last
        cdef const double *weights
        while first < self.n_rows:
            last = block_end(self, first, n_outputs)
            for output in range(n_outputs):
                weights = w + output * self.n_columns
                if suits_blas(self):
                    for row in range(first, last):
                        predictions[row * n_outputs + output] = (
                            self.constant * weights[self.n_columns - 1] if self.constant else 0
                        )
                    add_block_product(
                        self, first, last, weights, predictions + first * n_outputs + output,
                        n_outputs,
                    )
                else:
                    for row in range(first, last):
                        predictions[row * n_outputs + output] = self.dot(row, weights)
            meter.spend((last - first) * n_outputs * self.row_work)
            first = last
        return 0

    cdef int combine(
        self, const double *dual_coef, Py_ssize_t n_outputs, double *sums, WorkMeter meter
    ) except -1 nogil:
        """sums[output] = the sum of dual_coef[row, output] * row."""
        cdef Py_ssize_t row, output, n_added, first = 0, last
        memset(sums, 0, n_outputs * self.n_columns * sizeof(double))
        while first < self.n_rows:
            last, n_added = block_end(self, first, n_outputs), 0
            for row in range(first, last):
                for output in range(n_outputs):
                    if dual_coef[row * n_outputs + output] != 0:
                        self.add(
                            row, dual_coef[row * n_outputs + output], sums + output * self.n_columns
                        )
                        n_added += 1
            meter.spend(n_added * self.row_work + (last - first) * n_outputs)
            first = last
        return 0


cdef inline Py_ssize_t block_end(
    DesignMatrix X, Py_ssize_t first, Py_ssize_t n_outputs
) noexcept nogil:
    return min(X.n_rows, first + 1 + <Py_ssize_t> (BLOCK_ENTRIES / (X.row_work * n_outputs)))


cdef inline bint suits_blas(DesignMatrix X) noexcept nogil:
    return X.entry_type == DOUBLE and not X.columns and 0 < X.starts[1] <= INT_MAX


cdef void add_block_product(
    DesignMatrix X, Py_ssize_t first, Py_ssize_t last, const double *w, double *out, int stride
) noexcept nogil:
    cdef int width = <int> X.starts[1], height = <int> (last - first), step = 1
    cdef double one = 1
    cdef double *block = <double *> X.entries + X.starts[first]
    dgemv("T", &width, &height, &one, block, &width, <double *> w, &step, &one, out, &stride)


cdef inline double row_dot(
    entry_t *entries, const int32_t *columns, Py_ssize_t size, const double *vector
) noexcept nogil:
    cdef Py_ssize_t i, lane, whole = size - size % LANES
    cdef double even = 0, odd = 0
    cdef double[LANES] sums
    cdef int length = <int> size, step = 1
    if columns:
        for i in range(0, size - 1, 2):
            even += entries[i] * vector[columns[i]]
            odd += entries[i + 1] * vector[columns[i + 1]]
        return even + odd + (entries[size - 1] * vector[columns[size - 1]] if size % 2 else 0)
    if entry_t is double:
        if BLAS_LENGTH <= size <= INT_MAX:
            return ddot(&length, entries, &step, <double *> vector, &step)
    for i in range(whole, size):
        even += entries[i] * vector[i]
    if whole == 0:
        return even
    for lane in range(LANES):
        sums[lane] = 0
    for i in range(whole // LANES):
        for lane in range(LANES):
            sums[lane] += entries[i * LANES + lane] * vector[i * LANES + lane]
    for lane in range(LANES // 2):
        odd += sums[lane] + sums[lane + LANES // 2]
    return even + odd


cdef inline void row_add(
    entry_t *entries, const int32_t *columns, Py_ssize_t size, double factor, double *vector
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int length = <int> size, step = 1
    cdef double blas_factor = factor
    if columns:
        for i in range(size):
            vector[columns[i]] += factor * entries[i]
        return
    if entry_t is double:
        if BLAS_LENGTH <= size <= INT_MAX:
            daxpy(&length, &blas_factor, entries, &step, vector, &step)
            return
    for i in range(size):
        vector[i] += factor * entries[i]


cdef inline void row_add_scaled(
    entry_t *entries, const int32_t *columns, Py_ssize_t size, double factor, const double *scales,
    double *vector,
) noexcept nogil:
    cdef Py_ssize_t i
    if columns:
        for i in range(size):
            vector[columns[i]] += factor * scales[columns[i]] * entries[i]
    else:
        for i in range(size):
            vector[i] += factor * scales[i] * entries[i]


def compress(const entry_t[:, :] X, entry_t[::1] data, int32_t[::1] indices):
    """Write the non-zeros of X, and return each row's count. A whole row's slots must be spare."""
    cdef Py_ssize_t row, column, before, filled = 0, width = X.shape[1]
    cdef entry_t entry
    cdef Py_ssize_t[::1] counts = np.empty(X.shape[0], np.intp)
    with nogil:
        for row in range(X.shape[0]):
            before = filled = min(filled, data.shape[0] - width)  # another thread may alter X
            for column in range(width):
                # Always written and seldom kept: a branch here would be unpredictable.
                entry = X[row, column]
                data[filled], indices[filled] = entry, <int32_t> column
                filled += entry != 0
            counts[row] = filled - before
    return np.asarray(counts)
