"""The losses of the linear estimators, as the primal and the dual problem see them.

Predictions and dual coefficients have the shape (rows, outputs). For feasible coefficients b and
any predictions p,  value(p) ≥ dual_value(b) - b'p.
"""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport copysign

import numpy as np

# Covers the few roundings in a row's term and in the compensated sum of the terms.
cdef double TERM_ROUNDING = 8 * DBL_EPSILON


cdef class Loss:
    """A sum over the rows of what each pays for its prediction."""

    cdef double value(
        self, const double *predictions, double stretch, const double *errors
    ) noexcept nogil:
        """An upper bound on the loss of stretch * predictions, if row i errs by errors[i] or 0."""
        return INFINITY

    cdef double dual_value(self, const double *dual_coef, double stretch) noexcept nogil:
        """A lower bound on the loss's part of the dual objective at stretch * dual_coef."""
        return -INFINITY

    cdef void make_feasible(self, double *dual_coef) noexcept nogil:
        pass

    cdef Derivatives respond(self, Trial trial, double *dual_coef, uint8_t *is_free) noexcept nogil:
        """Write the b that maximises  dual_value(b) - b'p - damping |b - centre|² / 2.

        That maximum is the smoothed loss. A coefficient `is_free` if it moves with p.
        """
        return Derivatives(0, 0)


@cython.final
cdef class IntervalLoss(Loss):
    """A prediction pays for its distance from an interval, or for the square of that.

    The interval is [1, inf) or (-inf, -1] for a `target` that is a label, and otherwise the
    `target` ± `epsilon`.
    """

    def __init__(self, target, cost, bint squared, epsilon=None):
        if len(target) != len(cost):
            raise ValueError("One cost is needed for each target.")
        self.target, self.cost, self.squared, self.n_outputs = target, cost, squared, 1
        self.has_margin, self.epsilon = epsilon is None, epsilon or 0

    def as_box(self):
        """The linear term, lower bounds, upper bounds and epsilon of the dual, if not squared."""
        target, cost = np.asarray(self.target), np.asarray(self.cost)
        if self.has_margin:
            return target, -cost * (target < 0), cost * (target > 0), 0.0
        return target, -cost, cost, self.epsilon

    cdef double value(
        self, const double *predictions, double stretch, const double *errors
    ) noexcept nogil:
        cdef Py_ssize_t row
        cdef double residual, miss
        cdef Sum total = Sum(0, 0)
        for row in range(self.cost.shape[0]):
            residual = self.target[row] - stretch * predictions[row]
            miss = self.target[row] * residual if self.has_margin else fabs(residual) - self.epsilon
            if errors:
                miss += errors[row] + DBL_EPSILON * fabs(residual)
            miss = positive_part(miss)
            accumulate(&total, self.cost[row] * miss * (miss if self.squared else 1))
        return (total.rounded + total.lost) * (1 + TERM_ROUNDING)

    cdef double dual_value(self, const double *dual_coef, double stretch) noexcept nogil:
        cdef Py_ssize_t row
        cdef double coef, gain, price, size = 0
        cdef Sum total = Sum(0, 0)
        for row in range(self.cost.shape[0]):
            coef = stretch * dual_coef[row]
            gain, price = self.target[row] * coef, self.epsilon * fabs(coef)
            if self.squared and self.cost[row] > 0:
                price += coef * (coef / (4 * self.cost[row]))
            accumulate(&total, gain - price)
            size += fabs(gain) + price
        return total.rounded + total.lost - TERM_ROUNDING * size

    cdef void make_feasible(self, double *dual_coef) noexcept nogil:
        cdef Py_ssize_t row
        for row in range(self.cost.shape[0]):
            dual_coef[row] = clip(dual_coef[row], -largest_coef(self, row), largest_coef(self, row))
            if self.has_margin:
                dual_coef[row] = self.target[row] * positive_part(self.target[row] * dual_coef[row])

    cdef Derivatives respond(self, Trial trial, double *dual_coef, uint8_t *is_free) noexcept nogil:
        cdef Py_ssize_t row
        cdef double change, rate = 1 / trial.damping, wanted, size, largest, prediction
        cdef double slope = 0, curvature = 0
        cdef bint moves
        for row in range(self.cost.shape[0]):
            change, largest = trial.change[row], largest_coef(self, row)
            if self.squared:
                rate = stiffness(self, row, trial.damping)
            prediction = trial.predictions[row] + trial.length * change
            wanted = rate * shortfall(self, row, prediction - trial.damping * trial.centre[row])
            size = fabs(wanted)
            moves = (size > 0) & (size < largest)
            wanted = copysign(min(size, largest), wanted)
            dual_coef[row], is_free[row] = wanted, moves
            slope -= wanted * change
            curvature += moves * rate * change * change
        return Derivatives(slope, curvature)


