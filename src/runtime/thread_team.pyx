"""Spreads tasks, and the loops inside them, over one team of threads.

Each thread takes whole tasks (class pairs) while there are any, and then helps with the loops of
those still running. A loop waits only for parts that a helper has begun. An OpenMP loop would wait
for every thread, which costs a time slice per round whenever another process has one of the cores.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs
from libc.string cimport memset

from fastsvm._core.runtime.helper_threads cimport HelperThread, borrow_helper, wait

from contextvars import ContextVar

import numpy as np


cdef extern from "platform.h" nogil:
    double seconds_now()
    int64_t shared_load(int64_t *at)
    void shared_store(int64_t *at, int64_t x)
    int64_t shared_add(int64_t *at, int64_t x)
    bint shared_replace(int64_t *at, int64_t old, int64_t x)


cdef double CHECK_INTERVAL = 0.05  # seconds: prompt for Ctrl-C, yet rare enough to take the GIL

cdef enum:
    SHORT_WAIT = 2_000  # turns of a waiting loop that are too few to be worth reading the clock
    HALF = 32  # bits for each end of `SharedLoop.unclaimed`

cdef double seconds_in_loops = 0  # see `parallel_seconds`

current_worker = ContextVar("current_worker", default=None)  # within a task of `run_in_team`


class Cancelled(Exception):
    """Unwinds a thread after another one has failed."""


cdef int run_on_helper(void *worker) except -1 nogil:
    return (<Worker> worker).run_tasks()


cdef void fail_on_helper(void *worker, error) noexcept:
    (<Worker> worker).team.fail(error)


cdef int cancel() except -1 with gil:
    raise Cancelled


cdef Py_ssize_t claim(SharedLoop *loop, bint own) noexcept nogil:
    """Take an unclaimed part of the loop, or return -1.

    The loop's owner takes from the start and helpers from the end, so that from one loop to the
    next each tends to get the parts whose data is in its own core's cache.
    """
    cdef int64_t parts, start, end
    while True:
        parts = shared_load(&loop.unclaimed)
        end = parts >> HALF
        start = parts - (end << HALF)
        if start == end:
            return -1
        if own and shared_replace(&loop.unclaimed, parts, parts + 1):
            return start
        if not own and shared_replace(&loop.unclaimed, parts, ((end - 1) << HALF) + start):
            return end - 1


@cython.final
cdef class ThreadTeam:
    """Runs numbered tasks on `size` threads, each with a Worker. Its fields are in the .pxd file.

    `report`, if given, is called now and then on the caller's thread. With `n_busy`, only so many
    workers take tasks, and the others just help with their loops.
    """

    def __init__(self, int size, report=None, n_busy=None):
        self.size, self.n_busy = size, n_busy or size
        self.report = report
        self.memory = Arena()
        self.loops = <SharedLoop *> self.memory.take(size * sizeof(SharedLoop))
        memset(self.loops, 0, size * sizeof(SharedLoop))

    cdef int run(self, list workers, Py_ssize_t n_tasks) except -1:
        global seconds_in_loops
        cdef HelperThread helper
        cdef list helpers = []
        cdef double start = seconds_now()
        self.n_tasks, self.last_check = n_tasks, start
        try:
            # Within another team's task the cores are taken. Any one worker can do all the tasks.
            if self.size > 1 and current_worker.get() is None:
                for worker in workers[1:self.size]:
                    helper = borrow_helper()
                    if helper is None:
                        break
                    helpers.append(helper)
                    helper.assign(run_on_helper, fail_on_helper, <void *> worker)
        except BaseException as error:
            self.fail(error)
        self.run_worker(workers[0])
        for helper in helpers:
            helper.recall()
        if helpers:
            seconds_in_loops += self.seconds_in_loops if n_tasks == 1 else seconds_now() - start
        if self.failed:
            try:
                raise self.error
            finally:
                self.error = None  # or its traceback would keep the memory until a collection
        return 0

    cdef void run_worker(self, Worker worker) noexcept:
        try:
            with nogil:
                worker.run_tasks()
        except BaseException as error:
            self.fail(error)

    cdef void fail(self, error) noexcept:
        if not self.failed:
            self.error = error
            shared_store(&self.failed, True)

    cdef void check_signals(self) noexcept:
        try:
            PyErr_CheckSignals()
            if self.report is not None:
                self.report()
        except BaseException as error:
            self.fail(error)


cdef class Worker:
    """One thread of a team, with its working memory. A subclass's `perform` does one task."""

    def __init__(self, ThreadTeam team, int index, Py_ssize_t scratch_size):
        self.team = team
        self.index = index
        self.arena = Arena()
        self.scratch = <char *> self.arena.take(scratch_size)

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int parallel_for(self, LoopBody body, void *context, Py_ssize_t n_parts) except -1 nogil:
        """Run all parts of a loop, helped by idle threads. Only a lone thread's body may raise."""
        cdef SharedLoop *loop = &self.team.loops[self.index]
        cdef Py_ssize_t part, waited = 0
        if n_parts == 1 or self.team.size == 1:
            for part in range(n_parts):
                body(context, part, self.scratch)
                self.poll()
            return 0
        cdef double start = seconds_now()
        loop.body, loop.context, loop.finished = body, context, 0
        shared_store(&loop.unclaimed, <int64_t> n_parts << HALF)
        while self.run_part(loop, True):
            pass
        while shared_load(&loop.finished) < n_parts:
            wait(waited)
            waited += 1
            if waited > SHORT_WAIT:
                self.watch_signals()
        if self.team.n_tasks == 1:
            self.team.seconds_in_loops += seconds_now() - start
        return self.poll()

    cdef int poll(self) except -1 nogil:
        """Raise if the user has interrupted, or another thread has failed."""
        self.watch_signals()
        return cancel() if shared_load(&self.team.failed) else 0

    cdef int run_tasks(self) except -1 nogil:
        cdef Py_ssize_t other, waited = 0
        cdef Py_ssize_t task = self.team.n_tasks
        if self.index < self.team.n_busy:
            task = shared_add(&self.team.next_task, 1)
        while task < self.team.n_tasks:
            self.perform(task)
            shared_add(&self.team.tasks_finished, 1)
            task = shared_add(&self.team.next_task, 1)
        while shared_load(&self.team.tasks_finished) < self.team.n_tasks:
            for other in range(self.team.size):
                while self.run_part(&self.team.loops[other], False):
                    waited = 0
            self.poll()
            wait(waited)
            waited += 1
        return 0

    cdef bint run_part(self, SharedLoop *loop, bint own) noexcept nogil:
        cdef Py_ssize_t part = claim(loop, own)
        if part < 0:
            return False
        if not shared_load(&self.team.failed):
            loop.body(loop.context, part, self.scratch)
        shared_add(&loop.finished, 1)
        self.watch_signals()
        return True

    cdef void watch_signals(self) noexcept nogil:
        # Worker 0 runs on the caller's thread, the only one that Python delivers signals to.
        if self.index == 0 and fabs(seconds_now() - self.team.last_check) > CHECK_INTERVAL:
            with gil:
                self.team.check_signals()
            self.team.last_check = seconds_now()


