"""One sweep of each coordinate method. The problems are stated where they are called."""

from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from fastsvm._core.loops cimport prefetch

ctypedef fused index_t:
    int32_t
    int64_t


cdef enum:
    LOOKAHEAD = 4  # rows come in random order, so the processor cannot guess the next ones
    CACHE_LINE = 64
    FETCHED_LINES = 4  # the processor follows a longer row by itself


cdef inline void prefetch_row(const double* data, const index_t* indices) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(FETCHED_LINES):
        prefetch(<const char*>data + line * CACHE_LINE)
        prefetch(<const char*>indices + line * CACHE_LINE)


cdef inline double dot(
    const double* data, const index_t* indices, Py_ssize_t size, const double* vector
) noexcept nogil:
    cdef Py_ssize_t entry
    cdef double even = 0, odd = 0  # two sums, so that an addition need not wait for the last
    for entry in range(0, size - 1, 2):
        even += data[entry] * vector[indices[entry]]
        odd += data[entry + 1] * vector[indices[entry + 1]]
    if size % 2:
        even += data[size - 1] * vector[indices[size - 1]]
    return even + odd


cdef inline void add_multiple(
    const double* data, const index_t* indices, Py_ssize_t size, double factor, double* vector
) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(size):
        vector[indices[entry]] += factor * data[entry]


def dual_sweep(
    const double[::1] data,
    const index_t[::1] indices,
    const index_t[::1] indptr,
    const Py_ssize_t[::1] order,
    const double[::1] low,
    const double[::1] high,
    const double[::1] bound,
    const double[::1] norms,
    const double[::1] curvature,
    double[::1] coef,
    double[::1] weights,
):
    """Maximise the dual over each CSR row's coefficient in turn. Returns the least gain."""
    cdef Py_ssize_t position, row, start, size
    cdef double others, best, step, gain = 0
    with nogil:
        for position in range(order.shape[0]):
            start = indptr[order[min(position + LOOKAHEAD, order.shape[0] - 1)]]
            prefetch_row(&data[start], &indices[start])
            row = order[position]
            start, size = indptr[row], indptr[row + 1] - indptr[row]
            others = dot(&data[start], &indices[start], size, &weights[0]) - norms[row] * coef[row]
            best = (min(max(others, low[row]), high[row]) - others) / curvature[row]
            best = min(max(best, -bound[row]), bound[row])
            step = best - coef[row]
            if step != 0:
                coef[row] = best
                gain += curvature[row] * step * step / 2
                add_multiple(&data[start], &indices[start], size, step, &weights[0])
    return gain


cdef double simplex_level(const double[::1] values, double total) noexcept nogil:
    """The t at which sum(max(values - t, 0)) = total, by Michelot's (1986) iteration."""
    cdef Py_ssize_t k, count, previous = values.shape[0] + 1
    cdef double above, level = values[0] - total
    while True:
        above, count = 0, 0
        for k in range(values.shape[0]):
            if values[k] > level:
                above += values[k]
                count += 1
        if count == 0 or count >= previous:
            return level
        level, previous = (above - total) / count, count


def crammer_singer_sweep(
    const double[::1] data,
    const index_t[::1] indices,
    const index_t[::1] indptr,
    const Py_ssize_t[::1] order,
    const Py_ssize_t[::1] labels,
    const double[::1] cost,
    const double[::1] norms,
    double[:, ::1] coef,
    double[:, ::1] weights,
    double[::1] scratch,
):
    """Maximise the dual over each CSR row's coefficients in turn. Returns the least gain."""
    cdef Py_ssize_t position, row, start, size, k, label
    cdef double level, score, total, step, gain = 0
    with nogil:
        for position in range(order.shape[0]):
            row = order[position]
            start, size, label = indptr[row], indptr[row + 1] - indptr[row], labels[row]
            for k in range(scratch.shape[0]):
                score = dot(&data[start], &indices[start], size, &weights[k, 0]) + (k != label)
                scratch[k] = score / norms[row] - coef[row, k]
            scratch[label] += cost[row]
            level = simplex_level(scratch, cost[row])
            # The label's coefficient comes from the others, which keeps it exact under a huge cost.
            scratch[label], total = level, 0
            for k in range(scratch.shape[0]):
                scratch[k] = min(level - scratch[k], 0)
                total -= scratch[k]
            scratch[label] = total
            for k in range(scratch.shape[0]):
                step = scratch[k] - coef[row, k]
                if step != 0:
                    coef[row, k] = scratch[k]
                    gain += norms[row] * step * step / 2
                    add_multiple(&data[start], &indices[start], size, step, &weights[k, 0])
    return gain


def lasso_sweep(
    const double[::1] data,
    const index_t[::1] indices,
    const index_t[::1] indptr,
    const Py_ssize_t[::1] order,
    const double[::1] gradient,
    const double[::1] curvature,
    double[::1] weights,
    double[::1] image,
):
    """Minimise gradient'd + |Ad|²/2 + |w + d|₁ over each CSC column of A in turn.

    `weights` holds w + d, and `image` holds Ad. Returns the largest violation that it met.
    """
    cdef Py_ssize_t position, column, start, size
    cdef double slope, pull, step, worst = 0
    with nogil:
        for position in range(order.shape[0]):
            column = order[position]
            start, size = indptr[column], indptr[column + 1] - indptr[column]
            slope = gradient[column] + dot(&data[start], &indices[start], size, &image[0])
            pull = curvature[column] * weights[column] - slope
            step = (pull - min(max(pull, -1.0), 1.0)) / curvature[column] - weights[column]
            if step != 0:
                weights[column] += step
                worst = max(worst, fabs(step) * curvature[column])
                add_multiple(&data[start], &indices[start], size, step, &image[0])
    return worst
