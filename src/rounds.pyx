"""The solver's main loop: rounds of SMO steps on a working set, and shrinking when it pays.

A round takes steps among a few variables, whose block of the kernel matrix stays in the processor's
cache, and then updates the whole gradient with only the rows that moved. Decomposition is from
Osuna, Freund and Girosi, "An improved training algorithm for support vector machines", 1997.

Choices rest on `work`, an estimate of cycles that ignores the clock, the threads and the row cache,
so that none of those can change the model.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport fabs
from libc.string cimport memcpy

from fastsvm._core.certificate cimport record_update
from fastsvm._core.expansion cimport scratch_size
from fastsvm._core.level cimport assign, extract, gap, middle, side_of
from fastsvm._core.loops cimport FLOAT32, STRIP
from fastsvm._core.momentum cimport State, overshoot, remember, retreat_if_worse
from fastsvm._core.shrinking cimport active_share, extract_active, merge_back
from fastsvm._core.steps cimport take_steps
from fastsvm._core.working_set cimport renew, start_working_set

# A round ends when its gap has fallen to this share: further steps would chase a stale gradient.
cdef double ROUND_REDUCTION = 0.1
# The gradient of a whole level is never stale, and its rounds end only to consider shrinking.
cdef double WHOLE_ROUND_REDUCTION = 0.01

# Above this share of active variables, a smaller level does not repay its copy.
cdef double SHRINK_BELOW = 0.7
# Of a large level's free rows, shrinking costs about this share: it recomputes the others anyway.
cdef double REUSED_SHARE = 0.15
# An active level works this many times the cost of checking on the others before it does so.
cdef double PATIENCE = 10

# A block is computed up front, by all threads, if the last round moved this share of as many rows.
cdef double EAGER_SHARE = 0.4
# Momentum needs this share of free variables, or too many of those that moved run into bounds...
cdef double MOMENTUM_SHARE = 0.5
# ... and this many working sets of them, or there is no zigzag.
cdef double MOMENTUM_SETS = 1.5

# Cycles per variable for a step, and for adding a cached row to the gradient.
cdef double STEP_COST = 1, READ_COST = 0.5
# A variable that leaves zero is charged this share of its row's cost: shrinking defers the rest.
cdef double NEW_ROW = 0.25
# Cycles per entry above which a kernel is computed only in batches, and every row is cached.
cdef double COSTLY = 8

cdef enum:
    # A working set follows the number of free variables. Fewer than this make rounds too short.
    SMALLEST_WORKING_SET = 128
    # Beyond this its block leaves the processor's caches, which pays only while the level is...
    USUAL_WORKING_SET = 1024
    LEVEL_PER_LARGE_SET = 8  # ... this many times as large.
    LARGEST_WORKING_SET = 2048
    COSTLY_WORKING_SET = 128  # every entry of the block is dear
    STEPS_PER_VARIABLE = 10  # in a round, so that one that crawls looks at other variables too


cdef class Optimiser(Worker):
    def __init__(self, crew, index, Kernel kernel, Py_ssize_t cache_size, Py_ssize_t pack_budget):
        super().__init__(crew, index, scratch_size(kernel))
        self.kernel = kernel
        # A usual block is needed however small the cache. A larger one comes out of the cache.
        usual, largest = block_size(USUAL_WORKING_SET), block_size(LARGEST_WORKING_SET)
        extra = min(largest - usual, cache_size // 4)
        self.level_rows = KernelRows(kernel, cache_size - extra, pack_budget)
        self.block_rows = KernelRows(kernel, usual + extra, 0)

    cdef int optimise(self, Level *level, double tol, double deadline) except -1 nogil:
        """Run until the gap is within `tol`, the status changes, or `work` reaches the deadline."""
        cdef WorkingSet chosen
        cdef Trail trail = Trail(State(NULL, NULL), State(NULL, NULL), 0)
        cdef Py_ssize_t n_support_elsewhere = self.progress.n_support - level.n_support
        cdef double before, share, wasted = 0
        cdef bint is_due
        mark = self.arena.mark
        start_working_set(&chosen, level, LARGEST_WORKING_SET, self.arena)
        while (
            gap(level) > max(tol, self.resolution)
            and self.progress.status == RUNNING
            and self.work < deadline
        ):
            share = active_share(level) if self.shrinking and level.n > 4 * STRIP else 1
            # Rent or buy: shrink once as much has been wasted as that costs.
            is_due = share < SHRINK_BELOW and wasted >= self.price_of_shrinking(level)
            if is_due and self.descend(level, tol, deadline):
                wasted = trail.length = 0
                continue
            before = self.work
            if self.is_small(level):
                self.run_whole_round(level, tol)
            elif self.may_zigzag(level):
                remember(&trail, level, self.arena)
                self.run_round(level, &chosen, tol)
                self.leap(level, &trail, tol)
            else:
                trail.length = 0
                self.run_round(level, &chosen, tol)
            wasted += (1 - share) * (self.work - before)
            self.progress.violation = gap(level)
            self.progress.n_support = n_support_elsewhere + level.n_support
        self.arena.mark = mark
        return 0

    cdef bint descend(self, Level *level, double tol, double deadline) except -1 nogil:
        """Optimise the active variables alone, if they are fewer once padded."""
        cdef Level active
        cdef double price = self.kernel.cost * (level.n_free + STRIP) * level.n
        mark = self.arena.mark
        extract_active(&active, level, self.arena)
        if active.n < level.n:
            self.optimise(&active, tol, min(deadline, self.work + PATIENCE * price))
            self.level_rows.level = NULL
            self.work += self.kernel.cost * merge_back(
                level, &active, self, self.kernel, self.precision, &self.drift
            )
        self.arena.mark = mark
        return active.n < level.n

    cdef int run_round(self, Level *level, WorkingSet *chosen, double tol) except -1 nogil:
        cdef Level block
        self.bind(level)
        renew(chosen, level, self.working_set_size(level), self)
        mark = self.arena.mark
        extract(&block, level, chosen.members, chosen.count, self.arena)
        cdef bint is_eager = self.is_costly() or self.n_last_moved >= EAGER_SHARE * block.n
        self.block_rows.bind(self, &block, self.precision, self.crew.size if is_eager else 1, True)
        if self.is_costly():
            self.block_rows.copy_from(self.level_rows)
        if is_eager:
            self.block_rows.complete(self)
        self.step(self.block_rows, max(tol / 2, ROUND_REDUCTION * gap(level)))
        self.n_last_moved = self.apply(level, block.origin, block.coef, block.n)
        self.arena.mark = mark
        return 0

    cdef int run_whole_round(self, Level *level, double tol) except -1 nogil:
        """A round whose working set is the whole level, so that its rows last between rounds."""
        cdef Py_ssize_t i
        cdef double coef
        self.bind(level)
        mark = self.arena.mark
        cdef double *other = self.arena.doubles(level.n)
        memcpy(other, level.coef, level.n * sizeof(double))
        self.step(self.level_rows, max(tol, WHOLE_ROUND_REDUCTION * gap(level)))
        for i in range(level.n):
            if level.coef[i] != other[i]:
                coef, other[i] = other[i], level.coef[i]
                assign(level, i, coef)
        self.apply(level, NULL, other, level.n)
        self.arena.mark = mark
        return 0

    cdef int leap(self, Level *level, Trail *trail, double tol) except -1 nogil:
        if gap(level) <= tol or self.progress.status != RUNNING:
            return 0
        cdef double resolution = self.resolution
        mark = self.arena.mark
        cdef double *landing = self.arena.doubles(level.n)
        if overshoot(trail, level, self.diagonal, landing):
            self.move_to(level, landing)
            if retreat_if_worse(trail, level):
                self.progress.status = RUNNING
            self.resolution = resolution
        self.arena.mark = mark
        return 0

    cdef int step(self, KernelRows rows, double target) except -1 nogil:
        cdef Py_ssize_t allowed = min(
            self.max_steps - self.progress.n_steps, STEPS_PER_VARIABLE * rows.level.n
        )
        cdef Py_ssize_t taken = take_steps(self, rows, self.diagonal, target, allowed)
        self.progress.n_steps += taken
        self.work += STEP_COST * taken * rows.level.n
        if taken == 0:
            self.progress.status = STALLED if allowed else OUT_OF_STEPS
        return 0

    cdef int move_to(self, Level *level, const double *coef) except -1 nogil:
        """Jump to other coefficients, and bring the gradient along."""
        return self.apply(level, NULL, coef, level.n)

    cdef int apply(
        self, Level *level, const Py_ssize_t *variables, const double *coef, Py_ssize_t count
    ) except -1 nogil:
        """Give these variables (NULL for all) new coefficients, and update the gradient.

        Returns how many of them moved.
        """
        mark = self.arena.mark
        cdef Py_ssize_t *moved = self.arena.indices(count)
        cdef double *changes = self.arena.doubles(count)
        cdef Py_ssize_t k, i, n_moved = 0
        cdef double noise = 0, rounding = FLT_EPSILON if self.precision == FLOAT32 else DBL_EPSILON
        for k in range(count):
            i = k if variables == NULL else variables[k]
            if i < 0 or coef[k] == level.coef[i]:
                continue
            moved[n_moved], changes[n_moved] = i, coef[k] - level.coef[i]
            record_update(&self.drift, level.rows[i], changes[n_moved])
            n_moved += 1
            self.work += level.n * (READ_COST + (level.coef[i] == 0) * NEW_ROW * self.kernel.cost)
            assign(level, i, coef[k])
            noise = max(
                noise,
                rounding * fabs(coef[k] * self.diagonal[level.rows[i]])
                + DBL_EPSILON * fabs(middle(side_of(level, i))),
            )
            if fabs(coef[k]) >= self.coef_limit:
                self.progress.status = DIVERGED
        if n_moved:
            self.resolution = noise
            self.bind(level)
            self.level_rows.update_gradient(self, moved, changes, n_moved, self.is_costly())
        self.arena.mark = mark
        return n_moved

    cdef int bind(self, Level *level) except -1 nogil:
        cdef int n_threads = self.crew.size if level.n > LARGEST_WORKING_SET else 1
        if self.level_rows.level != level or self.level_rows.precision != self.precision:
            self.level_rows.bind(self, level, self.precision, n_threads, self.is_small(level))
        return 0

    cdef bint is_costly(self) noexcept nogil:
        return self.kernel.cost > COSTLY

    cdef bint is_small(self, const Level *level) noexcept nogil:
        return level.n <= (COSTLY_WORKING_SET if self.is_costly() else LARGEST_WORKING_SET)

    cdef bint may_zigzag(self, const Level *level) noexcept nogil:
        return level.n_free > max(
            MOMENTUM_SHARE * level.n, MOMENTUM_SETS * self.working_set_size(level)
        )

    cdef double price_of_shrinking(self, const Level *level) noexcept nogil:
        """The cached rows are lost."""
        if self.level_rows.level != level:
            return 0
        cdef double reused = 1 if self.is_costly() or self.is_small(level) else REUSED_SHARE
        return reused * self.kernel.cost * level.n_free * level.n

    cdef Py_ssize_t working_set_size(self, const Level *level) noexcept nogil:
        if self.is_costly():
            return COSTLY_WORKING_SET
        cdef Py_ssize_t worthwhile = max(level.n // LEVEL_PER_LARGE_SET, USUAL_WORKING_SET)
        cdef Py_ssize_t size = min(level.n_free, worthwhile, LARGEST_WORKING_SET)
        return max(size // STRIP * STRIP, SMALLEST_WORKING_SET)


def block_size(n_members):
    """Bytes in float32. Each of the two sides is padded."""
    return (n_members + STRIP) ** 2 * sizeof(float)
