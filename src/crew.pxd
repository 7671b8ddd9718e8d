cimport cython
from libc.stdint cimport int64_t

from fastsvm._core.arena cimport Arena

# One part of a loop. It may run on any thread, with that thread's scratch memory.
ctypedef int (*Job)(void *context, Py_ssize_t part, char *scratch) except -1 nogil


# Where a worker posts its loop. The padding gives each board cache lines of its own.
cdef struct Board:
    int64_t unclaimed  # the range of parts: its start in the low half, its end in the high half
    int64_t finished
    Job job
    void *context
    char padding[96]


@cython.final
cdef class Crew:
    cdef int size
    cdef Board *boards
    cdef int64_t n_tasks, next_task, tasks_finished, failed
    cdef double last_check
    cdef Arena memory
    cdef object error, report

    cdef int run(self, list workers, Py_ssize_t n_tasks) except -1
    cdef void serve(self, Worker worker) noexcept
    cdef void fail(self, error) noexcept
    cdef void check_in(self) noexcept


cdef class Worker:
    cdef Crew crew
    cdef int index
    cdef Arena arena
    cdef char *scratch

    cdef int perform(self, Py_ssize_t task) except -1 nogil
    cdef int share(self, Job job, void *context, Py_ssize_t n_parts) except -1 nogil
    cdef int poll(self) except -1 nogil
    cdef int labour(self) except -1 nogil
    cdef bint run_part(self, Board *board, bint own) noexcept nogil
    cdef void watch_signals(self) noexcept nogil
