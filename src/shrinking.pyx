"""Shrinking: sets aside the variables that cannot be part of a violating pair for now.

The idea is from Joachims, "Making large-scale SVM learning practical", 1999. Here the others are
copied into a level of their own, and those set aside catch up in one batch afterwards.
"""

from fastsvm._core.certificate cimport record_update
from fastsvm._core.expansion cimport add_weighted_rows
from fastsvm._core.level cimport Side, assign, extract, find_extremes, scan, side_of

cdef enum:
    SURVEY = 256  # variables sampled, which gives a share to within a few percent
    # A prime stride spreads the sample over the level without following any period in the data.
    SURVEY_STRIDE = 1_000_003


cdef inline bint is_active(const Level *level, Py_ssize_t i) noexcept nogil:
    cdef const Side *side = side_of(level, i)
    return (
        (level.gradient[i] + level.rise[i] >= side.bottom)
        | (level.gradient[i] + level.fall[i] <= side.top)
    ) & (level.lower[i] < level.upper[i])


cdef double active_share(const Level *level) noexcept nogil:
    """An estimate, since a count would be a pass over all variables in every round."""
    cdef Py_ssize_t _, i = 0, count = 0, stride = SURVEY_STRIDE % level.n
    for _ in range(SURVEY):
        count += is_active(level, i)
        i += stride - level.n if i + stride >= level.n else stride
    return <double> count / <double> SURVEY


cdef int extract_active(Level *active, const Level *level, Arena arena) except -1 nogil:
    cdef Py_ssize_t *chosen = arena.indices(level.n)
    cdef Py_ssize_t i, count = 0
    for i in range(level.n):
        chosen[count] = i
        count += is_active(level, i)
    return extract(active, level, chosen, count, arena)


cdef Py_ssize_t merge_back(
    Level *level, const Level *active, Worker worker, Kernel kernel, Precision precision,
    Drift *drift
) except -1 nogil:
    """Adopt the active level's state and update the rest. Returns the kernel values computed."""
    mark = worker.arena.mark
    cdef Py_ssize_t *moved = worker.arena.indices(active.n)
    cdef double *weights = worker.arena.doubles(active.n)
    cdef Py_ssize_t *idle = worker.arena.indices(level.n)
    cdef Py_ssize_t *idle_rows = worker.arena.indices(level.n)
    cdef double *gradient = worker.arena.doubles(level.n)
    cdef Py_ssize_t i, k = 0, n_moved = 0, n_idle = 0
    for i in range(level.n):
        while k < active.n - 1 and active.origin[k] < i:
            k += 1
        if active.origin[k] != i:
            idle[n_idle], idle_rows[n_idle], gradient[n_idle] = i, level.rows[i], level.gradient[i]
            n_idle += level.origin[i] >= 0
            continue
        level.gradient[i], level.error[i] = active.gradient[k], active.error[k]
        if active.coef[k] != level.coef[i]:
            moved[n_moved], weights[n_moved] = level.rows[i], level.coef[i] - active.coef[k]
            n_moved += 1
            record_update(drift, level.rows[i], active.coef[k] - level.coef[i])
            assign(level, i, active.coef[k])
    add_weighted_rows(
        worker, kernel, precision, moved, weights, n_moved, idle_rows, n_idle, gradient
    )
    for k in range(n_idle):
        level.gradient[idle[k]] = gradient[k]
    scan(level, 0, level.n)
    find_extremes(level)
    worker.arena.mark = mark
    return n_moved * n_idle