@cython.final
cdef class LoopWorker(Worker):
    """A worker whose tasks are the parts of one loop."""

    cdef LoopBody body
    cdef void *context

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        self.body(self.context, task, self.scratch)
        return self.poll()


cdef int run_loop(
    LoopBody body, void *context, Py_ssize_t n_parts, int n_threads, Py_ssize_t scratch_size
) except -1:
    """Run all parts of a loop, for a caller that has no team."""
    cdef double[::1] memory
    if n_parts == 1:  # forming a team would show in a small fit
        memory = np.empty(1 + scratch_size // sizeof(double))
        with nogil:
            return body(context, 0, <char *> &memory[0])
    cdef ThreadTeam team = ThreadTeam(n_threads)
    cdef LoopWorker worker
    workers = [LoopWorker(team, index, scratch_size) for index in range(n_threads)]
    for worker in workers:
        worker.body, worker.context = body, context
    return team.run(workers, n_parts)


@cython.final
cdef class FunctionWorker(Worker):
    """A worker whose task is to set results[task] = function(task)."""

    cdef object function
    cdef list results

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        self.poll()
        with gil:
            token = current_worker.set(self)
            try:
                self.results[task] = self.function(task)
            finally:
                current_worker.reset(token)
        return 0


def run_in_team(function, Py_ssize_t n_tasks, int n_threads):
    """[function(0), function(1), ...], computed in parallel.

    After an error or Ctrl-C, each running task stops at its next call of `check_cancelled`.
    """
    if n_threads == 1:
        return [function(task) for task in range(n_tasks)]
    cdef ThreadTeam team = ThreadTeam(n_threads)
    cdef FunctionWorker worker
    results = [None] * n_tasks
    workers = [FunctionWorker(team, index, 0) for index in range(n_threads)]
    for worker in workers:
        worker.function, worker.results = function, results
    team.run(workers, n_tasks)
    return results


def check_cancelled():
    """Within a task of `run_in_team`, raise if another task has failed or been interrupted."""
    cdef Worker worker = current_worker.get()
    if worker is not None:
        worker.poll()


def parallel_seconds():
    """The wall time that threads have shared so far. The rest of a fit's time is serial."""
    return seconds_in_loops
