"""Turns any guess, be it zero or another problem's solution, into a good feasible start.

Scaling an earlier solution is from DeCoste and Wagstaff, "Alpha seeding for support vector
machines", 2000. Here the factor comes from an exact line search.
"""

from libc.math cimport INFINITY, fabs

from fastsvm._core.level cimport Side, is_free, refresh
from fastsvm._core.loops cimport add_compensated

# A sum that is off by less than this share of its terms is off by rounding alone.
cdef double ROUNDING = 1e-14
# A rescaled coefficient within this share of a bound belongs on it.
cdef double SNAP = 1e-12
# A remainder is put on its bound only if that moves the gradient by less than this share of `tol`.
cdef double SNAP_EFFECT = 1e-3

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
    for i in range(level.n):
        coef[i] = bounded(level, i, coef[i])
    for s in range(2):
        excess = excess_of(coef, &level.sides[s], totals[s], &size)
        for donors in range(FREE, ANY + 1):
            excess = absorb(coef, level, &level.sides[s], excess, ROUNDING * size, <Donors> donors)


cdef bint sums_hold(const Level *level, const double *totals, double share) noexcept nogil:
    """Whether each side's sum misses its total by at most this share of its terms."""
    cdef Py_ssize_t s
    cdef double excess, size
    for s in range(2):
        excess = excess_of(level.coef, &level.sides[s], totals[s], &size)
        if fabs(excess) > share * (size - fabs(totals[s])):
            return False
    return True


cdef void snap_remainders(
    double *coef, const Level *level, double share, const double *diagonal, double tol
) noexcept nogil:
    """Put on its bound a free variable that only the rounding of its side's sum keeps off it.

    With no other free variable, it would pull the intercept from the middle of its range to an end.
    """
    cdef Py_ssize_t s, i
    cdef double size, nearest, distance
    for s in range(2):
        excess_of(coef, &level.sides[s], 0, &size)
        for i in range(level.sides[s].start, level.sides[s].stop):
            nearest = level.upper[i] if coef[i] > 0 else level.lower[i]
            nearest = nearest if 2 * fabs(coef[i]) > fabs(nearest) else 0
            distance = fabs(coef[i] - nearest)
            if (
                is_free(level, i)
                and distance <= share * min(size, fabs(level.upper[i] - level.lower[i]) * level.n)
                and distance * fabs(diagonal[level.rows[i]]) < SNAP_EFFECT * tol
            ):
                coef[i] = nearest


cdef double excess_of(
    const double *coef, const Side *side, double total, double *size
) noexcept nogil:
    """The side's sum less its total. `size` gets the sum of their sizes."""
    cdef Py_ssize_t i
    cdef double excess = -total, correction = 0
    size[0] = fabs(total)
    for i in range(side.start, side.stop):
        add_compensated(&excess, &correction, coef[i])
        size[0] += fabs(coef[i])
    return excess + correction


cdef double absorb(
    double *coef, const Level *level, const Side *side, double excess, double negligible,
    Donors donors
) noexcept nogil:
    """Returns what is left of the excess."""
    cdef Py_ssize_t i
    cdef double low, high, old, correction = 0
    for i in range(side.start, side.stop):
        if fabs(excess + correction) <= negligible:
            break
        low, high, old = level.lower[i], level.upper[i], coef[i]
        if donors == FREE and not low < old < high:
            continue
        if donors != ANY:  # only towards zero
            low, high = min(old, 0), max(old, 0)
        coef[i] = max(low, min(old - (excess + correction), high))
        add_compensated(&excess, &correction, coef[i] - old)
    return excess + correction


cdef void rescale(Level *level, const double *linear, const double *lengths) noexcept nogil:
    """Multiply all coefficients by the best factor within the bounds. Sums must be zero."""
    cdef Py_ssize_t i
    cdef double p, b, slope = 0, curvature = 0, weighted_lengths = 0, factor = INFINITY
    for i in range(level.n):
        b = level.coef[i]
        if b != 0:
            p = linear[level.origin[i]]
            slope += p * b - level.epsilon * fabs(b)
            curvature += (p - level.gradient[i]) * b
            weighted_lengths += fabs(b) * lengths[level.rows[i]]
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
            # Snapping to the bounds moves the coefficients by far more than the rounding here.
            level.error[i] = factor * level.error[i] + 2 * SNAP * (
                fabs(p) + factor * lengths[level.rows[i]] * weighted_lengths
            )
    refresh(level)
