"""Copies some of the user's dense rows as float64, in one pass: a model's support vectors."""

from libc.string cimport memcpy

from fastsvm._core.kernels.matrices cimport Rows
from fastsvm._core.runtime.thread_team cimport run_loop
from fastsvm._core.simd.loops cimport ceil_div

import numpy as np


# The arguments of `copy_part`.
cdef struct Copying:
    void *matrix
    const Py_ssize_t *rows
    Py_ssize_t count
    double *out


cdef int copy_part(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Copying *job = <Copying *> context
    cdef Py_ssize_t i, width = (<Rows> job.matrix).n_columns
    cdef Py_ssize_t length = (<Rows> job.matrix).part_rows()
    cdef const double *row
    for i in range(part * length, min((part + 1) * length, job.count)):
        row = (<Rows> job.matrix).dense_row(job.rows[i], job.out + i * width)
        if row != job.out + i * width:
            memcpy(job.out + i * width, row, width * sizeof(double))
    return 0


def float64_rows(X, const Py_ssize_t[::1] rows, int n_threads):
    """X[rows], for positions that are within X."""
    cdef Rows matrix = Rows(X)
    copies = np.empty((len(rows), matrix.n_columns))
    cdef double[:, ::1] out = copies
    cdef Copying job = Copying(<void *> matrix, &rows[0], len(rows), &out[0, 0])
    run_loop(copy_part, &job, ceil_div(len(rows), matrix.part_rows()), n_threads, 0)
    return copies
