"""Spreads tasks, and the loops inside them, over one team of OpenMP threads.

Each thread takes whole tasks (class pairs) while there are any, and then helps with the loops of
those still running. A loop waits only for parts that a helper has begun. An OpenMP loop would wait
for every thread, which costs a time slice per round whenever another process has one of the cores.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cython.parallel cimport prange
from libc.math cimport fabs
from libc.string cimport memset


cdef extern from "platform.h" nogil:
    bint HAS_OPENMP
    bint CAN_DISMISS_THREADS
    int openmp_threads()
    void dismiss_openmp_threads()
    void relax()
    void yield_core()
    void nap()
    double seconds_now()
    int64_t shared_load(int64_t *at)
    void shared_store(int64_t *at, int64_t x)
    int64_t shared_add(int64_t *at, int64_t x)
    bint shared_replace(int64_t *at, int64_t old, int64_t x)


cdef double CHECK_INTERVAL = 0.05  # seconds: prompt for Ctrl-C, yet rare enough to take the GIL
cdef bint are_threads_usable = True

cdef enum:
    # A waiting thread spins through the usual pause between two loops, then offers its core to
    # others, and sleeps once the pause has lasted some milliseconds.
    SPINS = 2_000
    YIELDS = 10_000
    HALF = 32


class Abandoned(Exception):
    """Unwinds a thread after another one has failed."""


def has_openmp():
    return HAS_OPENMP


def max_threads():
    """OpenMP's limit, which OMP_NUM_THREADS and threadpoolctl set."""
    return openmp_threads() if are_threads_usable else 1


def prepare_for_fork():
    dismiss_openmp_threads()


def continue_in_child():
    global are_threads_usable
    are_threads_usable = CAN_DISMISS_THREADS


cdef void wait(Py_ssize_t waited) noexcept nogil:
    if waited < SPINS:
        relax()
    elif waited < SPINS + YIELDS:
        yield_core()
    else:
        nap()


cdef int abandon() except -1 with gil:
    raise Abandoned


cdef Py_ssize_t claim(Board *board, bint own) noexcept nogil:
    """A part, or -1. Owner and helpers start at opposite ends, so data stays in one cache."""
    cdef int64_t parts, start, end
    while True:
        parts = shared_load(&board.unclaimed)
        end = parts >> HALF
        start = parts - (end << HALF)
        if start == end:
            return -1
        if own and shared_replace(&board.unclaimed, parts, parts + 1):
            return start
        if not own and shared_replace(&board.unclaimed, parts, ((end - 1) << HALF) + start):
            return end - 1


@cython.final
cdef class Crew:
    """`report`, if given, is called now and then on the caller's thread."""

    def __init__(self, int size, report=None):
        self.size = size
        self.report = report
        self.memory = Arena()
        self.boards = <Board *> self.memory.take(size * sizeof(Board))
        memset(self.boards, 0, size * sizeof(Board))

    cdef int run(self, list workers, Py_ssize_t n_tasks) except -1:
        cdef int index
        self.n_tasks = n_tasks
        self.last_check = seconds_now()
        if self.size == 1:
            self.serve(workers[0])
        else:
            for index in prange(self.size, num_threads=self.size, schedule="static", nogil=True):
                with gil:
                    self.serve(workers[index])
        if self.failed:
            try:
                raise self.error
            finally:
                self.error = None  # or its traceback would keep the memory until a collection
        return 0

    cdef void serve(self, Worker worker) noexcept:
        try:
            with nogil:
                worker.labour()
        except BaseException as error:
            self.fail(error)

    cdef void fail(self, error) noexcept:
        if not self.failed:
            self.error = error
            shared_store(&self.failed, True)

    cdef void check_in(self) noexcept:
        try:
            PyErr_CheckSignals()
            if self.report is not None:
                self.report()
        except BaseException as error:
            self.fail(error)


cdef class Worker:
    """One thread's share of the crew. A subclass says what a task is."""

    def __init__(self, Crew crew, int index, Py_ssize_t scratch_size):
        self.crew = crew
        self.index = index
        self.arena = Arena()
        self.scratch = <char *> self.arena.take(scratch_size)

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int share(self, Job job, void *context, Py_ssize_t n_parts) except -1 nogil:
        """Run all parts of a loop, with any idle threads. Only a crew of one allows it to raise."""
        cdef Board *board = &self.crew.boards[self.index]
        cdef Py_ssize_t part, waited = 0
        if n_parts == 1 or self.crew.size == 1:
            for part in range(n_parts):
                job(context, part, self.scratch)
                self.poll()
            return 0
        board.job, board.context, board.finished = job, context, 0
        shared_store(&board.unclaimed, <int64_t> n_parts << HALF)
        while self.run_part(board, True):
            pass
        while shared_load(&board.finished) < n_parts:
            wait(waited)
            waited += 1
            if waited > SPINS:
                self.watch_signals()
        return self.poll()

    cdef int poll(self) except -1 nogil:
        """Raise if the user has interrupted, or another thread has failed."""
        self.watch_signals()
        return abandon() if shared_load(&self.crew.failed) else 0

    cdef int labour(self) except -1 nogil:
        cdef Py_ssize_t other, waited = 0
        cdef Py_ssize_t task = shared_add(&self.crew.next_task, 1)
        while task < self.crew.n_tasks:
            self.perform(task)
            shared_add(&self.crew.tasks_finished, 1)
            task = shared_add(&self.crew.next_task, 1)
        while shared_load(&self.crew.tasks_finished) < self.crew.n_tasks:
            for other in range(self.crew.size):
                while self.run_part(&self.crew.boards[other], False):
                    waited = 0
            self.poll()
            wait(waited)
            waited += 1
        return 0

    cdef bint run_part(self, Board *board, bint own) noexcept nogil:
        cdef Py_ssize_t part = claim(board, own)
        if part < 0:
            return False
        if not shared_load(&self.crew.failed):
            board.job(board.context, part, self.scratch)
        shared_add(&board.finished, 1)
        self.watch_signals()
        return True

    cdef void watch_signals(self) noexcept nogil:
        # Worker 0 runs on the caller's thread, the only one that Python delivers signals to.
        if self.index == 0 and fabs(seconds_now() - self.crew.last_check) > CHECK_INTERVAL:
            with gil:
                self.crew.check_in()
            self.crew.last_check = seconds_now()
