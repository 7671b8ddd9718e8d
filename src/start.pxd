from fastsvm._core.level cimport Level


cdef void make_feasible(double *coef, const Level *level, const double *totals) noexcept nogil
cdef bint sums_hold(const Level *level, const double *totals, double share) noexcept nogil
cdef void rescale(Level *level, const double *linear, const double *lengths) noexcept nogil
cdef void snap_remainders(
    double *coef, const Level *level, double share, const double *diagonal, double tol
) noexcept nogil
