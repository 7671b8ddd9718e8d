cimport cython

from fastsvm._core.arena cimport Arena


# A node in the circular list of held rows, from the most to the least recently used.
cdef struct Slot:
    void *values
    Slot *newer
    Slot *older
    bint was_wanted


@cython.final
cdef class RowCache:
    cdef Arena memory
    cdef Py_ssize_t budget, row_size, capacity, n_held
    cdef double earned  # bytes that a cheap kernel's rows may take
    cdef Slot *slots
    cdef Slot head

    cdef int reset(self, Py_ssize_t n_rows, Py_ssize_t row_size) except -1 nogil
    cdef void *find(self, Py_ssize_t i) noexcept nogil
    cdef bint pays_to_admit(self, Py_ssize_t i, double saving) noexcept nogil
    cdef void *admit(self, Py_ssize_t i) except NULL nogil
