"""The compiled solver's entry point: a team of threads solves a batch of problems over one kernel.

Each problem is loaded from the batch's arrays, given a feasible start, handed to
src/smo/solver.pyx, and stored again. The Gram chooses the operator and the strategy.
"""

cimport cython

from fastsvm._core.runtime.thread_team cimport ThreadTeam
from fastsvm._core.simd.loops cimport FLOAT32, FLOAT64, Precision
from fastsvm._core.smo.certificate cimport Drift, restart
from fastsvm._core.smo.feasibility cimport make_feasible
from fastsvm._core.smo.solver cimport Problem, Solver
from fastsvm._core.smo.status cimport OPTIMAL, Progress
from fastsvm._core.smo.subproblem cimport Subproblem, extract, refresh
from fastsvm._core.strategies.folds cimport CrossValidation
from fastsvm._core.strategies.warm_start cimport best_factor, scale

cdef enum:
    FEWEST_FOR_FLOAT32 = 200  # variables, below which float64 costs less than float32 and its proof


@cython.final
cdef class Batch:
    """Typed views of the fields of Problems, Solutions and Run, in fastsvm/_dual/problems.py."""

    cdef const Py_ssize_t[::1] pending, step_limits, starts, splits, rows, order
    cdef const double[::1] linear, lower, upper, tol
    cdef const double[:, ::1] totals
    cdef double epsilon, relative_tol, factor
    cdef bint gradient_known, rescale
    cdef Precision precision
    cdef double[::1] coef, gradient, error
    cdef double[:, ::1] multipliers, tops
    cdef Progress[::1] progress
    cdef CrossValidation folds  # or None

    def __init__(self, problems, solutions, folds, settings, run):
        self.starts, self.splits, self.rows = problems.starts, problems.splits, problems.rows
        self.linear, self.lower, self.upper = problems.linear, problems.lower, problems.upper
        self.totals, self.epsilon, self.tol = problems.totals, problems.epsilon, problems.tol
        self.coef, self.gradient, self.error = solutions.coef, solutions.gradient, solutions.error
        self.multipliers, self.tops = solutions.multipliers, solutions.tops
        self.progress, self.relative_tol = solutions.progress, settings.relative_tol
        self.pending, self.step_limits, self.order = run.pending, run.step_limits, run.order
        self.gradient_known, self.factor, self.rescale = run.gradient_known, run.factor, run.rescale
        self.precision = FLOAT32 if run.float32 else FLOAT64
        self.folds = None if folds is None else CrossValidation(folds)


@cython.final
cdef class BatchWorker(Solver):
    """A solver whose tasks are the batch's pending problems."""

    cdef Batch batch

    cdef int perform(self, Py_ssize_t task) except -1 nogil:
        cdef Py_ssize_t index = self.batch.pending[task], first = self.batch.starts[index]
        mark = self.arena.mark
        self.load(index, first)
        self.start()
        cdef Py_ssize_t status = self.converge()
        self.store(first)
        if self.batch.folds is not None and status == OPTIMAL and not self.progress.is_constant:
            self.batch.folds.run(self, index, first)
        self.progress.status = status
        self.K.release()
        self.arena.mark = mark
        return 0

    cdef int load(self, Py_ssize_t index, Py_ssize_t first) except -1 nogil:
        """Take this problem in hand. `first` is its first variable in the batch's arrays."""
        cdef Py_ssize_t i, n = self.batch.starts[index + 1] - first
        cdef Py_ssize_t *everything = self.arena.indices(n)
        cdef Subproblem given  # the batch's arrays, with just the fields that `extract` reads
        given.sides[0].stop = self.batch.splits[index] - first
        given.epsilon = self.batch.epsilon
        given.rows = <Py_ssize_t *> &self.batch.rows[first]
        given.lower = <double *> &self.batch.lower[first]
        given.upper = <double *> &self.batch.upper[first]
        given.coef, given.gradient = &self.batch.coef[first], &self.batch.gradient[first]
        given.error = &self.batch.error[first]
        for i in range(n):
            everything[i] = i if self.batch.order is None else self.batch.order[first + i] - first
        extract(&self.whole, &given, everything, n, self.arena)
        self.problem = Problem(
            &self.batch.linear[first], &self.batch.totals[index, 0], self.batch.tol[index],
            self.batch.relative_tol, &self.batch.multipliers[index, 0], &self.batch.tops[index, 0]
        )
        self.progress, self.max_steps = &self.batch.progress[index], self.batch.step_limits[index]
        self.K.precision = self.batch.precision
        if n < FEWEST_FOR_FLOAT32 and not self.K.lacks_float64:
            self.K.precision = FLOAT64
        self.work = 0
        self.drift = Drift(&self.K.lengths[0], self.arena.doubles(self.whole.n), 0, 0)
        return 0

    cdef int start(self) except -1 nogil:
        """Move to a feasible point near the given coefficients, with its gradient."""
        cdef Subproblem *sub = &self.whole
        if self.batch.factor != 1:
            scale(sub, self.batch.factor, self.problem.linear, self.drift.lengths)
        mark = self.arena.mark
        cdef double *coef = self.arena.copy_of(sub.coef, sub.n)
        cdef Py_ssize_t i
        make_feasible(coef, sub, self.problem.totals)
        if not self.batch.gradient_known:  # start from b = 0, where the gradient is exactly p
            for i in range(sub.n):
                sub.coef[i] = sub.error[i] = 0
                sub.gradient[i] = self.problem.linear[max(sub.parent_index[i], 0)]
            refresh(sub)
        self.K.prepare(self, sub, not self.batch.gradient_known)
        restart(&self.drift, sub)
        self.move_to(sub, coef)
        if self.batch.rescale:
            self.update_errors()
            scale(
                sub, best_factor(sub, self.problem.linear), self.problem.linear, self.drift.lengths
            )
            restart(&self.drift, sub)
        self.progress.n_support = sub.n_support
        self.arena.mark = mark
        return 0

    cdef void store(self, Py_ssize_t first) noexcept nogil:
        cdef Py_ssize_t i, variable
        for i in range(self.whole.end):
            if self.whole.parent_index[i] >= 0:
                variable = first + self.whole.parent_index[i]
                self.batch.coef[variable] = self.whole.coef[i]
                self.batch.gradient[variable] = self.whole.gradient[i]
                self.batch.error[variable] = self.whole.error[i]


def solve(gram, problems, solutions, folds, settings, run, report):
    """Improve `solutions` in place. `report` is called now and then."""
    cdef Batch batch = Batch(problems, solutions, folds, settings, run)
    cdef Py_ssize_t n_problems = len(batch.pending)
    cdef int n_threads = 1 if gram.is_serial else run.n_threads
    n_busy, cache_bytes = gram.share_cache(
        settings.cache_bytes, min(n_threads, n_problems), int(problems.sizes[run.pending[0]])
    )
    cdef ThreadTeam team = ThreadTeam(n_threads, report, n_busy)
    cdef BatchWorker worker
    budgets = cache_bytes, gram.pack_bytes // n_busy
    workers = [
        BatchWorker(team, index, gram.operator(*budgets), gram.strategy())
        for index in range(team.size)
    ]
    for worker in workers:
        worker.batch = batch
        worker.shrinking, worker.coef_limit = settings.shrinking, run.coef_limit
    team.run(workers, n_problems)
    for worker in workers:
        worker.K.finish()
