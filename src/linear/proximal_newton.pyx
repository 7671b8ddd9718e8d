"""A proximal Newton method for  minimise |w|₁ + loss(Xw),  with a squared loss.

Yuan, Ho and Lin, "An improved GLMNET for L1-regularized logistic regression" (2012). Each iteration
minimises the penalty plus the loss's local quadratic, over the columns in use and those that most
violate the optimality conditions.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, copysign, fabs
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastsvm._core.linear.design_matrix cimport DesignMatrix
from fastsvm._core.linear.lasso cimport Lasso, column_scale
from fastsvm._core.linear.linear_method cimport LinearMethod
from fastsvm._core.linear.linear_problem cimport LinearProblem
from fastsvm._core.linear.losses cimport Loss, Trial

import numpy as np

# Under a large C the steps from w = 0 are tiny, so |w|₁ gets a factor that falls to 1 in stages.
cdef double FIRST_PENALTY = 0.03  # the first factor, as a share of the largest gradient
cdef double PENALTY_FALL = 3  # what it is divided by after each stage
cdef double STAGE_GAP = 0.3  # a stage ends when its own relative duality gap is below this

# A subproblem is solved when its sweeps have cut the violation to this share.
cdef double SUBPROBLEM_TOLERANCE = 0.2

# Steps on the face get this multiple of the sweeps' work.
cdef double FACE_SHARE = 3

cdef double ROUNDING = 64 * DBL_EPSILON  # a smaller relative change means nothing
cdef double LINE_TOLERANCE = 1e-2  # the relative accuracy of the bisection

cdef enum:
    MIN_NEWCOMERS = 100  # the working set may double, and may always take so many new columns
    TURNS_PER_FACE = 6  # between two tries of a step on the face. A turn extrapolates and sweeps.
    MAX_TURNS = 400  # for one subproblem
    EAGERNESS = 6  # the Hessian is formed so many times sooner if the last subproblem needed it
    N_GROUPS = 20  # of columns by their number of entries, with all longer ones in the last
    MAX_HALVINGS = 60  # of a bisection, which then has no digits left to find
    MAX_STALLS = 10  # iterations in a row that may fail to improve either bound


@cython.final
cdef class ProximalNewton(LinearMethod):
    """An iteration solves one `Lasso` subproblem roughly, and searches along its step."""

    cdef Loss loss
    cdef Lasso lasso
    cdef double[::1] change  # X times the step
    cdef uint8_t[::1] is_paying  # for each row, whether it has a loss, and so curvature
    cdef Py_ssize_t[::1] order  # in which a sweep visits the working set
    cdef Py_ssize_t[N_GROUPS + 1] group_starts  # in `order`: see `group_by_length`
    cdef double penalty  # this stage's factor on |w|₁, or 0 before the first
    cdef double spread  # upper - lower, after the last iteration
    cdef Py_ssize_t n_stalls  # iterations in a row that have not narrowed it

    def __init__(self, LinearProblem problem not None, DesignMatrix transposed, max_order, seed):
        super().__init__(problem, seed)
        if (transposed.n_rows, transposed.n_columns) != (self.X.n_columns, self.X.n_rows):
            raise ValueError("The two matrices are not each other's transpose.")
        self.loss, self.lasso = problem.loss, Lasso(self.X, transposed, self.meter, max_order)
        self.change, self.is_paying = np.zeros(self.X.n_rows), np.empty(self.X.n_rows, np.uint8)
        self.order, self.spread = np.empty(self.X.n_columns, np.intp), INFINITY

    cdef int resume(self) except -1 nogil:
        """The loss's gradient is -X'b, and is kept in the problem's `sums`."""
        cdef double *dual_coef = &self.problem.dual_coef[0]
        self.X.multiply(&self.problem.w[0], 1, &self.problem.predictions[0], self.meter)
        self.loss_slope(0)
        self.X.combine(dual_coef, 1, &self.problem.sums[0], self.meter)
        self.problem.offer_dual(dual_coef, &self.problem.sums[0])
        return self.problem.offer_primal()

    cdef bint iterate(self) except -1 nogil:
        cdef Py_ssize_t i, row, column
        cdef double *w = &self.problem.w[0]
        cdef double step, length, spread
        self.choose_penalty()
        self.select_working_set()
        for row in range(self.X.n_rows):
            self.lasso.curvature[row] = 2 * self.loss.cost[row] * self.is_paying[row]
        self.solve_subproblem()
        memset(&self.change[0], 0, self.X.n_rows * sizeof(double))
        for i in range(self.lasso.size):
            column = self.lasso.columns[i]
            if self.lasso.w[i] != w[column]:
                step = (self.lasso.w[i] - w[column]) * column_scale(self.X, column)
                self.lasso.transposed.add(column, step, &self.change[0])
                self.meter.spend(self.lasso.transposed.row_work)
        length = self.line_search()
        for i in range(self.lasso.size):
            w[self.lasso.columns[i]] = self.weight_at(i, length)
        self.resume()
        spread = self.problem.upper - self.problem.lower
        self.n_stalls = 0 if spread < self.spread else self.n_stalls + 1
        self.spread = spread
        if self.n_stalls >= MAX_STALLS and self.penalty > 1:
            self.penalty, self.n_stalls = max(self.penalty / PENALTY_FALL, 1), 0
        return self.n_stalls < MAX_STALLS

    cdef void choose_penalty(self) noexcept nogil:
        cdef Py_ssize_t j
        cdef double largest = 0, objective, bound
        for j in range(self.X.n_columns):
            largest = max(largest, fabs(self.problem.sums[j]))
        if self.penalty == 0:
            self.penalty = max(FIRST_PENALTY * largest, 1)
        elif self.penalty > 1:
            objective = self.objective_at(0)
            bound = self.loss.dual_value(&self.problem.dual_coef[0], min(self.penalty / largest, 1))
            if objective - bound < STAGE_GAP * objective:
                self.penalty = max(self.penalty / PENALTY_FALL, 1)

    cdef void select_working_set(self) noexcept nogil:
        cdef const double *w = &self.problem.w[0]
        cdef const double *sums = &self.problem.sums[0]
        cdef double *pulls = &self.lasso.gradient[0]
        cdef Py_ssize_t j, n_used = 0, n_violators = 0, size = 0
        cdef double least = self.penalty * (1 + ROUNDING)
        for j in range(self.X.n_columns):
            pulls[n_violators] = fabs(sums[j])
            n_violators += w[j] == 0 and fabs(sums[j]) > least
            n_used += w[j] != 0
        cdef double threshold = threshold_for(
            pulls, n_violators, max(n_used, MIN_NEWCOMERS), least
        )
        for j in range(self.X.n_columns):
            if w[j] != 0 or fabs(sums[j]) > threshold:
                self.lasso.columns[size] = j
                self.lasso.w[size], self.lasso.gradient[size] = w[j], -sums[j]
                size += 1
        self.lasso.size, self.lasso.penalty = size, self.penalty

    cdef int solve_subproblem(self) except -1 nogil:
        """Sweeps and steps on the face take turns. `credit` is the work due to the latter."""
        cdef Py_ssize_t turn
        cdef double start = self.meter.spent, goal = 0, violation = 0, credit = 0, before
        # The Hessian is formed once the sweeps have cost as much, or sooner if they did last time.
        cdef double eagerness = EAGERNESS if self.lasso.has_hessian else 1
        self.lasso.begin()
        self.group_by_length()
        for turn in range(MAX_TURNS):
            if eagerness * (self.meter.spent - start) >= self.lasso.hessian_work():
                self.lasso.form_hessian()
                credit += self.meter.spent - start
            before = self.meter.spent
            self.lasso.extrapolate(&self.order[0])
            self.shuffle_groups()
            violation = self.lasso.sweep(&self.order[0])
            goal = goal or SUBPROBLEM_TOLERANCE * violation
            credit += FACE_SHARE * (self.meter.spent - before)
            if turn % TURNS_PER_FACE == TURNS_PER_FACE - 1 or violation <= goal:
                credit -= self.settle_face(credit)
            # The duality gap is about the violation, so a long run need not go below `tol`.
            if violation <= max(goal, self.problem.tol / 2 if turn > TURNS_PER_FACE else 0):
                break
        return 0

    cdef double settle_face(self, double credit) except -1 nogil:
        """Step on the face until it stops shrinking, if one step is within `credit`.

        On nearly parallel columns, a sweep would bring back every weight that an unfinished run
        had dropped. So a run may take as much work as the whole fit has so far. Returns that work.
        """
        cdef double start = self.meter.spent, budget = credit
        while self.lasso.step_on_face(budget):
            budget = credit + start - (self.meter.spent - start)
        return self.meter.spent - start

    cdef void group_by_length(self) noexcept nogil:
        """Short sparse columns spend most of their time on mispredicted ends of loops.

        A sweep therefore takes the columns of each short length together, and the rest last.
        """
        cdef Py_ssize_t i, group, column, length, filled = 0
        cdef const Py_ssize_t *starts = &self.lasso.transposed.starts[0]
        for group in range(N_GROUPS):
            self.group_starts[group] = filled
            for i in range(self.lasso.size):
                column = self.lasso.columns[i]
                length = starts[column + 1] - starts[column]
                if min(length, N_GROUPS - 1) == group:
                    self.order[filled] = i
                    filled += 1
        self.group_starts[N_GROUPS] = filled

    cdef void shuffle_groups(self) noexcept nogil:
        cdef Py_ssize_t group, first
        for group in range(N_GROUPS):
            first = self.group_starts[group]
            self.shuffle(&self.order[0] + first, self.group_starts[group + 1] - first)

    cdef double weight_at(self, Py_ssize_t i, double length) noexcept nogil:
        return (1 - length) * self.problem.w[self.lasso.columns[i]] + length * self.lasso.w[i]

    cdef double objective_at(self, double length) noexcept nogil:
        cdef Py_ssize_t i
        cdef double size = 0
        cdef double *predictions = &self.lasso.trial_image[0]
        for i in range(self.lasso.size):
            size += fabs(self.weight_at(i, length))
        for i in range(self.X.n_rows):
            predictions[i] = self.problem.predictions[i] + length * self.change[i]
        return self.penalty * size + self.loss.value(predictions, 1, NULL)

    cdef double loss_slope(self, double length) noexcept nogil:
        """Also sets the dual coefficients, and which rows pay."""
        cdef Trial trial = Trial(
            &self.problem.predictions[0], &self.change[0], length, &self.change[0], 0
        )
        return self.loss.respond(trial, &self.problem.dual_coef[0], &self.is_paying[0]).slope

    cdef double line_search(self) except -1 nogil:
        """The whole step, whose zeros are exact, if it does no harm. Else the best length."""
        cdef Py_ssize_t i
        cdef double low = 0, high = 1, middle, slope, before = self.objective_at(0)
        if self.objective_at(1) <= before * (1 + ROUNDING):
            return 1
        for _ in range(MAX_HALVINGS):
            middle = (low + high) / 2
            slope = self.loss_slope(middle)
            for i in range(self.lasso.size):
                slope += copysign(self.penalty, self.weight_at(i, middle)) * (
                    self.lasso.w[i] - self.problem.w[self.lasso.columns[i]]
                )
            low, high = (middle, high) if slope < 0 else (low, middle)
            self.meter.spend(5 * (self.X.n_rows + self.lasso.size))
            # Just past the minimum, the row that blocks the way is part of the next Hessian.
            if high - low < LINE_TOLERANCE * high and self.objective_at(high) < before:
                return high
        return low


cdef double threshold_for(
    const double *values, Py_ssize_t size, Py_ssize_t wanted, double low
) noexcept nogil:
    """A threshold, from `low` up, that about `wanted` of the values exceed, or more if they tie."""
    cdef Py_ssize_t i, above, count = size
    cdef double high = low, middle
    for i in range(size):
        high = max(high, values[i])
    for _ in range(MAX_HALVINGS):
        if count < wanted * 1.25:
            break
        middle, above = (low + high) / 2, 0
        for i in range(size):
            above += values[i] > middle
        if above >= wanted:
            low, count = middle, above
        else:
            high = middle
    return low
