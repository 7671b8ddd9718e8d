"""Sums over a dense matrix in float64, each in one pass and without a copy of it."""

from libc.math cimport fabs

import numpy as np

ctypedef fused stored:
    float
    double

cdef enum:
    PARTIAL_SUMS = 8  # independent, so that the compiler may keep them in vectors


def column_moments(const stored[:, ::1] X):
    """Each column's mean, variance and share of non-zero entries."""
    cdef Py_ssize_t i, k, n = X.shape[0]
    moments = np.zeros((3, X.shape[1]))
    cdef double[:, ::1] sums = moments
    cdef double deviation
    with nogil:
        for i in range(n):
            for k in range(X.shape[1]):
                deviation = <double> X[i, k] - X[0, k]  # so that a huge offset does not cancel
                sums[0, k] += deviation
                sums[1, k] += deviation * deviation
                sums[2, k] += 1.0 if X[i, k] != 0 else 0.0
        for k in range(X.shape[1]):
            deviation = sums[0, k] / n
            sums[0, k] = X[0, k] + deviation
            sums[1, k] = max(sums[1, k] / n - deviation * deviation, 0)
            sums[2, k] /= n
    return moments


def distances(const stored[:, ::1] X, const double[::1] point, bint is_squared=True):
    """Each row's distance from the point: squared Euclidean, or else Manhattan."""
    cdef Py_ssize_t i
    result = np.empty(X.shape[0])
    cdef double[::1] sums = result
    with nogil:
        for i in range(X.shape[0]):
            if is_squared:  # a constant in each call, which gives each metric a loop of its own
                sums[i] = distance(&X[i, 0], &point[0], X.shape[1], True)
            else:
                sums[i] = distance(&X[i, 0], &point[0], X.shape[1], False)
    return result


cdef inline double distance(
    const stored *x, const double *z, Py_ssize_t width, bint is_squared
) noexcept nogil:
    cdef Py_ssize_t block, k, lane, n_blocks = width // PARTIAL_SUMS
    cdef double partial[PARTIAL_SUMS]
    cdef double total = 0
    for lane in range(PARTIAL_SUMS):
        partial[lane] = 0
    for block in range(n_blocks):
        k = block * PARTIAL_SUMS
        for lane in range(PARTIAL_SUMS):
            partial[lane] += term(x[k + lane] - z[k + lane], is_squared)
    for k in range(n_blocks * PARTIAL_SUMS, width):
        total += term(x[k] - z[k], is_squared)
    for lane in range(PARTIAL_SUMS):
        total += partial[lane]
    return total


cdef inline double term(double difference, bint is_squared) noexcept nogil:
    return difference * difference if is_squared else fabs(difference)
