"""The state of the problem, or of a part of it that is being solved on its own.

    maximise  p'b - epsilon |b|_1 - b'Kb / 2   with lower <= b <= upper and a fixed sum per side

The gradient is p - Kb. A variable's slope upward adds `rise`, which is -infinity at its upper
bound, and likewise downward, so that scans need no branches. The point is optimal when, on each
side, no slope upward exceeds a slope downward (Keerthi, Shevade, Bhattacharyya and Murthy,
"Improvements to Platt's SMO algorithm for SVM classifier design", 2001).

Each side is padded to whole strips with variables that are fixed at zero.
"""

from libc.math cimport isinf

from fastsvm._core.loops cimport FLOAT64, STRIP, loops_for, whole_strips


cdef int extract(
    Level *level, const Level *parent, const Py_ssize_t *chosen, Py_ssize_t count, Arena arena
) except -1 nogil:
    """Copy the chosen variables of the parent into a new level, side by side."""
    cdef Py_ssize_t i, k, n_first = 0
    cdef Py_ssize_t ends[2]
    for k in range(count):
        n_first += chosen[k] < parent.sides[0].stop
    ends[0], ends[1] = 0, whole_strips(n_first)
    allocate(level, ends[1], ends[1] + whole_strips(count - n_first), arena)
    level.epsilon = parent.epsilon
    for k in range(count):
        i = chosen[k] >= parent.sides[0].stop
        level.origin[ends[i]] = chosen[k]
        ends[i] += 1
    for i in range(level.n):
        k = level.origin[i]
        if k < 0:
            level.rows[i] = level.rows[i - 1]
            level.coef[i] = level.lower[i] = level.upper[i] = 0
            level.gradient[i] = level.error[i] = 0
        else:
            level.rows[i], level.coef[i] = parent.rows[k], parent.coef[k]
            level.lower[i], level.upper[i] = parent.lower[k], parent.upper[k]
            level.gradient[i], level.error[i] = parent.gradient[k], parent.error[k]
    refresh(level)
    return 0


cdef int allocate(Level *level, Py_ssize_t split, Py_ssize_t n, Arena arena) except -1 nogil:
    cdef Py_ssize_t i
    level.n = n
    level.sides[0].start, level.sides[0].stop = 0, split
    level.sides[1].start, level.sides[1].stop = split, n
    level.origin, level.rows = arena.indices(n), arena.indices(n)
    level.coef, level.gradient, level.error = arena.doubles(n), arena.doubles(n), arena.doubles(n)
    level.lower, level.upper = arena.doubles(n), arena.doubles(n)
    level.rise, level.fall = arena.doubles(n), arena.doubles(n)
    level.tops, level.bottoms = arena.doubles(n // STRIP), arena.doubles(n // STRIP)
    for i in range(n):
        level.origin[i] = -1
    return 0


cdef void refresh(Level *level) noexcept nogil:
    """Derive everything else from the coefficients, the bounds and the gradient."""
    cdef Py_ssize_t i
    level.n_free = level.n_support = 0
    for i in range(level.n):
        level.n_support += level.coef[i] != 0
        level.rise[i], level.fall[i] = -INFINITY, INFINITY
        assign(level, i, level.coef[i])
    scan(level, 0, level.n)
    find_extremes(level)


cdef void scan(Level *level, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    """Update the extremes of these strips. `find_extremes` then updates those of the sides."""
    loops_for(FLOAT64).scan(
        level.gradient + start, level.rise + start, level.fall + start, count,
        level.tops + start // STRIP, level.bottoms + start // STRIP
    )


cdef void find_extremes(Level *level) noexcept nogil:
    cdef Py_ssize_t s, strip
    cdef double top, bottom
    for s in range(2):
        top, bottom = -INFINITY, INFINITY
        for strip in range(level.sides[s].start // STRIP, level.sides[s].stop // STRIP):
            top, bottom = max(top, level.tops[strip]), min(bottom, level.bottoms[strip])
        level.sides[s].top, level.sides[s].bottom = top, bottom


cdef double middle(const Side *side) noexcept nogil:
    """Halfway between the extremes. Where no variable can move one way, the other extreme."""
    if isinf(side.top):
        return 0 if isinf(side.bottom) else side.bottom
    return side.top if isinf(side.bottom) else (side.top + side.bottom) / 2


cdef double multiplier(const Level *level, const Side *side) noexcept nogil:
    """The Lagrange multiplier of the side's sum: the slope that its free variables share."""
    cdef Py_ssize_t i, count = 0
    cdef double total = 0, centre = middle(side)
    for i in range(side.start, side.stop):
        if is_free(level, i):
            total += level.gradient[i] + level.rise[i] - centre  # so that no offset is summed
            count += 1
    return centre + total / count if count else centre
