from fastsvm._core.smo.subproblem cimport Subproblem


cdef double SNAP

cdef void make_feasible(double *coef, const Subproblem *sub, const double *totals) noexcept nogil
cdef bint sums_hold(const Subproblem *sub, const double *totals, double share) noexcept nogil
cdef double bounded(const Subproblem *sub, Py_ssize_t i, double coef) noexcept nogil
cdef void snap_remainders(
    double *coef, const Subproblem *sub, double share, const double *diagonal, double tol
) noexcept nogil
