"""Chooses the variables of the next round: the worst violators, and the last round's free ones.

Taking violators from both ends is from Joachims, "Making large-scale SVM learning practical", 1999.
Keeping free variables, which stops zigzagging, is from Serafini and Zanni, "On the working set
selection in gradient projection-based decomposition techniques for support vector machines", 2005.
"""

from libc.math cimport INFINITY, nextafter
from libc.string cimport memset

from fastsvm._core.level cimport Side, is_free
from fastsvm._core.loops cimport STRIP


cdef struct Candidate:
    double urgency
    Py_ssize_t variable


cdef int start_working_set(
    WorkingSet *chosen, const Level *level, Py_ssize_t capacity, Arena arena
) except -1 nogil:
    chosen[0] = WorkingSet(arena.indices(capacity), 0, <char *> arena.take(level.n))
    memset(chosen.is_member, False, level.n)
    return 0


cdef int renew(
    WorkingSet *chosen, const Level *level, Py_ssize_t size, Arena arena
) except -1 nogil:
    """At most `size` members, always with each side's most violating pair among them."""
    keep_free(chosen, level, size // 2)
    cdef Py_ssize_t s, n_sides = 0
    for s in range(2):
        n_sides += level.sides[s].top > level.sides[s].bottom
    cdef Py_ssize_t quota = (size - chosen.count) // (2 * n_sides)
    mark = arena.mark
    cdef Py_ssize_t room = max(2 * quota + STRIP, level.n // STRIP)
    cdef Candidate *pool = <Candidate *> arena.take(room * sizeof(Candidate))
    for s in range(2):
        if level.sides[s].top > level.sides[s].bottom:
            add_violators(chosen, level, &level.sides[s], +1, quota, pool)
            add_violators(chosen, level, &level.sides[s], -1, quota, pool)
    arena.mark = mark
    return 0


cdef void keep_free(WorkingSet *chosen, const Level *level, Py_ssize_t limit) noexcept nogil:
    """Drop all but the newest free members."""
    cdef Py_ssize_t k, i, n_kept = 0, surplus = -limit
    for k in range(chosen.count):
        surplus += is_free(level, chosen.members[k])
    for k in range(chosen.count):
        i = chosen.members[k]
        chosen.is_member[i] = is_free(level, i) and surplus <= 0
        surplus -= is_free(level, i)
        chosen.members[n_kept] = i
        n_kept += chosen.is_member[i]
    chosen.count = n_kept


cdef void add_violators(
    WorkingSet *chosen, const Level *level, const Side *side, int direction, Py_ssize_t quota,
    Candidate *pool
) noexcept nogil:
    """Add the outsiders with the steepest slopes upward (+1) or downward (-1)."""
    cdef const double *offsets = level.rise if direction > 0 else level.fall
    cdef const double *extremes = level.tops if direction > 0 else level.bottoms
    cdef double urgency, threshold = side.bottom if direction > 0 else -side.top
    cdef Py_ssize_t strip, i, count = 0
    # Only the best `quota` strips can hold the best `quota` variables.
    for strip in range(side.start // STRIP, side.stop // STRIP):
        pool[count] = Candidate(direction * extremes[strip], strip)
        count += pool[count].urgency > threshold
    if count > quota:
        threshold = nextafter(bring_forward(pool, count, quota), -INFINITY)
    count = 0
    for strip in range(side.start // STRIP, side.stop // STRIP):
        if direction * extremes[strip] <= threshold:
            continue
        for i in range(strip * STRIP, (strip + 1) * STRIP):
            urgency = direction * (level.gradient[i] + offsets[i])
            if urgency > threshold and not chosen.is_member[i]:
                pool[count] = Candidate(urgency, i)
                count += 1
        if count >= 2 * quota:
            threshold = bring_forward(pool, count, quota)
            count = quota
    if count > quota:
        bring_forward(pool, count, quota)
    for i in range(min(count, quota)):
        chosen.members[chosen.count] = pool[i].variable
        chosen.is_member[pool[i].variable] = True
        chosen.count += 1


cdef double bring_forward(Candidate *pool, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Move the k most urgent to the front, and return the least urgency among them."""
    cdef Py_ssize_t low = 0, high = count, above, level_with
    cdef double pivot
    while True:
        pivot = pool[(low + high) // 2].urgency
        above = partition(pool, low, high, pivot, False)
        if above >= k:
            high = above
            continue
        level_with = partition(pool, above, high, pivot, True)
        if level_with >= k:
            return pivot
        low = level_with


cdef inline Py_ssize_t partition(
    Candidate *pool, Py_ssize_t low, Py_ssize_t high, double pivot, bint or_equal
) noexcept nogil:
    """Swaps on every turn, which is cheaper than a branch that cannot be predicted."""
    cdef Py_ssize_t i
    cdef Candidate candidate
    for i in range(low, high):
        candidate = pool[i]
        pool[i] = pool[low]
        pool[low] = candidate
        low += candidate.urgency >= pivot if or_equal else candidate.urgency > pivot
    return low
