"""The entrance to the solver: takes a batch of problems (see level.pyx) to certified solutions.

    solver       start, precision, certificate, folds
      rounds       working_set -> steps -> gradient update -> momentum; shrinking, which recurses
        kernel_rows  row_cache
          kernel       formula_kernel (points, inverted_index), stored, callback
            loops        the vector loops, in simd/
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy

from fastsvm._core.certificate cimport Audit, correct_gradient
from fastsvm._core.crew cimport Crew
from fastsvm._core.kernel cimport Kernel
from fastsvm._core.level cimport Level, extract, gap, multiplier, refresh
from fastsvm._core.loops cimport FLOAT32, FLOAT64, Precision
from fastsvm._core.rounds cimport DIVERGED, OPTIMAL, RUNNING, STALLED, Optimiser, Progress
from fastsvm._core.start cimport make_feasible, rescale

# In float32 the solver aims this far inside `tol`, so that a usual drift needs no second attempt.
cdef double HEADROOM = 0.9
# A float64 gradient needs no check while the size of its terms, times this, is below `tol`.
cdef double NEGLIGIBLE_DRIFT = 1e6 * DBL_EPSILON

cdef enum:
    ATTEMPTS = 3  # at refining the solution, in each precision
    # Below this many variables, float64 costs less than float32 and its check.
    FEWEST_FOR_FLOAT32 = 200


@cython.final
cdef class Batch:
    """Typed views of the arrays in fastsvm._solver.problems, which documents them."""

    cdef const Py_ssize_t[::1] order, step_limits, starts, splits, rows, folds
    cdef const double[::1] linear, lower, upper, tol, diagonal, error_scale
    cdef const double[:, ::1] totals
    cdef double epsilon, fold_tol
    cdef bint gradient_known, warm
    cdef Precision precision
    cdef double[::1] coef, gradient, held_out
    cdef double[:, ::1] multipliers
    cdef double[:, :, ::1] fold_multipliers
    cdef Progress[::1] progress

    def __init__(self, gram, problems, solutions, folds, run):
        self.diagonal, self.error_scale = gram.diagonal, gram.error_scale
        self.starts, self.splits, self.rows = problems.starts, problems.splits, problems.rows
        self.linear, self.lower, self.upper = problems.linear, problems.lower, problems.upper
        self.totals, self.epsilon, self.tol = problems.totals, problems.epsilon, problems.tol
        self.order, self.step_limits = run.pending, run.step_limits
        self.coef, self.gradient = solutions.coef, solutions.gradient
        self.multipliers, self.progress = solutions.multipliers, solutions.progress
        self.gradient_known, self.warm = run.gradient_known, run.rescale
        self.precision = FLOAT32 if run.float32 else FLOAT64
        self.folds, self.fold_tol = folds.numbers, folds.tol
        self.held_out, self.fold_multipliers = folds.held_out, folds.multipliers


@cython.final
cdef class Solver(Optimiser):
    cdef Batch batch
    cdef Level level
    cdef Py_ssize_t problem, offset  # the one in hand, and its first variable in the batch

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        cdef Py_ssize_t i, s, origin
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
        for s in range(2):
            self.batch.multipliers[self.problem, s] = multiplier(&self.level, &self.level.sides[s])
        self.progress.violation = max(gap(&self.level), 0)
        cdef bint wants_folds = self.batch.fold_multipliers.shape[1] > 0
        if wants_folds and status == OPTIMAL and not self.batch.gradient_known:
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
        for i in range(n):
            everything[i] = i
        self.level_rows.level = NULL
        self.precision = self.batch.precision if n >= FEWEST_FOR_FLOAT32 else FLOAT64
        self.work, self.has_leapt = 0, False
        return extract(&self.level, &given, everything, n, self.arena)

    cdef int start(self) except -1 nogil:
        cdef Level *level = &self.level
        cdef const double *linear = &self.batch.linear[self.offset]
        cdef double *coef = self.copy(level.coef)
        cdef Py_ssize_t i
        make_feasible(coef, level, &self.batch.totals[self.problem, 0])
        if not self.batch.gradient_known:
            for i in range(level.n):
                level.coef[i], level.gradient[i] = 0, linear[max(level.origin[i], 0)]
            refresh(level)
        self.move_to(level, coef)
        if self.batch.warm:
            rescale(level, linear)
        self.progress.n_support = level.n_support
        return 0

    cdef Py_ssize_t converge(self, double tol) except -1 nogil:
        """In float32 where that is allowed, and in float64 if it does not get there."""
        cdef Py_ssize_t status = self.refine(tol)
        if status == OPTIMAL or self.precision == FLOAT64:
            return status
        cdef Audit audit = self.audit(INFINITY)  # puts every row in doubt
        self.precision = FLOAT64
        correct_gradient(&audit, &self.level, tol, self, self.kernel)
        return self.refine(tol) if status == STALLED else status

    cdef Py_ssize_t refine(self, double tol) except -1 nogil:
        """Optimise and check in turn."""
        cdef Audit audit = self.audit(0)
        cdef Py_ssize_t _, status
        cdef bint is_rough = self.precision == FLOAT32
        for _ in range(ATTEMPTS):
            self.progress.status, self.resolution = RUNNING, 0
            self.optimise(&self.level, HEADROOM * tol if is_rough else tol, INFINITY)
            status = self.progress.status
            if is_rough and (status != RUNNING or self.resolution > tol):
                return STALLED if status == RUNNING else status
            if self.may_have_drifted(tol):
                correct_gradient(&audit, &self.level, tol, self, self.kernel)
            if gap(&self.level) <= tol and self.resolution <= tol and status != DIVERGED:
                return OPTIMAL
            if status != RUNNING and status != STALLED:
                return status
        return STALLED

    cdef inline Audit audit(self, double drift) noexcept nogil:
        return Audit(&self.batch.linear[self.offset], &self.batch.error_scale[0], drift)

    cdef bint may_have_drifted(self, double tol) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0, largest = 0
        if self.precision == FLOAT32 or self.batch.gradient_known or self.has_leapt:
            return True
        for i in range(self.level.n):
            total += fabs(self.level.coef[i])
            largest = max(largest, fabs(self.diagonal[self.level.rows[i]]))
        return not 0 < NEGLIGIBLE_DRIFT * total * largest < tol

    cdef int cross_validate(self) except -1 nogil:
        """Solve without each fold in turn, starting from the solution and with its cached rows.

        A held-out variable is fixed at zero, and its gradient then holds its prediction.
        """
        cdef Level *level = &self.level
        cdef Level solved = level[0]
        cdef Progress *reported = self.progress
        cdef Progress unreported
        cdef Py_ssize_t fold, i, s, variable
        cdef double totals[2]
        cdef double tol = self.batch.fold_tol * self.batch.tol[self.problem]
        self.progress = &unreported
        level.coef, level.gradient = self.copy(level.coef), self.copy(level.gradient)
        level.lower, level.upper = self.copy(level.lower), self.copy(level.upper)
        cdef double *coef = self.copy(level.coef)
        for fold in range(self.batch.fold_multipliers.shape[1]):
            for i in range(level.n):
                level.coef[i], level.gradient[i] = solved.coef[i], solved.gradient[i]
                level.lower[i] = 0 if self.fold_of(i) == fold else solved.lower[i]
                level.upper[i] = 0 if self.fold_of(i) == fold else solved.upper[i]
                coef[i] = solved.coef[i]
            refresh(level)
            for s in range(2):
                totals[s] = self.batch.totals[self.problem, s] * kept_share(level, &solved)
            make_feasible(coef, level, totals)
            unreported = Progress(RUNNING, 0, 0, 0)
            self.move_to(level, coef)
            self.optimise(level, tol, INFINITY)
            if not gap(level) <= tol:
                break
            for i in range(level.n):
                if self.fold_of(i) == fold:
                    variable = self.offset + level.origin[i]
                    self.batch.held_out[variable] = self.batch.linear[variable] - level.gradient[i]
            for s in range(2):
                self.batch.fold_multipliers[self.problem, fold, s] = multiplier(
                    level, &level.sides[s]
                )
        self.progress = reported
        return 0

    cdef inline Py_ssize_t fold_of(self, Py_ssize_t i) noexcept nogil:
        cdef Py_ssize_t origin = self.level.origin[i]
        return -1 if origin < 0 else self.batch.folds[self.offset + origin]

    cdef double *copy(self, const double *values) except NULL nogil:
        return <double *> memcpy(
            self.arena.doubles(self.level.n), values, self.level.n * sizeof(double)
        )


cdef double kept_share(const Level *reduced, const Level *whole) noexcept nogil:
    """The share of its room between the bounds that each side has kept at least."""
    cdef Py_ssize_t s, i
    cdef double kept, room, share = 1
    for s in range(2):
        kept = room = 0
        for i in range(whole.sides[s].start, whole.sides[s].stop):
            kept += reduced.upper[i] - reduced.lower[i]
            room += whole.upper[i] - whole.lower[i]
        if room > 0:
            share = min(share, kept / room)
    return share


def solve(gram, problems, solutions, folds, settings, run, report):
    """Improve `solutions` in place. `report` is called now and then."""
    cdef Kernel kernel = gram.kernel
    cdef Batch batch = Batch(gram, problems, solutions, folds, run)
    cdef Crew crew = Crew(1 if kernel.serial else run.n_threads, report)
    cdef Py_ssize_t n_problems = len(batch.order)
    cdef Solver solver
    cache_size = settings.cache_bytes // min(crew.size, n_problems)
    workers = [Solver(crew, index, kernel, cache_size) for index in range(crew.size)]
    for solver in workers:
        solver.batch, solver.diagonal = batch, &batch.diagonal[0]
        solver.shrinking, solver.coef_limit = settings.shrinking, run.coef_limit
    crew.run(workers, n_problems)
