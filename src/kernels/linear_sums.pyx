"""The linear kernel's bounded sums, by way of the weight vector w = X'b.

That costs a pass over the rows in place of rows x support vectors, and confines all cancellation to
one compensated sum per column. docs/proof.md derives the bound.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport fabs
from libc.string cimport memset

from fastsvm._core.kernels.bounded_sums cimport BoundedSums
from fastsvm._core.kernels.expansion cimport Sources
from fastsvm._core.kernels.matrices cimport Rows
from fastsvm._core.runtime.arena cimport Arena
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport (
    DOT, FLOAT64, STRIP, CompensatedSums, Strided, add_compensated, ceil_div, from_entry, loops_for,
    read
)

import numpy as np
import scipy.sparse as sp

from fastsvm._core.runtime.thread_team import check_cancelled, run_in_team

# The error of an entry of w, relative to the sum of its terms' absolute values. It is a rounding
# of half an epsilon each for a product, for all that the compensation misses, for a coefficient
# that NuSVC or NuSVR rounds afterwards, and for a centred entry of X.
cdef double COLUMN_ERROR = 2 * DBL_EPSILON

cdef enum:
    ENTRIES_PER_POLL = 1 << 22  # some milliseconds of work
    # Dense rows are added a few at a time, in blocks whose sums stay in the L1 cache meanwhile.
    ROWS_TOGETHER = 16
    BLOCK_COLUMNS = 256
    CLEARED_PER_ENTRY = 4  # columns that are cleared in order as soon as one is at random


cdef int allocate(CompensatedSums *w, Py_ssize_t length, Arena arena) except -1 nogil:
    w[0] = CompensatedSums(arena.doubles(length), arena.doubles(length), arena.doubles(length))
    return 0


cdef inline void clear(CompensatedSums w, Py_ssize_t column) noexcept nogil:
    w.values[column] = w.corrections[column] = w.magnitudes[column] = 0


cdef void clear_used(
    CompensatedSums w, Rows X, const Py_ssize_t *rows, Py_ssize_t count
) noexcept nogil:
    """At least the columns that these rows have. A small problem may be very wide."""
    cdef Py_ssize_t i, k, size = X.n_columns * sizeof(double)
    if X.starts == NULL or X.n_columns < CLEARED_PER_ENTRY * count * (X.n_entries // X.n_rows):
        memset(w.values, 0, size)
        memset(w.corrections, 0, size)
        memset(w.magnitudes, 0, size)
        return
    for i in range(count):
        for k in range(X.starts[rows[i]], X.starts[rows[i] + 1]):
            clear(w, X.column(k))


cdef inline void add_term(CompensatedSums w, Py_ssize_t column, double term) noexcept nogil:
    add_compensated(&w.values[column], &w.corrections[column], term)
    w.magnitudes[column] += fabs(term)


cdef void add_dense_rows(
    CompensatedSums w, Rows X, Sources sources, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """At most ROWS_TOGETHER of them, in at most BLOCK_COLUMNS columns."""
    cdef double buffers[ROWS_TOGETHER][BLOCK_COLUMNS]
    cdef void *entries[ROWS_TOGETHER]
    cdef Py_ssize_t i, k, count = stop - start, n_in_strips = count // STRIP * STRIP
    for i in range(sources.count):
        k = sources.rows[i] * X.n_columns + start
        entries[i] = <void *> X.real_entries(k, count, buffers[i])
    w = from_entry(w, start)
    loops_for(X.precision()).accumulate_each_compensated(
        w, entries, sources.coef, sources.count, n_in_strips
    )
    for i in range(sources.count):
        for k in range(n_in_strips, count):
            add_term(w, k, sources.coef[i] * read(entries[i], k, X.precision()))


cdef void add_rows(CompensatedSums w, Rows X, Sources sources, Py_ssize_t first) noexcept nogil:
    """As many of the sources, from `first` on, as may come between two looks for Ctrl-C."""
    cdef Py_ssize_t i, k, start, stop = min(first + rows_per_poll(X), sources.count)
    cdef Py_ssize_t rows[ROWS_TOGETHER]
    cdef double coef[ROWS_TOGETHER]
    cdef Sources group = Sources(&rows[0], &coef[0], 0)
    for i in range(first, stop):
        if sources.coef[i] != 0 and X.starts != NULL:
            for k in range(X.starts[sources.rows[i]], X.starts[sources.rows[i] + 1]):
                add_term(w, X.column(k), sources.coef[i] * X.value(k))
        elif sources.coef[i] != 0:
            rows[group.count], coef[group.count] = sources.rows[i], sources.coef[i]
            group.count += 1
        if group.count == ROWS_TOGETHER or (group.count and i + 1 == stop):
            for k in range(ceil_div(X.n_columns, BLOCK_COLUMNS)):
                start = k * BLOCK_COLUMNS
                add_dense_rows(w, X, group, start, min(start + BLOCK_COLUMNS, X.n_columns))
            group.count = 0


cdef inline Py_ssize_t rows_per_poll(Rows X) noexcept nogil:
    return 1 + ENTRIES_PER_POLL // (X.longest_row + 1)


cdef inline double weight_in(CompensatedSums w, Py_ssize_t column) noexcept nogil:
    return w.values[column] + w.corrections[column]


cdef inline double error_in(CompensatedSums w, Py_ssize_t column, double share) noexcept nogil:
    """Of a dot product with w, per unit of the other row's entry. `share` is that of its sum."""
    return COLUMN_ERROR * w.magnitudes[column] + share * fabs(weight_in(w, column)) + DBL_MIN


