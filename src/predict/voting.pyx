"""One-vs-one voting (Friedman, "Another approach to polychotomous classification", 1996)."""

import numpy as np


def tally(const double[:, ::1] decisions, Py_ssize_t n_classes, bint zero_favours_first):
    """Each class's votes and summed decisions, given a row of decisions per pair of classes."""
    cdef Py_ssize_t first, second, j, pair = 0
    cdef double decision, won
    result = np.zeros((2, n_classes, decisions.shape[1]))
    cdef double[:, :, ::1] totals = result
    with nogil:
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                for j in range(decisions.shape[1]):
                    decision = decisions[pair, j]
                    won = (decision > 0) | (zero_favours_first & (decision == 0))
                    totals[0, first, j] += won
                    totals[0, second, j] += 1 - won
                    totals[1, first, j] += decision
                    totals[1, second, j] -= decision
                pair += 1
    return result
