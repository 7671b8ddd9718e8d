"""One-vs-one voting (Friedman, "Another approach to polychotomous classification", 1996)."""

from libc.math cimport copysign, fabs

import numpy as np


def count_votes(const double[:, ::1] decisions, Py_ssize_t n_classes, bint zero_favours_first):
    """Each class's votes, given a row of decisions per pair of classes."""
    cdef Py_ssize_t first, second, j, pair = 0, n_rows = decisions.shape[1]
    cdef double won, sign = 1 if zero_favours_first else -1
    result = np.zeros((n_classes, n_rows))
    cdef double[:, ::1] votes = result
    with nogil:
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                for j in range(n_rows):
                    # 1 or 0 without a comparison, which would not vectorise. -0 + 0 is +0.
                    won = 0.5 + sign * copysign(0.5, sign * decisions[pair, j] + 0.0)
                    votes[first, j] += won
                    votes[second, j] += 1 - won
                pair += 1
    return result


def vote_ranges(
    double[:, :, ::1] halves, const double[:] intercept, const double[::1] weights,
    const double[::1] per_magnitude, const double[::1] per_weight, Py_ssize_t n_classes
):
    """The fewest and the most votes that each class can have, given inexact sums.

    fastsvm/_model/float32_votes.py has the terms. The second halves are added to the first.
    """
    cdef Py_ssize_t first, second, j, pair = 0, n_rows = halves.shape[2]
    cdef double magnitude, error, decision
    counts = np.zeros((2, n_classes, n_rows), np.intc)
    cdef int[:, ::1] wins = counts[0], losses = counts[1]
    with nogil:
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                for j in range(n_rows):
                    magnitude = fabs(halves[0, pair, j]) + fabs(halves[1, pair, j])
                    error = per_magnitude[j] * magnitude + per_weight[j] * weights[pair]
                    halves[0, pair, j] += halves[1, pair, j]
                    decision = halves[0, pair, j] + intercept[pair]
                    wins[first, j] += decision > error
                    losses[second, j] += decision > error
                    wins[second, j] += decision < -error
                    losses[first, j] += decision < -error
                pair += 1
    return counts[0], n_classes - 1 - counts[1]


def sum_decisions(const double[:, ::1] decisions, Py_ssize_t n_classes):
    """Each class's sum of the decisions in its favour, less those against it."""
    cdef Py_ssize_t first, second, j, pair = 0, n_rows = decisions.shape[1]
    result = np.zeros((n_classes, n_rows))
    cdef double[:, ::1] sums = result
    with nogil:
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                for j in range(n_rows):
                    sums[first, j] += decisions[pair, j]
                    sums[second, j] -= decisions[pair, j]
                pair += 1
    return result
