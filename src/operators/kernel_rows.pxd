cimport cython

from fastsvm._core.kernels.kernel cimport Kernel, Pack
from fastsvm._core.runtime.arena cimport Arena
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.simd.loops cimport Precision
from fastsvm._core.operators.row_cache cimport RowCache
from fastsvm._core.operators.row_pass cimport RowUse
from fastsvm._core.smo.subproblem cimport Subproblem, Variables

cdef enum:
    # A shorter row may serve the steps, and the planned cache holds no working set of longer ones.
    SHORTEST_COMPACT = 512
    LONGEST_COMPACT = 1 << 18


@cython.final
cdef class KernelRows:
    cdef Kernel kernel
    cdef bint is_costly  # whether values cost so much that rows come in groups, and are all kept
    cdef RowCache cache
    cdef Subproblem *sub  # the subproblem that `bind` was given, or NULL
    cdef Precision precision
    cdef double planned_cache  # bytes, on which all choices rest in place of the cache's budget
    cdef bint may_compact
    cdef bint is_compact  # see row_pass.pyx. `row` cannot serve such rows
    cdef Arena memory  # for the packs and the query
    cdef Pack *packs  # the subproblem's points; one whose `memory` is NULL is refilled at every use
    cdef Py_ssize_t n_packs, pack_length  # the length is in points
    cdef Py_ssize_t pack_budget  # bytes that the packs may take
    cdef Py_ssize_t cache_loan  # bytes that they may still take from the cache's budget
    cdef char *query_memory  # for the query of `row`

    cdef void adopt(self, RowCache cache) noexcept
    cdef int bind(
        self, Worker worker, Subproblem *sub, Precision precision, int n_threads, bint keep_packs
    ) except -1 nogil
    cdef bint can_afford(self, Py_ssize_t pack_bytes) noexcept nogil
    cdef bint is_due_to_compact(
        self, Py_ssize_t n_rows, Py_ssize_t length, Precision precision
    ) noexcept nogil
    cdef double uncached_share(self, const Subproblem *sub, Precision precision) noexcept nogil
    cdef int compact(self, Worker worker) except -1 nogil
    cdef const void *row(self, Py_ssize_t i) except NULL nogil
    cdef Py_ssize_t list_missing(self, Py_ssize_t *missing) noexcept nogil
    cdef int fetch(self, Worker worker, Variables wanted) except -1 nogil
    cdef int subtract_from_gradient(
        self, Worker worker, Variables moved, const double *changes
    ) except -1 nogil
    cdef int visit(self, Worker worker, Variables wanted, RowUse use) except -1 nogil
    cdef int visit_chunk(
        self, Worker worker, Variables wanted, Py_ssize_t first, RowUse use
    ) except -1 nogil
    cdef void choose_eviction(self, Py_ssize_t n_in_use) noexcept nogil
    cdef bint is_worth_keeping(self, Py_ssize_t i) noexcept nogil
