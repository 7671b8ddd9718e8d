"""Starts from the best multiple of an earlier solution, such as the one for a smaller C.

The idea is from DeCoste and Wagstaff, "Alpha seeding for support vector machines", 2000. Here the
factor comes from an exact line search.
"""

from libc.math cimport INFINITY, fabs

from fastsvm._core.smo.feasibility cimport SNAP, bounded
from fastsvm._core.smo.subproblem cimport refresh


cdef void rescale(Subproblem *sub, const double *linear, const double *lengths) noexcept nogil:
    """Multiply all coefficients by the best factor within the bounds. Sums must be zero."""
    cdef Py_ssize_t i
    cdef double p, b, slope = 0, curvature = 0, weighted_lengths = 0, factor = INFINITY
    for i in range(sub.n):
        b = sub.coef[i]
        if b != 0:
            p = linear[sub.parent_index[i]]
            slope += p * b - sub.epsilon * fabs(b)
            curvature += (p - sub.gradient[i]) * b
            weighted_lengths += fabs(b) * lengths[sub.rows[i]]
            factor = min(factor, (sub.upper[i] if b > 0 else sub.lower[i]) / b)
    if factor == INFINITY:
        return
    if curvature > 0:
        factor = max(0, min(factor, slope / curvature))
    for i in range(sub.n):
        if sub.parent_index[i] >= 0:
            p = linear[sub.parent_index[i]]
            sub.coef[i] = bounded(sub, i, factor * sub.coef[i])
            sub.gradient[i] = p - factor * (p - sub.gradient[i])
            # Snapping to the bounds moves the coefficients by far more than the rounding here.
            sub.error[i] = factor * sub.error[i] + 2 * SNAP * (
                fabs(p) + factor * lengths[sub.rows[i]] * weighted_lengths
            )
    refresh(sub)
