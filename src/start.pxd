from fastsvm._core.level cimport Level


cdef void make_feasible(double *coef, const Level *level, const double *totals) noexcept nogil
cdef void rescale(Level *level, const double *linear) noexcept nogil
