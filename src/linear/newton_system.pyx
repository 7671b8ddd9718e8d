"""The linear system of a Newton step:  (I + A' diag(stiffness) A) step = descent.

A is the rows with a free coefficient. With several outputs, such a row acts on the differences
among its free outputs. Conjugate gradients (Hestenes and Stiefel 1952) go first, for as long as a
Cholesky factor over the columns or over the free rows would take.
"""

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from fastsvm._core.linear.cholesky cimport (
    factorisation_work, inner_products_work, outer_products_work
)
from fastsvm._core.linear.design_matrix cimport inner
from fastsvm._core.linear.losses cimport stiffness

import numpy as np

# Conjugate gradients need only be rough, since the next step's quadratic is another one.
cdef double RESIDUAL_SHARE = 0.1

# Their preconditioner is I plus this share of the diagonal of A' diag(stiffness) A. The system has
# many eigenvalues of 1, which cost one step together, and the whole diagonal would scatter them.
cdef double DIAGONAL_SHARE = 0.01

cdef enum:
    USUAL_CONJUGATE_STEPS = 10  # they are not tried if a factor takes less work than so many
    MAX_CONJUGATE_STEPS = 500

# Subtracting rows from a Hessian with larger entries could cancel the penalty's 1 on its diagonal.
cdef double MAX_UPDATED_ENTRY = 1e10