@cython.final
cdef class CrammerSingerLoss(Loss):
    """A row pays the most by which another class's score plus 1 exceeds that of its label.

    Crammer and Singer, "On the algorithmic implementation of multiclass kernel-based vector
    machines" (2001). A row's dual coefficients sum to zero. The label's is at most the cost, and
    the others are not positive.
    """

    def __init__(self, labels, cost):
        if len(labels) != len(cost) or labels.min() < 0:
            raise ValueError("One cost and one class number are needed for each row.")
        self.labels, self.cost, self.n_outputs = labels, cost, labels.max() + 1
        self.has_margin, self.scratch = True, np.empty(self.n_outputs)

    def as_arrays(self):
        """The labels and the costs."""
        return np.asarray(self.labels), np.asarray(self.cost)

    cdef double value(
        self, const double *predictions, double stretch, const double *errors
    ) noexcept nogil:
        cdef Py_ssize_t row, k
        cdef double rival, lead, miss
        cdef const double *scores
        cdef Sum total = Sum(0, 0)
        for row in range(self.cost.shape[0]):
            scores, rival = predictions + row * self.n_outputs, -INFINITY
            for k in range(self.n_outputs):
                rival = max(rival, scores[k] if k != self.labels[row] else -INFINITY)
            lead = stretch * (scores[self.labels[row]] - rival)
            miss = 1 - lead + (2 * errors[row] + DBL_EPSILON * (1 + fabs(lead)) if errors else 0)
            accumulate(&total, self.cost[row] * positive_part(miss))
        return (total.rounded + total.lost) * (1 + TERM_ROUNDING)

    cdef double dual_value(self, const double *dual_coef, double stretch) noexcept nogil:
        cdef Py_ssize_t row
        cdef Sum total = Sum(0, 0)
        for row in range(self.cost.shape[0]):
            accumulate(&total, dual_coef[row * self.n_outputs + self.labels[row]])
        return stretch * (total.rounded + total.lost) * (1 - TERM_ROUNDING)

    cdef void make_feasible(self, double *dual_coef) noexcept nogil:
        """The label's coefficient then equals the sum of the others but for one rounding."""
        cdef Py_ssize_t row, k
        cdef double *coef
        cdef double share, own
        cdef Sum total
        for row in range(self.cost.shape[0]):
            coef, share = dual_coef + row * self.n_outputs, 1
            while True:
                coef[self.labels[row]], total = 0, Sum(0, 0)
                for k in range(self.n_outputs):
                    coef[k] = share * min(coef[k], 0)
                    accumulate(&total, -coef[k])
                coef[self.labels[row]] = own = total.rounded + total.lost
                if not own > self.cost[row] * (1 - DBL_EPSILON):
                    break
                share = self.cost[row] / own * (1 - 4 * DBL_EPSILON) if share == 1 else 0

    cdef Derivatives respond(self, Trial trial, double *dual_coef, uint8_t *is_free) noexcept nogil:
        cdef Py_ssize_t row, k, first, label, n_free, n_classes = self.n_outputs
        cdef double own, lead, total, mean, squares, rate = 1 / trial.damping
        cdef double slope = 0, curvature = 0
        cdef double *values = &self.scratch[0]
        cdef const double *change
        for row in range(self.cost.shape[0]):
            first, label = row * n_classes, self.labels[row]
            change = trial.change + first
            own = trial.predictions[first + label] + trial.length * change[label]
            for k in range(n_classes):
                lead = own - trial.predictions[first + k] - trial.length * change[k]
                values[k] = rate * (1 - lead) - trial.centre[first + k]
            values[label] = -INFINITY
            is_free[first + label] = self.project(
                row, values, n_classes, trial.centre[first + label]
            )
            total, mean, squares, n_free = 0, 0, 0, is_free[first + label]
            for k in range(n_classes):
                dual_coef[first + k] = -values[k]
                if k != label:
                    is_free[first + k] = values[k] > 0
                if values[k] > 0:
                    lead = change[k] - change[label]
                    total, mean, squares = total + values[k], mean + lead, squares + lead * lead
                    slope += values[k] * lead
                    n_free += 1
            dual_coef[first + label] = total
            if n_free > 1:
                curvature += rate * (squares - mean * mean / n_free)
            else:
                for k in range(n_classes):
                    is_free[first + k] = False
        return Derivatives(slope, curvature)

    cdef bint project(
        self, Py_ssize_t row, double *values, Py_ssize_t count, double own
    ) noexcept nogil:
        """Replace values by the a ≥ 0, sum(a) ≤ cost, nearest in |a - values|² + (sum(a) - own)².

        Returns whether the sum is below the cost. That case never adds the cost to a value, and
        the other works from the largest value, so both are accurate under any cost.
        """
        cdef Py_ssize_t k
        cdef double top = -INFINITY, threshold
        for k in range(count):
            top = max(top, values[k])
        threshold = simplex_threshold(values, count, own, 1, max(-own, (top - own) / 2))
        cdef bint is_below_cost = own + threshold < self.cost[row]
        if not is_below_cost:
            for k in range(count):
                values[k] -= top
            threshold = simplex_threshold(values, count, self.cost[row], 0, -self.cost[row])
        for k in range(count):
            values[k] = max(values[k] - threshold, 0)
        return is_below_cost


cdef double simplex_threshold(
    const double *values, Py_ssize_t size, double total, Py_ssize_t slope, double threshold
) noexcept nogil:
    """The t with sum(max(values - t, 0)) = total + slope * t, from below (Michelot 1986)."""
    cdef Py_ssize_t k, count, previous = size + 1
    cdef double above
    while True:
        above, count = 0, 0
        for k in range(size):
            if values[k] > threshold:
                above += values[k]
                count += 1
        if count == 0 or count >= previous:
            return threshold
        threshold, previous = (above - total) / (count + slope), count
