cimport cython


cdef struct Block:
    Block *next
    char *end


cdef struct Mark:
    Block *block
    char *free


@cython.final
cdef class Arena:
    cdef list buffers
    cdef Py_ssize_t reserved
    cdef Block origin
    cdef Mark mark  # save it, and assign it back to release all that was taken since

    cdef void *take(self, Py_ssize_t size) except NULL nogil
    cdef double *doubles(self, Py_ssize_t count) except NULL nogil
    cdef Py_ssize_t *indices(self, Py_ssize_t count) except NULL nogil
    cdef void clear(self) noexcept nogil
    cdef Block *allocate(self, Py_ssize_t size) except NULL
