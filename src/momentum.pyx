"""Stops rounds from zigzagging when there are more free variables than a working set holds.

After a round, leap to the best point in the plane of its move and the one before, as in Narkiss and
Zibulevsky, "Sequential subspace optimization method for large-scale unconstrained problems", 2005.
The gradient is linear in the coefficients, so a leap needs kernel rows only for the few variables
that must then be brought back to their bounds.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from fastsvm._core.level cimport assign, is_free, multiplier, refresh
from fastsvm._core.start cimport make_feasible

# Two moves span a plane if the determinant of their curvatures exceeds this share of its terms.
cdef double PARALLEL = 1e-8


# The objective at a * (the last move) + b * (the one before): its slopes and curvatures.
cdef struct Plane:
    double a, b, aa, ab, bb


cdef int remember(Trail *trail, const Level *level, Arena arena) except -1 nogil:
    """Call it before a round."""
    trail.recent, trail.older = trail.older, trail.recent
    if trail.recent.coef == NULL:
        trail.recent = State(arena.doubles(level.n), arena.doubles(level.n))
    memcpy(trail.recent.coef, level.coef, level.n * sizeof(double))
    memcpy(trail.recent.gradient, level.gradient, level.n * sizeof(double))
    trail.length += 1
    return 0


cdef Plane survey(const Trail *trail, const Level *level, const double *diagonal) noexcept nogil:
    cdef Plane plane = Plane(0, 0, 0, 0, 0)
    cdef Py_ssize_t s, i
    cdef double centre, last, earlier, slope, undoing, earlier_effect
    for s in range(2):
        centre = multiplier(level, &level.sides[s])
        for i in range(level.sides[s].start, level.sides[s].stop):
            last = level.coef[i] - trail.recent.coef[i]
            earlier = trail.recent.coef[i] - trail.older.coef[i]
            earlier_effect = trail.older.gradient[i] - trail.recent.gradient[i]
            # A variable at a bound gains nothing, and bringing it back there has a price.
            slope = level.gradient[i] + level.rise[i] - centre if is_free(level, i) else 0
            undoing = 0 if is_free(level, i) else diagonal[level.rows[i]]
            plane.a += last * slope
            plane.b += earlier * slope
            plane.aa += last * (trail.recent.gradient[i] - level.gradient[i] + undoing * last)
            plane.ab += last * (earlier_effect + undoing * earlier)
            plane.bb += earlier * (earlier_effect + undoing * earlier)
    return plane


cdef bint overshoot(
    Trail *trail, Level *level, const double *diagonal, double *landing
) noexcept nogil:
    """Leap regardless of the bounds, if there is a plane. The caller must move on to `landing`."""
    if trail.length < 2:
        return False
    cdef Plane plane = survey(trail, level, diagonal)
    cdef double determinant = plane.aa * plane.bb - plane.ab * plane.ab
    if not (plane.aa > 0 and determinant > PARALLEL * fabs(plane.aa * plane.bb)):
        return False
    cdef double a = (plane.bb * plane.a - plane.ab * plane.b) / determinant
    cdef double b = (plane.aa * plane.b - plane.ab * plane.a) / determinant
    cdef State recent = trail.recent, older = trail.older
    cdef double here, leap
    cdef double totals[2]
    cdef Py_ssize_t i
    totals[0] = totals[1] = 0
    for i in range(level.n):  # `older` is spent, and now keeps the way back
        here = level.gradient[i]
        level.gradient[i] += a * (here - recent.gradient[i]) + b * (
            recent.gradient[i] - older.gradient[i]
        )
        older.gradient[i], here = here, level.coef[i]
        leap = here + a * (here - recent.coef[i]) + b * (recent.coef[i] - older.coef[i])
        older.coef[i] = here
        level.error[i] = INFINITY  # extrapolation magnifies the rounding errors of earlier rounds
        totals[i >= level.sides[0].stop] += here
        landing[i] = here if not is_free(level, i) else leap if leap * here > 0 else 0
        if leap != here:
            assign(level, i, leap)
    make_feasible(landing, level, totals)
    return True


cdef bint retreat_if_worse(const Trail *trail, Level *level) noexcept nogil:
    """Undo a leap that the bounds have turned into a loss, and tell whether it was one."""
    cdef State before = trail.older
    cdef Py_ssize_t s, i
    cdef double centre, gain = 0
    for s in range(2):
        centre = multiplier(level, &level.sides[s])
        for i in range(level.sides[s].start, level.sides[s].stop):
            gain += (level.coef[i] - before.coef[i]) * (
                (level.gradient[i] + before.gradient[i]) / 2 - centre
            ) - level.epsilon * (fabs(level.coef[i]) - fabs(before.coef[i]))
    if not gain > 0:
        memcpy(level.coef, before.coef, level.n * sizeof(double))
        memcpy(level.gradient, before.gradient, level.n * sizeof(double))
    refresh(level)
    return not gain > 0
