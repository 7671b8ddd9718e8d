from libc.math cimport fabs

from fastsvm._core.bounded_product cimport BoundedProduct
from fastsvm._core.crew cimport Worker
from fastsvm._core.level cimport Level, Side


# What has happened to a gradient since its errors were last bounded.
cdef struct Drift:
    const double *lengths  # per kernel row, such that |K[i, j]| <= lengths[i] * lengths[j]
    double *start  # the coefficients at that time
    double n_updates  # kernel rows added to it
    double distance  # the sum over those rows of |change of coefficient| * length


# A side's exact slopes upward are at most `top`, and those downward at least `bottom`.
cdef struct SlopeBounds:
    double top
    double bottom


cdef inline void record_update(Drift *drift, Py_ssize_t row, double change) noexcept nogil:
    drift.n_updates += 1
    drift.distance += fabs(change) * drift.lengths[row]


cdef void reset_errors(Level *level, Drift *drift, double error) noexcept nogil
cdef void bound_errors(Level *level, Drift *drift, const double *error_factors) noexcept nogil
cdef int recompute_doubtful(
    Level *level, const double *linear, double tol, Worker worker, BoundedProduct product
) except -1 nogil
cdef SlopeBounds bound_slopes(const Level *level, const Side *side) noexcept nogil
