"""Counts a linear solver's work, which decides when to change methods and to look for Ctrl-C.

The unit is one stored entry of a sparse row in one product, a nanosecond or less. Unlike the
clock, a count gives the same model on every run.
"""

from cpython.exc cimport PyErr_CheckSignals

cdef double CHECKPOINT_WORK = 1e7  # rare enough that threads seldom meet at the GIL


cdef class WorkMeter:
    """The work `spent` so far. `checkpoint()` is called at intervals, and may raise."""

    def __init__(self, checkpoint):
        self.checkpoint, self.next_checkpoint = checkpoint, CHECKPOINT_WORK

    cdef int spend(self, double work) except -1 nogil:
        self.spent += work
        if self.spent >= self.next_checkpoint:
            self.next_checkpoint = self.spent + CHECKPOINT_WORK
            with gil:
                PyErr_CheckSignals()
                self.checkpoint()
        return 0
