"""The solver's main loop: rounds of SMO steps on a working set, and shrinking when it pays.

A *round* selects a working set of hundreds of variables, takes steps among them while their *block*
of the kernel matrix stays in the processor's cache, and then updates the whole gradient with only
the rows that moved. Decomposition is from Osuna, Freund and Girosi, "An improved training algorithm
for support vector machines", 1997. A *strategy* may add to a round, or put another in its place.

Choices rest on `work`, an estimate of cycles that ignores the clock, the threads and the row cache,
so that none of those can change the model. Memory comes from the worker's arena, where restoring
a `mark` frees all that was taken since. A STRIP is 64 variables, the vector loops' unit.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport fabs

from fastsvm._core.simd.loops cimport FLOAT32, STRIP
from fastsvm._core.smo.certificate cimport record_update
from fastsvm._core.smo.kernel_operator cimport LARGEST_WORKING_SET
from fastsvm._core.smo.shrinking cimport active_share, extract_active, reconstruct_gradient
from fastsvm._core.smo.status cimport DIVERGED, OUT_OF_PRECISION, OUT_OF_STEPS, RUNNING
from fastsvm._core.smo.steps cimport take_steps
from fastsvm._core.smo.subproblem cimport Variables, assign, extract, middle, side_of, violation_of
from fastsvm._core.smo.working_set cimport members_in_order, select_working_set, start_working_set

from fastsvm._core import costs

cdef double STEP = costs.STEP, CACHED_VALUE = costs.CACHED_VALUE

# A round ends when its violation has fallen to this share. By then, variables outside the working
# set are likely to violate more.
cdef double ROUND_REDUCTION = 0.1
# The same when the working set is the whole subproblem. Such a round ends only to try shrinking.
cdef double WHOLE_ROUND_REDUCTION = 0.01

# With more than this share of the variables active, a smaller subproblem does not repay its copy.
cdef double SHRINK_BELOW = 0.7
# The inactive variables are checked again after this many times the work that the check costs.
cdef double WORK_PER_CHECK = 10

# When a variable leaves zero, `work` grows by this share of the cost of its kernel row. The rest of
# the row belongs to inactive variables, and shrinking puts that off.
cdef double NEW_ROW_SHARE = 0.25

# A problem is *hard* after so many steps per variable. Large working sets then halve its steps.
cdef double HARD_STEPS = 12

cdef enum:
    STEPS_PER_VARIABLE = 10  # the most in a round, so that a slow working set is replaced
    FEWEST_TO_SHRINK = 4 * STRIP  # fewer variables would be padded to nearly as many


cdef class Strategy:
    """How the loop gets nearer to the optimum. This one runs plain rounds: see src/strategies."""

    cdef int advance(self, Decomposition solver, Visit *visit) except -1 nogil:
        """Move some variables and update the gradient, or else change the solver's status."""
        if visit.sub.n <= solver.K.largest_block:
            return solver.run_whole_round(visit)
        return solver.run_round(visit)


