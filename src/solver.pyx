"""The entrance to the solver: takes a batch of problems (see level.pyx) to certified solutions.

    solver       start, precision, certificate, folds
      rounds       working_set -> steps -> gradient update -> momentum; shrinking, which recurses
        kernel_rows  row_cache
          kernel       formula_kernel (points, inverted_index), stored, callback
            loops        the vector loops, in simd/
"""

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from fastsvm._core.bounded_product cimport BoundedProduct
from fastsvm._core.certificate cimport (
    Drift, SlopeBounds, bound_errors, bound_slopes, recompute_doubtful, reset_errors
)
from fastsvm._core.crew cimport Crew
from fastsvm._core.kernel cimport Kernel
from fastsvm._core.level cimport Level, extract, gap, multiplier, refresh
from fastsvm._core.loops cimport FLOAT32, FLOAT64, Precision
from fastsvm._core.rounds cimport DIVERGED, OPTIMAL, RUNNING, STALLED, Optimiser, Progress
from fastsvm._core.start cimport make_feasible, rescale, snap_remainders, sums_hold

# In float32 the solver aims this far inside `tol`, so that a usual error needs no second attempt.
cdef double HEADROOM = 0.9
# A side's sum may miss its total by this share of its terms. Steps seldom let it drift as far.
cdef double SUM_TOLERANCE = 1e-11
# A fold is solved to this share of its decisions' scale. They only feed a two-parameter fit, whose
# sampling error is larger by far.
cdef double FOLD_SHARE = 0.05
# Stretching a class's bounds moves all its bounded coefficients, at a kernel row each.
# A stretch within this share of 1 is skipped while the class has this share of room to spare.
cdef double SLIGHT_STRETCH = 0.02, AMPLE_ROOM = 0.1

cdef enum:
    ATTEMPTS = 3  # in each precision, not counting those that halve the proved violation
    # Below this many variables, float64 costs less than float32 and its proof.
    FEWEST_FOR_FLOAT32 = 200


@cython.final
cdef class Batch:
    """Typed views of the arrays in fastsvm._solver.problems, which documents them."""

    cdef const Py_ssize_t[::1] order, step_limits, starts, splits, rows, folds
    cdef const double[::1] linear, lower, upper, tol, diagonal, lengths
    cdef const double[:, ::1] totals, error_factors, fold_shares
    cdef const double[:, :, ::1] fold_stretches
    cdef double epsilon, tightest_fold_tol, loosest_fold_tol
    cdef bint gradient_known, warm
    cdef Precision precision
    cdef BoundedProduct product
    cdef double[::1] coef, gradient, held_out
    cdef double[:, ::1] multipliers, tops
    cdef double[:, :, ::1] fold_multipliers
    cdef Progress[::1] progress

    def __init__(self, gram, problems, solutions, folds, run):
        self.diagonal, self.product = gram.diagonal, gram.product
        self.lengths, self.error_factors = gram.bounds.lengths, gram.bounds.error_factors
        self.starts, self.splits, self.rows = problems.starts, problems.splits, problems.rows
        self.linear, self.lower, self.upper = problems.linear, problems.lower, problems.upper
        self.totals, self.epsilon, self.tol = problems.totals, problems.epsilon, problems.tol
        self.order, self.step_limits = run.pending, run.step_limits
        self.coef, self.gradient = solutions.coef, solutions.gradient
        self.multipliers, self.tops = solutions.multipliers, solutions.tops
        self.progress = solutions.progress
        self.gradient_known, self.warm = run.gradient_known, run.rescale
        self.precision = FLOAT32 if run.float32 else FLOAT64
        if folds is None:
            self.folds = None
            return
        self.folds, self.fold_shares = folds.numbers, folds.shares
        self.fold_stretches = folds.stretches
        self.tightest_fold_tol, self.loosest_fold_tol = folds.tightest_tol, folds.loosest_tol
        self.held_out, self.fold_multipliers = folds.held_out, folds.multipliers


