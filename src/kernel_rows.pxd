cimport cython

from fastsvm._core.arena cimport Arena
from fastsvm._core.crew cimport Worker
from fastsvm._core.kernel cimport Kernel, Pack
from fastsvm._core.level cimport Level
from fastsvm._core.loops cimport Precision
from fastsvm._core.row_cache cimport RowCache


@cython.final
cdef class KernelRows:
    cdef Kernel kernel
    cdef RowCache cache
    cdef Arena memory
    cdef Level *level  # the one that is bound, or NULL
    cdef Precision precision
    cdef Pack *packs  # those without memory are filled again for every use
    cdef Py_ssize_t pack_budget, cache_loan  # bytes: the packs' own, and what the cache can spare
    cdef Py_ssize_t n_packs, pack_length
    cdef char *query_memory

    cdef int bind(
        self, Worker worker, Level *level, Precision precision, int n_threads, bint keep_packs
    ) except -1 nogil
    cdef bint can_afford(self, Py_ssize_t pack_bytes) noexcept nogil
    cdef const void *row(self, Py_ssize_t i) except NULL nogil
    cdef int copy_from(self, KernelRows parent) except -1 nogil
    cdef int complete(self, Worker worker) except -1 nogil
    cdef int update_gradient(
        self, Worker worker, const Py_ssize_t *moved, const double *changes, Py_ssize_t count,
        bint keep_all
    ) except -1 nogil
    cdef int sweep(
        self, Worker worker, const Py_ssize_t *variables, const double *changes,
        Py_ssize_t count, bint keep_all
    ) except -1 nogil
    cdef bint is_worth_keeping(self, Py_ssize_t i) noexcept nogil
