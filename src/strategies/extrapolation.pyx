"""Stops rounds from zigzagging when there are more free variables than a working set holds.

After a round, move on to the best point in the plane of its move and the one before, as in Narkiss
and Zibulevsky, "Sequential subspace optimization method for large-scale unconstrained problems",
2005. The gradient is linear in the coefficients, so this needs kernel rows only for the few
variables that must then be brought back to their bounds.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from fastsvm._core.runtime.arena cimport Arena
from fastsvm._core.smo.decomposition cimport Decomposition, Strategy, Visit
from fastsvm._core.smo.feasibility cimport make_feasible
from fastsvm._core.smo.status cimport RUNNING
from fastsvm._core.smo.subproblem cimport (
    Subproblem, assign, is_free, multiplier, refresh, violation_of
)

# Extrapolation needs this share of free variables, or too many of them would run into bounds...
cdef double LEAST_FREE_SHARE = 0.5
# ... and enough of them to fill this many working sets, since with fewer the rounds do not zigzag.
cdef double LEAST_FREE_SETS = 1.5

# Two moves span a plane if the determinant of their curvatures exceeds this share of its terms.
cdef double PARALLEL = 1e-8


# A copy of a subproblem's arrays of these names.
cdef struct Iterate:
    double *coef
    double *gradient


# The two earlier points that, with the present one, span the plane of an extrapolation.
cdef struct Trail:
    Iterate recent  # where the last round started
    Iterate older  # where the one before started; after an extrapolation, where that started
    Py_ssize_t length  # how many rounds in a row have been remembered


# The objective at a * (the last move) + b * (the one before): its derivatives in a and b, and minus
# its second derivatives.
cdef struct Plane:
    double a, b, aa, ab, bb


@cython.final
cdef class Extrapolation(Strategy):
    """Plain rounds, each followed by an extrapolation where that pays.

    With `only_if_hard`, rounds are so short that only a hard problem saves more than it spends.
    """

    cdef bint only_if_hard
    cdef Trail trail
    cdef Arena memory  # for the trail
    cdef Py_ssize_t next_round  # the visit's count of rounds at which the trail goes on

    def __init__(self, bint only_if_hard=False):
        self.only_if_hard, self.memory = only_if_hard, Arena()

    cdef int advance(self, Decomposition solver, Visit *visit) except -1 nogil:
        cdef bint pays = self.pays(solver, visit.sub)
        if not pays or visit.n_rounds == 0 or visit.n_rounds != self.next_round:
            self.trail = Trail(Iterate(NULL, NULL), Iterate(NULL, NULL), 0)
            self.memory.clear()
        if not pays:
            return Strategy.advance(self, solver, visit)
        self.next_round = visit.n_rounds + 1
        remember(&self.trail, visit.sub, self.memory)
        solver.run_round(visit)
        if violation_of(visit.sub) > visit.tol and solver.status == RUNNING:
            self.try_move(solver, visit.sub)
        return 0

    cdef bint pays(self, Decomposition solver, const Subproblem *sub) noexcept nogil:
        """Whether so many variables are free that successive rounds may undo each other's moves."""
        cdef bint is_hard = solver.is_hard(sub)
        if sub.n <= solver.K.largest_block or (self.only_if_hard and not is_hard):
            return False
        return sub.n_free > max(
            LEAST_FREE_SHARE * sub.n, LEAST_FREE_SETS * solver.K.working_set_size(sub, is_hard)
        )

    cdef int try_move(self, Decomposition solver, Subproblem *sub) except -1 nogil:
        cdef double resolution = solver.resolution
        mark = solver.arena.mark
        cdef double *feasible = solver.arena.doubles(sub.n)
        if extrapolate(&self.trail, sub, &solver.K.diagonal[0], feasible):
            solver.move_to(sub, feasible)
            if undo_if_worse(&self.trail, sub):
                solver.status = RUNNING
            solver.resolution = resolution
        solver.arena.mark = mark
        return 0


cdef int remember(Trail *trail, const Subproblem *sub, Arena arena) except -1 nogil:
    """Record the point from which a round is about to start."""
    trail.recent, trail.older = trail.older, trail.recent
    if trail.recent.coef == NULL:
        trail.recent = Iterate(arena.doubles(sub.n), arena.doubles(sub.n))
    memcpy(trail.recent.coef, sub.coef, sub.n * sizeof(double))
    memcpy(trail.recent.gradient, sub.gradient, sub.n * sizeof(double))
    trail.length += 1
    return 0


cdef Plane fit_plane(
    const Trail *trail, const Subproblem *sub, const double *diagonal
) noexcept nogil:
    cdef Plane plane = Plane(0, 0, 0, 0, 0)
    cdef Py_ssize_t s, i
    cdef double centre, last, earlier, slope, undoing, earlier_effect
    for s in range(2):
        centre = multiplier(sub, &sub.sides[s])
        for i in range(sub.sides[s].start, sub.sides[s].stop):
            last = sub.coef[i] - trail.recent.coef[i]
            earlier = trail.recent.coef[i] - trail.older.coef[i]
            earlier_effect = trail.older.gradient[i] - trail.recent.gradient[i]
            # A variable at a bound will be put back there, which gains nothing and adds curvature.
            slope = sub.gradient[i] + sub.rise[i] - centre if is_free(sub, i) else 0
            undoing = 0 if is_free(sub, i) else diagonal[sub.rows[i]]
            plane.a += last * slope
            plane.b += earlier * slope
            plane.aa += last * (trail.recent.gradient[i] - sub.gradient[i] + undoing * last)
            plane.ab += last * (earlier_effect + undoing * earlier)
            plane.bb += earlier * (earlier_effect + undoing * earlier)
    return plane


cdef bint extrapolate(
    Trail *trail, Subproblem *sub, const double *diagonal, double *feasible
) noexcept nogil:
    """Move to the plane's best point, ignoring the bounds. Returns False if there is no plane.

    `feasible` gets that point within the bounds, and the caller must move on to it.
    """
    if trail.length < 2:
        return False
    cdef Plane plane = fit_plane(trail, sub, diagonal)
    cdef double determinant = plane.aa * plane.bb - plane.ab * plane.ab
    if not (plane.aa > 0 and determinant > PARALLEL * fabs(plane.aa * plane.bb)):
        return False
    cdef double a = (plane.bb * plane.a - plane.ab * plane.b) / determinant
    cdef double b = (plane.aa * plane.b - plane.ab * plane.a) / determinant
    cdef Iterate recent = trail.recent, older = trail.older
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


cdef bint undo_if_worse(const Trail *trail, Subproblem *sub) noexcept nogil:
    """Undo an extrapolation if, within the bounds, it gained nothing. Returns whether so."""
    cdef Iterate before = trail.older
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
