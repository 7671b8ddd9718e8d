from fastsvm._core.runtime.arena cimport Arena
from fastsvm._core.runtime.thread_team cimport Worker
from fastsvm._core.smo.subproblem cimport Subproblem


# The variables that a round of steps may move. It carries over, in part, to the next round.
cdef struct WorkingSet:
    Py_ssize_t *members  # their positions in the subproblem, the longest-standing first
    Py_ssize_t count
    char *is_member  # per variable of the subproblem


cdef int start_working_set(
    WorkingSet *chosen, const Subproblem *sub, Py_ssize_t capacity, Arena arena
) except -1 nogil
cdef int select_working_set(
    WorkingSet *chosen, const Subproblem *sub, Py_ssize_t size, Py_ssize_t most_kept, Worker worker
) except -1 nogil
cdef Py_ssize_t *members_in_order(const WorkingSet *chosen, Arena arena) except NULL nogil