@cython.final
cdef class Solver(Optimiser):
    cdef Batch batch
    cdef Level level
    cdef Py_ssize_t problem, offset  # the one in hand, and its first variable in the batch

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        cdef Py_ssize_t i, origin
        mark = self.arena.mark
        self.problem = self.batch.order[task]
        self.offset = self.batch.starts[self.problem]
        self.progress = &self.batch.progress[self.problem]
        self.max_steps = self.batch.step_limits[self.problem]
        self.load()
        self.start()
        cdef Py_ssize_t status = self.converge(self.batch.tol[self.problem])
        for i in range(self.level.n):
            origin = self.level.origin[i]
            if origin >= 0:
                self.batch.coef[self.offset + origin] = self.level.coef[i]
                self.batch.gradient[self.offset + origin] = self.level.gradient[i]
        if self.batch.folds is not None and status == OPTIMAL and not self.batch.gradient_known:
            self.cross_validate()
        self.progress.status = status
        self.arena.mark = mark
        return 0

    cdef int load(self) except -1 nogil:
        cdef Py_ssize_t i, first = self.offset, n = self.batch.starts[self.problem + 1] - first
        cdef Py_ssize_t *everything = self.arena.indices(n)
        cdef Level given
        given.sides[0].stop = self.batch.splits[self.problem] - first
        given.epsilon = self.batch.epsilon
        given.rows = <Py_ssize_t *> &self.batch.rows[first]
        given.lower = <double *> &self.batch.lower[first]
        given.upper = <double *> &self.batch.upper[first]
        given.coef, given.gradient = &self.batch.coef[first], &self.batch.gradient[first]
        given.error = given.gradient  # any values, until `start` sets them
        for i in range(n):
            everything[i] = i
        self.level_rows.level = NULL
        self.precision = self.batch.precision if n >= FEWEST_FOR_FLOAT32 else FLOAT64
        self.work = 0
        extract(&self.level, &given, everything, n, self.arena)
        self.drift = Drift(&self.batch.lengths[0], self.arena.doubles(self.level.n), 0, 0)
        return 0

    cdef int start(self) except -1 nogil:
        cdef Level *level = &self.level
        cdef const double *linear = &self.batch.linear[self.offset]
        mark = self.arena.mark
        cdef double *coef = self.copy(level.coef)
        cdef Py_ssize_t i
        make_feasible(coef, level, &self.batch.totals[self.problem, 0])
        if not self.batch.gradient_known:
            for i in range(level.n):
                level.coef[i], level.gradient[i] = 0, linear[max(level.origin[i], 0)]
            refresh(level)
        reset_errors(level, &self.drift, INFINITY if self.batch.gradient_known else 0)
        self.move_to(level, coef)
        if self.batch.warm:
            self.settle_drift()
            rescale(level, linear, self.drift.lengths)
            memcpy(self.drift.start, level.coef, level.n * sizeof(double))
        self.progress.n_support = level.n_support
        self.arena.mark = mark
        return 0

    cdef Py_ssize_t converge(self, double tol) except -1 nogil:
        """In float32 where that is allowed, and in float64 if it does not get there."""
        cdef Py_ssize_t status = self.refine(tol)
        if status == OPTIMAL or self.precision == FLOAT64:
            return status
        self.precision = FLOAT64
        reset_errors(&self.level, &self.drift, INFINITY)  # to be rid of float32's errors
        self.prove(tol)
        return self.refine(tol) if status == STALLED else status

    cdef Py_ssize_t refine(self, double tol) except -1 nogil:
        """Optimise and prove in turn."""
        cdef Py_ssize_t status, n_attempts = 0
        cdef bint is_rough = self.precision == FLOAT32
        cdef double violation, least = INFINITY, aim = HEADROOM * tol if is_rough else tol
        while n_attempts < ATTEMPTS:
            self.progress.status, self.resolution = RUNNING, 0
            self.optimise(&self.level, aim, INFINITY)
            status = self.progress.status
            if is_rough and (status != RUNNING or self.resolution > tol):
                return STALLED if status == RUNNING else status
            violation = self.prove(tol)
            if violation <= tol and status != DIVERGED:
                return OPTIMAL
            if status != RUNNING and status != STALLED:
                return status
            # Leave room for the errors that the proof must allow.
            aim = min(aim, max(tol - 2 * (violation - max(gap(&self.level), 0)), tol / 2))
            n_attempts += not violation < least / 2
            least = min(least, violation)
        return STALLED

    cdef double prove(self, double tol) except -1 nogil:
        """Record the multipliers, and an upper bound on their violation, which is also returned."""
        cdef Level *level = &self.level
        cdef Py_ssize_t s
        cdef SlopeBounds slopes
        cdef double centre, violation = 0
        self.clean_up(tol)
        self.settle_drift()
        recompute_doubtful(level, &self.batch.linear[self.offset], tol, self, self.batch.product)
        for s in range(2):
            slopes = bound_slopes(level, &level.sides[s])
            centre = multiplier(level, &level.sides[s])
            self.batch.multipliers[self.problem, s] = centre
            self.batch.tops[self.problem, s] = slopes.top
            violation = max(violation, max(slopes.top, centre) - min(slopes.bottom, centre))
        self.progress.violation = violation
        return violation

    cdef int clean_up(self, double tol) except -1 nogil:
        """Undo what the steps' rounding has done to the sums, where it matters."""
        cdef Level *level = &self.level
        cdef const double *totals = &self.batch.totals[self.problem, 0]
        mark = self.arena.mark
        cdef double *coef = self.copy(level.coef)
        if not sums_hold(level, totals, SUM_TOLERANCE):
            make_feasible(coef, level, totals)
        elif level.n_free <= 2:
            snap_remainders(coef, level, SUM_TOLERANCE, self.diagonal, tol)
        self.move_to(level, coef)
        self.arena.mark = mark
        return 0

    cdef void settle_drift(self) noexcept nogil:
        cdef Py_ssize_t row = 0 if self.precision == FLOAT32 else 1
        bound_errors(&self.level, &self.drift, &self.batch.error_factors[row, 0])

    cdef int cross_validate(self) except -1 nogil:
        """Solve without each fold in turn, starting from the solution and with its cached rows.

        A held-out variable is fixed at zero, and its gradient then holds its prediction.
        """
        cdef Level *level = &self.level
        cdef Level solved = level[0]
        cdef Progress *reported = self.progress
        cdef Progress unreported
        cdef Py_ssize_t fold, i, s
        self.progress = &unreported
        level.coef, level.gradient = self.copy(level.coef), self.copy(level.gradient)
        level.lower, level.upper = self.copy(level.lower), self.copy(level.upper)
        for fold in range(self.batch.fold_multipliers.shape[1]):
            unreported = Progress(RUNNING, 0, 0, 0)
            self.start_fold(fold, &solved)
            if not self.solve_fold(fold):
                break
            for i in range(level.n):
                if self.fold_of(i) == fold:
                    self.batch.held_out[self.offset + level.origin[i]] = self.kernel_sum(i)
            for s in range(2):
                self.batch.fold_multipliers[self.problem, fold, s] = multiplier(
                    level, &level.sides[s]
                )
        self.progress = reported
        return 0

    cdef int start_fold(self, Py_ssize_t fold, const Level *solved) except -1 nogil:
        cdef Level *level = &self.level
        cdef Py_ssize_t i, s
        cdef double stretch
        cdef double stretches[2]
        cdef double totals[2]
        for s in range(2):
            stretches[s] = self.batch.fold_stretches[self.problem, fold, s]
            if fabs(stretches[s] - 1) < SLIGHT_STRETCH and spare_room(solved, s) > AMPLE_ROOM:
                stretches[s] = 1
        mark = self.arena.mark
        cdef double *coef = self.copy(solved.coef)
        for i in range(level.n):
            stretch = 0 if self.fold_of(i) == fold else stretches[solved.lower[i] < 0]
            level.coef[i], level.gradient[i] = solved.coef[i], solved.gradient[i]
            level.lower[i], level.upper[i] = stretch * solved.lower[i], stretch * solved.upper[i]
            if coef[i] == solved.lower[i] or coef[i] == solved.upper[i]:
                coef[i] *= stretch
        refresh(level)
        for s in range(2):
            totals[s] = self.batch.totals[self.problem, s]
            totals[s] *= self.batch.fold_shares[self.problem, fold]
        make_feasible(coef, level, totals)
        self.move_to(level, coef)
        self.arena.mark = mark
        return 0

    cdef bint solve_fold(self, Py_ssize_t fold) except -1 nogil:
        """Tighten the tolerance until it is small against the decisions. Tells if that worked."""
        cdef double tol = min(FOLD_SHARE, self.batch.loosest_fold_tol)
        while True:
            self.optimise(&self.level, tol, INFINITY)
            if not gap(&self.level) <= tol:
                return gap(&self.level) <= self.batch.tol[self.problem]
            if tol <= self.batch.tightest_fold_tol:
                return True
            tol = max(FOLD_SHARE * self.decision_scale(fold), self.batch.tightest_fold_tol)
            if gap(&self.level) <= 2 * tol:
                return True

    cdef double decision_scale(self, Py_ssize_t fold) noexcept nogil:
        """The spread of the held-out predictions, or NuSVC's margin if that is smaller."""
        cdef Level *level = &self.level
        cdef Py_ssize_t i, count = 0
        cdef double deviation, mean = 0, squares = 0, width = INFINITY
        for i in range(level.n):  # by Welford's update
            if self.fold_of(i) == fold:
                count += 1
                deviation = self.kernel_sum(i) - mean
                mean += deviation / count
                squares += deviation * (self.kernel_sum(i) - mean)
        if level.sides[1].start < level.sides[1].stop:
            width = fabs(multiplier(level, &level.sides[1]) - multiplier(level, &level.sides[0]))
        return min(sqrt(squares / max(count, 1)), width / 2)

    cdef inline double kernel_sum(self, Py_ssize_t i) noexcept nogil:
        """Entry i of Kb."""
        return self.batch.linear[self.offset + self.level.origin[i]] - self.level.gradient[i]

    cdef inline Py_ssize_t fold_of(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t origin = self.level.origin[i]
        return -1 if origin < 0 else self.batch.folds[self.offset + origin]

    cdef double *copy(self, const double *values) except NULL nogil:
        return <double *> memcpy(
            self.arena.doubles(self.level.n), values, self.level.n * sizeof(double)
        )


cdef double spare_room(const Level *level, bint is_negative) noexcept nogil:
    """The share of a class's bounds that its coefficients leave unused."""
    cdef Py_ssize_t i
    cdef double used = 0, room = 0
    for i in range(level.n):
        if (level.lower[i] < 0) == is_negative:
            used += fabs(level.coef[i])
            room += level.upper[i] - level.lower[i]
    return 1 - used / room


def solve(gram, problems, solutions, folds, settings, run, report):
    """Improve `solutions` in place. `report` is called now and then."""
    cdef Kernel kernel = gram.kernel
    cdef Batch batch = Batch(gram, problems, solutions, folds, run)
    cdef Crew crew = Crew(1 if kernel.serial else run.n_threads, report)
    cdef Py_ssize_t n_problems = len(batch.order), n_busy = min(crew.size, n_problems)
    cdef Solver solver
    budgets = settings.cache_bytes // n_busy, gram.pack_bytes // n_busy
    workers = [Solver(crew, index, kernel, *budgets) for index in range(crew.size)]
    for solver in workers:
        solver.batch, solver.diagonal = batch, &batch.diagonal[0]
        solver.shrinking, solver.coef_limit = settings.shrinking, run.coef_limit
    crew.run(workers, n_problems)
