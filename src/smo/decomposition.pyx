"""The solver's main loop: rounds of SMO steps on a working set, and shrinking when it pays.

A *round* selects a working set of hundreds of variables, takes steps among them while their *block*
of the kernel matrix stays in the processor's cache, and then updates the whole gradient with only
the rows that moved. Decomposition is from Osuna, Freund and Girosi, "An improved training algorithm
for support vector machines", 1997.

Choices rest on `work`, an estimate of cycles that ignores the clock, the threads and the row cache,
so that none of those can change the model.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs

from fastsvm._core.kernels.expansion cimport scratch_size
from fastsvm._core.simd.loops cimport FLOAT32, STRIP
from fastsvm._core.smo.certificate cimport record_update
from fastsvm._core.smo.extrapolation cimport Iterate, extrapolate, remember, undo_if_worse
from fastsvm._core.smo.kernel_product cimport TiledProduct
from fastsvm._core.smo.kernel_rows cimport COSTLY_WORKING_SET, LARGEST_WORKING_SET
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
# The same between sweeps, which pass over the inactive variables anyway. Fewer copies save memory.
cdef double SHRINK_SWEEPS_BELOW = 0.25
# The usual share of the free variables' kernel rows that a large subproblem finds in its cache.
cdef double REUSED_SHARE = 0.15
# The inactive variables are checked again after this many times the work that the check costs.
cdef double WORK_PER_CHECK = 10

# A working set's block is computed up front, by all threads, if the last round moved at least this
# share of the working set's size. Otherwise the steps compute only the rows that they need.
cdef double EAGER_SHARE = 0.4
# Extrapolation needs this share of free variables, or too many of them would run into bounds...
cdef double LEAST_FREE_SHARE = 0.5
# ... and enough of them to fill this many working sets, since with fewer the rounds do not zigzag.
cdef double LEAST_FREE_SETS = 1.5

# When a variable leaves zero, `work` grows by this share of the cost of its kernel row. The rest of
# the row belongs to inactive variables, and shrinking puts that off.
cdef double NEW_ROW_SHARE = 0.25

# A problem is *hard* after so many steps per variable. Large working sets then halve its steps.
cdef double HARD_STEPS = 12

cdef enum:
    # A working set's size follows the number of free variables. Below this, rounds are too short.
    SMALLEST_WORKING_SET = 128
    # Above this size, the block no longer fits in the processor's caches. That pays only if the
    # subproblem has VARIABLES_PER_MEMBER variables for each one in the working set.
    USUAL_WORKING_SET = 1024
    VARIABLES_PER_MEMBER = 8
    STEPS_PER_VARIABLE = 10  # the most in a round, so that a slow working set is replaced


cdef class Decomposition(Worker):
    """One thread's SMO solver, which optimises a Subproblem. Its fields are in the .pxd file."""

    def __init__(self, team, index, gram, Py_ssize_t cache_size, Py_ssize_t pack_budget):
        self.kernel = gram.kernel
        super().__init__(team, index, scratch_size(self.kernel))
        # A block of the usual size is always allowed. Any more is taken from the cache's budget.
        usual, largest = block_size(USUAL_WORKING_SET), block_size(LARGEST_WORKING_SET)
        extra = min(largest - usual, cache_size // 4)
        self.rows = KernelRows(self.kernel, cache_size - extra, pack_budget)
        self.block_rows = KernelRows(self.kernel, usual + extra, 0)
        self.product = TiledProduct(self.rows, gram.bounded_sums)

    cdef int optimise(self, Subproblem *sub, double tol, double work_limit) except -1 nogil:
        """Run until the violation is within `tol`, the status changes, or `work` hits the limit."""
        cdef WorkingSet chosen
        cdef History history = History(Iterate(NULL, NULL), Iterate(NULL, NULL), 0)
        cdef Py_ssize_t n_support_elsewhere = self.progress.n_support - sub.n_support
        cdef double before, share, wasted = 0  # work spent on inactive variables
        cdef double next_sweep = 0  # the work at which to try one
        cdef bint is_due, has_swept = False
        mark = self.arena.mark
        start_working_set(&chosen, sub, LARGEST_WORKING_SET, self.arena)
        while (
            violation_of(sub) > max(tol, self.resolution)
            and self.status == RUNNING
            and self.work < work_limit
        ):
            share = active_share(sub) if self.shrinking and sub.n > 4 * STRIP else 1
            # Shrink once the wasted work equals the cost of shrinking. That costs at most twice as
            # much as the best choice in hindsight.
            is_due = share < SHRINK_BELOW and wasted >= self.cost_of_shrinking(sub)
            is_due &= not (has_swept and self.work >= next_sweep and share > SHRINK_SWEEPS_BELOW)
            if is_due and self.optimise_active(sub, tol, work_limit):
                wasted = history.length = 0
                continue
            before = self.work
            has_swept = self.work >= next_sweep and self.try_sweep(sub, tol, &next_sweep)
            if has_swept:
                history.length = 0
            elif self.rows.is_small(sub):
                self.run_whole_round(sub, tol)
            elif self.extrapolation_pays(sub):
                remember(&history, sub, self.arena)
                self.run_round(sub, &chosen, tol)
                self.try_extrapolation(sub, &history, tol)
            else:
                history.length = 0
                self.run_round(sub, &chosen, tol)
            wasted += (1 - share) * (self.work - before)
            self.progress.violation = violation_of(sub)
            self.progress.n_support = n_support_elsewhere + sub.n_support
        self.arena.mark = mark
        return 0

    cdef bint optimise_active(self, Subproblem *sub, double tol, double work_limit) except -1 nogil:
        """Shrink: optimise the active variables alone. Returns False if that is no smaller."""
        cdef Subproblem active
        cdef double cost_of_check = self.kernel.cost * (sub.n_free + STRIP) * sub.n
        mark = self.arena.mark
        extract_active(&active, sub, self.arena)
        if active.n < sub.n:
            self.optimise(&active, tol, min(work_limit, self.work + WORK_PER_CHECK * cost_of_check))
            self.rows.sub = NULL  # it must not point to `active` after this call
            self.work += self.kernel.cost * reconstruct_gradient(
                sub, &active, self, self.product, self.precision, &self.drift
            )
        self.arena.mark = mark
        return active.n < sub.n

    cdef bint try_sweep(self, Subproblem *sub, double tol, double *next_try) except -1 nogil:
        """Sweep if that pays (see sweeps.pyx), and say at what `work` to try again."""
        next_try[0] = INFINITY
        return False

    cdef int run_round(self, Subproblem *sub, WorkingSet *chosen, double tol) except -1 nogil:
        """Select a working set, take steps within it, and update the whole gradient."""
        cdef Subproblem block
        self.rows.bind_unless_bound(self, sub, self.precision)
        self.rows.complete_if_due(self)
        cdef bint is_copied = self.copies_blocks(sub)
        select_working_set(chosen, sub, self.working_set_size(sub), self)
        mark = self.arena.mark
        cdef Py_ssize_t *members = chosen.members
        if is_copied and not self.kernel.is_tabulated:  # as `copy_columns` wants them
            members = members_in_order(chosen, self.arena)
        extract(&block, sub, members, chosen.count, self.arena)
        cdef bint is_eager = is_copied or self.n_last_moved >= EAGER_SHARE * block.n
        self.block_rows.bind(self, &block, self.precision, self.team.size if is_eager else 1, True)
        if is_copied:
            self.block_rows.copy_from(self, self.rows)
        elif is_eager:
            self.block_rows.complete(self)
        self.step(self.block_rows, max(tol / 2, ROUND_REDUCTION * violation_of(sub)))
        self.n_last_moved = self.apply(sub, block.parent_index, block.coef, block.n)
        self.arena.mark = mark
        return 0

    cdef int run_whole_round(self, Subproblem *sub, double tol) except -1 nogil:
        """A round whose working set is the subproblem itself, so its kernel rows stay cached."""
        cdef Py_ssize_t i
        self.rows.bind_unless_bound(self, sub, self.precision)
        if self.rows.is_costly:  # all rows together cost about as much as ten on their own
            self.rows.complete(self)
        mark = self.arena.mark
        cdef double *before = self.arena.copy_of(sub.coef, sub.n)
        self.step(self.rows, max(tol, WHOLE_ROUND_REDUCTION * violation_of(sub)))
        # The steps changed the coefficients but not the gradient. So restore the old coefficients,
        # and let `move_to` change both.
        cdef double *after = self.arena.copy_of(sub.coef, sub.n)
        for i in range(sub.n):
            if after[i] != before[i]:
                assign(sub, i, before[i])
        self.move_to(sub, after)
        self.arena.mark = mark
        return 0

    cdef int try_extrapolation(self, Subproblem *sub, History *history, double tol) except -1 nogil:
        if violation_of(sub) <= tol or self.status != RUNNING:
            return 0
        cdef double resolution = self.resolution
        mark = self.arena.mark
        cdef double *feasible = self.arena.doubles(sub.n)
        if extrapolate(history, sub, self.diagonal, feasible):
            self.move_to(sub, feasible)
            if undo_if_worse(history, sub):
                self.status = RUNNING
            self.resolution = resolution
        self.arena.mark = mark
        return 0

    cdef int step(self, KernelRows rows, double target) except -1 nogil:
        """Take SMO steps on the subproblem of `rows`, count them, and notice if none was taken."""
        cdef Py_ssize_t allowed = min(
            self.max_steps - self.progress.n_steps, STEPS_PER_VARIABLE * rows.sub.n
        )
        cdef Py_ssize_t taken = take_steps(self, rows, self.diagonal, target, allowed)
        self.progress.n_steps += taken
        self.work += STEP * taken * rows.sub.n
        if taken == 0:
            self.status = OUT_OF_PRECISION if allowed else OUT_OF_STEPS
        return 0

    cdef int move_to(self, Subproblem *sub, const double *coef) except -1 nogil:
        """Give all variables new coefficients, and update the gradient."""
        return self.apply(sub, NULL, coef, sub.n)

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
        cdef double work = 0
        cdef double noise = 0, rounding = FLT_EPSILON if self.precision == FLOAT32 else DBL_EPSILON
        for k in range(count):
            i = k if variables == NULL else variables[k]
            if i < 0 or coef[k] == sub.coef[i]:
                continue
            moved[n_moved], changes[n_moved] = i, coef[k] - sub.coef[i]
            record_update(&self.drift, sub.rows[i], changes[n_moved])
            n_moved += 1
            work += sub.n * (CACHED_VALUE + (sub.coef[i] == 0) * NEW_ROW_SHARE * self.kernel.cost)
            assign(sub, i, coef[k])
            noise = max(
                noise,
                rounding * fabs(coef[k] * self.diagonal[sub.rows[i]])
                + DBL_EPSILON * fabs(middle(side_of(sub, i))),
            )
            if fabs(coef[k]) >= self.coef_limit:
                self.status = DIVERGED
        if n_moved:
            self.work += work * self.product.share_of_work(n_moved, sub.n, self.precision)
            self.resolution = noise
            self.product.update_gradient(
                self, sub, NULL, Variables(moved, n_moved), changes, self.precision
            )
        self.arena.mark = mark
        return n_moved

    cdef bint extrapolation_pays(self, const Subproblem *sub) noexcept nogil:
        """Whether so many variables are free that successive rounds may undo each other's moves.

        With values from a table, only a hard problem saves more rounds than it costs.
        """
        return (not self.kernel.is_tabulated or self.is_hard(sub)) and sub.n_free > max(
            LEAST_FREE_SHARE * sub.n, LEAST_FREE_SETS * self.working_set_size(sub)
        )

    cdef double cost_of_shrinking(self, const Subproblem *sub) noexcept nogil:
        """A new subproblem starts with an empty cache, so the useful rows are computed again."""
        if self.rows.sub != sub:
            return 0
        cdef bint reuses_all = self.copies_blocks(sub) or self.rows.is_small(sub)
        return (1 if reuses_all else REUSED_SHARE) * self.kernel.cost * sub.n_free * sub.n

    cdef bint copies_blocks(self, const Subproblem *sub) noexcept nogil:
        """Whether working sets are small, with blocks that are copied from the cached rows."""
        return self.rows.is_costly and not (self.kernel.is_tabulated and self.is_hard(sub))

    cdef bint is_hard(self, const Subproblem *sub) noexcept nogil:
        return self.progress.n_steps > HARD_STEPS * sub.n

    cdef Py_ssize_t working_set_size(self, const Subproblem *sub) noexcept nogil:
        if self.copies_blocks(sub):
            return COSTLY_WORKING_SET
        cdef Py_ssize_t worthwhile = max(sub.n // VARIABLES_PER_MEMBER, USUAL_WORKING_SET)
        cdef Py_ssize_t size = min(sub.n_free, worthwhile, LARGEST_WORKING_SET)
        return max(size // STRIP * STRIP, SMALLEST_WORKING_SET)


def block_size(n_members):
    """The bytes of a working set's block in float32. Each of the two sides is padded."""
    return (n_members + STRIP) ** 2 * sizeof(float)
