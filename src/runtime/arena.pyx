"""Stack-like working memory for code that runs without the GIL.

Released memory is reused, which spares page faults, and all of it is freed with the arena, so that
an error or an interrupt can unwind from anywhere.
"""

cimport cython
from libc.string cimport memcpy

import numpy as np

cdef enum:
    CACHE_LINE = 64
    FIRST_BLOCK = 1 << 16  # all that a tiny problem needs
    LARGEST_BLOCK = 1 << 23  # growth stops doubling here, so that little is reserved in vain


cdef inline char *aligned(void *address) noexcept nogil:
    return <char *> address + (-<size_t> address) % CACHE_LINE


@cython.final
cdef class Arena:
    def __cinit__(self):
        self.buffers = []
        self.clear()

    cdef void *take(self, Py_ssize_t size) except NULL nogil:
        """Uninitialised memory that starts on a cache line."""
        cdef Block *block = self.mark.block
        cdef char *start = self.mark.free
        while start == NULL or block.end - start < size:
            if block.next == NULL:
                with gil:
                    block.next = self.allocate(size)
            block = block.next
            start = aligned(block + 1)
        self.mark = Mark(block, aligned(start + size))
        return start

    cdef double *doubles(self, Py_ssize_t count) except NULL nogil:
        return <double *> self.take(count * sizeof(double))

    cdef double *copy_of(self, const double *values, Py_ssize_t count) except NULL nogil:
        return <double *> memcpy(self.doubles(count), values, count * sizeof(double))

    cdef Py_ssize_t *indices(self, Py_ssize_t count) except NULL nogil:
        return <Py_ssize_t *> self.take(count * sizeof(Py_ssize_t))

    cdef void clear(self) noexcept nogil:
        self.mark = Mark(&self.list_head, NULL)

    cdef int release_to_spare(self) except -1:
        """Empty the arena, and leave its large buffers for the next one to use."""
        if self.spare is not None:
            self.spare += [buffer for buffer in self.buffers if len(buffer) >= LARGEST_BLOCK]
        self.buffers, self.reserved, self.list_head.next = [], 0, NULL
        self.clear()
        return 0

    cdef Block *allocate(self, Py_ssize_t size) except NULL:
        cdef unsigned char[::1] buffer
        cdef Py_ssize_t usual = max(min(3 * self.reserved, LARGEST_BLOCK), FIRST_BLOCK)
        if self.spare and usual == LARGEST_BLOCK and size <= LARGEST_BLOCK // 2:
            buffer = self.spare.pop()
        else:
            # Make room for a whole number of such requests: rows and packs come in runs of a size.
            size += CACHE_LINE
            # NumPy asks the system for huge pages, and raises MemoryError.
            buffer = np.empty(size * (1 + usual // size) + 3 * CACHE_LINE, np.uint8)
        self.buffers.append(buffer.base)
        self.reserved += len(buffer)
        cdef Block *block = <Block *> &buffer[0]
        block[0] = Block(NULL, <char *> block + len(buffer) - CACHE_LINE)
        return block
