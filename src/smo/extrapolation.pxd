from fastsvm._core.runtime.arena cimport Arena
from fastsvm._core.smo.subproblem cimport Subproblem


cdef struct Iterate:
    double *coef
    double *gradient


cdef struct History:
    Iterate recent  # where the last round started
    Iterate older  # where the one before started; after an extrapolation, where that started
    Py_ssize_t length  # of the present run of rounds


cdef int remember(History *history, const Subproblem *sub, Arena arena) except -1 nogil
cdef bint extrapolate(
    History *history, Subproblem *sub, const double *diagonal, double *feasible
) noexcept nogil
cdef bint undo_if_worse(const History *history, Subproblem *sub) noexcept nogil
