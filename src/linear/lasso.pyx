"""The subproblem of the proximal Newton method, over a working set of columns A:

    minimise  gradient'd + d'Hd / 2 + penalty |w + d|₁,   with H = A' diag(curvature) A

Coordinate descent finds the signs (Friedman, Hastie and Tibshirani, "Regularization paths for
generalized linear models via coordinate descent", 2010). It crawls on correlated columns, so it
has momentum, and alternates with Newton steps on the *face*: the weights that are not zero, with
their signs fixed.
"""

cimport cython
from libc.float cimport DBL_EPSILON, DBL_MIN
from libc.math cimport INFINITY, copysign, fabs
from libc.string cimport memset

from fastsvm._core.linear.cholesky cimport (
    factorisation_work, inner_products_work, outer_products_work
)
from fastsvm._core.linear.design_matrix cimport column_at, entry_at, inner
from fastsvm._core.linear.momentum cimport momentum
from fastsvm._core.linear.losses cimport clip

import numpy as np

# Relative to the diagonal. It bounds the step along a direction in which the quadratic is flat.
cdef double RIDGE = 1e-10

# A step on the face that does not gain is divided by BACKTRACKING, and cut to at most MAX_OVERSHOOT
# times the length at which the first weight reaches zero.
cdef double BACKTRACKING = 4, MAX_OVERSHOOT = 64

cdef enum:  # the rows of `vectors`, each with an entry for each weight of the face
    SLOPE
    DIRECTION
    MOVE
    PRODUCT
    N_VECTORS


