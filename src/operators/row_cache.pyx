"""Keeps the most recently used kernel rows within a budget of bytes, which it takes as needed."""

cimport cython
from libc.string cimport memcmp, memcpy, memset

from fastsvm._core import costs

cdef enum:
    FEWEST_ROWS = 2  # a step reads two rows at once
    FREE_BYTES = 1 << 23  # the cache may always grow this far, which costs next to nothing

cdef double CACHE_GROWTH = costs.CACHE_GROWTH


cdef inline void unlink(Slot *slot) noexcept nogil:
    slot.newer.older = slot.older
    slot.older.newer = slot.newer


cdef inline void link_before(Slot *slot, Slot *newer) noexcept nogil:
    slot.newer, slot.older = newer, newer.older
    newer.older.newer = slot
    newer.older = slot


@cython.final
cdef class RowCache:
    """LIBSVM's `Cache`, for rows of one length. Its fields are in the .pxd file."""

    def __init__(self, Py_ssize_t budget):
        self.memory = Arena()
        self.budget, self.earned = budget, FREE_BYTES

    @property
    def nbytes(self):
        return self.memory.reserved

    def forget(self):
        """Before use with another kernel."""
        self.n_rows = 0

    cdef int bind(
        self, const Py_ssize_t *points, Py_ssize_t n_rows, Py_ssize_t row_size
    ) except -1 nogil:
        """Switch to the matrix among these points. Only an adopted cache may have rows of it."""
        cdef Py_ssize_t size = n_rows * sizeof(Py_ssize_t)
        cdef bint may_keep
        self.capacity = max(<Py_ssize_t> FEWEST_ROWS, self.budget // row_size)
        may_keep = self.is_adopted and n_rows == self.n_rows and row_size == self.row_size
        self.is_adopted = False
        if may_keep and self.n_held <= self.capacity and not memcmp(points, self.points, size):
            return 0
        self.memory.clear()
        self.points = <Py_ssize_t *> memcpy(self.memory.take(size), points, size)
        self.slots = <Slot *> self.memory.take(n_rows * sizeof(Slot))
        memset(self.slots, 0, n_rows * sizeof(Slot))
        self.head = Slot(NULL, &self.head, &self.head, False)
        self.n_rows, self.row_size, self.n_held = n_rows, row_size, 0
        self.n_spare = 0
        return 0

    cdef int halve_rows(self) except -1 nogil:
        """Each row now needs only the first half of its place, and leaves the rest to another."""
        cdef Py_ssize_t i
        self.row_size, self.capacity = self.row_size // 2, 2 * self.capacity
        self.spare = <void **> self.memory.take((self.n_held + 1) * sizeof(void *))
        for i in range(self.n_rows):
            if self.slots[i].values != NULL:
                self.spare[self.n_spare] = <char *> self.slots[i].values + self.row_size
                self.n_spare += 1
        return 0

    cdef inline bint may_evict(self) noexcept nogil:
        """If not, the order of use is not worth keeping."""
        return self.capacity < self.n_rows

    cdef void *find(self, Py_ssize_t i) noexcept nogil:
        """Row i, which becomes the most recently used, or NULL."""
        cdef Slot *slot = &self.slots[i]
        if slot.values != NULL and self.may_evict():
            unlink(slot)
            link_before(slot, &self.head)
        return slot.values

    cdef bint pays_to_admit(self, Py_ssize_t i, double saving) noexcept nogil:
        """Record a miss of row i, and return whether the row is worth caching.

        The first write to fresh memory is slow, so the cache grows only as far as repeated misses
        have already cost as much. `saving` is the cycles per entry that a hit would have spared.
        """
        if self.slots[i].was_wanted:
            self.earned += self.row_size * saving / CACHE_GROWTH
        self.slots[i].was_wanted = True
        return self.n_held * self.row_size < self.earned

    cdef void *admit(self, Py_ssize_t i) except NULL nogil:
        """Room for the missing row i. If the cache is full, the least recently used row goes."""
        cdef Slot *slot = &self.slots[i]
        cdef Slot *oldest = self.head.newer
        if self.n_spare:
            self.n_spare -= 1
            slot.values = self.spare[self.n_spare]
            self.n_held += 1
        elif self.n_held < self.capacity:
            slot.values = self.memory.take(self.row_size)
            self.n_held += 1
        else:
            unlink(oldest)
            slot.values, oldest.values = oldest.values, NULL
        link_before(slot, &self.head)
        return slot.values

    cdef void *find_or_admit(self, Py_ssize_t i) except NULL nogil:
        cdef void *values = self.find(i)
        return values if values != NULL else self.admit(i)

    cdef Py_ssize_t next_to_go(self) noexcept nogil:
        """The row that `admit` would evict, or -1 if there is room."""
        return -1 if self.n_held < self.capacity else self.head.newer - self.slots

    cdef void demote(self, Py_ssize_t i) noexcept nogil:
        """Make row i the next to go, if it is held."""
        cdef Slot *slot = &self.slots[i]
        if slot.values != NULL and self.may_evict():
            unlink(slot)
            link_before(slot, self.head.newer)

    cdef void demote_recent(self, Py_ssize_t n_spared) noexcept nogil:
        """Make the most recently used row the next to go, apart from the last `n_spared`."""
        cdef Slot *slot = self.head.older
        cdef Py_ssize_t _
        if n_spared < self.n_held:
            for _ in range(n_spared):
                slot = slot.older
            self.demote(slot - self.slots)
