"""Stops rounds from zigzagging when there are more free variables than a working set holds.

After a round, move on to the best point in the plane of its move and the one before, as in Narkiss
and Zibulevsky, "Sequential subspace optimization method for large-scale unconstrained problems",
2005. The gradient is linear in the coefficients, so this needs kernel rows only for the few
variables that must then be brought back to their bounds.
"""

from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from fastsvm._core.smo.feasibility cimport make_feasible
from fastsvm._core.smo.subproblem cimport assign, is_free, multiplier, refresh

# Two moves span a plane if the determinant of their curvatures exceeds this share of its terms.
cdef double PARALLEL = 1e-8


# The objective at a * (the last move) + b * (the one before): its derivatives in a and b, and minus
# its second derivatives.
cdef struct Plane:
    double a, b, aa, ab, bb


cdef int remember(History *history, const Subproblem *sub, Arena arena) except -1 nogil:
    """Record the point from which a round is about to start."""
    history.recent, history.older = history.older, history.recent
    if history.recent.coef == NULL:
        history.recent = Iterate(arena.doubles(sub.n), arena.doubles(sub.n))
    memcpy(history.recent.coef, sub.coef, sub.n * sizeof(double))
    memcpy(history.recent.gradient, sub.gradient, sub.n * sizeof(double))
    history.length += 1
    return 0


cdef Plane fit_plane(
    const History *history, const Subproblem *sub, const double *diagonal
) noexcept nogil:
    cdef Plane plane = Plane(0, 0, 0, 0, 0)
    cdef Py_ssize_t s, i
    cdef double centre, last, earlier, slope, undoing, earlier_effect
    for s in range(2):
        centre = multiplier(sub, &sub.sides[s])
        for i in range(sub.sides[s].start, sub.sides[s].stop):
            last = sub.coef[i] - history.recent.coef[i]
            earlier = history.recent.coef[i] - history.older.coef[i]
            earlier_effect = history.older.gradient[i] - history.recent.gradient[i]
            # A variable at a bound will be put back there, which gains nothing and adds curvature.
            slope = sub.gradient[i] + sub.rise[i] - centre if is_free(sub, i) else 0
            undoing = 0 if is_free(sub, i) else diagonal[sub.rows[i]]
            plane.a += last * slope
            plane.b += earlier * slope
            plane.aa += last * (history.recent.gradient[i] - sub.gradient[i] + undoing * last)
            plane.ab += last * (earlier_effect + undoing * earlier)
            plane.bb += earlier * (earlier_effect + undoing * earlier)
    return plane


cdef bint extrapolate(
    History *history, Subproblem *sub, const double *diagonal, double *feasible
) noexcept nogil:
    """Move to the plane's best point, ignoring the bounds. Returns False if there is no plane.

    `feasible` gets that point within the bounds, and the caller must move on to it.
    """
    if history.length < 2:
        return False
    cdef Plane plane = fit_plane(history, sub, diagonal)
    cdef double determinant = plane.aa * plane.bb - plane.ab * plane.ab
    if not (plane.aa > 0 and determinant > PARALLEL * fabs(plane.aa * plane.bb)):
        return False
    cdef double a = (plane.bb * plane.a - plane.ab * plane.b) / determinant
    cdef double b = (plane.aa * plane.b - plane.ab * plane.a) / determinant
    cdef Iterate recent = history.recent, older = history.older
    cdef double here, there
    cdef double totals[2]
    cdef Py_ssize_t i
    totals[0] = totals[1] = 0
    for i in range(sub.n):  # `older` is no longer needed, so it saves this point for an undo
        here = sub.gradient[i]
        sub.gradient[i] += a * (here - recent.gradient[i]) + b * (
            recent.gradient[i] - older.gradient[i]
        )
        older.gradient[i], here = here, sub.coef[i]
        there = here + a * (here - recent.coef[i]) + b * (recent.coef[i] - older.coef[i])
        older.coef[i] = here
        sub.error[i] = INFINITY  # extrapolation magnifies the rounding errors of earlier rounds
        totals[i >= sub.sides[0].stop] += here
        feasible[i] = here if not is_free(sub, i) else there if there * here > 0 else 0
        if there != here:
            assign(sub, i, there)
    make_feasible(feasible, sub, totals)
    return True


cdef bint undo_if_worse(const History *history, Subproblem *sub) noexcept nogil:
    """Undo an extrapolation if, within the bounds, it gained nothing. Returns whether so."""
    cdef Iterate before = history.older
    cdef Py_ssize_t s, i
    cdef double centre, gain = 0
    for s in range(2):
        centre = multiplier(sub, &sub.sides[s])
        for i in range(sub.sides[s].start, sub.sides[s].stop):
            gain += (sub.coef[i] - before.coef[i]) * (
                (sub.gradient[i] + before.gradient[i]) / 2 - centre
            ) - sub.epsilon * (fabs(sub.coef[i]) - fabs(before.coef[i]))
    if not gain > 0:
        memcpy(sub.coef, before.coef, sub.n * sizeof(double))
        memcpy(sub.gradient, before.gradient, sub.n * sizeof(double))
    refresh(sub)
    return not gain > 0
