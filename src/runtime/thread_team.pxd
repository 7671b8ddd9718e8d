cimport cython
from libc.stdint cimport int64_t

from fastsvm._core.runtime.arena cimport Arena

# One part of a loop. It may run on any thread, with that thread's scratch memory.
ctypedef int (*LoopBody)(void *context, Py_ssize_t part, char *scratch) except -1 nogil


# The loop that a worker is running, from which idle workers may claim parts.
cdef struct SharedLoop:
    int64_t unclaimed  # a range of parts: its start in the low 32 bits, its end in the high ones
    int64_t finished  # how many parts are done
    LoopBody body
    void *context  # the body's first argument
    char padding[96]  # gives each worker's loop cache lines of its own


@cython.final
cdef class ThreadTeam:
    cdef int size, n_busy  # the number of threads, and of those that may take tasks
    cdef SharedLoop *loops  # one per worker
    cdef int64_t n_tasks, next_task, tasks_finished
    cdef int64_t failed  # set by the first error, which then cancels every worker
    cdef double last_check  # when signals were last looked for
    cdef double seconds_in_loops  # those of its task, if it has only one
    cdef Arena memory  # for `loops`
    cdef object error, report  # the first exception, and the progress callback or None

    cdef int run(self, list workers, Py_ssize_t n_tasks) except -1
    cdef void run_worker(self, Worker worker) noexcept
    cdef void fail(self, error) noexcept
    cdef void check_signals(self) noexcept


cdef class Worker:
    cdef ThreadTeam team
    cdef int index  # 0 on the caller's thread
    cdef Arena arena  # for its tasks
    cdef char *scratch  # for the part of a loop that it is running

    cdef int perform(self, Py_ssize_t task) except -1 nogil
    cdef int parallel_for(self, LoopBody body, void *context, Py_ssize_t n_parts) except -1 nogil
    cdef int poll(self) except -1 nogil
    cdef int run_tasks(self) except -1 nogil
    cdef bint run_part(self, SharedLoop *loop, bint own) noexcept nogil
    cdef void watch_signals(self) noexcept nogil


cdef int run_loop(
    LoopBody body, void *context, Py_ssize_t n_parts, int n_threads, Py_ssize_t scratch_size
) except -1