cdef class Decomposition(Worker):
    """One thread's SMO solver, which optimises a Subproblem. Its fields are in the .pxd file."""

    def __init__(self, team, index, KernelOperator K, Strategy strategy):
        super().__init__(team, index, K.scratch_size)
        self.K, self.strategy = K, strategy

    cdef int optimise(self, Subproblem *sub, double tol, double work_limit) except -1 nogil:
        """Run until the violation is within `tol`, the status changes, or `work` hits the limit."""
        cdef Visit visit = Visit(sub, tol, WorkingSet(NULL, 0, NULL), 0, SHRINK_BELOW, 0)
        cdef Py_ssize_t n_support_elsewhere = self.progress.n_support - sub.n_support
        cdef double before, share, wasted = 0  # work spent on inactive variables
        mark = self.arena.mark
        start_working_set(&visit.chosen, sub, LARGEST_WORKING_SET, self.arena)
        while (
            violation_of(sub) > max(tol, self.resolution)
            and self.status == RUNNING
            and self.work < work_limit
        ):
            share = active_share(sub) if self.shrinking and sub.n > FEWEST_TO_SHRINK else 1
            # Shrink once the wasted work equals the cost of shrinking. That costs at most twice as
            # much as the best choice in hindsight.
            if (
                share < visit.shrink_below
                and wasted >= self.K.cost_of_leaving(sub, self.is_hard(sub))
                and self.optimise_active(sub, tol, work_limit)
            ):
                wasted = visit.n_rounds = 0
                continue
            before, visit.shrink_below = self.work, SHRINK_BELOW
            self.strategy.advance(self, &visit)
            visit.n_rounds += 1
            wasted += (1 - share) * (self.work - before)
            self.progress.violation = violation_of(sub)
            self.progress.n_support = n_support_elsewhere + sub.n_support
        self.arena.mark = mark
        return 0

    cdef bint optimise_active(self, Subproblem *sub, double tol, double work_limit) except -1 nogil:
        """Shrink: optimise just the active variables. Returns False if padding leaves as many."""
        cdef Subproblem active
        cdef double cost_of_check = self.K.value_cost * (sub.n_free + STRIP) * sub.n
        mark = self.arena.mark
        extract_active(&active, sub, self.arena)
        if active.n < sub.n:
            self.optimise(&active, tol, min(work_limit, self.work + WORK_PER_CHECK * cost_of_check))
            self.K.release()
            self.work += reconstruct_gradient(sub, &active, self, self.K, &self.drift)
        self.arena.mark = mark
        return active.n < sub.n

    cdef int run_round(self, Visit *visit) except -1 nogil:
        """Select a working set, take steps within it, and update the whole gradient."""
        cdef Subproblem *sub = visit.sub
        cdef Subproblem block
        cdef bint is_hard = self.is_hard(sub)
        cdef Py_ssize_t size = self.K.working_set_size(sub, is_hard)
        select_working_set(&visit.chosen, sub, size, self.K.most_kept(size, is_hard), self)
        mark = self.arena.mark
        cdef Py_ssize_t *members = visit.chosen.members
        if self.K.wants_ascending:
            members = members_in_order(&visit.chosen, self.arena)
        extract(&block, sub, members, visit.chosen.count, self.arena)
        self.K.open_block(self, sub, &block, self.n_last_moved, is_hard)
        self.run_steps(&block, max(visit.tol / 2, ROUND_REDUCTION * violation_of(sub)))
        self.n_last_moved = self.apply(sub, block.parent_index, block.coef, block.n)
        self.work += self.K.cost_of_misses(sub, self.n_last_moved, is_hard)
        self.arena.mark = mark
        return 0

    cdef int run_whole_round(self, Visit *visit) except -1 nogil:
        """A round whose working set is the subproblem itself, so its kernel rows stay cached."""
        cdef Subproblem *sub = visit.sub
        cdef Py_ssize_t i
        self.K.open_block(self, sub, sub, self.n_last_moved, self.is_hard(sub))
        mark = self.arena.mark
        cdef double *before = self.arena.copy_of(sub.coef, sub.n)
        self.run_steps(sub, max(visit.tol, WHOLE_ROUND_REDUCTION * violation_of(sub)))
        # The steps changed the coefficients but not the gradient. So restore the old coefficients,
        # and let `move_to` change both.
        cdef double *after = self.arena.copy_of(sub.coef, sub.n)
        for i in range(sub.end):
            if after[i] != before[i]:
                assign(sub, i, before[i])
        self.move_to(sub, after)
        self.arena.mark = mark
        return 0

    cdef int run_steps(self, Subproblem *block, double target) except -1 nogil:
        """Take SMO steps within the open block, count them, and notice if none was taken."""
        cdef Py_ssize_t allowed = min(
            self.max_steps - self.progress.n_steps, STEPS_PER_VARIABLE * block.n
        )
        cdef Py_ssize_t taken = take_steps(self, self.K, block, target, allowed)
        self.progress.n_steps += taken
        self.work += STEP * taken * block.n
        if taken == 0:
            self.status = OUT_OF_PRECISION if allowed else OUT_OF_STEPS
        return 0

    cdef int move_to(self, Subproblem *sub, const double *coef) except -1 nogil:
        """Give all variables new coefficients, and update the gradient."""
        return self.apply(sub, NULL, coef, sub.end)

    cdef int apply(
        self, Subproblem *sub, const Py_ssize_t *variables, const double *coef, Py_ssize_t count
    ) except -1 nogil:
        """Give these variables (NULL for all) new coefficients, and update the gradient.

        Returns how many of them moved.
        """
        mark = self.arena.mark
        cdef Py_ssize_t *moved = self.arena.indices(count)
        cdef double *changes = self.arena.doubles(count)
        cdef Py_ssize_t k, i, n_moved = 0
        cdef double work = 0, noise = 0
        cdef double rounding = FLT_EPSILON if self.K.precision == FLOAT32 else DBL_EPSILON
        for k in range(count):
            i = k if variables == NULL else variables[k]
            if i < 0 or coef[k] == sub.coef[i]:
                continue
            moved[n_moved], changes[n_moved] = i, coef[k] - sub.coef[i]
            record_update(&self.drift, sub.rows[i], changes[n_moved])
            n_moved += 1
            work += sub.n * (CACHED_VALUE + (sub.coef[i] == 0) * NEW_ROW_SHARE * self.K.value_cost)
            assign(sub, i, coef[k])
            noise = max(
                noise,
                rounding * fabs(coef[k] * self.K.diagonal[sub.rows[i]])
                + DBL_EPSILON * fabs(middle(side_of(sub, i))),
            )
            if fabs(coef[k]) >= self.coef_limit:
                self.status = DIVERGED
        if n_moved:
            self.work += work * self.K.share_of_work(n_moved, sub.n)
            self.resolution = noise
            self.K.update_gradient(self, sub, NULL, Variables(moved, n_moved), changes)
        self.arena.mark = mark
        return n_moved

    cdef bint is_hard(self, const Subproblem *sub) noexcept nogil:
        return self.progress.n_steps > HARD_STEPS * sub.n
