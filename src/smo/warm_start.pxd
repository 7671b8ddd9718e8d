from fastsvm._core.smo.subproblem cimport Subproblem


cdef void rescale(Subproblem *sub, const double *linear, const double *lengths) noexcept nogil
