"""Recognises rows by their values, whatever the type in which those are stored.

A row's *fingerprint* is a 64-bit hash: the sum over its entries of the product of their two halves,
each offset by a key of the column. That is NH, from Black et al., "UMAC: fast and secure message
authentication", 1999. Equal rows have equal fingerprints. The converse is only likely, so a
match is confirmed entry by entry. Rows mostly come in the same order as before, so the row that
last followed the previous one is tried first, which spares the hash.
"""

from libc.stdint cimport uint64_t
from libc.string cimport memcmp

from fastsvm._core.kernels.matrices cimport Rows
from fastsvm._core.runtime.thread_team cimport run_loop
from fastsvm._core.simd.loops cimport ceil_div, fingerprint_term, loops_for

import numpy as np


# The arguments of `recognise_part`.
cdef struct Recognition:
    void *rows
    const uint64_t *keys  # per column of a dense matrix
    uint64_t *fingerprints
    Py_ssize_t *places
    void *known  # the rows to look among
    Py_ssize_t n_known
    const uint64_t *known_fingerprints
    const Py_ssize_t *successors  # per known row: the place of the likeliest next one, or -1
    const uint64_t *sorted_fingerprints
    const Py_ssize_t *sorted_places  # of each of those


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


cdef Py_ssize_t place_of(const Recognition *job, Py_ssize_t i, double *buffers) noexcept nogil:
    cdef Py_ssize_t place, half, at = 0, count = job.n_known
    while count > 1:  # a binary search without branches
        half = count // 2
        at += half * (job.sorted_fingerprints[at + half - 1] < job.fingerprints[i])
        count -= half
    if count == 0 or job.sorted_fingerprints[at] != job.fingerprints[i]:
        return -1
    place = job.sorted_places[at]
    return place if is_same_row(<Rows> job.rows, i, <Rows> job.known, place, buffers) else -1


cdef int recognise_part(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Recognition *job = <Recognition *> context
    cdef Py_ssize_t i, place = -1, length = (<Rows> job.rows).part_rows()
    cdef double *buffers = <double *> scratch
    for i in range(part * length, min((part + 1) * length, (<Rows> job.rows).n_rows)):
        place = -1 if place < 0 else job.successors[place]
        if place >= 0 and is_same_row(<Rows> job.rows, i, <Rows> job.known, place, buffers):
            job.fingerprints[i] = job.known_fingerprints[place]
        else:
            job.fingerprints[i] = fingerprint(<Rows> job.rows, i, job.keys, buffers)
            place = place_of(job, i, buffers)
        job.places[i] = place
    return 0


def recognise(X, int n_threads=1, known=None, index=None, successors=None):
    """Each row's fingerprint, and its place among the rows `known` or -1, in one pass over X.

    `known` is a matrix and its fingerprints. `index` has those in ascending order, and the place of
    each. Both matrices are dense and of one width, or both canonical CSR.
    """
    cdef Rows rows = Rows(X), known_rows = None if known is None else Rows(known[0])
    cdef Py_ssize_t k, width = rows.n_columns if rows.starts == NULL else 0
    cdef uint64_t[::1] found = np.empty(rows.n_rows, np.uint64), keys = np.empty(width, np.uint64)
    cdef Py_ssize_t[::1] places = np.empty(rows.n_rows, np.intp)
    cdef const uint64_t[::1] fingerprints, listed
    cdef const Py_ssize_t[::1] listed_places, next_places = successors
    cdef Recognition job = Recognition(
        <void *> rows, &keys[0], &found[0], &places[0], <void *> known_rows, 0,
        NULL, NULL, NULL, NULL
    )
    if known is not None:
        fingerprints, (listed, listed_places) = known[1], index
        job.n_known, job.known_fingerprints = len(listed), &fingerprints[0]
        job.successors = &next_places[0]
        job.sorted_fingerprints, job.sorted_places = &listed[0], &listed_places[0]
    for k in range(width):
        keys[k] = key_of(k)
    run_loop(
        recognise_part, &job, ceil_div(rows.n_rows, rows.part_rows()), n_threads,
        2 * width * sizeof(double)
    )
    return found.base, places.base