@cython.final
cdef class NewtonSystem:
    """Solves the systems of successive steps, each in the way that should take least work."""

    def __init__(self, LinearProblem problem not None, Py_ssize_t max_order):
        self.problem, self.X, self.meter = problem, problem.X, problem.meter
        self.max_order, self.n_outputs = max_order, problem.loss.n_outputs
        self.matrix, self.rows = GramMatrix(self.meter), np.empty(self.X.n_rows, np.intp)
        self.stiffness, self.held = np.empty(self.X.n_rows), np.zeros(self.X.n_rows)
        self.scores, self.vectors = np.empty(self.n_outputs), np.empty((4, problem.w.shape[0]))

    cdef bint solve(
        self, const uint8_t *is_free, double damping, const double *descent, double *step
    ) except -1 nogil:
        """Returns False if the system has overflowed."""
        cdef Py_ssize_t row, k, n_free = 0, n_changed = 0
        cdef bint has_free
        for row in range(self.X.n_rows):
            has_free = False
            for k in range(self.n_outputs):
                has_free |= is_free[row * self.n_outputs + k]
            self.stiffness[row] = has_free * stiffness(self.problem.loss, row, damping)
            self.rows[n_free] = row
            n_free += has_free
            n_changed += self.stiffness[row] != self.held[row]
        self.is_free, self.n_free = is_free, n_free

        cdef bint updates = self.holds_hessian and n_changed < n_free
        cdef double by_columns = INFINITY, by_rows = INFINITY
        if self.n_outputs == 1 and self.X.n_columns <= self.max_order:
            by_columns = factorisation_work(self.X.n_columns) + outer_products_work(
                self.X, n_changed if updates else n_free
            )
        if self.n_outputs == 1 and n_free <= self.max_order and n_free < self.X.n_columns:
            by_rows = factorisation_work(n_free) + inner_products_work(self.X, n_free)
        cdef double budget = min(by_columns, by_rows), start = self.meter.spent
        cdef double usual = USUAL_CONJUGATE_STEPS * 2 * n_free * self.X.row_work
        if max(usual, self.iterative_work) < budget:
            if self.solve_iteratively(budget, descent, step):
                return True
            self.iterative_work = 4 * (self.meter.spent - start)
        if by_rows < by_columns:
            return self.solve_by_rows(step)
        return self.solve_by_columns(updates, descent, step)

    cdef bint solve_by_columns(
        self, bint updates, const double *descent, double *step
    ) except -1 nogil:
        cdef Py_ssize_t row, j, width = self.X.n_columns
        if updates:
            for row in range(self.X.n_rows):
                self.held[row] = self.stiffness[row] - self.held[row]
            self.matrix.add_outer_products(self.X, &self.held[0], 1)
            self.matrix.add_outer_products(self.X, &self.held[0], -1)
        else:
            self.matrix.reset(width)
            for j in range(width):
                self.matrix.diagonal[j] = 1
            self.matrix.add_outer_products(self.X, &self.stiffness[0], 1)
        memcpy(&self.held[0], &self.stiffness[0], self.X.n_rows * sizeof(double))
        self.holds_hessian = True
        for j in range(width):
            self.holds_hessian &= self.matrix.diagonal[j] < MAX_UPDATED_ENTRY
            step[j] = descent[j]
        if not self.matrix.factorise():
            return False
        self.matrix.solve(step)
        return True

    cdef bint solve_by_rows(self, double *step) except -1 nogil:
        """Solve for the free rows' new coefficients, from which the new w is a plain sum.

        Woodbury's formula for the step would cancel under a large C.
        """
        cdef Py_ssize_t i, j, row, width = self.X.n_columns
        cdef const double *w = &self.problem.w[0]
        cdef const double *dual_coef = &self.problem.dual_coef[0]
        cdef double *new_coef = &self.held[0]
        cdef double *free_coef = &self.vectors[0, 0]
        self.holds_hessian = False
        for row in range(self.X.n_rows):
            new_coef[row] = 0 if self.is_free[row] else dual_coef[row]
        self.X.combine(new_coef, 1, step, self.meter)
        for j in range(width):
            step[j] -= w[j]
        self.matrix.set_inner_products(self.X, &self.rows[0], self.n_free, NULL)
        for i in range(self.n_free):
            row = self.rows[i]
            self.matrix.diagonal[i] += 1 / self.stiffness[row]
            free_coef[i] = dual_coef[row] / self.stiffness[row] - self.X.dot(row, step)
            self.meter.spend(self.X.row_work)
        if not self.matrix.factorise():
            return False
        self.matrix.solve(free_coef)
        for i in range(self.n_free):
            self.X.add(self.rows[i], free_coef[i], step)
            self.meter.spend(self.X.row_work)
        return True

    cdef bint solve_iteratively(
        self, double budget, const double *descent, double *step
    ) except -1 nogil:
        """Returns False if the work has exceeded `budget`."""
        cdef Py_ssize_t i, j, k, row, size = self.vectors.shape[1]
        cdef double *residual = &self.vectors[0, 0]
        cdef double *direction = &self.vectors[1, 0]
        cdef double *product = &self.vectors[2, 0]
        cdef double *scaling = &self.vectors[3, 0]
        cdef double end = self.meter.spent + budget, norm = 0, previous, goal, length
        for j in range(size):
            scaling[j] = 1
        for i in range(self.n_free):
            row = self.rows[i]
            for k in range(self.n_outputs):
                if self.is_free[row * self.n_outputs + k]:
                    self.X.add_squares(
                        row, DIAGONAL_SHARE * self.stiffness[row], scaling + k * self.X.n_columns
                    )
                    self.meter.spend(self.X.row_work)
        for j in range(size):
            step[j], residual[j], scaling[j] = 0, descent[j], 1 / scaling[j]
            direction[j] = scaling[j] * residual[j]
            norm += direction[j] * residual[j]
        goal = RESIDUAL_SHARE * RESIDUAL_SHARE * norm
        for _ in range(MAX_CONJUGATE_STEPS):
            if not norm > goal:
                return True
            if self.meter.spent > end:
                return False
            self.multiply(direction, product)
            length, previous = norm / inner(direction, product, size), norm
            for j in range(size):
                step[j] += length * direction[j]
                residual[j] -= length * product[j]
                product[j] = scaling[j] * residual[j]
            norm = inner(product, residual, size)
            for j in range(size):
                direction[j] = product[j] + norm / previous * direction[j]
            self.meter.spend(3 * size)
        return budget == INFINITY

    cdef int multiply(self, const double *vector, double *product) except -1 nogil:
        cdef Py_ssize_t i, k, row, count, width = self.X.n_columns
        cdef const uint8_t *is_free
        cdef double mean
        memcpy(product, vector, self.n_outputs * width * sizeof(double))
        for i in range(self.n_free):
            row = self.rows[i]
            is_free, mean, count = self.is_free + row * self.n_outputs, 0, 0
            for k in range(self.n_outputs):
                if is_free[k]:
                    self.scores[k] = self.X.dot(row, vector + k * width)
                    mean, count = mean + self.scores[k], count + 1
            mean = mean / count if self.n_outputs > 1 else 0
            for k in range(self.n_outputs):
                if is_free[k]:
                    self.X.add(
                        row, self.stiffness[row] * (self.scores[k] - mean), product + k * width
                    )
            self.meter.spend(2 * count * self.X.row_work + self.n_outputs)
        return 0