@cython.final
cdef class Lasso:
    """The moves that solve the subproblem. `ProximalNewton` decides when to make each."""

    def __init__(self, DesignMatrix X, DesignMatrix transposed, WorkMeter meter, max_order):
        self.X, self.transposed, self.meter, self.max_order = X, transposed, meter, max_order
        self.hessian, self.face_hessian = GramMatrix(meter), GramMatrix(meter)
        self.columns, self.slots, self.face = np.empty((3, X.n_columns), np.intp)
        self.w, self.gradient, self.diagonal, self.scales = np.empty((4, X.n_columns))
        self.image, self.trial_image = np.empty((2, max(X.n_rows, min(X.n_columns, max_order))))
        self.previous, self.extrapolated = np.empty((2, X.n_columns))
        self.curvature, self.vectors = np.empty(X.n_rows), np.empty((N_VECTORS, X.n_columns))

    cdef int begin(self) except -1 nogil:
        """Start from d = 0, once the working set, `w`, `gradient` and `curvature` are set."""
        cdef Py_ssize_t i, row, column, position, first, last, n_entries = 0
        cdef double total, entry
        for i in range(self.size):
            column, total = self.columns[i], 0
            first, last = self.transposed.starts[column], self.transposed.starts[column + 1]
            for position in range(first, last):
                entry = entry_at(self.transposed, position)
                row = column_at(self.transposed, column, position)
                total += entry * entry * self.curvature[row]
            n_entries += last - first
            self.scales[i] = column_scale(self.X, column)
            self.diagonal[i] = max(total * self.scales[i] * self.scales[i], DBL_MIN)
            self.meter.spend(self.transposed.row_work)
        self.has_hessian, self.column_work = False, 10 + n_entries / max(self.size, 1.0)
        self.restart()
        memset(&self.image[0], 0, self.image_size() * sizeof(double))
        return 0

    cdef double hessian_work(self) noexcept nogil:
        """The work of `form_hessian`, or infinity if that would not make products cheaper."""
        if self.has_hessian or self.size > min(self.max_order, 4 * self.column_work):
            return INFINITY
        return min(work_by_rows(self), inner_products_work(self.transposed, self.size))

    cdef int form_hessian(self) except -1 nogil:
        """Over all columns of X or over the working set, whichever is cheaper."""
        cdef Py_ssize_t i
        cdef bint by_rows = work_by_rows(self) < inner_products_work(self.transposed, self.size)
        if by_rows:
            self.hessian.reset(self.X.n_columns)
            self.hessian.add_outer_products(self.X, &self.curvature[0], 1)
        else:
            self.hessian.set_inner_products(
                self.transposed, &self.columns[0], self.size, &self.curvature[0]
            )
        self.hessian.mirror()
        for i in range(self.size):
            # The image starts again from zero, so the gradient takes over what it held.
            self.gradient[i] += self.read(i, &self.image[0])
            self.slots[i] = self.columns[i] if by_rows else i
            self.scales[i] = 1 if by_rows else self.scales[i]
            self.meter.spend(self.column_work)
        self.has_hessian, self.column_work = True, 10 + self.hessian.order / 4.0
        memset(&self.image[0], 0, self.image_size() * sizeof(double))
        return 0

    cdef double sweep(self, const Py_ssize_t *order) except? -1 nogil:
        """Minimise over each weight in turn. Returns the largest violation that it met."""
        cdef Py_ssize_t position, i
        cdef double pull, best, worst = 0
        for position in range(self.size):
            i = order[position]
            pull = self.diagonal[i] * self.w[i] - self.gradient[i] - self.read(i, &self.image[0])
            best = (pull - clip(pull, -self.penalty, self.penalty)) / self.diagonal[i]
            if best != self.w[i]:
                worst = max(worst, fabs(best - self.w[i]) * self.diagonal[i])
                self.push(i, best - self.w[i], &self.image[0])
                self.w[i] = best
            self.meter.spend(2 * self.column_work)
        return worst

    cdef int extrapolate(self, const Py_ssize_t *order) except -1 nogil:
        """Repeat a share of the last move, in which weights stop at zero."""
        cdef Py_ssize_t position, i
        cdef double agreement = 0, share, weight, ahead
        for i in range(self.size):
            weight = self.w[i]
            agreement += (
                self.diagonal[i] * (weight - self.previous[i]) * (weight - self.extrapolated[i])
            )
        share = momentum(&self.age, agreement)
        for position in range(self.size):
            i = order[position]
            weight = self.w[i]
            ahead = weight + share * (weight - self.previous[i])
            ahead = ahead if ahead * weight > 0 else 0
            self.previous[i], self.extrapolated[i], self.w[i] = weight, ahead, ahead
            if ahead != weight:
                self.push(i, ahead - weight, &self.image[0])
                self.meter.spend(self.column_work)
        return 0

    cdef void restart(self) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.previous[i] = self.extrapolated[i] = self.w[i]

    cdef bint step_on_face(self, double budget) except -1 nogil:
        """Take a Newton step if that is within `budget`. Returns whether the face shrank."""
        cdef Py_ssize_t i, j, n_used = 0
        cdef double length = 1, first_zero = INFINITY, to_zero
        for i in range(self.size):
            n_used += self.w[i] != 0
        if not self.has_hessian or factorisation_work(n_used) > budget:
            return False
        self.n_face = 0
        for i in range(self.size):
            if self.w[i] != 0:
                self.vectors[<int> SLOPE, self.n_face] = (
                    self.gradient[i] + self.read(i, &self.image[0])
                    + copysign(self.penalty, self.w[i])
                )
                self.face[self.n_face] = i
                self.n_face += 1
                self.meter.spend(self.column_work)
        if not self.find_direction():
            return False
        for j in range(self.n_face):
            to_zero = -self.w[self.face[j]] / self.vectors[<int> DIRECTION, j]
            if to_zero > 0:
                first_zero = min(first_zero, to_zero * (1 + 4 * DBL_EPSILON))
        # A long step drops many weights at once, but only one to the first zero is sure to gain.
        while not self.try_length(length) < 0:
            if not length > first_zero:
                return False
            length = max(min(length / BACKTRACKING, MAX_OVERSHOOT * first_zero), first_zero)
        for j in range(self.n_face):
            self.w[self.face[j]] += self.vectors[<int> MOVE, j]
        for i in range(self.image_size()):
            self.image[i] += self.trial_image[i]
        self.restart()
        return length >= first_zero

    cdef bint find_direction(self) except -1 nogil:
        """Returns False if the Hessian has overflowed."""
        cdef Py_ssize_t j, k, n = self.n_face
        cdef const double *row
        self.face_hessian.reset(n)
        for j in range(n):
            row = &self.hessian.cells[self.slots[self.face[j]] * self.hessian.order]
            for k in range(j + 1, n):
                self.face_hessian.cells[j * n + k] = (
                    row[self.slots[self.face[k]]]
                    * self.scales[self.face[j]] * self.scales[self.face[k]]
                )
            self.face_hessian.diagonal[j] = self.diagonal[self.face[j]] * (1 + RIDGE)
            self.vectors[<int> DIRECTION, j] = -self.vectors[<int> SLOPE, j]
        if not self.face_hessian.factorise():
            return False
        self.face_hessian.solve(&self.vectors[<int> DIRECTION, 0])
        return True

    cdef double try_length(self, double length) except? -1 nogil:
        """The objective's change by a move in which weights stop at zero."""
        cdef Py_ssize_t j
        cdef double *move = &self.vectors[<int> MOVE, 0]
        cdef double *product = &self.vectors[<int> PRODUCT, 0]
        cdef double weight
        for j in range(self.n_face):
            weight, move[j] = self.w[self.face[j]], length * self.vectors[<int> DIRECTION, j]
            if (weight + move[j]) * copysign(1, weight) < 0:
                move[j] = -weight
        self.multiply(move, product)
        return (
            inner(move, &self.vectors[<int> SLOPE, 0], self.n_face)
            + inner(move, product, self.n_face) / 2
        )

    cdef int multiply(self, const double *vector, double *product) except -1 nogil:
        """H times a vector on the face, whose image is left in `trial_image`."""
        cdef Py_ssize_t j
        memset(&self.trial_image[0], 0, self.image_size() * sizeof(double))
        for j in range(self.n_face):
            self.push(self.face[j], vector[j], &self.trial_image[0])
            self.meter.spend(self.column_work)
        for j in range(self.n_face):
            product[j] = self.read(self.face[j], &self.trial_image[0])
            self.meter.spend(self.column_work)
        return 0

    cdef Py_ssize_t image_size(self) noexcept nogil:
        return self.hessian.order if self.has_hessian else self.X.n_rows

    cdef double read(self, Py_ssize_t i, const double *image) noexcept nogil:
        """Entry i of Hd, from the image of d."""
        if self.has_hessian:
            return self.scales[i] * image[self.slots[i]]
        return self.scales[i] * self.transposed.dot(self.columns[i], image)

    cdef void push(self, Py_ssize_t i, double step, double *image) noexcept nogil:
        """Add the image of a step in weight i."""
        cdef Py_ssize_t j
        cdef const double *row
        step *= self.scales[i]
        if self.has_hessian:
            row = &self.hessian.cells[self.slots[i] * self.hessian.order]
            for j in range(self.hessian.order):
                image[j] += step * row[j]
            return
        self.transposed.add_scaled(self.columns[i], step, &self.curvature[0], image)


cdef double work_by_rows(Lasso lasso) noexcept nogil:
    cdef Py_ssize_t row, n_paying = 0
    if lasso.X.n_columns > min(lasso.max_order, 4 * lasso.size):
        return INFINITY
    for row in range(lasso.X.n_rows):
        n_paying += lasso.curvature[row] > 0
    return outer_products_work(lasso.X, n_paying)
