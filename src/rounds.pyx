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

from fastsvm._core.expansion cimport scratch_size
from fastsvm._core.level cimport assign, extract, gap, middle, side_of
from fastsvm._core.loops cimport FLOAT32, STRIP
from fastsvm._core.shrinking cimport active_share, extract_active, merge_back
from fastsvm._core.steps cimport take_steps
from fastsvm._core.working_set cimport renew, start_working_set

import os
def T(name, default): return float(os.environ.get(name, default))

# A round ends when its gap has fallen to this share: further steps would chase a stale gradient.
cdef double ROUND_REDUCTION = T("RED", 0.1)
# Above this share of active variables, a smaller level does not repay its copy.
cdef double SHRINK_BELOW = T("SHR", 0.6)
# An active level works this many times the cost of checking on the others before it does so.
cdef double PATIENCE = T("PAT", 10)
cdef double RENT = T("RENT", 1)
cdef double QF = T("QF", 1)

# Cycles per variable for a step, and for adding a cached row to the gradient.
cdef double STEP_COST = 1, READ_COST = 0.5
# Cycles per entry above which a kernel is computed only in batches, and every row is cached.
cdef double COSTLY = T("COSTLY", 8)

cdef Py_ssize_t SMALLEST_WORKING_SET = int(T("QMIN", 256))
cdef Py_ssize_t LARGEST_WORKING_SET = int(T("QMAX", 1024))
cdef Py_ssize_t COSTLY_WORKING_SET = int(T("QC", 128))
cdef Py_ssize_t WHOLE = int(T("WHOLE", 1536))
cdef Py_ssize_t STEPS_PER_VARIABLE = int(T("SPV", 10))
cdef bint TRACE = T("TRACE", 0)
from libc.stdio cimport printf


cdef class Optimiser(Worker):
    def __init__(self, crew, index, Kernel kernel, Py_ssize_t cache_size):
        super().__init__(crew, index, scratch_size(kernel))
        self.kernel = kernel
        self.level_rows = KernelRows(kernel, cache_size)
        self.block_rows = KernelRows(kernel, (LARGEST_WORKING_SET + STRIP) ** 2 * sizeof(double))

    cdef int optimise(self, Level *level, double tol, double deadline) except -1 nogil:
        """Run until the gap is within `tol`, the status changes, or `work` reaches the deadline."""
        cdef WorkingSet chosen
        cdef double before, share, wasted = 0
        cdef bint small = level.n <= (COSTLY_WORKING_SET if self.is_costly() else WHOLE)
        mark = self.arena.mark
        start_working_set(&chosen, level, LARGEST_WORKING_SET, self.arena)
        while (
            gap(level) > max(tol, self.resolution)
            and self.progress.status == RUNNING
            and self.work < deadline
        ):
            share = active_share(level) if self.shrinking and level.n > 4 * STRIP else 1
            # Shrinking loses the cached rows. Rent or buy: pay that once as much has been wasted.
            if share < SHRINK_BELOW and (
                self.level_rows.level != level
                or wasted >= RENT * self.kernel.cost * level.n_free * level.n
            ):
                self.descend(level, tol, deadline)
                wasted = 0
                continue
            before = self.work
            if TRACE: printf("n %ld free %ld gap %g share %.2f steps %ld work %.0fM\n", level.n, level.n_free, gap(level), share, self.progress.n_steps, self.work / 1e6)
            if small:
                self.run_whole_round(level, tol)
            else:
                self.run_round(level, &chosen, tol)
            wasted += (1 - share) * (self.work - before)
            self.progress.violation = gap(level)
        self.arena.mark = mark
        return 0

    cdef int descend(self, Level *level, double tol, double deadline) except -1 nogil:
        cdef Level active
        cdef double price = self.kernel.cost * (level.n_free + STRIP) * level.n
        mark = self.arena.mark
        extract_active(&active, level, self.arena)
        self.optimise(&active, tol, min(deadline, self.work + PATIENCE * price))
        self.level_rows.level = NULL
        self.work += self.kernel.cost * merge_back(
            level, &active, self, self.kernel, self.precision
        )
        if TRACE: printf("back at n %ld gap %g work %.0fM\n", level.n, gap(level), self.work / 1e6)
        self.arena.mark = mark
        return 0

    cdef int run_round(self, Level *level, WorkingSet *chosen, double tol) except -1 nogil:
        cdef Level block
        self.bind(level)
        renew(chosen, level, self.working_set_size(level), self.arena)
        mark = self.arena.mark
        extract(&block, level, chosen.members, chosen.count, self.arena)
        self.block_rows.bind(self, &block, self.precision, self.crew.size if self.is_costly() else 1)
        if self.is_costly():
            self.block_rows.fill_from(self, self.level_rows)
        self.step(self.block_rows, max(tol / 2, ROUND_REDUCTION * gap(level)))
        self.apply(level, block.origin, block.coef, block.n)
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
        self.step(self.level_rows, max(tol, ROUND_REDUCTION * gap(level)))
        for i in range(level.n):
            if level.coef[i] != other[i]:
                coef, other[i] = other[i], level.coef[i]
                assign(level, i, coef)
        self.apply(level, NULL, other, level.n)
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
        """Give these variables (NULL for all) new coefficients, and update the gradient."""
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
            n_moved += 1
            # A variable that was zero has most likely no row yet, and needs one in any case.
            self.work += level.n * (READ_COST + (0.25 * self.kernel.cost if level.coef[i] == 0 else 0))
            self.progress.n_support += (coef[k] != 0) - (level.coef[i] != 0)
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
        return 0

    cdef int bind(self, Level *level) except -1 nogil:
        if self.level_rows.level != level or self.level_rows.precision != self.precision:
            self.level_rows.bind(self, level, self.precision, self.crew.size if level.n > WHOLE else 1)
        return 0

    cdef bint is_costly(self) noexcept nogil:
        return self.kernel.cost > COSTLY

    cdef Py_ssize_t working_set_size(self, const Level *level) noexcept nogil:
        if self.is_costly():
            return COSTLY_WORKING_SET
        return max(SMALLEST_WORKING_SET, min(<Py_ssize_t> (QF * level.n_free) // STRIP * STRIP, LARGEST_WORKING_SET))
