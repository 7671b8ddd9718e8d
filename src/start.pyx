"""Turns any guess, be it zero or another problem's solution, into a good feasible start.

Scaling an earlier solution is from DeCoste and Wagstaff, "Alpha seeding for support vector
machines", 2000. Here the factor comes from an exact line search.
"""

from libc.math cimport INFINITY, fabs

from fastsvm._core.level cimport Side, refresh

# A sum that is off by less than this share of its terms is off by rounding alone.
cdef double ROUNDING = 1e-14
# A rescaled coefficient within this share of a bound belongs on it.
cdef double SNAP = 1e-12

# Which variables take up a difference in the sum, from the least to the most disruptive.
cdef enum Donors:
    FREE
    NON_ZERO
    ANY


cdef inline double bounded(const Level *level, Py_ssize_t i, double coef) noexcept nogil:
    cdef double bound = level.upper[i] if coef > 0 else level.lower[i]
    return bound if fabs(coef) >= (1 - SNAP) * fabs(bound) and coef != 0 else coef


cdef void make_feasible(double *coef, const Level *level, const double *totals) noexcept nogil:
    """Bring `coef` within the level's bounds, and each side's sum to its total."""
    cdef Py_ssize_t s, i
    cdef double excess, size
    cdef int donors
    for s in range(2):
        excess, size = -totals[s], fabs(totals[s])
        for i in range(level.sides[s].start, level.sides[s].stop):
            coef[i] = bounded(level, i, coef[i])
            excess += coef[i]
            size += fabs(coef[i])
        for donors in range(FREE, ANY + 1):
            excess = absorb(coef, level, &level.sides[s], excess, ROUNDING * size, <Donors> donors)


cdef double absorb(
    double *coef, const Level *level, const Side *side, double excess, double negligible,
    Donors donors
) noexcept nogil:
    """Returns what is left of the excess."""
    cdef Py_ssize_t i
    cdef double low, high, old
    for i in range(side.start, side.stop):
        if fabs(excess) <= negligible:
            break
        low, high, old = level.lower[i], level.upper[i], coef[i]
        if donors == FREE and not low < old < high:
            continue
        if donors != ANY:  # only towards zero
            low, high = min(old, 0), max(old, 0)
        coef[i] = max(low, min(old - excess, high))
        excess += coef[i] - old
    return excess


cdef void rescale(Level *level, const double *linear) noexcept nogil:
    """Multiply all coefficients by the best factor within the bounds. Sums must be zero."""
    cdef Py_ssize_t i
    cdef double p, b, slope = 0, curvature = 0, factor = INFINITY
    for i in range(level.n):
        b = level.coef[i]
        if b != 0:
            p = linear[level.origin[i]]
            slope += p * b - level.epsilon * fabs(b)
            curvature += (p - level.gradient[i]) * b
            factor = min(factor, (level.upper[i] if b > 0 else level.lower[i]) / b)
    if factor == INFINITY:
        return
    if curvature > 0:
        factor = max(0, min(factor, slope / curvature))
    for i in range(level.n):
        if level.origin[i] >= 0:
            p = linear[level.origin[i]]
            level.coef[i] = bounded(level, i, factor * level.coef[i])
            level.gradient[i] = p - factor * (p - level.gradient[i])
    refresh(level)
