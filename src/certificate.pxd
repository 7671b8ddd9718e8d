from fastsvm._core.crew cimport Worker
from fastsvm._core.kernel cimport Kernel
from fastsvm._core.level cimport Level


cdef struct Audit:
    const double *linear  # p, indexed by the level's `origin`
    const double *error_scale  # per row: how large its rounding errors are, next to other rows'
    double drift  # the largest error found so far, over its row's scale


cdef int correct_gradient(
    Audit *audit, Level *level, double tol, Worker worker, Kernel kernel
) except -1 nogil
