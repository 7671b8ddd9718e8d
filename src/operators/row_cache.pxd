cimport cython

from fastsvm._core.runtime.arena cimport Arena


# A node in the circular list of held rows, from the most to the least recently used.
cdef struct Slot:
    void *values  # or NULL, if the row is not held
    Slot *newer
    Slot *older
    bint was_wanted  # whether the row has been missed before


@cython.final
cdef class RowCache:
    cdef Arena memory  # for the slots and the rows
    cdef Py_ssize_t budget, row_size  # bytes
    cdef Py_ssize_t capacity, n_held  # rows
    cdef void **spare  # places for rows, which `halve_rows` has freed
    cdef Py_ssize_t n_spare
    cdef double earned  # bytes up to which `pays_to_admit` lets the cache grow
    cdef Py_ssize_t n_rows  # of the matrix
    cdef Py_ssize_t *points  # which of the kernel's points each row and column of it belongs to
    cdef bint is_adopted  # whether its rows are an earlier solver's, and have not been bound since
    cdef Slot *slots  # one per row of it
    cdef Slot head  # the list's sentinel: its `older` is the newest row, and `newer` the oldest

    cdef int bind(
        self, const Py_ssize_t *points, Py_ssize_t n_rows, Py_ssize_t row_size
    ) except -1 nogil
    cdef int halve_rows(self) except -1 nogil
    cdef inline bint may_evict(self) noexcept nogil
    cdef void *find(self, Py_ssize_t i) noexcept nogil
    cdef bint pays_to_admit(self, Py_ssize_t i, double saving) noexcept nogil
    cdef void *admit(self, Py_ssize_t i) except NULL nogil
    cdef void *find_or_admit(self, Py_ssize_t i) except NULL nogil
    cdef Py_ssize_t next_to_go(self) noexcept nogil
    cdef void demote(self, Py_ssize_t i) noexcept nogil
    cdef void demote_recent(self, Py_ssize_t n_spared) noexcept nogil
