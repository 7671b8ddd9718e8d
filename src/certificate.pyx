"""Proves how far a level is from its optimum, rounding errors included. See docs/proof.md.

The solver's gradient is inexact: its kernel values are rounded, mostly to float32, and so is each
of its many updates. Every entry carries a worst-case bound on that error, derived as in Higham,
"Accuracy and stability of numerical algorithms", 2002, chapter 3. An entry whose error could hide
the largest violation is recomputed from the coefficients, which leaves it a far smaller bound.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY
from libc.string cimport memcpy, memset

from fastsvm._core.bounded_product cimport WeightedRows
from fastsvm._core.level cimport find_extremes, scan, side_of

# An error below this share of `tol` is not worth a recomputation. It still counts in the bound.
cdef double NEGLIGIBLE = 1e-4
# Of a slope's own size, in roundings of half an epsilon: one for the end of its sum, three for
# adding epsilon and the error and for comparing, and four for the intercept that is made of it.
# As many again let the bound stand when it is checked from float64 predictions.
cdef double SLOPE_ERROR = 8 * DBL_EPSILON


cdef void restart(Drift *drift, const Level *level) noexcept nogil:
    memcpy(drift.start, level.coef, level.n * sizeof(double))
    drift.n_updates = drift.distance = 0


cdef void reset_errors(Level *level, Drift *drift, double error) noexcept nogil:
    """Declare every entry's error: zero for an exact gradient, infinite for one of unknown past."""
    cdef Py_ssize_t i
    for i in range(level.n):
        level.error[i] = error
    restart(drift, level)


cdef void bound_errors(Level *level, Drift *drift, const double *error_factors) noexcept nogil:
    """Add the drift to the errors. K[i, j] was off by error_factors[i] * error_factors[j] at most.

    A kernel value has the same error at every use, so only a coefficient's net change counts.
    """
    cdef Py_ssize_t i
    cdef double largest_entry, weighted_factors = 0
    if not drift.n_updates:
        return
    for i in range(level.n):
        weighted_factors += fabs(level.coef[i] - drift.start[i]) * error_factors[level.rows[i]]
    for i in range(level.n):
        largest_entry = fabs(level.gradient[i]) + drift.lengths[level.rows[i]] * drift.distance
        level.error[i] += error_factors[level.rows[i]] * weighted_factors
        level.error[i] += (drift.n_updates + 1) * DBL_EPSILON * largest_entry
    restart(drift, level)


cdef inline bint is_doubtful(const Level *level, Py_ssize_t i, double tol) noexcept nogil:
    """Whether this slope could be one of its side's two extremes. So could any with a NaN error."""
    cdef const Side *side = side_of(level, i)
    # Twice the error, because the extremes themselves are about to be corrected.
    cdef double reach = 2 * level.error[i]
    return not (level.error[i] <= NEGLIGIBLE * tol or (
        level.gradient[i] + level.rise[i] + reach <= side.top
        and level.gradient[i] + level.fall[i] - reach >= side.bottom
    ))


cdef int recompute_doubtful(
    Level *level, const double *linear, double tol, Worker worker, BoundedProduct product
) except -1 nogil:
    """`linear` is the problem's p, indexed by the level's `origin`. No drift may be pending."""
    mark = worker.arena.mark
    cdef Py_ssize_t *support = worker.arena.indices(level.n_support + 1)
    cdef double *weights = worker.arena.doubles(level.n_support + 1)
    cdef Py_ssize_t *doubtful = worker.arena.indices(level.n)
    cdef char *is_recomputed = <char *> memset(worker.arena.take(level.n), False, level.n)
    cdef WeightedRows sources = WeightedRows(support, weights, 0)
    cdef Py_ssize_t i, count
    for i in range(level.n):
        support[sources.count], weights[sources.count] = level.rows[i], -level.coef[i]
        sources.count += level.coef[i] != 0
    while True:
        count = 0
        for i in range(level.n):
            if level.origin[i] >= 0 and not is_recomputed[i] and is_doubtful(level, i, tol):
                doubtful[count], is_recomputed[i] = i, True
                count += 1
        if count == 0:
            break
        recompute(level, doubtful, count, linear, sources, worker, product)
    worker.arena.mark = mark
    return 0


cdef int recompute(
    Level *level, const Py_ssize_t *variables, Py_ssize_t count, const double *linear,
    WeightedRows sources, Worker worker, BoundedProduct product
) except -1 nogil:
    mark = worker.arena.mark
    cdef Py_ssize_t *rows = worker.arena.indices(count)
    cdef double *gradient = worker.arena.doubles(count)
    cdef double *errors = worker.arena.doubles(count)
    cdef Py_ssize_t k
    for k in range(count):
        rows[k], gradient[k] = level.rows[variables[k]], linear[level.origin[variables[k]]]
    product.add(worker, sources, rows, count, gradient, errors)
    for k in range(count):
        level.gradient[variables[k]], level.error[variables[k]] = gradient[k], errors[k]
    scan(level, 0, level.n)
    find_extremes(level)
    worker.arena.mark = mark
    return 0


cdef SlopeBounds bound_slopes(const Level *level, const Side *side) noexcept nogil:
    cdef SlopeBounds bounds = SlopeBounds(-INFINITY, INFINITY)
    cdef Py_ssize_t i
    cdef double error
    for i in range(side.start, side.stop):
        if level.lower[i] < level.upper[i]:
            error = level.error[i] + SLOPE_ERROR * (fabs(level.gradient[i]) + level.epsilon)
            if not error < INFINITY:
                return SlopeBounds(INFINITY, -INFINITY)
            bounds.top = max(bounds.top, level.gradient[i] + level.rise[i] + error)
            bounds.bottom = min(bounds.bottom, level.gradient[i] + level.fall[i] - error)
    return bounds
