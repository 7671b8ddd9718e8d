"""Recognises rows by their values, whatever the type in which those are stored.

A row's *fingerprint* is a 64-bit hash: the sum over its entries of the product of their two halves,
each offset by a key of the column. That is NH, from Black et al., "UMAC: fast and secure message
authentication", 1999. Equal rows have equal fingerprints. The converse is only likely, and
`are_equal` settles it.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcmp

from fastsvm._core.kernels.matrices cimport Rows
from fastsvm._core.runtime.thread_team cimport run_loop
from fastsvm._core.simd.loops cimport ceil_div, fingerprint_term, loops_for

import numpy as np

cdef enum:
    PART_ENTRIES = 1 << 16  # that a thread takes at a time: some tens of microseconds


# The arguments of `hash_part`.
cdef struct Hashing:
    void *rows
    const uint64_t *keys  # per column of a dense matrix
    uint64_t *found


# The arguments of `compare_part`.
cdef struct Comparison:
    void *ours
    void *theirs
    const Py_ssize_t *places
    unsigned char *is_equal


cdef inline Py_ssize_t part_rows(Rows X) noexcept nogil:
    return 1 + PART_ENTRIES * X.n_rows // (X.n_entries + 1)


cdef inline uint64_t key_of(uint64_t column) noexcept nogil:
    """A number that looks random."""
    cdef uint64_t key = (column + 1) * 0x9E3779B97F4A7C15ULL
    key = (key ^ (key >> 31)) * 0xD6E8FEB86659FD93ULL
    return key ^ (key >> 29)


cdef uint64_t fingerprint(
    Rows X, Py_ssize_t i, const uint64_t *keys, double *buffer
) noexcept nogil:
    if X.starts == NULL:
        return loops_for(X.precision()).fingerprint(
            X.real_entries(i * X.n_columns, X.n_columns, buffer), keys, X.n_columns
        )
    cdef Py_ssize_t k
    cdef uint64_t total = 0
    for k in range(X.starts[i], X.starts[i + 1]):
        total += fingerprint_term(X.value(k), key_of(X.column(k)))
    return total


cdef int hash_part(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Hashing *job = <Hashing *> context
    cdef Py_ssize_t i, length = part_rows(<Rows> job.rows)
    for i in range(part * length, min((part + 1) * length, (<Rows> job.rows).n_rows)):
        job.found[i] = fingerprint(<Rows> job.rows, i, job.keys, <double *> scratch)
    return 0


def fingerprints(X, int n_threads=1):
    """One for each row of a dense or a canonical CSR matrix."""
    cdef Rows rows = Rows(X)
    cdef Py_ssize_t k, width = rows.n_columns if rows.starts == NULL else 0
    cdef uint64_t[::1] found = np.empty(rows.n_rows, np.uint64), keys = np.empty(width, np.uint64)
    cdef Hashing job = Hashing(<void *> rows, &keys[0], &found[0])
    for k in range(width):
        keys[k] = key_of(k)
    run_loop(
        hash_part, &job, ceil_div(rows.n_rows, part_rows(rows)), n_threads, rows.buffer_size(1)
    )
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


cdef bint is_same_row(Rows X, Py_ssize_t i, Rows Z, Py_ssize_t j, double *buffers) noexcept nogil:
    cdef Py_ssize_t width = X.n_columns, size = width * X.item_size
    if X.starts != NULL:
        return have_same_entries(X, i, Z, j)
    if X.stored_as == Z.stored_as:
        return not memcmp(X.values + i * size, Z.values + j * size, size)
    return not memcmp(
        X.dense_row(i, buffers), Z.dense_row(j, buffers + width), width * sizeof(double)
    )


cdef int compare_part(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Comparison *job = <Comparison *> context
    cdef Py_ssize_t i, length = part_rows(<Rows> job.ours)
    for i in range(part * length, min((part + 1) * length, (<Rows> job.ours).n_rows)):
        job.is_equal[i] = job.places[i] >= 0 and is_same_row(
            <Rows> job.ours, i, <Rows> job.theirs, job.places[i], <double *> scratch
        )
    return 0


def are_equal(X, Z, const Py_ssize_t[::1] places, int n_threads=1):
    """For each i, whether X[i] is Z[places[i]]. Both are dense and of one width, or both CSR.

    A negative place equals nothing.
    """
    cdef Rows ours = Rows(X), theirs = Rows(Z)
    cdef Py_ssize_t width = ours.n_columns if ours.starts == NULL else 0
    cdef unsigned char[::1] is_equal = np.empty(ours.n_rows, np.uint8)
    cdef Comparison job = Comparison(<void *> ours, <void *> theirs, &places[0], &is_equal[0])
    run_loop(
        compare_part, &job, ceil_div(ours.n_rows, part_rows(ours)), n_threads,
        2 * width * sizeof(double)
    )
    return np.asarray(is_equal).view(bool)