cdef inline double dot(const double *x, const double *z, Py_ssize_t width) noexcept nogil:
    cdef double result
    loops_for(FLOAT64).compare_in_place(DOT, Strided(x, 1, 0), Strided(z, 1, 0), width, &result, 0)
    return result


@cython.final
cdef class LinearSums(BoundedSums):
    """`origin`, if given, was subtracted from a dense X, and the intercept will make up for it."""

    cdef Rows X
    cdef const double[::1] origin

    def __init__(self, X, origin=None):
        self.X, self.origin = Rows(X), np.zeros(0) if origin is None else origin

    cdef int add(
        self, Worker worker, Sources sources, const Py_ssize_t *targets, Py_ssize_t n_targets,
        double *sums, double *errors
    ) except -1 nogil:
        mark = worker.arena.mark
        cdef Py_ssize_t i, k, step = rows_per_poll(self.X)
        cdef double *buffer = worker.arena.doubles(self.X.longest_row)
        # A dot product rounds once per entry. The rest is for w's own last digits, and centring.
        cdef double error_share = (self.X.longest_row + 5) * DBL_EPSILON / 2, intercept_error = 0
        cdef CompensatedSums w
        cdef double total, error
        cdef const double *row
        allocate(&w, self.X.n_columns, worker.arena)
        clear_used(w, self.X, sources.rows, sources.count)
        clear_used(w, self.X, targets, n_targets)
        for i in range(ceil_div(sources.count, step)):
            add_rows(w, self.X, sources, i * step)
            worker.poll()
        for k in range(self.origin.shape[0]):
            intercept_error += error_share * fabs(self.origin[k] * weight_in(w, k))
        if self.X.starts == NULL:  # every row needs every column's two numbers, so store them
            for k in range(self.X.n_columns):
                w.magnitudes[k], w.values[k] = error_in(w, k, error_share), weight_in(w, k)
        for i in range(n_targets):
            if self.X.starts == NULL:
                row = self.X.dense_row(targets[i], buffer)
                total = dot(row, w.values, self.X.n_columns)
                for k in range(self.X.n_columns):
                    buffer[k] = fabs(row[k])
                error = dot(buffer, w.magnitudes, self.X.n_columns)
            else:
                total = error = 0
                for k in range(self.X.starts[targets[i]], self.X.starts[targets[i] + 1]):
                    total += self.X.value(k) * weight_in(w, self.X.column(k))
                    error += fabs(self.X.value(k)) * error_in(w, self.X.column(k), error_share)
            sums[i] += total
            errors[i] = error + intercept_error
            if i % step == 0:
                worker.poll()
        worker.arena.mark = mark
        return 0


def weight_vectors(X, starts, rows, coef, int n_threads=1):
    """X[rows]' coef for each range of the rows, summed as for the proof. Sparse if X is."""
    n_problems = len(starts) - 1
    n_parts, matrix = min(n_threads, n_problems), Rows(X)
    dense = None if sp.issparse(X) else np.empty((n_problems, X.shape[1]))
    sparse = [None] * n_problems

    def sum_part(part):
        sum_weights(matrix, starts, rows, coef, range(part, n_problems, n_parts), dense, sparse)

    run_in_team(sum_part, n_parts, n_parts)
    if dense is not None:
        return dense
    values, columns = zip(*sparse)
    ends = np.cumsum([0, *map(len, values)])
    return sp.csr_array(
        (np.concatenate(values), np.concatenate(columns), ends), (n_problems, X.shape[1])
    )


cdef sum_weights(
    Rows X, const Py_ssize_t[::1] starts, const Py_ssize_t[::1] rows, const double[::1] coef,
    problems, double[:, ::1] dense, list sparse
):
    """Set these problems' rows of `dense`, or else their items of `sparse`."""
    cdef Arena arena = Arena()
    cdef Py_ssize_t i, problem
    cdef Sources sources
    cdef CompensatedSums w
    allocate(&w, X.n_columns, arena)
    for problem in problems:
        i = starts[problem]
        sources = Sources(&rows[i], &coef[i], starts[problem + 1] - i)
        with nogil:
            clear_used(w, X, sources.rows, sources.count)
        for i in range(0, sources.count, rows_per_poll(X)):
            with nogil:
                add_rows(w, X, sources, i)
            PyErr_CheckSignals()
            check_cancelled()
        if dense is None:
            sparse[problem] = take_non_zeros(w, X, sources)
        else:
            for i in range(X.n_columns):
                dense[problem, i] = weight_in(w, i)


cdef tuple take_non_zeros(CompensatedSums w, Rows X, Sources sources):
    """The sums in these CSR rows' columns, and those columns, in no order."""
    cdef Py_ssize_t i, k, column, count = 0
    for i in range(sources.count):
        count += X.starts[sources.rows[i] + 1] - X.starts[sources.rows[i]]
    count = min(count, X.n_columns) + 1
    cdef double[::1] values = np.empty(count)
    cdef Py_ssize_t[::1] columns = np.empty(count, np.intp)
    count = 0
    with nogil:
        for i in range(sources.count):
            for k in range(X.starts[sources.rows[i]], X.starts[sources.rows[i] + 1]):
                column = X.column(k)  # always written, which is cheaper than a branch
                values[count], columns[count] = weight_in(w, column), column
                count += w.magnitudes[column] != 0
                w.magnitudes[column] = 0
    return values.base[:count].copy(), columns.base[:count].copy()
