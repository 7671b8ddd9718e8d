from fastsvm._core.arena cimport Arena
from fastsvm._core.level cimport Level


cdef struct State:
    double *coef
    double *gradient


# Where the last two rounds started.
cdef struct Trail:
    State recent
    State older
    Py_ssize_t length


cdef int remember(Trail *trail, const Level *level, Arena arena) except -1 nogil
cdef bint overshoot(
    Trail *trail, Level *level, const double *diagonal, double *landing
) noexcept nogil
cdef bint retreat_if_worse(const Trail *trail, Level *level) noexcept nogil
