"""Takes one problem (see subproblem.pyx) from a feasible point to a proved optimum.

The problem is optimised in float32 and then proved. If the proof fails, that is repeated, at last
in float64. Each module of this folder is called from those indented less:

    solver
      decomposition     the main loop
        working_set       which variables a round may move
        steps             SMO itself
        shrinking         sets aside the variables that are unlikely to move
      tolerance         how small the violation must get
      certificate       bounds the rounding errors
      feasibility       keeps the bounds and the sums
          kernel_operator   the one way in which any of these reaches the kernel matrix
"""

from libc.math cimport INFINITY, fabs

from fastsvm._core.simd.loops cimport FLOAT32, FLOAT64
from fastsvm._core.smo.certificate cimport (
    SlopeBounds, bound_errors, bound_slopes, largest_error, recompute_doubtful, reset_errors
)
from fastsvm._core.smo.feasibility cimport make_feasible, snap_remainders, sums_hold
from fastsvm._core.smo.status cimport DIVERGED, OPTIMAL, OUT_OF_PRECISION, RUNNING
from fastsvm._core.smo.subproblem cimport multiplier, violation_of
from fastsvm._core.smo.tolerance cimport float32_noise, next_target, take_aim

# The solver goes this far inside its aim, so that a usual error needs no second attempt.
cdef double HEADROOM = 0.9
# If the operator errs little, the solver goes inside its aim by the errors of both extremes, and
# a little for their growth. Below LOWEST_TARGET times the aim, recomputing is quicker.
cdef double ROOM_PER_ERROR = 2.05, LOWEST_TARGET = 0.3
# A side's sum may miss its total by this share of its terms. Steps seldom let it drift as far.
cdef double SUM_TOLERANCE = 1e-11

cdef enum:
    ATTEMPTS = 3  # in each precision, not counting those that halve the proved violation


