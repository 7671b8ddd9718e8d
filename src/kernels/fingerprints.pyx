"""Recognises rows by their values, whatever the type in which those are stored.

A row's *fingerprint* is a 64-bit hash: the sum over its entries of the product of their two halves,
each offset by a key of the column. That is NH, from Black et al., "UMAC: fast and secure message
authentication", 1999. Equal rows have equal fingerprints. The converse is only likely, and
`are_equal` settles it.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from fastsvm._core.kernels.matrices cimport Rows

import numpy as np


cdef inline uint64_t key_of(uint64_t column) noexcept nogil:
    """A number that looks random."""
    cdef uint64_t key = (column + 1) * 0x9E3779B97F4A7C15ULL
    key = (key ^ (key >> 31)) * 0xD6E8FEB86659FD93ULL
    return key ^ (key >> 29)


cdef inline uint64_t term_of(double value, uint64_t key) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(double))
    bits += key
    return <uint64_t> <uint32_t> bits * <uint32_t> (bits >> 32)


def fingerprints(X):
    """One for each row of a dense or a canonical CSR matrix."""
    cdef Rows rows = Rows(X)
    cdef Py_ssize_t i, k, width = rows.n_columns if rows.starts == NULL else 0
    cdef uint64_t[::1] found = np.empty(rows.n_rows, np.uint64), keys = np.empty(width, np.uint64)
    cdef double[::1] buffer = np.empty(width)
    cdef const double *row
    cdef uint64_t total
    with nogil:
        for k in range(width):
            keys[k] = key_of(k)
        for i in range(rows.n_rows):
            total = 0
            if rows.starts == NULL:
                row = rows.dense_row(i, &buffer[0])
                for k in range(width):
                    total += term_of(row[k], keys[k])
            else:
                for k in range(rows.starts[i], rows.starts[i + 1]):
                    total += term_of(rows.value(k), key_of(rows.column(k)))
            found[i] = total
    return np.asarray(found)


cdef bint have_same_entries(Rows X, Py_ssize_t i, Rows Z, Py_ssize_t j) noexcept nogil:
    """Of two CSR matrices."""
    cdef Py_ssize_t k, shift = Z.starts[j] - X.starts[i]
    if X.starts[i + 1] + shift != Z.starts[j + 1]:
        return False
    for k in range(X.starts[i], X.starts[i + 1]):
        if X.column(k) != Z.column(k + shift) or X.value(k) != Z.value(k + shift):
            return False
    return True


def are_equal(X, Z, const Py_ssize_t[::1] places):
    """For each i, whether X[i] is Z[places[i]]. Both are dense and of one width, or both CSR.

    A negative place equals nothing.
    """
    cdef Rows ours = Rows(X), theirs = Rows(Z)
    cdef Py_ssize_t i, width = ours.n_columns if ours.starts == NULL else 0
    cdef unsigned char[::1] is_equal = np.zeros(ours.n_rows, np.uint8)
    cdef double[:, ::1] buffers = np.empty((2, width + 1))
    with nogil:
        for i in range(ours.n_rows):
            if places[i] < 0:
                continue
            if ours.starts != NULL:
                is_equal[i] = have_same_entries(ours, i, theirs, places[i])
            else:
                is_equal[i] = not memcmp(
                    ours.dense_row(i, &buffers[0, 0]), theirs.dense_row(places[i], &buffers[1, 0]),
                    width * sizeof(double)
                )
    return np.asarray(is_equal).view(bool)
