from fastsvm._core.arena cimport Arena
from fastsvm._core.crew cimport Worker
from fastsvm._core.level cimport Level


cdef struct WorkingSet:
    Py_ssize_t *members  # oldest first
    Py_ssize_t count
    char *is_member  # per variable of the level


cdef int start_working_set(
    WorkingSet *chosen, const Level *level, Py_ssize_t capacity, Arena arena
) except -1 nogil
cdef int renew(
    WorkingSet *chosen, const Level *level, Py_ssize_t size, Worker worker
) except -1 nogil