cdef class Solver(Decomposition):
    """Its fields are in the .pxd file. src/solve/batch.pyx sets them, and calls `converge`."""

    cdef Py_ssize_t converge(self) except -1 nogil:
        """Solve in float32 where allowed, and then in float64 if need be. Returns the status."""
        cdef Py_ssize_t status = self.optimise_and_prove()
        if status == OPTIMAL or self.K.precision == FLOAT64:
            return status
        self.K.precision = FLOAT64
        reset_errors(&self.whole, &self.drift, INFINITY)  # to be rid of float32's errors
        self.prove()
        if status != OUT_OF_PRECISION or self.K.lacks_float64:
            return status
        return self.optimise_and_prove()

    cdef Py_ssize_t optimise_and_prove(self) except -1 nogil:
        """Alternate the two in the present precision, until `tol` is proved and the aim is met.

        Returns the status.
        """
        cdef Py_ssize_t status, n_attempts = 0
        cdef bint is_float32 = self.K.precision == FLOAT32
        cdef double proved, reached, least = INFINITY, tol = self.problem.tol
        cdef double target = HEADROOM * tol if is_float32 else tol
        while n_attempts < ATTEMPTS:
            self.status, self.resolution = RUNNING, 0
            self.optimise(&self.whole, target, INFINITY)
            self.refine()
            if is_float32 and self.K.has_small_errors:
                self.make_room_for_errors()
            status = DIVERGED if self.has_diverged() else self.status
            if is_float32 and (status != RUNNING or self.resolution > self.progress.aim):
                return OUT_OF_PRECISION if status == RUNNING else status
            proved, reached = self.prove(), max(violation_of(&self.whole), 0)
            if self.progress.aim < tol:  # recomputing may have changed the decisions' spread
                self.update_aim()
            if proved <= tol and reached <= self.progress.aim and status != DIVERGED:
                return OPTIMAL
            if status != RUNNING and status != OUT_OF_PRECISION:
                return status
            # Leave room for the errors that the proof must allow.
            target = min(target, max(tol - 2 * (proved - reached), tol / 2))
            n_attempts += not proved < least / 2
            least = min(least, proved)
        return OUT_OF_PRECISION

    cdef int refine(self) except -1 nogil:
        """Go on from a point within `tol`, until it meets an aim that follows its decisions."""
        cdef const double *diagonal = &self.K.diagonal[0]
        cdef double target, violation = violation_of(&self.whole)
        while violation <= self.problem.tol:
            self.update_aim()
            target = HEADROOM * self.progress.aim
            if (
                self.progress.aim == self.problem.tol
                or violation <= max(target, self.resolution)
                or self.status != RUNNING
            ):
                break
            if self.K.precision == FLOAT32 and target < float32_noise(&self.whole, diagonal):
                self.status = OUT_OF_PRECISION
                break
            self.max_steps = min(self.max_steps, self.progress.last_refining_step)
            self.optimise(&self.whole, next_target(target, violation), INFINITY)
            violation = violation_of(&self.whole)
        return 0

    cdef int update_aim(self) except -1 nogil:
        mark = self.arena.mark
        take_aim(
            self.progress, &self.whole, self.problem.linear, &self.K.diagonal[0], self.problem.tol,
            self.problem.relative_tol, self.arena.doubles(self.whole.n)
        )
        self.arena.mark = mark
        return 0

    cdef bint has_diverged(self) noexcept nogil:
        """Whether a coefficient stands for infinity, be it through steps or from the start."""
        cdef Py_ssize_t i
        for i in range(self.whole.n if self.coef_limit < INFINITY else 0):
            if fabs(self.whole.coef[i]) >= self.coef_limit:
                return True
        return False

    cdef int make_room_for_errors(self) except -1 nogil:
        """Go on until the proof need recompute nothing, where that is the cheaper of the two."""
        self.update_errors()
        cdef double target = self.progress.aim - ROOM_PER_ERROR * largest_error(&self.whole)
        if target >= LOWEST_TARGET * self.progress.aim:
            self.optimise(&self.whole, target, INFINITY)
        return 0

    cdef double prove(self) except -1 nogil:
        """Record the multipliers and a proved bound on the violation. Returns that bound."""
        cdef double aim = self.progress.aim
        self.repair_sums()
        self.update_errors()
        if self.K.has_small_errors and self.record_bounds() <= aim:
            return self.progress.violation
        recompute_doubtful(&self.whole, self.problem.linear, aim, self, self.K)
        return self.record_bounds()

    cdef double record_bounds(self) noexcept nogil:
        cdef Subproblem *sub = &self.whole
        cdef Py_ssize_t s
        cdef SlopeBounds slopes
        cdef double centre, violation = 0
        for s in range(2):
            slopes = bound_slopes(sub, &sub.sides[s])
            centre = multiplier(sub, &sub.sides[s])
            self.problem.multipliers[s], self.problem.tops[s] = centre, slopes.top
            violation = max(violation, max(slopes.top, centre) - min(slopes.bottom, centre))
        self.progress.violation = violation
        return violation

    cdef int repair_sums(self) except -1 nogil:
        """Undo what the steps' rounding has done to the sides' sums, where it matters."""
        cdef Subproblem *sub = &self.whole
        mark = self.arena.mark
        cdef double *coef = self.arena.copy_of(sub.coef, sub.n)
        if not sums_hold(sub, self.problem.totals, SUM_TOLERANCE):
            make_feasible(coef, sub, self.problem.totals)
        else:
            snap_remainders(coef, sub, SUM_TOLERANCE, &self.K.diagonal[0], self.progress.aim)
        self.move_to(sub, coef)
        self.arena.mark = mark
        return 0

    cdef void update_errors(self) noexcept nogil:
        if self.K.tracks_own_errors:
            return
        bound_errors(&self.whole, &self.drift, &self.K.error_factors[<int> self.K.precision, 0])
