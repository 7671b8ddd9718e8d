"""Sums over a dense matrix in float64, each in one pass and without a copy of it."""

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


def squared_norms(const stored[:, ::1] X, const double[::1] centre):
    """The squared length of each row of X - centre."""
    cdef Py_ssize_t i, k, lane, width = X.shape[1], blocks = width // PARTIAL_SUMS
    result = np.zeros(X.shape[0])
    cdef double[::1] norms = result
    cdef double partial[PARTIAL_SUMS]
    with nogil:
        for i in range(X.shape[0]):
            for lane in range(PARTIAL_SUMS):
                partial[lane] = 0
            for k in range(blocks):
                for lane in range(PARTIAL_SUMS):
                    partial[lane] += square(
                        X[i, k * PARTIAL_SUMS + lane] - centre[k * PARTIAL_SUMS + lane]
                    )
            for k in range(blocks * PARTIAL_SUMS, width):
                partial[0] += square(X[i, k] - centre[k])
            for lane in range(PARTIAL_SUMS):
                norms[i] += partial[lane]
    return result


cdef inline double square(double x) noexcept nogil:
    return x * x
