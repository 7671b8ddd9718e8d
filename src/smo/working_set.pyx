"""Chooses the variables of the next round: the worst violators, and the last round's free ones.

Taking violators from both ends is from Joachims, "Making large-scale SVM learning practical", 1999.
Keeping free variables, which stops zigzagging, is from Serafini and Zanni, "On the working set
selection in gradient projection-based decomposition techniques for support vector machines", 2005.
"""

from libc.math cimport INFINITY, nextafter
from libc.string cimport memset

from fastsvm._core.simd.loops cimport STRIP
from fastsvm._core.smo.subproblem cimport Side, is_free


# A variable, or a strip of them, that may join the working set.
cdef struct Candidate:
    double urgency  # its slope upward, or minus its slope downward
    Py_ssize_t variable


# A search for the variables outside the working set with the steepest slopes in one direction.
cdef struct Selection:
    const Subproblem *sub
    const Side *side
    int direction  # +1 for upward, -1 for downward
    const char *is_member  # per variable: whether it is in the working set already
    Candidate *pool  # working memory, and afterwards the result
    Py_ssize_t count  # of variables wanted, and afterwards of those found


cdef int start_working_set(
    WorkingSet *chosen, const Subproblem *sub, Py_ssize_t capacity, Arena arena
) except -1 nogil:
    chosen[0] = WorkingSet(arena.indices(capacity), 0, <char *> arena.take(sub.n))
    memset(chosen.is_member, False, sub.n)
    return 0


cdef int select_working_set(
    WorkingSet *chosen, const Subproblem *sub, Py_ssize_t size, Py_ssize_t most_kept, Worker worker
) except -1 nogil:
    """Choose at most `size` members, always with each side's most violating pair among them."""
    keep_free(chosen, sub, most_kept)
    cdef Selection searches[4]
    cdef Py_ssize_t s, k, i, n_searches = 0
    for s in range(2):
        if sub.sides[s].top > sub.sides[s].bottom:
            searches[n_searches] = Selection(sub, &sub.sides[s], +1, chosen.is_member, NULL, 0)
            searches[n_searches + 1] = Selection(sub, &sub.sides[s], -1, chosen.is_member, NULL, 0)
            n_searches += 2
    cdef Py_ssize_t quota = (size - chosen.count) // n_searches
    cdef Py_ssize_t room = max(2 * quota + STRIP, sub.n // STRIP)
    mark = worker.arena.mark
    for s in range(n_searches):
        searches[s].pool = <Candidate *> worker.arena.take(room * sizeof(Candidate))
        searches[s].count = quota
    worker.parallel_for(find_violators, searches, n_searches)
    for s in range(n_searches):
        for k in range(searches[s].count):
            i = chosen.members[chosen.count] = searches[s].pool[k].variable
            chosen.count += not chosen.is_member[i]  # a free variable can be found from both ends
            chosen.is_member[i] = True
    worker.arena.mark = mark
    return 0


cdef Py_ssize_t *members_in_order(const WorkingSet *chosen, Arena arena) except NULL nogil:
    cdef Py_ssize_t *members = arena.indices(chosen.count + 1)
    cdef Py_ssize_t i = 0, count = 0
    while count < chosen.count:
        members[count] = i
        count += chosen.is_member[i]
        i += 1
    return members


cdef void keep_free(WorkingSet *chosen, const Subproblem *sub, Py_ssize_t limit) noexcept nogil:
    """Drop all members but the newest `limit` free ones."""
    cdef Py_ssize_t k, i, n_kept = 0, surplus = -limit
    for k in range(chosen.count):
        surplus += is_free(sub, chosen.members[k])
    for k in range(chosen.count):
        i = chosen.members[k]
        chosen.is_member[i] = is_free(sub, i) and surplus <= 0
        surplus -= is_free(sub, i)
        chosen.members[n_kept] = i
        n_kept += chosen.is_member[i]
    chosen.count = n_kept


cdef int find_violators(void *context, Py_ssize_t part, char *scratch) except -1 nogil:
    cdef Selection *search = <Selection *> context + part
    cdef const Subproblem *sub = search.sub
    cdef const Side *side = search.side
    cdef Candidate *pool = search.pool
    cdef int direction = search.direction
    cdef Py_ssize_t quota = search.count
    cdef const double *offsets = sub.rise if direction > 0 else sub.fall
    cdef const double *extremes = sub.tops if direction > 0 else sub.bottoms
    cdef double urgency, threshold = side.bottom if direction > 0 else -side.top
    cdef Py_ssize_t strip, i, count = 0
    # Only the best `quota` strips can hold the best `quota` variables.
    for strip in range(side.start // STRIP, side.stop // STRIP):
        pool[count] = Candidate(direction * extremes[strip], strip)
        count += pool[count].urgency > threshold
    if count > quota:
        threshold = nextafter(select_largest(pool, count, quota), -INFINITY)
    count = 0
    for strip in range(side.start // STRIP, side.stop // STRIP):
        if direction * extremes[strip] <= threshold:
            continue
        for i in range(strip * STRIP, (strip + 1) * STRIP):
            urgency = direction * (sub.gradient[i] + offsets[i])
            if urgency > threshold and not search.is_member[i]:
                pool[count] = Candidate(urgency, i)
                count += 1
        if count >= 2 * quota:
            threshold = select_largest(pool, count, quota)
            count = quota
    if count > quota:
        select_largest(pool, count, quota)
    search.count = min(count, quota)
    return 0


cdef double select_largest(Candidate *pool, Py_ssize_t count, Py_ssize_t k) noexcept nogil:
    """Move the k most urgent to the front, and return the least urgency among them."""
    cdef Py_ssize_t low = 0, high = count, above, tied
    cdef double pivot
    while True:
        pivot = pool[(low + high) // 2].urgency
        above = partition(pool, low, high, pivot, False)
        if above >= k:
            high = above
            continue
        tied = partition(pool, above, high, pivot, True)
        if tied >= k:
            return pivot
        low = tied


cdef inline Py_ssize_t partition(
    Candidate *pool, Py_ssize_t low, Py_ssize_t high, double pivot, bint or_equal
) noexcept nogil:
    """Move the candidates above the pivot to the front, and return where they end.

    It swaps on every turn, which is cheaper than a branch that cannot be predicted.
    """
    cdef Py_ssize_t i
    cdef Candidate candidate
    for i in range(low, high):
        candidate = pool[i]
        pool[i] = pool[low]
        pool[low] = candidate
        low += candidate.urgency >= pivot if or_equal else candidate.urgency > pivot
    return low
