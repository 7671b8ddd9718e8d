from fastsvm._core.runtime.arena cimport Arena
from fastsvm._core.smo.subproblem cimport Subproblem


# A copy of a subproblem's arrays of these names.
cdef struct Iterate:
    double *coef
    double *gradient


# The two earlier points that, with the present one, span the plane of an extrapolation.
cdef struct History:
    Iterate recent  # where the last round started
    Iterate older  # where the one before started; after an extrapolation, where that started
    Py_ssize_t length  # how many rounds in a row have been remembered


cdef int remember(History *history, const Subproblem *sub, Arena arena) except -1 nogil
cdef bint extrapolate(
    History *history, Subproblem *sub, const double *diagonal, double *feasible
) noexcept nogil
cdef bint undo_if_worse(const History *history, Subproblem *sub) noexcept nogil
